//! What a cluster has of Cluster API before anything is written.

use anyhow::{Context, Result};
use serde_json::Value;

use super::operator::{self, OPERATOR, Operated};
use crate::capi::provider::inventory::{self, Installed};
use crate::capi::provider::{CLUSTERCTL_LABEL, Contract, Label, PROVIDER_LABEL, Provider};
use crate::cluster::Resource;
use crate::console;
use crate::engine::Engine;
use crate::manifest::Fields;

pub const CLUSTERS_CRD: &str = "clusters.cluster.x-k8s.io";

/// With no cluster, it holds what the earlier steps of a dry run would install.
pub struct Survey {
    pub installed: Vec<Installed>,
    pub operated: Vec<Operated>,
    /// The CRDs of all providers, including those that a removed one left behind.
    pub crds: Vec<Value>,
    /// The contract of the core provider, if there is one.
    pub core_contract: Option<Contract>,
    pub has_core: bool,
    pub has_inventory: bool,
}

impl Survey {
    pub async fn take(engine: &Engine<'_>) -> Result<Self> {
        let live = async {
            let Some(cluster) = engine.cluster else { return Ok(Default::default()) };
            let (kind, selector) = (inventory::resource(), format!("{CLUSTERCTL_LABEL},{PROVIDER_LABEL}"));
            futures::try_join!(
                operator::read(cluster),
                async { cluster.list(&Resource::crds(), "", &selector).await.context("cannot list providers' CRDs") },
                async { Ok(cluster.resource(&kind.api_version, &kind.kind).await?.is_some()) },
            )
        };
        let (installed, (operated, crds, is_served)) = futures::try_join!(inventory::known(engine), live)?;
        let core = installed.iter().find(|one| one.label.is_core());
        let has_core = core.is_some() || operated.iter().any(|one| one.label.is_core());
        let stored = crds.iter().find(|crd| crd.name() == CLUSTERS_CRD).and_then(stored_contract);
        let core_contract = core.and_then(|core| core.contract).or(stored).filter(|_| has_core);
        let has_inventory = is_served || !installed.is_empty();
        Ok(Self { installed, operated, crds, core_contract, has_core, has_inventory })
    }

    pub fn instances_of<'a>(&'a self, label: &'a Label) -> impl Iterator<Item = &'a Installed> {
        self.installed.iter().filter(move |one| one.label == *label)
    }

    pub fn crds_of(&self, label: &Label) -> Vec<&Value> {
        let label = label.to_string();
        self.crds.iter().filter(|crd| crd.label(PROVIDER_LABEL) == Some(&label)).collect()
    }

    /// `providers` without those that the operator manages, for each of which it says so.
    pub fn leave_operated(&self, mut providers: Vec<Provider>) -> Vec<Provider> {
        providers.retain(|provider| {
            let operated = self.operated.iter().find(|one| one.label == provider.label);
            if let Some(Operated { label, namespace, .. }) = operated {
                console::info(format_args!("leaving {label} alone: {OPERATOR} manages it in {namespace}"));
            }
            operated.is_none()
        });
        providers
    }

    /// The instances that an entry with no `namespace` may mean: those that no other entry of the step names.
    pub fn unclaimed(&self, label: &Label, entries: &[Provider]) -> Vec<&Installed> {
        let is_claimed = |one: &Installed| {
            entries.iter().any(|entry| entry.label == one.label && entry.namespace.as_ref() == Some(&one.namespace))
        };
        self.installed.iter().filter(|one| one.label == *label && !is_claimed(one)).collect()
    }
}

/// The core provider stores Clusters in the version that names its contract.
fn stored_contract(crd: &Value) -> Option<Contract> {
    Contract::named(Resource::served_by(crd).first()?.version())
}

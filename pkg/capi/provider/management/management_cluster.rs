//! What a cluster has of Cluster API before anything is written.

use anyhow::{Context, Result};
use serde_json::Value;

use super::implied::implied;
use super::installed_objects::selector_of;
use super::operator::{self, Operated};
use crate::capi::api::CLUSTERS_CRD;
use crate::capi::provider::inventory::{self, Installed};
use crate::capi::provider::{
    CLUSTERCTL_LABEL, Contract, Label, OPERATOR, PROVIDER_LABEL, Provider, ProviderType,
};
use crate::client::{ApiResource, Client};
use crate::engine::ClusterView;
use crate::event;
use crate::object::Fields;

/// With no cluster, it holds what the earlier steps of a dry run would install.
pub struct ManagementCluster {
    /// Whoever manages them.
    pub installed: Vec<Installed>,
    /// Those of the inventory, of which the operator may have taken some over.
    pub recorded: Vec<Installed>,
    pub operated: Vec<Operated>,
    /// Providers' CRDs, including those that a removed one left behind.
    pub crds: Vec<Value>,
    /// The contract of the core provider, if there is one.
    pub core_contract: Option<Contract>,
    pub has_core: bool,
    pub has_inventory: bool,
}

impl ManagementCluster {
    /// With the CRDs of all providers.
    pub async fn for_removal(view: ClusterView<'_>) -> Result<Self> {
        Self::take(view, PROVIDER_LABEL).await
    }

    /// CRDs weigh megabytes, so this reads only those that the step may replace, and those that must tell a contract
    /// which the inventory does not.
    pub async fn for_install(view: ClusterView<'_>, named: &[Provider]) -> Result<Self> {
        let labels: Vec<Label> = named
            .iter()
            .map(|provider| provider.label.clone())
            .collect();
        let mut management_cluster = Self::take(view, &selector_of(&labels)).await?;
        let mut more = if management_cluster.is_initialized() {
            Vec::new()
        } else {
            implied(named)
        };
        if management_cluster.has_core && management_cluster.core_contract.is_none() {
            more.push(Label::core());
        }
        if !management_cluster.has_core || labels.iter().any(Label::is_core) {
            more.extend(
                management_cluster
                    .installed
                    .iter()
                    .filter(|one| one.contract.is_none() || one.is_added)
                    .map(|one| one.label.clone()),
            );
        }
        more.retain(|label| !labels.contains(label));
        if let Some(client) = view.client
            && !more.is_empty()
        {
            management_cluster.add_crds(list_crds(client, &selector_of(&more)).await?);
        }
        Ok(management_cluster)
    }

    async fn take(view: ClusterView<'_>, crd_selector: &str) -> Result<Self> {
        let live = async {
            let Some(client) = view.client else {
                return Ok(Default::default());
            };
            let kind = inventory::resource();
            let is_served = async {
                Ok(client
                    .resource(&kind.api_version, &kind.kind)
                    .await?
                    .is_some())
            };
            futures::try_join!(list_crds(client, crd_selector), is_served)
        };
        let (recorded, operated, (crds, is_served)) = futures::try_join!(
            inventory::known(view),
            operator::known(view, &ProviderType::ALL),
            live
        )?;
        let running = operated.iter().filter(|one| !one.is_pending());
        let installed = operator::merged(recorded.clone(), running);
        let core = installed.iter().find(|one| one.label.is_core());
        let has_core = core.is_some() || operated.iter().any(|one| one.label.is_core());
        let core_contract = core.and_then(|core| core.contract);
        let has_inventory = is_served || !recorded.is_empty();
        let mut management_cluster = Self {
            installed,
            recorded,
            operated,
            crds: Vec::new(),
            core_contract,
            has_core,
            has_inventory,
        };
        management_cluster.add_crds(crds);
        Ok(management_cluster)
    }

    fn add_crds(&mut self, crds: Vec<Value>) {
        let clusters = crds
            .iter()
            .find(|crd| self.has_core && crd.name() == CLUSTERS_CRD);
        self.core_contract = self.core_contract.or(clusters.and_then(stored_contract));
        self.crds.extend(crds);
    }

    /// Whether it has a core provider, and those that were to come with that.
    pub fn is_initialized(&self) -> bool {
        self.has_core && !self.installed.iter().any(|one| one.lacks_companions)
    }

    pub fn instances_of<'a>(&'a self, label: &'a Label) -> impl Iterator<Item = &'a Installed> {
        self.installed.iter().filter(move |one| one.label == *label)
    }

    pub fn operated_as(&self, label: &Label) -> Option<&Operated> {
        self.operated.iter().find(|one| one.label == *label)
    }

    pub fn crds_of(&self, label: &Label) -> Vec<&Value> {
        let label = label.to_string();
        self.crds
            .iter()
            .filter(|crd| crd.label(PROVIDER_LABEL) == Some(&label))
            .collect()
    }

    /// `providers` without those that the operator manages, for each of which it says so.
    pub fn leave_operated(&self, mut providers: Vec<Provider>) -> Vec<Provider> {
        providers.retain(|provider| {
            let operated = self.operated_as(&provider.label);
            if let Some(Operated {
                label, namespace, ..
            }) = operated
            {
                event::note(format_args!(
                    "leaving {label} alone: {OPERATOR} manages it in {namespace}"
                ));
            }
            operated.is_none()
        });
        providers
    }

    /// The instances that an entry with no `namespace` may mean: those that no other entry of the step names.
    pub fn unclaimed(&self, label: &Label, entries: &[Provider]) -> Vec<&Installed> {
        let is_claimed = |one: &Installed| {
            entries.iter().any(|entry| {
                entry.label == one.label && entry.namespace.as_ref() == Some(&one.namespace)
            })
        };
        self.installed
            .iter()
            .filter(|one| one.label == *label && !is_claimed(one))
            .collect()
    }
}

async fn list_crds(client: &Client, selector: &str) -> Result<Vec<Value>> {
    let selector = format!("{CLUSTERCTL_LABEL},{selector}");
    client
        .list(&ApiResource::crds(), "", &selector)
        .await
        .context("cannot list providers' CRDs")
}

/// The core provider stores Clusters in the version that names its contract.
fn stored_contract(crd: &Value) -> Option<Contract> {
    Contract::named(ApiResource::served_by(crd).first()?.version())
}

//! What the lists tell of providers and their clusters.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use anyhow::{Context, Result};
use futures::future::join_all;
use serde_json::Value;

use super::cache::ListCache;
use super::list::LiveList;
use crate::capi::lifecycle::{self, ClusterInventory, ClusterParts, LiveEntry, referent};
use crate::capi::provider::{ProviderType, inventory, operator};
use crate::capi::{ClusterApiRules, GROUP};
use crate::client::ApiError;
use crate::engine::{ClusterView, Journal, Mode, Planned};
use crate::object::references::class_of;
use crate::object::status::ObjectStatus;
use crate::object::{Fields, ObjectId};

pub const INFRASTRUCTURE_PREFIX: &str = ProviderType::Infrastructure.prefix();
/// The folder of the clusters that no installed provider is known to serve.
pub const OTHER: &str = "other";
const INFRASTRUCTURE: &str = "/spec/infrastructureRef";
const CONTROL_PLANE: &str = "/spec/controlPlaneRef";

/// The versions of each infrastructure provider, by its short name.
pub type ProviderVersions = BTreeMap<String, BTreeSet<String>>;

impl ListCache {
    /// Those of clusterctl's inventory, and those of cluster-api-operator.
    pub async fn providers(&self) -> Result<ProviderVersions> {
        let (kind, records) = (ProviderType::Infrastructure.as_str(), inventory::resource());
        let (recorded, operated) = futures::try_join!(
            self.if_allowed(records.group(), &records.kind, ""),
            self.if_allowed(operator::GROUP, kind, "")
        )?;
        let mut providers = ProviderVersions::new();
        let mut add = |name: &str, version: Option<&str>| {
            providers
                .entry(name.into())
                .or_default()
                .extend(version.map(Into::into));
        };
        for record in recorded.all() {
            if record["type"] == kind {
                add(record.text("/providerName"), record["version"].as_str());
            }
        }
        for provider in operated.all() {
            let installed = provider["status"]["installedVersion"].as_str();
            add(
                provider.name(),
                installed.or(provider["spec"]["version"].as_str()),
            );
        }
        Ok(providers)
    }

    pub async fn clusters(&self) -> Result<Vec<Rc<Value>>> {
        let list = self.list(GROUP, "Cluster", &self.client().context.namespace);
        Ok(list.await.context("cannot list the Clusters")?.all())
    }

    pub async fn cluster(&self, id: &ObjectId) -> Result<Option<Rc<Value>>> {
        let found = self
            .find(id)
            .await
            .with_context(|| format!("cannot read {}", id.qualified()))?;
        Ok(found.map(|(_, cluster)| cluster))
    }

    /// The name of the folder that a cluster is in.
    pub async fn provider_of(
        &self,
        cluster: &Value,
        providers: &ProviderVersions,
    ) -> Result<String> {
        let found = match self.infrastructure_kind(cluster).await? {
            Some((group, kind)) => {
                let label = self.provider_label(&group, &kind).await?;
                let labelled = label
                    .as_deref()
                    .and_then(|it| it.strip_prefix(INFRASTRUCTURE_PREFIX));
                let is_it = |name: &&String| match labelled {
                    Some(labelled) => *name == labelled,
                    // Not every account may read CRDs. Kinds are named after their provider.
                    None => kind.to_lowercase().starts_with(&name.replace('-', "")),
                };
                providers.keys().rfind(is_it)
            }
            None if providers.len() == 1 => providers.keys().next(),
            None => None,
        };
        Ok(found.map_or(OTHER, String::as_str).into())
    }

    /// A new Cluster with a topology has it only in its class.
    async fn infrastructure_kind(&self, cluster: &Value) -> Result<Option<(String, String)>> {
        if let Some(id) = referent(cluster, INFRASTRUCTURE) {
            return Ok(Some((id.group, id.kind)));
        }
        let Some(id) = class_of(cluster) else {
            return Ok(None);
        };
        let classes = self.if_allowed(GROUP, &id.kind, &id.namespace).await?;
        Ok(classes.get(&id.namespace, &id.name).and_then(|class| {
            // The first spelling is v1beta2's, the second v1beta1's.
            let template = referent(&class, "/spec/infrastructure/templateRef")
                .or(referent(&class, "/spec/infrastructure/ref"))?;
            Some((template.group, template.kind))
        }))
    }

    pub async fn entry(&self, cluster: &Value) -> Result<LiveEntry> {
        let id = cluster.id();
        let (parts, inventory) = futures::try_join!(self.parts(cluster), self.inventory(&id))?;
        Ok(LiveEntry::of(&parts, inventory))
    }

    pub async fn inventory(&self, cluster: &ObjectId) -> Result<Option<ClusterInventory>> {
        let holder = ClusterInventory::holder(cluster);
        let secrets = self.if_allowed("", &holder.kind, &holder.namespace).await?;
        let secret = secrets.get(&holder.namespace, &holder.name);
        let inventory = secret.as_deref().map(ClusterInventory::parse).transpose();
        inventory.with_context(|| format!("cannot read {}", holder.qualified()))
    }

    pub async fn status(&self, cluster: &Value) -> Result<ObjectStatus> {
        let (planned, journal) = (Planned::default(), Journal::default());
        let view = ClusterView {
            mode: Mode::Inspect,
            client: Some(self.client()),
            default_namespace: None,
            rules: &ClusterApiRules,
            ready_when: &[],
            planned: &planned,
            journal: &journal,
        };
        let infrastructure = async {
            let id = referent(cluster, INFRASTRUCTURE)?;
            let found = self.find(&id).await.ok()?;
            let found = found.map(|(resource, live)| (resource, Value::clone(&live)));
            lifecycle::infrastructure_status(view, id, found).await
        };
        let (parts, infrastructure) = futures::join!(self.parts(cluster), infrastructure);
        Ok(lifecycle::tree_of(parts?, infrastructure))
    }

    async fn parts(&self, cluster: &Value) -> Result<ClusterParts> {
        let own = |list: Rc<LiveList>| {
            Vec::from_iter(
                list.belonging_to(cluster)
                    .into_iter()
                    .map(Rc::unwrap_or_clone),
            )
        };
        let control_plane = async {
            match referent(cluster, CONTROL_PLANE) {
                Some(id) => self.find(&id).await,
                None => Ok(None),
            }
        };
        let namespace = cluster.namespace();
        let (control_plane, deployments, pools, machines, sets) = futures::try_join!(
            control_plane,
            self.list(GROUP, "MachineDeployment", namespace),
            self.list(GROUP, "MachinePool", namespace),
            self.list(GROUP, "Machine", namespace),
            self.if_allowed(GROUP, "MachineSet", namespace),
        )?;
        Ok(ClusterParts {
            cluster: cluster.clone(),
            control_plane: control_plane.map(|(_, live)| Rc::unwrap_or_clone(live)),
            workers: [own(deployments), own(pools)].concat(),
            machines: own(machines),
            machine_sets: own(sets),
        })
    }

    /// The Cluster, its class, what belongs to it and what came with it, as far as the account may list them.
    pub async fn objects(
        &self,
        cluster: &Value,
        only_kind: Option<&str>,
    ) -> Result<Vec<Rc<Value>>> {
        let (id, namespace) = (cluster.id(), cluster.namespace());
        let kinds = self.kinds(format!("{:?}", self.providers().await?)).await?;
        let kinds = kinds.iter().map(|kind| (kind.group(), kind.kind.as_str()));
        let is_wanted = |kind: &str| only_kind.is_none_or(|only| only == kind);
        let mut kinds = Vec::from_iter(kinds.chain([("", "Secret")]));
        kinds.retain(|(_, kind)| is_wanted(kind));
        let lists = join_all(
            kinds
                .iter()
                .map(|(group, kind)| self.list(group, kind, namespace)),
        )
        .await;
        let mut named = self.inventory(&id).await?.unwrap_or_default().objects;
        named.extend(
            [INFRASTRUCTURE, CONTROL_PLANE]
                .iter()
                .filter_map(|at| referent(cluster, at)),
        );
        named.extend(class_of(cluster).into_iter().chain([id]));
        named.retain(|id| is_wanted(&id.kind));
        let named = join_all(named.iter().map(|id| self.find(id))).await;

        let mut objects = Vec::new();
        let owned = lists
            .into_iter()
            .map(|list| list.map(|list| list.belonging_to(cluster)));
        let named = named
            .into_iter()
            .map(|found| found.map(|it| Vec::from_iter(it.map(|it| it.1))));
        for found in owned.chain(named) {
            match found {
                Ok(found) => objects.extend(found),
                Err(error) if self.is_lost() => return Err(error.into()),
                Err(error) => self
                    .client()
                    .warn_once(&format!("some objects are left out: {error}")),
            }
        }
        Ok(objects)
    }

    /// Empty for an account that may not list the kind.
    async fn if_allowed(
        &self,
        group: &str,
        kind: &str,
        namespace: &str,
    ) -> Result<Rc<LiveList>, ApiError> {
        match self.list(group, kind, namespace).await {
            Err(error) if error.is_forbidden() => Ok(Rc::default()),
            list => list,
        }
    }
}

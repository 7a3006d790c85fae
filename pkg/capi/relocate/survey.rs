//! Reading the source: which kinds can travel, and their objects.

use std::collections::{BTreeSet, HashSet};

use anyhow::{Context, Result};
use futures::future::join_all;
use serde_json::Value;

use super::graph::{self, Graph, Node, Place};
use super::{GROUP, Scope};
use crate::capi::api::CLUSTERS_CRD;
use crate::capi::provider::inventory::{self, Installed};
use crate::capi::provider::{CLUSTERCTL_LABEL, PROVIDER_LABEL, ProviderType};
use crate::capi::topology;
use crate::cluster::{Cluster, Request, Resource};
use crate::manifest::{Fields, ObjectId};

/// A provider's kind, in its storage version.
pub struct Kind {
    pub resource: Resource,
    /// Its CRD, with nothing but the metadata.
    pub crd: Value,
}

pub struct Survey<'a> {
    pub scope: Scope<'a>,
    /// Tells the source from any other cluster, under whatever address.
    pub identity: String,
    pub providers: Vec<Installed>,
    pub kinds: Vec<Kind>,
    clusters: Resource,
}

/// Who outside the namespace may depend on what is in it.
pub enum Neighbours {
    None,
    /// Clusters, which use these classes.
    Using(HashSet<ObjectId>),
    /// They may not be listed.
    Unknown,
}

impl<'a> Survey<'a> {
    /// `None` when the source has no Cluster API.
    pub async fn open(scope: Scope<'a>) -> Result<Option<Self>> {
        let crds = async |selector: String| {
            scope.source.list(&Resource::crds(), "", &selector).await.context("cannot list the source's CRDs")
        };
        let (labelled, others, providers) = futures::try_join!(
            crds(CLUSTERCTL_LABEL.into()),
            crds(format!("{PROVIDER_LABEL},!{CLUSTERCTL_LABEL}")),
            inventory::read(scope.source),
        )?;
        let kind = |mut crd: Value| {
            let resource = Resource::served_by(&crd).into_iter().next()?;
            crd.as_object_mut()?.retain(|field, _| field == "metadata");
            (resource.group() != inventory::resource().group()).then_some(Kind { resource, crd })
        };
        let kinds: Vec<Kind> = labelled.into_iter().chain(others).filter_map(kind).collect();
        let Some(core) = kinds.iter().find(|kind| kind.crd.name() == CLUSTERS_CRD) else { return Ok(None) };
        Ok(Some(Self { scope, identity: core.crd.uid().into(), providers, clusters: core.resource.clone(), kinds }))
    }

    pub async fn require(scope: Scope<'a>) -> Result<Self> {
        Self::open(scope).await?.with_context(|| {
            format!(
                "the step's cluster has no Cluster API: there is no CRD `{CLUSTERS_CRD}` with the label \
                 `{CLUSTERCTL_LABEL}`\nhint: the step's `kubeConfig` and `context` name the source"
            )
        })
    }

    /// The namespace, what is outside namespaces, the infrastructure providers' Secrets, and the namespaces of
    /// the classes in use.
    pub async fn read(&self) -> Result<Graph> {
        let Scope { source, namespace, .. } = self.scope;
        let places = self.places(namespace);
        let infrastructure = self.providers.iter().filter(|it| it.label.kind() == ProviderType::Infrastructure);
        let credentials = infrastructure.map(|provider| Place::new(&Resource::secrets(), &provider.namespace));
        let places: BTreeSet<Place> = places.into_iter().chain(credentials).collect();
        let mut nodes = graph::list_all(source, &places).await?;
        let classes = nodes.iter().filter_map(Node::class).flat_map(|class| self.places(&class.namespace));
        let further = classes.filter(|place| !places.contains(place) && place.kind != self.clusters.kind).collect();
        nodes.extend(graph::list_all(source, &further).await?);
        Ok(Graph::new(nodes))
    }

    pub async fn neighbours(&self) -> Result<Neighbours> {
        if self.scope.clusters.is_some() {
            return Ok(Neighbours::Unknown);
        }
        let mut clusters = match self.scope.source.list(&self.clusters, "", "").await {
            Err(error) if error.is_forbidden() => return Ok(Neighbours::Unknown),
            result => result.context("cannot list the Clusters of other namespaces")?,
        };
        clusters.retain(|cluster| cluster.is(GROUP, "Cluster") && cluster.namespace() != self.scope.namespace);
        let classes = clusters.iter().filter_map(topology::class_of).collect();
        Ok(if clusters.is_empty() { Neighbours::None } else { Neighbours::Using(classes) })
    }

    pub fn places(&self, namespace: &str) -> BTreeSet<Place> {
        let core = [Resource::secrets(), Resource::config_maps()];
        let resources = self.kinds.iter().map(|kind| &kind.resource).chain(&core);
        resources.map(|resource| Place::new(resource, namespace)).collect()
    }

    /// The namespace's objects that have an owner and are of a kind that never travels, as far as they may be listed.
    pub async fn bystanders(&self) -> Vec<Node> {
        let Scope { source, namespace, .. } = self.scope;
        let travelling: HashSet<(String, String)> = (self.places(namespace).iter())
            .map(|place| (place.resource().group().to_owned(), place.kind.clone()))
            .collect();
        let mut resources = listable(source).await;
        resources.retain(|it| it.kind != "Event" && !travelling.contains(&(it.group().to_owned(), it.kind.clone())));
        let list = async |resource: &Resource| {
            let probe = Request::get(resource.collection_path(namespace)).param("limit", 1);
            if ask_briefly(source, &probe).await?.items("/items").is_empty() {
                return None;
            }
            Place::new(resource, namespace).list(source).await.ok()
        };
        let nodes = join_all(resources.iter().map(list)).await.into_iter().flatten().flatten();
        nodes.filter(|node| !node.owner_references().is_empty()).collect()
    }
}

/// A passing fault must not hide a dependent, and a broken extension server, which gives 503, must not hold up a move.
async fn ask_briefly(cluster: &Cluster, request: &Request) -> Option<Value> {
    const MOST_UNAVAILABLE: usize = 4;
    let (mut retries, mut unavailable) = (cluster.retries(), 0);
    loop {
        match cluster.send_once(request).await {
            Err(error) if error.is_transient() && unavailable < MOST_UNAVAILABLE => {
                unavailable += usize::from(error.code == 503);
                retries.after(error).await.ok()?;
            }
            result => return result.ok(),
        }
    }
}

/// Each namespaced kind that the garbage collector could delete.
async fn listable(cluster: &Cluster) -> Vec<Resource> {
    let ask = async |path: String| ask_briefly(cluster, &Request::get(path)).await.unwrap_or_default();
    let groups = ask("/apis".into()).await;
    let versions = groups.items("/groups").iter().flat_map(|group| group.items("/versions"));
    let paths = versions.map(|version| format!("/apis/{}", version.text("/groupVersion")));
    let documents = join_all(paths.chain(["/api/v1".into()]).map(&ask)).await;
    let mut seen = HashSet::new();
    let mut resources = Vec::new();
    for document in &documents {
        for entry in document.items("/resources") {
            let allows = |verb: &str| entry.items("/verbs").iter().any(|it| it == verb);
            let resource =
                Resource::new(document.text("/groupVersion"), entry.text("/kind"), entry.text("/name"), true);
            // Listing Endpoints draws a deprecation warning, and they follow their Service.
            let is_wanted = entry["namespaced"] == true && resource.kind != "Endpoints";
            if is_wanted
                && allows("list")
                && allows("delete")
                && seen.insert((resource.group().to_owned(), resource.kind.clone()))
            {
                resources.push(resource);
            }
        }
    }
    resources
}

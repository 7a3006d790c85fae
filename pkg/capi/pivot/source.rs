//! Reading the source: which kinds can travel, and their objects.

use std::collections::BTreeSet;

use anyhow::{Context, Result};
use serde_json::Value;

use super::choice::{MovableKind, MoveSelection, Neighbours};
use super::graph::{self, Collection, Graph, GraphNode};
use super::move_set::MoveSet;
use crate::capi::api::{CLUSTERS_CRD, GROUP};
use crate::capi::provider::inventory::{self, Installed};
use crate::capi::provider::operator;
use crate::capi::provider::{CLUSTERCTL_LABEL, PROVIDER_LABEL, ProviderType};
use crate::client::{ApiResource, Client};
use crate::error::Problem;
use crate::object::Fields;
use crate::object::references::class_of;
use crate::settings::Timeout;

/// What a move or an export takes, and from where.
#[derive(Clone, Copy)]
pub struct Scope<'a> {
    pub source: &'a Client,
    pub namespace: &'a str,
    /// `None` is the whole namespace.
    pub clusters: Option<&'a [String]>,
    /// For each wait.
    pub timeout: Timeout,
}

pub struct MoveSource<'a> {
    pub scope: Scope<'a>,
    /// Tells the source from any other cluster, under whatever address.
    pub identity: String,
    pub providers: Vec<Installed>,
    kinds: Vec<MovableKind>,
    clusters: ApiResource,
}

impl<'a> MoveSource<'a> {
    /// `None` when the source has no Cluster API.
    pub async fn open(scope: Scope<'a>) -> Result<Option<Self>> {
        let crds = async |selector: String| {
            scope
                .source
                .list(&ApiResource::crds(), "", &selector)
                .await
                .context("cannot list the source's CRDs")
        };
        let (labelled, others, providers) = futures::try_join!(
            crds(CLUSTERCTL_LABEL.into()),
            crds(format!("{PROVIDER_LABEL},!{CLUSTERCTL_LABEL}")),
            operator::all_visible(scope.source),
        )?;
        let kind = |mut crd: Value| {
            let resource = ApiResource::served_by(&crd).into_iter().next()?;
            crd.as_object_mut()?.retain(|field, _| field == "metadata");
            if resource.group() == inventory::resource().group() {
                return None;
            }
            Some(MovableKind { resource, crd })
        };
        let kinds: Vec<MovableKind> = labelled
            .into_iter()
            .chain(others)
            .filter_map(kind)
            .collect();
        let Some(core) = kinds.iter().find(|kind| kind.crd.name() == CLUSTERS_CRD) else {
            return Ok(None);
        };
        Ok(Some(Self {
            scope,
            identity: core.crd.uid().into(),
            providers,
            clusters: core.resource.clone(),
            kinds,
        }))
    }

    pub async fn require(scope: Scope<'a>) -> Result<Self> {
        Ok(Self::open(scope)
            .await?
            .ok_or_else(Self::lacks_cluster_api)?)
    }

    pub fn lacks_cluster_api() -> Problem {
        Problem::new(format!(
            "the step's cluster has no Cluster API: there is no CRD `{CLUSTERS_CRD}` with the \
             label `{CLUSTERCTL_LABEL}`"
        ))
        .hint("the step's `kubeConfig` and `context` name the source")
    }

    /// What would travel now.
    pub async fn read(&self) -> Result<MoveSet> {
        let (graph, neighbours) = futures::try_join!(self.objects(), self.neighbours())?;
        let selection = MoveSelection {
            namespace: self.scope.namespace,
            clusters: self.scope.clusters,
            kinds: &self.kinds,
            provider_namespaces: self
                .providers
                .iter()
                .map(|it| it.namespace.as_str())
                .collect(),
            neighbours,
        };
        Ok(selection.choose(graph))
    }

    /// The namespace, what is outside namespaces, the infrastructure providers' Secrets, and the namespaces of
    /// the classes in use.
    async fn objects(&self) -> Result<Graph> {
        let Scope {
            source, namespace, ..
        } = self.scope;
        let collections = self.collections(namespace);
        let infrastructure = self
            .providers
            .iter()
            .filter(|it| it.label.kind() == ProviderType::Infrastructure);
        let credentials = infrastructure
            .map(|provider| Collection::new(&ApiResource::secrets(), &provider.namespace));
        let collections: BTreeSet<Collection> =
            collections.into_iter().chain(credentials).collect();
        let mut nodes = graph::list_all(source, &collections).await?;
        let classes = nodes
            .iter()
            .filter_map(GraphNode::class)
            .flat_map(|class| self.collections(&class.namespace));
        let further = classes
            .filter(|collection| {
                !collections.contains(collection) && collection.kind != self.clusters.kind
            })
            .collect();
        nodes.extend(graph::list_all(source, &further).await?);
        Ok(Graph::new(nodes))
    }

    async fn neighbours(&self) -> Result<Neighbours> {
        if self.scope.clusters.is_some() {
            return Ok(Neighbours::Unknown);
        }
        let mut clusters = match self.scope.source.list(&self.clusters, "", "").await {
            Err(error) if error.is_forbidden() => return Ok(Neighbours::Unknown),
            result => result.context("cannot list the Clusters of other namespaces")?,
        };
        clusters.retain(|cluster| {
            cluster.is(GROUP, "Cluster") && cluster.namespace() != self.scope.namespace
        });
        let classes = clusters.iter().filter_map(class_of).collect();
        Ok(if clusters.is_empty() {
            Neighbours::None
        } else {
            Neighbours::Using(classes)
        })
    }

    pub fn collections(&self, namespace: &str) -> BTreeSet<Collection> {
        self.resources()
            .map(|resource| Collection::new(&resource, namespace))
            .collect()
    }

    /// Whether objects of this kind, in whatever version, can travel.
    pub fn can_move(&self, kind: &ApiResource) -> bool {
        self.resources()
            .any(|it| it.group() == kind.group() && it.kind == kind.kind)
    }

    fn resources(&self) -> impl Iterator<Item = ApiResource> {
        let provided = self.kinds.iter().map(|kind| kind.resource.clone());
        provided.chain([ApiResource::secrets(), ApiResource::config_maps()])
    }
}

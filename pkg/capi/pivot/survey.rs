//! Reading the source: which kinds can travel, and their objects.

use std::collections::{BTreeSet, HashSet};

use anyhow::{Context, Result};
use serde_json::Value;

use super::graph::{self, Collection, Graph, GraphNode};
use super::{GROUP, Scope};
use crate::capi::api::CLUSTERS_CRD;
use crate::capi::provider::inventory::{self, Installed};
use crate::capi::provider::{CLUSTERCTL_LABEL, PROVIDER_LABEL, ProviderType};
use crate::capi::topology;
use crate::client::ApiResource;
use crate::error::Problem;
use crate::object::{Fields, ObjectId};

/// A provider's kind, in its storage version.
pub struct MovableKind {
    pub resource: ApiResource,
    /// Its CRD, with nothing but the metadata.
    pub crd: Value,
}

pub struct MoveSource<'a> {
    pub scope: Scope<'a>,
    /// Tells the source from any other cluster, under whatever address.
    pub identity: String,
    pub providers: Vec<Installed>,
    pub kinds: Vec<MovableKind>,
    clusters: ApiResource,
}

/// Who outside the namespace may depend on what is in it.
pub enum Neighbours {
    None,
    /// Clusters, which use these classes.
    Using(HashSet<ObjectId>),
    /// They may not be listed.
    Unknown,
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
            inventory::read(scope.source),
        )?;
        let kind = |mut crd: Value| {
            let resource = ApiResource::served_by(&crd).into_iter().next()?;
            crd.as_object_mut()?.retain(|field, _| field == "metadata");
            (resource.group() != inventory::resource().group())
                .then_some(MovableKind { resource, crd })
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
        Self::open(scope).await?.with_context(|| {
            Problem::new(format!("the step's cluster has no Cluster API: there is no CRD `{CLUSTERS_CRD}` with the label \
                 `{CLUSTERCTL_LABEL}`")).hint("the step's `kubeConfig` and `context` name the source")
        })
    }

    /// The namespace, what is outside namespaces, the infrastructure providers' Secrets, and the namespaces of
    /// the classes in use.
    pub async fn read(&self) -> Result<Graph> {
        let Scope {
            source, namespace, ..
        } = self.scope;
        let places = self.places(namespace);
        let infrastructure = self
            .providers
            .iter()
            .filter(|it| it.label.kind() == ProviderType::Infrastructure);
        let credentials = infrastructure
            .map(|provider| Collection::new(&ApiResource::secrets(), &provider.namespace));
        let places: BTreeSet<Collection> = places.into_iter().chain(credentials).collect();
        let mut nodes = graph::list_all(source, &places).await?;
        let classes = nodes
            .iter()
            .filter_map(GraphNode::class)
            .flat_map(|class| self.places(&class.namespace));
        let further = classes
            .filter(|place| !places.contains(place) && place.kind != self.clusters.kind)
            .collect();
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
        clusters.retain(|cluster| {
            cluster.is(GROUP, "Cluster") && cluster.namespace() != self.scope.namespace
        });
        let classes = clusters.iter().filter_map(topology::class_of).collect();
        Ok(if clusters.is_empty() {
            Neighbours::None
        } else {
            Neighbours::Using(classes)
        })
    }

    pub fn places(&self, namespace: &str) -> BTreeSet<Collection> {
        let core = [ApiResource::secrets(), ApiResource::config_maps()];
        let resources = self.kinds.iter().map(|kind| &kind.resource).chain(&core);
        resources
            .map(|resource| Collection::new(resource, namespace))
            .collect()
    }
}

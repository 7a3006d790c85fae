//! The providers that cluster-api-operator manages. It keeps no inventory.

use anyhow::{Context, Result};
use futures::future::try_join_all;
use serde_json::Value;

use crate::capi::provider::{Label, ProviderType, Version};
use crate::cluster::Cluster;
use crate::manifest::Fields;

pub const OPERATOR: &str = "cluster-api-operator";
const GROUP: &str = "operator.cluster.x-k8s.io";

pub struct Operated {
    pub label: Label,
    pub namespace: String,
    /// Absent until the operator has chosen one.
    pub version: Option<Version>,
}

pub async fn read(cluster: &Cluster) -> Result<Vec<Operated>> {
    read_of(cluster, &ProviderType::ALL).await
}

pub async fn read_of(cluster: &Cluster, kinds: &[ProviderType]) -> Result<Vec<Operated>> {
    let of_type = async |kind: ProviderType| {
        let Some(resource) = cluster.preferred_resource(GROUP, kind.as_str()).await? else { return Ok(Vec::new()) };
        anyhow::Ok(cluster.list(&resource, "", "").await?.iter().filter_map(|object| describe(kind, object)).collect())
    };
    let all = try_join_all(kinds.iter().copied().map(of_type)).await;
    Ok(all.with_context(|| format!("cannot tell which providers {OPERATOR} manages"))?.into_iter().flatten().collect())
}

fn describe(kind: ProviderType, object: &Value) -> Option<Operated> {
    let label = if kind == ProviderType::Core { Label::core() } else { Label::new(kind, object.name()).ok()? };
    let version = ["/status/installedVersion", "/spec/version"].iter().find_map(|at| object.text(at).parse().ok());
    Some(Operated { label, namespace: object.namespace().into(), version })
}

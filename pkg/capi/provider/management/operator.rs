//! The providers that cluster-api-operator manages. It keeps no inventory.

use anyhow::{Context, Result};
use futures::future::try_join_all;
use serde_json::Value;

use crate::capi::provider::{Label, ProviderType, Version};
use crate::client::Client;
use crate::object::Fields;

pub const OPERATOR: &str = "cluster-api-operator";
const GROUP: &str = "operator.cluster.x-k8s.io";

pub struct Operated {
    pub label: Label,
    pub namespace: String,
    /// Absent until the operator has chosen one.
    pub version: Option<Version>,
}

pub async fn read(client: &Client) -> Result<Vec<Operated>> {
    read_of(client, &ProviderType::ALL).await
}

pub async fn read_of(client: &Client, kinds: &[ProviderType]) -> Result<Vec<Operated>> {
    let of_type = async |kind: ProviderType| {
        let Some(resource) = client.preferred_resource(GROUP, kind.as_str()).await? else {
            return Ok(Vec::new());
        };
        anyhow::Ok(
            client
                .list(&resource, "", "")
                .await?
                .iter()
                .filter_map(|object| describe(kind, object))
                .collect(),
        )
    };
    let all = try_join_all(kinds.iter().copied().map(of_type)).await;
    Ok(all
        .with_context(|| format!("cannot tell which providers {OPERATOR} manages"))?
        .into_iter()
        .flatten()
        .collect())
}

fn describe(kind: ProviderType, object: &Value) -> Option<Operated> {
    let label = if kind == ProviderType::Core {
        Label::core()
    } else {
        Label::new(kind, object.name()).ok()?
    };
    let version = ["/status/installedVersion", "/spec/version"]
        .iter()
        .find_map(|at| object.text(at).parse().ok());
    Some(Operated {
        label,
        namespace: object.namespace().into(),
        version,
    })
}

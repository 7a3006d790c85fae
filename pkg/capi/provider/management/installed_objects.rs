//! Finds a provider's objects in the cluster by their labels, whoever installed it.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use futures::future::try_join_all;
use serde_json::Value;

use super::{CLUSTERCTL_MANAGER, MANAGER};
use crate::capi::provider::{CLUSTERCTL_LABEL, Label, PROVIDER_LABEL, inventory};
use crate::client::{ApiError, ApiResource, Client, Detail};
use crate::engine::ClusterView;
pub use crate::engine::Found;
use crate::event;
use crate::object::{Fields, ManagedFields, OwnerReference, builtin};

/// cluster-api-operator creates under its program's name, and applies under its own.
const OPERATOR_MANAGERS: [&str; 2] = ["manager", "capi-operator"];
/// Kinds that no release ships, and that may be many or bear labels copied from what made them.
const NEVER_SHIPPED: [&str; 8] = [
    "Event",
    "Endpoints",
    "EndpointSlice",
    "Pod",
    "ReplicaSet",
    "ControllerRevision",
    "Lease",
    "Node",
];

/// Matches what has the label of any of these providers.
pub fn selector_of(labels: &[impl ToString]) -> String {
    format!(
        "{PROVIDER_LABEL} in ({})",
        labels
            .iter()
            .map(ToString::to_string)
            .collect::<Vec<_>>()
            .join(",")
    )
}

/// The objects of these providers, but for CRDs and inventory records. A Cluster or a machine is never a provider's,
/// whatever its labels.
pub async fn of_providers(
    view: ClusterView<'_>,
    client: &Client,
    labels: &[&Label],
) -> Result<Vec<Found>> {
    if labels.is_empty() {
        return Ok(Vec::new());
    }
    let selector = format!("{CLUSTERCTL_LABEL},{}", selector_of(labels));
    let kinds = shipped_kinds(client).await?;
    let mut found = labelled(client, kinds, &selector).await?;
    found.retain(|(_, live)| view.rules.protection(live).is_none());
    Ok(found)
}

/// The kinds that a release may hold, but for CRDs.
pub async fn shipped_kinds(client: &Client) -> Result<Vec<ApiResource>> {
    let served = client
        .deletable_kinds()
        .await
        .context("cannot list the cluster's kinds")?
        .served;
    let mut kinds: Vec<ApiResource> = served
        .into_iter()
        .filter_map(|versions| versions.into_iter().next())
        .collect();
    let apart = [ApiResource::crds(), inventory::resource()].map(|kind| kind.qualified_plural());
    kinds.retain(|kind| {
        let is_never_shipped =
            builtin::is_group(kind.group()) && NEVER_SHIPPED.contains(&kind.kind.as_str());
        !is_never_shipped && !apart.contains(&kind.qualified_plural())
    });
    Ok(kinds)
}

/// What has an owner is left out: a controller made it, and it goes with that owner.
pub async fn labelled(
    client: &Client,
    kinds: Vec<ApiResource>,
    selector: &str,
) -> Result<Vec<Found>> {
    let of_kind = async |kind: ApiResource| {
        let objects = if builtin::is_group(kind.group()) {
            client
                .list(&kind, "", selector)
                .await
                .with_context(|| format!("cannot list {}", kind.plural))?
        } else {
            list(client, std::slice::from_ref(&kind), selector)
                .await
                .unwrap_or_else(|error| {
                    event::warn(format_args!(
                        "passing over {}.{}: {error}",
                        kind.plural,
                        kind.group()
                    ));
                    Vec::new()
                })
        };
        let is_unowned = |object: &Value| !OwnerReference::is_owned(object);
        anyhow::Ok(
            objects
                .into_iter()
                .filter(is_unowned)
                .map(|object| (kind.clone(), object))
                .collect::<Vec<_>>(),
        )
    };
    Ok(try_join_all(kinds.into_iter().map(of_kind))
        .await?
        .into_iter()
        .flatten()
        .collect())
}

/// A user's copy of a provider's object has its labels too, but no installer has written to it.
pub fn was_installed(live: &Value) -> bool {
    let managed = ManagedFields::of(live);
    // What the operator puts in a namespace has an owner.
    let is_operators =
        live.namespace().is_empty() && OPERATOR_MANAGERS.iter().any(|it| managed.has_manager(it));
    managed.has_manager(MANAGER) || managed.has_manager(CLUSTERCTL_MANAGER) || is_operators
}

/// The instances of a CRD that match `selector`.
pub async fn instances(
    client: &Client,
    crd: &Value,
    selector: &str,
) -> Result<Vec<Value>, ApiError> {
    list(client, &ApiResource::served_by(crd), selector).await
}

async fn list(
    client: &Client,
    versions: &[ApiResource],
    selector: &str,
) -> Result<Vec<Value>, ApiError> {
    let mut found = BTreeMap::new();
    client
        .scan(versions, "", selector, Detail::Whole, |live| {
            _ = found.insert(live.id(), live)
        })
        .await?;
    Ok(found.into_values().collect())
}

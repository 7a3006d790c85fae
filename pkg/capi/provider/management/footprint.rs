//! Finds a provider's objects in the cluster by their labels, whoever installed it.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use futures::future::{join_all, try_join_all};
use serde_json::Value;

use super::{CLUSTERCTL_MANAGER, MANAGER};
use crate::capi::provider::{CLUSTERCTL_LABEL, Label, PROVIDER_LABEL, inventory};
use crate::cluster::{ApiError, Cluster, Request, Resource, builtin};
use crate::console;
use crate::engine::Engine;
use crate::manifest::{Fields, FieldsMut};
use crate::settings::Timeout;

/// Kinds that no release ships, and that may be many or bear labels copied from what made them.
const NEVER_SHIPPED: [&str; 8] =
    ["Event", "Endpoints", "EndpointSlice", "Pod", "ReplicaSet", "ControllerRevision", "Lease", "Node"];
/// How long a custom kind gets to answer. Its webhook may be gone for good.
const PATIENCE: Timeout = Timeout::seconds(30);

pub type Found = (Resource, Value);

/// Matches what has the label of any of these providers.
pub fn selector_of(labels: &[impl ToString]) -> String {
    format!("{PROVIDER_LABEL} in ({})", labels.iter().map(ToString::to_string).collect::<Vec<_>>().join(","))
}

/// The objects of these providers, but for CRDs and inventory records. A Cluster or a machine is never a provider's,
/// whatever its labels.
pub async fn of_providers(engine: &Engine<'_>, cluster: &Cluster, labels: &[&Label]) -> Result<Vec<Found>> {
    if labels.is_empty() {
        return Ok(Vec::new());
    }
    let selector = format!("{CLUSTERCTL_LABEL},{}", selector_of(labels));
    let mut kinds = deletable_kinds(cluster).await?;
    kinds.retain(|kind| ![Resource::crds(), inventory::resource()].contains(kind));
    let mut found = labelled(cluster, kinds, &selector).await?;
    found.retain(|(_, live)| engine.rules.protection(live).is_none());
    Ok(found)
}

/// What has an owner is left out: a controller made it, and it goes with that owner.
pub async fn labelled(cluster: &Cluster, kinds: Vec<Resource>, selector: &str) -> Result<Vec<Found>> {
    let list = async |kind: Resource| {
        let objects = if builtin::is_group(kind.group()) {
            cluster.list(&kind, "", selector).await.with_context(|| format!("cannot list {}", kind.plural))?
        } else {
            list_custom(cluster, &kind, selector, 0).await.unwrap_or_else(|error| {
                console::warn(format_args!("passing over {}.{}: {error}", kind.plural, kind.group()));
                Vec::new()
            })
        };
        let is_unowned = |object: &Value| object.items("/metadata/ownerReferences").is_empty();
        anyhow::Ok(objects.into_iter().filter(is_unowned).map(|object| (kind.clone(), object)).collect::<Vec<_>>())
    };
    Ok(try_join_all(kinds.into_iter().map(list)).await?.into_iter().flatten().collect())
}

/// A user's copy of a provider's object has its labels too, but no installer has written to it.
pub fn was_installed(live: &Value) -> bool {
    let mut managers = live.items("/metadata/managedFields").iter().map(|entry| entry.text("/manager"));
    managers.any(|manager| manager == MANAGER || manager == CLUSTERCTL_MANAGER)
}

/// Up to `limit` instances of a CRD, or all for 0. While its conversion webhook is down, only the version that they
/// are stored in can be read, so each is tried.
pub async fn instances(cluster: &Cluster, crd: &Value, selector: &str, limit: usize) -> Result<Vec<Value>, ApiError> {
    let mut outcome = Err(ApiError::refusal("it serves no version"));
    for kind in Resource::served_by(crd) {
        outcome = list_custom(cluster, &kind, selector, limit).await;
        if outcome.is_ok() {
            break;
        }
    }
    outcome
}

async fn list_custom(cluster: &Cluster, kind: &Resource, selector: &str, limit: usize) -> Result<Vec<Value>, ApiError> {
    // With a limit, the server answers from storage while its cache of a kind is still being filled.
    let limit = if limit == 0 { i32::MAX as usize } else { limit };
    let request = Request::get(kind.collection_path("")).param("labelSelector", selector).param("limit", limit);
    let list = async {
        let mut retries = cluster.retries();
        loop {
            match cluster.send_once(&request).await {
                Ok(mut page) => match page.remove_at(&["items"]) {
                    Some(Value::Array(items)) => return Ok(items),
                    _ => return Ok(Vec::new()),
                },
                Err(error) if error.is_not_found() => return Ok(Vec::new()),
                Err(error) if error.is_transient() && !error.says("conversion webhook") => retries.after(error).await?,
                Err(error) => return Err(error),
            }
        }
    };
    let silence = || Err(ApiError::refusal(format!("it could not be listed within {PATIENCE}")));
    PATIENCE.start().within(list).await.unwrap_or_else(silence)
}

/// Each kind once, in its most preferred version. A custom group that fails to answer is passed over.
async fn deletable_kinds(cluster: &Cluster) -> Result<Vec<Resource>> {
    let groups = cluster.send(&Request::get("/apis")).await.context("cannot list the cluster's API groups")?;
    let describe = async |group: &str, path: String| match builtin::is_group(group) {
        true => cluster.send(&Request::get(path)).await,
        false => Ok(cluster.send_once(&Request::get(path)).await.unwrap_or_default()),
    };
    let versions = groups.items("/groups").iter().flat_map(|group| {
        let path = |version: &Value| format!("/apis/{}", version.text("/groupVersion"));
        group.items("/versions").iter().map(move |version| (group.text("/name"), path(version)))
    });
    let lists = [("", "/api/v1".to_owned())].into_iter().chain(versions).map(|(group, path)| describe(group, path));
    let mut kinds = BTreeMap::new();
    for list in join_all(lists).await {
        let list = list.context("cannot list the cluster's kinds")?;
        for entry in list.items("/resources") {
            let (kind, plural) = (entry.text("/kind"), entry.text("/name"));
            let resource = Resource::new(list.text("/groupVersion"), kind, plural, entry["namespaced"] == true);
            let is_deletable = ["list", "delete"].iter().all(|verb| entry.items("/verbs").iter().any(|it| it == verb));
            if is_deletable && !(builtin::is_group(resource.group()) && NEVER_SHIPPED.contains(&kind)) {
                kinds.entry((resource.group().to_owned(), kind.to_owned())).or_insert(resource);
            }
        }
    }
    Ok(kinds.into_values().collect())
}

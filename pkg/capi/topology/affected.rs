//! Which Clusters a step bears on.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result};
use serde_json::Value;

use super::fields::Dotted;
use super::gather::templates_of;
use super::runtime;
use super::versions::modernized;
use super::view::is_extension_config;
use super::view::{Fate, PlannedObject, View};
use crate::capi::api::GROUP;
use crate::client::ApiError;
use crate::event;
use crate::object::references::class_of;
use crate::object::{Fields, ObjectId};

pub fn is_managed_cluster(object: &Value) -> bool {
    object.is(GROUP, "Cluster") && object.at("spec.topology").is_object()
}

/// Whether `object` is of a kind that shapes Clusters through a class.
pub fn shapes_clusters(object: &Value) -> bool {
    object.is(GROUP, "ClusterClass") || is_extension_config(object) || is_template(object)
}

/// The name alone does not tell: OpenShift's `Template` holds whole Secrets, and a dry run stores what counts here.
fn is_template(object: &Value) -> bool {
    let has_the_shape = object.group().contains('.') && object.at("spec.template").is_object();
    object.kind().ends_with("Template") && (object.group().ends_with(GROUP) || has_the_shape)
}

/// The step's own Clusters, and every Cluster whose class, template or extension the step changes.
pub async fn clusters(view: &View<'_>, step: &[PlannedObject]) -> Result<Vec<Value>> {
    let own = step
        .iter()
        .map(|planned| &*planned.object)
        .filter(|object| is_managed_cluster(object));
    let mut found: BTreeMap<_, _> = own.map(|cluster| (cluster.id(), cluster.clone())).collect();
    let changed = step
        .iter()
        .filter(|planned| planned.fate == Fate::Changed && shapes_clusters(&planned.object));
    let changed: BTreeSet<ObjectId> = changed.map(|planned| planned.object.id()).collect();
    if !changed.is_empty() {
        let mut namespaces: BTreeSet<&str> =
            changed.iter().map(|id| id.namespace.as_str()).collect();
        namespaces.remove("");
        let is_touched = |class: &Value| {
            let mut sources = templates_of(class)
                .into_iter()
                .chain(runtime::configs_of(class))
                .chain([class.id()]);
            sources.any(|id| changed.contains(&id))
        };
        let classes = list_where_allowed(view, "ClusterClass", &namespaces).await?;
        let classes: BTreeSet<_> = classes
            .iter()
            .map(modernized)
            .filter(is_touched)
            .map(|class| class.id())
            .collect();
        if !classes.is_empty() {
            let clusters = list_where_allowed(view, "Cluster", &namespaces)
                .await?
                .into_iter();
            let uses_one = |cluster: &Value| {
                !cluster.is_terminating()
                    && class_of(cluster).is_some_and(|class| classes.contains(&class))
            };
            found.extend(
                clusters
                    .filter(uses_one)
                    .map(|cluster| (cluster.id(), cluster)),
            );
        }
    }
    Ok(found.into_values().collect())
}

/// A class may be used from any namespace, but not everyone may look into all of them.
async fn list_where_allowed(
    view: &View<'_>,
    kind: &str,
    namespaces: &BTreeSet<&str>,
) -> Result<Vec<Value>> {
    match view.list(GROUP, kind, "").await {
        Err(error)
            if error
                .downcast_ref::<ApiError>()
                .is_some_and(ApiError::is_forbidden) => {}
        result => return result,
    }
    if kind == "Cluster" || namespaces.is_empty() {
        event::warn("Clusters in other namespaces may be affected too, but may not be listed");
    }
    let mut objects = Vec::new();
    for namespace in namespaces {
        let listed = view.list(GROUP, kind, namespace).await;
        objects.extend(listed.context("cannot tell which Clusters the change affects")?);
    }
    Ok(objects)
}

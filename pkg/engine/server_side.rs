//! Server-side apply, and taking over from managers that wrote by plain updates.

use serde_json::{Value, json};

use super::attempt::Attempt;
use super::field_set::{self, Standing};
use super::resolve::Item;
use super::{Engine, diff};
use crate::cluster::{ApiError, Cluster, Request};
use crate::manifest::mask::{self, LAST_APPLIED};
use crate::manifest::{Fields, FieldsMut};

impl Engine<'_> {
    pub(super) async fn apply_server_side(
        &self,
        cluster: &Cluster,
        item: &Item,
        live: Option<&Value>,
        manager: &str,
        takes_over: &[&str],
    ) -> Result<Attempt, ApiError> {
        let mut desired = item.object.value.clone();
        desired.remove_at(&["metadata", "managedFields"]);
        // As `data`, a key that a later version drops is removed; as `stringData` it would stay.
        mask::fold_string_data(&mut desired);
        let handover = live.and_then(|live| handed_over(live, manager, takes_over));
        let standing = match live {
            Some(live) if handover.is_none() => standing(item, &desired, live, manager),
            _ => Standing::Differs,
        };
        // Without `overwrite`, taking over is still no conflict; a plan cannot hand the fields over first.
        let is_forced = self.options.overwrite || (self.options.dry_run && handover.is_some());
        let request =
            Request::apply(&item.handle.resource, desired, manager).forced(is_forced).strict(self.options.validate);
        let is_unchanged = match (standing, live) {
            (Standing::Unsure, Some(live)) if !self.options.dry_run => {
                diff::is_same(live, &cluster.send_once(&request.clone().dry_run(true)).await?)
            }
            _ => standing == Standing::Same,
        };
        if is_unchanged {
            return Ok(Attempt::Unchanged);
        }
        if let Some(patch) = handover.as_ref().filter(|_| !self.options.dry_run) {
            cluster.send_once(&Request::merge_patch(item.handle.path(), patch.clone()).manager(manager)).await?;
        }
        let applied = cluster.send_once(&request.dry_run(self.options.dry_run)).await?;
        let Some(live) = live.filter(|_| self.options.dry_run && handover.is_some()) else {
            return Ok(Attempt::Written(applied));
        };
        // After a real handover, the apply would also remove what only the predecessors set, and defaults would return.
        let changes = json_patch::diff(live, &without_fields_of(takes_over, applied, live));
        cluster
            .send_once(&Request::json_patch(item.handle.path(), json!(changes)).manager(manager).dry_run(true))
            .await
            .map(Attempt::Written)
    }
}

/// `applied` without the fields that `predecessors` alone own, and with the bookkeeping of `live`.
fn without_fields_of(predecessors: &[&str], mut applied: Value, live: &Value) -> Value {
    let (mut theirs, mut others) =
        (json!({}), json!({"f:metadata": {"f:annotations": {format!("f:{LAST_APPLIED}"): {}}}}));
    for entry in applied.items("/metadata/managedFields") {
        let set = if is_entry_of(entry, predecessors, "Update") { &mut theirs } else { &mut others };
        field_set::unite(set.map_at(&[]), &entry["fieldsV1"]);
    }
    field_set::remove(&mut applied, &theirs, &others);
    for field in ["managedFields", "resourceVersion"] {
        applied.set_metadata(field, live["metadata"][field].clone());
    }
    applied
}

fn is_entry_of(entry: &Value, managers: &[&str], operation: &str) -> bool {
    managers.contains(&entry.text("/manager")) && entry["operation"] == operation && entry["subresource"].is_null()
}

fn standing(item: &Item, desired: &Value, live: &Value, manager: &str) -> Standing {
    let own = live.items("/metadata/managedFields").iter().find(|entry| is_entry_of(entry, &[manager], "Apply"));
    let mut desired = desired.clone();
    // Nobody owns these.
    for field in ["name", "namespace", "creationTimestamp"] {
        desired.remove_at(&["metadata", field]);
    }
    let is_unowned = |key: &str, value: &Value| match key {
        "metadata" => *value == json!({}),
        "status" => item.handle.resource.has_status,
        _ => key == "apiVersion" || key == "kind",
    };
    desired.map_at(&[]).retain(|key, value| !is_unowned(key, value));
    match own {
        // An apply of nothing but a name leaves no entry.
        None if desired == json!({}) => Standing::Same,
        Some(own) if own["apiVersion"] == item.object.api_version() => {
            field_set::standing(&own["fieldsV1"], &desired, live, false)
        }
        _ => Standing::Differs,
    }
}

/// A patch that gives the fields of `predecessors` to `manager`, if they have any. Otherwise whatever they set
/// would stay for ever, even once the manifest drops it.
fn handed_over(live: &Value, manager: &str, predecessors: &[&str]) -> Option<Value> {
    let is_old = |entry: &Value| is_entry_of(entry, predecessors, "Update");
    let entries = live.items("/metadata/managedFields");
    let first_old = entries.iter().find(|entry| is_old(entry))?;
    let is_own = |entry: &Value| is_entry_of(entry, &[manager], "Apply");
    let mut own = entries.iter().find(|entry| is_own(entry)).unwrap_or(first_old).clone();
    own.map_at(&[]).extend([("manager".into(), manager.into()), ("operation".into(), "Apply".into())]);
    let version = own["apiVersion"].clone();
    for old in entries.iter().filter(|entry| is_old(entry) && entry["apiVersion"] == version) {
        field_set::unite(own.map_at(&["fieldsV1"]), &old["fieldsV1"]);
    }
    // Left unowned, the annotation survives, and with it the way back to client-side apply.
    own.remove_at(&["fieldsV1", "f:metadata", "f:annotations", &format!("f:{LAST_APPLIED}")]);
    own.remove_at(&["fieldsV1", "f:metadata", "f:annotations", "."]);
    if own["fieldsV1"]["f:metadata"]["f:annotations"] == json!({}) {
        own.remove_at(&["fieldsV1", "f:metadata", "f:annotations"]);
    }
    let others = entries.iter().filter(|entry| !is_old(entry) && !is_own(entry));
    let entries: Vec<&Value> = others.chain([&own]).collect();
    Some(json!({"metadata": {"managedFields": entries, "resourceVersion": live.resource_version()}}))
}

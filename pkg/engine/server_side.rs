//! Server-side apply, and taking over from managers that wrote by plain updates.

use serde_json::{Value, json};

use super::attempt::Attempt;
use super::resolve::Item;
use super::{Engine, KUBECTL_MANAGER};
use crate::client::{ApiError, Client, Request};
use crate::object::builtin;
use crate::object::mask::LAST_APPLIED;
use crate::object::owners::{self};
use crate::object::{Fields, FieldsMut};
use crate::object::{alternatives, diff, field_set};

impl Engine<'_> {
    pub(super) async fn apply_server_side(
        &self,
        client: &Client,
        item: &Item,
        live: Option<&Value>,
        manager: &str,
        takes_over: &[&str],
    ) -> Result<Attempt, ApiError> {
        let desired = configuration(&item.object, live, manager);
        let request = |object: &Value| {
            Request::apply(&item.handle.resource, object.clone(), manager)
                .strict(self.options.validate)
        };
        let apply = async |dry_run: bool| {
            client
                .send_once(
                    &request(&desired)
                        .forced(self.options.overwrite)
                        .dry_run(dry_run),
                )
                .await
        };
        let Some(live) = live else {
            return apply(self.options.dry_run).await.map(Attempt::Written);
        };

        let abandoned = alternatives::abandoned(&desired, live);
        let handover = |live: &Value, abandoned: &[Vec<&str>]| {
            // Kubernetes' own kinds are invalid with such a block, whoever owns it.
            let is_forced = self.options.overwrite && builtin::is_group(live.group());
            let patch = handed_over(
                live,
                manager,
                &predecessors(live, manager, takes_over),
                abandoned,
                is_forced,
            )?;
            Some(Request::merge_patch(item.handle.path(), patch).manager(manager))
        };
        match handover(live, &abandoned) {
            None if is_settled(item, &desired, live, manager) => return Ok(Attempt::Unchanged),
            None if self.options.dry_run => return apply(true).await.map(Attempt::Written),
            None => {
                // Only the server knows its defaults, its spelling, and what admission makes of the object.
                if let Some(owned) = own_fields(live, manager) {
                    let after = apply(true).await?;
                    if diff::is_same(live, &after) && own_fields(&after, manager) == Some(owned) {
                        return Ok(Attempt::Unchanged);
                    }
                }
            }
            Some(_) if self.options.dry_run => {
                // A plan cannot hand fields over. It applies the old choices, and then patches in what would follow.
                let choices = || abandoned.iter().map(|block| &block[..block.len() - 1]);
                let mut possible = desired.clone();
                choices().for_each(|choice| copy_map(choice, live, &mut possible));
                let applied = client
                    .send_once(&request(&possible).forced(true).dry_run(true))
                    .await?;
                let mut after =
                    without_fields_of(&predecessors(live, manager, takes_over), applied, live);
                choices().for_each(|choice| copy_map(choice, &desired, &mut after));
                let patch =
                    Request::json_patch(item.handle.path(), json!(json_patch::diff(live, &after)));
                return client
                    .send_once(&patch.manager(manager).dry_run(true))
                    .await
                    .map(Attempt::Written);
            }
            Some(handover) => _ = client.send_once(&handover).await?,
        }
        let applied = apply(false).await?;
        // An object with no `managedFields` gets its earlier manager only through an apply.
        let Some(handover) = handover(&applied, &[]) else {
            return Ok(Attempt::Written(applied));
        };
        client.send_once(&handover).await?;
        apply(false).await.map(Attempt::Written)
    }
}

pub use crate::object::server_side::configuration;

fn copy_map(path: &[&str], from: &Value, to: &mut Value) {
    let map = path.iter().fold(from, |value, key| &value[key]);
    *to.map_at(path) = map.as_object().cloned().unwrap_or_default();
}

/// As kubectl, take over from whoever wrote the last-applied annotation. Other managers do not: that may be a
/// restore from a backup, which also owns all that controllers had written.
fn predecessors<'a>(live: &'a Value, manager: &str, takes_over: &[&'a str]) -> Vec<&'a str> {
    let mut managers = takes_over.to_vec();
    if manager == KUBECTL_MANAGER {
        let appliers = live
            .items("/metadata/managedFields")
            .iter()
            .filter(|entry| owners::wrote_record(entry));
        managers.extend(appliers.map(|entry| entry.text("/manager")));
    }
    managers
}

/// `applied` without the fields that `predecessors` alone own, and with the bookkeeping of `live`.
fn without_fields_of(predecessors: &[&str], mut applied: Value, live: &Value) -> Value {
    let (mut theirs, mut others) = (
        json!({}),
        json!({"f:metadata": {"f:annotations": {format!("f:{LAST_APPLIED}"): {}}}}),
    );
    for entry in applied.items("/metadata/managedFields") {
        let set = if is_entry_of(entry, predecessors, "Update") {
            &mut theirs
        } else {
            &mut others
        };
        field_set::unite(set.map_at(&[]), &entry["fieldsV1"]);
    }
    field_set::remove(&mut applied, &theirs, &others);
    for field in ["managedFields", "resourceVersion"] {
        applied.set_metadata(field, live["metadata"][field].clone());
    }
    applied
}

fn is_entry_of(entry: &Value, managers: &[&str], operation: &str) -> bool {
    managers.contains(&entry.text("/manager"))
        && entry["operation"] == operation
        && entry["subresource"].is_null()
}

fn own_entry<'a>(live: &'a Value, manager: &str) -> Option<&'a Value> {
    live.items("/metadata/managedFields")
        .iter()
        .find(|entry| is_entry_of(entry, &[manager], "Apply"))
}

fn own_fields<'a>(live: &'a Value, manager: &str) -> Option<(&'a Value, &'a Value)> {
    own_entry(live, manager).map(|entry| (&entry["apiVersion"], &entry["fieldsV1"]))
}

/// Whether it is plain, without asking, that an apply would change nothing.
fn is_settled(item: &Item, desired: &Value, live: &Value, manager: &str) -> bool {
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
    desired
        .map_at(&[])
        .retain(|key, value| !is_unowned(key, value));
    match own_fields(live, manager) {
        // An apply of nothing but a name leaves no entry.
        None => desired == json!({}),
        Some((version, owned)) => {
            version == item.object.api_version() && field_set::is_settled(owned, &desired, live)
        }
    }
}

/// A patch that gives `manager` the fields of `predecessors` and the `abandoned` blocks, if there are any. Otherwise
/// they would stay for ever, even once the manifest drops them. `is_forced` takes the blocks from everyone else.
fn handed_over(
    live: &Value,
    manager: &str,
    predecessors: &[&str],
    abandoned: &[Vec<&str>],
    is_forced: bool,
) -> Option<Value> {
    let is_old = |entry: &Value| is_entry_of(entry, predecessors, "Update");
    let entries = live.items("/metadata/managedFields");
    let first_old = entries.iter().find(|entry| is_old(entry));
    if first_old.is_none() && abandoned.is_empty() {
        return None;
    }
    let fresh = json!({"apiVersion": live.api_version(), "fieldsType": "FieldsV1"});
    let mut own = own_entry(live, manager)
        .or(first_old)
        .cloned()
        .unwrap_or(fresh);
    own.map_at(&[]).extend([
        ("manager".into(), manager.into()),
        ("operation".into(), "Apply".into()),
    ]);
    let version = own["apiVersion"].clone();
    for old in entries
        .iter()
        .filter(|entry| is_old(entry) && entry["apiVersion"] == version)
    {
        field_set::unite(own.map_at(&["fieldsV1"]), &old["fieldsV1"]);
    }
    // Left unowned, the annotation survives, and with it the way back to client-side apply.
    own.remove_at(&[
        "fieldsV1",
        "f:metadata",
        "f:annotations",
        &format!("f:{LAST_APPLIED}"),
    ]);
    own.remove_at(&["fieldsV1", "f:metadata", "f:annotations", "."]);
    if own["fieldsV1"]["f:metadata"]["f:annotations"] == json!({}) {
        own.remove_at(&["fieldsV1", "f:metadata", "f:annotations"]);
    }
    let mut entries = entries.to_vec();
    entries.retain(|entry| !is_old(entry) && !is_entry_of(entry, &[manager], "Apply"));
    for block in abandoned {
        let names: Vec<String> = block.iter().map(|key| format!("f:{key}")).collect();
        let path: Vec<&str> = std::iter::once("fieldsV1")
            .chain(names.iter().map(String::as_str))
            .collect();
        own.map_at(&path);
        if is_forced {
            entries
                .iter_mut()
                .for_each(|entry| _ = entry.remove_at(&path));
        }
    }
    entries.push(own);
    Some(
        json!({"metadata": {"managedFields": entries, "resourceVersion": live.resource_version()}}),
    )
}

//! Gives a server-side apply the fields of managers that wrote by plain updates. Otherwise those would stay for ever,
//! even once the manifest drops them.

use serde_json::{Map, Value, json};

use super::field_set::{FieldSet, field_name};
use super::last_applied::LAST_APPLIED;
use super::{Fields, FieldsMut, KUBECTL_MANAGER, ManagedFields};

/// As kubectl, take over from whoever wrote the last-applied annotation. Other managers do not: that may be a
/// restore from a backup, which also owns all that controllers had written.
pub fn predecessors<'a>(live: &'a Value, manager: &str, takes_over: &[&'a str]) -> Vec<&'a str> {
    let mut managers = takes_over.to_vec();
    if manager == KUBECTL_MANAGER {
        let appliers = ManagedFields::of(live)
            .entries()
            .filter(|entry| entry.wrote_record());
        managers.extend(appliers.map(|entry| entry.manager));
    }
    managers
}

/// A merge patch that gives `manager` the fields of `predecessors` and the `abandoned` blocks, if there are any.
/// `is_forced` takes the blocks from everyone else.
pub fn patch(
    live: &Value,
    manager: &str,
    predecessors: &[&str],
    abandoned: &[Vec<&str>],
    is_forced: bool,
) -> Option<Value> {
    let managed = ManagedFields::of(live);
    let (old, others): (Vec<_>, Vec<_>) = managed
        .entries()
        .partition(|entry| entry.is_update_by(predecessors));
    if old.is_empty() && abandoned.is_empty() && string_data(live, manager).is_none() {
        return None;
    }
    let mut own = match managed.applied_by(manager).or(old.first().copied()) {
        Some(entry) => entry.json.clone(),
        None => json!({"apiVersion": live.api_version(), "fieldsType": "FieldsV1"}),
    };
    own.map_at(&[]).insert("manager".into(), manager.into());
    own.map_at(&[]).insert("operation".into(), "Apply".into());
    for entry in old {
        if entry.api_version == own.api_version() {
            entry.fields.add_to(own.map_at(&["fieldsV1"]));
        }
    }
    disown_record(&mut own);
    if let Some(keys) = string_data(live, manager) {
        keys.add_to(own.map_at(&["fieldsV1", "f:data"]));
        own.remove_at(&["fieldsV1", "f:stringData"]);
    }

    let others = others.iter().filter(|entry| !entry.is_apply_by(manager));
    let mut entries: Vec<Value> = others.map(|entry| entry.json.clone()).collect();
    for block in abandoned {
        let names: Vec<String> = block.iter().map(|key| field_name(key)).collect();
        let mut path = vec!["fieldsV1"];
        path.extend(names.iter().map(String::as_str));
        own.map_at(&path);
        if is_forced {
            for entry in &mut entries {
                entry.remove_at(&path);
            }
        }
    }
    entries.push(own);
    Some(
        json!({"metadata": {"managedFields": entries, "resourceVersion": live.resource_version()}}),
    )
}

/// The keys that `manager` applied as `stringData`. The server stores them as `data`, which then has no owner.
fn string_data<'a>(live: &'a Value, manager: &str) -> Option<FieldSet<'a>> {
    if !live.is_secret() {
        return None;
    }
    let own = ManagedFields::of(live).applied_by(manager)?;
    own.fields.field("stringData")
}

/// Takes out of `applied` the keys of `stringData` that `manager` had, and that nobody has now.
pub fn drop_string_data(applied: &mut Value, live: &Value, manager: &str) {
    let Some(keys) = string_data(live, manager) else {
        return;
    };
    let mut owned = Map::new();
    for entry in ManagedFields::of(applied).entries() {
        entry
            .fields
            .field("data")
            .unwrap_or(FieldSet::EMPTY)
            .add_to(&mut owned);
    }
    if let Some(data) = applied.get_mut("data") {
        keys.remove_from(data, FieldSet(&owned.into()));
    }
}

/// Left unowned, the annotation survives, and with it the way back to client-side apply.
fn disown_record(entry: &mut Value) {
    let Some(annotations) = entry.pointer_mut("/fieldsV1/f:metadata/f:annotations") else {
        return;
    };
    annotations.remove_at(&[&field_name(LAST_APPLIED)]);
    annotations.remove_at(&["."]);
    if FieldSet(annotations).is_leaf() {
        entry.remove_at(&["fieldsV1", "f:metadata", "f:annotations"]);
    }
    // Left empty, it would own all of the metadata, which Kubernetes 1.21 then removes.
    if FieldSet(&entry["fieldsV1"]["f:metadata"]).is_leaf() {
        entry.remove_at(&["fieldsV1", "f:metadata"]);
    }
}

/// `applied` without the fields that `predecessors` alone own, and with the bookkeeping of `live`.
pub fn without_fields_of(predecessors: &[&str], mut applied: Value, live: &Value) -> Value {
    let mut theirs = Map::new();
    let mut others = json!({"f:metadata": {"f:annotations": {field_name(LAST_APPLIED): {}}}});
    for entry in ManagedFields::of(&applied).entries() {
        if entry.is_update_by(predecessors) {
            entry.fields.add_to(&mut theirs);
        } else {
            entry.fields.add_to(others.map_at(&[]));
        }
    }
    FieldSet(&theirs.into()).remove_from(&mut applied, FieldSet(&others));
    for field in ["managedFields", "resourceVersion"] {
        applied.set_metadata(field, live["metadata"][field].clone());
    }
    applied
}

#[cfg(test)]
mod tests {
    use super::*;

    fn entry(manager: &str, operation: &str, fields: Value) -> Value {
        json!({"manager": manager, "operation": operation, "apiVersion": "v1", "fieldsV1": fields})
    }

    #[test]
    fn whoever_wrote_the_record_hands_over_all_but_the_record() {
        let record = json!({"f:annotations": {".": {}, field_name(LAST_APPLIED): {}}});
        let editor = entry("editor", "Update", json!({"f:data": {"f:b": {}}}));
        let earlier = entry(
            "ci",
            "Update",
            json!({"f:metadata": record, "f:data": {"f:a": {}}}),
        );
        let live =
            json!({"metadata": {"resourceVersion": "7", "managedFields": [earlier, editor]}});
        assert!(predecessors(&live, "another", &[]).is_empty());
        assert_eq!(patch(&live, "another", &[], &[], false), None);

        let from = predecessors(&live, KUBECTL_MANAGER, &[]);
        let own = entry(KUBECTL_MANAGER, "Apply", json!({"f:data": {"f:a": {}}}));
        assert_eq!(
            patch(&live, KUBECTL_MANAGER, &from, &[], false),
            Some(json!({"metadata": {"resourceVersion": "7", "managedFields": [editor, own]}}))
        );
    }
}

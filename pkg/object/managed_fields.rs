//! Who manages which fields of a live object. Every reading of `managedFields` goes through here.

use serde_json::{Value, json};

use super::field_set::FieldSet;
use super::last_applied::LAST_APPLIED;
use super::{Fields, OwnerReference};

/// The field manager of `kubectl apply --server-side`.
pub const KUBECTL_MANAGER: &str = "kubectl";
/// The field manager of plain `kubectl apply`.
pub const CLIENT_SIDE_MANAGER: &str = "kubectl-client-side-apply";

#[derive(Clone, Copy)]
pub struct ManagedFields<'a>(&'a [Value]);

#[derive(Clone, Copy)]
pub struct ManagedFieldsEntry<'a> {
    pub manager: &'a str,
    /// A server-side apply, as against an update.
    pub is_apply: bool,
    pub subresource: Option<&'a str>,
    pub api_version: &'a str,
    pub fields: FieldSet<'a>,
    /// As the server sent it, to be written back.
    pub(super) json: &'a Value,
}

impl<'a> ManagedFields<'a> {
    pub fn of(live: &'a Value) -> Self {
        Self(live["metadata"]["managedFields"].items(""))
    }

    pub fn entries(self) -> impl Iterator<Item = ManagedFieldsEntry<'a>> {
        self.0.iter().map(|json| ManagedFieldsEntry {
            manager: json["manager"].as_str().unwrap_or_default(),
            is_apply: json["operation"] == "Apply",
            subresource: json["subresource"].as_str(),
            api_version: json.api_version(),
            fields: FieldSet(&json["fieldsV1"]),
            json,
        })
    }

    pub fn has_manager(self, manager: &str) -> bool {
        self.entries().any(|entry| entry.manager == manager)
    }

    /// What the last server-side apply of `manager` set.
    pub fn applied_by(self, manager: &str) -> Option<ManagedFieldsEntry<'a>> {
        self.entries().find(|entry| entry.is_apply_by(manager))
    }

    /// Those who own the field at `path`, or anything in it.
    pub fn managers_of(self, path: &[&str]) -> Vec<&'a str> {
        let owners = self
            .entries()
            .filter(|entry| entry.fields.at(path).is_some());
        owners.map(|entry| entry.manager).collect()
    }
}

/// The `managedFields` for a copy of `live` that has no status. Owner references are keyed by uid in there too, so
/// each takes its `new_uid`, or goes.
pub fn managed_fields_for_copy<'a>(
    live: &Value,
    new_uid: impl Fn(&str) -> Option<&'a str>,
) -> Vec<Value> {
    let key = |uid: &str| format!("k:{}", json!({"uid": uid}));
    let entries = ManagedFields::of(live)
        .entries()
        .filter(|entry| entry.subresource != Some("status"));
    let mut copies: Vec<Value> = entries.map(|entry| entry.json.clone()).collect();
    for copy in &mut copies {
        let Some(Value::Object(list)) = copy.pointer_mut("/fieldsV1/f:metadata/f:ownerReferences")
        else {
            continue;
        };
        for owner in OwnerReference::all_of(live) {
            if let (Some(fields), Some(new)) = (list.remove(&key(owner.uid)), new_uid(owner.uid)) {
                list.insert(key(new), fields);
            }
        }
    }
    copies
}

impl ManagedFieldsEntry<'_> {
    pub fn is_apply_by(&self, manager: &str) -> bool {
        self.is_apply && self.subresource.is_none() && self.manager == manager
    }

    pub fn is_update_by(&self, managers: &[&str]) -> bool {
        !self.is_apply && self.subresource.is_none() && managers.contains(&self.manager)
    }

    /// Whether it is that of a client-side apply, under whatever name.
    pub fn wrote_record(&self) -> bool {
        !self.is_apply
            && self
                .fields
                .at(&["metadata", "annotations", LAST_APPLIED])
                .is_some()
    }
}

//! How a live object stands to what `kubectl apply` would make of it, as far as that shows without a merge.
//!
//! Strategic merge differs from a plain JSON merge in lists and in a few maps. Changes that touch neither, or only an image or
//! a variable's value, are patched directly; all others are kubectl's job.

use serde_json::{Map, Value, json};

use super::{CLIENT_SIDE_MANAGER, Fields, FieldsMut, ManagedFields};
use super::{builtin, covers, last_applied, secret};

/// Where built-in kinds have plain maps and numbers.
const PLAIN_PATHS: [&[&str]; 7] = [
    &["metadata", "labels"],
    &["metadata", "annotations"],
    &["data"],
    &["binaryData"],
    &["spec", "replicas"],
    &["spec", "template", "metadata", "labels"],
    &["spec", "template", "metadata", "annotations"],
];

/// Fields of list items that no list is merged by: what most upgrades change.
const VALUES_IN_LISTS: [&str; 2] = ["image", "value"];

#[derive(Debug, PartialEq)]
pub enum Difference {
    None,
    /// A JSON merge patch that does what kubectl's would.
    Plain(Value),
    /// There may be one, and only a merge can tell.
    Unknown,
}

/// `desired` carries its last-applied annotation.
pub fn difference(has_status: bool, desired: &Value, live: &Value) -> Difference {
    let Some(mut original) = last_applied::record(live) else {
        return Difference::Unknown;
    };
    let mut desired = desired.clone();
    for state in [&mut original, &mut desired] {
        // The server ignores these.
        state.remove_at(&["metadata", "creationTimestamp"]);
        if has_status {
            state.remove_at(&["status"]);
        }
    }
    let string_data = take_string_data(&mut original, &mut desired);
    let mut comparison = Comparison {
        managed: ManagedFields::of(live),
        is_custom: !builtin::is_group(live.group()),
        path: Vec::new(),
        replaces_list: false,
    };
    let Some(mut patch) = comparison.maps(&original, &desired, live) else {
        return Difference::Unknown;
    };
    if let Some(string_data) = string_data
        && !(patch.is_empty() && is_stored(&string_data, live))
    {
        patch.insert("stringData".into(), string_data);
    }
    if patch.is_empty() {
        return Difference::None;
    }
    let mut patch = Value::from(patch);
    if comparison.replaces_list {
        // The list is sent whole, so it must still be the one that was read.
        patch.set_metadata("resourceVersion", live.resource_version());
    }
    Difference::Plain(patch)
}

/// Takes a Secret's `stringData` out of the comparison, with the keys of `data` that it overrides.
fn take_string_data(original: &mut Value, desired: &mut Value) -> Option<Value> {
    if !desired.is_secret() {
        return None;
    }
    original.remove_at(&["stringData"]);
    let string_data = desired.remove_at(&["stringData"])?;
    for key in string_data.as_object().into_iter().flat_map(Map::keys) {
        original.remove_at(&["data", key]);
        desired.remove_at(&["data", key]);
    }
    Some(string_data)
}

fn is_stored(string_data: &Value, live: &Value) -> bool {
    let mut written = json!({"apiVersion": "v1", "kind": "Secret", "stringData": string_data});
    secret::fold_string_data(&mut written);
    written.get("stringData").is_none() && covers(&written["data"], &live["data"])
}

struct Comparison<'a> {
    managed: ManagedFields<'a>,
    is_custom: bool,
    /// Of the field that is being compared.
    path: Vec<&'a str>,
    replaces_list: bool,
}

impl<'a> Comparison<'a> {
    /// The patch for one map. `None` when a merge is needed.
    fn maps(
        &mut self,
        original: &'a Value,
        desired: &'a Value,
        live: &Value,
    ) -> Option<Map<String, Value>> {
        let mut patch = Map::new();
        let given = desired.as_object()?;
        let recorded = original.as_object().into_iter().flat_map(Map::keys);
        let dropped = recorded.filter(|key| !given.contains_key(*key));
        for key in given.keys().chain(dropped) {
            self.path.push(key);
            let difference = self.field(&original[key], &desired[key], &live[key]);
            self.path.pop();
            match difference {
                Difference::None => {}
                Difference::Plain(change) => _ = patch.insert(key.clone(), change),
                Difference::Unknown => return None,
            }
        }
        Some(patch)
    }

    fn field(&mut self, was: &'a Value, wanted: &'a Value, found: &Value) -> Difference {
        if wanted == found {
            return Difference::None;
        }
        if wanted.is_object() && found.is_object() {
            return match self.maps(was, wanted, found) {
                Some(patch) if patch.is_empty() => Difference::None,
                Some(patch) => Difference::Plain(patch.into()),
                None => Difference::Unknown,
            };
        }
        if wanted.is_array() {
            return self.list(was, wanted, found);
        }
        if self.is_plain() && is_plain_value(wanted) {
            return Difference::Plain(wanted.clone());
        }
        Difference::Unknown
    }

    fn list(&mut self, was: &Value, wanted: &Value, found: &Value) -> Difference {
        // What else the live items hold was defaulted, if nobody else has written to them.
        let is_as_applied = covers(was, found) && self.is_ours_alone();
        if !is_as_applied || (self.is_custom && was != wanted) {
            return Difference::Unknown;
        }
        match with_new_values("", was, wanted, found) {
            Some(list) if list == *found => Difference::None,
            Some(list) => {
                self.replaces_list = true;
                Difference::Plain(list)
            }
            None => Difference::Unknown,
        }
    }

    fn is_plain(&self) -> bool {
        PLAIN_PATHS.iter().any(|plain| self.path.starts_with(plain))
            || (self.is_custom && self.path.first() != Some(&"metadata"))
    }

    fn is_ours_alone(&self) -> bool {
        let managers = self.managed.managers_of(&self.path);
        !managers.is_empty()
            && managers
                .iter()
                .all(|manager| *manager == CLIENT_SIDE_MANAGER)
    }
}

/// `live` with the values that the manifest has changed in place. `None` when anything comes, goes or moves.
fn with_new_values(key: &str, original: &Value, desired: &Value, live: &Value) -> Option<Value> {
    match (original, desired) {
        _ if original == desired => Some(live.clone()),
        (Value::String(_), Value::String(text))
            if VALUES_IN_LISTS.contains(&key) && !text.is_empty() =>
        {
            Some(desired.clone())
        }
        (Value::Array(was), Value::Array(wanted)) if was.len() == wanted.len() => was
            .iter()
            .zip(wanted)
            .zip(live.as_array()?)
            .map(|((was, wanted), found)| with_new_values("", was, wanted, found))
            .collect(),
        (Value::Object(was), Value::Object(wanted)) if was.keys().eq(wanted.keys()) => {
            let mut changed = live.as_object()?.clone();
            for (key, value) in wanted
                .iter()
                .filter(|(key, value)| original[key] != **value)
            {
                changed.insert(
                    key.clone(),
                    with_new_values(key, &original[key], value, &live[key])?,
                );
            }
            Some(changed.into())
        }
        _ => None,
    }
}

fn is_plain_value(value: &Value) -> bool {
    match value {
        Value::Array(_) => false,
        Value::Object(map) => map
            .values()
            .all(|value| !value.is_null() && is_plain_value(value)),
        _ => true,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::object::last_applied::annotated;

    fn object(api_version: &str, kind: &str, fields: Value) -> Value {
        let mut object =
            json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": "a"}});
        json_patch::merge(&mut object, &fields);
        annotated(&object).unwrap()
    }

    fn pod(image: &str) -> Value {
        object(
            "v1",
            "Pod",
            json!({"spec": {"containers": [{"name": "web", "image": image}]}}),
        )
    }

    /// With a default in its list, which `managers` own.
    fn live_pod(managers: &[&str]) -> Value {
        let entry =
            |manager| json!({"manager": manager, "fieldsV1": {"f:spec": {"f:containers": {}}}});
        let mut live = pod("old");
        live["spec"]["containers"][0]["defaulted"] = true.into();
        live.set_metadata(
            "managedFields",
            Value::from_iter(managers.iter().map(entry)),
        );
        live.set_metadata("resourceVersion", "7");
        live
    }

    fn patch(desired: &Value, live: &Value) -> Value {
        match difference(true, desired, live) {
            Difference::Plain(patch) => patch,
            other => panic!("{other:?}"),
        }
    }

    #[test]
    fn defaults_and_a_status_are_no_difference() {
        let mut desired = pod("old");
        desired["status"] = json!({"phase": "Pending"});
        assert_eq!(
            difference(true, &desired, &live_pod(&[CLIENT_SIDE_MANAGER])),
            Difference::None
        );
    }

    #[test]
    fn a_new_image_is_patched_in_place_at_the_version_that_was_read() {
        let patch = patch(&pod("new"), &live_pod(&[CLIENT_SIDE_MANAGER]));
        assert_eq!(
            patch["spec"]["containers"],
            json!([{"name": "web", "image": "new", "defaulted": true}])
        );
        assert_eq!(patch.resource_version(), "7");
    }

    #[test]
    fn a_merge_is_needed_without_a_record_or_where_a_list_is_shared_or_grows() {
        let own = live_pod(&[CLIENT_SIDE_MANAGER]);
        let mut unrecorded = own.clone();
        unrecorded.remove_at(&["metadata", "annotations"]);
        let grown = object(
            "v1",
            "Pod",
            json!({"spec": {"containers": [{"name": "web", "image": "old"}, {"name": "log"}]}}),
        );
        for (desired, live) in [
            (pod("old"), unrecorded),
            (pod("new"), live_pod(&[CLIENT_SIDE_MANAGER, "injector"])),
            (pod("new"), live_pod(&[])),
            (grown, own),
        ] {
            assert_eq!(difference(true, &desired, &live), Difference::Unknown);
        }
    }

    #[test]
    fn a_dropped_key_is_erased_and_one_that_another_added_is_not() {
        let with = |data| object("v1", "ConfigMap", json!({"data": data}));
        let mut live = with(json!({"dropped": "1", "changed": "1"}));
        live["data"]["added"] = "1".into();
        let patch = patch(&with(json!({"changed": "2"})), &live);
        assert_eq!(patch["data"], json!({"dropped": null, "changed": "2"}));
    }

    #[test]
    fn any_map_of_a_custom_resource_is_plain_but_not_of_a_built_in_one() {
        let with =
            |api_version, size| object(api_version, "Thing", json!({"spec": {"size": size}}));
        assert_eq!(
            patch(&with("a.test/v1", 2), &with("a.test/v1", 1))["spec"],
            json!({"size": 2})
        );
        assert_eq!(
            difference(true, &with("apps/v1", 2), &with("apps/v1", 1)),
            Difference::Unknown
        );
    }

    #[test]
    fn string_data_is_compared_as_the_server_stores_it() {
        let desired = object("v1", "Secret", json!({"stringData": {"a": "x"}}));
        let mut live = desired.clone();
        secret::fold_string_data(&mut live);
        assert_eq!(difference(false, &desired, &live), Difference::None);
        live["data"]["a"] = "eQ==".into();
        assert_eq!(patch(&desired, &live), json!({"stringData": {"a": "x"}}));
    }
}

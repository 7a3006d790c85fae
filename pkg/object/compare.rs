//! How a live object stands to what `kubectl apply` would make of it, as far as that shows without a merge.
//!
//! Strategic merge differs from a plain JSON merge in lists and in a few maps. Changes that touch neither, or only an image or
//! a variable's value, are patched directly; all others are kubectl's job.

use std::cell::Cell;

use serde_json::{Map, Value};

use super::builtin;
use super::mask::{self, LAST_APPLIED};
use super::{Fields, FieldsMut};

pub const MANAGER: &str = "kubectl-client-side-apply";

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
    let Some(Ok(mut original)) = live
        .annotation(LAST_APPLIED)
        .map(serde_json::from_str::<Value>)
    else {
        return Difference::Unknown;
    };
    let mut desired = desired.clone();
    let string_data = if mask::is_secret(&desired) {
        desired.remove_at(&["stringData"])
    } else {
        None
    };
    for state in [&mut original, &mut desired] {
        // The server ignores these.
        state.remove_at(&["metadata", "creationTimestamp"]);
        if has_status {
            state.remove_at(&["status"]);
        }
        for key in string_data
            .iter()
            .filter_map(Value::as_object)
            .flat_map(Map::keys)
        {
            state.remove_at(&["data", key]);
        }
    }
    if mask::is_secret(&desired) {
        original.remove_at(&["stringData"]);
    }
    let walk = Walk {
        live,
        is_custom: !builtin::is_group(live.group()),
        replaces_list: Cell::new(false),
    };
    let Some(mut patch) = walk.maps(&mut Vec::new(), &original, &desired, live) else {
        return Difference::Unknown;
    };
    if let Some(string_data) = string_data {
        let mut written =
            serde_json::json!({"apiVersion": "v1", "kind": "Secret", "stringData": string_data});
        mask::fold_string_data(&mut written);
        if !patch.is_empty()
            || written.get("stringData").is_some()
            || !covers(&written["data"], &live["data"])
        {
            patch.insert("stringData".into(), string_data);
        }
    }
    let mut patch = Value::from(patch);
    if walk.replaces_list.get() {
        // The list is sent whole, so it must still be the one that was read.
        patch.set_metadata("resourceVersion", live.resource_version());
    }
    if patch == serde_json::json!({}) {
        Difference::None
    } else {
        Difference::Plain(patch)
    }
}

/// Whether `live` has all of `desired`, with at most more keys in its maps.
pub fn covers(desired: &Value, live: &Value) -> bool {
    match (desired, live) {
        (Value::Object(map), Value::Object(_)) => {
            map.iter().all(|(key, value)| covers(value, &live[key]))
        }
        (Value::Array(wanted), Value::Array(found)) => {
            wanted.len() == found.len()
                && wanted
                    .iter()
                    .zip(found)
                    .all(|(wanted, found)| covers(wanted, found))
        }
        _ => desired == live,
    }
}

struct Walk<'a> {
    live: &'a Value,
    is_custom: bool,
    replaces_list: Cell<bool>,
}

impl Walk<'_> {
    /// `None` when a merge is needed.
    fn maps<'v>(
        &self,
        path: &mut Vec<&'v str>,
        original: &'v Value,
        desired: &'v Value,
        live: &Value,
    ) -> Option<Map<String, Value>> {
        let mut patch = Map::new();
        let dropped = original
            .as_object()
            .into_iter()
            .flat_map(Map::keys)
            .filter(|key| desired.get(key).is_none());
        for key in desired.as_object()?.keys().chain(dropped) {
            path.push(key);
            let (was, wanted, found) = (&original[key], &desired[key], &live[key]);
            let change = match (wanted, found) {
                _ if wanted == found => None,
                (Value::Object(_), Value::Object(_)) => Some(self.maps(path, was, wanted, found)?)
                    .filter(|patch| !patch.is_empty())
                    .map(Value::from),
                // What else the live items hold was defaulted, since nobody else has written to them.
                (Value::Array(_), _)
                    if covers(was, found)
                        && self.is_ours_alone(path)
                        && (was == wanted || !self.is_custom) =>
                {
                    let list = with_new_values("", was, wanted, found)?;
                    self.replaces_list
                        .set(self.replaces_list.get() || list != *found);
                    Some(list).filter(|list| list != found)
                }
                _ if self.is_plain(path) && is_plain_value(wanted) => Some(wanted.clone()),
                _ => return None,
            };
            patch.extend(change.map(|change| (key.clone(), change)));
            path.pop();
        }
        Some(patch)
    }

    fn is_plain(&self, path: &[&str]) -> bool {
        PLAIN_PATHS.iter().any(|plain| path.starts_with(plain))
            || (self.is_custom && path.first() != Some(&"metadata"))
    }

    fn is_ours_alone(&self, path: &[&str]) -> bool {
        let owns = |entry: &&Value| {
            path.iter()
                .try_fold(&entry["fieldsV1"], |set, key| set.get(format!("f:{key}")))
                .is_some()
        };
        let mut owners = self
            .live
            .items("/metadata/managedFields")
            .iter()
            .filter(owns)
            .peekable();
        owners.peek().is_some() && owners.all(|entry| entry["manager"] == MANAGER)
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

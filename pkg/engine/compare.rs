//! How a live object stands to what `kubectl apply` would make of it, as far as that shows without a merge.
//!
//! Strategic merge differs from a plain JSON merge in lists and in a few maps. Changes that touch neither are
//! patched directly; all others are kubectl's job.

use serde_json::{Map, Value};

use crate::cluster::{Resource, builtin};
use crate::manifest::mask::{self, LAST_APPLIED};
use crate::manifest::{Fields, FieldsMut};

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

#[derive(Debug, PartialEq)]
pub enum Difference {
    None,
    /// A JSON merge patch that does what kubectl's would.
    Plain(Value),
    /// There may be one, and only a merge can tell.
    Unknown,
}

/// `desired` carries its last-applied annotation.
pub fn difference(resource: &Resource, desired: &Value, live: &Value) -> Difference {
    let Some(Ok(mut original)) = live.annotation(LAST_APPLIED).map(serde_json::from_str::<Value>) else {
        return Difference::Unknown;
    };
    let mut desired = desired.clone();
    let string_data = if mask::is_secret(&desired) { desired.remove_at(&["stringData"]) } else { None };
    for state in [&mut original, &mut desired] {
        // The server ignores these.
        state.remove_at(&["metadata", "creationTimestamp"]);
        if resource.has_status {
            state.remove_at(&["status"]);
        }
        for key in string_data.iter().filter_map(Value::as_object).flat_map(Map::keys) {
            state.remove_at(&["data", key]);
        }
    }
    if mask::is_secret(&desired) {
        original.remove_at(&["stringData"]);
    }
    let walk = Walk { live, is_custom: !builtin::is_group(resource.group()) };
    let Some(mut patch) = walk.maps(&mut Vec::new(), &original, &desired, live) else { return Difference::Unknown };
    if let Some(string_data) = string_data {
        let mut written = serde_json::json!({"apiVersion": "v1", "kind": "Secret", "stringData": string_data});
        mask::fold_string_data(&mut written);
        if !patch.is_empty() || written.get("stringData").is_some() || !covers(&written["data"], &live["data"]) {
            patch.insert("stringData".into(), string_data);
        }
    }
    if patch.is_empty() { Difference::None } else { Difference::Plain(patch.into()) }
}

/// Whether `live` has all of `desired`, with at most more keys in its maps.
pub fn covers(desired: &Value, live: &Value) -> bool {
    match (desired, live) {
        (Value::Object(map), Value::Object(_)) => map.iter().all(|(key, value)| covers(value, &live[key])),
        (Value::Array(wanted), Value::Array(found)) => {
            wanted.len() == found.len() && wanted.iter().zip(found).all(|(wanted, found)| covers(wanted, found))
        }
        _ => desired == live,
    }
}

struct Walk<'a> {
    live: &'a Value,
    is_custom: bool,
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
        let dropped = original.as_object().into_iter().flat_map(Map::keys).filter(|key| desired.get(key).is_none());
        for key in desired.as_object()?.keys().chain(dropped) {
            path.push(key);
            let (was, wanted, found) = (&original[key], &desired[key], &live[key]);
            let change = match (wanted, found) {
                _ if wanted == found => None,
                (Value::Object(_), Value::Object(_)) => {
                    Some(self.maps(path, was, wanted, found)?).filter(|patch| !patch.is_empty()).map(Value::from)
                }
                // What else the live items hold was defaulted, since nobody else has written to them.
                (Value::Array(_), _) if was == wanted && covers(wanted, found) && self.is_ours_alone(path) => None,
                _ if self.is_plain(path) && is_plain_value(wanted) => Some(wanted.clone()),
                _ => return None,
            };
            patch.extend(change.map(|change| (key.clone(), change)));
            path.pop();
        }
        Some(patch)
    }

    fn is_plain(&self, path: &[&str]) -> bool {
        PLAIN_PATHS.iter().any(|plain| path.starts_with(plain)) || (self.is_custom && path.first() != Some(&"metadata"))
    }

    fn is_ours_alone(&self, path: &[&str]) -> bool {
        let owns =
            |entry: &&Value| path.iter().try_fold(&entry["fieldsV1"], |set, key| set.get(format!("f:{key}"))).is_some();
        let mut owners = self.live.items("/metadata/managedFields").iter().filter(owns).peekable();
        owners.peek().is_some() && owners.all(|entry| entry["manager"] == MANAGER)
    }
}

fn is_plain_value(value: &Value) -> bool {
    match value {
        Value::Array(_) => false,
        Value::Object(map) => map.values().all(|value| !value.is_null() && is_plain_value(value)),
        _ => true,
    }
}

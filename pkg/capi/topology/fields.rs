//! Reading and writing by dotted path. These paths are shown to users and sent to runtime extensions, which is why
//! they are not JSON pointers.

use serde_json::Value;

use super::labels::BOOKKEEPING;
use crate::object::{FieldsMut, group_of};

pub trait Dotted {
    /// Null where there is nothing.
    fn at(&self, path: &str) -> &Value;
    fn text_at(&self, path: &str) -> &str {
        self.at(path).as_str().unwrap_or_default()
    }
    fn list_at(&self, path: &str) -> &[Value] {
        self.at(path).as_array().map_or(&[], Vec::as_slice)
    }
    /// Does nothing for null, or for an empty map or string, which Cluster API's types leave out.
    fn put(&mut self, path: &str, value: impl Into<Value>);
    fn take_at(&mut self, path: &str) -> Value;
}

impl Dotted for Value {
    fn at(&self, path: &str) -> &Value {
        path.split('.').fold(self, |value, key| &value[key])
    }

    fn put(&mut self, path: &str, value: impl Into<Value>) {
        let (value, keys) = (value.into(), path.split('.').collect::<Vec<_>>());
        if let Some((last, parents)) = keys.split_last()
            && !is_unset(&value)
        {
            self.map_at(parents).insert((*last).into(), value);
        }
    }

    fn take_at(&mut self, path: &str) -> Value {
        self.remove_at(&path.split('.').collect::<Vec<_>>())
            .unwrap_or_default()
    }
}

pub fn is_unset(value: &Value) -> bool {
    value.is_null()
        || value == ""
        || value
            .as_object()
            .is_some_and(|map| map.values().all(is_unset_map))
}

fn is_unset_map(value: &Value) -> bool {
    value.is_null() || (value.is_object() && is_unset(value))
}

/// The `labels` and `annotations` of all `layers`; a later one wins.
pub fn merged_metadata<'a>(layers: impl IntoIterator<Item = &'a Value>) -> Value {
    let mut merged = Value::Null;
    for layer in layers {
        for section in ["labels", "annotations"] {
            for (key, value) in layer[section].as_object().into_iter().flatten() {
                if !BOOKKEEPING.contains(&key.as_str()) {
                    merged.map_at(&[section]).insert(key.clone(), value.clone());
                }
            }
        }
    }
    merged
}

/// The API group of a reference in either form.
pub fn referenced_group(reference: &Value) -> &str {
    reference["apiGroup"]
        .as_str()
        .unwrap_or_else(|| group_of(reference.text_at("apiVersion")))
}

/// The paths at which two values differ. A list counts as one field.
pub fn differences(path: &str, before: &Value, after: &Value) -> Vec<String> {
    if before == after {
        return Vec::new();
    }
    let is_map = |value: &Value| value.is_object() || value.is_null();
    let keys: std::collections::BTreeSet<&String> = [before, after]
        .into_iter()
        .filter_map(Value::as_object)
        .flat_map(|map| map.keys())
        .collect();
    if !is_map(before) || !is_map(after) || keys.is_empty() {
        return vec![path.to_owned()];
    }
    keys.into_iter()
        .flat_map(|key| differences(&format!("{path}.{key}"), &before[key], &after[key]))
        .collect()
}

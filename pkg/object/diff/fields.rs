//! Finding the fields that differ.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;
use similar::{Algorithm, DiffTag};

use crate::object::secrets::{self, MASK};

/// The fields that tell a list's items apart where they have no `name`, the likeliest first.
const ITEM_KEYS: [&str; 10] = [
    "mountPath",
    "devicePath",
    "containerPort",
    "port",
    "key",
    "topologyKey",
    "host",
    "path",
    "ip",
    "type",
];

#[derive(Clone, Debug)]
pub enum FieldChange {
    /// Null stands for absent.
    Field {
        path: String,
        before: Value,
        after: Value,
    },
    Reordered {
        path: String,
    },
    OnlyRecords,
}

impl FieldChange {
    pub fn path(&self) -> Option<&str> {
        match self {
            Self::Field { path, .. } | Self::Reordered { path } => Some(path),
            Self::OnlyRecords => None,
        }
    }
}

pub fn between(before: &Value, after: &Value) -> Vec<FieldChange> {
    let mut changes = Vec::new();
    walk("", before, after, &mut changes);
    changes
}

pub fn keys<'a>(before: &'a Value, after: &'a Value) -> BTreeSet<&'a str> {
    [before, after]
        .into_iter()
        .filter_map(Value::as_object)
        .flat_map(|map| map.keys())
        .map(String::as_str)
        .collect()
}

fn walk(path: &str, before: &Value, after: &Value, changes: &mut Vec<FieldChange>) {
    let has_maps = |items: &[Value]| items.iter().any(Value::is_object);
    match (before, after) {
        _ if before == after => {}
        (Value::Object(_) | Value::Null, Value::Object(_) | Value::Null)
            if !keys(before, after).is_empty() =>
        {
            walk_maps(path, before, after, changes)
        }
        (Value::Array(old), Value::Array(new)) => walk_lists(path, old, new, changes),
        (Value::Array(old), Value::Null) if has_maps(old) => walk_lists(path, old, &[], changes),
        (Value::Null, Value::Array(new)) if has_maps(new) => walk_lists(path, &[], new, changes),
        _ => changes.push(FieldChange::Field {
            path: path.into(),
            before: before.clone(),
            after: after.clone(),
        }),
    }
}

fn walk_maps(path: &str, before: &Value, after: &Value, changes: &mut Vec<FieldChange>) {
    let reads_a_secret = after["valueFrom"]["secretKeyRef"].is_object();
    for key in keys(before, after) {
        let is_plain = key
            .chars()
            .all(|c| c.is_alphanumeric() || c == '-' || c == '_');
        let path = match path {
            _ if !is_plain => format!("{path}[{key:?}]"),
            "" => key.to_owned(),
            _ => format!("{path}.{key}"),
        };
        match (key, before[key].as_str()) {
            // What moves into a Secret was one all along.
            ("value", Some(former)) if reads_a_secret && after[key].is_null() => {
                // A guess as short as `1` would mask every field with that value.
                if former.len() >= secrets::WORD_LENGTH {
                    secrets::known().learn(former);
                }
                walk(&path, &MASK.into(), &Value::Null, changes);
            }
            _ => walk(&path, &before[key], &after[key], changes),
        }
    }
}

fn walk_lists(path: &str, old: &[Value], new: &[Value], changes: &mut Vec<FieldChange>) {
    let labelled = |key: &str| labels(old, key).zip(labels(new, key));
    let Some((old_labels, new_labels)) =
        labelled("name").or_else(|| ITEM_KEYS.into_iter().find_map(labelled))
    else {
        return walk_sequences(path, old, new, changes);
    };
    let old: BTreeMap<&String, &Value> = old_labels.iter().zip(old).collect();
    let new: BTreeMap<&String, &Value> = new_labels.iter().zip(new).collect();
    for label in old.keys().chain(new.keys()).collect::<BTreeSet<_>>() {
        let [before, after] =
            [&old, &new].map(|items| items.get(label).copied().unwrap_or(&Value::Null));
        walk(&format!("{path}[{label}]"), before, after, changes);
    }
    let old_order = old_labels.iter().filter(|label| new.contains_key(label));
    let new_order = new_labels.iter().filter(|label| old.contains_key(label));
    if !old_order.eq(new_order) {
        changes.push(FieldChange::Reordered { path: path.into() });
    }
}

/// What stands for each item in a path, if `key` tells them all apart.
fn labels(items: &[Value], key: &str) -> Option<Vec<String>> {
    let all = items.iter().map(|item| label(item, key));
    let labels: Vec<String> = all.collect::<Option<_>>()?;
    let distinct: BTreeSet<&String> = labels.iter().collect();
    (distinct.len() == labels.len()).then_some(labels)
}

fn label(item: &Value, key: &str) -> Option<String> {
    let value = match &item[key] {
        Value::String(text) if !text.is_empty() => text.clone(),
        Value::Number(number) => number.to_string(),
        _ => return None,
    };
    if key == "name" {
        return Some(value);
    }
    let is_plain = value
        .chars()
        .all(|c| c.is_alphanumeric() || "-_./:*".contains(c));
    // A secret is no key: its item must be paired with the one that had the former secret.
    (is_plain && secrets::mask(&value) == value).then(|| format!("{key}={value}"))
}

/// Items without keys are lined up, so that one which comes or goes does not change all those after it.
fn walk_sequences(path: &str, old: &[Value], new: &[Value], changes: &mut Vec<FieldChange>) {
    for operation in similar::capture_diff_slices(Algorithm::Myers, old, new) {
        let (tag, mut removed, mut added) = operation.as_tag_tuple();
        if tag == DiffTag::Equal {
            continue;
        }
        loop {
            let (from, to) = (removed.next(), added.next());
            let Some(index) = to.or(from) else { break };
            let before = from.map_or(&Value::Null, |from| &old[from]);
            let after = to.map_or(&Value::Null, |to| &new[to]);
            walk(&format!("{path}[{index}]"), before, after, changes);
        }
    }
}

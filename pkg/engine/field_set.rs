//! Reads `managedFields`, to see whether a server-side apply would change anything.

use serde_json::{Map, Value};

use super::compare::covers;

/// Ordered, so that the worst finding about the parts is the finding about the whole.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Standing {
    Same,
    /// What differs may be only the server's defaults or spelling.
    Unsure,
    Differs,
}

/// How `desired` stands to `live` and to `owned`, the fields that the last apply set. `is_verbatim` is for
/// places whose text the server never respells.
pub fn standing(owned: &Value, desired: &Value, live: &Value, is_verbatim: bool) -> Standing {
    let children: Vec<(&String, &Value)> =
        owned.as_object().into_iter().flatten().filter(|(key, _)| *key != ".").collect();
    match desired {
        _ if children.is_empty() => leaf(desired, live, is_verbatim),
        Value::Object(map) if map.len() == children.len() => {
            let field = |(key, value): (&String, &Value)| match owned.get(format!("f:{key}")) {
                Some(owned) => {
                    standing(owned, value, &live[key], is_verbatim || ["metadata", "data"].contains(&key.as_str()))
                }
                None => Standing::Differs,
            };
            map.iter().map(field).max().unwrap_or(Standing::Same)
        }
        Value::Array(items) if items.len() == children.len() => list(&children, items, live),
        _ => Standing::Differs,
    }
}

fn leaf(desired: &Value, live: &Value, is_verbatim: bool) -> Standing {
    let may_be_quantity =
        || !is_verbatim && live.as_str().is_some_and(|text| text.starts_with(|c: char| c.is_ascii_digit()));
    match desired {
        _ if desired == live => Standing::Same,
        _ if live.is_null() || desired.is_null() || may_be_quantity() || covers(desired, live) => Standing::Unsure,
        Value::Object(_) | Value::Array(_) => Standing::Unsure,
        _ => Standing::Differs,
    }
}

/// A list whose items are owned one by one, by key (`k:`) or by value (`v:`).
fn list(children: &[(&String, &Value)], desired: &[Value], live: &Value) -> Standing {
    let live = live.as_array().map_or(&[][..], Vec::as_slice);
    let mut worst = Standing::Same;
    let mut places = vec![None; desired.len()];
    for (name, owned) in children {
        let key: Value = name.get(2..).and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default();
        // A key field that the manifest leaves out, such as a port's protocol, is recorded with its default.
        let is_wanted = |item: &Value| match key.as_object() {
            Some(fields) => fields.iter().all(|(field, value)| item.get(field).is_none_or(|given| given == value)),
            None => *item == key,
        };
        let Some((wanted, found)) =
            desired.iter().position(is_wanted).zip(live.iter().position(|item| covers(&key, item)))
        else {
            return Standing::Differs;
        };
        places[wanted] = Some(found);
        worst = worst.max(standing(owned, &desired[wanted], &live[found], false));
    }
    if places.contains(&None) || !places.is_sorted() { worst.max(Standing::Unsure) } else { worst }
}

pub fn unite(set: &mut Map<String, Value>, other: &Value) {
    for (key, children) in other.as_object().into_iter().flatten() {
        if let Value::Object(own) = set.entry(key).or_insert_with(|| Map::new().into()) {
            unite(own, children);
        }
    }
}

/// Takes out of `value` the fields in `set` that are not also in `kept`.
pub fn remove(value: &mut Value, set: &Value, kept: &Value) {
    for (name, inner) in set.as_object().into_iter().flatten() {
        let is_whole = inner.as_object().is_some_and(|children| children.is_empty() || children.contains_key("."));
        let goes = is_whole && kept.get(name).is_none();
        match (name.split_once(':'), &mut *value) {
            (Some(("f", key)), Value::Object(map)) if goes => _ = map.remove(key),
            (Some(("f", key)), Value::Object(map)) => {
                map.get_mut(key).into_iter().for_each(|field| remove(field, inner, &kept[name]))
            }
            (Some((_, key)), Value::Array(items)) => {
                let key: Value = serde_json::from_str(key).unwrap_or_default();
                items.retain(|item| !(goes && covers(&key, item)));
                items.iter_mut().filter(|item| covers(&key, item)).for_each(|item| remove(item, inner, &kept[name]));
            }
            _ => {}
        }
    }
}

//! Reads `managedFields`, to see whether a server-side apply would change anything.

use serde_json::{Map, Value};

use super::compare::covers;

/// Whether `live` has exactly the values of `desired`, and `owned`, what the last apply set, exactly its fields.
pub fn is_settled(owned: &Value, desired: &Value, live: &Value) -> bool {
    let children: Vec<(&String, &Value)> = owned
        .as_object()
        .into_iter()
        .flatten()
        .filter(|(key, _)| *key != ".")
        .collect();
    match desired {
        _ if children.is_empty() => desired == live,
        Value::Object(map) if map.len() == children.len() => map.iter().all(|(key, value)| {
            owned
                .get(format!("f:{key}"))
                .is_some_and(|owned| is_settled(owned, value, &live[key]))
        }),
        Value::Array(items) if items.len() == children.len() => {
            is_list_settled(&children, items, live)
        }
        _ => false,
    }
}

/// A list whose items are owned one by one, by key (`k:`) or by value (`v:`).
fn is_list_settled(children: &[(&String, &Value)], desired: &[Value], live: &Value) -> bool {
    let live = live.as_array().map_or(&[][..], Vec::as_slice);
    let mut places = vec![None; desired.len()];
    for (name, owned) in children {
        let key: Value = name
            .get(2..)
            .and_then(|text| serde_json::from_str(text).ok())
            .unwrap_or_default();
        // A key field that the manifest leaves out, such as a port's protocol, is recorded with its default.
        let is_wanted = |item: &Value| match key.as_object() {
            Some(fields) => fields.iter().all(|(field, value)| match item.get(field) {
                Some(given) => given == value,
                None => field != "protocol" || value == "TCP",
            }),
            None => *item == key,
        };
        match desired
            .iter()
            .position(is_wanted)
            .zip(live.iter().position(|item| covers(&key, item)))
        {
            Some((wanted, found)) if is_settled(owned, &desired[wanted], &live[found]) => {
                places[wanted] = Some(found)
            }
            _ => return false,
        }
    }
    !places.contains(&None) && places.is_sorted()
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
        let is_whole = inner
            .as_object()
            .is_some_and(|children| children.is_empty() || children.contains_key("."));
        let goes = is_whole && kept.get(name).is_none();
        match (name.split_once(':'), &mut *value) {
            (Some(("f", key)), Value::Object(map)) if goes => _ = map.remove(key),
            (Some(("f", key)), Value::Object(map)) => map
                .get_mut(key)
                .into_iter()
                .for_each(|field| remove(field, inner, &kept[name])),
            (Some((_, key)), Value::Array(items)) => {
                let key: Value = serde_json::from_str(key).unwrap_or_default();
                items.retain(|item| !(goes && covers(&key, item)));
                items
                    .iter_mut()
                    .filter(|item| covers(&key, item))
                    .for_each(|item| remove(item, inner, &kept[name]));
            }
            _ => {}
        }
    }
}

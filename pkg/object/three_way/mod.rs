//! The merge of a manifest, its last-applied record and the live object, for where kubectl's goes wrong.
//!
//! kubectl resets what others have set, forgets `stringData`, and cannot tell apart list items that share a key.
//! This merge notes whether it meets any of that. If not, its result is only an estimate, and kubectl's counts.

mod lists;
#[cfg(test)]
mod tests;

use serde_json::{Map, Value};

pub use lists::lacks_items;

use super::builtin;
use super::fields::SERVER_METADATA;

use super::owners::Owners;
use super::{Fields, FieldsMut};
use super::{aliases, alternatives, last_applied, placeholders, secret};

pub struct Merged {
    pub object: Value,
    /// Whether `kubectl apply` would end otherwise, or may.
    pub departs: bool,
    /// The fields that stay only because others have set them.
    pub kept: Vec<String>,
}

/// `desired` carries its last-applied annotation. `has_status` is whether that is a subresource. The fields in
/// `released`, from an earlier [`Merged::kept`], go although others have set them.
pub fn merge(desired: &Value, live: &Value, has_status: bool, released: &[String]) -> Merged {
    let record = last_applied::record(live);
    let (mut original, mut desired): (Value, Value) = (record.unwrap_or_default(), desired.clone());
    let is_custom = !builtin::is_group(desired.group());
    // kubectl sends a null for such a key. A server ignores that, and an old one empties the value.
    let mut string_keys = original["stringData"]
        .as_object()
        .into_iter()
        .flat_map(Map::keys);
    let drops_string_key =
        live.is_secret() && string_keys.any(|key| desired["stringData"][key].is_null());
    for state in [&mut original, &mut desired] {
        for field in SERVER_METADATA {
            state.remove_at(&["metadata", field]);
        }
        if has_status {
            state.remove_at(&["status"]);
        }
        secret::fold_string_data(state);
    }

    let owners = Owners::of(live, None);
    let mut walk = ThreeWay {
        is_custom,
        released,
        departs: drops_string_key,
        kept: Vec::new(),
    };
    for (pointer, found) in placeholders::filled_in(&desired, live, &owners) {
        if let Some(field) = desired.pointer_mut(&pointer) {
            walk.departs |= field != found;
            *field = found.clone();
        }
    }
    let root = FieldPlace {
        path: String::new(),
        parent: "",
        key: "",
        owners,
    };
    let mut object = walk.map(&root, &original, &desired, live);
    if !is_custom {
        for block in alternatives::abandoned(&desired, live) {
            object.remove_at(&block);
            walk.departs = true;
        }
    }
    walk.departs |= aliases::align(&mut object, live);
    Merged {
        object,
        departs: walk.departs,
        kept: walk.kept,
    }
}

/// The JSON merge patch that turns `before` into `after`.
pub fn patch_between(before: &Value, after: &Value) -> Value {
    let (Value::Object(old), Value::Object(new)) = (before, after) else {
        return after.clone();
    };
    let removed = old
        .keys()
        .filter(|key| !new.contains_key(*key))
        .map(|key| (key.clone(), Value::Null));
    let changed = new.iter().filter(|(key, value)| before[key] != **value);
    changed
        .map(|(key, value)| (key.clone(), patch_between(&before[key], value)))
        .chain(removed)
        .collect()
}

/// `value` without the keys that have no value, at any depth.
pub fn without_nulls(value: &Value) -> Value {
    match value {
        Value::Object(map) => {
            let given = map.iter().filter(|(_, value)| !value.is_null());
            given
                .map(|(key, value)| (key.clone(), without_nulls(value)))
                .collect()
        }
        Value::Array(items) => items.iter().map(without_nulls).collect(),
        _ => value.clone(),
    }
}

/// Where the walk is. A list's items have the list's `key`.
struct FieldPlace<'a> {
    path: String,
    parent: &'a str,
    key: &'a str,
    owners: Owners<'a>,
}

impl<'a> FieldPlace<'a> {
    fn field(&self, key: &'a str) -> Self {
        Self {
            path: format!("{}.{key}", self.path),
            parent: self.key,
            key,
            owners: self.owners.field(key),
        }
    }

    fn item(&self, merge_key: &str, live_item: &Value) -> Self {
        let path = format!("{}[{}]", self.path, live_item[merge_key]);
        Self {
            path,
            parent: self.parent,
            key: self.key,
            owners: self.owners.item(live_item),
        }
    }
}

struct ThreeWay<'a> {
    is_custom: bool,
    released: &'a [String],
    departs: bool,
    kept: Vec<String>,
}

impl ThreeWay<'_> {
    fn map(&mut self, place: &FieldPlace, was: &Value, wanted: &Value, found: &Value) -> Value {
        let mut merged = found.as_object().cloned().unwrap_or_default();
        let dropped = was
            .as_object()
            .into_iter()
            .flat_map(Map::keys)
            .filter(|key| wanted.get(key).is_none());
        for key in wanted
            .as_object()
            .into_iter()
            .flat_map(Map::keys)
            .chain(dropped)
        {
            match self.field(
                &place.field(key),
                was.get(key),
                wanted.get(key),
                &found[key],
            ) {
                Some(value) => merged.insert(key.clone(), value),
                None => merged.remove(key),
            };
        }
        merged.into()
    }

    /// `None` is absent, which a null is not.
    fn field(
        &mut self,
        place: &FieldPlace,
        was: Option<&Value>,
        wanted: Option<&Value>,
        found: &Value,
    ) -> Option<Value> {
        let Some(wanted) = wanted.filter(|wanted| !wanted.is_null()) else {
            return match was {
                _ if found.is_null() => None,
                Some(Value::Null) => self.keep(place, found.clone()),
                Some(was) if wanted.is_none() => {
                    self.keep(place, self.set_by_others(place, was, found)?)
                }
                _ => None,
            };
        };
        let was = was.unwrap_or(&Value::Null);
        Some(match (wanted, found) {
            (Value::Object(_), Value::Object(_)) => self.map(place, was, wanted, found),
            (Value::Array(wanted), Value::Array(found)) => {
                self.list(place, was.items(""), wanted, found)
            }
            _ => without_nulls(wanted),
        })
    }

    fn keep(&mut self, place: &FieldPlace, value: Value) -> Option<Value> {
        self.departs = true;
        if self.released.contains(&place.path) {
            return None;
        }
        if place.owners.include_others() {
            self.kept.push(place.path.clone());
        }
        Some(value)
    }

    /// The part of a dropped field that others have set.
    fn set_by_others(&self, place: &FieldPlace, was: &Value, found: &Value) -> Option<Value> {
        match found {
            Value::Object(map) if !place.owners.is_atomic() => {
                let part = |(key, found): (&String, &Value)| {
                    Some((
                        key.clone(),
                        self.set_by_others(&place.field(key), &was[key], found)?,
                    ))
                };
                let rest: Map<String, Value> = map.iter().filter_map(part).collect();
                if rest.is_empty() {
                    None
                } else {
                    Some(rest.into())
                }
            }
            Value::Array(items) if self.is_merged(place) => {
                let rest = self.items_of_others(place, was.items(""), items);
                if rest.is_empty() {
                    None
                } else {
                    Some(rest.into())
                }
            }
            _ if place.owners.have_set_since(was, found) => Some(found.clone()),
            _ => None,
        }
    }
}

//! The fields that one manager owns, in the `FieldsV1` form: `f:NAME` for a field, `k:KEY` or `v:VALUE` for an
//! item of a list, and `.` for the map or item itself.

use serde_json::{Map, Value};

use super::{Fields, covers};

const ITSELF: &str = ".";

/// From one place in an object down.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct FieldSet<'a>(pub(super) &'a Value);

pub(super) fn field_name(key: &str) -> String {
    format!("f:{key}")
}

/// The key fields of the item that `name` stands for, or its value.
fn item_key(name: &str) -> Option<Value> {
    let key = name.strip_prefix("k:").or(name.strip_prefix("v:"))?;
    serde_json::from_str(key).ok()
}

impl<'a> FieldSet<'a> {
    pub const EMPTY: FieldSet<'static> = FieldSet(&Value::Null);

    pub fn field(self, key: &str) -> Option<Self> {
        self.0.get(field_name(key)).map(Self)
    }

    pub fn at(self, path: &[&str]) -> Option<Self> {
        path.iter().try_fold(self, |set, key| set.field(key))
    }

    /// What it has of an item of a list that is merged by key.
    pub fn item(self, live_item: &Value) -> Option<Self> {
        let is_its_key = |key: Value| key.is_object() && covers(&key, live_item);
        self.children()
            .find(|(name, _)| item_key(name).is_some_and(is_its_key))
            .map(|(_, set)| set)
    }

    /// The item of `live` that `desired` would be merged into, with what this set has of it.
    pub(super) fn counterpart<'v>(
        self,
        desired: &Value,
        live: &'v [Value],
    ) -> Option<(&'v Value, Self)> {
        self.children().find_map(|(name, set)| {
            let key =
                item_key(name).filter(|key| key.is_object() && is_written_with(key, desired))?;
            Some((live.iter().find(|item| covers(&key, item))?, set))
        })
    }

    /// Whether it stands for a value as a whole, and not field by field.
    pub fn is_leaf(self) -> bool {
        self.0.as_object().is_none_or(Map::is_empty)
    }

    pub fn has_nothing_but(self, key: &str) -> bool {
        self.children()
            .all(|(name, _)| name.strip_prefix("f:") == Some(key))
    }

    fn children(self) -> impl Iterator<Item = (&'a str, Self)> {
        let entries = self.0.as_object().into_iter().flatten();
        entries
            .filter(|(name, _)| *name != ITSELF)
            .map(|(name, set)| (name.as_str(), Self(set)))
    }

    /// Whether `live` has exactly the values of `desired`, and this set exactly its fields.
    pub fn is_settled(self, desired: &Value, live: &Value) -> bool {
        let owned = self.children().count();
        match desired {
            _ if owned == 0 => desired == live,
            Value::Object(map) if map.len() == owned => map.iter().all(|(key, value)| {
                self.field(key)
                    .is_some_and(|set| set.is_settled(value, &live[key]))
            }),
            Value::Array(items) if items.len() == owned => {
                self.is_list_settled(items, live.items(""))
            }
            _ => false,
        }
    }

    fn is_list_settled(self, desired: &[Value], live: &[Value]) -> bool {
        let mut places = vec![None; desired.len()];
        for (name, set) in self.children() {
            let key = item_key(name).unwrap_or_default();
            let wanted = desired.iter().position(|item| is_written_with(&key, item));
            let found = live.iter().position(|item| covers(&key, item));
            let (Some(wanted), Some(found)) = (wanted, found) else {
                return false;
            };
            if !set.is_settled(&desired[wanted], &live[found]) {
                return false;
            }
            places[wanted] = Some(found);
        }
        !places.contains(&None) && places.is_sorted()
    }

    /// Takes out of `value` the fields of this set that are not also in `kept`.
    pub(super) fn remove_from(self, value: &mut Value, kept: FieldSet) {
        for (name, set) in self.children() {
            let kept = kept.0.get(name).map(FieldSet);
            let is_whole = set.is_leaf() || set.0.get(ITSELF).is_some();
            let goes = is_whole && kept.is_none();
            let kept = kept.unwrap_or(FieldSet::EMPTY);
            match (name.strip_prefix("f:"), &mut *value) {
                (Some(key), Value::Object(map)) if goes => _ = map.remove(key),
                (Some(key), Value::Object(map)) => {
                    if let Some(field) = map.get_mut(key) {
                        set.remove_from(field, kept);
                    }
                }
                (None, Value::Array(items)) => {
                    let key = item_key(name).unwrap_or_default();
                    items.retain(|item| !(goes && covers(&key, item)));
                    for item in items.iter_mut().filter(|item| covers(&key, item)) {
                        set.remove_from(item, kept);
                    }
                }
                _ => {}
            }
        }
    }

    pub(super) fn add_to(self, union: &mut Map<String, Value>) {
        for (name, set) in self.0.as_object().into_iter().flatten() {
            if let Value::Object(inner) = union.entry(name).or_insert_with(|| Map::new().into()) {
                FieldSet(set).add_to(inner);
            }
        }
    }
}

/// The set of the fields that `manifest` gives, with each list as one field.
pub(super) fn given_by(manifest: &Value) -> Value {
    let mut set = Map::new();
    if let Value::Object(map) = manifest {
        set.insert(ITSELF.into(), Map::new().into());
        set.extend(
            map.iter()
                .map(|(key, value)| (field_name(key), given_by(value))),
        );
    }
    set.into()
}

/// A key field that the manifest leaves out, such as a port's protocol, is recorded with its default.
fn is_written_with(key: &Value, item: &Value) -> bool {
    let Some(fields) = key.as_object() else {
        return item == key;
    };
    fields.iter().all(|(field, value)| match item.get(field) {
        Some(given) => given == value,
        None => field != "protocol" || value == "TCP",
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn ports() -> Value {
        json!({"f:ports": {
            r#"k:{"port":80,"protocol":"TCP"}"#: {".": {}, "f:port": {}},
            r#"k:{"port":443,"protocol":"TCP"}"#: {".": {}, "f:port": {}},
        }})
    }

    #[test]
    fn defaults_and_the_items_of_others_leave_an_apply_settled() {
        let desired = json!({"ports": [{"port": 80}, {"port": 443}]});
        let port = |port| json!({"port": port, "protocol": "TCP"});
        let live = json!({"type": "ClusterIP", "ports": [port(80), port(22), port(443)]});
        assert!(FieldSet(&ports()).is_settled(&desired, &live));
    }

    #[test]
    fn whatever_comes_goes_or_moves_unsettles_an_apply() {
        let live =
            json!({"ports": [{"port": 80, "protocol": "TCP"}, {"port": 443, "protocol": "TCP"}]});
        for desired in [
            json!({"ports": [{"port": 80}]}),
            json!({"ports": [{"port": 443}, {"port": 80}]}),
            json!({"ports": [{"port": 80}, {"port": 8443}]}),
            json!({"ports": [{"port": 80, "protocol": "TCP"}, {"port": 443}]}),
            json!({"ports": [{"port": 80}, {"port": 443}], "type": "NodePort"}),
        ] {
            assert!(!FieldSet(&ports()).is_settled(&desired, &live), "{desired}");
        }
    }

    #[test]
    fn a_value_that_is_owned_whole_must_be_equal() {
        let (owned, desired) = (json!({"f:selector": {}}), json!({"selector": {"a": "1"}}));
        assert!(FieldSet(&owned).is_settled(&desired, &desired));
        assert!(!FieldSet(&owned).is_settled(&desired, &json!({"selector": {"a": "1", "b": "2"}})));
    }

    #[test]
    fn only_what_nobody_else_owns_is_removed() {
        let mut set = ports();
        FieldSet(&json!({"f:a": {}, "f:b": {}, "f:finalizers": {r#"v:"x""#: {}}}))
            .add_to(set.as_object_mut().unwrap());
        let kept =
            json!({"f:b": {}, "f:ports": {r#"k:{"port":443,"protocol":"TCP"}"#: {"f:port": {}}}});
        let port = |port| json!({"port": port, "protocol": "TCP"});
        let mut value = json!({"a": 1, "b": 2, "c": 3, "finalizers": ["x", "y"], "ports": [port(80), port(443)]});
        FieldSet(&set).remove_from(&mut value, FieldSet(&kept));
        assert_eq!(
            value,
            json!({"b": 2, "c": 3, "finalizers": ["y"], "ports": [port(443)]})
        );
    }
}

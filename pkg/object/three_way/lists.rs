//! Lists: most are replaced, and some are merged item by item.

use serde_json::Value;

use super::{FieldPlace, ThreeWay, without_nulls};
use crate::object::Fields;
use crate::object::builtin;

/// Whether a list of `desired` has an item more than its counterpart in `result`.
pub fn lacks_items(desired: &Value, result: &Value) -> bool {
    match desired {
        Value::Object(map) => map
            .iter()
            .any(|(key, value)| key != "status" && lacks_items(value, &result[key])),
        Value::Array(wanted) => {
            let found = result.items("");
            let is_lacking = |item: &Value| {
                let mut namesakes = found.iter().filter(|other| other["name"] == item["name"]);
                !item.text("/name").is_empty() && namesakes.all(|other| lacks_items(item, other))
            };
            wanted.len() > found.len() || wanted.iter().any(is_lacking)
        }
        _ => false,
    }
}

/// What tells a list's items apart.
struct Identity {
    key: &'static str,
    /// Whether the key alone does not, which is more than strategic merge can cope with.
    is_ambiguous: bool,
}

impl Identity {
    fn among(key: &'static str, lists: [&[Value]; 3]) -> Self {
        let is_ambiguous = |items: &&[Value]| {
            let is_repeated = |index: usize| {
                items[..index]
                    .iter()
                    .any(|other| other[key] == items[index][key])
            };
            (0..items.len()).any(|index| items[index][key].is_null() || is_repeated(index))
        };
        Self {
            key,
            is_ambiguous: lists.iter().any(is_ambiguous),
        }
    }

    fn is_same(&self, one: &Value, other: &Value) -> bool {
        let rest = |item: &Value| {
            (
                item["protocol"].as_str().unwrap_or("TCP").to_owned(),
                item["whenUnsatisfiable"].clone(),
            )
        };
        one[self.key] == other[self.key] && (!self.is_ambiguous || rest(one) == rest(other))
    }

    fn matches<'a>(&self, item: &Value, items: &'a [Value]) -> Vec<&'a Value> {
        items
            .iter()
            .filter(|other| self.is_same(item, other))
            .collect()
    }
}

impl ThreeWay<'_> {
    pub(super) fn is_merged(&self, place: &FieldPlace) -> bool {
        is_finalizers(place) || self.merge_key(place).is_some()
    }

    fn merge_key(&self, place: &FieldPlace) -> Option<&'static str> {
        if self.is_custom {
            None
        } else {
            builtin::merge_key(place.parent, place.key)
        }
    }

    pub(super) fn list(
        &mut self,
        place: &FieldPlace,
        was: &[Value],
        wanted: &[Value],
        found: &[Value],
    ) -> Value {
        if is_finalizers(place) {
            let stays = |name: &&Value| wanted.contains(name) || !was.contains(name);
            let added = wanted.iter().filter(|name| !found.contains(name));
            let merged: Vec<Value> = found.iter().filter(stays).chain(added).cloned().collect();
            // kubectl replaces every list of a custom resource.
            self.departs |= self.is_custom && merged.len() > wanted.len();
            return merged.into();
        }
        let Some(key) = self.merge_key(place) else {
            return wanted.iter().map(without_nulls).collect();
        };
        let identity = Identity::among(key, [was, wanted, found]);
        self.departs |= identity.is_ambiguous;
        let mut merged: Vec<Value> = Vec::new();
        for item in wanted {
            let (earlier, live) = (identity.matches(item, was), identity.matches(item, found));
            merged.push(match live[..] {
                [live]
                    if earlier.len() <= 1
                        && identity.matches(item, wanted).len() == 1
                        && item.is_object() =>
                {
                    self.item(
                        &place.item(key, live),
                        earlier.first().unwrap_or(&&Value::Null),
                        item,
                        live,
                    )
                }
                _ => without_nulls(item),
            });
        }
        // Others' items stay behind the neighbour that they have.
        let mut position = 0;
        for live in found {
            if let Some(index) = merged.iter().rposition(|item| identity.is_same(item, live))
                && !identity.matches(live, wanted).is_empty()
            {
                position = index + 1;
                continue;
            }
            let place = place.item(key, live);
            let stays = match identity.matches(live, was).first() {
                Some(earlier) => {
                    is_taken_over(&place, key, earlier, live)
                        && self.keep(&place, Value::Null).is_some()
                }
                None => true,
            };
            if stays {
                merged.insert(position, live.clone());
                position += 1;
            }
        }
        merged.into()
    }

    fn item(&mut self, place: &FieldPlace, was: &Value, wanted: &Value, found: &Value) -> Value {
        let mut merged = self.map(place, was, wanted, found);
        // A volume has one source.
        if let ("volumes", Value::Object(volume)) = (place.key, &mut merged) {
            volume.retain(|key, _| !wanted[key].is_null());
        }
        merged
    }

    /// What stays of a merged list that the manifest drops.
    pub(super) fn items_of_others(
        &self,
        place: &FieldPlace,
        was: &[Value],
        found: &[Value],
    ) -> Vec<Value> {
        let Some(key) = self.merge_key(place) else {
            return found
                .iter()
                .filter(|name| !was.contains(name))
                .cloned()
                .collect();
        };
        let identity = Identity::among(key, [was, &[], found]);
        let stays = |live: &&Value| {
            let earlier = identity.matches(live, was);
            earlier
                .first()
                .is_none_or(|earlier| is_taken_over(&place.item(key, live), key, earlier, live))
        };
        found.iter().filter(stays).cloned().collect()
    }
}

fn is_finalizers(place: &FieldPlace) -> bool {
    place.path == ".metadata.finalizers"
}

/// An item that others have only adjusted, such as a container with another image, is still the manifest's.
fn is_taken_over(place: &FieldPlace, key: &str, was: &Value, found: &Value) -> bool {
    !place.owners.is_atomic()
        && place.owners.leave_applier_only(key)
        && place.owners.have_set_since(was, found)
}

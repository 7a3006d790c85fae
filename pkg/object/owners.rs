//! Who has written a field of a live object, as its `managedFields` tell.

use serde_json::Value;

use super::field_set::FieldSet;
use super::managed_fields::ManagedFieldsEntry;
use super::{CLIENT_SIDE_MANAGER, KUBECTL_MANAGER, ManagedFields, Quantity};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Owner {
    /// Whatever has applied the manifest.
    Applier,
    /// Wrote the value at some time, perhaps before the manifest had it too.
    Writer,
    /// Wants the value whatever it is: a scaler, or a server-side apply of something else.
    Claimant,
}

/// The managers of one place in an object, each with its fields from there down.
#[derive(Clone)]
pub struct Owners<'a>(Vec<(Owner, FieldSet<'a>)>);

impl<'a> Owners<'a> {
    /// `manager` is the one that applies server-side, if it is not kubectl.
    pub fn of(live: &'a Value, manager: Option<&str>) -> Self {
        let classify = |entry: &ManagedFieldsEntry| {
            if entry.subresource.is_some() {
                Owner::Claimant
            } else if entry.manager == CLIENT_SIDE_MANAGER
                || entry.wrote_record()
                || entry.is_apply_by(manager.unwrap_or(KUBECTL_MANAGER))
            {
                Owner::Applier
            } else if entry.is_apply {
                Owner::Claimant
            } else {
                Owner::Writer
            }
        };
        let entries = ManagedFields::of(live).entries();
        Self(
            entries
                .map(|entry| (classify(&entry), entry.fields))
                .collect(),
        )
    }

    pub fn field(&self, key: &str) -> Self {
        if !self.is_atomic() {
            return self.narrowed(|set| set.field(key));
        }
        // Its owner may have meant another of its fields.
        let mut owners = self.clone();
        for (owner, _) in &mut owners.0 {
            if *owner == Owner::Claimant {
                *owner = Owner::Writer;
            }
        }
        owners
    }

    pub fn item(&self, live_item: &Value) -> Self {
        self.narrowed(|set| set.item(live_item))
    }

    fn narrowed(&self, step: impl Fn(FieldSet<'a>) -> Option<FieldSet<'a>>) -> Self {
        let inner = self
            .0
            .iter()
            .filter_map(|(owner, set)| Some((*owner, step(*set)?)));
        Self(inner.collect())
    }

    /// Whether it is owned as a whole, and not field by field.
    pub fn is_atomic(&self) -> bool {
        self.0.iter().all(|(_, set)| set.is_leaf())
    }

    pub fn include_others(&self) -> bool {
        self.0.iter().any(|(owner, _)| *owner != Owner::Applier)
    }

    /// Whether another writer has set `found` since the manifest gave `applied`.
    pub fn have_set_since(&self, applied: &Value, found: &Value) -> bool {
        let is_claimed = self.0.iter().any(|(owner, _)| *owner == Owner::Claimant);
        is_claimed || (self.include_others() && !is_stored_as(applied, found))
    }

    /// Whether the applier has nothing left of a list item but its key.
    pub fn leave_applier_only(&self, key: &str) -> bool {
        let mut own = self.0.iter().filter(|(owner, _)| *owner == Owner::Applier);
        own.all(|(_, set)| set.has_nothing_but(key))
    }
}

/// Whether `found` is `applied` with the server's defaults and spelling.
fn is_stored_as(applied: &Value, found: &Value) -> bool {
    match (applied, found) {
        (Value::Object(map), Value::Object(_)) => map.iter().all(|(key, value)| {
            is_stored_as(value, &found[key]) || (found[key].is_null() && is_zero(value))
        }),
        (Value::Array(was), Value::Array(items)) => {
            was.len() == items.len()
                && was
                    .iter()
                    .zip(items)
                    .all(|(was, item)| is_stored_as(was, item))
        }
        _ => {
            applied == found
                || Quantity::of(applied).is_some_and(|amount| Quantity::of(found) == Some(amount))
        }
    }
}

fn is_zero(value: &Value) -> bool {
    *value == false || *value == 0 || *value == "" || value.as_array().is_some_and(Vec::is_empty)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_servers_spelling_is_not_another_value() {
        let applied = json!([{"cpu": 0.5, "memory": "1024Mi", "tty": false}]);
        assert!(is_stored_as(
            &applied,
            &json!([{"cpu": "500m", "memory": "1Gi", "defaulted": 1}])
        ));
        assert!(!is_stored_as(
            &applied,
            &json!([{"cpu": "500m", "memory": "1G"}])
        ));
        assert!(!is_stored_as(&json!("a"), &json!("b")));
    }
}

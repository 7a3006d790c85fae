//! Who has written a field of a live object, as its `managedFields` tell.

use serde_json::Value;

use super::Fields;
use super::KUBECTL_MANAGER;
use super::compare::{MANAGER, covers};
use super::mask::LAST_APPLIED;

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
pub struct Owners<'a>(Vec<(Owner, &'a Value)>);

impl<'a> Owners<'a> {
    /// `manager` is the one that applies server-side, if it is not kubectl.
    pub fn of(live: &'a Value, manager: Option<&str>) -> Self {
        let classify = |entry: &Value| {
            let (name, is_apply) = (entry.text("/manager"), entry["operation"] == "Apply");
            if !entry["subresource"].is_null() {
                Owner::Claimant
            } else if name == MANAGER
                || wrote_record(entry)
                || (is_apply && name == manager.unwrap_or(KUBECTL_MANAGER))
            {
                Owner::Applier
            } else if is_apply {
                Owner::Claimant
            } else {
                Owner::Writer
            }
        };
        Self(
            live.items("/metadata/managedFields")
                .iter()
                .map(|entry| (classify(entry), &entry["fieldsV1"]))
                .collect(),
        )
    }

    pub fn field(&self, key: &str) -> Self {
        if self.is_atomic() {
            // Its owner may have meant another of its fields.
            let as_writer = |owner| {
                if owner == Owner::Claimant {
                    Owner::Writer
                } else {
                    owner
                }
            };
            return Self(
                self.0
                    .iter()
                    .map(|(owner, set)| (as_writer(*owner), *set))
                    .collect(),
            );
        }
        let name = format!("f:{key}");
        Self(
            self.0
                .iter()
                .filter_map(|(owner, set)| Some((*owner, set.get(&name)?)))
                .collect(),
        )
    }

    pub fn item(&self, live_item: &Value) -> Self {
        let is_its_key = |name: &str| {
            let key = name
                .strip_prefix("k:")
                .and_then(|key| serde_json::from_str(key).ok());
            key.is_some_and(|key| covers(&key, live_item))
        };
        let find = |set: &'a Value| set.as_object()?.iter().find(|(name, _)| is_its_key(name));
        Self(
            self.0
                .iter()
                .filter_map(|(owner, set)| Some((*owner, find(set)?.1)))
                .collect(),
        )
    }

    /// Whether it is owned as a whole, and not field by field.
    pub fn is_atomic(&self) -> bool {
        self.0
            .iter()
            .all(|(_, set)| set.as_object().is_none_or(|children| children.is_empty()))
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
        let own = self.0.iter().filter(|(owner, _)| *owner == Owner::Applier);
        let mut names = own
            .filter_map(|(_, set)| set.as_object())
            .flat_map(|children| children.keys());
        names.all(|name| name == "." || name.strip_prefix("f:") == Some(key))
    }
}

/// Whether an entry of `managedFields` is that of a client-side apply, under whatever name.
pub fn wrote_record(entry: &Value) -> bool {
    entry["operation"] == "Update"
        && entry["fieldsV1"]["f:metadata"]["f:annotations"]
            .get(format!("f:{LAST_APPLIED}"))
            .is_some()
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
                || quantity(applied).is_some_and(|amount| quantity(found) == Some(amount))
        }
    }
}

fn is_zero(value: &Value) -> bool {
    *value == false || *value == 0 || *value == "" || value.as_array().is_some_and(Vec::is_empty)
}

/// In thousandths.
fn quantity(value: &Value) -> Option<i128> {
    let text = value
        .as_str()
        .map_or_else(|| value.to_string(), str::to_owned);
    let (number, suffix) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let power = |units: [&str; 5]| {
        units
            .iter()
            .zip(1..)
            .find(|(unit, _)| **unit == suffix)
            .map(|(_, power)| power)
    };
    let factor = match suffix {
        "" => 1.0,
        "m" => 0.001,
        _ if suffix.ends_with('i') => 1024_f64.powi(power(["Ki", "Mi", "Gi", "Ti", "Pi"])?),
        _ => 1000_f64.powi(power(["k", "M", "G", "T", "P"])?),
    };
    Some((number.parse::<f64>().ok()? * factor * 1000.0).round() as i128)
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

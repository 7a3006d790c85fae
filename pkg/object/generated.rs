//! The keys of a Secret that its manifest leaves to `generate`. They are never part of what is applied, so no
//! last-applied annotation holds their values.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::Value;

use super::annotations::keys_to_generate;
use super::last_applied::{self, LAST_APPLIED};
use super::{Fields, FieldsMut, ManagedFields, secret, to_go_json};

/// Owns the values, so that no server-side apply drops them.
pub const GENERATOR: &str = "porter-kubernetes-generate";
/// What a plan has in place of a value that does not exist yet.
const PLANNED: &str = "(to be generated)";
const FIELDS: [&str; 2] = ["data", "stringData"];

/// Takes out the keys that are to be generated and are given empty, as a variable may leave them.
pub fn drop_blanks(manifest: &mut Value) {
    let keys: Vec<String> = keys_to_generate(manifest).map(Into::into).collect();
    for key in &keys {
        for field in FIELDS {
            if manifest[field][key].is_null() || manifest[field][key] == "" {
                manifest.remove_at(&[field, key]);
            }
        }
        // Without the map, an apply that drops the manifest's last key would erase all of it.
        if manifest["data"].is_null() {
            manifest.map_at(&["data"]);
        }
    }
}

/// Those that `generate` names and the manifest does not give.
pub fn keys(manifest: &Value) -> Vec<&str> {
    let mut keys: Vec<&str> = keys_to_generate(manifest).collect();
    keys.retain(|key| FIELDS.iter().all(|field| manifest[field][key].is_null()));
    keys
}

/// In base64, as it is stored.
pub fn stored<'a>(live: &'a Value, key: &str) -> Option<&'a str> {
    live["data"][key].as_str().filter(|text| !text.is_empty())
}

/// False for a value that is missing, or that somebody has written since the last run.
pub fn is_held(live: &Value, key: &str) -> bool {
    let managers = ManagedFields::of(live).managers_of(&["data", key]);
    stored(live, key).is_some() && managers.contains(&GENERATOR)
}

pub fn planned_value() -> String {
    BASE64_STANDARD.encode(PLANNED)
}

/// Gives `after`, which no server has stored, the values that a real run would leave in it.
pub fn foresee(manifest: &Value, live: Option<&Value>, after: &mut Value) {
    for key in keys(manifest) {
        let value = live.and_then(|live| stored(live, key));
        let value = value.map_or_else(planned_value, Into::into);
        secret::fold_string_data(after);
        after.map_at(&["data"]).insert(key.into(), value.into());
    }
}

/// `live` as if no earlier manifest had given `keys`, so that a merge does not drop them.
pub fn unrecorded(live: &Value, keys: &[&str]) -> Value {
    let mut live = live.clone();
    let Some(mut record) = last_applied::record(&live) else {
        return live;
    };
    for key in keys {
        for field in FIELDS {
            if record.remove_at(&[field, key]).is_some() {
                live.set_annotation(LAST_APPLIED, &(to_go_json(&record) + "\n"));
            }
        }
    }
    live
}

/// Whether the object is a Secret with values that nothing could bring back.
pub fn is_in(live: &Value) -> bool {
    live.is_secret()
        && (keys_to_generate(live).next().is_some()
            || ManagedFields::of(live).has_manager(GENERATOR))
}

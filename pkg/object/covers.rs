//! Whether one value is contained in another.

use serde_json::Value;

/// Whether `live` has all of `desired`, with at most more keys in its maps.
pub fn covers(desired: &Value, live: &Value) -> bool {
    match (desired, live) {
        (Value::Object(map), Value::Object(_)) => {
            map.iter().all(|(key, value)| covers(value, &live[key]))
        }
        (Value::Array(wanted), Value::Array(found)) => {
            wanted.len() == found.len()
                && wanted
                    .iter()
                    .zip(found)
                    .all(|(wanted, found)| covers(wanted, found))
        }
        _ => desired == live,
    }
}

//! A Secret's values, which are written as `stringData` or `data`, and stored only as `data`.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::Value;

use super::{Fields, FieldsMut};

/// Moves `stringData` to where the server stores it, nulls included. What is no text stays, for the server to
/// refuse. Other kinds are left alone.
pub fn fold_string_data(object: &mut Value) {
    if !object.is_secret() || !object["stringData"].is_object() {
        return;
    }
    let entries = std::mem::take(object.map_at(&["stringData"]));
    object.remove_at(&["stringData"]);
    for (key, value) in entries {
        match value {
            Value::String(text) => {
                _ = object
                    .map_at(&["data"])
                    .insert(key, BASE64_STANDARD.encode(text).into())
            }
            Value::Null => _ = object.map_at(&["data"]).entry(key).or_insert(Value::Null),
            _ => _ = object.map_at(&["stringData"]).insert(key, value),
        }
    }
}

/// What the Secret has or would have under `key`.
pub fn value(secret: &Value, key: &str) -> Option<Vec<u8>> {
    match secret["stringData"][key].as_str() {
        Some(text) => Some(text.into()),
        None => decode(secret["data"][key].as_str()?),
    }
}

/// As the server, which skips line ends.
pub(super) fn decode(encoded: &str) -> Option<Vec<u8>> {
    BASE64_STANDARD
        .decode(encoded.replace(['\r', '\n'], ""))
        .ok()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn text_wins_over_data_and_what_is_no_text_stays() {
        let mut secret = json!({
            "apiVersion": "v1", "kind": "Secret",
            "data": {"a": "b2xk", "kept": "eA=="},
            "stringData": {"a": "new", "kept": null, "erased": null, "pin": 1},
        });
        assert_eq!(value(&secret, "a"), Some(b"new".into()));
        fold_string_data(&mut secret);
        assert_eq!(value(&secret, "a"), Some(b"new".into()));
        assert_eq!(
            secret["data"],
            json!({"a": "bmV3", "kept": "eA==", "erased": null})
        );
        assert_eq!(secret["stringData"], json!({"pin": 1}));
    }
}

//! Keeps Secret values out of messages and diffs.

use serde_json::Value;

use super::last_applied::LAST_APPLIED;

pub use super::secrets::MASK;
use super::secrets::{self, DISTINCTIVE_LENGTH, Secrets};
use super::{Fields, FieldsMut, echo, last_applied, secret};

const VALUE_FIELDS: [&str; 2] = ["data", "stringData"];
const OPEN_FIELDS: [&str; 5] = ["apiVersion", "kind", "metadata", "type", "immutable"];
/// A shorter value in a key is more likely a field's name, such as `password`.
const KEY_LENGTH: usize = 12;

/// Notes an object's name and a Secret's values, so that those are masked wherever they turn up.
pub fn learn(object: &Value) {
    let mut known = secrets::known();
    known.learn_name(object.name());
    known.learn_name(object.namespace());
    if object.is_secret() {
        learn_values(object, &mut known);
    }
}

/// From a Secret or a patch to one, and from its last-applied record.
fn learn_values(secret: &Value, secrets: &mut Secrets) {
    for source in last_applied::record(secret).iter().chain([secret]) {
        learn_field(&source["data"], true, secrets);
        learn_field(&source["stringData"], false, secrets);
    }
}

fn learn_field(value: &Value, is_encoded: bool, secrets: &mut Secrets) {
    match value {
        Value::Null => {}
        Value::Object(map) => map
            .values()
            .for_each(|value| learn_field(value, is_encoded, secrets)),
        Value::Array(items) => items
            .iter()
            .for_each(|value| learn_field(value, is_encoded, secrets)),
        Value::String(text) if is_encoded => {
            let decoded = secret::decode(text).and_then(|bytes| String::from_utf8(bytes).ok());
            secrets.learn(decoded.as_deref().unwrap_or(text));
            // Wrapped base64 is a spelling that its value does not give.
            if decoded.is_some() && text.contains(['\r', '\n']) {
                secrets.learn(text);
            }
        }
        Value::String(text) => secrets.learn(text),
        scalar => secrets.learn(&scalar.to_string()),
    }
}

/// An object as it may be shown or kept on disk.
pub fn masked(object: &Value) -> Value {
    if object.is_secret() {
        learn(object);
    }
    masked_alone(object)
}

/// As [`masked`], but a Secret's values are not learned. For browsing, where each of thousands would slow all masking.
pub fn masked_alone(object: &Value) -> Value {
    let mut shown = object.clone();
    mask(&mut shown);
    mask_values(&mut shown, &secrets::known());
    for field in ["apiVersion", "kind"] {
        shown.map_at(&[]).extend(
            object
                .get(field)
                .map(|value| (field.to_owned(), value.clone())),
        );
    }
    shown
}

/// A map's key, or a path of keys, as it may be shown.
pub fn key(text: &str) -> String {
    secrets::known().mask_from(text, KEY_LENGTH)
}

fn mask_values(value: &mut Value, known: &Secrets) {
    match value {
        Value::String(text) => *text = known.mask(text),
        Value::Array(items) => items.iter_mut().for_each(|item| mask_values(item, known)),
        Value::Object(map) => {
            map.values_mut().for_each(|field| mask_values(field, known));
            let entries = std::mem::take(map).into_iter();
            *map = entries
                .map(|(key, field)| (known.mask_from(&key, KEY_LENGTH), field))
                .collect();
        }
        Value::Number(number)
            if known.mask_from(&number.to_string(), DISTINCTIVE_LENGTH) == MASK =>
        {
            *value = MASK.into()
        }
        _ => {}
    }
}

/// Masks the known secrets in any value.
pub fn mask_known(value: &mut Value) {
    mask_values(value, &secrets::known());
}

/// Cleans what a server or kubectl says about some objects.
pub struct Redactor(Secrets);

impl Redactor {
    /// Learns from those of `objects` that are Secrets.
    pub fn of<'a>(objects: impl IntoIterator<Item = &'a Value>) -> Self {
        let secrets = objects.into_iter().filter(|object| object.is_secret());
        Self::of_secret_parts(secrets.inspect(|secret| learn(secret)))
    }

    /// Learns from Secrets, or from patches to them, which have no `kind`.
    pub fn of_secret_parts<'a>(parts: impl IntoIterator<Item = &'a Value>) -> Self {
        let mut secrets = Secrets::strict();
        for part in parts {
            learn_values(part, &mut secrets);
        }
        Self(secrets)
    }

    pub fn redact(&self, text: &str) -> String {
        self.0.mask(&echo::cut(text))
    }
}

/// Masks a Secret's values, also where an annotation holds a copy. Other kinds are left alone.
fn mask(object: &mut Value) {
    if !object.is_secret() {
        return;
    }
    let redactor = Redactor::of_secret_parts([&*object]);
    // A misspelt `stringData` holds secrets too.
    for (_, field) in object
        .map_at(&[])
        .iter_mut()
        .filter(|(key, _)| !OPEN_FIELDS.contains(&key.as_str()))
    {
        match field {
            Value::Object(map) => map.values_mut().for_each(|value| *value = MASK.into()),
            Value::Null => {}
            malformed => *malformed = MASK.into(),
        }
    }
    mask_copies(object, &redactor);
}

/// Masks the annotations that hold a value which `redactor` knows, or a whole Secret.
fn mask_copies(object: &mut Value, redactor: &Redactor) {
    if let Some(Value::Object(annotations)) = object.pointer_mut("/metadata/annotations") {
        for (key, value) in annotations {
            // Other appliers keep whole copies too, which may hold values that the Secret no longer has.
            let is_copy = key == LAST_APPLIED
                || VALUE_FIELDS
                    .iter()
                    .any(|f| value.text("").contains(&format!("\"{f}\"")));
            if is_copy || redactor.0.has_distinctive_value_in(value.text("")) {
                *value = MASK.into();
            }
        }
    }
}

/// Masks the annotations of a Secret that repeat a value which it had `before`.
pub fn mask_former_values(after: &mut Value, before: &Value) {
    if after.is_secret() {
        mask_copies(after, &Redactor::of([before]));
    }
}

/// Masks two states of an object so that a changed key still differs.
pub fn mask_both(before: &mut Value, after: &mut Value) {
    let changed = changed_keys(before, after);
    learn(before);
    learn(after);
    mask_former_values(after, before);
    mask_former_values(before, after);
    mask(before);
    mask(after);
    for (field, key) in changed {
        before
            .map_at(&[field])
            .insert(key.clone(), format!("{MASK} (before)").into());
        after
            .map_at(&[field])
            .insert(key, format!("{MASK} (after)").into());
    }
}

/// The fields and keys of the values that both states of a Secret have, and that differ.
fn changed_keys(before: &Value, after: &Value) -> Vec<(&'static str, String)> {
    let mut changed = Vec::new();
    if !after.is_secret() {
        return changed;
    }
    for field in VALUE_FIELDS {
        for (key, value) in after[field].as_object().into_iter().flatten() {
            if before[field].get(key).is_some_and(|old| old != value) {
                changed.push((field, key.clone()));
            }
        }
    }
    changed
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn secret(fields: Value) -> Value {
        let mut secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "db"}});
        json_patch::merge(&mut secret, &fields);
        secret
    }

    #[test]
    fn every_spelling_of_a_value_is_redacted() {
        let redactor = Redactor::of([&secret(
            json!({"data": {"a": "aHVudGVyMg=="}, "stringData": {"pin": 1234, "q": "x\"y z!"}}),
        )]);
        assert_eq!(
            redactor.redact(r#"hunter2 aHVudGVyMg== Value:1234} x\"y z! 12345"#),
            "*** *** Value:***} *** 12345"
        );
    }

    #[test]
    fn what_is_said_about_a_secret_loses_even_its_short_values_and_switches() {
        let part = json!({"stringData": {"a": "ab", "b": true, "file": "user: admin\nhost: db"}});
        assert_eq!(
            Redactor::of_secret_parts([&part]).redact("got ab, true and user: admin, not abc"),
            "got ***, *** and ***, not abc"
        );
    }

    #[test]
    fn an_echoed_object_is_dropped_even_with_values_that_were_never_seen() {
        let text =
            r#"patch: Invalid value: "{\"data\":{\"old\":\"c2VjcmV0\"}}": strict decoding error"#;
        assert_eq!(
            Redactor::of([]).redact(text),
            "patch: Invalid value: strict decoding error"
        );
    }

    #[test]
    fn a_changed_key_still_differs_once_masked() {
        let mut before = secret(json!({"data": {"same": "YQ==", "changed": "Yg=="}}));
        let mut after = secret(json!({"data": {"same": "YQ==", "changed": "Yw=="}}));
        after.set_annotation(LAST_APPLIED, r#"{"stringData":{"changed":"c"}}"#);
        mask_both(&mut before, &mut after);
        assert_eq!(
            before["data"],
            json!({"same": "***", "changed": "*** (before)"})
        );
        assert_eq!(
            after["data"],
            json!({"same": "***", "changed": "*** (after)"})
        );
        assert_eq!(after.annotation(LAST_APPLIED), Some("***"));
    }
}

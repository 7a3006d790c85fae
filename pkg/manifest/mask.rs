//! Keeps Secret values out of messages and diffs.

use std::sync::LazyLock;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use regex::{Captures, Regex};
use serde_json::Value;

use super::{Fields, FieldsMut, to_go_json};

pub const MASK: &str = "***";
pub const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";
const VALUE_FIELDS: [&str; 2] = ["data", "stringData"];
const OPEN_FIELDS: [&str; 5] = ["apiVersion", "kind", "metadata", "type", "immutable"];
/// A shorter value is masked only where it stands alone, or `a` would shred every message.
const DISTINCTIVE_LENGTH: usize = 6;

pub fn is_secret(object: &Value) -> bool {
    object.is("", "Secret")
}

/// Removes the values of some Secrets, in each spelling that a server or kubectl may echo, from text.
#[derive(Default)]
pub struct Redactor {
    values: Vec<String>,
}

impl Redactor {
    /// Learns from those of `objects` that are Secrets.
    pub fn of<'a>(objects: impl IntoIterator<Item = &'a Value>) -> Self {
        Self::of_secret_parts(objects.into_iter().filter(|object| is_secret(object)))
    }

    /// Learns from Secrets, or from patches to them, which have no `kind`.
    pub fn of_secret_parts<'a>(parts: impl IntoIterator<Item = &'a Value>) -> Self {
        let mut redactor = Self::default();
        for part in parts {
            let applied = part.annotation(LAST_APPLIED).and_then(|text| serde_json::from_str::<Value>(text).ok());
            for source in applied.iter().chain([part]) {
                VALUE_FIELDS.iter().for_each(|field| redactor.learn(&source[field]));
            }
        }
        redactor.values.retain(|value| !value.trim().is_empty());
        redactor.values.sort_by(|a, b| b.len().cmp(&a.len()).then(a.cmp(b)));
        redactor.values.dedup();
        redactor
    }

    fn learn(&mut self, value: &Value) {
        match value {
            Value::Null => {}
            Value::Object(map) => map.values().for_each(|value| self.learn(value)),
            Value::Array(items) => items.iter().for_each(|value| self.learn(value)),
            Value::String(text) => {
                self.values.push(BASE64_STANDARD.encode(text));
                let decoded = BASE64_STANDARD.decode(text).ok().and_then(|bytes| String::from_utf8(bytes).ok());
                for plain in decoded.iter().chain([text]) {
                    // Go's JSON escapes more than ours does, and the last-applied annotation is JSON within JSON.
                    for quote in [Value::to_string, to_go_json] {
                        let escape = |text: &str| {
                            let quoted = quote(&text.into());
                            quoted[1..quoted.len() - 1].to_owned()
                        };
                        self.values.extend([escape(plain), escape(&escape(plain))]);
                    }
                    self.values.push(plain.clone());
                    self.values.extend(plain.lines().filter(|line| line.len() >= DISTINCTIVE_LENGTH).map(Into::into));
                }
            }
            scalar => self.values.push(scalar.to_string()),
        }
    }

    pub fn redact(&self, text: &str) -> String {
        // A rejected patch is echoed as the whole merged object, in Go's quoting; a mistyped value in Go's spelling.
        static ECHOED_OBJECT: LazyLock<Option<Regex>> = LazyLock::new(|| {
            Regex::new(r#"(Invalid value): "(?:\{|map\[)(?:[^"\\]|\\.)*"|(got) &value\.valueUnstructured\{[^}]*\}"#)
                .ok()
        });
        let mut text = match ECHOED_OBJECT.as_ref() {
            Some(echo) => echo
                .replace_all(
                    text,
                    |found: &Captures| if found.get(1).is_some() { "Invalid value" } else { "got another type" },
                )
                .into_owned(),
            None => text.to_owned(),
        };
        for value in &self.values {
            text = replace_value(&text, value);
        }
        text
    }
}

fn replace_value(text: &str, value: &str) -> String {
    let mut result = String::new();
    let mut copied = 0;
    for (start, _) in text.match_indices(value) {
        let end = start + value.len();
        let mut neighbours = text[..start].chars().next_back().into_iter().chain(text[end..].chars().next());
        if value.len() >= DISTINCTIVE_LENGTH || !neighbours.any(char::is_alphanumeric) {
            result.push_str(&text[copied..start]);
            result.push_str(MASK);
            copied = end;
        }
    }
    result + &text[copied..]
}

/// Moves `stringData` into `data`, as the API server does.
pub fn fold_string_data(secret: &mut Value) {
    let is_text = |value: &Value| value.as_object().is_some_and(|map| map.values().all(Value::is_string));
    if is_secret(secret) && is_text(&secret["stringData"]) {
        let entries = secret.remove_at(&["stringData"]).unwrap_or_default();
        for (key, text) in entries.as_object().into_iter().flatten() {
            secret.map_at(&["data"]).insert(key.clone(), BASE64_STANDARD.encode(text.text("")).into());
        }
    }
}

/// Masks a Secret's values, also where an annotation holds a copy. Other kinds are left alone.
pub fn mask(object: &mut Value) {
    if !is_secret(object) {
        return;
    }
    let redactor = Redactor::of([&*object]);
    // A misspelt `stringData` holds secrets too.
    for (_, field) in object.map_at(&[]).iter_mut().filter(|(key, _)| !OPEN_FIELDS.contains(&key.as_str())) {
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
            let is_copy =
                key == LAST_APPLIED || VALUE_FIELDS.iter().any(|f| value.text("").contains(&format!("\"{f}\"")));
            let repeats_a_value =
                |secret: &String| secret.len() >= DISTINCTIVE_LENGTH && value.text("").contains(secret);
            if is_copy || redactor.values.iter().any(repeats_a_value) {
                *value = MASK.into();
            }
        }
    }
}

/// Masks the annotations of a Secret that repeat a value which it had `before`.
pub fn mask_former_values(after: &mut Value, before: &Value) {
    if is_secret(after) {
        mask_copies(after, &Redactor::of([before]));
    }
}

/// Masks two states of an object so that a changed key still differs.
pub fn mask_both(before: &mut Value, after: &mut Value) {
    let changed: Vec<(&str, String)> = VALUE_FIELDS
        .iter()
        .filter(|_| is_secret(after))
        .flat_map(|field| after[field].as_object().into_iter().flatten().map(move |entry| (*field, entry)))
        .filter(|(field, (key, value))| before[field].get(key).is_some_and(|old| old != *value))
        .map(|(field, (key, _))| (field, key.clone()))
        .collect();
    mask_former_values(after, before);
    mask_former_values(before, after);
    mask(before);
    mask(after);
    for (field, key) in changed {
        before.map_at(&[field]).insert(key.clone(), format!("{MASK} (before)").into());
        after.map_at(&[field]).insert(key, format!("{MASK} (after)").into());
    }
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
    fn an_echoed_object_is_dropped_even_with_values_that_were_never_seen() {
        let text = r#"patch: Invalid value: "{\"data\":{\"old\":\"c2VjcmV0\"}}": strict decoding error"#;
        assert_eq!(Redactor::default().redact(text), "patch: Invalid value: strict decoding error");
    }

    #[test]
    fn a_changed_key_still_differs_once_masked() {
        let mut before = secret(json!({"data": {"same": "YQ==", "changed": "Yg=="}}));
        let mut after = secret(json!({"data": {"same": "YQ==", "changed": "Yw=="}}));
        after.set_annotation(LAST_APPLIED, r#"{"stringData":{"changed":"c"}}"#);
        mask_both(&mut before, &mut after);
        assert_eq!(before["data"], json!({"same": "***", "changed": "*** (before)"}));
        assert_eq!(after["data"], json!({"same": "***", "changed": "*** (after)"}));
        assert_eq!(after.annotation(LAST_APPLIED), Some("***"));
    }
}

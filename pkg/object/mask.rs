//! Keeps Secret values out of messages and diffs.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::Value;

use super::{Fields, FieldsMut, echo, to_go_json};
pub use crate::secrets::MASK;
use crate::secrets::{self, DISTINCTIVE_LENGTH, Secrets, stands_alone};

pub const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";
const VALUE_FIELDS: [&str; 2] = ["data", "stringData"];
const OPEN_FIELDS: [&str; 5] = ["apiVersion", "kind", "metadata", "type", "immutable"];
/// A shorter value in a key is more likely a field's name, such as `password`.
const KEY_LENGTH: usize = 12;

pub fn is_secret(object: &Value) -> bool {
    object.is("", "Secret")
}

/// Notes an object's name and a Secret's values, so that those are masked wherever they turn up.
pub fn learn(object: &Value) {
    let mut known = secrets::known();
    known.learn_name(object.name());
    known.learn_name(object.namespace());
    if !is_secret(object) {
        return;
    }
    let applied = object
        .annotation(LAST_APPLIED)
        .and_then(|text| serde_json::from_str::<Value>(text).ok());
    for (source, field) in applied
        .iter()
        .chain([object])
        .flat_map(|source| VALUE_FIELDS.map(|field| (source, field)))
    {
        for value in source[field]
            .as_object()
            .into_iter()
            .flat_map(|map| map.values())
        {
            let text = value.as_str().map_or_else(|| value.to_string(), Into::into);
            let decoded = if field == "data" {
                BASE64_STANDARD.decode(text.replace(['\r', '\n'], "")).ok()
            } else {
                None
            };
            known.learn(
                &decoded
                    .and_then(|bytes| String::from_utf8(bytes).ok())
                    .unwrap_or(text),
            );
        }
    }
}

/// An object as it may be shown or kept on disk.
pub fn masked(object: &Value) -> Value {
    let mut shown = object.clone();
    mask(&mut shown);
    mask_values(&mut shown, &mut secrets::known());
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

fn mask_values(value: &mut Value, known: &mut Secrets) {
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

/// Masks the two values of a changed field so that they still differ. What a secret takes the place of was
/// one too, though nothing else may tell so any more.
pub fn mask_change(before: &mut Value, after: &mut Value) {
    let mut known = secrets::known();
    let unmasked = after.clone();
    mask_values(before, &mut known);
    mask_values(after, &mut known);
    let has_secret = *after != unmasked;
    if has_secret && before.is_number() {
        *before = MASK.into();
    }
    let (Value::String(old), Value::String(new)) = (before, after) else {
        return;
    };
    if has_secret {
        *old = without_replaced(old, new);
    }
    if old == new {
        old.push_str(" (before)");
        new.push_str(" (after)");
    }
}

/// `old` with a mask for all that differs from `new`, if `new` has more masks there.
fn without_replaced(old: &str, new: &str) -> String {
    let shared = |pairs: &mut dyn Iterator<Item = (char, char)>| -> usize {
        pairs
            .take_while(|(a, b)| a == b)
            .map(|(a, _)| a.len_utf8())
            .sum()
    };
    let start = shared(&mut old.chars().zip(new.chars()));
    let end = shared(&mut old[start..].chars().rev().zip(new[start..].chars().rev()));
    let masks = |text: &str| text[start..text.len() - end].matches('*').count();
    if masks(new) <= masks(old) || old.len() == start + end {
        return old.into();
    }
    format!("{}{MASK}{}", &old[..start], &old[old.len() - end..])
}

/// Removes the values of some Secrets, in each spelling that a server or kubectl may echo, from text.
#[derive(Default)]
pub struct Redactor {
    values: Vec<String>,
}

impl Redactor {
    /// Learns from those of `objects` that are Secrets.
    pub fn of<'a>(objects: impl IntoIterator<Item = &'a Value>) -> Self {
        Self::of_secret_parts(
            objects
                .into_iter()
                .filter(|object| is_secret(object))
                .inspect(|secret| learn(secret)),
        )
    }

    /// Learns from Secrets, or from patches to them, which have no `kind`.
    pub fn of_secret_parts<'a>(parts: impl IntoIterator<Item = &'a Value>) -> Self {
        let mut redactor = Self::default();
        for part in parts {
            let applied = part
                .annotation(LAST_APPLIED)
                .and_then(|text| serde_json::from_str::<Value>(text).ok());
            for source in applied.iter().chain([part]) {
                VALUE_FIELDS
                    .iter()
                    .for_each(|field| redactor.learn(&source[field]));
            }
        }
        redactor.values.retain(|value| !value.trim().is_empty());
        redactor
            .values
            .sort_by(|a, b| b.len().cmp(&a.len()).then(a.cmp(b)));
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
                let decoded = BASE64_STANDARD
                    .decode(text)
                    .ok()
                    .and_then(|bytes| String::from_utf8(bytes).ok());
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
                    self.values.extend(
                        plain
                            .lines()
                            .filter(|line| line.len() >= DISTINCTIVE_LENGTH)
                            .map(Into::into),
                    );
                }
            }
            scalar => self.values.push(scalar.to_string()),
        }
    }

    pub fn redact(&self, text: &str) -> String {
        let mut text = echo::cut(text);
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
        if value.len() >= DISTINCTIVE_LENGTH || stands_alone(text, start, value) {
            result.push_str(&text[copied..start]);
            result.push_str(MASK);
            copied = end;
        }
    }
    result + &text[copied..]
}

/// Moves `stringData` into `data`, as the API server does.
pub fn fold_string_data(secret: &mut Value) {
    let is_text = |value: &Value| {
        value
            .as_object()
            .is_some_and(|map| map.values().all(Value::is_string))
    };
    if is_secret(secret) && is_text(&secret["stringData"]) {
        let entries = secret.remove_at(&["stringData"]).unwrap_or_default();
        for (key, text) in entries.as_object().into_iter().flatten() {
            secret
                .map_at(&["data"])
                .insert(key.clone(), BASE64_STANDARD.encode(text.text("")).into());
        }
    }
}

/// Masks a Secret's values, also where an annotation holds a copy. Other kinds are left alone.
fn mask(object: &mut Value) {
    if !is_secret(object) {
        return;
    }
    let redactor = Redactor::of([&*object]);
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
            let repeats_a_value = |secret: &String| {
                secret.len() >= DISTINCTIVE_LENGTH && value.text("").contains(secret)
            };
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
        .flat_map(|field| {
            after[field]
                .as_object()
                .into_iter()
                .flatten()
                .map(move |entry| (*field, entry))
        })
        .filter(|(field, (key, value))| before[field].get(key).is_some_and(|old| old != *value))
        .map(|(field, (key, _))| (field, key.clone()))
        .collect();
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
        let text =
            r#"patch: Invalid value: "{\"data\":{\"old\":\"c2VjcmV0\"}}": strict decoding error"#;
        assert_eq!(
            Redactor::default().redact(text),
            "patch: Invalid value: strict decoding error"
        );
    }

    #[test]
    fn what_a_secret_replaces_is_masked_though_it_was_never_learnt() {
        assert_eq!(
            without_replaced("pg://app:former@db", "pg://app:***@db"),
            "pg://app:***@db"
        );
        assert_eq!(
            without_replaced("pg://app:f*rmer@db1/x", "pg://app:***@db2/x"),
            "pg://app:***/x"
        );
        assert_eq!(
            without_replaced("pg://app:***@db1", "pg://app:***@db2"),
            "pg://app:***@db1"
        );
        assert_eq!(without_replaced("a=1", "a=1 b=***"), "a=1");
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

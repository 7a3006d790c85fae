//! Variables in what kustomize has built. By then it has dropped the author's quotes, encoded the values of generated
//! Secrets, and hashed the references instead of their values. Each of these is made up for here.

use std::borrow::Cow;
use std::sync::LazyLock;

use aho_corasick::AhoCorasick;
use anyhow::Result;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use regex::{Captures, Regex};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::given::GivenVariables;
use super::limits::Budget;
use super::scalar::Scalar;
use super::variables::{self, Placeholders, REFERENCE_PATTERN};
use crate::object::{Fields, Object, to_go_json};

/// Follows a value that stood in quotes on its way through kustomize.
const QUOTED: &str = "-quoted-in-its-source";
/// Maps of text, and lists of text, in the built-in kinds.
const TEXT_COLLECTIONS: [&str; 7] = [
    "labels",
    "annotations",
    "matchLabels",
    "selector",
    "nodeSelector",
    "args",
    "command",
];
/// What kustomize writes for each hexadecimal digit of a hash.
const HASH_DIGITS: &str = "gh2k456789mbcdtf";
const HASH_LENGTH: usize = 10;

/// Marks each value in a kustomization's `source` that would be a number or a boolean but for its quotes, tag or
/// block style. It goes by the characters around the value, which also works in a patch that is written inline.
pub fn mark_quoted<'t>(source: &'t str, variables: &GivenVariables) -> Cow<'t, str> {
    static VALUE: LazyLock<Option<Regex>> = LazyLock::new(|| {
        let name_key = r#"(?<name>\b(?:name|namespace)"?:[ \t]*)?"#;
        let opening = r#"(?:["']|!!str\s+|[|>]-\s+)"#;
        let value = format!(r"(?<value>(?:[\w.+-]*{REFERENCE_PATTERN})+[\w.+-]*)");
        Regex::new(&format!(
            r#"{name_key}{opening}{value}(?<end>[ \t]*(?:[\n,\]}}]|$)|["'\\])"#
        ))
        .ok()
    });
    let Some(pattern) = VALUE.as_ref() else {
        return source.into();
    };
    pattern.replace_all(source, |found: &Captures| {
        let mut placeholders = Placeholders::new();
        let words = placeholders.insert(&found["value"], variables);
        let filled = placeholders
            .fill(&words, &mut Budget::default())
            .ok()
            .flatten()
            .unwrap_or_else(|| words.into());
        // kustomize matches objects by name, however each mention is quoted. Names stay text anyway.
        if found.name("name").is_some()
            || matches!(Scalar::plain(&filled), Scalar::Text(_) | Scalar::Null)
        {
            return found[0].to_owned();
        }
        let (value, end) = found[0].split_at(found[0].len() - found["end"].len());
        format!("{value}{QUOTED}{end}")
    })
}

pub(super) struct Filler<'a, 'b> {
    pub variables: &'a GivenVariables,
    pub placeholders: &'b mut Placeholders<'a>,
    pub budget: &'b mut Budget,
}

impl Filler<'_, '_> {
    pub fn fill(&mut self, objects: &mut [Object]) -> Result<()> {
        let (mut old_names, mut new_names) = (Vec::new(), Vec::new());
        for Object { value, .. } in objects.iter_mut() {
            let is_generated = has_hash(value);
            let before = if is_generated {
                hash(value)
            } else {
                String::new()
            };
            self.fill_encoded(value)?;
            self.fill_value(value, &mut Vec::new())?;
            if is_generated && hash(value) != before {
                let name = value.name();
                old_names.push(name.to_owned());
                new_names.push(format!(
                    "{}{}",
                    &name[..name.len() - HASH_LENGTH],
                    hash(value)
                ));
            }
        }
        if !old_names.is_empty() {
            let old_names = AhoCorasick::new(&old_names)?;
            objects
                .iter_mut()
                .for_each(|object| rename(&mut object.value, &old_names, &new_names));
        }
        Ok(())
    }

    /// `None` when `text` has nothing to fill in.
    fn fill_text(&mut self, text: &str) -> Result<Option<String>> {
        let unmarked = text.replace(QUOTED, "");
        let words = self.placeholders.insert(&unmarked, self.variables);
        let filled = self.placeholders.fill(&words, self.budget)?;
        Ok(filled.or_else(|| (words != text).then(|| words.into_owned())))
    }

    fn fill_encoded(&mut self, object: &mut Value) -> Result<()> {
        if !object.is("", "Secret") {
            return Ok(());
        }
        for value in object
            .get_mut("data")
            .and_then(Value::as_object_mut)
            .into_iter()
            .flat_map(|data| data.values_mut())
        {
            // kustomize breaks long values into lines.
            let bytes = BASE64_STANDARD
                .decode(value.text("").replace('\n', ""))
                .unwrap_or_default();
            if let Ok(text) = String::from_utf8(bytes)
                && let Some(filled) = self.fill_text(&text)?
            {
                *value = encode(&filled).into();
            }
        }
        Ok(())
    }

    /// In `path`, an item of a list is the empty key.
    fn fill_value(&mut self, value: &mut Value, path: &mut Vec<String>) -> Result<()> {
        match value {
            Value::String(text) => {
                let words = self.placeholders.insert(text, self.variables);
                if let Some(collection) =
                    self.placeholders
                        .collection(&words, path.len(), self.budget)?
                {
                    *value = collection.value;
                    return Ok(());
                }
                let Some(filled) = self.fill_text(text)? else {
                    return Ok(());
                };
                let keys: Vec<&str> = path.iter().map(String::as_str).collect();
                *value = match text.contains(QUOTED) || takes_only_text(&keys) {
                    true => filled.into(),
                    false => variables::resolve(filled, keys.last().unwrap_or(&"")).into_value()?,
                };
            }
            Value::Array(items) => {
                path.push(String::new());
                items
                    .iter_mut()
                    .try_for_each(|item| self.fill_value(item, path))?;
                path.pop();
            }
            Value::Object(map) => {
                for (key, mut item) in std::mem::take(map) {
                    path.push(key.clone());
                    self.fill_value(&mut item, path)?;
                    path.pop();
                    map.insert(self.fill_text(&key)?.unwrap_or(key), item);
                }
            }
            _ => {}
        }
        Ok(())
    }
}

fn takes_only_text(path: &[&str]) -> bool {
    match path {
        ["data" | "stringData", _]
        | [.., "env", "", "value"]
        | [.., "name" | "namespace" | "image"] => true,
        [.., collection, _] => TEXT_COLLECTIONS.contains(collection),
        _ => false,
    }
}

/// In lines of 70, as kustomize encodes and then hashes it.
fn encode(text: &str) -> String {
    const LINE: usize = 70;
    let encoded = BASE64_STANDARD.encode(text);
    if encoded.len() < LINE {
        return encoded;
    }
    encoded
        .as_bytes()
        .chunks(LINE)
        .map(|line| String::from_utf8_lossy(line) + "\n")
        .collect()
}

fn has_hash(object: &Value) -> bool {
    let suffix = object.name().rsplit_once('-').unwrap_or_default().1;
    let is_hash =
        suffix.len() == HASH_LENGTH && suffix.chars().all(|digit| HASH_DIGITS.contains(digit));
    is_hash && (object.is("", "ConfigMap") || object.is("", "Secret"))
}

/// The suffix that kustomize gives this content, so that a value has one name whether or not it is a variable.
fn hash(object: &Value) -> String {
    let mut content = json!({"kind": object.kind(), "name": "", "data": ""});
    for field in ["data", "binaryData", "stringData", "type"] {
        if let Some(value) = object.get(field) {
            content[field] = value.clone();
        }
    }
    let digest = Sha256::digest(to_go_json(&content));
    let digits = digest
        .iter()
        .flat_map(|byte| [byte >> 4, byte & 15])
        .take(HASH_LENGTH);
    digits
        .map(|digit| char::from(HASH_DIGITS.as_bytes()[usize::from(digit)]))
        .collect()
}

/// A name with its hash is in no text by chance, so this finds references in kinds of any shape.
fn rename(value: &mut Value, old_names: &AhoCorasick, new_names: &[String]) {
    match value {
        Value::String(text) => *text = old_names.replace_all(text, new_names),
        Value::Array(items) => items
            .iter_mut()
            .for_each(|item| rename(item, old_names, new_names)),
        Value::Object(map) => map
            .values_mut()
            .for_each(|item| rename(item, old_names, new_names)),
        _ => {}
    }
}

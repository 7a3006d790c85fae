//! `${NAME}` in manifests. Each reference gives way to a harmless word before parsing, and that word to the value
//! afterwards. So a value is never read as YAML: it cannot add a key, end a string or move a line.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::LazyLock;

use anyhow::Result;
use regex::{Captures, Regex};
use serde_json::Value;

use super::limits::Budget;
use super::scalar::Scalar;

/// Maps of text, and lists of text, in the built-in kinds.
const TEXT_COLLECTIONS: [&str; 7] =
    ["labels", "annotations", "matchLabels", "selector", "nodeSelector", "args", "command"];

static REFERENCE: LazyLock<Option<Regex>> = LazyLock::new(|| {
    Regex::new(r"\$\{([ \t\r\n]*)([A-Za-z0-9_.-]+)([ \t\r\n]*)(?:(:-|:=|=)((?:[^{}\r\n]|\{[^{}\r\n]*\})*))?\}").ok()
});

/// The values that the words in one text stand for.
#[derive(Default)]
pub struct Placeholders<'a> {
    /// Random, so that no text holds it by chance.
    marker: String,
    values: Vec<&'a str>,
    /// The text is kustomize's, which drops the author's quotes and folds long lines.
    reformatted: bool,
}

impl<'a> Placeholders<'a> {
    pub fn new(reformatted: bool) -> Self {
        let marker = std::iter::repeat_with(fastrand::lowercase).take(12).collect::<String>() + "Z";
        Self { marker: format!("V{marker}"), values: Vec::new(), reformatted }
    }

    /// Puts a word in the place of each reference to one of `variables`.
    pub fn insert<'t>(&mut self, text: &'t str, variables: &'a BTreeMap<String, String>) -> Cow<'t, str> {
        let Some(reference) = REFERENCE.as_ref() else { return text.into() };
        reference.replace_all(text, |found: &Captures| {
            let part = |index| found.get(index).map_or("", |part| part.as_str());
            let (whole, name, operator, default) = (part(0), part(2), part(4), part(5));
            match variables.get(name).filter(|_| self.reformatted || !whole.contains(['\r', '\n'])) {
                Some(value) if value.is_empty() && operator.starts_with(':') && !default.trim().is_empty() => {
                    self.insert(default.trim(), variables).into_owned()
                }
                Some(value) => {
                    self.values.push(value);
                    format!("{0}{1}{0}", self.marker, self.values.len() - 1)
                }
                None => {
                    let head = whole.strip_suffix('}').and_then(|rest| rest.strip_suffix(default)).unwrap_or(whole);
                    format!("{head}{}}}", self.insert(default, variables))
                }
            }
        })
    }

    /// `text` with its values, if it has any.
    pub fn fill(&self, text: &str, budget: &mut Budget) -> Result<Option<String>> {
        if self.values.is_empty() || !text.contains(&self.marker) {
            return Ok(None);
        }
        let mut filled = String::new();
        for (position, piece) in text.split(&self.marker).enumerate() {
            let value =
                piece.parse().ok().filter(|_| position % 2 == 1).and_then(|index: usize| self.values.get(index));
            let piece = value.copied().unwrap_or(piece);
            budget.allocate(piece.len())?;
            filled.push_str(piece);
        }
        Ok(Some(filled))
    }

    /// Fills every key and string of a JSON document.
    pub fn fill_json(&self, value: &mut Value, budget: &mut Budget) -> Result<()> {
        match value {
            _ if self.values.is_empty() => {}
            Value::String(text) => *text = self.fill(text, budget)?.unwrap_or_else(|| std::mem::take(text)),
            Value::Array(items) => items.iter_mut().try_for_each(|item| self.fill_json(item, budget))?,
            Value::Object(map) => {
                for (key, mut item) in std::mem::take(map) {
                    self.fill_json(&mut item, budget)?;
                    map.insert(self.fill(&key, budget)?.unwrap_or(key), item);
                }
            }
            _ => {}
        }
        Ok(())
    }

    /// What a filled, unquoted value under the keys of `path` is: a number or a boolean if it reads as one. It is
    /// never null, which would remove the field.
    pub fn resolve(&self, filled: String, path: &[&str]) -> Scalar {
        match Scalar::other_than_text(&filled) {
            _ if self.reformatted && takes_only_text(path) => Scalar::Text(filled),
            None | Some(Scalar::Null) => Scalar::Text(filled),
            Some(Scalar::Float(float)) if !float.is_finite() => Scalar::Text(filled),
            Some(other) => other,
        }
    }
}

/// In `path`, an item of a list is the empty key.
fn takes_only_text(path: &[&str]) -> bool {
    match path {
        ["data" | "stringData", _] | [.., "env", "", "value"] | [.., "name" | "namespace" | "image"] => true,
        [.., collection, _] => TEXT_COLLECTIONS.contains(collection),
        _ => false,
    }
}

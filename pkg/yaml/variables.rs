//! `${NAME}` in manifests. Each reference gives way to a harmless word before parsing, and that word to the value
//! afterwards. So a value is never read as YAML: it cannot add a key, end a string or move a line.

use std::borrow::Cow;
use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use anyhow::{Result, bail};
use regex::{Captures, Regex};
use serde_json::Value;

use super::given::{GivenValue, GivenVariables};
use super::limits::{Budget, LIST_COST, MAP_COST, VALUE_COST, check_nesting};
use super::scalar::Scalar;
use crate::error::Problem;
use crate::settings::nearest;

/// Its groups are the name, the operator and the default.
pub(super) const REFERENCE_PATTERN: &str =
    r"\$\{[ \t]*([A-Za-z0-9_.-]+)[ \t]*(?:(:-|:=|:\?|=)((?:[^{}\r\n]|\{[^{}\r\n]*\})*))?\}";

static REFERENCE: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(REFERENCE_PATTERN).ok());

/// The name in `text`, if it is one reference and nothing else.
pub fn whole_reference(text: &str) -> Option<&str> {
    let found = REFERENCE.as_ref()?.captures(text.trim())?;
    (found[0].len() == text.trim().len()).then_some(found.get(1)?.as_str())
}

/// An empty variable that `text` gives as a `namespace`.
pub fn empty_namespace<'t>(text: &'t str, variables: &GivenVariables) -> Option<&'t str> {
    let pattern = Regex::new(&format!(
        r#"\bnamespace["']?\s*:\s*["']?{REFERENCE_PATTERN}"#
    ))
    .ok()?;
    let mut names = pattern
        .captures_iter(text)
        .filter_map(|found| Some(found.get(1)?.as_str()));
    names.find(|name| variables.get(*name).is_some_and(GivenValue::is_empty_text))
}

/// The names that keys and values refer to. Comments do not count.
#[derive(Debug, Default)]
pub struct Usage {
    pub filled: BTreeSet<String>,
    /// Those that are not given, each with a text that has it.
    pub open: BTreeMap<String, String>,
}

impl Usage {
    pub fn add(&mut self, other: Self) {
        self.filled.extend(other.filled);
        self.open.extend(other.open);
    }

    /// Fails when one of `given` that fills nothing looks like a misspelling of an open name.
    pub fn check_spelling<'a>(&self, given: impl IntoIterator<Item = &'a String>) -> Result<()> {
        for unused in given
            .into_iter()
            .filter(|name| !self.filled.contains(*name))
        {
            let is_near = |open: &str| {
                nearest(unused, [open])
                    .or(nearest(open, [unused.as_str()]))
                    .is_some()
            };
            if let Some((open, source)) = self.open.iter().find(|(open, _)| is_near(open)) {
                let message = format!(
                    "nothing uses the variable `{unused}`, while `${{{open}}}` in `{source}` is not given"
                );
                let hint = format!("spell both the same, or remove `{unused}` from `variables`");
                bail!(Problem::new(message).hint(hint));
            }
        }
        Ok(())
    }
}

/// The values that the words in one text stand for.
#[derive(Default)]
pub struct Placeholders<'a> {
    /// Random, so that no text holds it by chance. Empty where there are no variables.
    marker: String,
    /// Each with its name.
    values: Vec<(&'a str, &'a GivenValue)>,
    usage: RefCell<Usage>,
    /// Every scalar is read as the text that it was written with.
    pub keeps_spelling: bool,
}

impl<'a> Placeholders<'a> {
    pub fn new() -> Self {
        let marker = std::iter::repeat_with(fastrand::lowercase)
            .take(12)
            .collect::<String>();
        Self {
            marker: format!("V{marker}Z"),
            ..Self::default()
        }
    }

    pub fn keeping_spelling() -> Self {
        Self {
            keeps_spelling: true,
            ..Self::default()
        }
    }

    /// Adds what was met in the text called `source` to `all`.
    pub fn report(self, source: &str, all: &mut Usage) {
        let mut usage = self.usage.into_inner();
        usage
            .open
            .values_mut()
            .for_each(|place| source.clone_into(place));
        all.add(usage);
    }

    /// Puts a word in the place of each reference to one of `variables`.
    pub fn insert<'t>(&mut self, text: &'t str, variables: &'a GivenVariables) -> Cow<'t, str> {
        let Some(reference) = REFERENCE.as_ref() else {
            return text.into();
        };
        reference.replace_all(text, |found: &Captures| {
            let part = |index| found.get(index).map_or("", |part| part.as_str());
            let (whole, name, operator, default) = (part(0), part(1), part(2), part(3));
            match variables.get_key_value(name) {
                Some((_, value))
                    if value.is_empty_text()
                        && [":-", ":="].contains(&operator)
                        && !default.trim().is_empty() =>
                {
                    self.usage.get_mut().filled.insert(name.to_owned());
                    self.insert(default.trim(), variables).into_owned()
                }
                Some((name, value)) => {
                    self.values.push((name, value));
                    format!("{0}{1}{0}", self.marker, self.values.len() - 1)
                }
                None => {
                    let head = whole
                        .strip_suffix('}')
                        .and_then(|rest| rest.strip_suffix(default))
                        .unwrap_or(whole);
                    format!("{head}{}}}", self.insert(default, variables))
                }
            }
        })
    }

    /// `text` with its values, if it has any.
    pub fn fill(&self, text: &str, budget: &mut Budget) -> Result<Option<String>> {
        if self.marker.is_empty() {
            return Ok(None);
        }
        let mut usage = self.usage.borrow_mut();
        for found in REFERENCE
            .iter()
            .flat_map(|reference| reference.captures_iter(text))
        {
            usage.open.entry(found[1].to_owned()).or_default();
        }
        if !text.contains(&self.marker) {
            return Ok(None);
        }
        let mut filled = String::new();
        for (position, piece) in text.split(&self.marker).enumerate() {
            let value = match piece.parse::<usize>() {
                Ok(index) if position % 2 == 1 => self.values.get(index),
                _ => None,
            };
            usage
                .filled
                .extend(value.map(|(name, _)| (*name).to_owned()));
            let piece = match value {
                None => piece,
                Some((_, GivenValue::Text(text))) => text,
                Some((name, GivenValue::Collection(_))) => bail!(
                    Problem::new(format!(
                        "the variable `{name}` is a map or a list, so it cannot be a key or a part of a text"
                    ))
                    .hint(format!(
                        "make `${{{name}}}` the whole value, or give the variable as text in quotes"
                    ))
                ),
            };
            budget.allocate(piece.len())?;
            filled.push_str(piece);
        }
        Ok(Some(filled))
    }

    /// The map or list that all of `text` stands for. `depth` is how many others it is in.
    pub fn collection(
        &self,
        text: &str,
        depth: usize,
        budget: &mut Budget,
    ) -> Result<Option<WholeValue>> {
        let index = text
            .strip_prefix(&self.marker)
            .and_then(|rest| rest.strip_suffix(&self.marker)?.parse::<usize>().ok());
        let Some((name, GivenValue::Collection(value))) =
            index.and_then(|index| self.values.get(index))
        else {
            return Ok(None);
        };
        let (memory, own_depth) = measure(value);
        check_nesting(depth + own_depth)?;
        budget.allocate(memory)?;
        self.usage.borrow_mut().filled.insert((*name).to_owned());
        Ok(Some(WholeValue {
            value: value.clone(),
            memory,
            depth: own_depth,
        }))
    }

    /// Fills every key and string of a JSON value that is in `depth` others.
    pub fn fill_json(&self, value: &mut Value, depth: usize, budget: &mut Budget) -> Result<()> {
        match value {
            _ if self.marker.is_empty() => {}
            Value::String(text) => {
                if let Some(collection) = self.collection(text, depth, budget)? {
                    *value = collection.value;
                } else if let Some(filled) = self.fill(text, budget)? {
                    *text = filled;
                }
            }
            Value::Array(items) => items
                .iter_mut()
                .try_for_each(|item| self.fill_json(item, depth + 1, budget))?,
            Value::Object(map) => {
                for (key, mut item) in std::mem::take(map) {
                    self.fill_json(&mut item, depth + 1, budget)?;
                    map.insert(self.fill(&key, budget)?.unwrap_or(key), item);
                }
            }
            _ => {}
        }
        Ok(())
    }
}

/// A copy of a variable's map or list.
pub struct WholeValue {
    pub value: Value,
    pub memory: usize,
    pub depth: usize,
}

/// A value's memory and depth.
fn measure(value: &Value) -> (usize, usize) {
    let add = |(memory, depth): (usize, usize), key: &str, inner| {
        let (more, below) = measure(inner);
        (memory + key.len() + more, depth.max(below + 1))
    };
    match value {
        Value::Array(items) => items
            .iter()
            .fold((LIST_COST, 1), |sum, item| add(sum, "", item)),
        Value::Object(map) => map
            .iter()
            .fold((MAP_COST, 1), |sum, (key, item)| add(sum, key, item)),
        scalar => (VALUE_COST + scalar.as_str().map_or(0, str::len), 0),
    }
}

/// What a filled, unquoted value of `key` is: a boolean if it reads as one, and a number if that keeps its spelling,
/// which `1.10` and `0123` would lose. It is never null, which would remove the field.
pub fn resolve(filled: String, key: &str) -> Scalar {
    let is_file_mode = ["mode", "defaultMode"].contains(&key);
    match Scalar::other_than_text(&filled) {
        Some(Scalar::Bool(value)) => Scalar::Bool(value),
        Some(Scalar::Integer(integer)) if is_file_mode => Scalar::Integer(integer),
        Some(number @ (Scalar::Integer(_) | Scalar::Float(_)))
            if number
                .clone()
                .into_value()
                .is_ok_and(|value| spelling(&value) == filled) =>
        {
            number
        }
        _ => Scalar::Text(filled),
    }
}

fn spelling(number: &Value) -> String {
    number.to_string()
}

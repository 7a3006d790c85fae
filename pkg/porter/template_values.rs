//! What Porter's templates stand for, and how they are filled in to steps that have been parsed already.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use regex::{Captures, Regex};
use serde_json::Value;

use super::bundle::{self, local_path, text_of};
use crate::yaml::Outline;

/// The fields of an entry of `images` that are empty if left out. A digest is not: `porter build` looks it up.
const IMAGE_FIELDS: [&str; 5] = ["description", "imageType", "repository", "mediaType", "tag"];

/// By name.
pub type Outputs = BTreeMap<String, String>;

pub struct TemplateValues {
    pub template: Regex,
    /// By reference, such as `bundle.parameters.replicas`.
    values: BTreeMap<String, String>,
    /// The references that the bundle declares to be maps or lists.
    collections: BTreeSet<String>,
    /// The parameters whose default is not empty, if they have one.
    non_empty: BTreeSet<String>,
}

impl TemplateValues {
    /// Those that a `porter.yaml` states itself.
    pub fn new(document: &Value) -> Result<Self> {
        let mut all = Self {
            template: bundle::template(document)?,
            values: BTreeMap::new(),
            collections: BTreeSet::new(),
            non_empty: BTreeSet::new(),
        };
        for key in ["name", "version", "description", "custom", "images"] {
            all.set_value(format!("bundle.{key}"), &document[key]);
        }
        for (alias, _) in document["images"].as_object().into_iter().flatten() {
            for field in IMAGE_FIELDS {
                all.values
                    .entry(format!("bundle.images.{alias}.{field}"))
                    .or_default();
            }
        }
        Ok(all)
    }

    pub fn get(&self, reference: &str) -> Option<&str> {
        self.values.get(reference).map(String::as_str)
    }

    pub fn set(&mut self, reference: impl Into<String>, text: impl Into<String>) {
        self.values.insert(reference.into(), text.into());
    }

    /// With each field of a map under a reference of its own.
    pub fn set_value(&mut self, reference: String, value: &Value) {
        for (key, inner) in value.as_object().into_iter().flatten() {
            self.set_value(format!("{reference}.{key}"), inner);
        }
        if value.is_object() || value.is_array() {
            self.collections.insert(reference.clone());
        }
        self.values
            .extend(text_of(value).map(|text| (reference, text)));
    }

    /// `schema` has its declared `type`.
    pub fn set_parameter(&mut self, name: &str, schema: &Value, text: String) {
        let reference = format!("bundle.parameters.{name}");
        if bundle::is_collection(schema) {
            let value = serde_json::from_str(&text).unwrap_or_default();
            self.set_value(reference.clone(), &value);
        }
        if schema["default"] != "" {
            self.non_empty.insert(reference.clone());
        }
        self.set(reference, text);
    }

    /// Whether nothing says that `reference` is meant to be empty at times.
    pub fn must_be_given(&self, reference: &str) -> bool {
        self.non_empty.contains(reference) || reference.starts_with("bundle.outputs.")
    }
}

/// Where in a step a value stands.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Spot {
    /// It may be a path.
    Setting,
    Prose,
    Variables,
    Variable,
    /// In a variable that is a map or a list.
    InVariable,
}

impl Spot {
    /// An item of a list has the empty key.
    fn below(self, key: &str) -> Self {
        match (self, key) {
            (Self::Setting, "variables") => Self::Variables,
            (Self::Setting, "description" | "value") => Self::Prose,
            (Self::Variables, _) => Self::Variable,
            (Self::Variable, _) => Self::InVariable,
            (same, _) => same,
        }
    }
}

/// Fills in the steps of one file.
pub struct Filling<'a> {
    pub values: &'a TemplateValues,
    pub outputs: &'a Outputs,
    /// The file, which tells whether a template stood in quotes.
    pub text: &'a str,
    /// Porter makes a list or a map of any value that looks like one. In an included file, only its declared type does.
    pub is_included: bool,
    /// Gets the references that have no value. They stay as written.
    pub open: &'a mut BTreeSet<String>,
}

impl Filling<'_> {
    pub fn fill(&mut self, step: &Value) -> Value {
        self.fill_at(step, "", Spot::Setting)
    }

    /// `key` is that of the value, or of the list that it is in.
    fn fill_at(&mut self, value: &Value, key: &str, spot: Spot) -> Value {
        match value {
            Value::Array(items) => items
                .iter()
                .map(|item| self.fill_at(item, key, spot.below("")))
                .collect(),
            Value::Object(fields) => fields
                .iter()
                .map(|(key, field)| (key.clone(), self.fill_at(field, key, spot.below(key))))
                .collect(),
            Value::String(written) => {
                let text = self.fill_text(written);
                let value = self
                    .read_bare(key, written, &text, spot)
                    .unwrap_or(text.into());
                if spot == Spot::Setting {
                    with_local_paths(value)
                } else {
                    value
                }
            }
            other => other.clone(),
        }
    }

    fn fill_text(&mut self, written: &str) -> String {
        let fill = |found: &Captures| {
            let reference = &found[1];
            let of_step = || self.outputs.get(reference.strip_prefix("bundle.outputs.")?);
            let known = self.values.values.get(reference).or_else(of_step).cloned();
            known
                .or_else(|| in_environment(reference))
                .unwrap_or_else(|| {
                    self.open.insert(reference.to_owned());
                    found[0].to_owned()
                })
        };
        self.values.template.replace_all(written, fill).into_owned()
    }

    /// What `text` is if not text. Porter fills in the YAML before it parses that, so there the quotes decide.
    fn read_bare(&self, key: &str, written: &str, text: &str, spot: Spot) -> Option<Value> {
        if text == written {
            return None;
        }
        let value = match (serde_json::from_str(text), spot) {
            (_, Spot::Setting | Spot::Prose | Spot::Variables) if text.is_empty() => Value::Null,
            (Ok(value @ (Value::Array(_) | Value::Object(_))), _) => {
                let is_as_porter = spot == Spot::Setting && !self.is_included;
                let is_declared = spot != Spot::Prose && self.is_collection(written);
                (is_as_porter || is_declared).then_some(value)?
            }
            (Ok(value @ (Value::Bool(_) | Value::Number(_))), Spot::InVariable) => {
                (text_of(&value)? == text).then_some(value)?
            }
            _ => return None,
        };
        (!self.is_quoted(key, written)).then_some(value)
    }

    /// The same template may stand in quotes under another key, or in a comment.
    fn is_quoted(&self, key: &str, written: &str) -> bool {
        let is_in = |quote: &char| self.text.contains(&format!("{quote}{written}{quote}"));
        if !['"', '\''].iter().any(is_in) {
            return false;
        }
        let Some((outline, spans)) = Outline::parse(self.text) else {
            return true;
        };
        let mut is_bare = false;
        let mut open = vec![("", &outline)];
        while let Some((above, node)) = open.pop() {
            match node {
                Outline::Text(_, position) if above == key && node.as_text() == written => {
                    if !spans[*position].is_plain {
                        return true;
                    }
                    is_bare = true;
                }
                Outline::List(items) => open.extend(items.iter().map(|item| (above, item))),
                Outline::Map(entries) => {
                    for (name, value) in entries {
                        let name: &str = name;
                        open.push((name, value));
                    }
                }
                Outline::Text(..) | Outline::Other => {}
            }
        }
        !is_bare
    }

    fn is_collection(&self, written: &str) -> bool {
        let found = self.values.template.captures(written);
        found.is_some_and(|found| {
            found[0] == *written && self.values.collections.contains(&found[1])
        })
    }
}

/// A variable of the environment, or a dependency's output, which Porter passes in one.
fn in_environment(reference: &str) -> Option<String> {
    if let Some(name) = reference.strip_prefix("env.") {
        return std::env::var(name).ok();
    }
    let (dependency, output) = reference
        .strip_prefix("bundle.dependencies.")?
        .split_once(".outputs.")?;
    let parameter = format!("porter-{dependency}-{output}-dep-output");
    std::env::var(bundle::variable_of(&parameter)).ok()
}

/// Paths in the image become paths in the bundle's folder, which is the working folder.
fn with_local_paths(value: Value) -> Value {
    match value {
        Value::Array(items) => items.into_iter().map(with_local_paths).collect(),
        Value::String(text) => local_path(&text).into(),
        other => other,
    }
}

//! A change to a CRD's schemas, summed up by what it means for the objects of that kind.

use std::collections::BTreeSet;

use serde_json::Value;

use super::fields::keys;
use crate::object::{Fields, mask};
use crate::words::counted;

const MOST_NAMED: usize = 2;
/// Of removed fields, whose stored values the server will drop.
const MOST_REMOVED: usize = 5;

/// Whether the field of a CRD at this path is one that [`SchemaChange`] stands for.
pub fn covers(path: &str) -> bool {
    path.starts_with("spec.versions[")
        && (path.contains("].schema.") || path.ends_with("].description"))
}

/// Fields are named as in an object of the kind, and once for all versions.
#[derive(Clone, Debug, Default)]
pub struct SchemaChange {
    versions: Vec<String>,
    added: BTreeSet<String>,
    removed: BTreeSet<String>,
    /// Their type, default or validation.
    changed: BTreeSet<String>,
}

impl SchemaChange {
    pub fn between(before: &Value, after: &Value) -> Self {
        let mut change = Self::default();
        let names = |crd: &Value| -> Vec<String> {
            let versions = crd.items("/spec/versions").iter();
            versions.map(|it| it.text("/name").to_owned()).collect()
        };
        for name in BTreeSet::from_iter([names(before), names(after)].concat()) {
            match (schema_of(before, &name), schema_of(after, &name)) {
                (old, new) if old == new => {}
                (Value::Null, _) => change.versions.push(format!("{name} (new)")),
                (_, Value::Null) => change.versions.push(format!("{name} (removed)")),
                (old, new) => {
                    change.compare("", old, new);
                    change.versions.push(name);
                }
            }
        }
        change
    }

    fn compare(&mut self, path: &str, old: &Value, new: &Value) {
        let (before, after) = (old, new);
        for keyword in keys(before, after) {
            let (old, new) = (&before[keyword], &after[keyword]);
            match keyword {
                _ if old == new => {}
                "description" => {}
                "properties" => self.compare_properties(path, old, new),
                "items" | "additionalProperties" if old.is_object() && new.is_object() => {
                    self.compare(&format!("{path}[]"), old, new)
                }
                _ if path.is_empty() => _ = self.changed.insert("the object".into()),
                _ => _ = self.changed.insert(path.into()),
            }
        }
    }

    fn compare_properties(&mut self, parent: &str, old: &Value, new: &Value) {
        for name in keys(old, new) {
            let path = format!("{parent}.{name}")
                .trim_start_matches('.')
                .to_owned();
            match (&old[name], &new[name]) {
                (Value::Null, _) => _ = self.added.insert(path),
                (_, Value::Null) => _ = self.removed.insert(path),
                (old, new) => self.compare(&path, old, new),
            }
        }
    }

    /// One line, and another if fields are removed. They stand for this many `differences`.
    pub fn lines(&self, differences: usize) -> Vec<String> {
        let mut line = "~ schema".to_owned();
        if !self.versions.is_empty() {
            line += &format!(" of {}", self.versions.join(", "));
        }
        line += &format!(" ({})", counted(differences, "difference"));
        let mut effects = Vec::new();
        for (verb, fields) in [("adds", &self.added), ("changes", &self.changed)] {
            if !fields.is_empty() {
                effects.push(format!("{verb} {}", named(fields, MOST_NAMED)));
            }
        }
        let has_same_versions = !self.versions.iter().any(|name| name.ends_with(')'));
        if effects.is_empty() && self.removed.is_empty() && has_same_versions {
            effects.push("only descriptions".into());
        }
        if !effects.is_empty() {
            line += &format!(": {}", effects.join("; "));
        }
        let mut lines = vec![line];
        if !self.removed.is_empty() {
            let removed = named(&self.removed, MOST_REMOVED);
            lines.push(format!("- schema: removes {removed}"));
        }
        lines
    }
}

fn schema_of<'a>(crd: &'a Value, version: &str) -> &'a Value {
    let mut versions = crd.items("/spec/versions").iter();
    let found = versions.find(|entry| entry["name"] == version);
    found.map_or(&Value::Null, |entry| &entry["schema"]["openAPIV3Schema"])
}

fn named(fields: &BTreeSet<String>, most: usize) -> String {
    let names: Vec<String> = fields.iter().take(most).map(|it| mask::key(it)).collect();
    match fields.len() - names.len() {
        0 => names.join(", "),
        rest => format!("{} and {rest} more", names.join(", ")),
    }
}

//! A field-level account of how two states of an object differ.

mod fields;
mod hunks;
mod replaced;
mod schema;
#[cfg(test)]
mod tests;
mod wording;

use serde_json::Value;

use super::fields::SERVER_METADATA;
use super::last_applied::LAST_APPLIED;
use super::{Fields, FieldsMut, builtin, mask};
use fields::{FieldChange, keys};
use schema::SchemaChange;
pub use wording::Verbosity;

pub fn is_same(before: &Value, after: &Value) -> bool {
    let same_but = |before: &Value, after: &Value, ignored: &[&str]| {
        keys(before, after)
            .into_iter()
            .all(|key| ignored.contains(&key) || before[key] == after[key])
    };
    same_but(before, after, &["metadata", "status"])
        && same_but(&before["metadata"], &after["metadata"], &SERVER_METADATA)
        && !has_written_status(before, after)
}

/// With no status subresource, the status is a field like any other, and a change to it raises the generation.
fn has_written_status(before: &Value, after: &Value) -> bool {
    before["status"] != after["status"]
        && before["metadata"]["generation"] != after["metadata"]["generation"]
        && before["spec"] == after["spec"]
        && !builtin::is_group(after.group())
}

/// The fields that differ. They become text as late as possible, when the most secret values are known.
#[derive(Clone, Debug, Default)]
pub struct Diff {
    fields: Vec<FieldChange>,
    /// Of a CRD.
    schema: Option<Box<SchemaChange>>,
}

impl Diff {
    /// Also learns the values that secrets take the place of, so that they are masked wherever else they are.
    pub fn between(before: &Value, after: &Value) -> Self {
        let (mut before, mut after) = (before.clone(), after.clone());
        mask::mask_both(&mut before, &mut after);
        let shows_status = has_written_status(&before, &after);
        for state in [&mut before, &mut after] {
            state
                .map_at(&[])
                .retain(|key, _| key != "status" || shows_status);
            state.remove_at(&["metadata", "annotations", LAST_APPLIED]);
            state.map_at(&["metadata", "annotations"]);
            state
                .map_at(&["metadata"])
                .retain(|key, _| !SERVER_METADATA.contains(&key.as_str()));
        }
        let mut fields = fields::between(&before, &after);
        replaced::learn(&fields);
        if fields.is_empty() {
            fields.push(FieldChange::OnlyRecords);
        }
        let mut schema = None;
        if after.is_crd() {
            schema = Some(Box::new(SchemaChange::between(&before, &after)));
        }
        Self { fields, schema }
    }

    pub fn reaches_beyond_metadata(&self) -> bool {
        let mut paths = self.fields.iter().filter_map(FieldChange::path);
        paths.any(|path| !path.starts_with("metadata."))
    }

    /// The paths of the values that are given anew.
    pub fn written_paths(&self) -> impl Iterator<Item = &str> {
        self.fields.iter().filter_map(|entry| match entry {
            FieldChange::Field { path, after, .. } if !after.is_null() => Some(path.as_str()),
            _ => None,
        })
    }

    /// A line per field, masked. The changed lines of a multi-line value follow their field's, indented.
    pub fn lines(&self, verbosity: Verbosity) -> Vec<String> {
        let summarised = match verbosity {
            Verbosity::Brief => self.schema.as_ref(),
            _ => None,
        };
        let (mut lines, mut in_schema) = (Vec::new(), 0);
        for field in &self.fields {
            if summarised.is_some() && field.path().is_some_and(schema::covers) {
                in_schema += 1;
            } else {
                lines.extend(wording::lines(field, verbosity));
            }
        }
        if let Some(schema) = summarised
            && in_schema > 0
        {
            lines.extend(schema.lines(in_schema));
        }
        lines
    }
}

//! What steps did, or would do, and the change report that tells it as JSON.

use anyhow::Result;
use serde::Serialize;
use serde_json::Value;

use crate::error::Problem;
use crate::object::diff::Verbosity;
use crate::object::{Action, Change, Fields, Kept, ObjectId, mask, secrets};

#[derive(Default)]
pub struct Outcome {
    pub changes: Vec<Change>,
    pub kept: Vec<Kept>,
    /// No cluster could be asked.
    pub is_approximate: bool,
    /// What `render` prints.
    pub rendered: Vec<Value>,
}

impl Outcome {
    pub(super) fn add(&mut self, step: Self) {
        self.changes.extend(step.changes);
        self.kept.extend(step.kept);
        self.is_approximate |= step.is_approximate;
        self.rendered.extend(step.rendered);
    }

    /// True also when it might, for all that is known.
    pub fn changes_anything(&self) -> bool {
        self.is_approximate || self.changes.iter().any(Change::is_a_difference)
    }

    pub fn to_json(&self, warnings: &[Problem]) -> Result<Vec<u8>> {
        json(&self.changes, &self.kept, warnings, self.is_approximate)
    }
}

#[derive(Serialize)]
struct ChangeReport<'a> {
    approximate: bool,
    changes: Vec<ChangeEntry<'a>>,
    kept: Vec<KeptEntry<'a>>,
    warnings: Vec<Problem>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct ChangeEntry<'a> {
    action: Action,
    api_version: &'a str,
    kind: &'a str,
    namespace: &'a str,
    name: &'a str,
    verified: bool,
    derived_from: Option<&'a str>,
    diff: String,
    along: Vec<AlongEntry<'a>>,
    #[serde(serialize_with = "masked")]
    object: &'a Value,
}

#[derive(Serialize)]
struct AlongEntry<'a> {
    group: &'a str,
    kind: &'a str,
    namespace: &'a str,
    name: &'a str,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct KeptEntry<'a> {
    api_version: &'a str,
    kind: &'a str,
    namespace: &'a str,
    name: &'a str,
    reason: String,
}

fn masked<S: serde::Serializer>(object: &&Value, serializer: S) -> Result<S::Ok, S::Error> {
    mask::masked(object).serialize(serializer)
}

pub fn json<'a>(
    changes: impl IntoIterator<Item = &'a Change>,
    kept: impl IntoIterator<Item = &'a Kept>,
    warnings: &[Problem],
    approximate: bool,
) -> Result<Vec<u8>> {
    let report = ChangeReport {
        approximate,
        changes: changes.into_iter().map(change_entry).collect(),
        kept: kept.into_iter().map(kept_entry).collect(),
        warnings: warnings.iter().map(masked_warning).collect(),
    };
    let mut text = serde_json::to_vec_pretty(&report)?;
    text.push(b'\n');
    Ok(text)
}

fn change_entry(change: &Change) -> ChangeEntry<'_> {
    let along = change.along.iter();
    ChangeEntry {
        action: change.action,
        api_version: change.object.api_version(),
        kind: &change.id.kind,
        namespace: &change.id.namespace,
        name: &change.id.name,
        verified: change.verified,
        derived_from: change.derived_from.as_deref(),
        diff: change.diff.lines(Verbosity::Full).join("\n"),
        along: along
            .map(
                |ObjectId {
                     group,
                     kind,
                     namespace,
                     name,
                 }| AlongEntry {
                    group,
                    kind,
                    namespace,
                    name,
                },
            )
            .collect(),
        object: &change.object,
    }
}

fn kept_entry(
    Kept {
        api_version,
        id,
        reason,
    }: &Kept,
) -> KeptEntry<'_> {
    KeptEntry {
        api_version,
        kind: &id.kind,
        namespace: &id.namespace,
        name: &id.name,
        reason: secrets::mask(reason),
    }
}

pub(super) fn masked_warning(warning: &Problem) -> Problem {
    Problem {
        message: secrets::mask(&warning.message),
        hints: warning
            .hints
            .iter()
            .map(|hint| secrets::mask(hint))
            .collect(),
    }
}

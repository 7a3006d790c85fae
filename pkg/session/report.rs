//! The one place where changes are put into words or JSON.

use std::fmt::Write;

use anyhow::Result;
use serde::Serialize;
use serde_json::Value;

use crate::engine::{Action, Change, Kept};
use crate::object::{Fields, ObjectId, mask};
use crate::secrets;
use crate::ui;
use crate::words::counted;

#[derive(Clone, Copy)]
pub enum Tense {
    Past,
    Future,
}

const ACTIONS: [Action; 5] = [
    Action::Create,
    Action::Update,
    Action::Replace,
    Action::Delete,
    Action::Unchanged,
];

fn word(action: Action, tense: Tense) -> &'static str {
    let [past, future] = match action {
        Action::Create => ["created", "to create"],
        Action::Update => ["configured", "to update"],
        Action::Replace => ["replaced", "to replace"],
        Action::Delete => ["deleted", "to delete"],
        Action::Unchanged => ["unchanged", "unchanged"],
    };
    if let Tense::Past = tense {
        past
    } else {
        future
    }
}

/// A line in kubectl's words. `deleted` is the word for a deletion.
pub fn print_done(change: &Change, deleted: &str) {
    let word = if change.action == Action::Delete {
        deleted
    } else {
        word(change.action, Tense::Past)
    };
    // Output that cannot be written must not stop a step halfway; the summary reports it.
    let along = along(change).map_or(String::new(), |names| format!("  with {names}\n"));
    let _ = ui::data(format!("{} {word}\n{along}", change.id));
}

/// What the server deletes along with an object. The first are the irreplaceable ones, and claims are never cut.
fn along(change: &Change) -> Option<String> {
    const MOST: usize = 20;
    let home = if change.object.is("", "Namespace") {
        &change.id.name
    } else {
        &change.id.namespace
    };
    let name = |id: &ObjectId| {
        if id.namespace == *home {
            id.to_string()
        } else {
            id.qualified()
        }
    };
    let volumes = change
        .along
        .iter()
        .rposition(|id| id.kind.starts_with("PersistentVolume"))
        .map_or(0, |last| last + 1);
    let (named, rest) = change
        .along
        .split_at(change.along.len().min(volumes.max(MOST)));
    let more = if rest.is_empty() {
        String::new()
    } else {
        format!(" and {} more", rest.len())
    };
    (!named.is_empty()).then(|| named.iter().map(name).collect::<Vec<_>>().join(", ") + &more)
}

pub fn summary(changes: &[Change], tense: Tense) -> String {
    let count = |action: Action| {
        changes
            .iter()
            .filter(|change| change.action == action)
            .count()
    };
    let parts: Vec<String> = ACTIONS
        .into_iter()
        .filter(|action| count(*action) > 0)
        .map(|action| format!("{} {}", count(action), word(action, tense)))
        .collect();
    if parts.is_empty() {
        "nothing to change".into()
    } else {
        format!("{}: {}", counted(changes.len(), "object"), parts.join(", "))
    }
}

/// A plan that asked no cluster cannot tell that nothing would change.
pub fn plan_summary(changes: &[Change], is_approximate: bool) -> String {
    if is_approximate && changes.is_empty() {
        "not known without the cluster".into()
    } else {
        summary(changes, Tense::Future)
    }
}

pub fn plan_lines(changes: &[Change]) -> String {
    let mut text = String::new();
    for change in changes {
        let verb = word(change.action, Tense::Future).trim_start_matches("to ");
        let source = change
            .derived_from
            .as_ref()
            .map_or(String::new(), |cluster| format!(", for {cluster}"));
        let caveat = if change.verified {
            ""
        } else {
            " (not verified by the server)"
        };
        let _ = writeln!(text, "{verb:<9} {}{source}{caveat}", change.id.qualified());
        along(change)
            .into_iter()
            .for_each(|names| _ = writeln!(text, "            with {names}"));
        change
            .diff
            .lines()
            .for_each(|line| _ = writeln!(text, "            {line}"));
    }
    text
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Entry<'a> {
    action: Action,
    api_version: &'a str,
    kind: &'a str,
    namespace: &'a str,
    name: &'a str,
    verified: bool,
    derived_from: Option<&'a str>,
    diff: String,
    along: Vec<Reference<'a>>,
    #[serde(serialize_with = "masked")]
    object: &'a Value,
}

#[derive(Serialize)]
struct Reference<'a> {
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

/// The change report.
pub fn json(changes: &[Change], kept: &[Kept], approximate: bool) -> Result<Vec<u8>> {
    #[derive(Serialize)]
    struct Report<'a> {
        approximate: bool,
        changes: Vec<Entry<'a>>,
        kept: Vec<KeptEntry<'a>>,
    }
    let changes = changes.iter().map(|change| Entry {
        action: change.action,
        api_version: change.object.api_version(),
        kind: &change.id.kind,
        namespace: &change.id.namespace,
        name: &change.id.name,
        verified: change.verified,
        derived_from: change.derived_from.as_deref(),
        diff: change.diff.lines().collect::<Vec<_>>().join("\n"),
        along: (change.along.iter())
            .map(
                |ObjectId {
                     group,
                     kind,
                     namespace,
                     name,
                 }| Reference {
                    group,
                    kind,
                    namespace,
                    name,
                },
            )
            .collect(),
        object: &change.object,
    });
    let kept = kept.iter().map(
        |Kept {
             api_version,
             id,
             reason,
         }| KeptEntry {
            api_version,
            kind: &id.kind,
            namespace: &id.namespace,
            name: &id.name,
            reason: secrets::mask(reason),
        },
    );
    let mut text = serde_json::to_vec_pretty(&Report {
        approximate,
        changes: changes.collect(),
        kept: kept.collect(),
    })?;
    text.push(b'\n');
    Ok(text)
}

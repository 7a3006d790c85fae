//! Changes, put into words.

use crate::object::{Action, Change, Fields, ObjectId};
use crate::words::counted;

#[derive(Clone, Copy)]
pub enum Tense {
    Past,
    Future,
}

const ACTIONS: [Action; 6] = [
    Action::Create,
    Action::Update,
    Action::Replace,
    Action::Rerun,
    Action::Delete,
    Action::Unchanged,
];

pub fn word(action: Action, tense: Tense) -> &'static str {
    let [past, future] = match action {
        Action::Create => ["created", "to create"],
        Action::Update => ["configured", "to update"],
        Action::Replace => ["replaced", "to replace"],
        Action::Rerun => ["rerun", "to rerun"],
        Action::Delete => ["deleted", "to delete"],
        Action::Unchanged => ["unchanged", "unchanged"],
    };
    if let Tense::Past = tense {
        past
    } else {
        future
    }
}

/// A line in kubectl's words.
pub fn done(change: &Change, is_pruning: bool) -> String {
    let word = if change.action == Action::Delete && is_pruning {
        "pruned"
    } else {
        word(change.action, Tense::Past)
    };
    let along = along(change).map_or(String::new(), |names| format!("  with {names}\n"));
    format!("{} {word}\n{along}", change.id)
}

/// What the server deletes along with an object. The first are the irreplaceable ones, and claims are never cut.
pub fn along(change: &Change) -> Option<String> {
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

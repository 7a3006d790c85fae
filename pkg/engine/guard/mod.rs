//! The one check that every deletion passes: what the server would take along, and whether that may go.

mod cascade;
mod node;
mod survey;
#[cfg(test)]
mod tests;
mod verdict;

use std::collections::HashSet;

use anyhow::Result;
use serde_json::{Value, json};

use super::view::ClusterView;
use crate::object::{Fields, ObjectId};
use verdict::Case;

pub use survey::{Survey, Territory, survey};
pub use verdict::{Decision, Fallout, Intent};

/// On whose behalf objects are deleted.
#[derive(Clone, Copy, Default)]
pub struct Interests<'a> {
    /// The id of the step's set.
    pub set: Option<&'a str>,
    /// What the step still wants, whether or not it exists yet.
    pub wanted: &'a [ObjectId],
}

/// A verdict for each live object. Writes nothing.
pub async fn judge(
    view: ClusterView<'_>,
    doomed: &[(&Value, Intent)],
    interests: Interests<'_>,
) -> Result<Vec<Decision>> {
    let ids: Vec<_> = doomed.iter().map(|(live, _)| live.id()).collect();
    let surroundings = survey(view, &Territory::of(&ids)).await?;
    Ok(judge_among(view, surroundings, doomed, interests))
}

/// As [`judge`], with their territory just surveyed.
pub fn judge_among(
    view: ClusterView<'_>,
    surroundings: Survey,
    doomed: &[(&Value, Intent)],
    interests: Interests<'_>,
) -> Vec<Decision> {
    if doomed.is_empty() {
        return Vec::new();
    }
    let mut nodes = surroundings.nodes;
    let uids: HashSet<&str> = doomed.iter().map(|(live, _)| live.uid()).collect();
    nodes.retain(|node| !uids.contains(node.uid.as_str()));
    let roots = doomed.iter().map(|(live, _)| survey::node_of(view, live));
    nodes.splice(..0, roots);
    let mut case = Case {
        nodes,
        intents: doomed.iter().map(|(_, intent)| *intent).collect(),
        gaps: surroundings.gaps,
        set: interests.set,
        set_names: surroundings.set_names,
        wanted: interests.wanted.iter().collect(),
    };
    // A Namespace or CRD holds these too, though a dry run has not made them or the account cannot list them.
    let seen: HashSet<&ObjectId> = case.nodes.iter().map(|node| &node.id).collect();
    let unseen = interests.wanted.iter().filter(|id| !seen.contains(id));
    let unseen: Vec<_> = unseen
        .map(|id| survey::node_of(view, &outline(id)))
        .collect();
    case.nodes.extend(unseen);
    case.decide()
}

fn outline(id: &ObjectId) -> Value {
    let metadata = json!({"namespace": id.namespace, "name": id.name});
    json!({"apiVersion": format!("{}/", id.group), "kind": id.kind, "metadata": metadata})
}

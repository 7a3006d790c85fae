//! The one check that every deletion passes: what the server would take along, and whether that may go.

mod cascade;
mod node;
mod survey;
#[cfg(test)]
mod tests;
mod verdict;

use std::collections::HashSet;

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::view::ClusterView;
use crate::client::{ApiError, Kinds};
use crate::event::Activity;
use crate::object::ObjectId;
use verdict::Case;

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
    let kinds = view.connected()?.deletable_kinds().await;
    judge_among(view, kinds, doomed, interests).await
}

/// As [`judge`], with the cluster's kinds just asked for.
pub async fn judge_among(
    view: ClusterView<'_>,
    kinds: Result<Kinds, ApiError>,
    doomed: &[(&Value, Intent)],
    interests: Interests<'_>,
) -> Result<Vec<Decision>> {
    if doomed.is_empty() {
        return Ok(Vec::new());
    }
    let _activity = Activity::start("finding what a deletion would take along");
    let mut case = Case {
        nodes: doomed
            .iter()
            .map(|(live, _)| survey::node_of(view, live))
            .collect(),
        intents: doomed.iter().map(|(_, intent)| *intent).collect(),
        set: interests.set,
        wanted: interests.wanted.iter().collect(),
        ..Case::default()
    };
    let kinds = kinds.context("cannot list the cluster's kinds")?;
    survey::survey(view, kinds, &mut case).await?;
    // A Namespace or CRD holds these too, though a dry run has not made them or the account cannot list them.
    let seen: HashSet<&ObjectId> = case.nodes.iter().map(|node| &node.id).collect();
    let unseen = interests.wanted.iter().filter(|id| !seen.contains(id));
    let unseen: Vec<_> = unseen
        .map(|id| survey::node_of(view, &outline(id)))
        .collect();
    case.nodes.extend(unseen);
    Ok(case.decide())
}

fn outline(id: &ObjectId) -> Value {
    let metadata = json!({"namespace": id.namespace, "name": id.name});
    json!({"apiVersion": format!("{}/", id.group), "kind": id.kind, "metadata": metadata})
}

//! Waiting until controllers have written their answers to the pause. Some save there what the target needs, as Metal3
//! does with each host's status.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Result, ensure};

use super::graph::GraphNode;
use super::move_set::MoveSet;
use super::survey::MoveSource;
use super::{listed, movable};
use crate::error::Problem;
use crate::event::Activity;
use crate::object::{Fields, ObjectId};

/// How long nothing may change.
const ROUND: Duration = Duration::from_secs(2);
/// A controller that has not seen the pause after this many rounds may not be running.
const ROUNDS_FOR_ANSWERS: usize = 5;
/// An object that changes in this many rounds is not answering the pause, but ignoring it.
const MOST_CHANGES: usize = 5;

/// Reads the paused source, once it is quiet.
pub async fn wait(survey: &MoveSource<'_>) -> Result<MoveSet> {
    let mut move_set = movable::wait_until_released(survey).await?;
    let _activity = Activity::start("waiting for the source to be quiet");
    let (deadline, mut rounds) = (survey.scope.timeout.start(), 0);
    let mut changes: BTreeMap<ObjectId, usize> = BTreeMap::new();
    loop {
        tokio::time::sleep(ROUND).await;
        rounds += 1;
        let earlier = std::mem::replace(&mut move_set, movable::wait_until_released(survey).await?);
        let changed = move_set.changed_since(&earlier);
        let is_patient = rounds < ROUNDS_FOR_ANSWERS && !deadline.has_passed();
        if changed.is_empty() && !(is_patient && awaits_a_controller(&move_set)) {
            return Ok(move_set);
        }
        changed
            .iter()
            .for_each(|id| *changes.entry(id.clone()).or_default() += 1);
        ensure!(!deadline.has_passed() && changes.values().all(|count| *count < MOST_CHANGES) || changed.is_empty(), Problem::new(format!("the source keeps changing although it is paused:{}", listed(&changed.iter().map(ObjectId::qualified).collect::<Vec<_>>()))).hint("suspend whatever writes to these, such as a GitOps controller; `timeout` bounds the wait"));
    }
}

/// Controllers that keep the v1beta2 contract tell by a condition whether they have seen the pause.
fn awaits_a_controller(move_set: &MoveSet) -> bool {
    let parts = move_set
        .graph
        .hierarchy(&move_set.graph.select(GraphNode::is_cluster) & &move_set.members);
    move_set.graph.each(&parts).any(|node| {
        node.condition("Paused")
            .is_some_and(|paused| paused["status"] == "False")
    })
}

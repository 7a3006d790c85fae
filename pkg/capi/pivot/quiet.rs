//! Waiting until controllers have written their answers to the pause. Some save there what the target needs, as Metal3
//! does with each host's status.

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::time::Duration;

use anyhow::{Result, bail};

use super::graph::GraphNode;
use super::movable;
use super::move_set::MoveSet;
use super::source::MoveSource;
use super::wording::listed;
use crate::error::Problem;
use crate::event::Activity;
use crate::object::{Condition, ObjectId};
use crate::retry::{every, poll_until};
use crate::settings::Timeout;

/// How long nothing may change.
const ROUND: Duration = Duration::from_secs(2);
/// A controller that has not seen the pause after this many rounds may not be running.
const ROUNDS_FOR_ANSWERS: usize = 5;
/// An object that changes in this many rounds is not answering the pause, but ignoring it.
const MOST_CHANGES: usize = 5;

/// Reads the paused source, once it is quiet.
pub async fn wait(source: &MoveSource<'_>) -> Result<MoveSet> {
    let mut move_set = movable::wait_until_released(source).await?;
    let _activity = Activity::start("waiting for the source to be quiet");
    let (deadline, mut rounds) = (source.scope.timeout.start(), 0);
    let mut changes: BTreeMap<ObjectId, usize> = BTreeMap::new();
    let compare = async || {
        let now = movable::wait_until_released(source).await?;
        let changed = now.changed_since(&move_set);
        move_set = now;
        rounds += 1;
        if changed.is_empty() {
            let is_patient = rounds < ROUNDS_FOR_ANSWERS && !deadline.has_passed();
            if is_patient && awaits_a_controller(&move_set) {
                return Ok(ControlFlow::Continue(()));
            }
            return Ok(ControlFlow::Break(()));
        }
        for id in &changed {
            *changes.entry(id.clone()).or_default() += 1;
        }
        if deadline.has_passed() || changes.values().any(|count| *count >= MOST_CHANGES) {
            bail!(keeps_changing(&changed));
        }
        Ok(ControlFlow::Continue(()))
    };
    tokio::time::sleep(ROUND).await;
    // A round that the deadline had cut short would prove nothing, so the poll itself has none.
    _ = poll_until(Timeout::NONE.start(), every(ROUND), compare).await?;
    Ok(move_set)
}

fn keeps_changing(changed: &[ObjectId]) -> Problem {
    let names: Vec<String> = changed.iter().map(ObjectId::qualified).collect();
    Problem::new(format!(
        "the source keeps changing although it is paused:{}",
        listed(&names)
    ))
    .hint(
        "suspend whatever writes to these, such as a GitOps controller; `timeout` bounds the wait",
    )
}

/// Controllers that keep the v1beta2 contract tell by a condition whether they have seen the pause.
fn awaits_a_controller(move_set: &MoveSet) -> bool {
    let parts = move_set.graph.hierarchy(move_set.cluster_members());
    let is_unaware = |node: &GraphNode| {
        Condition::find(&node.object, "Paused").is_some_and(|paused| paused.is_false())
    };
    move_set.graph.each(&parts).any(is_unaware)
}

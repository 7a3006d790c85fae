//! Waiting until controllers have written their answers to the pause. Some save there what the target needs, as Metal3
//! does with each host's status.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Result, ensure};

use super::cargo::Cargo;
use super::graph::Node;
use super::survey::Survey;
use super::{listed, movable};
use crate::console::Activity;
use crate::manifest::{Fields, ObjectId};

/// How long nothing may change.
const ROUND: Duration = Duration::from_secs(2);
/// A controller that has not seen the pause after this many rounds may not be running.
const ROUNDS_FOR_ANSWERS: usize = 5;
/// An object that changes in this many rounds is not answering the pause, but ignoring it.
const MOST_CHANGES: usize = 5;

/// Reads the paused source, once it is quiet.
pub async fn wait(survey: &Survey<'_>) -> Result<Cargo> {
    let mut cargo = movable::wait_until_released(survey).await?;
    let _activity = Activity::start("waiting for the source to be quiet");
    let (deadline, mut rounds) = (survey.scope.timeout.start(), 0);
    let mut changes: BTreeMap<ObjectId, usize> = BTreeMap::new();
    loop {
        tokio::time::sleep(ROUND).await;
        rounds += 1;
        let earlier = std::mem::replace(&mut cargo, movable::wait_until_released(survey).await?);
        let changed = cargo.changed_since(&earlier);
        let is_patient = rounds < ROUNDS_FOR_ANSWERS && !deadline.has_passed();
        if changed.is_empty() && !(is_patient && awaits_a_controller(&cargo)) {
            return Ok(cargo);
        }
        changed.iter().for_each(|id| *changes.entry(id.clone()).or_default() += 1);
        ensure!(
            !deadline.has_passed() && changes.values().all(|count| *count < MOST_CHANGES) || changed.is_empty(),
            "the source keeps changing although it is paused:{}\n\
             hint: suspend whatever writes to these, such as a GitOps controller; `timeout` bounds the wait",
            listed(&changed.iter().map(ObjectId::qualified).collect::<Vec<_>>())
        );
    }
}

/// Controllers that keep the v1beta2 contract tell by a condition whether they have seen the pause.
fn awaits_a_controller(cargo: &Cargo) -> bool {
    let parts = cargo.graph.hierarchy(&cargo.graph.select(Node::is_cluster) & &cargo.members);
    cargo.graph.each(&parts).any(|node| node.condition("Paused").is_some_and(|paused| paused["status"] == "False"))
}

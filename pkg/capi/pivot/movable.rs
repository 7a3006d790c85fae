//! Whether the source can be copied, and waiting until it can.

use std::ops::ControlFlow;
use std::time::Duration;

use anyhow::{Result, bail, ensure};

use super::graph::GraphNode;
use super::move_set::MoveSet;
use super::source::MoveSource;
use super::wording::listed;
use super::{marks, pause};
use crate::capi::api::GROUP;
use crate::error::Problem;
use crate::event::Activity;
use crate::object::{Condition, Fields};
use crate::retry::{backoff, poll_until};

const BLOCK_MOVE: &str = "clusterctl.cluster.x-k8s.io/block-move";
const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);

/// A Cluster that is still arriving has its other half elsewhere.
pub fn check_has_arrived(move_set: &MoveSet) -> Result<()> {
    let is_arriving =
        |node: &&GraphNode| node.annotation(marks::ARRIVING).is_some() && pause::is_paused(node);
    let arriving = move_set.clusters().filter(is_arriving);
    let arriving: Vec<String> = arriving.map(|node| node.id().qualified()).collect();
    ensure!(
        arriving.is_empty(),
        Problem::new(format!(
            "a move or import into the source has not finished for:{}",
            listed(&arriving)
        ))
        .hint("run that again first")
    );
    Ok(())
}

/// Fails if waiting cannot clear an obstacle.
pub fn check_can_settle(move_set: &MoveSet) -> Result<()> {
    let graph = &move_set.graph;
    for index in move_set.cluster_members() {
        let cluster = &graph.nodes[index];
        let name = cluster.id();
        ensure!(
            !cluster.is_terminating(),
            Problem::new(format!("{name} is being deleted"))
                .hint("wait until it is gone, or name the others in `clusters`")
        );
        if !pause::is_paused(cluster) {
            continue;
        }
        for part in graph.each(&graph.hierarchy([index])) {
            if let Some(reason) = obstacle(part) {
                let id = part.id();
                let message =
                    format!("{id} {reason}, which will not change while {name} is paused");
                bail!(Problem::new(message).hint("set its `spec.paused` to false"));
            }
        }
    }
    Ok(())
}

/// Status does not travel, and controllers can rebuild it only for what is fully provisioned.
pub fn obstacles(move_set: &MoveSet) -> Vec<String> {
    move_set
        .nodes()
        .filter_map(|node| Some(format!("{} {}", node.id(), obstacle(node)?)))
        .collect()
}

fn obstacle(node: &GraphNode) -> Option<&'static str> {
    let status = &node.object["status"];
    let is_provisioned = status["initialization"]["infrastructureProvisioned"] == true
        || status["infrastructureReady"] == true;
    let is_initialized = status["initialization"]["controlPlaneInitialized"] == true
        || Condition::find(&node.object, "ControlPlaneInitialized")
            .is_some_and(|condition| condition.is_true());
    if node.is_terminating() {
        Some("is being deleted")
    } else if node.is_cluster() && !is_provisioned {
        Some("has no provisioned infrastructure")
    } else if node.is_cluster() && !is_initialized {
        Some("has no initialized control plane")
    } else if node.is(GROUP, "Machine") && status["nodeRef"].is_null() {
        Some("has no Node")
    } else {
        None
    }
}

pub async fn wait_until_provisioned(source: &MoveSource<'_>, move_set: MoveSet) -> Result<MoveSet> {
    let judge = |move_set: &MoveSet| {
        check_can_settle(move_set)?;
        Ok(obstacles(move_set))
    };
    wait(source, move_set, "the source to be provisioned", judge).await
}

/// Reads the paused source, once its providers have let go of it.
pub async fn wait_until_released(source: &MoveSource<'_>) -> Result<MoveSet> {
    let move_set = source.read().await?;
    wait(source, move_set, "providers to allow the move", blocks).await
}

/// What providers hold back in a paused source. Fails if someone has worked against the pause.
fn blocks(move_set: &MoveSet) -> Result<Vec<String>> {
    let (mut late, mut blocks) = (Vec::new(), Vec::new());
    for node in move_set.nodes() {
        if node.is_terminating() || (node.is_cluster() && !pause::is_paused(node)) {
            late.push(node.id().to_string());
        }
        if node.annotation(BLOCK_MOVE).is_some() {
            blocks.push(format!("{} has the annotation `{BLOCK_MOVE}`", node.id()));
        }
    }
    if late.is_empty() {
        return Ok(blocks);
    }
    let late = listed(&late);
    let message =
        format!("while the source was paused, someone created, unpaused or began to delete:{late}");
    let hint = "suspend whatever manages these, such as a GitOps controller, and run this again";
    bail!(Problem::new(message).hint(hint))
}

/// Polls, since what there is to watch changes as Machines come and go. `judge` gives the reasons to go on waiting.
async fn wait(
    source: &MoveSource<'_>,
    move_set: MoveSet,
    goal: &str,
    judge: impl Fn(&MoveSet) -> Result<Vec<String>>,
) -> Result<MoveSet> {
    let timeout = source.scope.timeout;
    let activity = Activity::start(format_args!("waiting for {goal}"));
    let mut already_read = Some(move_set);
    let check = async || {
        let move_set = match already_read.take() {
            Some(move_set) => move_set,
            None => source.read().await?,
        };
        let reasons = judge(&move_set)?;
        let Some(first) = reasons.first() else {
            return Ok(ControlFlow::Break(move_set));
        };
        activity.update(format_args!("waiting for {goal}: {first}"));
        Ok(ControlFlow::Continue(reasons))
    };
    match poll_until(timeout.start(), backoff(FIRST_PAUSE, LONGEST_PAUSE), check).await? {
        Ok(move_set) => Ok(move_set),
        Err(reasons) => {
            let message = format!(
                "timed out after {timeout} waiting for {goal}:{}",
                listed(&reasons)
            );
            bail!(Problem::new(message).hint("`timeout` sets how long to wait"))
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::super::graph::Collection;
    use super::*;
    use crate::client::ApiResource;

    #[test]
    fn a_v1beta1_cluster_is_judged_by_its_own_status_fields() {
        let resource = ApiResource::new("cluster.x-k8s.io/v1beta1", "Cluster", "clusters", true);
        let judge = |status: Value| {
            let object =
                json!({"apiVersion": resource.api_version, "kind": "Cluster", "status": status});
            obstacle(&GraphNode {
                collection: Collection::new(&resource, "a"),
                object,
            })
        };
        let ready = |initialized: &str| json!({"infrastructureReady": true, "conditions": [{"type": "ControlPlaneInitialized", "status": initialized}]});
        assert_eq!(
            judge(json!({"infrastructureReady": false})),
            Some("has no provisioned infrastructure")
        );
        assert_eq!(
            judge(ready("False")),
            Some("has no initialized control plane")
        );
        assert_eq!(judge(ready("True")), None);
    }
}

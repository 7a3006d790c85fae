//! Waiting until the source can be copied.

use std::time::Duration;

use anyhow::{Result, bail, ensure};

use super::graph::GraphNode;
use super::move_set::MoveSet;
use super::survey::MoveSource;
use super::{GROUP, listed, pause};
use crate::error::Problem;
use crate::event::Activity;
use crate::object::Fields;

const BLOCK_MOVE: &str = "clusterctl.cluster.x-k8s.io/block-move";
const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);

pub async fn read(survey: &MoveSource<'_>) -> Result<MoveSet> {
    let (graph, neighbours) = futures::try_join!(survey.read(), survey.neighbours())?;
    Ok(MoveSet::choose(survey, graph, &neighbours))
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
        || node
            .condition("ControlPlaneInitialized")
            .is_some_and(|condition| condition["status"] == "True");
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

pub async fn wait_until_provisioned(survey: &MoveSource<'_>, move_set: MoveSet) -> Result<MoveSet> {
    wait(
        survey,
        move_set,
        "the source to be provisioned",
        |move_set| {
            for index in move_set
                .graph
                .select(GraphNode::is_cluster)
                .intersection(&move_set.members)
            {
                let cluster = &move_set.graph.nodes[*index];
                ensure!(
                    !cluster.is_terminating(),
                    Problem::new(format!("{} is being deleted", cluster.id()))
                        .hint("wait until it is gone, or name the others in `clusters`")
                );
                let parts = if pause::is_paused(cluster) {
                    move_set.graph.hierarchy([*index])
                } else {
                    Default::default()
                };
                if let Some((node, reason)) = move_set
                    .graph
                    .each(&parts)
                    .find_map(|node| Some((node, obstacle(node)?)))
                {
                    bail!(
                        Problem::new(format!(
                            "{} {reason}, which will not change while {} is paused",
                            node.id(),
                            cluster.id()
                        ))
                        .hint("set its `spec.paused` to false")
                    );
                }
            }
            Ok(obstacles(move_set))
        },
    )
    .await
}

/// Reads the paused source, once its providers have let go of it.
pub async fn wait_until_released(survey: &MoveSource<'_>) -> Result<MoveSet> {
    wait(survey, read(survey).await?, "providers to allow the move", |move_set| {
        let late = move_set.nodes().filter(|node| node.is_terminating() || (node.is_cluster() && !pause::is_paused(node)));
        let late: Vec<String> = late.map(|node| node.id().to_string()).collect();
        ensure!(late.is_empty(), Problem::new(format!("while the source was paused, someone created, unpaused or began to delete:{}", listed(&late))).hint("suspend whatever manages these, such as a GitOps controller, and run this again"));
        let blocking = move_set.nodes().filter(|node| node.annotation(BLOCK_MOVE).is_some());
        Ok(blocking.map(|node| format!("{} has the annotation `{BLOCK_MOVE}`", node.id())).collect())
    })
    .await
}

/// Polls, since what there is to watch changes as Machines come and go.
async fn wait(
    survey: &MoveSource<'_>,
    mut move_set: MoveSet,
    goal: &str,
    judge: impl Fn(&MoveSet) -> Result<Vec<String>>,
) -> Result<MoveSet> {
    let (deadline, mut pause) = (survey.scope.timeout.start(), FIRST_PAUSE);
    let activity = Activity::start(format_args!("waiting for {goal}"));
    loop {
        let reasons = judge(&move_set)?;
        let Some(first) = reasons.first() else {
            return Ok(move_set);
        };
        activity.update(format_args!("waiting for {goal}: {first}"));
        ensure!(
            deadline.pause(pause).await,
            Problem::new(format!(
                "timed out after {} waiting for {goal}:{}",
                deadline.timeout,
                listed(&reasons)
            ))
            .hint("`timeout` sets how long to wait")
        );
        pause = (pause * 2).min(LONGEST_PAUSE);
        move_set = read(survey).await?;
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
                place: Collection::new(&resource, "a"),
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

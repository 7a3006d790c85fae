//! Waiting until the source can be copied.

use std::time::Duration;

use anyhow::{Result, bail, ensure};

use super::cargo::Cargo;
use super::graph::Node;
use super::survey::Survey;
use super::{GROUP, listed, pause};
use crate::console::Activity;
use crate::manifest::Fields;

const BLOCK_MOVE: &str = "clusterctl.cluster.x-k8s.io/block-move";
const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);

pub async fn read(survey: &Survey<'_>) -> Result<Cargo> {
    let (graph, neighbours) = futures::try_join!(survey.read(), survey.neighbours())?;
    Ok(Cargo::choose(survey, graph, &neighbours))
}

/// Status does not travel, and controllers can rebuild it only for what is fully provisioned.
pub fn obstacles(cargo: &Cargo) -> Vec<String> {
    cargo.nodes().filter_map(|node| Some(format!("{} {}", node.id(), obstacle(node)?))).collect()
}

fn obstacle(node: &Node) -> Option<&'static str> {
    let status = &node.object["status"];
    let is_provisioned =
        status["initialization"]["infrastructureProvisioned"] == true || status["infrastructureReady"] == true;
    let is_initialized = status["initialization"]["controlPlaneInitialized"] == true
        || node.condition("ControlPlaneInitialized").is_some_and(|condition| condition["status"] == "True");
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

pub async fn wait_until_provisioned(survey: &Survey<'_>, cargo: Cargo) -> Result<Cargo> {
    wait(survey, cargo, "the source to be provisioned", |cargo| {
        for index in cargo.graph.select(Node::is_cluster).intersection(&cargo.members) {
            let cluster = &cargo.graph.nodes[*index];
            ensure!(
                !cluster.is_terminating(),
                "{} is being deleted\nhint: wait until it is gone, or name the others in `clusters`",
                cluster.id()
            );
            let parts = if pause::is_paused(cluster) { cargo.graph.hierarchy([*index]) } else { Default::default() };
            if let Some((node, reason)) = cargo.graph.each(&parts).find_map(|node| Some((node, obstacle(node)?))) {
                bail!(
                    "{} {reason}, which will not change while {} is paused\nhint: set its `spec.paused` to false",
                    node.id(),
                    cluster.id()
                );
            }
        }
        Ok(obstacles(cargo))
    })
    .await
}

/// Reads the paused source, once its providers have let go of it.
pub async fn wait_until_released(survey: &Survey<'_>) -> Result<Cargo> {
    wait(survey, read(survey).await?, "providers to allow the move", |cargo| {
        let late = cargo.nodes().filter(|node| node.is_terminating() || (node.is_cluster() && !pause::is_paused(node)));
        let late: Vec<String> = late.map(|node| node.id().to_string()).collect();
        ensure!(
            late.is_empty(),
            "while the source was paused, someone created, unpaused or began to delete:{}\n\
             hint: suspend whatever manages these, such as a GitOps controller, and run this again",
            listed(&late)
        );
        let blocking = cargo.nodes().filter(|node| node.annotation(BLOCK_MOVE).is_some());
        Ok(blocking.map(|node| format!("{} has the annotation `{BLOCK_MOVE}`", node.id())).collect())
    })
    .await
}

/// Polls, since what there is to watch changes as Machines come and go.
async fn wait(
    survey: &Survey<'_>,
    mut cargo: Cargo,
    goal: &str,
    judge: impl Fn(&Cargo) -> Result<Vec<String>>,
) -> Result<Cargo> {
    let (deadline, mut pause) = (survey.scope.timeout.start(), FIRST_PAUSE);
    let activity = Activity::start(format_args!("waiting for {goal}"));
    loop {
        let reasons = judge(&cargo)?;
        let Some(first) = reasons.first() else { return Ok(cargo) };
        activity.update(format_args!("waiting for {goal}: {first}"));
        ensure!(
            deadline.pause(pause).await,
            "timed out after {} waiting for {goal}:{}\nhint: `timeout` sets how long to wait",
            deadline.timeout,
            listed(&reasons)
        );
        pause = (pause * 2).min(LONGEST_PAUSE);
        cargo = read(survey).await?;
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::super::graph::Place;
    use super::*;
    use crate::cluster::Resource;

    #[test]
    fn a_v1beta1_cluster_is_judged_by_its_own_status_fields() {
        let resource = Resource::new("cluster.x-k8s.io/v1beta1", "Cluster", "clusters", true);
        let judge = |status: Value| {
            let object = json!({"apiVersion": resource.api_version, "kind": "Cluster", "status": status});
            obstacle(&Node { place: Place::new(&resource, "a"), object })
        };
        let ready = |initialized: &str| json!({"infrastructureReady": true, "conditions": [{"type": "ControlPlaneInitialized", "status": initialized}]});
        assert_eq!(judge(json!({"infrastructureReady": false})), Some("has no provisioned infrastructure"));
        assert_eq!(judge(ready("False")), Some("has no initialized control plane"));
        assert_eq!(judge(ready("True")), None);
    }
}

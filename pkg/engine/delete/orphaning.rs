//! Deleting an object without the garbage collector, which could take a claim or a Cluster that the account cannot see.

use serde_json::{Value, json};

use crate::client::{ApiError, ObjectRef, Write};
use crate::engine::apply::attempt;
use crate::engine::guard::Fallout;
use crate::engine::interpreter::Interpreter;
use crate::engine::readiness::Readiness;
use crate::engine::wait;
use crate::object::{Fields, ObjectId};
use crate::settings::Timeout;
use crate::words::counted;

const STOPPING: Timeout = Timeout::minutes(5);
/// A label that no node has.
const NO_NODE: &str = "kubernetes.porter.sh/stopped";

/// Has a workload end its pods, which would outlive it. This comes first, so that a killed run can be repeated.
pub async fn stop_pods(
    run: &impl Interpreter,
    handle: &ObjectRef,
    live: &Value,
    fallout: &Fallout,
) -> Result<(), ApiError> {
    if !fallout.orphans {
        return Ok(());
    }
    let (spec, counts): (Value, &[&str]) = match live.kind() {
        "Deployment" | "ReplicaSet" | "ReplicationController" | "StatefulSet" => {
            (json!({"replicas": 0}), &["replicas"])
        }
        "DaemonSet" => (
            json!({"template": {"spec": {"nodeSelector": {NO_NODE: "true"}}}}),
            &["currentNumberScheduled", "numberMisscheduled"],
        ),
        "Job" => (json!({"parallelism": 0}), &["active"]),
        _ => return Ok(()),
    };
    let patch = json!({"metadata": {"uid": live.uid()}, "spec": spec});
    let request = Write::merge_patch(handle.path(), patch).unwarned();
    if let Err(error) = run.send(&request).await
        && !error.is_not_found()
    {
        return Err(error);
    }
    let judge = async |_: &ObjectRef, live: Option<&Value>| {
        Ok(live.map_or(Readiness::Ready, |live| stopped(live, counts)))
    };
    let timeout = run.options().timeout.unwrap_or(STOPPING);
    let handles = vec![handle.clone()];
    run.wait(wait::wait_until(
        run.client(),
        handles,
        "stopped",
        timeout,
        judge,
    ))
    .await
    .map_err(attempt::refusal)
}

fn stopped(workload: &Value, counts: &[&str]) -> Readiness {
    let status = &workload["status"];
    let generation = workload["metadata"]["generation"].as_u64();
    let observed = status["observedGeneration"].as_u64();
    let pods: u64 = counts.iter().filter_map(|key| status[key].as_u64()).sum();
    if observed.is_some() && observed < generation {
        Readiness::Waiting("its controller has not seen the change".into())
    } else if pods > 0 {
        Readiness::Waiting(format!("it has {}", counted(pods as usize, "pod")))
    } else {
        Readiness::Ready
    }
}

/// Deletes what the guard has let go with an orphaning owner. What the account may not delete leaves `along`.
pub async fn delete_dependents(run: &impl Interpreter, fallout: &mut Fallout) {
    if !fallout.orphans {
        return;
    }
    let mut dependents = std::mem::take(&mut fallout.along);
    // A Job that outlived its pods would make new ones.
    dependents.sort_by_key(|id| id.kind == "Pod");
    for id in dependents {
        match delete_alone(run, &id).await {
            Err(error) if !error.is_not_found() => {}
            _ => fallout.along.push(id),
        }
    }
}

async fn delete_alone(run: &impl Interpreter, id: &ObjectId) -> Result<(), ApiError> {
    if let Some(resource) = run.client().preferred_resource(&id.group, &id.kind).await? {
        let request = Write::delete(resource.path(&id.namespace, &id.name), None);
        run.send(&request.orphaning(true)).await?;
    }
    Ok(())
}

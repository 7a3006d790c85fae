//! The kinds that run pods, by their own counts.

use serde_json::Value;

use super::conditions::{describe, holds};
use super::verdict::Readiness::{self, Failed, Ready, Waiting};
use crate::object::{Condition, Fields};

/// A Deployment has it from its first ReplicaSet on.
const REVISION: &str = "deployment.kubernetes.io/revision";

/// `None` for any other kind.
pub fn verdict(object: &Value) -> Option<Readiness> {
    Some(match (object.group(), object.kind()) {
        ("apps", "ControllerRevision") => return None,
        ("apps", "Deployment") if is_held_by_pause(object) => {
            Failed("it is paused, so its pods are not rolled out; remove its `spec.paused`".into())
        }
        ("apps", _) if object["status"]["observedGeneration"].is_null() => {
            Waiting("its controller has not seen it yet".into())
        }
        ("apps", "Deployment") => deployment(object),
        ("apps", "StatefulSet") => stateful_set(object),
        ("apps", "DaemonSet") => daemon_set(object),
        ("apps", "ReplicaSet") | ("", "ReplicationController") => {
            all_of(object, replicas(object), &[("readyReplicas", "ready")])
        }
        ("batch", "Job") => job(object),
        _ => return None,
    })
}

/// A paused Deployment still scales, but it makes no ReplicaSet and replaces no pod.
fn is_held_by_pause(object: &Value) -> bool {
    let pods = count(object, "replicas");
    let never_began = pods == 0 && object.annotation(REVISION).is_none();
    let has_old_pods = count(object, "updatedReplicas") < pods;
    object["spec"]["paused"] == true && replicas(object) > 0 && (never_began || has_old_pods)
}

fn replicas(object: &Value) -> i64 {
    object["spec"]["replicas"].as_i64().unwrap_or(1)
}

fn count(object: &Value, field: &str) -> i64 {
    object["status"][field].as_i64().unwrap_or(0)
}

/// Ready when each of the status's counts has reached `wanted`.
fn all_of(object: &Value, wanted: i64, counts: &[(&str, &str)]) -> Readiness {
    let short = counts
        .iter()
        .map(|(field, word)| (count(object, field), word))
        .find(|(have, _)| *have < wanted);
    short.map_or(Ready, |(have, word)| {
        Waiting(format!("{have} of {wanted} pods {word}"))
    })
}

/// [`all_of`], once the pods beyond `spec.replicas` are gone too.
fn exactly(object: &Value, counts: &[(&str, &str)]) -> Readiness {
    match (
        all_of(object, replicas(object), counts),
        count(object, "replicas") - replicas(object),
    ) {
        (Ready, surplus @ 1..) => Waiting(format!("{surplus} old pods have yet to stop")),
        (verdict, _) => verdict,
    }
}

fn deployment(object: &Value) -> Readiness {
    if let Some(stalled) = Condition::find(object, "Progressing")
        .filter(|found| found.reason == "ProgressDeadlineExceeded")
    {
        return Failed(format!("its rollout has stalled: {}", describe(stalled)));
    }
    match (
        exactly(
            object,
            &[
                ("updatedReplicas", "updated"),
                ("availableReplicas", "available"),
            ],
        ),
        holds(object, "ReplicaFailure"),
    ) {
        (Waiting(progress), Some(failure)) => Waiting(format!("{progress}; {}", describe(failure))),
        (verdict, _) => verdict,
    }
}

fn stateful_set(object: &Value) -> Readiness {
    let strategy = &object["spec"]["updateStrategy"];
    let held_back = match strategy.text("/type") {
        "OnDelete" => replicas(object),
        _ => strategy["rollingUpdate"]["partition"].as_i64().unwrap_or(0),
    };
    match all_of(
        object,
        replicas(object) - held_back,
        &[("updatedReplicas", "updated")],
    ) {
        Ready => exactly(object, &[("readyReplicas", "ready")]),
        waiting => waiting,
    }
}

fn daemon_set(object: &Value) -> Readiness {
    let counts = [
        ("updatedNumberScheduled", "updated"),
        ("numberAvailable", "available"),
    ];
    let is_manual = object["spec"]["updateStrategy"]["type"] == "OnDelete";
    all_of(
        object,
        count(object, "desiredNumberScheduled"),
        &counts[usize::from(is_manual)..],
    )
}

fn job(object: &Value) -> Readiness {
    if let Some(failure) = holds(object, "Failed").or_else(|| holds(object, "FailureTarget")) {
        return Failed(describe(failure));
    }
    match holds(object, "Complete") {
        Some(_) => Ready,
        None if object["spec"]["suspend"] == true => Waiting("it is suspended".into()),
        None => Waiting(format!(
            "it is not complete: {} pods active, {} failed",
            count(object, "active"),
            count(object, "failed")
        )),
    }
}

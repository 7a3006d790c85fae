//! Whether an object is ready, from the object alone.

use serde_json::Value;

use crate::object::{Condition, Fields, builtin};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Readiness {
    Ready,
    /// Its status gives no sign either way. That does not hold a step, and is never called ready.
    Unknown,
    /// Not yet, and why.
    Waiting(String),
    /// It never will be without help.
    Failed(String),
}

use Readiness::{Failed, Ready, Waiting};

pub fn verdict(object: &Value) -> Readiness {
    if object.is_terminating() {
        return Waiting("it is being deleted".into());
    }
    if has_stale_status(object) {
        return Waiting("its controller has not seen the latest change".into());
    }
    match (object.group(), object.kind()) {
        ("apps", _)
            if object["status"]["observedGeneration"].is_null()
                && object.kind() != "ControllerRevision" =>
        {
            Waiting("its controller has not seen it yet".into())
        }
        ("apps", "Deployment") => deployment(object),
        ("apps", "StatefulSet") => stateful_set(object),
        ("apps", "DaemonSet") => daemon_set(object),
        ("apps", "ReplicaSet") | ("", "ReplicationController") => {
            all_of(object, replicas(object), &[("readyReplicas", "ready")])
        }
        ("batch", "Job") => job(object),
        ("", "Pod") => pod(object),
        ("", "PersistentVolumeClaim") => match object.text("/status/phase") {
            "Bound" => Ready,
            "Lost" => Failed("its volume is lost".into()),
            _ => Waiting("it is not bound".into()),
        },
        ("", "Service")
            if object["spec"]["type"] == "LoadBalancer"
                && object.items("/status/loadBalancer/ingress").is_empty() =>
        {
            Waiting("its load balancer has no address".into())
        }
        ("apiextensions.k8s.io", "CustomResourceDefinition") => {
            match Condition::find(object, "NamesAccepted") {
                Some(names) if names.is_false() => Failed(words(names)),
                _ => condition_verdict(object, "Established", "True"),
            }
        }
        ("apiregistration.k8s.io", "APIService") => condition_verdict(object, "Available", "True"),
        _ => by_conditions(object),
    }
}

/// Ready once the condition has this status for the object's present generation. Case does not matter.
pub fn condition_verdict(object: &Value, name: &str, status: &str) -> Readiness {
    match Condition::all_of(object).find(|found| found.type_.eq_ignore_ascii_case(name)) {
        None => Waiting(format!("it has no {name} condition yet")),
        Some(found) if found.is_stale(object) || has_stale_status(object) => Waiting(format!(
            "its {name} condition is from before the latest change"
        )),
        Some(found) if found.status.eq_ignore_ascii_case(status) => Ready,
        Some(found) => Waiting(words(found)),
    }
}

/// Whether the status is from before the latest change to `object`.
pub fn has_stale_status(object: &Value) -> bool {
    object["status"]["observedGeneration"]
        .as_i64()
        .zip(object["metadata"]["generation"].as_i64())
        .is_some_and(|(seen, latest)| seen < latest)
}

fn holds<'a>(object: &'a Value, name: &str) -> Option<Condition<'a>> {
    Condition::find(object, name)
        .filter(|condition| condition.is_true() && !condition.is_stale(object))
}

fn words(condition: Condition) -> String {
    let state = format!("{} is {}", condition.type_, condition.status);
    let details = [condition.reason, condition.message]
        .into_iter()
        .filter(|text| !text.is_empty());
    details.fold(state, |text, detail| format!("{text}: {detail}"))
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
        return Failed(format!("its rollout has stalled: {}", words(stalled)));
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
        (Waiting(progress), Some(failure)) => Waiting(format!("{progress}; {}", words(failure))),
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
        return Failed(words(failure));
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

pub fn pod(object: &Value) -> Readiness {
    match object.text("/status/phase") {
        "Succeeded" => return Ready,
        "Failed" => {
            return Failed(
                format!("it has failed {}", object.text("/status/message"))
                    .trim_end()
                    .into(),
            );
        }
        _ if holds(object, "Ready").is_some() => return Ready,
        _ => {}
    }
    let mut containers = object
        .items("/status/initContainerStatuses")
        .iter()
        .chain(object.items("/status/containerStatuses"));
    let is_stuck = |container: &&Value| {
        !["", "PodInitializing"].contains(&container.text("/state/waiting/reason"))
    };
    if let Some(stuck) = containers.find(is_stuck) {
        let reason = format!(
            "container {} is in {}",
            stuck.text("/name"),
            stuck.text("/state/waiting/reason")
        );
        return if reason.ends_with("InvalidImageName") {
            Failed(reason)
        } else {
            Waiting(reason)
        };
    }
    match Condition::find(object, "PodScheduled").filter(|scheduled| scheduled.is_false()) {
        Some(unscheduled) => Waiting(words(unscheduled)),
        None => Waiting(format!(
            "it is not ready (phase {})",
            object.text("/status/phase")
        )),
    }
}

fn by_conditions(object: &Value) -> Readiness {
    const UNDER_WAY: [&str; 6] = [
        "Pending",
        "Provisioning",
        "Creating",
        "Initializing",
        "Updating",
        "Error",
    ];
    let phase = object.text("/status/phase");
    if let Some(stalled) = holds(object, "Stalled").or_else(|| holds(object, "Failed")) {
        return Failed(words(stalled));
    }
    if let Some(reconciling) = holds(object, "Reconciling") {
        return Waiting(words(reconciling));
    }
    match ["Ready", "Available", "Programmed", "Accepted"]
        .into_iter()
        .find(|name| Condition::find(object, name).is_some())
    {
        Some(name) => condition_verdict(object, name, "True"),
        None if phase == "Failed" => Failed("its phase is Failed".into()),
        None if UNDER_WAY.contains(&phase) => Waiting(format!("its phase is {phase}")),
        None if object["status"]["ready"] == false => {
            Waiting("its status says that it is not ready".into())
        }
        None if Condition::all_of(object).any(|condition| condition.is_stale(object)) => {
            Waiting("its conditions are from before the latest change".into())
        }
        None if builtin::is_group(object.group()) || object["status"].is_null() => Ready,
        None => Readiness::Unknown,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn check(kind: &str, fields: &str, expected: &str) {
        let (api_version, kind) = kind.rsplit_once('/').unwrap();
        let text = format!(
            "{{apiVersion: {api_version}, kind: {kind}, metadata: {{generation: 2}}, {fields}}}"
        );
        let found = format!("{:?}", verdict(&serde_yaml::from_str(&text).unwrap()));
        assert!(found.starts_with(expected), "{found} for {text}");
    }

    #[test]
    fn a_deployment_is_ready_once_only_new_pods_are_available() {
        let status = |rest: &str| {
            format!("spec: {{replicas: 2}}, status: {{observedGeneration: 2, {rest}}}")
        };
        check("apps/v1/Deployment", "status: {}", "Waiting");
        check(
            "apps/v1/Deployment",
            &status("replicas: 2, updatedReplicas: 2, availableReplicas: 1"),
            "Waiting(\"1 of 2 pods available",
        );
        check(
            "apps/v1/Deployment",
            &status("replicas: 3, updatedReplicas: 2, availableReplicas: 2"),
            "Waiting(\"1 old",
        );
        check(
            "apps/v1/Deployment",
            &status("replicas: 2, updatedReplicas: 2, availableReplicas: 2"),
            "Ready",
        );
        let stalled =
            "conditions: [{type: Progressing, status: 'False', reason: ProgressDeadlineExceeded}]";
        check("apps/v1/Deployment", &status(stalled), "Failed");
        check(
            "apps/v1/Deployment",
            &format!("status: {{observedGeneration: 1, {stalled}}}"),
            "Waiting",
        );
    }

    #[test]
    fn a_set_waits_for_its_pods_whatever_its_strategy() {
        let set = |strategy: &str, status: &str| {
            format!(
                "spec: {{replicas: 3, updateStrategy: {strategy}}}, status: {{observedGeneration: 2, replicas: 3, {status}}}"
            )
        };
        check(
            "apps/v1/StatefulSet",
            &set("{type: OnDelete}", "readyReplicas: 0"),
            "Waiting",
        );
        check(
            "apps/v1/StatefulSet",
            &set("{type: OnDelete}", "readyReplicas: 3"),
            "Ready",
        );
        check(
            "apps/v1/StatefulSet",
            &set("{}", "readyReplicas: 3, updatedReplicas: 1"),
            "Waiting",
        );
        check(
            "apps/v1/StatefulSet",
            &set(
                "{rollingUpdate: {partition: 2}}",
                "readyReplicas: 3, updatedReplicas: 1",
            ),
            "Ready",
        );
        check(
            "apps/v1/DaemonSet",
            "status: {desiredNumberScheduled: 0}",
            "Waiting",
        );
        check(
            "apps/v1/DaemonSet",
            &set(
                "{}",
                "desiredNumberScheduled: 2, numberAvailable: 2, updatedNumberScheduled: 1",
            ),
            "Waiting",
        );
        check(
            "apps/v1/DaemonSet",
            &set(
                "{}",
                "desiredNumberScheduled: 2, numberAvailable: 2, updatedNumberScheduled: 2",
            ),
            "Ready",
        );
    }

    #[test]
    fn started_is_not_complete_and_failed_is_not_ready() {
        check(
            "batch/v1/Job",
            "status: {startTime: now, active: 1}",
            "Waiting",
        );
        check("batch/v1/Job", "spec: {suspend: true}", "Waiting");
        check(
            "batch/v1/Job",
            "status: {conditions: [{type: Complete, status: 'True'}]}",
            "Ready",
        );
        check(
            "batch/v1/Job",
            "status: {conditions: [{type: Failed, status: 'True'}]}",
            "Failed",
        );
        check("v1/Pod", "status: {phase: Failed}", "Failed");
        let crashing = "status: {phase: Pending, initContainerStatuses: [{name: a, state: {waiting: {reason: CrashLoopBackOff}}}]}";
        check(
            "v1/Pod",
            crashing,
            "Waiting(\"container a is in CrashLoopBackOff",
        );
    }

    #[test]
    fn addresses_and_conditions_are_awaited() {
        check(
            "v1/Service",
            "spec: {type: LoadBalancer, clusterIP: 10.0.0.1}",
            "Waiting",
        );
        check(
            "v1/Service",
            "spec: {type: LoadBalancer}, status: {loadBalancer: {ingress: [{hostname: a}]}}",
            "Ready",
        );
        check(
            "apiregistration.k8s.io/v1/APIService",
            "status: {conditions: [{type: Available, status: 'False'}]}",
            "Waiting",
        );
        check(
            "a.io/v1/Widget",
            "status: {conditions: [{type: Ready, status: 'True', observedGeneration: 1}]}",
            "Waiting",
        );
        check(
            "a.io/v1/Widget",
            "status: {conditions: [{type: Ready, status: 'True', observedGeneration: 2}]}",
            "Ready",
        );
        check("a.io/v1/Widget", "status: {phase: Failed}", "Failed");
        check("a.io/v1/Widget", "status: {phase: Pending}", "Waiting");
        check(
            "a.io/v1/Gateway",
            "status: {conditions: [{type: Accepted, status: 'True'}, {type: Programmed, status: 'False'}]}",
            "Waiting",
        );
        check(
            "a.io/v1/Widget",
            "status: {conditions: [{type: Stalled, status: 'True'}]}",
            "Failed",
        );
    }
}

//! What a pod's status says of its containers.

use std::time::{Duration, SystemTime};

use serde_json::Value;

use super::conditions::{describe, holds};
use super::verdict::Readiness::{self, Failed, Ready, Waiting};
use crate::object::annotations::UpdatePolicy;
use crate::object::{Condition, Fields};

/// A container with no probe is ready as soon as it starts, even if it is about to exit.
const SETTLING: Duration = Duration::from_secs(3);
/// One that has crashed must outlive its last run by this much, though it need never run longer than the most.
const RECOVERY: Duration = Duration::from_secs(10);
const MOST_RECOVERY: Duration = Duration::from_secs(60);

pub fn verdict(pod: &Value) -> Readiness {
    let phase = pod.text("/status/phase");
    if phase == "Succeeded" {
        return Ready;
    }
    if phase == "Failed" {
        let cause = containers(pod).find_map(|(title, status)| trouble(&title, status));
        let cause = cause.unwrap_or_else(|| pod.text("/status/message").into());
        return Failed(
            format!("it has failed: {cause}")
                .trim_end_matches([':', ' '])
                .into(),
        );
    }
    if let Some(reason) = instability(pod) {
        return Waiting(reason);
    }
    if holds(pod, "Ready").is_some() {
        if UpdatePolicy::Rerun.is_of(pod) {
            return Waiting("it has not finished".into());
        }
        return Ready;
    }
    if let Some((_, reason)) = invalid_image(pod) {
        return Failed(reason);
    }
    if let Some(reason) = containers(pod).find_map(|(title, status)| trouble(&title, status)) {
        return Waiting(reason);
    }
    let is_running_unready =
        |status: &Value| status["state"]["running"].is_object() && status["ready"] != true;
    if let Some((title, _)) = containers(pod).find(|(_, status)| is_running_unready(status)) {
        let state = if title.starts_with("init") {
            "still running"
        } else {
            "running, but not ready"
        };
        return Waiting(format!("{title} is {state}"));
    }
    match Condition::find(pod, "PodScheduled") {
        Some(scheduled) if scheduled.is_false() => Waiting(describe(scheduled)),
        _ => Waiting(format!("it is not ready (phase {phase})")),
    }
}

/// Why a pod is not to be trusted yet, whatever its `Ready` condition and its workload's counts say.
pub fn instability(pod: &Value) -> Option<String> {
    containers(pod).find_map(|(title, status)| {
        if status["state"]["waiting"]["reason"] == "CrashLoopBackOff" || has_failed(status) {
            return trouble(&title, status);
        }
        let age = time(&status["state"]["running"]["startedAt"])?
            .elapsed()
            .ok()?;
        let last = &status["lastState"]["terminated"];
        if last.is_object() {
            let lasted = time(&last["startedAt"]).zip(time(&last["finishedAt"]));
            let lasted = lasted.and_then(|(start, end)| end.duration_since(start).ok());
            let proof = MOST_RECOVERY.min(lasted.unwrap_or_default() + RECOVERY);
            return (age < proof)
                .then(|| format!("{title} has restarted after it {}", ending(last)));
        }
        let specs = pod.items("/spec/containers");
        let spec = specs.iter().find(|spec| spec["name"] == status["name"])?;
        let has_probe = !spec["readinessProbe"].is_null() || !spec["startupProbe"].is_null();
        // A busy node may tell of the start only when the container has already ended.
        let is_ready = |condition: &&Value| condition["type"] == "Ready";
        let told = pod.items("/status/conditions").iter().find(is_ready);
        let since_told = told.and_then(|told| time(&told["lastTransitionTime"])?.elapsed().ok());
        let age = age.min(since_told.unwrap_or(age));
        (age < SETTLING && !has_probe).then(|| format!("{title} has only just started"))
    })
}

/// The image that no registry could have, with the reason to give.
pub fn invalid_image(pod: &Value) -> Option<(&str, String)> {
    let is_invalid = |status: &Value| status["state"]["waiting"]["reason"] == "InvalidImageName";
    let (title, status) = containers(pod).find(|(_, status)| is_invalid(status))?;
    let mut specs = pod
        .items("/spec/initContainers")
        .iter()
        .chain(pod.items("/spec/containers"));
    let spec = specs.find(|spec| spec["name"] == status["name"]);
    Some((
        spec.map_or("", |spec| spec.text("/image")),
        trouble(&title, status)?,
    ))
}

/// Whether nothing runs in the pod, and nothing will until its image or its configuration is put right.
pub fn cannot_start(pod: &Value) -> bool {
    const REASONS: [&str; 5] = [
        "CreateContainerConfigError",
        "ErrImageNeverPull",
        "ErrImagePull",
        "ImagePullBackOff",
        "InvalidImageName",
    ];
    containers(pod).all(|(_, status)| status["state"]["running"].is_null())
        && containers(pod)
            .any(|(_, status)| REASONS.contains(&status.text("/state/waiting/reason")))
}

/// The name of a container that has failed, and whether that was in its run before the present one.
pub fn failed_container(pod: &Value) -> Option<(&str, bool)> {
    containers(pod).find_map(|(_, status)| {
        let failed_before = status["lastState"]["terminated"]["exitCode"]
            .as_i64()
            .is_some_and(|code| code != 0);
        (has_failed(status) || failed_before).then(|| (status.text("/name"), !has_failed(status)))
    })
}

/// Each container's status, with what to call it.
fn containers(pod: &Value) -> impl Iterator<Item = (String, &Value)> {
    let lists = [
        ("init container", "/status/initContainerStatuses"),
        ("container", "/status/containerStatuses"),
    ];
    lists.into_iter().flat_map(move |(noun, list)| {
        pod.items(list)
            .iter()
            .map(move |status| (format!("{noun} {}", status.text("/name")), status))
    })
}

fn has_failed(status: &Value) -> bool {
    status["state"]["terminated"]["exitCode"]
        .as_i64()
        .is_some_and(|code| code != 0)
}

fn trouble(title: &str, status: &Value) -> Option<String> {
    if has_failed(status) {
        return Some(format!(
            "{title} {}",
            ending(&status["state"]["terminated"])
        ));
    }
    let (reason, message) = (
        status.text("/state/waiting/reason"),
        status.text("/state/waiting/message"),
    );
    let last = &status["lastState"]["terminated"];
    match reason {
        "" | "PodInitializing" => None,
        // Its message only tells the length of the pause.
        "CrashLoopBackOff" if last.is_object() => {
            Some(format!("{title} is in {reason}: it {}", ending(last)))
        }
        _ if message.is_empty() => Some(format!("{title} is in {reason}")),
        _ => Some(format!("{title} is in {reason}: {message}")),
    }
}

/// The message is shown only when it is the runtime's. A container's own may hold any secret.
fn ending(terminated: &Value) -> String {
    let exit = format!("exited with code {}", terminated["exitCode"]);
    match terminated.text("/reason") {
        "" | "Error" | "Completed" => exit,
        reason @ ("StartError" | "ContainerCannotRun") => {
            format!("{exit} ({reason}: {})", terminated.text("/message"))
        }
        reason => format!("{exit} ({reason})"),
    }
}

fn time(value: &Value) -> Option<SystemTime> {
    humantime::parse_rfc3339(value.as_str()?).ok()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_container_with_no_probe_settles_from_when_its_node_told_of_it() {
        let told_at = |time: &str| {
            let running = json!({"name": "main", "state": {"running": {"startedAt": "2020-01-01T00:00:00Z"}}});
            let ready = json!({"type": "Ready", "status": "True", "lastTransitionTime": time});
            let status = json!({"containerStatuses": [running], "conditions": [ready]});
            instability(&json!({"spec": {"containers": [{"name": "main"}]}, "status": status}))
        };
        let now = humantime::format_rfc3339_nanos(SystemTime::now()).to_string();
        assert_eq!(
            told_at(&now).unwrap(),
            "container main has only just started"
        );
        assert_eq!(told_at("2020-01-01T00:00:01Z"), None);
    }
}

//! What a workload's pods add to its own status. An account that may not list them learns nothing here.

use serde_json::Value;

use super::events;
use crate::client::{ApiResource, Client};
use crate::engine::readiness::Readiness::{self, Failed, Ready, Unknown, Waiting};
use crate::engine::readiness::pod;
use crate::object::{Fields, OwnerReference, PodSpec, Selector};

pub fn runs_pods(object: &Value) -> bool {
    matches!(
        (object.group(), object.kind()),
        (
            "apps",
            "Deployment" | "StatefulSet" | "DaemonSet" | "ReplicaSet"
        ) | ("batch", "Job")
            | ("", "Pod")
    )
}

/// `verdict` is by the workload's own status.
pub async fn with_pods(client: &Client, workload: &Value, verdict: Readiness) -> Readiness {
    if workload.kind() == "Pod" {
        return match verdict {
            Waiting(reason) => Waiting(with_warning(client, workload, reason).await),
            verdict => verdict,
        };
    }
    if workload.kind() == "Job" && verdict == Ready {
        return Ready;
    }
    let pods = pods_of(client, workload).await;
    if let Some(reason) = pods.iter().find_map(|pod| lasting_fault(workload, pod)) {
        return Failed(reason);
    }
    match verdict {
        Ready | Unknown => {
            let mut new = pods
                .iter()
                .filter(|pod| !is_old(workload, pod) && pod["status"]["phase"] != "Failed");
            let unstable =
                new.find_map(|pod| Some(format!("{}: {}", pod.id(), pod::instability(pod)?)));
            unstable.map_or(verdict, Waiting)
        }
        Waiting(reason) => Waiting(with_cause(client, workload, &pods, reason).await),
        Failed(reason) => Failed(with_cause(client, workload, &pods, reason).await),
    }
}

/// The newest first, less those that are going.
pub async fn pods_of(client: &Client, workload: &Value) -> Vec<Value> {
    if workload.kind() == "Pod" {
        return vec![workload.clone()];
    }
    let written = &workload["spec"]["selector"];
    let (Ok(selector), true) = (Selector::from_label_selector(written), written.is_object()) else {
        return Vec::new();
    };
    let labels = written["matchLabels"].as_object().into_iter().flatten();
    let labels: Vec<String> = labels
        .map(|(key, value)| format!("{key}={}", value.text("")))
        .collect();
    let resource = ApiResource::new("v1", "Pod", "pods", true);
    let listed = client
        .list(&resource, workload.namespace(), &labels.join(","))
        .await;
    let mut pods = listed.unwrap_or_default();
    pods.retain(|pod| {
        selector.matches(pod) && !pod.is_terminating() && !is_anothers(workload, pod)
    });
    pods.sort_by(|one, other| {
        other
            .text("/metadata/creationTimestamp")
            .cmp(one.text("/metadata/creationTimestamp"))
    });
    pods
}

/// Selectors may overlap. A Deployment names each ReplicaSet after itself and a hash.
fn is_anothers(workload: &Value, pod: &Value) -> bool {
    let Some(owner) = OwnerReference::all_of(pod).find(|owner| owner.is_controller) else {
        return false;
    };
    if workload.kind() == "Deployment" {
        let stem = owner.name.rsplit_once('-').map(|(stem, _)| stem);
        return owner.kind != "ReplicaSet" || stem != Some(workload.name());
    }
    owner.uid != workload.uid()
}

/// Only a StatefulSet's status tells which of its pods are current.
fn is_old(workload: &Value, pod: &Value) -> bool {
    let latest = workload.text("/status/updateRevision");
    !latest.is_empty()
        && pod
            .label("controller-revision-hash")
            .is_some_and(|revision| revision != latest)
}

/// An invalid image counts only while the template has it, since this very change may correct it.
fn lasting_fault(workload: &Value, pod: &Value) -> Option<String> {
    let (image, reason) = pod::invalid_image(pod)?;
    let is_wanted = PodSpec::of(workload)?
        .containers()
        .any(|container| container["image"] == image);
    is_wanted.then(|| format!("{}: {reason}", pod.id()))
}

async fn with_cause(client: &Client, workload: &Value, pods: &[Value], reason: String) -> String {
    let stuck = pods
        .iter()
        .find_map(|pod| Some((pod, pod::verdict(pod).reason()?.to_owned())));
    let Some((pod, cause)) = stuck else {
        return with_warning_if_podless(client, workload, pods, reason).await;
    };
    let cause = with_warning(client, pod, cause).await;
    if is_old(workload, pod) {
        let way_out = "it is of an old revision, and may not be replaced until you delete it";
        return format!("{reason}; {}: {cause}; {way_out}", pod.id());
    }
    format!("{reason}; {}: {cause}", pod.id())
}

/// That a quota or a policy refuses its pods shows only in a workload's events.
async fn with_warning_if_podless(
    client: &Client,
    workload: &Value,
    pods: &[Value],
    reason: String,
) -> String {
    if pods.is_empty() && workload.kind() != "Deployment" {
        return with_warning(client, workload, reason).await;
    }
    reason
}

/// A volume that cannot be mounted, or a probe that fails, shows only in a pod's events.
async fn with_warning(client: &Client, object: &Value, reason: String) -> String {
    let warnings = events::warnings(client, object).await;
    // These repeat what the status says.
    let adds = |event: &&Value| {
        !["BackOff", "Failed", "InspectFailed", "FailedScheduling"].contains(&event.text("/reason"))
    };
    match warnings.iter().rfind(adds) {
        Some(event) if !reason.contains(event.text("/message")) => {
            format!("{reason}; {}", events::describe(event))
        }
        _ => reason,
    }
}

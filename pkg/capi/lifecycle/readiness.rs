//! Whether an object of Cluster API is ready, from the object alone, under either contract.

use serde_json::Value;

use super::Role;
use crate::engine::Readiness::{Failed, Ready, Waiting};
use crate::engine::{Readiness, condition_verdict, has_stale_status};
use crate::object::{Condition, Fields};

/// Conditions of v1beta2 that tell of a change under way, with the status that does so.
const IN_MOTION: [(&str, &str); 7] = [
    ("RollingOut", "True"),
    ("ScalingUp", "True"),
    ("ScalingDown", "True"),
    ("MachinesUpToDate", "False"),
    ("ControlPlaneMachinesUpToDate", "False"),
    ("WorkerMachinesUpToDate", "False"),
    ("TopologyReconciled", "False"),
];

/// `None` leaves the object to the general rules.
pub fn verdict(object: &Value) -> Option<Readiness> {
    let role = Role::of(object)?;
    if object.is_terminating() {
        return Some(Waiting("it is being deleted".into()));
    }
    if let Some(reason) = failure(object) {
        return Some(Failed(reason.into()));
    }
    match role {
        Role::Template | Role::Setting => Some(Ready),
        Role::Infrastructure => None,
        _ if object["spec"]["paused"] == true => Some(Waiting("it is paused".into())),
        _ if has_stale_status(object) => Some(Waiting(UNSEEN.into())),
        Role::Class => Some(
            match Condition::find(object, "VariablesReady")
                .or(Condition::find(object, "VariablesReconciled"))
            {
                Some(condition) => condition_verdict(object, condition.type_, "True"),
                None => Ready,
            },
        ),
        Role::Machine => Some(condition_verdict(object, "Ready", "True")),
        Role::Cluster => Some(cluster(object)),
        Role::ControlPlane | Role::Workers => Some(group_of_machines(object)),
    }
}

const UNSEEN: &str = "its controller has not seen the latest change";

/// Only v1beta1 has failures that are final.
pub(super) fn failure(object: &Value) -> Option<&str> {
    [
        object.text("/status/failureMessage"),
        object.text("/status/failureReason"),
    ]
    .into_iter()
    .find(|it| !it.is_empty())
}

fn cluster(object: &Value) -> Readiness {
    let overall = if object.api_version().ends_with("/v1beta1") {
        "Ready"
    } else {
        "Available"
    };
    match condition_verdict(object, overall, "True") {
        Ready => at_rest(object),
        verdict => verdict,
    }
}

fn group_of_machines(object: &Value) -> Readiness {
    let status = &object["status"];
    if status.as_object().is_none_or(|status| status.is_empty()) {
        return Waiting("its controller has written no status yet".into());
    }
    // A control plane that a cloud runs has no replicas, and spells versions in its own way.
    if let Some(wanted) = object["spec"]["replicas"].as_i64() {
        let count = |field: &str| status[field].as_i64();
        let (all, ready) = (
            count("replicas").unwrap_or(0),
            count("readyReplicas").unwrap_or(0),
        );
        let current = count("upToDateReplicas")
            .or(count("updatedReplicas"))
            .unwrap_or(all);
        let (running, version) = (status.text("/version"), object.text("/spec/version"));
        if current < wanted.min(all) {
            return Waiting(format!("{current} of {wanted} machines up to date"));
        } else if ready < wanted {
            return Waiting(format!("{ready} of {wanted} machines ready"));
        } else if all > wanted {
            return Waiting(format!("{all} machines where {wanted} are wanted"));
        } else if !running.is_empty() && !version.is_empty() && !is_same_version(running, version) {
            return Waiting(format!("it runs {running}, not yet {version}"));
        }
    }
    let overall = ["Ready", "Available"]
        .into_iter()
        .find(|name| Condition::find(object, name).is_some());
    match overall.map(|name| condition_verdict(object, name, "True")) {
        None if status["ready"] == false => Waiting("its status says that it is not ready".into()),
        None | Some(Ready) => at_rest(object),
        Some(verdict) => verdict,
    }
}

fn at_rest(object: &Value) -> Readiness {
    // Where v1beta1 shows the conditions of v1beta2.
    let conditions =
        Condition::all_of(object).chain(Condition::all_in(&object["status"]["v1beta2"]));
    for condition in conditions {
        let Some((name, moving)) = IN_MOTION.iter().find(|(name, _)| condition.type_ == *name)
        else {
            continue;
        };
        if condition.is_stale(object) {
            return Waiting(UNSEEN.into());
        } else if condition.status == *moving {
            return Waiting(
                format!("{name} is {moving}: {}", condition.message)
                    .trim_end_matches(": ")
                    .into(),
            );
        }
    }
    Ready
}

/// As far as both go: providers drop the patch number, or add a build of their own.
pub(super) fn is_same_version(one: &str, other: &str) -> bool {
    let [one, other] = [one, other].map(|version| {
        version
            .trim_start_matches('v')
            .split(['.', '+', '-'])
            .take(3)
    });
    one.zip(other).all(|(one, other)| one == other)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn check(kind: &str, fields: &str, expected: &str) {
        let (family, version, kind) = match kind.split('/').collect::<Vec<_>>()[..] {
            [family, version, kind] => (format!("{family}."), version, kind),
            [version, kind] => (String::new(), version, kind),
            _ => panic!("{kind}"),
        };
        let head = format!(
            "apiVersion: {family}cluster.x-k8s.io/{version}, kind: {kind}, metadata: \
             {{generation: 2}}"
        );
        let found = format!(
            "{:?}",
            verdict(&serde_yaml::from_str(&format!("{{{head}, {fields}}}")).unwrap()).unwrap()
        );
        assert!(found.contains(expected), "{found} for {fields}");
    }

    #[test]
    fn each_contract_has_its_own_overall_condition() {
        let with =
            |name: &str| format!("status: {{conditions: [{{type: {name}, status: 'True'}}]}}");
        check("v1beta1/Cluster", &with("Ready"), "Ready");
        check("v1beta2/Cluster", &with("Available"), "Ready");
        check("v1beta2/Cluster", &with("Ready"), "no Available condition");
        check(
            "v1beta1/Cluster",
            "status: {failureMessage: no quota}",
            "Failed(\"no quota",
        );
        check(
            "v1beta1/Cluster",
            &format!("spec: {{paused: true}}, {}", with("Ready")),
            "paused",
        );
    }

    #[test]
    fn an_available_cluster_is_not_ready_while_it_rolls_out() {
        let with = |other: &str| {
            format!("status: {{conditions: [{{type: Available, status: 'True'}}, {other}]}}")
        };
        check(
            "v1beta2/Cluster",
            &with("{type: RollingOut, status: 'True'}"),
            "RollingOut is True",
        );
        check(
            "v1beta2/Cluster",
            &with("{type: TopologyReconciled, status: 'True', observedGeneration: 1}"),
            "not seen",
        );
        let old = "conditions: [{type: Ready, status: 'True'}], v1beta2: {conditions: [{type: \
                   ScalingUp, status: 'True'}]}";
        check(
            "v1beta1/Cluster",
            &format!("status: {{{old}}}"),
            "ScalingUp",
        );
    }

    #[test]
    fn machines_are_ready_once_only_new_ones_are_left() {
        let with =
            |status: &str| format!("spec: {{replicas: 2, version: v1.34.1}}, status: {{{status}}}");
        let plane = "controlplane/v1beta1/KubeadmControlPlane";
        check("v1beta2/MachineDeployment", &with(""), "no status");
        check(
            "v1beta2/MachineDeployment",
            &with("replicas: 2, readyReplicas: 2, upToDateReplicas: 0"),
            "0 of 2",
        );
        check(
            "v1beta1/MachineDeployment",
            &with("replicas: 3, readyReplicas: 3, updatedReplicas: 2"),
            "3 machines",
        );
        check(
            plane,
            &with("replicas: 2, readyReplicas: 2, version: v1.34.10"),
            "not yet v1.34.1",
        );
        check(
            plane,
            &with("replicas: 2, readyReplicas: 2, version: v1.34.1+build"),
            "Ready",
        );
        check(
            "controlplane/v1beta2/AWSManagedControlPlane",
            "status: {ready: false}",
            "not ready",
        );
        check(
            "infrastructure/v1beta2/AWSMachineTemplate",
            "spec: {}",
            "Ready",
        );
    }
}

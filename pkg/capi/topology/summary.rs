//! What an operator needs to know of a Cluster's changes: whose machines go, how many, and why.

use serde_json::Value;

use super::blueprint::{Blueprint, Group, GroupRole, Slot};
use super::fields::{Dotted, differences, is_unset};
use super::reconcile::SlotChange;
use super::upgrade::Upgrade;
use crate::object::Fields;
use crate::words::counted;

const MOST_FIELDS: usize = 5;
/// The fields of a control plane or of workers whose change replaces machines.
const ROLLING: [&str; 4] = [
    "spec.version",
    "spec.kubeadmConfigSpec",
    "spec.template.spec.version",
    "spec.template.spec.failureDomain",
];
/// Setting one of these asks for a roll; taking it away does not.
const ROLL_REQUESTS: [&str; 2] = ["spec.rolloutAfter", "spec.rollout.after"];
/// The parts of `kubeadmConfigSpec` that the kubeadm control plane does not hold against its machines.
const NOT_COMPARED: [&str; 6] = [
    "clusterConfiguration.dns",
    "clusterConfiguration.controlPlaneEndpoint",
    "clusterConfiguration.apiServer.timeoutForControlPlane",
    "initConfiguration.timeouts.controlPlaneComponentHealthCheckSeconds",
    "joinConfiguration.timeouts.controlPlaneComponentHealthCheckSeconds",
    "joinConfiguration.discovery",
];

pub struct MachineImpact {
    pub text: String,
    /// Machines go, or may go.
    pub disrupts: bool,
}

/// `None` for a group to which nothing happens.
pub fn verdict(plan: &Blueprint, group: &Group, outcomes: &[SlotChange]) -> Option<MachineImpact> {
    let say = |text: String, disrupts| {
        Some(MachineImpact {
            text: format!("{group}: {text}"),
            disrupts,
        })
    };
    if group.held {
        let version = group.current_version();
        return say(
            format!(
                "stays at {version} and takes no other change, because its upgrade is deferred"
            ),
            false,
        );
    }
    let main = outcomes.iter().find(|outcome| outcome.slot == Slot::Main);
    let after = main.and_then(|main| main.after.as_ref());
    let Some(current) = group.current.get(&Slot::Main) else {
        let size = after?
            .at("spec.replicas")
            .as_u64()
            .map(|count| format!(" with {}", machines(Some(count))));
        let waits =
            group.role.is_workers() && plan.groups.iter().any(|other| !other.current.is_empty());
        let when = if waits {
            ", once the control plane is stable"
        } else {
            ""
        };
        return say(
            format!("is created{}{when}", size.unwrap_or_default()),
            false,
        );
    };
    let present = ["status.replicas", "spec.replicas"]
        .into_iter()
        .find_map(|path| current.at(path).as_u64().filter(|n| *n > 0));
    let present = present.or(current.at("spec.replicas").as_u64());
    if group.is_removed() {
        return say(
            present.map_or("is deleted".into(), |_| {
                format!("is deleted with {}", machines(present))
            }),
            true,
        );
    }
    if outcomes.is_empty() {
        return None;
    }
    if group.role == GroupRole::Infrastructure {
        return say(
            format!(
                "changes in place: {}",
                listed(outcomes.iter().flat_map(changed_fields).collect())
            ),
            false,
        );
    }

    let (reasons, is_certain) = reasons_to_roll(group, outcomes);
    let strategy = ["spec.rollout.strategy.type", "spec.strategy.type"]
        .map(|path| after.unwrap_or(current).text_at(path));
    let (count, mut disrupts) = (machines(present), !reasons.is_empty());
    let mut text = match listed(reasons) {
        _ if !disrupts => "changes in place; no machine rolls".to_owned(),
        reasons if strategy.contains(&"OnDelete") => {
            format!("replaces {count} as they are deleted (OnDelete), because of {reasons}")
        }
        reasons if is_certain => format!("rolls {count}, because of {reasons}"),
        reasons => format!("may roll {count}, as its provider decides, because of {reasons}"),
    };
    let replicas = |object: &Value| object.at("spec.replicas").as_u64();
    if let Some((from, to)) = replicas(current)
        .zip(after.and_then(replicas))
        .filter(|(from, to)| from != to)
    {
        text += &format!("; scales from {from} to {to}");
        disrupts |= to < from;
    }
    say(text, disrupts)
}

fn machines(count: Option<u64>) -> String {
    count.map_or("its machines".into(), |count| {
        counted(count as usize, "machine")
    })
}

fn listed(fields: Vec<String>) -> String {
    let shown = fields
        .iter()
        .take(MOST_FIELDS)
        .map(String::as_str)
        .collect::<Vec<_>>()
        .join(", ");
    match fields.len().saturating_sub(MOST_FIELDS) {
        _ if fields.is_empty() => "labels or annotations".into(),
        0 => shown,
        more => format!("{shown} and {more} more"),
    }
}

fn changed_paths(outcome: &SlotChange) -> Vec<String> {
    let spec = |object: &Option<Value>| {
        object
            .as_ref()
            .map(|object| object["spec"].clone())
            .unwrap_or_default()
    };
    differences("spec", &spec(&outcome.before), &spec(&outcome.after))
}

fn named(outcome: &SlotChange, path: &str) -> String {
    format!(
        "{} `{path}`",
        outcome
            .after
            .as_ref()
            .or(outcome.before.as_ref())
            .map_or("", Fields::kind)
    )
}

fn changed_fields(outcome: &SlotChange) -> Vec<String> {
    match outcome.before.as_ref().zip(outcome.after.as_ref()) {
        Some((before, after)) if before.kind() != after.kind() => vec![named(outcome, "kind")],
        _ => changed_paths(outcome)
            .iter()
            .map(|path| named(outcome, path))
            .collect(),
    }
}

/// Also says whether the roll is certain. It is not where a provider other than kubeadm's has the last word.
fn reasons_to_roll(group: &Group, outcomes: &[SlotChange]) -> (Vec<String>, bool) {
    let (mut certain, mut possible) = (Vec::new(), Vec::new());
    let is_pool = group.role == GroupRole::Pool;
    for outcome in outcomes {
        match outcome.slot {
            Slot::HealthCheck => {}
            Slot::Bootstrap | Slot::Machines if is_pool => possible.extend(changed_fields(outcome)),
            Slot::Bootstrap | Slot::Machines => certain.extend(changed_fields(outcome)),
            Slot::Main => {
                for path in changed_paths(outcome) {
                    match effect(group.role, outcome, &path) {
                        Effect::Rolls if is_pool => possible.insert(0, named(outcome, &path)),
                        Effect::Rolls => certain.insert(0, named(outcome, &path)),
                        Effect::MayRoll => possible.push(named(outcome, &path)),
                        Effect::InPlace => {}
                    }
                }
            }
        }
    }
    if certain.is_empty() {
        (possible, false)
    } else {
        (certain, true)
    }
}

#[derive(Debug, PartialEq)]
enum Effect {
    Rolls,
    MayRoll,
    InPlace,
}

/// What the change at `path` of a group's main object does to its machines.
fn effect(role: GroupRole, outcome: &SlotChange, path: &str) -> Effect {
    let is_under = |root: &str| {
        path.strip_prefix(root)
            .is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
    };
    let is_under_kubeadm = |part: &str| is_under(&format!("spec.kubeadmConfigSpec.{part}"));
    let [before, after] =
        [&outcome.before, &outcome.after].map(|object| object.as_ref().unwrap_or(&Value::Null));
    let is_empty = |object: &Value| {
        is_unset(object.at(path)) || object.at(path).as_array().is_some_and(Vec::is_empty)
    };
    if ROLL_REQUESTS.into_iter().any(is_under) {
        return if is_empty(after) {
            Effect::InPlace
        } else {
            Effect::Rolls
        };
    }
    if NOT_COMPARED.into_iter().any(is_under_kubeadm) {
        return Effect::InPlace;
    }
    // Machines that joined do not have the first, and kubeadm's provider mostly takes an empty field for none.
    if is_under_kubeadm("initConfiguration")
        || (is_under("spec.kubeadmConfigSpec") && is_empty(before) && is_empty(after))
    {
        return Effect::MayRoll;
    }
    if ROLLING.into_iter().any(is_under) {
        return Effect::Rolls;
    }
    let is_left_to_provider = match role {
        GroupRole::Pool => is_under("spec.failureDomains"),
        GroupRole::ControlPlane if after.kind() != "KubeadmControlPlane" => {
            !is_under("spec.replicas") && !is_under("spec.machineTemplate")
        }
        _ => false,
    };
    if is_left_to_provider {
        Effect::MayRoll
    } else {
        Effect::InPlace
    }
}

/// The order of an upgrade, of which the plan shows the end.
pub fn staging(plan: &Blueprint, upgrade: &Upgrade) -> String {
    let last = upgrade.steps.last().map_or("", String::as_str);
    let route = match &upgrade.decided_by {
        Some(extension) => format!("{last} by steps that `{extension}` chooses"),
        None => upgrade.steps.join(", then "),
    };
    let at_once = plan
        .cluster
        .annotation("topology.cluster.x-k8s.io/upgrade-concurrency")
        .unwrap_or("1");
    let has_workers = plan
        .groups
        .iter()
        .any(|group| group.role.is_workers() && !group.is_removed() && !group.held);
    let workers =
        format!("; workers follow once it is stable, {at_once} of each kind of group at a time");
    format!(
        "the upgrade is staged, and the plan shows its end: the control plane goes from {} to {route}{}",
        upgrade.from,
        if has_workers { &workers } else { "" }
    )
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_kubeadm_control_plane_rolls_only_for_what_it_compares() {
        for (path, before, after, expected) in [
            (
                "kubeadmConfigSpec.files",
                json!([1]),
                json!([]),
                Effect::Rolls,
            ),
            (
                "kubeadmConfigSpec.files",
                json!(null),
                json!([]),
                Effect::MayRoll,
            ),
            (
                "kubeadmConfigSpec.joinConfiguration.skipPhases",
                json!(null),
                json!(["a"]),
                Effect::Rolls,
            ),
            (
                "kubeadmConfigSpec.initConfiguration.skipPhases",
                json!(null),
                json!(["a"]),
                Effect::MayRoll,
            ),
            (
                "kubeadmConfigSpec.joinConfiguration.discovery.tlsBootstrapToken",
                json!("a"),
                json!("b"),
                Effect::InPlace,
            ),
            (
                "kubeadmConfigSpec.clusterConfiguration.dns.imageTag",
                json!("a"),
                json!("b"),
                Effect::InPlace,
            ),
            (
                "rollout.after",
                json!(null),
                json!("2026-01-01T00:00:00Z"),
                Effect::Rolls,
            ),
            (
                "rollout.after",
                json!("2026-01-01T00:00:00Z"),
                json!(null),
                Effect::InPlace,
            ),
            ("remediation.maxRetry", json!(1), json!(2), Effect::InPlace),
        ] {
            let path = format!("spec.{path}");
            let [before, after] = [before, after].map(|value| {
                let mut object = json!({"kind": "KubeadmControlPlane"});
                object.put(&path, value);
                Some(object)
            });
            let outcome = SlotChange {
                slot: Slot::Main,
                before,
                after,
                verified: true,
            };
            assert_eq!(
                effect(GroupRole::ControlPlane, &outcome, &path),
                expected,
                "{path}"
            );
        }
    }
}

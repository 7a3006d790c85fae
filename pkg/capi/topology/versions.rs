//! Cluster API's two API versions. The computation speaks v1beta2; v1beta1 is converted on the way in and out.

use serde_json::{Value, json};

use super::fields::Dotted;
use crate::capi::api::GROUP;
use crate::capi::contract::Contract;
use crate::object::{Fields, FieldsMut};

impl Contract {
    pub fn of(api_version: &str) -> Self {
        if api_version.ends_with("/v1beta1") {
            Self::V1beta1
        } else {
            Self::V1beta2
        }
    }

    /// The newest contract under which the labels of `crd` list the version in `api_version`.
    pub fn declared_by(crd: &Value, api_version: &str) -> Option<Self> {
        let version = api_version.rsplit('/').next()?;
        Self::ALL.into_iter().rev().find(|contract| {
            crd.label(&contract.api_version())
                .is_some_and(|listed| listed.split('_').any(|listed| listed == version))
        })
    }

    pub fn api_version(self) -> String {
        format!("{GROUP}/{self}")
    }

    pub fn reference_to(self, object: &Value) -> Value {
        let (kind, name) = (object.kind(), object.name());
        match self {
            Self::V1beta1 => {
                json!({"apiVersion": object.api_version(), "kind": kind, "name": name, "namespace": object.namespace()})
            }
            Self::V1beta2 => json!({"apiGroup": object.group(), "kind": kind, "name": name}),
        }
    }

    /// Where a control plane keeps the settings of its machines.
    pub fn machine_settings(self) -> &'static str {
        if self == Self::V1beta1 {
            "spec.machineTemplate"
        } else {
            "spec.machineTemplate.spec"
        }
    }
}

/// A field's place in v1beta1 and in v1beta2. One whose new name ends in `Seconds` used to be a duration.
type Moves = &'static [(&'static str, &'static str)];

pub const TIMEOUTS: Moves = &[
    ("nodeDrainTimeout", "deletion.nodeDrainTimeoutSeconds"),
    (
        "nodeVolumeDetachTimeout",
        "deletion.nodeVolumeDetachTimeoutSeconds",
    ),
    ("nodeDeletionTimeout", "deletion.nodeDeletionTimeoutSeconds"),
];
const HEALTH_CHECK: Moves = &[
    ("enable", "enabled"),
    ("nodeStartupTimeout", "checks.nodeStartupTimeoutSeconds"),
    ("unhealthyConditions", "checks.unhealthyNodeConditions"),
    (
        "unhealthyMachineConditions",
        "checks.unhealthyMachineConditions",
    ),
    (
        "maxUnhealthy",
        "remediation.triggerIf.unhealthyLessThanOrEqualTo",
    ),
    ("unhealthyRange", "remediation.triggerIf.unhealthyInRange"),
    ("remediationTemplate", "remediation.templateRef"),
];
const CONDITION: Moves = &[("timeout", "timeoutSeconds")];
const CONDITION_LISTS: [&str; 2] = [
    "/checks/unhealthyNodeConditions",
    "/checks/unhealthyMachineConditions",
];
/// The control plane or a worker group, in a class or in a topology.
const MACHINE_GROUP: Moves = &[
    ("ref", "templateRef"),
    (
        "machineInfrastructure.ref",
        "machineInfrastructure.templateRef",
    ),
    ("template.metadata", "metadata"),
    ("template.bootstrap.ref", "bootstrap.templateRef"),
    ("template.infrastructure.ref", "infrastructure.templateRef"),
    ("namingStrategy", "naming"),
    ("machineHealthCheck", "healthCheck"),
    (
        "strategy.remediation.maxInFlight",
        "healthCheck.remediation.maxInFlight",
    ),
    ("strategy.rollingUpdate.deletePolicy", "deletion.order"),
    ("strategy", "rollout.strategy"),
];
const CLUSTER: Moves = &[
    ("spec.topology.class", "spec.topology.classRef.name"),
    (
        "spec.topology.classNamespace",
        "spec.topology.classRef.namespace",
    ),
];
const CLASS: Moves = &[
    ("spec.infrastructure.ref", "spec.infrastructure.templateRef"),
    (
        "spec.infrastructureNamingStrategy",
        "spec.infrastructure.naming",
    ),
];
const EXTERNAL_PATCH: Moves = &[
    (
        "external.generateExtension",
        "external.generatePatchesExtension",
    ),
    (
        "external.validateExtension",
        "external.validateTopologyExtension",
    ),
];
const WORKERS: Moves = &[
    ("strategy", "rollout.strategy"),
    ("strategy.rollingUpdate.deletePolicy", "deletion.order"),
    (
        "strategy.remediation.maxInFlight",
        "remediation.maxInFlight",
    ),
    ("rolloutAfter", "rollout.after"),
    ("minReadySeconds", "template.spec.minReadySeconds"),
];

/// A Cluster or a ClusterClass with its fields where v1beta2 has them. `apiVersion` still tells what it was.
pub fn modernized(object: &Value) -> Value {
    let mut object = object.clone();
    // Cluster API's webhook adds the `v`, but has not seen an object that was planned without it.
    if let Some(Value::String(version)) = object.pointer_mut("/spec/topology/version")
        && version.starts_with(|first: char| first.is_ascii_digit())
    {
        version.insert(0, 'v');
    }
    if Contract::of(object.api_version()) == Contract::V1beta2 {
        return object;
    }
    let is_class = object.kind() == "ClusterClass";
    forward(&mut object, if is_class { CLASS } else { CLUSTER });
    each(&mut object, "/spec/patches", |patch| {
        forward(patch, EXTERNAL_PATCH)
    });
    let root = if is_class { "/spec" } else { "/spec/topology" };
    for group in [
        "controlPlane",
        "workers/machineDeployments",
        "workers/machinePools",
    ] {
        each(&mut object, &format!("{root}/{group}"), |group| {
            forward(group, MACHINE_GROUP);
            group.take_at("rollout.strategy.remediation");
            forward(group, TIMEOUTS);
            each(group, "/healthCheck", |check| {
                forward(check, HEALTH_CHECK);
                check.take_at("remediation.templateRef.namespace");
                CONDITION_LISTS
                    .iter()
                    .for_each(|list| each(check, list, |condition| forward(condition, CONDITION)));
            });
        });
    }
    object
}

/// Puts the fields of a MachineDeployment, MachinePool or MachineHealthCheck where v1beta1 has them.
pub fn to_v1beta1(object: &mut Value) {
    let is_check = object.kind() == "MachineHealthCheck";
    each(object, "/spec", |spec| {
        if is_check {
            CONDITION_LISTS
                .iter()
                .for_each(|list| each(spec, list, |condition| backward(condition, CONDITION)));
            backward(spec, HEALTH_CHECK);
        } else {
            backward(spec, WORKERS);
            each(spec, "/template/spec", |machine| {
                backward(machine, TIMEOUTS)
            });
        }
    });
}

/// Visits the map at `pointer`, or each item of the list there.
fn each(value: &mut Value, pointer: &str, mut visit: impl FnMut(&mut Value)) {
    match value.pointer_mut(pointer) {
        Some(Value::Array(items)) => items.iter_mut().for_each(visit),
        Some(map @ Value::Object(_)) => visit(map),
        _ => {}
    }
}

fn forward(object: &mut Value, moves: Moves) {
    for (old, new) in moves {
        let mut value = object.take_at(old);
        if new.ends_with("Seconds")
            && let Some(seconds) = value.as_str().and_then(parse_seconds)
        {
            value = seconds.into();
        }
        object.put(new, value);
    }
}

pub fn backward(object: &mut Value, moves: Moves) {
    for (old, new) in moves {
        let mut value = object.take_at(new);
        if !old.ends_with("Seconds")
            && new.ends_with("Seconds")
            && let Some(seconds) = value.as_u64()
        {
            value = format_seconds(seconds).into();
        }
        object.put(old, value);
    }
    let emptied = moves
        .iter()
        .filter_map(|(_, new)| new.split_once('.'))
        .map(|(parent, _)| parent);
    for parent in emptied {
        if super::fields::is_unset(&object[parent]) {
            object.remove_at(&[parent]);
        }
    }
}

fn parse_seconds(duration: &str) -> Option<u64> {
    if duration == "0" {
        Some(0)
    } else {
        humantime::parse_duration(duration)
            .ok()
            .map(|time| time.as_secs())
    }
}

/// As Go writes a duration.
fn format_seconds(total: u64) -> String {
    match (total / 3600, total / 60 % 60, total % 60) {
        (0, 0, seconds) => format!("{seconds}s"),
        (0, minutes, seconds) => format!("{minutes}m{seconds}s"),
        (hours, minutes, seconds) => format!("{hours}h{minutes}m{seconds}s"),
    }
}

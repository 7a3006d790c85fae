//! The stages that kinds fall into, by what they need.

use serde_json::Value;

use crate::object::{Fields, PodSpec, builtin};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Rank {
    /// Namespaces and CRDs.
    Foundation,
    /// What must count or default the objects after it.
    Limits,
    /// Accounts, roles, classes, configuration and Services.
    Configuration,
    /// What is refused, mis-defaulted or cleaned away when the object that it names is missing.
    Binding,
    /// Workloads, and every other built-in kind.
    Workload,
    /// What puts itself between the API server and its clients.
    Admission,
    Custom,
}

impl Rank {
    pub const COUNT: usize = Self::Custom as usize + 1;

    /// The first stage of this rank that comes later than `after`.
    pub fn first_stage(self, after: Option<usize>) -> usize {
        let earliest = after.map_or(0, |after| after + 1);
        let rounds = earliest.saturating_sub(self as usize).div_ceil(Self::COUNT);
        self as usize + rounds * Self::COUNT
    }

    pub fn of(object: &Value) -> Self {
        match (object.group(), object.kind()) {
            (group, _) if !builtin::is_group(group) => Self::Custom,
            ("admissionregistration.k8s.io" | "apiregistration.k8s.io", _) => Self::Admission,
            (_, "Namespace" | "CustomResourceDefinition") => Self::Foundation,
            (_, "ResourceQuota" | "LimitRange") => Self::Limits,
            (_, "Secret") if object["type"] == "kubernetes.io/service-account-token" => {
                Self::Binding
            }
            (_, "RoleBinding" | "ClusterRoleBinding" | "PersistentVolumeClaim") => Self::Binding,
            (
                _,
                "ServiceAccount" | "Role" | "ClusterRole" | "PodSecurityPolicy" | "NetworkPolicy",
            ) => Self::Configuration,
            (_, "ConfigMap" | "Secret" | "Service" | "PersistentVolume" | "CSIDriver") => {
                Self::Configuration
            }
            (_, kind) if kind.ends_with("Class") => Self::Configuration,
            _ => Self::Workload,
        }
    }
}

/// The pods that a built-in workload runs.
pub fn pods_of(object: &Value) -> Option<PodSpec<'_>> {
    if Rank::of(object) != Rank::Workload {
        return None;
    }
    PodSpec::run_by(object)
}

//! The stages that kinds fall into, by what they need.

use serde_json::Value;

use crate::object::Fields;
use crate::object::builtin;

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

/// The template of the pods that an object runs; a Pod is its own.
pub fn pod_template(object: &Value) -> Option<&Value> {
    match object.kind() {
        _ if Rank::of(object) != Rank::Workload => None,
        "Pod" => Some(object),
        "CronJob" => object.pointer("/spec/jobTemplate/spec/template"),
        _ => object.pointer("/spec/template"),
    }
}

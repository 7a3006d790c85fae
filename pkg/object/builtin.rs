//! The kinds that Kubernetes itself serves, for when there is no cluster to ask.

/// Each group with its cluster-scoped kinds, then its namespaced ones.
#[rustfmt::skip]
const GROUPS: &[(&str, &[&str], &[&str])] = &[
    ("", &["ComponentStatus", "Namespace", "Node", "PersistentVolume"],
        &["Binding", "ConfigMap", "Endpoints", "Event", "LimitRange", "PersistentVolumeClaim", "Pod", "PodTemplate",
          "ReplicationController", "ResourceQuota", "Secret", "Service", "ServiceAccount"]),
    ("admissionregistration.k8s.io",
        &["MutatingAdmissionPolicy", "MutatingAdmissionPolicyBinding", "MutatingWebhookConfiguration",
          "ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding", "ValidatingWebhookConfiguration"], &[]),
    ("apiextensions.k8s.io", &["CustomResourceDefinition"], &[]),
    ("apiregistration.k8s.io", &["APIService"], &[]),
    ("apps", &[], &["ControllerRevision", "DaemonSet", "Deployment", "ReplicaSet", "StatefulSet"]),
    ("authentication.k8s.io", &["SelfSubjectReview", "TokenReview"], &[]),
    ("authorization.k8s.io", &["SelfSubjectAccessReview", "SelfSubjectRulesReview", "SubjectAccessReview"],
        &["LocalSubjectAccessReview"]),
    ("autoscaling", &[], &["HorizontalPodAutoscaler"]),
    ("batch", &[], &["CronJob", "Job"]),
    ("certificates.k8s.io", &["CertificateSigningRequest", "ClusterTrustBundle"], &["PodCertificateRequest"]),
    ("coordination.k8s.io", &[], &["Lease", "LeaseCandidate"]),
    ("discovery.k8s.io", &[], &["EndpointSlice"]),
    ("events.k8s.io", &[], &["Event"]),
    ("extensions", &["PodSecurityPolicy"], &["DaemonSet", "Deployment", "Ingress", "NetworkPolicy", "ReplicaSet"]),
    ("flowcontrol.apiserver.k8s.io", &["FlowSchema", "PriorityLevelConfiguration"], &[]),
    ("networking.k8s.io", &["IPAddress", "IngressClass", "ServiceCIDR"], &["Ingress", "NetworkPolicy"]),
    ("node.k8s.io", &["RuntimeClass"], &[]),
    ("policy", &["PodSecurityPolicy"], &["PodDisruptionBudget"]),
    ("rbac.authorization.k8s.io", &["ClusterRole", "ClusterRoleBinding"], &["Role", "RoleBinding"]),
    ("resource.k8s.io", &["DeviceClass", "DeviceTaintRule", "ResourceSlice"], &["ResourceClaim", "ResourceClaimTemplate"]),
    ("scheduling.k8s.io", &["PriorityClass"], &[]),
    ("storage.k8s.io", &["CSIDriver", "CSINode", "StorageClass", "VolumeAttachment", "VolumeAttributesClass"],
        &["CSIStorageCapacity"]),
];

pub fn is_group(group: &str) -> bool {
    GROUPS.iter().any(|(name, ..)| *name == group)
}

pub fn is_kind(group: &str, kind: &str) -> bool {
    is_cluster_scoped(group, kind)
        || GROUPS
            .iter()
            .any(|(name, _, kinds)| *name == group && kinds.contains(&kind))
}

/// False for every kind that is not built in.
pub fn is_cluster_scoped(group: &str, kind: &str) -> bool {
    GROUPS
        .iter()
        .any(|(name, kinds, _)| *name == group && kinds.contains(&kind))
}

/// The field by which strategic merge matches the items of `list`, in a map or list called `parent`. Other lists
/// are replaced whole.
pub fn merge_key(parent: &str, list: &str) -> Option<&'static str> {
    let is_container = ["containers", "initContainers", "ephemeralContainers"].contains(&parent);
    match (parent, list) {
        ("", "secrets" | "webhooks") | ("spec" | "webhooks", "matchConditions") => Some("name"),
        (
            "spec",
            "containers"
            | "initContainers"
            | "ephemeralContainers"
            | "volumes"
            | "imagePullSecrets",
        ) => Some("name"),
        ("spec", "resourceClaims" | "schedulingGates" | "variables") => Some("name"),
        ("spec", "hostAliases") => Some("ip"),
        ("spec", "topologySpreadConstraints") => Some("topologyKey"),
        ("spec", "ports") => Some("port"),
        ("metadata", "ownerReferences") => Some("uid"),
        (_, "env") if is_container => Some("name"),
        (_, "ports") if is_container => Some("containerPort"),
        (_, "volumeMounts") if is_container => Some("mountPath"),
        (_, "volumeDevices") if is_container => Some("devicePath"),
        _ => None,
    }
}

/// kubectl's abbreviation of a kind.
pub fn short_name(kind: &str) -> Option<&'static str> {
    #[rustfmt::skip]
    const NAMES: [(&str, &str); 18] = [
        ("ConfigMap", "cm"), ("CronJob", "cj"), ("CustomResourceDefinition", "crd"), ("DaemonSet", "ds"),
        ("Deployment", "deploy"), ("HorizontalPodAutoscaler", "hpa"), ("Ingress", "ing"), ("Namespace", "ns"),
        ("NetworkPolicy", "netpol"), ("PersistentVolume", "pv"), ("PersistentVolumeClaim", "pvc"), ("Pod", "po"),
        ("PodDisruptionBudget", "pdb"), ("ReplicaSet", "rs"), ("Service", "svc"), ("ServiceAccount", "sa"),
        ("StatefulSet", "sts"), ("StorageClass", "sc"),
    ];
    NAMES
        .iter()
        .find(|(name, _)| *name == kind)
        .map(|(_, short)| *short)
}

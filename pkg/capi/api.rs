//! The names of Cluster API that several modules need.

pub const GROUP: &str = "cluster.x-k8s.io";
pub const RUNTIME_GROUP: &str = "runtime.cluster.x-k8s.io";
pub const CLUSTERS_CRD: &str = "clusters.cluster.x-k8s.io";
pub const CLUSTER_NAME_LABEL: &str = "cluster.x-k8s.io/cluster-name";
pub const PAUSED_ANNOTATION: &str = "cluster.x-k8s.io/paused";

/// Cluster API's own group, or a provider's.
pub fn is_cluster_api_group(group: &str) -> bool {
    group.ends_with(GROUP)
}

pub const IDENTITY: [&str; 2] = ["CLUSTER_NAME", "NAMESPACE"];

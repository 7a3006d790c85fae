//! The labels and annotations that the topology controller reads and writes.

use crate::object::last_applied::LAST_APPLIED;

pub const OWNED: &str = "topology.cluster.x-k8s.io/owned";
pub const DEPLOYMENT_NAME: &str = "topology.cluster.x-k8s.io/deployment-name";
pub const POOL_NAME: &str = "topology.cluster.x-k8s.io/pool-name";
pub const CLONED_FROM_NAME: &str = "cluster.x-k8s.io/cloned-from-name";
pub const CLONED_FROM_KIND: &str = "cluster.x-k8s.io/cloned-from-groupkind";
pub const DEFER_UPGRADE: &str = "topology.cluster.x-k8s.io/defer-upgrade";
pub const HOLD_UPGRADES: &str = "topology.cluster.x-k8s.io/hold-upgrade-sequence";
/// Annotations that tools keep for themselves, and that are neither copied nor compared.
pub const BOOKKEEPING: [&str; 2] = [LAST_APPLIED, "cluster.x-k8s.io/conversion-data"];

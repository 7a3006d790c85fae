//! The local cluster: a kind cluster on the host's Docker, which is found again by its name alone.

mod cluster;
mod marks;
mod programs;
mod settings;

pub use cluster::{LocalCluster, NodeState, join_network};
pub use settings::{Local, LocalNode};

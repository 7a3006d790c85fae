//! Cluster API: providers, cluster templates, managed topologies and moves.

mod api;
mod contract;
mod inference;
pub mod lifecycle;
pub mod local;
pub mod pivot;
pub mod provider;

mod rules;
mod stored;
pub mod template;
pub mod topology;
pub mod variables;

pub use api::{CLUSTER_NAME_LABEL, GROUP, IDENTITY, is_cluster_api_group};
pub use rules::ClusterApiRules;

//! Cluster API: providers, cluster templates, managed topologies and moves.

mod api;
mod contract;
pub mod lifecycle;
pub mod provider;
pub mod relocate;
mod rules;
pub mod template;
pub mod topology;

pub use api::is_cluster_api_group;
pub use rules::ClusterApiRules;

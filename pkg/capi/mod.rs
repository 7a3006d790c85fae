//! Cluster API: providers, cluster templates, managed topologies and moves.

pub mod lifecycle;
pub mod provider;
pub mod relocate;
mod rules;
pub mod template;
pub mod topology;

pub use rules::ClusterApiRules;

//! Cluster API: providers, cluster templates, managed topologies and moves.

pub mod provider;
pub mod template;
pub mod topology;

//! Cluster templates.

//! Plans of managed topologies.

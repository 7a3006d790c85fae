//! What the topology controller would make of a Cluster and its class.

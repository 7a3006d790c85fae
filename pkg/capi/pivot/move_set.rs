//! The objects that travel, and which of those leave the source.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::graph::{Collection, Graph, GraphNode, Members};
use crate::object::{Fields, ObjectId};

#[derive(Default)]
pub struct MoveSet {
    pub graph: Graph,
    /// What the target is to have.
    pub members: Members,
    /// The members that nothing else in the source needs.
    pub leaving: Members,
    /// What the members need or resemble but does not travel, with the reason to name it.
    pub left_behind: BTreeMap<ObjectId, String>,
}

impl MoveSet {
    /// All of `graph`, as an export holds it.
    pub fn whole(graph: Graph) -> Self {
        Self {
            members: graph.select(|_| true),
            graph,
            leaving: Members::new(),
            left_behind: BTreeMap::new(),
        }
    }

    pub fn nodes(&self) -> impl Iterator<Item = &GraphNode> {
        self.graph.each(&self.members)
    }

    pub fn clusters(&self) -> impl Iterator<Item = &GraphNode> {
        self.nodes().filter(|node| node.is_cluster())
    }

    pub fn cluster_members(&self) -> Members {
        &self.graph.select(GraphNode::is_cluster) & &self.members
    }

    pub fn uids(&self, members: &Members) -> BTreeSet<String> {
        self.graph
            .each(members)
            .map(|node| node.uid().to_owned())
            .collect()
    }

    pub fn collections(&self) -> BTreeSet<Collection> {
        self.nodes().map(|node| node.collection.clone()).collect()
    }

    /// What leaves when `kept` must stay, and with them whatever they own that is not a Cluster's.
    pub fn leaving_without(&self, kept: &Members) -> Members {
        let of_clusters = self
            .graph
            .hierarchy(self.graph.select(GraphNode::is_cluster));
        &self.leaving - &(&self.graph.hierarchy(kept.iter().copied()) - &of_clusters)
    }

    /// The objects of which a copy from `earlier` would be out of date, with those that have come or gone.
    pub fn changed_since(&self, earlier: &Self) -> Vec<ObjectId> {
        let mut before: BTreeMap<ObjectId, &GraphNode> =
            earlier.nodes().map(|node| (node.id(), node)).collect();
        let mut changed = Vec::new();
        for node in self.nodes() {
            if !before
                .remove(&node.id())
                .is_some_and(|old| is_same(old, node))
            {
                changed.push(node.id());
            }
        }
        changed.extend(before.into_keys());
        changed
    }
}

/// In all that travels, which is everything but status and the server's bookkeeping.
fn is_same(one: &GraphNode, other: &GraphNode) -> bool {
    let metadata = [
        "uid",
        "labels",
        "annotations",
        "finalizers",
        "ownerReferences",
        "deletionTimestamp",
    ];
    metadata
        .iter()
        .all(|field| one.object["metadata"][field] == other.object["metadata"][field])
        && content(one).eq(content(other))
}

/// The top-level fields that say what an object is.
pub fn content(node: &GraphNode) -> impl Iterator<Item = (&String, &Value)> {
    node.object
        .as_object()
        .into_iter()
        .flatten()
        .filter(|(field, _)| !["metadata", "status"].contains(&field.as_str()))
}

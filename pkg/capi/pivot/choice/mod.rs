//! Choosing the objects that travel, from what was read of the source. No I/O.

#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use serde_json::Value;

use super::graph::{Graph, GraphNode, Members};
use super::move_set::MoveSet;
use crate::capi::api::CLUSTER_NAME_LABEL;
use crate::client::ApiResource;
use crate::object::references::Reference;
use crate::object::{Fields, ObjectId, Selector};

const MOVE_LABEL: &str = "clusterctl.cluster.x-k8s.io/move";
const HIERARCHY_LABEL: &str = "clusterctl.cluster.x-k8s.io/move-hierarchy";

/// A provider's kind, in its storage version.
pub struct MovableKind {
    pub resource: ApiResource,
    /// Its CRD, with nothing but the metadata.
    pub crd: Value,
}

/// Who outside the namespace may depend on what is in it.
pub enum Neighbours {
    None,
    /// Clusters, which use these classes.
    Using(HashSet<ObjectId>),
    /// They may not be listed.
    Unknown,
}

/// All that the choice depends on, besides the objects.
pub struct MoveSelection<'a> {
    pub namespace: &'a str,
    /// `None` is the whole namespace.
    pub clusters: Option<&'a [String]>,
    pub kinds: &'a [MovableKind],
    pub provider_namespaces: Vec<&'a str>,
    pub neighbours: Neighbours,
}

impl MoveSelection<'_> {
    pub fn choose(&self, graph: Graph) -> MoveSet {
        let choice = MoveChoice::new(self, &graph);
        let roots = choice.roots();
        let members = choice.with_needs(roots.clone());
        let leaving = choice.leaving(&roots);
        let left_behind = choice.left_behind(&members);
        MoveSet {
            graph,
            members,
            leaving,
            left_behind,
        }
    }
}

struct MoveChoice<'a> {
    selection: &'a MoveSelection<'a>,
    graph: &'a Graph,
    crds: HashMap<(&'a str, &'a str), &'a Value>,
    /// The Clusters that were asked for.
    clusters: Members,
    /// Their hierarchies.
    ours: Members,
    /// The hierarchies of the Clusters that stay.
    theirs: Members,
}

impl<'a> MoveChoice<'a> {
    fn new(selection: &'a MoveSelection<'a>, graph: &'a Graph) -> Self {
        let is_chosen = |node: &GraphNode| {
            selection
                .clusters
                .is_none_or(|names| names.iter().any(|it| it == node.name()))
        };
        let clusters = graph.select(|node| node.is_cluster() && is_chosen(node));
        Self {
            crds: selection
                .kinds
                .iter()
                .map(|it| ((it.resource.group(), it.resource.kind.as_str()), &it.crd))
                .collect(),
            ours: graph.hierarchy(clusters.iter().copied()),
            theirs: graph.hierarchy(graph.select(|node| node.is_cluster() && !is_chosen(node))),
            selection,
            graph,
            clusters,
        }
    }

    fn is_whole_namespace(&self) -> bool {
        self.selection.clusters.is_none()
    }

    fn is_local(&self, node: &GraphNode) -> bool {
        node.namespace() == self.selection.namespace
    }

    fn kind_has(&self, node: &GraphNode, label: &str) -> bool {
        self.crds
            .get(&(node.group(), node.kind()))
            .is_some_and(|crd| crd.label(label).is_some())
    }

    /// Whether the label makes it travel. A kind's label covers things such as spare hosts, which must not be
    /// on both sides, so in the namespace it counts only when all of that moves.
    fn is_labelled(&self, node: &GraphNode, label: &str) -> bool {
        let kind_counts =
            node.namespace().is_empty() || (self.is_local(node) && self.is_whole_namespace());
        // Of a class's namespace, only the class is wanted.
        let is_in_scope = self.is_local(node)
            || node.namespace().is_empty()
            || self
                .selection
                .provider_namespaces
                .contains(&node.namespace());
        (is_in_scope && node.label(label).is_some()) || (kind_counts && self.kind_has(node, label))
    }

    fn is_others(&self, index: usize) -> bool {
        self.theirs.contains(&index) && !self.ours.contains(&index)
    }

    /// What travels in its own right.
    fn roots(&self) -> Members {
        let is_head = |node: &GraphNode| match node.kind() {
            "ClusterResourceSet" if self.is_local(node) => {
                self.is_whole_namespace() || self.selects_ours(node)
            }
            "ClusterClass" if self.is_local(node) && self.is_whole_namespace() => true,
            _ => self.is_labelled(node, HIERARCHY_LABEL),
        };
        let mut roots = self.graph.hierarchy(self.graph.select(is_head));
        roots.extend(self.graph.select(|node| self.is_labelled(node, MOVE_LABEL)));
        roots.retain(|&index| !self.is_others(index));
        roots.extend(&self.ours);
        let has_subject = if self.is_whole_namespace() {
            self.graph.each(&roots).any(|node| self.is_local(node))
        } else {
            !self.clusters.is_empty()
        };
        if has_subject { roots } else { Members::new() }
    }

    fn selects_ours(&self, set: &GraphNode) -> bool {
        let selector = Selector::from_label_selector(&set.object["spec"]["clusterSelector"]);
        selector.is_ok_and(|selector| {
            self.graph
                .each(&self.clusters)
                .any(|cluster| selector.matches(&cluster.object))
        })
    }

    /// Adds the owners, classes and referenced objects of `members`, and theirs in turn.
    fn with_needs(&self, mut members: Members) -> Members {
        let mut queue: Vec<usize> = members.iter().copied().collect();
        while let Some(index) = queue.pop() {
            let from = &self.graph.nodes[index];
            let owners = self
                .graph
                .owners(index)
                .iter()
                .copied()
                .filter(|&owner| !self.is_others(owner));
            // Whoever may write a reference must not get another namespace's Secret carried off by it.
            let is_in_reach = |to: &GraphNode| {
                to.is_class()
                    || [from.namespace(), ""].contains(&to.namespace())
                    || from.namespace().is_empty()
            };
            let named = self.named_by(from).filter(|&to| {
                is_in_reach(&self.graph.nodes[to])
                    && (!self.is_others(to) || self.graph.nodes[to].is_passive())
            });
            for need in owners.chain(named) {
                let node = &self.graph.nodes[need];
                let is_head = node.is_class()
                    || node.label(HIERARCHY_LABEL).is_some()
                    || self.kind_has(node, HIERARCHY_LABEL);
                let below = if is_head && !members.contains(&need) {
                    self.graph.hierarchy([need])
                } else {
                    Members::new()
                };
                let needs = below
                    .into_iter()
                    .filter(|&index| !self.is_others(index))
                    .chain([need]);
                queue.extend(needs.filter(|&index| members.insert(index)));
            }
        }
        members
    }

    fn leaving(&self, roots: &Members) -> Members {
        let graph = self.graph;
        let serves_neighbours = |node: &GraphNode| match &self.selection.neighbours {
            Neighbours::None => false,
            _ if node.kind().ends_with("Identity") => true,
            Neighbours::Using(classes) => classes.contains(&node.id()),
            Neighbours::Unknown => node.is_class(),
        };
        let shared =
            graph.hierarchy(graph.select(|node| !self.is_local(node) || serves_neighbours(node)));
        let mut leaving: Members = self.ours.difference(&self.theirs).copied().collect();
        leaving.retain(|index| !(shared.contains(index) && graph.nodes[*index].is_passive()));
        if self.is_whole_namespace() {
            leaving.extend(roots.difference(&shared));
        }
        // Whatever stays keeps what it names, except for a Cluster's working parts.
        let mut staying: Vec<usize> = (0..graph.nodes.len())
            .filter(|index| !leaving.contains(index))
            .collect();
        while let Some(index) = staying.pop() {
            let may_stay =
                |index: &usize| !self.ours.contains(index) || graph.nodes[*index].is_passive();
            let named = self.named_by(&graph.nodes[index]).filter(may_stay);
            let kept: Vec<usize> = graph
                .hierarchy(named)
                .into_iter()
                .filter(may_stay)
                .collect();
            staying.extend(kept.into_iter().filter(|index| leaving.remove(index)));
        }
        leaving
    }

    fn named_by(&self, node: &'a GraphNode) -> impl Iterator<Item = usize> {
        Reference::all_of(&node.object)
            .into_iter()
            .flat_map(|reference| self.find(&reference))
    }

    /// A reference that tells no kind is taken for one to a Secret or a ConfigMap.
    fn find(&self, reference: &Reference) -> Vec<usize> {
        let provided = self
            .crds
            .keys()
            .copied()
            .filter(|(_, kind)| reference.kind_name() == Some(kind));
        let mut found = Vec::new();
        for (group, kind) in provided.chain([("", "Secret"), ("", "ConfigMap")]) {
            let ids = [reference.namespace.as_str(), ""]
                .map(|space| ObjectId::new(group, kind, space, &reference.name));
            found.extend(
                ids.iter()
                    .filter(|id| reference.may_mean(id))
                    .find_map(|id| self.graph.position(id)),
            );
        }
        found
    }

    fn travels_by_kind(&self, kind: &str) -> bool {
        ["Secret", "ConfigMap"].contains(&kind) || self.crds.keys().any(|(_, known)| *known == kind)
    }

    fn left_behind(&self, members: &Members) -> BTreeMap<ObjectId, String> {
        let mut left = BTreeMap::new();
        if members.is_empty() {
            return left;
        }
        let names: BTreeSet<&str> = self
            .graph
            .each(&self.clusters)
            .map(GraphNode::name)
            .collect();
        for (index, node) in self.graph.nodes.iter().enumerate() {
            if members.contains(&index) || self.is_others(index) || !self.is_local(node) {
                continue;
            }
            if let Some(name) = node
                .label(CLUSTER_NAME_LABEL)
                .filter(|name| names.contains(name))
            {
                left.insert(
                    node.id(),
                    format!("it has the label of Cluster `{name}`, which does not own it"),
                );
            } else if !node.is_class()
                && node.kind() != "ClusterResourceSet"
                && [MOVE_LABEL, HIERARCHY_LABEL]
                    .iter()
                    .any(|label| self.kind_has(node, label))
            {
                left.insert(node.id(), "the named Clusters do not use it".into());
            }
        }
        for node in self.graph.each(members) {
            for reference in Reference::all_of(&node.object) {
                let id = match (self.find(&reference).first(), reference.likely_id()) {
                    (Some(index), _) if members.contains(index) => continue,
                    (Some(&index), _) => self.graph.nodes[index].id(),
                    // It was looked for, and does not exist.
                    (None, Some(id))
                        if self.travels_by_kind(&id.kind) && id.namespace == node.namespace() =>
                    {
                        continue;
                    }
                    (None, Some(id)) => id,
                    (None, None) => continue,
                };
                left.insert(id, format!("{} refers to it", node.id()));
            }
            for owner in node
                .owners()
                .filter(|owner| !self.travels_by_kind(owner.kind))
            {
                let id = ObjectId::new(owner.group(), owner.kind, node.namespace(), owner.name);
                left.insert(
                    id,
                    format!("it owns {}, and may create that again", node.id()),
                );
            }
        }
        left
    }
}

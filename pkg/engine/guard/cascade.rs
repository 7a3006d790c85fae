//! What the server deletes along with an object.

use std::collections::{BTreeSet, HashMap};

use super::node::Node;
use crate::object::claim_names::without_ordinal;

/// Edges lead from an object to those that its deletion may take. Objects are known by their position.
pub struct Cascade {
    /// What goes in any case: a Namespace's contents, a CRD's instances, claims by policy and their volumes.
    held: Vec<Vec<usize>>,
    /// What the garbage collector takes once all its owners are gone.
    dependents: Vec<Vec<usize>>,
    /// An owner that was not seen may be gone already, so it holds nothing back.
    owners: Vec<Vec<usize>>,
}

impl Cascade {
    pub fn new(nodes: &[Node]) -> Self {
        let mut by_uid = HashMap::new();
        let (mut namespaces, mut crds, mut stateful_sets) =
            (HashMap::new(), HashMap::new(), HashMap::new());
        for (position, node) in nodes.iter().enumerate() {
            if !node.uid.is_empty() {
                by_uid.insert(node.uid.as_str(), position);
            }
            if node.is_namespace() {
                namespaces.insert(node.id.name.as_str(), position);
            }
            if let Some((group, kind)) = &node.defines {
                crds.insert((group, kind), position);
            }
            for prefix in &node.claim_prefixes {
                stateful_sets.insert((node.id.namespace.as_str(), prefix.as_str()), position);
            }
        }
        let none = || vec![Vec::new(); nodes.len()];
        let mut cascade = Self {
            held: none(),
            dependents: none(),
            owners: none(),
        };
        for (position, node) in nodes.iter().enumerate() {
            let namespace = node.id.namespace.as_str();
            let prefix = if node.is_claim() {
                without_ordinal(&node.id.name)
            } else {
                None
            };
            let holders = [
                namespaces.get(namespace),
                crds.get(&(&node.id.group, &node.id.kind)),
                prefix.and_then(|prefix| stateful_sets.get(&(namespace, prefix))),
                node.reclaimed_with
                    .as_deref()
                    .and_then(|claim| by_uid.get(claim)),
            ];
            for &holder in holders.into_iter().flatten() {
                cascade.held[holder].push(position);
            }
            for &owner in node
                .owners
                .iter()
                .filter_map(|owner| by_uid.get(owner.uid.as_str()))
            {
                cascade.dependents[owner].push(position);
                cascade.owners[position].push(owner);
            }
        }
        cascade
    }

    /// For each object, whether it is gone once all of `deleted` are.
    pub fn gone_with(&self, deleted: impl IntoIterator<Item = usize>) -> Vec<bool> {
        let mut gone = vec![false; self.held.len()];
        let mut open: Vec<usize> = deleted.into_iter().collect();
        while let Some(position) = open.pop() {
            if std::mem::replace(&mut gone[position], true) {
                continue;
            }
            open.extend(&self.held[position]);
            let is_orphaned =
                |dependent: &&usize| self.owners[**dependent].iter().all(|owner| gone[*owner]);
            open.extend(self.dependents[position].iter().filter(is_orphaned));
        }
        gone
    }

    /// The part of `gone` that deleting `root` has a hand in, without `root`.
    pub fn along(&self, root: usize, gone: &[bool]) -> BTreeSet<usize> {
        let (mut found, mut open) = (BTreeSet::new(), vec![root]);
        while let Some(position) = open.pop() {
            for &next in self.held[position].iter().chain(&self.dependents[position]) {
                if next != root && gone[next] && found.insert(next) {
                    open.push(next);
                }
            }
        }
        found
    }

    pub fn owners(&self, position: usize) -> &[usize] {
        &self.owners[position]
    }
}

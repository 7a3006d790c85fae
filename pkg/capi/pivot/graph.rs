//! Objects, and who owns whom.

use std::collections::{BTreeSet, HashMap};

use anyhow::{Context, Result};
use futures::future::try_join_all;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::marks;
use crate::capi::api::GROUP;
use crate::client::{ApiError, ApiResource, Client};
use crate::object::references::class_of;
use crate::object::{Fields, ObjectId, OwnerReference};

/// A Secret named `CLUSTER-SUFFIX` belongs to that Cluster, with or without an owner.
const SECRET_SUFFIXES: [&str; 6] = [
    "-kubeconfig",
    "-ca",
    "-etcd",
    "-sa",
    "-proxy",
    "-apiserver-etcd-client",
];

/// One kind in one namespace, which is empty for a cluster-scoped kind.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Collection {
    pub api_version: String,
    pub kind: String,
    pub plural: String,
    pub namespace: String,
}

impl Collection {
    pub fn new(resource: &ApiResource, namespace: &str) -> Self {
        Self {
            api_version: resource.api_version.clone(),
            kind: resource.kind.clone(),
            plural: resource.plural.clone(),
            namespace: if resource.namespaced {
                namespace.into()
            } else {
                String::new()
            },
        }
    }

    pub fn resource(&self) -> ApiResource {
        ApiResource::new(
            &self.api_version,
            &self.kind,
            &self.plural,
            !self.namespace.is_empty(),
        )
    }

    pub async fn list(&self, client: &Client) -> Result<Vec<GraphNode>> {
        let objects = client
            .list_unwarned(&self.resource(), &self.namespace)
            .await;
        let objects = objects.with_context(|| format!("cannot list {}", self.plural))?;
        let can_travel = |object: &Value| !marks::is_record(object) && !marks::is_lock(object);
        Ok(objects
            .into_iter()
            .filter(can_travel)
            .map(|object| GraphNode {
                collection: self.clone(),
                object,
            })
            .collect())
    }
}

pub async fn list_all(
    client: &Client,
    collections: &BTreeSet<Collection>,
) -> Result<Vec<GraphNode>> {
    Ok(
        try_join_all(collections.iter().map(|collection| collection.list(client)))
            .await?
            .into_iter()
            .flatten()
            .collect(),
    )
}

#[derive(Clone)]
pub struct GraphNode {
    pub collection: Collection,
    pub object: Value,
}

impl Fields for GraphNode {
    fn json(&self) -> &Value {
        &self.object
    }
}

impl GraphNode {
    pub fn path(&self) -> String {
        self.collection
            .resource()
            .path(self.namespace(), self.name())
    }

    /// `None` when it has gone, even if a namesake has come.
    pub async fn read_again(&self, client: &Client) -> Result<Option<Self>, ApiError> {
        let resource = self.collection.resource();
        let live = client.get(&resource, self.namespace(), self.name()).await?;
        let same = live.filter(|live| live.uid() == self.uid());
        Ok(same.map(|object| Self {
            collection: self.collection.clone(),
            object,
        }))
    }

    pub fn is_cluster(&self) -> bool {
        self.is(GROUP, "Cluster")
    }

    pub fn is_class(&self) -> bool {
        self.is(GROUP, "ClusterClass")
    }

    /// Data that no controller acts on by itself, so that it may be on both sides.
    pub fn is_passive(&self) -> bool {
        self.group().is_empty() || self.kind().ends_with("Template")
    }

    pub fn owners(&self) -> impl Iterator<Item = OwnerReference<'_>> {
        OwnerReference::all_of(&self.object)
    }

    /// As they are written, to be changed and sent back.
    pub fn owner_references(&self) -> &[Value] {
        self.items("/metadata/ownerReferences")
    }

    pub fn class(&self) -> Option<ObjectId> {
        class_of(&self.object)
    }

    /// The Cluster that it belongs to by convention.
    fn implied_cluster(&self) -> Option<ObjectId> {
        let name = match self.kind() {
            "Secret" if self.group().is_empty() && !OwnerReference::is_owned(&self.object) => {
                SECRET_SUFFIXES
                    .iter()
                    .find_map(|suffix| self.name().strip_suffix(suffix))?
            }
            "ClusterResourceSetBinding" => self.text("/spec/clusterName"),
            _ => return None,
        };
        Some(ObjectId::new(GROUP, "Cluster", self.namespace(), name))
    }
}

/// Positions in [`Graph::nodes`].
pub type Members = BTreeSet<usize>;

#[derive(Default)]
pub struct Graph {
    pub nodes: Vec<GraphNode>,
    by_id: HashMap<ObjectId, usize>,
    owners: Vec<Vec<usize>>,
    dependents: Vec<Vec<usize>>,
}

impl Graph {
    pub fn new(mut nodes: Vec<GraphNode>) -> Self {
        nodes.sort_by_cached_key(GraphNode::id);
        let by_id: HashMap<ObjectId, usize> = nodes.iter().map(GraphNode::id).zip(0..).collect();
        let by_uid: HashMap<&str, usize> = nodes.iter().map(GraphNode::uid).zip(0..).collect();
        let owners_of = |node: &GraphNode| {
            let named = node.owners().filter_map(|owner| by_uid.get(owner.uid));
            named
                .chain(node.implied_cluster().and_then(|id| by_id.get(&id)))
                .copied()
                .collect()
        };
        let owners: Vec<Vec<usize>> = nodes.iter().map(owners_of).collect();
        let mut dependents = vec![Vec::new(); nodes.len()];
        for (index, owners) in owners.iter().enumerate() {
            owners
                .iter()
                .for_each(|&owner| dependents[owner].push(index));
        }
        Self {
            nodes,
            by_id,
            owners,
            dependents,
        }
    }

    pub async fn read(client: &Client, collections: &BTreeSet<Collection>) -> Result<Self> {
        Ok(Self::new(list_all(client, collections).await?))
    }

    pub fn position(&self, id: &ObjectId) -> Option<usize> {
        self.by_id.get(id).copied()
    }

    pub fn get(&self, id: &ObjectId) -> Option<&GraphNode> {
        self.position(id).map(|index| &self.nodes[index])
    }

    pub fn select(&self, matches: impl Fn(&GraphNode) -> bool) -> Members {
        (0..self.nodes.len())
            .filter(|&index| matches(&self.nodes[index]))
            .collect()
    }

    pub fn each<'a>(&'a self, members: &'a Members) -> impl Iterator<Item = &'a GraphNode> {
        members.iter().map(|&index| &self.nodes[index])
    }

    /// As messages name them.
    pub fn names(&self, members: &Members) -> Vec<String> {
        self.each(members)
            .map(|node| node.id().qualified())
            .collect()
    }

    pub fn owners(&self, index: usize) -> &[usize] {
        &self.owners[index]
    }

    /// `roots` and all that they own, however indirectly. A Cluster is never part of another's hierarchy.
    pub fn hierarchy(&self, roots: impl IntoIterator<Item = usize>) -> Members {
        let mut found = Members::new();
        let mut queue: Vec<usize> = roots.into_iter().collect();
        while let Some(index) = queue.pop() {
            if found.insert(index) {
                queue.extend(
                    self.dependents[index]
                        .iter()
                        .filter(|&&dependent| !self.nodes[dependent].is_cluster()),
                );
            }
        }
        found
    }

    /// Owners before their dependents, and a class before its Clusters. Owners in a cycle follow what they own.
    pub fn waves(&self, members: &Members) -> Vec<Members> {
        let needs = |index: usize| {
            let class = self.nodes[index]
                .class()
                .and_then(|class| self.position(&class));
            self.owners[index]
                .iter()
                .copied()
                .chain(class)
                .filter(|need| *need != index)
                .collect::<Vec<_>>()
        };
        let needs: HashMap<usize, Vec<usize>> =
            members.iter().map(|&index| (index, needs(index))).collect();
        let (mut waiting, mut waves) = (members.clone(), Vec::new());
        while let Some(&first) = waiting.first() {
            let blocker = |index: &usize| {
                needs[index]
                    .iter()
                    .copied()
                    .find(|need| waiting.contains(need))
            };
            let mut wave: Members = waiting
                .iter()
                .copied()
                .filter(|index| blocker(index).is_none())
                .collect();
            if wave.is_empty() {
                // Walking up as many steps as there are objects ends inside a cycle. A Cluster in it must come
                // first, since it is what pauses the others.
                let walk = std::iter::successors(Some(first), blocker)
                    .skip(waiting.len())
                    .take(waiting.len());
                wave.extend(walk.min_by_key(|&index| !self.nodes[index].is_cluster()));
            }
            waiting.retain(|index| !wave.contains(index));
            waves.push(wave);
        }
        waves
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;
    use crate::testing::samples;

    #[test]
    fn waves_hold_every_object_once_and_owners_first_unless_they_form_a_cycle() {
        // Each object's name, and which of the others own it.
        let drawn = (
            any::<u64>(),
            prop::array::uniform12(prop::bool::weighted(0.25)),
        );
        for (objects, has_cycles) in
            samples((prop::collection::vec(drawn, 2..12), any::<bool>()), 400)
        {
            let count = objects.len();
            let node = |index: usize| {
                let (name, is_owner) = objects[index];
                let candidates =
                    (0..if has_cycles { count } else { index }).filter(|other| is_owner[*other]);
                let owners: Value = candidates
                    .map(|owner| json!({"uid": owner.to_string()}))
                    .collect();
                let metadata = json!({"name": name.to_string(), "uid": index.to_string(), "ownerReferences": owners});
                GraphNode {
                    collection: Collection::new(&ApiResource::config_maps(), "a"),
                    object: json!({"metadata": metadata}),
                }
            };
            let graph = Graph::new((0..count).map(node).collect());
            let mut placed = Members::new();
            for wave in graph.waves(&graph.select(|_| true)) {
                let owners_are_placed = |&index: &usize| {
                    graph
                        .owners(index)
                        .iter()
                        .all(|owner| placed.contains(owner))
                };
                assert!(has_cycles || wave.iter().all(owners_are_placed));
                assert!(wave.into_iter().all(|index| placed.insert(index)));
            }
            assert_eq!(placed.len(), count);
        }
    }
}

//! The objects of one kind, by name and by cluster.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use serde_json::Value;

use crate::capi::{CLUSTER_NAME_LABEL, GROUP};
use crate::client::ApiResource;
use crate::object::{Fields, FieldsMut, OwnerReference};

/// A namespace and a name.
type ListKey = (String, String);

#[derive(Default)]
pub struct LiveList {
    pub resource: ApiResource,
    /// It may have missed a change.
    pub is_stale: Cell<bool>,
    objects: RefCell<BTreeMap<ListKey, Rc<Value>>>,
    /// The names of each cluster's objects.
    by_cluster: RefCell<BTreeMap<ListKey, BTreeSet<String>>>,
}

impl LiveList {
    pub fn of(resource: ApiResource) -> Self {
        Self {
            resource,
            ..Self::default()
        }
    }

    pub fn update(&self, mut object: Value, exists: bool) {
        let (mut objects, mut by_cluster) =
            (self.objects.borrow_mut(), self.by_cluster.borrow_mut());
        let key = key(object.namespace(), object.name());
        if let Some(cluster) = objects.remove(&key).as_deref().and_then(cluster_of)
            && let Some(names) = by_cluster.get_mut(&cluster)
        {
            names.remove(&key.1);
        }
        if exists {
            object.remove_at(&["metadata", "managedFields"]);
            if let Some(cluster) = cluster_of(&object) {
                by_cluster.entry(cluster).or_default().insert(key.1.clone());
            }
            objects.insert(key, Rc::new(object));
        }
    }

    pub fn all(&self) -> Vec<Rc<Value>> {
        self.objects.borrow().values().cloned().collect()
    }

    pub fn get(&self, namespace: &str, name: &str) -> Option<Rc<Value>> {
        self.objects.borrow().get(&key(namespace, name)).cloned()
    }

    pub fn belonging_to(&self, cluster: &Value) -> Vec<Rc<Value>> {
        let (by_cluster, namespace) = (self.by_cluster.borrow(), cluster.namespace());
        let names = by_cluster.get(&key(namespace, cluster.name()));
        let names = names.into_iter().flatten();
        names.filter_map(|name| self.get(namespace, name)).collect()
    }
}

fn key(namespace: &str, name: &str) -> ListKey {
    (namespace.into(), name.into())
}

/// The label comes only with the first reconciliation, and templates never get it.
fn cluster_of(object: &Value) -> Option<ListKey> {
    let mut owners = OwnerReference::all_of(object);
    let owner = owners.find(|owner| owner.kind == "Cluster" && owner.group() == GROUP);
    let name = (object["spec"]["clusterName"].as_str())
        .or(object.label(CLUSTER_NAME_LABEL))
        .or(owner.map(|owner| owner.name))?;
    Some(key(object.namespace(), name))
}

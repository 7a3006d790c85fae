//! Finding what a step applied earlier, and no longer has.

use std::collections::{BTreeSet, HashSet};

use anyhow::{Context, Result};
use futures::future::try_join_all;
use serde_json::Value;

use crate::client::{ApiResource, Client, Detail, ObjectRef};
use crate::engine::batch::{Batch, Found};
use crate::engine::view::ClusterView;
use crate::object::last_applied::LAST_APPLIED;
use crate::object::{Action, Fields, Object, ObjectId, OwnerReference, mask};

/// The kinds that kubectl prunes, by group.
const PRUNED: [(&str, &[&str]); 5] = [
    (
        "",
        &[
            "ConfigMap",
            "Endpoints",
            "Namespace",
            "PersistentVolume",
            "PersistentVolumeClaim",
            "Pod",
        ],
    ),
    ("", &["ReplicationController", "Secret", "Service"]),
    (
        "apps",
        &["DaemonSet", "Deployment", "ReplicaSet", "StatefulSet"],
    ),
    ("batch", &["CronJob", "Job"]),
    ("networking.k8s.io", &["Ingress"]),
];

/// The lists that show what a step applied earlier.
#[derive(Clone)]
pub struct Search {
    lists: Vec<List>,
    was_applied: fn(&Value) -> bool,
}

#[derive(Clone)]
struct List {
    resource: ApiResource,
    namespace: String,
    selector: String,
    /// Nothing is expected in it, so it may be forbidden or broken.
    is_optional: bool,
}

impl Search {
    pub fn new(was_applied: fn(&Value) -> bool) -> Self {
        Self {
            lists: Vec::new(),
            was_applied,
        }
    }

    pub fn add(
        &mut self,
        resource: &ApiResource,
        namespace: &str,
        selector: &str,
        is_optional: bool,
    ) {
        let (resource, namespace, selector) = (resource.clone(), namespace.into(), selector.into());
        self.lists.push(List {
            resource,
            namespace,
            selector,
            is_optional,
        });
    }

    /// The part that finds one kind of the core group.
    pub fn only(&self, kind: &str) -> Self {
        let mut search = self.clone();
        search
            .lists
            .retain(|list| list.resource.group().is_empty() && list.resource.kind == kind);
        search
    }

    /// At most what `kubectl apply --prune` would look at. One that `is_confined` stays within the batch's namespaces.
    pub async fn by_selector(
        client: &Client,
        batch: &Batch,
        selector: &str,
        is_confined: bool,
    ) -> Result<Self> {
        let mut namespaces: BTreeSet<&str> =
            batch.objects().map(|object| object.namespace()).collect();
        namespaces.remove("");
        let kinds = PRUNED
            .iter()
            .flat_map(|(group, kinds)| kinds.iter().map(move |kind| (*group, *kind)));
        let served =
            try_join_all(kinds.map(|(group, kind)| client.preferred_resource(group, kind))).await?;
        let mut search = Self::new(|live| live.annotation(LAST_APPLIED).is_some());
        for resource in served.into_iter().flatten() {
            if resource.namespaced {
                for namespace in &namespaces {
                    search.add(&resource, namespace, selector, false);
                }
            } else if !is_confined {
                search.add(&resource, "", selector, false);
            }
        }
        Ok(search)
    }

    /// All that was applied, whoever controls it by now.
    pub async fn applied(&self, client: &Client) -> Result<Vec<Found>> {
        let mut found = self.read(client).await?;
        let mut seen = HashSet::new();
        found.retain(|(_, live)| (self.was_applied)(live) && seen.insert(live.uid().to_owned()));
        Ok(found)
    }

    async fn read(&self, client: &Client) -> Result<Vec<Found>> {
        let listed = try_join_all(self.lists.iter().map(|list| list.read(client))).await?;
        let found: Vec<Found> = listed.into_iter().flatten().collect();
        found.iter().for_each(|(_, live)| mask::learn(live));
        Ok(found)
    }

    /// What it finds that is not `wanted`. What a controller made is left out: it only inherited the labels.
    pub async fn prune_candidates(
        &self,
        view: ClusterView<'_>,
        wanted: &[ObjectRef],
    ) -> Result<Vec<Found>> {
        let mut found = self.read(view.connected()?).await?;
        // Two groups may serve one object, so its identity is its uid.
        let wanted: HashSet<&ObjectId> = wanted.iter().map(|handle| &handle.id).collect();
        let changes = view.journal.changes();
        let applied = changes
            .iter()
            .filter(|change| change.action != Action::Delete)
            .map(|change| &change.object);
        let listed = found
            .iter()
            .map(|(_, live)| live)
            .filter(|live| wanted.contains(&live.id()));
        let mut taken: HashSet<String> = applied
            .chain(listed)
            .map(|live| live.uid().to_owned())
            .collect();
        found.retain(|(_, live)| {
            (self.was_applied)(live)
                && !OwnerReference::is_controlled(live)
                && !view.planned.deletes(&live.id())
                && taken.insert(live.uid().into())
        });
        Ok(found)
    }
}

impl List {
    async fn read(&self, client: &Client) -> Result<Vec<Found>> {
        let Self {
            resource,
            namespace,
            selector,
            is_optional,
        } = self;
        let mut found = Vec::new();
        if *is_optional {
            let kind = std::slice::from_ref(resource);
            let _ = client
                .scan(kind, namespace, selector, Detail::Whole, |live| {
                    found.push(live)
                })
                .await;
        } else {
            found = client
                .list(resource, namespace, selector)
                .await
                .context("cannot look for objects to prune")?;
        }
        Ok(found
            .into_iter()
            .map(|live| (resource.clone(), live))
            .collect())
    }
}

/// What the manifests hold and `selector` leaves out. It is neither applied nor pruned.
#[derive(Default)]
pub struct Unselected(HashSet<ObjectId>);

impl Unselected {
    /// `namespace` is for those that name none.
    pub fn new(objects: &[Object], namespace: &str) -> Self {
        let mut ids = HashSet::new();
        for mut id in objects.iter().map(|object| object.id()) {
            if id.namespace.is_empty() {
                id.namespace = namespace.into();
            }
            ids.insert(id);
        }
        Self(ids)
    }

    /// No server was asked about their kinds, so any may be cluster-scoped, or served by another group too.
    pub fn holds(&self, live: &Value) -> bool {
        self.0.iter().any(|id| {
            id.name == live.name()
                && id.kind == live.kind()
                && (live.namespace().is_empty() || id.namespace == live.namespace())
                && (id.group == live.group()
                    || [id.group.as_str(), live.group()].contains(&"extensions"))
        })
    }

    pub fn ids(&self) -> impl Iterator<Item = ObjectId> {
        self.0.iter().cloned()
    }
}

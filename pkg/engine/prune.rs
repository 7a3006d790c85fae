//! Finding what a step no longer has, and `prune` with a selector: at most what `kubectl apply --prune` would delete.

use std::collections::{BTreeSet, HashSet};

use anyhow::{Context, Result};
use futures::future::try_join_all;
use serde_json::Value;

use super::guard::{Intent, Interests};
use super::{Action, Batch, Engine};
use crate::client::{ApiResource, Detail};
use crate::object::mask::{self, LAST_APPLIED};
use crate::object::{Fields, Object, ObjectId};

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

pub type Found = (ApiResource, Value);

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

    pub(super) fn ids(&self) -> impl Iterator<Item = ObjectId> {
        self.0.iter().cloned()
    }
}

impl Engine<'_> {
    /// Applies `batch`, then deletes what matches `selector`, was once applied, and is not in the manifests. A step
    /// that names its namespace prunes nothing outside it.
    pub async fn apply_and_prune(
        &self,
        mut batch: Batch,
        unselected: &Unselected,
        selector: &str,
        is_confined: bool,
    ) -> Result<()> {
        if self.client.is_none() {
            return self.apply(&batch).await;
        }
        let search = self
            .search_by_selector(&batch, selector, is_confined)
            .await?;
        let heirs = self
            .postpone_node_ports(&mut batch, &search, unselected)
            .await?;
        self.apply_before_pruning(&batch, &search).await?;
        let mut prune_candidates = self.prune_candidates(&batch, &search).await?;
        prune_candidates.retain(|(_, live)| !unselected.holds(live));
        let wanted: Vec<ObjectId> = batch
            .items
            .iter()
            .map(|it| it.handle.id.clone())
            .chain(unselected.ids())
            .collect();
        let interests = Interests {
            set: None,
            wanted: &wanted,
        };
        self.delete_cleared(
            &self
                .clear(
                    Batch::of_live(prune_candidates),
                    |_| Intent::Prune,
                    interests,
                )
                .await?
                .0,
        )
        .await?;
        self.hand_down_node_ports(heirs).await
    }

    /// What [`apply_and_prune`](Self::apply_and_prune) would consider. Writes nothing.
    pub async fn dropped_by_selector(
        &self,
        batch: &Batch,
        selector: &str,
        is_confined: bool,
    ) -> Result<Vec<Found>> {
        self.prune_candidates(
            batch,
            &self
                .search_by_selector(batch, selector, is_confined)
                .await?,
        )
        .await
    }

    /// Deletes live objects that their source no longer has.
    pub async fn prune(&self, dropped: &Batch) -> Result<()> {
        let batch = Batch {
            items: dropped.items.clone(),
            ..Batch::default()
        };
        self.delete_cleared(
            &self
                .clear(batch, |_| Intent::Prune, Interests::default())
                .await?
                .0,
        )
        .await
    }

    async fn search_by_selector(
        &self,
        batch: &Batch,
        selector: &str,
        is_confined: bool,
    ) -> Result<Search> {
        let client = self.connected()?;
        let namespaces: BTreeSet<&str> = batch
            .objects()
            .map(|object| object.namespace())
            .filter(|name| !name.is_empty())
            .collect();
        let kinds = PRUNED
            .iter()
            .flat_map(|(group, kinds)| kinds.iter().map(move |kind| (*group, *kind)));
        let served =
            try_join_all(kinds.map(|(group, kind)| client.preferred_resource(group, kind))).await?;
        let mut search = Search::new(|live| live.annotation(LAST_APPLIED).is_some());
        for resource in served.into_iter().flatten() {
            if resource.namespaced {
                namespaces
                    .iter()
                    .for_each(|namespace| search.add(&resource, namespace, selector, false));
            } else if !is_confined {
                search.add(&resource, "", selector, false);
            }
        }
        Ok(search)
    }

    /// A plan that fails still shows its diffs, which may hold the values of a Secret that is dropped.
    pub(super) async fn apply_before_pruning(&self, batch: &Batch, search: &Search) -> Result<()> {
        let applied = self.apply(batch).await;
        if applied.is_err() {
            let _ = self.prune_candidates(batch, &search.only("Secret")).await;
        }
        applied
    }

    /// What `search` finds that is not in `batch`. What a controller made is left out: it only inherited the labels.
    pub(super) async fn prune_candidates(
        &self,
        batch: &Batch,
        search: &Search,
    ) -> Result<Vec<Found>> {
        let client = self.connected()?;
        let list = async |List {
                              resource,
                              namespace,
                              selector,
                              is_optional,
                          }: &List| {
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
            anyhow::Ok(
                found
                    .into_iter()
                    .map(|live| (resource.clone(), live))
                    .collect::<Vec<_>>(),
            )
        };
        let mut found: Vec<Found> = try_join_all(search.lists.iter().map(list))
            .await?
            .into_iter()
            .flatten()
            .collect();
        found.iter().for_each(|(_, live)| mask::learn(live));

        // Two groups may serve one object, so its identity is its uid.
        let wanted: HashSet<&ObjectId> = batch.items.iter().map(|item| &item.handle.id).collect();
        let changes = self.journal.changes();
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
            (search.was_applied)(live)
                && !live
                    .items("/metadata/ownerReferences")
                    .iter()
                    .any(|owner| owner["controller"] == true)
                && !self.planned.deletes(&live.id())
                && taken.insert(live.uid().into())
        });
        Ok(found)
    }
}

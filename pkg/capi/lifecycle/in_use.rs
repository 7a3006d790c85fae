//! What the clusters that stay need of those that are deleted.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use futures::future::try_join_all;
use serde_json::{Value, json};

use super::inventory::ClusterInventory;
use super::{MANAGER, Role, list, locate};
use crate::capi::api::GROUP;
use crate::client::{ApiError, ApiResource, Client, Write};
use crate::engine::Planned;
use crate::engine::Store;
use crate::object::references::{Kind, Reference};
use crate::object::{Fields, ObjectId, OwnerReference, Selector};

/// The kinds that use others whether a Cluster uses them or not.
const LIBRARIES: [(&str, &str); 2] = [
    (GROUP, "ClusterClass"),
    ("addons.cluster.x-k8s.io", "ClusterResourceSet"),
];

pub type LiveObjects = BTreeMap<ObjectId, (ApiResource, Value)>;

pub struct UsageSearch<'a> {
    pub management: &'a Client,
    pub planned: &'a Planned,
    /// The Clusters that go.
    pub doomed: Vec<&'a ObjectId>,
    /// What came with them.
    pub leftovers: &'a LiveObjects,
}

/// The objects that must stay.
#[derive(Default)]
pub struct InUse {
    objects: LiveObjects,
    /// Each finishes the sentence "it is kept, since".
    reasons: BTreeMap<ObjectId, String>,
}

impl UsageSearch<'_> {
    pub async fn run(&self) -> Result<InUse> {
        let mut in_use = InUse::default();
        let mut others = match unless_forbidden(list(self.management, "Cluster", "", "").await)? {
            Some(all) => all,
            None => {
                let is_shareable = |id: &&ObjectId| {
                    id.namespace.is_empty()
                        || id.kind == "ClusterClass"
                        || id.kind.ends_with("Identity")
                };
                let shareable = self.leftovers.keys().filter(is_shareable);
                let used = self
                    .reached(shareable.cloned().map(Reference::to).collect())
                    .await?;
                in_use.add(used, "the Clusters of other namespaces cannot be seen");
                let lists = self
                    .namespaces()
                    .into_iter()
                    .map(|name| list(self.management, "Cluster", name, ""));
                try_join_all(lists).await?.concat()
            }
        };
        others.retain(|other| self.stays(&other.id()));
        let mut users = try_join_all(others.iter().map(|other| self.parts_of(other))).await?;
        for library in self.libraries().await? {
            users.push((library.id(), Reference::possible_in(&library)));
        }
        let reach = async |(user, references)| anyhow::Ok((user, self.reached(references).await?));
        for (user, used) in try_join_all(users.into_iter().map(reach)).await? {
            in_use.add(used, &format!("{} uses it", ObjectId::qualified(&user)));
        }
        Ok(in_use)
    }

    fn stays(&self, id: &ObjectId) -> bool {
        !self.doomed.contains(&id) && !self.leftovers.contains_key(id) && !self.planned.deletes(id)
    }

    /// Where something may be deleted.
    fn namespaces(&self) -> BTreeSet<&str> {
        let ids = self.doomed.iter().copied().chain(self.leftovers.keys());
        ids.map(|id| id.namespace.as_str())
            .filter(|name| !name.is_empty())
            .collect()
    }

    async fn libraries(&self) -> Result<Vec<Value>> {
        let mut found = Vec::new();
        for (group, kind) in LIBRARIES {
            let Some(resource) = self.management.preferred_resource(group, kind).await? else {
                continue;
            };
            for namespace in self.namespaces() {
                let listed = self.management.list(&resource, namespace, "").await;
                found.extend(unless_forbidden(listed.map_err(Into::into))?.unwrap_or_default());
            }
        }
        found.retain(|library| self.stays(&library.id()));
        Ok(found)
    }

    /// What a Cluster refers to, what came with it, its workers, and the add-ons that select it.
    async fn parts_of(&self, cluster: &Value) -> Result<(ObjectId, Vec<Reference>)> {
        let (id, mut parts) = (cluster.id(), Reference::possible_in(cluster));
        // Only a Cluster's class and credentials reach into another namespace, and a large fleet has many workers.
        let has_global = self.leftovers.keys().any(|id| id.namespace.is_empty());
        if !has_global && !self.namespaces().contains(cluster.namespace()) {
            return Ok((id, parts));
        }
        let (inventory, workers, machines) = futures::join!(
            ClusterInventory::read(self.management, &id),
            super::workers(self.management, &id.namespace),
            super::machines(self.management, cluster),
        );
        parts.extend(
            unless_forbidden(inventory)?
                .flatten()
                .unwrap_or_default()
                .objects
                .into_iter()
                .map(Reference::to),
        );
        let mut members = unless_forbidden(workers)?.unwrap_or_default();
        members.retain(|group| group["spec"]["clusterName"] == id.name);
        // A Machine that has a controller is made from what that one refers to.
        let is_standalone = |machine: &Value| !OwnerReference::is_controlled(machine);
        members.extend(
            unless_forbidden(machines)?
                .into_iter()
                .flatten()
                .filter(is_standalone),
        );
        parts.extend(members.iter().map(|member| Reference::to(member.id())));
        for (add_on, (_, live)) in self.leftovers {
            if add_on.namespace == id.namespace && selects(live, cluster) {
                parts.push(Reference::to(add_on.clone()));
            }
        }
        Ok((id, parts))
    }

    /// The objects that the references in `open` lead to, directly or through others.
    async fn reached(&self, mut open: Vec<Reference>) -> Result<LiveObjects> {
        let (mut seen, mut used) = (BTreeSet::new(), LiveObjects::new());
        while !open.is_empty() {
            open.retain(|reference| seen.insert(reference.clone()));
            let referents =
                try_join_all(open.iter().map(|reference| self.referents(reference))).await?;
            open.clear();
            for (resource, live) in referents.into_iter().flatten() {
                open.extend(Reference::possible_in(&live));
                used.insert(live.id(), (resource, live));
            }
        }
        Ok(used)
    }

    async fn referents(&self, reference: &Reference) -> Result<Vec<(ApiResource, Value)>> {
        let mut found = Vec::new();
        for (id, (resource, live)) in self.leftovers {
            // Such a part has its Cluster's name, which may well be a word in another's settings.
            let is_coincidence = reference.kind == Kind::Mention && is_working_part(live);
            if reference.may_mean(id) && !is_coincidence {
                found.push((resource.clone(), live.clone()));
            }
        }
        let Some(id) = reference.likely_id() else {
            return Ok(found);
        };
        // Kubernetes' own kinds lead no further, so they matter only where an owner could take them along.
        let matters = !id.group.is_empty() || self.namespaces().contains(id.namespace.as_str());
        if found.is_empty() && matters && self.stays(&id) {
            found.extend(unless_forbidden(locate(self.management, &id).await)?.flatten());
        }
        Ok(found)
    }
}

impl InUse {
    fn add(&mut self, used: LiveObjects, reason: &str) {
        for id in used.keys() {
            self.reasons
                .entry(id.clone())
                .or_insert_with(|| reason.into());
        }
        self.objects.extend(used);
    }

    pub fn reason_to_keep(&self, id: &ObjectId) -> Option<&str> {
        self.reasons.get(id).map(String::as_str)
    }

    /// Takes their owners from the objects that the garbage collector would delete along with the uids in `going`.
    pub async fn cut_loose(
        &self,
        management: &Client,
        going: &BTreeSet<String>,
    ) -> Result<Vec<Store>> {
        let mut stores = Vec::new();
        for (id, (resource, live)) in &self.objects {
            // Its controller needs the owner to tear it down.
            if is_working_part(live) || !is_collected(management, live, going, 0).await? {
                continue;
            }
            let patch = json!({"metadata": {"uid": live.uid(), "ownerReferences": null}});
            let request = Write::merge_patch(resource.path(&id.namespace, &id.name), patch);
            stores.push(Store {
                requests: vec![request.manager(MANAGER)],
                failure: format!("cannot keep {} from going with its owner", id.qualified()),
                may_be_gone: true,
            });
        }
        Ok(stores)
    }
}

/// Whether all of an object's owners are `going`, or go with those.
async fn is_collected(
    management: &Client,
    live: &Value,
    going: &BTreeSet<String>,
    depth: usize,
) -> Result<bool> {
    // Owners may form a cycle.
    const DEEPEST: usize = 8;
    for owner in OwnerReference::all_of(live) {
        if going.contains(owner.uid) {
            continue;
        }
        let id = ObjectId::new(owner.group(), owner.kind, live.namespace(), owner.name);
        let Some((_, owner)) = unless_forbidden(locate(management, &id).await)?.flatten() else {
            return Ok(false);
        };
        if depth == DEEPEST || !Box::pin(is_collected(management, &owner, going, depth + 1)).await?
        {
            return Ok(false);
        }
    }
    Ok(OwnerReference::is_owned(live))
}

fn is_working_part(live: &Value) -> bool {
    !matches!(
        Role::of(live),
        None | Some(Role::Class | Role::Template | Role::Setting)
    )
}

/// A selector that cannot be read may select anything.
fn selects(add_on: &Value, cluster: &Value) -> bool {
    let selector = add_on
        .pointer("/spec/clusterSelector")
        .map(Selector::from_label_selector);
    selector.is_some_and(|selector| selector.map_or(true, |selector| selector.matches(cluster)))
}

fn unless_forbidden<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(error) if error.downcast_ref().is_some_and(ApiError::is_forbidden) => Ok(None),
        result => result.map(Some),
    }
}

//! Deleting clusters: each Cluster first, then what came with it and serves no other.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, ensure};
use futures::future::{join_all, try_join_all};
use serde_json::{Value, json};

use super::ledger::Ledger;
use super::references::Reference;
use super::{Role, TIMEOUT, for_clusters, is_ours, kubeconfig, list, locate};
use crate::capi::api::PAUSED_ANNOTATION;
use crate::capi::topology;
use crate::cluster::{ApiError, Cluster, Resource};
use crate::console;
use crate::engine::{Action, Batch, Change, Engine, Handle, Options, Planned};
use crate::manifest::{Fields, ObjectId, Selector};

type Found = BTreeMap<ObjectId, (Resource, Value)>;

#[derive(Default)]
pub struct Removal {
    clusters: Vec<Doomed>,
}

struct Doomed {
    id: ObjectId,
    /// Absent once an earlier run has deleted it.
    live: Option<(Resource, Value)>,
    /// With its class among the objects, whichever cluster brought that.
    ledger: Option<Ledger>,
}

impl Removal {
    /// Checks, and writes nothing.
    pub async fn prepare(engine: Engine<'_>, ids: Vec<ObjectId>) -> Result<Self> {
        let look_up = async |id: ObjectId| {
            let Some(management) = engine.cluster else { return Ok(Doomed { id, live: None, ledger: None }) };
            let (live, mut ledger) = futures::try_join!(locate(management, &id), Ledger::read(management, &id))?;
            if let Some((resource, cluster)) = &live {
                check_deletable(management, resource, cluster).await?;
                let class = class_with_templates(management, cluster).await?;
                if !class.is_empty() {
                    ledger.get_or_insert_default().objects.extend(class);
                }
            }
            anyhow::Ok(Doomed { id, live, ledger })
        };
        Ok(Self { clusters: try_join_all(ids.into_iter().map(look_up)).await? })
    }

    /// The Clusters that still exist.
    pub fn handles(&self) -> Vec<Handle> {
        let live = self.clusters.iter().filter_map(|cluster| cluster.live.as_ref());
        live.map(|(resource, cluster)| Handle { resource: resource.clone(), id: cluster.id() }).collect()
    }

    /// The Clusters by name, which is all that is known with no cluster to ask.
    pub fn outlines(&self) -> Vec<Value> {
        let outline = |Doomed { id, .. }: &Doomed| {
            let metadata = json!({"name": id.name, "namespace": id.namespace});
            json!({"apiVersion": format!("{}/v1beta2", id.group), "kind": id.kind, "metadata": metadata})
        };
        self.clusters.iter().map(outline).collect()
    }

    pub async fn carry_out(&self, engine: Engine<'_>) -> Result<()> {
        let Some(management) = engine.cluster else {
            let record = |cluster| engine.journal.record(Change::new(Action::Delete, cluster).unverified());
            self.outlines().into_iter().for_each(record);
            return Ok(());
        };
        let engine = for_clusters(engine);
        let engine = engine.with(Options { timeout: engine.options.timeout.or(Some(TIMEOUT)), ..engine.options });
        let ledgers = || self.clusters.iter().filter_map(|cluster| Some((&cluster.id, cluster.ledger.as_ref()?)));
        let writable = || ledgers().filter(|_| !engine.options.dry_run);

        // A ledger must outlive its Cluster, for a run that is interrupted in between.
        let owned = writable().filter(|(id, _)| self.clusters.iter().any(|it| it.id == **id && it.live.is_some()));
        try_join_all(owned.map(async |(id, ledger)| ledger.clone().owned_by(None).write(management, id).await)).await?;
        engine.delete(&Batch::of_live(self.clusters.iter().filter_map(|cluster| cluster.live.clone()))).await?;

        let listed: BTreeSet<&ObjectId> = ledgers().flat_map(|(_, ledger)| &ledger.objects).collect();
        let found = try_join_all(listed.into_iter().map(|id| locate(management, id))).await?.into_iter().flatten();
        let mut leftovers: Found = found.filter(|(_, live)| may_go(live)).map(|it| (it.1.id(), it)).collect();
        self.spare_what_others_use(management, engine.planned, &mut leftovers).await?;
        engine.delete(&Batch::of_live(leftovers.into_values())).await?;
        try_join_all(writable().map(|(id, _)| Ledger::delete(management, id))).await.map(drop)
    }

    async fn spare_what_others_use(
        &self,
        management: &Cluster,
        planned: &Planned,
        leftovers: &mut Found,
    ) -> Result<()> {
        if leftovers.is_empty() {
            return Ok(());
        }
        let mut others = match list(management, "Cluster", "", "").await {
            Err(error) if error.downcast_ref().is_some_and(ApiError::is_forbidden) => {
                spare(leftovers, "the Clusters of other namespaces cannot be seen", |id| id.namespace.is_empty());
                let namespaces: BTreeSet<&str> = leftovers.keys().map(|id| id.namespace.as_str()).collect();
                try_join_all(namespaces.into_iter().map(|name| list(management, "Cluster", name, ""))).await?.concat()
            }
            all => all?,
        };
        others.retain(|other| {
            !planned.deletes(&other.id()) && self.clusters.iter().all(|doomed| doomed.id != other.id())
        });
        let uses = try_join_all(others.iter().map(|other| used_by(management, other, leftovers))).await?;
        for (other, used) in others.iter().zip(uses) {
            spare(leftovers, &format!("{} uses it", other.id().qualified()), |id| used.contains(id));
        }
        // A class may be in another namespace than its Clusters, but its templates are in its own.
        let templates = leftovers.values().filter(|(_, live)| Role::of(live) == Some(Role::Template));
        let namespaces: BTreeSet<&str> = templates.map(|(_, live)| live.namespace()).collect();
        let classes =
            try_join_all(namespaces.into_iter().map(|name| list(management, "ClusterClass", name, ""))).await?;
        for class in classes.concat() {
            if !leftovers.contains_key(&class.id()) && !planned.deletes(&class.id()) {
                let mut open = Reference::all_of(&class);
                open.retain(|reference| leftovers.keys().any(|id| reference.may_mean(id)));
                let used = reached(management, open, leftovers).await?;
                spare(leftovers, &format!("{} uses it", class.id().qualified()), |id| used.contains(id));
            }
        }
        Ok(())
    }
}

/// Refuses a Cluster whose deletion could not finish.
pub async fn check_deletable(management: &Cluster, resource: &Resource, cluster: &Value) -> Result<()> {
    let id = cluster.id().qualified();
    ensure!(
        !manages_itself(management, resource, cluster).await?,
        "{id} manages itself, so deleting it would stop its controllers halfway and orphan its machines\n\
         hint: move it out first, with a `move` step to another management cluster, and uninstall it there"
    );
    let is_paused = cluster["spec"]["paused"] == true || cluster.annotation(PAUSED_ANNOTATION).is_some();
    ensure!(
        !is_paused || cluster.is_terminating(),
        "{id} is paused, so no controller would delete its machines\n\
         hint: finish the move that paused it, or else remove its `spec.paused` or its annotation `{PAUSED_ANNOTATION}`"
    );
    Ok(())
}

/// Either sign will do, since Nodes may be unreadable and the workload cluster out of reach.
async fn manages_itself(management: &Cluster, resource: &Resource, cluster: &Value) -> Result<bool> {
    let nodes = Resource::new("v1", "Node", "nodes", false);
    let is_here = async |machine: &Value| {
        let (node, provider_id) = (machine.text("/status/nodeRef/name"), machine.text("/spec/providerID"));
        let found = management.get(&nodes, "", node).await;
        found.is_ok_and(|node| node.is_some_and(|node| node["spec"]["providerID"] == provider_id))
    };
    let machines = super::machines(management, cluster).await?;
    let with_nodes = machines.iter().filter(|machine| !machine.text("/status/nodeRef/name").is_empty());
    if join_all(with_nodes.map(is_here)).await.contains(&true) {
        return Ok(true);
    }
    let Some(kubeconfig) = kubeconfig::read(management, &cluster.id()).await? else { return Ok(false) };
    let seen = kubeconfig::ask(management, &kubeconfig, &resource.path(cluster.namespace(), cluster.name())).await?;
    Ok(seen.is_ok_and(|seen| seen.uid() == cluster.uid()))
}

/// Nothing, unless a template brought the class.
async fn class_with_templates(management: &Cluster, cluster: &Value) -> Result<Vec<ObjectId>> {
    let Some(id) = topology::class_of(cluster) else { return Ok(Vec::new()) };
    let Some(class) = super::read(management, &id).await?.filter(is_ours) else { return Ok(Vec::new()) };
    Ok(Reference::all_of(&class).iter().filter_map(Reference::id).chain([id]).collect())
}

/// A Namespace or CRD would take along what others have put in it.
fn may_go(live: &Value) -> bool {
    is_ours(live) && !live.is("", "Namespace") && !live.is_crd() && Role::of(live) != Some(Role::Cluster)
}

fn spare(leftovers: &mut Found, reason: &str, is_used: impl Fn(&ObjectId) -> bool) {
    for (id, _) in leftovers.extract_if(.., |id, _| is_used(id)) {
        console::info(format_args!("{} is kept, since {reason}", id.qualified()));
    }
}

/// Those of `leftovers` that came with `cluster` too, select it, or are reached by references from it.
async fn used_by(management: &Cluster, cluster: &Value, leftovers: &Found) -> Result<BTreeSet<ObjectId>> {
    let namespace = cluster.namespace();
    let mut open = Reference::all_of(cluster);
    // From another namespace, only a class and what has no namespace can be reached.
    if !leftovers.keys().any(|id| ["", namespace].contains(&id.namespace.as_str())) {
        open.retain(|reference| leftovers.keys().any(|id| reference.may_mean(id)));
    } else {
        let id = cluster.id();
        let (ledger, workers) =
            futures::try_join!(Ledger::read(management, &id), super::workers(management, namespace))?;
        let listed = ledger.unwrap_or_default().objects.into_iter().filter(|id| leftovers.contains_key(id));
        let selecting = leftovers.iter().filter(|(id, (_, live))| id.namespace == namespace && selects(live, cluster));
        open.extend(listed.chain(selecting.map(|(id, _)| id.clone())).map(Reference::to));
        for workers in workers.iter().filter(|it| it["spec"]["clusterName"] == id.name) {
            open.extend(Some(workers.id()).filter(|id| leftovers.contains_key(id)).map(Reference::to));
            open.extend(Reference::all_of(workers));
        }
    }
    reached(management, open, leftovers).await
}

/// Those of `leftovers` that the references in `open` lead to, directly or through other objects.
async fn reached(management: &Cluster, mut open: Vec<Reference>, leftovers: &Found) -> Result<BTreeSet<ObjectId>> {
    let (mut seen, mut used) = (BTreeSet::new(), BTreeSet::new());
    while let Some(reference) = open.pop() {
        if !seen.insert(reference.clone()) {
            continue;
        }
        match (leftovers.iter().find(|(id, _)| reference.may_mean(id)), reference.id()) {
            (Some((id, (_, live))), _) => {
                used.insert(id.clone());
                open.extend(Reference::all_of(live));
            }
            (None, Some(id)) => open.extend(super::read(management, &id).await?.iter().flat_map(Reference::all_of)),
            (None, None) => {}
        }
    }
    Ok(used)
}

/// A selector that cannot be read may select anything.
fn selects(add_on: &Value, cluster: &Value) -> bool {
    let selector = add_on.pointer("/spec/clusterSelector").map(Selector::from_label_selector);
    selector.is_some_and(|selector| selector.map_or(true, |selector| selector.matches(cluster)))
}

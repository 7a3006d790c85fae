//! Deleting clusters: each Cluster first, then what came with it and serves no other.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use futures::future::{join_all, try_join_all};
use serde_json::{Value, json};

use super::in_use::{LiveObjects, UsageSearch};
use super::inventory::ClusterInventory;
use super::{Role, TIMEOUT, for_clusters, is_ours, kubeconfig, locate, templates_of};
use crate::capi::api::PAUSED_ANNOTATION;
use crate::capi::topology;
use crate::client::ObjectRef;
use crate::client::{ApiResource, Client};
use crate::engine::{Action, Batch, Change, Engine, Options};
use crate::error::Problem;
use crate::event;
use crate::object::{Fields, ObjectId};

#[derive(Default)]
pub struct ClusterRemoval {
    clusters: Vec<Doomed>,
}

struct Doomed {
    id: ObjectId,
    /// Absent once an earlier run has deleted it.
    live: Option<(ApiResource, Value)>,
    /// With its class among the objects, whichever cluster brought that.
    inventory: Option<ClusterInventory>,
}

impl ClusterRemoval {
    /// Checks, and writes nothing.
    pub async fn prepare(engine: Engine<'_>, ids: Vec<ObjectId>) -> Result<Self> {
        let look_up = async |id: ObjectId| {
            let Some(management) = engine.client else {
                return Ok(Doomed {
                    id,
                    live: None,
                    inventory: None,
                });
            };
            let (live, mut inventory) = futures::try_join!(
                locate(management, &id),
                ClusterInventory::read(management, &id)
            )?;
            if let Some((resource, cluster)) = &live {
                check_deletable(management, resource, cluster).await?;
                let class = class_with_templates(management, cluster).await?;
                if !class.is_empty() {
                    inventory.get_or_insert_default().objects.extend(class);
                }
            }
            anyhow::Ok(Doomed {
                id,
                live,
                inventory,
            })
        };
        Ok(Self {
            clusters: try_join_all(ids.into_iter().map(look_up)).await?,
        })
    }

    /// The Clusters that still exist.
    pub fn handles(&self) -> Vec<ObjectRef> {
        let live = self
            .clusters
            .iter()
            .filter_map(|cluster| cluster.live.as_ref());
        live.map(|(resource, cluster)| ObjectRef {
            resource: resource.clone(),
            id: cluster.id(),
        })
        .collect()
    }

    /// The Clusters by name, which is all that is known with no cluster to ask.
    pub fn outlines(&self) -> Vec<Value> {
        let outline = |Doomed { id, .. }: &Doomed| {
            let metadata = json!({"name": id.name, "namespace": id.namespace});
            json!({"apiVersion": format!("{}/v1beta2", id.group), "kind": id.kind, "metadata": metadata})
        };
        self.clusters.iter().map(outline).collect()
    }

    pub async fn execute(&self, engine: Engine<'_>) -> Result<()> {
        let Some(management) = engine.client else {
            let record = |cluster| {
                engine
                    .journal
                    .record(Change::new(Action::Delete, cluster).unverified())
            };
            self.outlines().into_iter().for_each(record);
            return Ok(());
        };
        let engine = for_clusters(engine);
        let engine = engine.with(Options {
            timeout: engine.options.timeout.or(Some(TIMEOUT)),
            ..engine.options
        });
        let inventories = || {
            self.clusters
                .iter()
                .filter_map(|cluster| Some((&cluster.id, cluster.inventory.as_ref()?)))
        };
        let writable = || inventories().filter(|_| !engine.options.dry_run);

        // A ledger must outlive its Cluster, for a run that is interrupted in between.
        let owned = writable().filter(|(id, _)| {
            self.clusters
                .iter()
                .any(|it| it.id == **id && it.live.is_some())
        });
        try_join_all(owned.map(async |(id, inventory)| {
            inventory.clone().owned_by(None).write(management, id).await
        }))
        .await?;
        let live = || {
            self.clusters
                .iter()
                .filter_map(|cluster| cluster.live.clone())
        };
        if !engine.options.dry_run && live().next().is_some() {
            self.sort_out(engine, management).await?;
        }
        engine.delete(&Batch::of_live(live())).await?;

        // Clusters may have come or gone during the wait.
        let (unused, kept) = self.sort_out(engine, management).await?;
        kept.into_iter().for_each(event::note);
        engine.delete(&Batch::of_live(unused.into_values())).await?;
        try_join_all(writable().map(|(id, _)| ClusterInventory::delete(management, id)))
            .await
            .map(drop)
    }

    /// Gives what came with the clusters and serves no other, and a line on each object that stays. What others use
    /// is cut loose from owners that go.
    async fn sort_out(
        &self,
        engine: Engine<'_>,
        management: &Client,
    ) -> Result<(LiveObjects, Vec<String>)> {
        let inventories = self
            .clusters
            .iter()
            .filter_map(|cluster| cluster.inventory.as_ref());
        let listed: BTreeSet<&ObjectId> = inventories
            .flat_map(|inventory| &inventory.objects)
            .collect();
        let found = try_join_all(listed.into_iter().map(|id| locate(management, id)))
            .await?
            .into_iter()
            .flatten();
        let mut leftovers: LiveObjects = found
            .filter(|(_, live)| may_go(live))
            .map(|it| (it.1.id(), it))
            .collect();
        let doomed = self.clusters.iter().map(|cluster| &cluster.id).collect();
        let in_use = UsageSearch {
            management,
            planned: engine.planned,
            doomed,
            leftovers: &leftovers,
        }
        .run()
        .await?;
        let mut kept = Vec::new();
        leftovers.retain(|id, _| {
            let reason = in_use.reason_to_keep(id);
            kept.extend(reason.map(|reason| format!("{} is kept, since {reason}", id.qualified())));
            reason.is_none()
        });
        if !engine.options.dry_run {
            let clusters = self
                .clusters
                .iter()
                .filter_map(|cluster| cluster.live.as_ref());
            let going = clusters
                .chain(leftovers.values())
                .map(|(_, live)| live.uid())
                .collect();
            in_use.cut_loose(management, &going).await?;
        }
        Ok((leftovers, kept))
    }
}

/// Refuses a Cluster whose deletion could not finish.
pub async fn check_deletable(
    management: &Client,
    resource: &ApiResource,
    cluster: &Value,
) -> Result<()> {
    let id = cluster.id().qualified();
    ensure!(!manages_itself(management, resource, cluster).await?, Problem::new(format!("{id} manages itself, so deleting it would stop its controllers halfway and orphan its machines")).hint("move it out first, with a `move` step to another management cluster, and uninstall it there"));
    let is_paused =
        cluster["spec"]["paused"] == true || cluster.annotation(PAUSED_ANNOTATION).is_some();
    ensure!(!is_paused || cluster.is_terminating(), Problem::new(format!("{id} is paused, so no controller would delete its machines")).hint(format!("finish the move that paused it, or else remove its `spec.paused` or its annotation `{PAUSED_ANNOTATION}`")));
    Ok(())
}

/// Either sign will do, since Nodes may be unreadable and the workload cluster out of reach.
async fn manages_itself(
    management: &Client,
    resource: &ApiResource,
    cluster: &Value,
) -> Result<bool> {
    let nodes = ApiResource::new("v1", "Node", "nodes", false);
    let is_here = async |machine: &Value| {
        let (node, provider_id) = (
            machine.text("/status/nodeRef/name"),
            machine.text("/spec/providerID"),
        );
        let found = management.get(&nodes, "", node).await;
        found.is_ok_and(|node| node.is_some_and(|node| node["spec"]["providerID"] == provider_id))
    };
    let machines = super::machines(management, cluster).await?;
    let with_nodes = machines
        .iter()
        .filter(|machine| !machine.text("/status/nodeRef/name").is_empty());
    if join_all(with_nodes.map(is_here)).await.contains(&true) {
        return Ok(true);
    }
    let Some(kubeconfig) = kubeconfig::read(management, &cluster.id()).await? else {
        return Ok(false);
    };
    let seen = kubeconfig::ask(
        management,
        &kubeconfig,
        &resource.path(cluster.namespace(), cluster.name()),
    )
    .await?;
    Ok(seen.is_ok_and(|seen| seen.uid() == cluster.uid()))
}

/// Nothing, unless a template brought the class.
async fn class_with_templates(management: &Client, cluster: &Value) -> Result<Vec<ObjectId>> {
    let Some(id) = topology::class_of(cluster) else {
        return Ok(Vec::new());
    };
    let Some(class) = super::read(management, &id).await?.filter(is_ours) else {
        return Ok(Vec::new());
    };
    Ok(templates_of(&class).into_iter().chain([id]).collect())
}

/// A Namespace or CRD would take along what others have put in it.
fn may_go(live: &Value) -> bool {
    (is_ours(live) || is_bare(live))
        && !live.is("", "Namespace")
        && !live.is_crd()
        && Role::of(live) != Some(Role::Cluster)
}

/// The server records no manager for an apply that has only a name, as a ServiceAccount's often does.
fn is_bare(live: &Value) -> bool {
    let mut fields = live.as_object().into_iter().flatten();
    fields.all(|(key, _)| ["apiVersion", "kind", "metadata", "type"].contains(&key.as_str()))
}

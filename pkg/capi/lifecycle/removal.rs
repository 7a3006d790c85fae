//! Deleting clusters: each Cluster first, then what came with it and serves no other.

use std::collections::BTreeSet;
use std::rc::Rc;

use anyhow::{Result, ensure};
use futures::future::{join_all, try_join_all};
use serde_json::{Value, json};

use super::in_use::{InUse, LiveObjects, UsageSearch};
use super::inventory::ClusterInventory;
use super::{Role, TIMEOUT, for_clusters, is_ours, kubeconfig, locate, templates_of};
use crate::capi::api::PAUSED_ANNOTATION;
use crate::client::ObjectRef;
use crate::client::{ApiResource, Client};
use crate::engine::{ClusterView, Deletion, Found, Operation, Options, Store};
use crate::error::Problem;
use crate::object::references::class_of;
use crate::object::{Fields, ObjectId};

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
    pub async fn prepare(view: ClusterView<'_>, ids: Vec<ObjectId>) -> Result<Self> {
        let look_up = async |id: ObjectId| {
            let Some(management) = view.client else {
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
            if let Some((_, cluster)) = &live {
                check_deletable(management, cluster).await?;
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

    pub fn operations(self, view: ClusterView<'_>, options: Options) -> Result<Vec<Operation<'_>>> {
        let options = Options {
            timeout: options.timeout.or(Some(TIMEOUT)),
            ..for_clusters(options)
        };
        let Some(management) = view.client else {
            let outlines = self.clusters.iter().map(|cluster| outline(&cluster.id));
            return Ok(vec![Operation::Delete(
                Deletion::of_live(outlines, view.rules)?,
                options,
            )]);
        };
        let live = self
            .clusters
            .iter()
            .filter_map(|cluster| cluster.live.clone());
        let clusters = Deletion::of_live(live, view.rules)?;
        let stored = self
            .clusters
            .iter()
            .filter(|cluster| cluster.inventory.is_some());
        let inventories = stored
            .map(|cluster| ClusterInventory::deletion(&cluster.id))
            .collect();
        let removal = Rc::new(self);
        Ok(vec![
            Operation::store(removal.clone().prepare_survivors(view, management)),
            Operation::Delete(clusters, options),
            // Clusters may have come or gone during the wait.
            Operation::later(removal.delete_leftovers(view, management, options)),
            Operation::store(async { Ok(inventories) }),
        ])
    }

    /// An inventory must outlive its Cluster, for a run that is interrupted in between. So must what others use.
    async fn prepare_survivors(
        self: Rc<Self>,
        view: ClusterView<'_>,
        management: &Client,
    ) -> Result<Vec<Store>> {
        let mut stores = Vec::new();
        for Doomed {
            id,
            live,
            inventory,
        } in &self.clusters
        {
            if let (Some(_), Some(inventory)) = (live, inventory) {
                stores.push(
                    inventory
                        .clone()
                        .owned_by(None)
                        .store(id, Some(inventory))?,
                );
            }
        }
        if self.clusters.iter().any(|cluster| cluster.live.is_some()) {
            let (leftovers, in_use) = self.find_leftovers(view, management).await?;
            stores.extend(
                in_use
                    .cut_loose(management, &self.going(&leftovers, &in_use))
                    .await?,
            );
        }
        Ok(stores)
    }

    /// What came with the clusters and serves no other.
    async fn delete_leftovers<'a>(
        self: Rc<Self>,
        view: ClusterView<'a>,
        management: &'a Client,
        options: Options,
    ) -> Result<Vec<Operation<'a>>> {
        let (leftovers, in_use) = self.find_leftovers(view, management).await?;
        let going = self.going(&leftovers, &in_use);
        let mut unused = Vec::new();
        for (id, found) in leftovers {
            match in_use.reason_to_keep(&id) {
                Some(reason) => view.journal.keep(&found.1, reason),
                None => unused.push(found),
            }
        }
        Ok(vec![
            Operation::store(async move { in_use.cut_loose(management, &going).await }),
            Operation::Delete(Deletion::of_live(unused, view.rules)?, options),
        ])
    }

    async fn find_leftovers(
        &self,
        view: ClusterView<'_>,
        management: &Client,
    ) -> Result<(LiveObjects, InUse)> {
        let inventories = self
            .clusters
            .iter()
            .filter_map(|cluster| cluster.inventory.as_ref());
        let listed: BTreeSet<&ObjectId> = inventories
            .flat_map(|inventory| &inventory.objects)
            .collect();
        let found = try_join_all(listed.into_iter().map(|id| locate(management, id))).await?;
        let own = found.into_iter().flatten().filter(|(_, live)| may_go(live));
        let leftovers: LiveObjects = own.map(|found| (found.1.id(), found)).collect();
        let doomed = self.clusters.iter().map(|cluster| &cluster.id).collect();
        let search = UsageSearch {
            management,
            planned: view.planned,
            doomed,
            leftovers: &leftovers,
        };
        let in_use = search.run().await?;
        Ok((leftovers, in_use))
    }

    /// The uids of the Clusters, and of what goes after them.
    fn going(&self, leftovers: &LiveObjects, in_use: &InUse) -> BTreeSet<String> {
        let clusters = self
            .clusters
            .iter()
            .filter_map(|cluster| cluster.live.as_ref());
        let unused = leftovers
            .values()
            .filter(|(_, live)| in_use.reason_to_keep(&live.id()).is_none());
        clusters
            .chain(unused)
            .map(|(_, live)| live.uid().to_owned())
            .collect()
    }
}

/// A Cluster by its name, which is all that is known with no server to ask.
fn outline(id: &ObjectId) -> Found {
    let resource = ApiResource::guessed(&format!("{}/v1beta2", id.group), &id.kind, true);
    let metadata = json!({"name": id.name, "namespace": id.namespace});
    let cluster =
        json!({"apiVersion": resource.api_version, "kind": id.kind, "metadata": metadata});
    (resource, cluster)
}

/// Refuses a Cluster whose deletion could not finish.
pub async fn check_deletable(management: &Client, cluster: &Value) -> Result<()> {
    let id = cluster.id().qualified();
    ensure!(
        !manages_itself(management, cluster).await?,
        Problem::new(format!(
            "{id} manages itself, so deleting it would stop its controllers halfway and orphan \
             its machines"
        ))
        .hint(
            "move it out first, with a `move` step to another management cluster, and uninstall \
             it there"
        )
    );
    check_is_not_paused(cluster)
}

pub fn check_is_not_paused(cluster: &Value) -> Result<()> {
    let id = cluster.id().qualified();
    ensure!(
        !super::is_paused(cluster) || cluster.is_terminating(),
        Problem::new(format!(
            "{id} is paused, so no controller would delete its machines"
        ))
        .hint(format!(
            "finish the move that paused it, or else remove its `spec.paused` or its annotation \
             `{PAUSED_ANNOTATION}`"
        ))
    );
    Ok(())
}

/// Either sign will do, since Nodes may be unreadable and the workload cluster out of reach.
async fn manages_itself(management: &Client, cluster: &Value) -> Result<bool> {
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
    kubeconfig::leads_to_own_manager(management, &kubeconfig, &cluster.id()).await
}

/// Nothing, unless a template brought the class.
async fn class_with_templates(management: &Client, cluster: &Value) -> Result<Vec<ObjectId>> {
    let Some(id) = class_of(cluster) else {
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
    live.items("/metadata/managedFields").is_empty()
        && fields.all(|(key, _)| ["apiVersion", "kind", "metadata", "type"].contains(&key.as_str()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_object_with_only_a_name_goes_unless_another_has_written_to_it() {
        let mut account =
            json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "a"}});
        assert!(may_go(&account));
        account["metadata"]["managedFields"] =
            json!([{"manager": "kubectl-annotate", "operation": "Update"}]);
        assert!(!may_go(&account));
    }
}

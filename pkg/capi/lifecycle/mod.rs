//! A workload cluster's life: from its template to objects, until it is ready, and until it is gone.

mod desired;
mod entry_record;
mod immutable;
mod in_use;
mod inventory;
mod kept;
pub mod kubeconfig;
mod live_entry;
mod progress;
pub mod readiness;
mod removal;
mod role;
mod rollout;
mod tree;

use anyhow::{Context, Result};
use serde_json::Value;

pub use desired::{Desired, Surroundings};
pub use inventory::ClusterInventory;
pub use live_entry::LiveEntry;
pub use progress::{ClusterParts, wait_ready};
pub use removal::{ClusterRemoval, check_deletable, check_is_not_paused};
pub use role::Role;
pub use rollout::Rollout;
pub use tree::{infrastructure_status, referent, status_tree, tree_of};

use crate::capi::api::{CLUSTER_NAME_LABEL, GROUP, PAUSED_ANNOTATION};
use crate::client::{ApiResource, Client};
use crate::engine::{Method, Options};
use crate::object::references::Reference;
use crate::object::{Fields, ManagedFields, ObjectId};
use crate::settings::Timeout;

/// How long a cluster is awaited when the step has no `timeout`.
pub const TIMEOUT: Timeout = Timeout::minutes(30);

const MANAGER: &str = "porter-kubernetes-clusters";
/// `clusterctl generate cluster | kubectl apply` leaves that manager.
const METHOD: Method = Method::ServerSide {
    manager: MANAGER,
    takes_over: &["kubectl-client-side-apply"],
};

pub fn cluster_id(namespace: &str, name: &str) -> ObjectId {
    ObjectId::new(GROUP, "Cluster", namespace, name)
}

pub fn is_paused(cluster: &Value) -> bool {
    cluster["spec"]["paused"] == true || cluster.annotation(PAUSED_ANNOTATION).is_some()
}

/// An object in the version that the server prefers. `None` when it, or its kind, does not exist.
pub async fn read(management: &Client, id: &ObjectId) -> Result<Option<Value>> {
    Ok(locate(management, id).await?.map(|(_, live)| live))
}

async fn locate(management: &Client, id: &ObjectId) -> Result<Option<(ApiResource, Value)>> {
    let Some(resource) = management.preferred_resource(&id.group, &id.kind).await? else {
        return Ok(None);
    };
    let live = management.get(&resource, &id.namespace, &id.name).await;
    Ok(live
        .with_context(|| format!("cannot read {}", id.qualified()))?
        .map(|live| (resource, live)))
}

/// The objects of one of Cluster API's own kinds. An empty `namespace` or `selector` is all.
async fn list(
    management: &Client,
    kind: &str,
    namespace: &str,
    selector: &str,
) -> Result<Vec<Value>> {
    let Some(resource) = management.preferred_resource(GROUP, kind).await? else {
        return Ok(Vec::new());
    };
    Ok(management.list(&resource, namespace, selector).await?)
}

async fn machines(management: &Client, cluster: &Value) -> Result<Vec<Value>> {
    list(
        management,
        "Machine",
        cluster.namespace(),
        &format!("{CLUSTER_NAME_LABEL}={}", cluster.name()),
    )
    .await
}

/// The MachineDeployments and MachinePools of a namespace.
async fn workers(management: &Client, namespace: &str) -> Result<Vec<Value>> {
    let (deployments, pools) = futures::try_join!(
        list(management, "MachineDeployment", namespace, ""),
        list(management, "MachinePool", namespace, "")
    )?;
    Ok([deployments, pools].concat())
}

fn templates_of(class: &Value) -> Vec<ObjectId> {
    let mut ids: Vec<ObjectId> = Reference::all_of(class)
        .iter()
        .filter_map(Reference::id)
        .collect();
    // A patch may name a Secret that only some clusters have.
    ids.retain(|id| !id.group.is_empty());
    ids
}

/// Whether a template's objects, as applied here, include this one.
fn is_ours(live: &Value) -> bool {
    ManagedFields::of(live).has_manager(MANAGER)
}

/// The step's options, as clusters use them. Whatever the step says, a deletion is graceful and awaited.
fn for_clusters(options: Options) -> Options {
    Options {
        method: METHOD,
        grace_period: None,
        wait_for_deletion: true,
        ..options
    }
}

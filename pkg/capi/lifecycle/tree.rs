//! A cluster's status as a tree: infrastructure, control plane, groups of workers, and their machines.

use anyhow::Result;
use serde_json::Value;

use super::progress::ClusterParts;
use super::readiness;
use crate::client::ObjectRef;
use crate::engine::{self, ClusterView, Found, Readiness};
use crate::object::references::Reference;
use crate::object::status::{Health, ObjectStatus};
use crate::object::{Fields, ObjectId, OwnerReference};

const GROUP_LABELS: [(&str, &str); 2] = [
    ("MachineDeployment", "cluster.x-k8s.io/deployment-name"),
    ("MachinePool", "cluster.x-k8s.io/pool-name"),
];
const VERSIONS: [&str; 3] = [
    "/spec/topology/version",
    "/spec/version",
    "/spec/template/spec/version",
];

/// It is ready when a wait would end, and none of its parts is wanting.
pub async fn status_tree(view: ClusterView<'_>, cluster: Value) -> Result<ObjectStatus> {
    let id = referent(&cluster, "/spec/infrastructureRef");
    // A cluster can be judged without the right to read its provider's objects.
    let infrastructure = async {
        let id = id?;
        let found = super::locate(view.client?, &id).await.ok()?;
        infrastructure_status(view, id, found).await
    };
    let (parts, infrastructure) = futures::join!(
        ClusterParts::read(view.connected()?, cluster),
        infrastructure
    );
    Ok(tree_of(parts?, infrastructure))
}

/// The object that a field of a Cluster refers to.
pub fn referent(cluster: &Value, field: &str) -> Option<ObjectId> {
    Reference::at(cluster, field)?.id()
}

/// [`status_tree`], from objects that are at hand.
pub fn tree_of(mut parts: ClusterParts, infrastructure: Option<ObjectStatus>) -> ObjectStatus {
    let plane = referent(&parts.cluster, "/spec/controlPlaneRef");
    let mut root = node(&parts.cluster, parts.readiness());
    root.parts.extend(infrastructure);
    if let (Some(id), None) = (plane, &parts.control_plane) {
        root.parts.push(ObjectStatus::missing("", id));
    }
    let mut machines = std::mem::take(&mut parts.machines);
    for group in parts.control_plane.iter().chain(&parts.workers) {
        let own = machines.extract_if(.., |machine| belongs_to(machine, group));
        root.parts.push(ObjectStatus {
            parts: own.map(|machine| leaf(&machine)).collect(),
            ..leaf(group)
        });
    }
    root.parts.extend(machines.iter().map(leaf));
    let groups = root.parts.iter();
    let all = groups.flat_map(|group| std::iter::once(group).chain(&group.parts));
    if let Some(worst) = all
        .filter(|part| part.is_wanting())
        .max_by_key(|part| part.health)
    {
        let (health, reason) = (
            worst.health.min(Health::Failed),
            format!("{} is not ready", worst.id),
        );
        root.worsen(health, Some(reason));
    }
    root
}

pub async fn infrastructure_status(
    view: ClusterView<'_>,
    id: ObjectId,
    found: Option<Found>,
) -> Option<ObjectStatus> {
    let Some((resource, live)) = found else {
        return Some(ObjectStatus::missing("", id));
    };
    let readiness = engine::readiness_of(view, &ObjectRef { resource, id }, &live).await;
    Some(node(&live, readiness.ok()?))
}

/// A MachineDeployment owns its machines through MachineSets, which the tree leaves out.
fn belongs_to(machine: &Value, group: &Value) -> bool {
    let has_label = |(kind, label): &(&str, &str)| {
        *kind == group.kind() && machine.label(label) == Some(group.name())
    };
    OwnerReference::all_of(machine).any(|owner| owner.uid == group.uid())
        || GROUP_LABELS.iter().any(has_label)
}

fn leaf(live: &Value) -> ObjectStatus {
    node(live, readiness::verdict(live).unwrap_or(Readiness::Unknown))
}

fn node(live: &Value, readiness: Readiness) -> ObjectStatus {
    let mut status = engine::status_of(live, readiness);
    if let Some(version) = VERSIONS.iter().find_map(|at| live.pointer(at)?.as_str()) {
        status.summary = Some(match status.summary {
            Some(counts) => format!("{counts}, {version}"),
            None => version.into(),
        });
    }
    status
}

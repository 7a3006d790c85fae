//! A cluster's status as a tree: infrastructure, control plane, groups of workers, and their machines.

use anyhow::Result;
use serde_json::Value;

use super::progress::ClusterParts;
use super::readiness;
use crate::client::ObjectRef;
use crate::engine::{self, ClusterView, Readiness};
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
    let referent = |field: &str| Reference::at(&cluster, field).and_then(|it| it.id());
    let (plane, id) = (
        referent("/spec/controlPlaneRef"),
        referent("/spec/infrastructureRef"),
    );
    let (parts, infrastructure) = futures::join!(
        ClusterParts::read(view.connected()?, cluster),
        infrastructure(view, id)
    );
    let mut parts = parts?;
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
    Ok(root)
}

/// A cluster can be judged without the right to read its provider's objects.
async fn infrastructure(view: ClusterView<'_>, id: Option<ObjectId>) -> Option<ObjectStatus> {
    let id = id?;
    let Some((resource, live)) = super::locate(view.client?, &id).await.ok()? else {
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

//! A cluster's status as a tree: infrastructure, control plane, groups of workers, and their machines.

use anyhow::Result;
use serde_json::Value;

use super::progress::ClusterParts;
use super::readiness;
use crate::client::ObjectRef;
use crate::engine::{self, ClusterView, Readiness};
use crate::object::references::Reference;
use crate::object::status::ObjectStatus;
use crate::object::{Fields, OwnerReference};

const GROUP_LABELS: [(&str, &str); 2] = [
    ("MachineDeployment", "cluster.x-k8s.io/deployment-name"),
    ("MachinePool", "cluster.x-k8s.io/pool-name"),
];
const VERSIONS: [&str; 3] = [
    "/spec/topology/version",
    "/spec/version",
    "/spec/template/spec/version",
];

/// Its health is that of the whole, as a wait judges it.
pub async fn status_tree(view: ClusterView<'_>, cluster: Value) -> Result<ObjectStatus> {
    let management = view.connected()?;
    let id = Reference::at(&cluster, "/spec/infrastructureRef").and_then(|it| it.id());
    // A cluster can be judged without the right to read its provider's objects.
    let infrastructure = async {
        let (resource, live) = super::locate(management, &id?).await.ok()??;
        let object = ObjectRef::new(resource, live.namespace(), live.name());
        Some(node(
            &live,
            engine::readiness_of(view, &object, &live).await.ok()?,
        ))
    };
    let (parts, infrastructure) =
        futures::join!(ClusterParts::read(management, cluster), infrastructure);
    let mut parts = parts?;
    let mut root = node(&parts.cluster, parts.readiness());
    root.parts.extend(infrastructure);
    let mut machines = std::mem::take(&mut parts.machines);
    for group in parts.control_plane.iter().chain(&parts.workers) {
        let own = machines.extract_if(.., |machine| belongs_to(machine, group));
        root.parts.push(ObjectStatus {
            parts: own.map(|machine| leaf(&machine)).collect(),
            ..leaf(group)
        });
    }
    root.parts.extend(machines.iter().map(leaf));
    Ok(root)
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

//! A cluster's status as a tree: infrastructure, control plane, groups of workers, and their machines.

use anyhow::Result;
use serde_json::Value;

use super::progress::ClusterParts;
use super::readiness;
use crate::client::Client;
use crate::engine::{self, Readiness};
use crate::object::Fields;
use crate::object::references::Reference;
use crate::object::status::ObjectStatus;

const CONTROL_PLANE_LABEL: &str = "cluster.x-k8s.io/control-plane";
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
pub async fn tree(management: &Client, cluster: Value) -> Result<ObjectStatus> {
    let infrastructure = Reference::at(&cluster, "/spec/infrastructureRef").and_then(|it| it.id());
    let infrastructure = async {
        match &infrastructure {
            // A cluster can be judged without the right to read its provider's objects.
            Some(id) => Ok(super::read(management, id).await.unwrap_or_default()),
            None => Ok(None),
        }
    };
    let (mut parts, infrastructure) =
        futures::try_join!(ClusterParts::read(management, cluster), infrastructure)?;
    let mut root = node(&parts.cluster, parts.readiness());
    root.parts.extend(infrastructure.iter().map(leaf));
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

fn belongs_to(machine: &Value, group: &Value) -> bool {
    match GROUP_LABELS.iter().find(|(kind, _)| *kind == group.kind()) {
        Some((_, label)) => machine.label(label) == Some(group.name()),
        None => machine.label(CONTROL_PLANE_LABEL).is_some(),
    }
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

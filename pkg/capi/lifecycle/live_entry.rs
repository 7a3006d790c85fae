//! A cluster's entry of `clusters`, read back from its objects and from what is stored beside them.

use std::collections::BTreeSet;

use serde_json::Value;

use super::entry_record::EntryRecord;
use super::inventory::ClusterInventory;
use super::progress::ClusterParts;
use crate::capi::provider::Version;
use crate::capi::template::BUILT_IN;
use crate::capi::variables::{Values, is_sensitive};
use crate::object::Fields;

/// The version and the counts are absent where no one value holds for all parts. Left out, each keeps its own.
pub struct LiveEntry {
    pub version: Option<String>,
    pub control_plane_count: Option<u64>,
    pub worker_count: Option<u64>,
    /// Not masked. `record` names the secret ones.
    pub variables: Values,
    pub record: EntryRecord,
}

impl LiveEntry {
    pub fn of(parts: &ClusterParts, inventory: Option<ClusterInventory>) -> Self {
        let (versions, control_plane, workers) = match parts.cluster.pointer("/spec/topology") {
            Some(topology) => {
                let groups = ["/workers/machineDeployments", "/workers/machinePools"];
                let groups = groups.iter().flat_map(|list| topology.items(list));
                (
                    vec![&topology["version"]],
                    Some(&topology["controlPlane"]),
                    Vec::from_iter(groups),
                )
            }
            None => {
                let plane = parts.control_plane.as_ref().map(|plane| &plane["spec"]);
                let groups = Vec::from_iter(parts.workers.iter().map(|group| &group["spec"]));
                let machines = groups.iter().map(|group| &group["template"]["spec"]);
                let versioned = plane.into_iter().chain(machines);
                let versions = versioned.filter_map(|spec| spec.get("version")).collect();
                (versions, plane, groups)
            }
        };
        let inventory = inventory.unwrap_or_default();
        let (mut record, mut variables) = (inventory.entry_record(), inventory.variables);
        variables.retain(|name, _| !BUILT_IN.contains(&name.as_str()));
        let mut masked = BTreeSet::new();
        for (name, value) in &variables {
            if record.masked.contains(name) || is_sensitive(name, value, false) {
                masked.insert(name.clone());
            }
        }
        record.masked = masked;
        let version = common(versions).and_then(Value::as_str);
        Self {
            version: version
                .filter(|version| version.parse::<Version>().is_ok())
                .map(Into::into),
            control_plane_count: control_plane.and_then(|plane| plane["replicas"].as_u64()),
            worker_count: common(workers.iter().map(|group| &group["replicas"]))
                .and_then(Value::as_u64),
            variables,
            record,
        }
    }
}

fn common<'a>(values: impl IntoIterator<Item = &'a Value>) -> Option<&'a Value> {
    let mut values = values.into_iter();
    let first = values.next()?;
    values.all(|other| other == first).then_some(first)
}

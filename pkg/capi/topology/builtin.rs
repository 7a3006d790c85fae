//! The variable `builtin`. Fields with no value are left out.

use serde_json::{Value, json};

use super::blueprint::{Blueprint, Group, GroupRole, Slot, Slots};
use super::fields::{Dotted, merged_metadata};
use crate::capi::contract::Contract;
use crate::object::Fields;

/// Stands for the one that the API server will give a new Cluster.
const UNKNOWN_UID: &str = "00000000-0000-0000-0000-000000000000";

pub fn of_cluster(plan: &Blueprint) -> Value {
    let (cluster, class) = (&plan.cluster, &plan.class);
    let mut facts = json!({"name": cluster.name(), "namespace": cluster.namespace(), "topology": {
        "version": cluster.at("spec.topology.version"),
        "class": class.name(),
        "classNamespace": class.namespace(),
        "classRef": {"name": class.name(), "namespace": class.namespace()},
    }});
    facts.put(
        "uid",
        Some(cluster.uid())
            .filter(|uid| !uid.is_empty())
            .unwrap_or(UNKNOWN_UID),
    );
    facts.put("metadata", merged_metadata([&cluster["metadata"]]));
    let network = cluster.at("spec.clusterNetwork");
    facts.put("network.serviceDomain", network.text_at("serviceDomain"));
    let mut blocks = Vec::new();
    for range in ["services", "pods"] {
        facts.put(
            &format!("network.{range}"),
            network[range]["cidrBlocks"].clone(),
        );
        blocks.extend(network[range].list_at("cidrBlocks"));
    }
    if plan.core == Contract::V1beta1 && network.is_object() {
        let family = match blocks
            .iter()
            .filter(|block| block.text("").contains(':'))
            .count()
        {
            0 => "IPv4",
            count if count == blocks.len() => "IPv6",
            _ => "DualStack",
        };
        facts.put("network.ipFamily", family);
    }
    json!({"cluster": facts})
}

/// What a group's own templates see in addition. Null for the infrastructure cluster.
pub fn of_group(group: &Group, desired: &Slots) -> Value {
    if group.role == GroupRole::Infrastructure {
        return Value::Null;
    }
    let Some(main) = desired.get(&Slot::Main) else {
        return Value::Null;
    };
    let name_of = |slot| desired.get(&slot).map_or("", Fields::name);
    let mut facts = json!({"name": main.name(), "version": main.at(group.version_path())});
    facts.put("replicas", group.topology["replicas"].clone());
    facts.put("metadata", merged_metadata([&main["metadata"]]));
    if group.role == GroupRole::ControlPlane {
        facts.put(
            "machineTemplate.infrastructureRef.name",
            name_of(Slot::Machines),
        );
    } else {
        facts.put("topologyName", group.name.as_str());
        facts.put("class", group.topology.text_at("class"));
        facts.put("bootstrap.configRef.name", name_of(Slot::Bootstrap));
        facts.put("infrastructureRef.name", name_of(Slot::Machines));
    }
    json!({group.role.key(): facts})
}

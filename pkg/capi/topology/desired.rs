//! The objects that a group should have, before any patch.

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::blueprint::{Blueprint, Group, GroupRole, Slot, Slots};
use super::fields::*;
use super::labels::{CLONED_FROM_KIND, CLONED_FROM_NAME, DEFER_UPGRADE, HOLD_UPGRADES, OWNED};
use super::names;
use super::versions::{self};
use crate::capi::api::CLUSTER_NAME_LABEL;
use crate::capi::contract::Contract;
use crate::object::{Fields, FieldsMut};

/// What a topology or a class may say of each machine, by its v1beta2 name.
const MACHINE_SETTINGS: [&str; 5] = [
    "readinessGates",
    "taints",
    "deletion.nodeDrainTimeoutSeconds",
    "deletion.nodeVolumeDetachTimeoutSeconds",
    "deletion.nodeDeletionTimeoutSeconds",
];

pub fn compute(plan: &Blueprint, group: &Group) -> Result<Slots> {
    let mut objects = Slots::new();
    if group.is_removed() {
        return Ok(objects);
    }
    for (&slot, template) in &group.templates {
        objects.insert(slot, from_template(plan, group, slot, template)?);
    }
    let mut main = match objects.remove(&Slot::Main) {
        Some(instance) if group.role == GroupRole::ControlPlane => {
            control_plane(plan, group, instance)
        }
        Some(instance) => instance,
        None => workers(plan, group)?,
    };
    for (&slot, object) in &objects {
        main.put(
            &group.reference_path(slot),
            group.contract.reference_to(object),
        );
    }
    objects.extend(health_check(plan, group, main.name())?.map(|check| (Slot::HealthCheck, check)));
    objects.insert(Slot::Main, main);
    Ok(objects)
}

/// The labels by which the controller finds a group's objects again.
fn ownership(plan: &Blueprint, group: &Group) -> Value {
    let mut metadata = json!({"labels": {CLUSTER_NAME_LABEL: plan.cluster.name(), OWNED: ""}});
    if group.role.is_workers() {
        metadata
            .map_at(&["labels"])
            .insert(group.role.name_label().into(), group.name.as_str().into());
    }
    metadata
}

/// What goes on a group's main object and on its machines.
fn shared_metadata(plan: &Blueprint, group: &Group) -> Value {
    let mut metadata = merged_metadata([
        &group.class["metadata"],
        &group.topology["metadata"],
        &ownership(plan, group),
    ]);
    if group.role.is_workers() {
        metadata.remove_at(&["annotations", DEFER_UPGRADE]);
        metadata.remove_at(&["annotations", HOLD_UPGRADES]);
    }
    merged_metadata([&metadata])
}

fn skeleton(plan: &Blueprint, api_version: &str, kind: &str, name: &str, metadata: Value) -> Value {
    let mut object = json!({"apiVersion": api_version, "kind": kind, "metadata": metadata});
    object.set_metadata("name", name);
    object.set_metadata("namespace", plan.cluster.namespace());
    object
}

fn from_template(plan: &Blueprint, group: &Group, slot: Slot, template: &Value) -> Result<Value> {
    let (kind, source) = if group.is_copied(slot) {
        (template.kind(), template)
    } else {
        (
            template
                .kind()
                .strip_suffix("Template")
                .unwrap_or(template.kind()),
            template.at("spec.template"),
        )
    };
    let origin = json!({"annotations": {
        CLONED_FROM_NAME: template.name(),
        CLONED_FROM_KIND: format!("{}.{}", template.kind(), template.group()),
    }});
    let own = if slot == Slot::Main {
        shared_metadata(plan, group)
    } else {
        ownership(plan, group)
    };
    let metadata = merged_metadata([&source["metadata"], &own, &origin]);
    let mut object = skeleton(
        plan,
        template.api_version(),
        kind,
        &names::kept_or_new(plan, group, slot)?,
        metadata,
    );
    if let Some(spec) = source.get("spec") {
        object.map_at(&[]).insert("spec".into(), spec.clone());
    }
    Ok(object)
}

fn control_plane(plan: &Blueprint, group: &Group, mut object: Value) -> Value {
    object.put(
        "spec.version",
        plan.cluster.text_at("spec.topology.version"),
    );
    object.put("spec.replicas", group.topology["replicas"].clone());
    object.put("spec.rollout.after", group.setting("rollout.after"));
    if group.templates.contains_key(&Slot::Machines) {
        let path = "spec.machineTemplate.metadata";
        object.put(
            path,
            merged_metadata([object.at(path), &shared_metadata(plan, group)]),
        );
    }
    let (root, is_old) = (
        group.contract.machine_settings(),
        group.contract == Contract::V1beta1,
    );
    for setting in MACHINE_SETTINGS {
        let mut single = Value::Null;
        single.put(setting, group.setting(setting));
        let old_name = versions::TIMEOUTS
            .iter()
            .find(|(_, new)| is_old && *new == setting)
            .map(|(old, _)| *old);
        if old_name.is_some() {
            versions::backward(&mut single, versions::TIMEOUTS);
        }
        let name = old_name.unwrap_or(setting);
        object.put(&format!("{root}.{name}"), single.take_at(name));
    }
    object
}

fn workers(plan: &Blueprint, group: &Group) -> Result<Value> {
    let metadata = shared_metadata(plan, group);
    let version = if group.held {
        group.current_version()
    } else {
        plan.cluster.text_at("spec.topology.version")
    };
    let mut spec = json!({
        "clusterName": plan.cluster.name(),
        "template": {"metadata": metadata, "spec": {"clusterName": plan.cluster.name(), "version": version}},
    });
    spec.put("replicas", group.topology["replicas"].clone());
    for setting in MACHINE_SETTINGS
        .into_iter()
        .chain(["minReadySeconds", "failureDomain"])
    {
        spec.put(&format!("template.spec.{setting}"), group.setting(setting));
    }
    // A topology's `rollout` replaces the class's as a whole, even when it only has `after`.
    for setting in ["failureDomains", "rollout", "deletion.order"] {
        spec.put(setting, group.setting(setting));
    }
    if group.role == GroupRole::Deployment {
        spec.put(
            "selector.matchLabels",
            ownership(plan, group).take_at("labels"),
        );
        spec.put(
            "remediation.maxInFlight",
            group.setting("healthCheck.remediation.maxInFlight"),
        );
    }
    let name = names::kept_or_new(plan, group, Slot::Main)?;
    Ok(core_object(
        plan,
        group.role.workers_kind(),
        &name,
        metadata,
        spec,
    ))
}

fn core_object(plan: &Blueprint, kind: &str, name: &str, metadata: Value, spec: Value) -> Value {
    let mut object = skeleton(plan, &plan.core.api_version(), kind, name, metadata);
    object.put("spec", spec);
    if plan.core == Contract::V1beta1 {
        versions::to_v1beta1(&mut object);
    }
    object
}

fn health_check(plan: &Blueprint, group: &Group, name: &str) -> Result<Option<Value>> {
    let enabled = group.topology.at("healthCheck.enabled");
    if enabled == false || !group.templates.contains_key(&Slot::Machines) {
        return Ok(None);
    }
    // A definition in the topology replaces the class's as a whole.
    let definitions = [&group.topology, &group.class].map(|source| {
        let mut definition = Value::Null;
        for path in ["checks", "remediation.triggerIf", "remediation.templateRef"] {
            definition.put(path, source["healthCheck"].at(path).clone());
        }
        definition
    });
    let Some(mut spec) = definitions.into_iter().find(Value::is_object) else {
        ensure!(
            enabled != true,
            "its health check is enabled, but neither the class nor the Cluster defines one"
        );
        return Ok(None);
    };
    let (label, value) = match group.role {
        GroupRole::ControlPlane => ("cluster.x-k8s.io/control-plane", ""),
        role => (role.name_label(), group.name.as_str()),
    };
    spec.put("clusterName", plan.cluster.name());
    spec.put("selector.matchLabels", json!({OWNED: "", label: value}));
    let metadata = json!({"labels": {CLUSTER_NAME_LABEL: plan.cluster.name(), OWNED: ""}});
    Ok(Some(core_object(
        plan,
        "MachineHealthCheck",
        name,
        metadata,
        spec,
    )))
}

//! Reading a Cluster's class, templates and present objects into a blueprint.

use anyhow::{Context, Result, bail, ensure};
use futures::future::try_join_all;
use serde_json::Value;

use super::blueprint::{Blueprint, Group, GroupRole, Slot};
use super::fields::*;
use super::labels::{DEFER_UPGRADE, HOLD_UPGRADES, OWNED};
use super::versions::modernized;
use super::view::{NotYet, View};
use crate::capi::api::CLUSTER_NAME_LABEL;
use crate::capi::contract::Contract;
use crate::object::references::class_of;
use crate::object::{Fields, FieldsMut, ObjectId, group_of};

/// Every template that a class in the form of v1beta2 names.
pub fn templates_of(class: &Value) -> Vec<ObjectId> {
    let own = [
        (GroupRole::Infrastructure, class.at("spec.infrastructure")),
        (GroupRole::ControlPlane, class.at("spec.controlPlane")),
    ];
    let workers = GroupRole::WORKERS.into_iter().flat_map(|role| {
        entries(&class["spec"], role)
            .iter()
            .map(move |one| (role, one))
    });
    (own.into_iter().chain(workers))
        .flat_map(|(role, entry)| {
            role.template_references()
                .iter()
                .map(|(_, path)| entry.at(path))
        })
        .map(|reference| referenced(reference, class.namespace()))
        .collect()
}

fn entries(spec: &Value, role: GroupRole) -> &[Value] {
    spec.list_at(&format!("workers.{}s", role.key()))
}

fn referenced(reference: &Value, namespace: &str) -> ObjectId {
    ObjectId::new(
        referenced_group(reference),
        reference.kind(),
        namespace,
        reference.text_at("name"),
    )
}

/// `stored` is the Cluster as it is now, or null. With no `wanted` Cluster, every group is to go.
pub async fn blueprint(
    view: &View<'_>,
    core: Contract,
    wanted: Option<&Value>,
    stored: &Value,
) -> Result<Blueprint> {
    let mut plan = Blueprint {
        cluster: wanted.unwrap_or(stored).clone(),
        class: Value::Null,
        core,
        groups: Vec::new(),
    };
    let mut groups = vec![
        Group::new(GroupRole::Infrastructure, "", core),
        Group::new(GroupRole::ControlPlane, "", core),
    ];
    if wanted.is_some() {
        let id = class_of(&plan.cluster).context("it has no topology")?;
        let class = view.get("", &id).await?;
        let missing = || {
            NotYet(format!(
                "its class {} is neither planned nor live",
                id.qualified()
            ))
        };
        plan.class = modernized(&*class.ok_or_else(missing)?);
        groups = described_groups(&plan)?;
        claim(&mut plan.cluster);
        // The one that a dry run gives a new Cluster is not the one that it will have.
        plan.cluster.set_metadata("uid", stored.uid());
    }
    if !stored.is_null() {
        add_present_workers(view, &plan, &mut groups).await?;
    }
    try_join_all(groups.iter_mut().map(|group| async {
        read_templates(view, &plan, group).await?;
        read_current(view, &plan, stored, group).await
    }))
    .await?;
    mark_held(&plan, &mut groups);
    plan.groups = groups;
    Ok(plan)
}

/// Adds the labels that the controller puts on a Cluster itself.
pub fn claim(cluster: &mut Value) {
    let name = cluster.name().to_owned();
    cluster.set_label(CLUSTER_NAME_LABEL, &name);
    cluster.set_label(OWNED, "");
}

fn described_groups(plan: &Blueprint) -> Result<Vec<Group>> {
    let (class, topology) = (&plan.class["spec"], plan.cluster.at("spec.topology"));
    let group = |role, class: &Value, topology: &Value| Group {
        class: class.clone(),
        topology: topology.clone(),
        ..Group::new(role, topology.text_at("name"), plan.core)
    };
    let mut groups = vec![
        group(
            GroupRole::Infrastructure,
            &class["infrastructure"],
            &Value::Null,
        ),
        group(
            GroupRole::ControlPlane,
            &class["controlPlane"],
            &topology["controlPlane"],
        ),
    ];
    for role in GroupRole::WORKERS {
        for entry in entries(topology, role) {
            let Some(class) = entries(class, role)
                .iter()
                .find(|class| class["class"] == entry["class"])
            else {
                let (name, wanted) = (entry.text_at("name"), entry.text_at("class"));
                bail!(
                    "{} has no {} class `{wanted}`, which `{name}` asks for",
                    plan.class.id(),
                    role.workers_kind()
                );
            };
            let new = group(role, class, entry);
            ensure!(
                !groups
                    .iter()
                    .any(|old| old.role == role && old.name == new.name),
                "the {new} is listed twice"
            );
            groups.push(new);
        }
    }
    Ok(groups)
}

async fn add_present_workers(
    view: &View<'_>,
    plan: &Blueprint,
    groups: &mut Vec<Group>,
) -> Result<()> {
    for role in GroupRole::WORKERS {
        for object in view
            .owned(plan.core, role.workers_kind(), &plan.cluster)
            .await?
        {
            let name = object
                .label(role.name_label())
                .unwrap_or_default()
                .to_owned();
            match groups
                .iter_mut()
                .find(|group| group.role == role && group.name == name)
            {
                Some(group) => drop(group.current.insert(Slot::Main, object)),
                None if object.is_terminating() => {}
                None => groups.push(Group {
                    current: [(Slot::Main, object)].into(),
                    ..Group::new(role, &name, plan.core)
                }),
            }
        }
    }
    Ok(())
}

async fn read_templates(view: &View<'_>, plan: &Blueprint, group: &mut Group) -> Result<()> {
    if plan.class.is_null() || (group.role.is_workers() && group.class.is_null()) {
        return Ok(());
    }
    for &(slot, path) in group.role.template_references() {
        let reference = group.class.at(path);
        if reference.is_null() && (group.role, slot) == (GroupRole::ControlPlane, Slot::Machines) {
            continue;
        }
        ensure!(
            !reference.api_version().is_empty(),
            "{} has no `{path}` for the {group}",
            plan.class.id()
        );
        let id = referenced(reference, plan.class.namespace());
        let template = view.get(reference.api_version(), &id).await?;
        let missing = || {
            NotYet(format!(
                "the template {} is neither planned nor live",
                id.qualified()
            ))
        };
        group
            .templates
            .insert(slot, template.ok_or_else(missing)?.as_ref().clone());
    }
    if let Some(template) = group.templates.get(&Slot::Main)
        && group.role == GroupRole::ControlPlane
    {
        let (api_version, kind) = (
            template.api_version(),
            template.kind().trim_end_matches("Template"),
        );
        let likely = Contract::of(if kind == "KubeadmControlPlane" {
            api_version
        } else {
            plan.class.api_version()
        });
        group.contract = view.contract(api_version, kind).await.unwrap_or(likely);
    }
    Ok(())
}

async fn read_current(
    view: &View<'_>,
    plan: &Blueprint,
    stored: &Value,
    group: &mut Group,
) -> Result<()> {
    if !group.role.is_workers() {
        let main = follow(
            view,
            plan,
            group,
            Slot::Main,
            stored.at(&group.reference_path(Slot::Main)),
        )
        .await?;
        group.current.extend(main.map(|main| (Slot::Main, main)));
    }
    if group.role == GroupRole::Infrastructure {
        return Ok(());
    }
    let Some(main) = group.current.get(&Slot::Main).cloned() else {
        return Ok(());
    };
    if group.role == GroupRole::ControlPlane && group.is_removed() {
        let is_new = main.at("spec.machineTemplate.spec").is_object();
        group.contract = if is_new {
            Contract::V1beta2
        } else {
            Contract::V1beta1
        };
    }
    for &(slot, _) in group
        .role
        .template_references()
        .iter()
        .filter(|(slot, _)| *slot != Slot::Main)
    {
        let object = follow(
            view,
            plan,
            group,
            slot,
            main.at(&group.reference_path(slot)),
        )
        .await?;
        group.current.extend(object.map(|object| (slot, object)));
    }
    let checks = view
        .owned(plan.core, "MachineHealthCheck", &plan.cluster)
        .await?;
    let check = checks
        .into_iter()
        .find(|check| check.name() == main.name() && group.role != GroupRole::Pool);
    group
        .current
        .extend(check.map(|check| (Slot::HealthCheck, check)));
    Ok(())
}

/// Reads what `reference` names, in the version of the template that it is going to be compared with.
async fn follow(
    view: &View<'_>,
    plan: &Blueprint,
    group: &Group,
    slot: Slot,
    reference: &Value,
) -> Result<Option<Value>> {
    if reference.text_at("name").is_empty() {
        return Ok(None);
    }
    let id = referenced(reference, plan.cluster.namespace());
    let stem = |kind: &str| kind.trim_end_matches("Template").to_owned();
    let mut api_version = "";
    if let Some(template) = group.templates.get(&slot) {
        if group_of(template.api_version()) == id.group && stem(template.kind()) == stem(&id.kind) {
            api_version = template.api_version();
        } else if (group.role, slot) != (GroupRole::Deployment, Slot::Bootstrap) {
            bail!(
                "the {group} has {id}, and cannot change to the kind of {}",
                template.id()
            );
        }
    }
    if !api_version.is_empty()
        && view
            .served(api_version, &id.group, &id.kind)
            .await?
            .is_none()
    {
        bail!(NotYet(format!(
            "{id} cannot be read as `{api_version}` before that version is installed"
        )));
    }
    let object = view.get_live(api_version, &id).await?;
    if group.is_removed() {
        return Ok(object);
    }
    let object =
        object.with_context(|| format!("the {group} refers to {id}, which does not exist"))?;
    ensure!(
        object.label(OWNED).is_some(),
        "{id} lacks the label `{OWNED}`, so the controller would not touch it"
    );
    Ok(Some(object))
}

fn mark_held(plan: &Blueprint, groups: &mut [Group]) {
    let wanted = plan.cluster.text_at("spec.topology.version");
    for role in GroupRole::WORKERS {
        let mut sequence_is_held = false;
        for group in groups
            .iter_mut()
            .filter(|group| group.role == role && !group.is_removed())
        {
            sequence_is_held |= group.topology.annotation(HOLD_UPGRADES).is_some();
            let is_behind = ![wanted, ""].contains(&group.current_version());
            group.held = is_behind
                && (sequence_is_held || group.topology.annotation(DEFER_UPGRADE).is_some());
        }
    }
}

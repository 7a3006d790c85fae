//! From desired and present objects to changes, with the API server's word on each where it can be had.

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::blueprint::{Blueprint, Group, GroupRole, Slot, Slots};
use super::fields::{Dotted, merged_metadata};
use super::labels::BOOKKEEPING;
use super::names;
use super::view::View;
use crate::capi::api::GROUP;
use crate::client::Write;
use crate::error::Problem;
use crate::object::{Crd, Fields, FieldsMut, ObjectId, server_side};
use crate::openapi;

const MANAGER: &str = "capi-topology";
/// Tells providers' webhooks to let a dry run change what is immutable.
const DRY_RUN: &str = "topology.cluster.x-k8s.io/dry-run";

/// What happens in one slot. When the names differ, a new template takes the place of the old.
pub struct SlotChange {
    pub slot: Slot,
    pub before: Option<Value>,
    pub after: Option<Value>,
    pub verified: bool,
}

pub struct Reconciler<'a> {
    pub view: &'a View<'a>,
    pub plan: &'a Blueprint,
    /// The version that the control plane takes first, when that is not its last.
    pub first_step: Option<&'a str>,
}

impl Reconciler<'_> {
    /// Only the slots in which something changes.
    pub async fn group(&self, group: &Group, mut desired: Slots) -> Result<Vec<SlotChange>> {
        if let Some(main) = desired.get_mut(&Slot::Main) {
            leave_endpoint_to_provider(main);
        }
        let mut outcomes = Vec::new();
        for slot in [
            Slot::Bootstrap,
            Slot::Machines,
            Slot::Main,
            Slot::HealthCheck,
        ] {
            if group.held && slot != Slot::HealthCheck {
                continue;
            }
            let (before, after, verified) = match (group.current.get(&slot), desired.remove(&slot))
            {
                (None, None) => continue,
                (Some(current), None) => (Some(current.clone()), None, false),
                (None, Some(object)) => {
                    let (created, verified) = self.apply(&object, None).await?;
                    (None, Some(created), verified)
                }
                (Some(current), Some(mut object)) => {
                    let same_kind = current.id() == object.id();
                    let (before, mut after, mut verified) = if same_kind {
                        self.update(group, slot, &object, current).await?
                    } else {
                        (current.clone(), Value::Null, false)
                    };
                    if group.is_copied(slot) && (!same_kind || before["spec"] != after["spec"]) {
                        object.set_metadata("name", names::fresh(self.plan, group, slot));
                        (after, verified) = self.apply(&object, None).await?;
                        if let Some(main) = desired.get_mut(&Slot::Main) {
                            main.put(
                                &group.reference_path(slot),
                                group.contract.reference_to(&object),
                            );
                        }
                    } else if content(&before) == content(&after) {
                        continue;
                    }
                    (Some(before), Some(after), verified)
                }
            };
            outcomes.push(SlotChange {
                slot,
                before,
                after,
                verified,
            });
        }
        Ok(outcomes)
    }

    /// The object before and after. Both have been through the same webhooks, so that a default which is newer
    /// than the stored object does not pass for a change.
    async fn update(
        &self,
        group: &Group,
        slot: Slot,
        desired: &Value,
        current: &Value,
    ) -> Result<(Value, Value, bool)> {
        let first_step = match (group.role, slot) {
            (GroupRole::ControlPlane, Slot::Main) => self.first_step,
            _ => None,
        };
        let mut sent = desired.clone();
        sent.put("spec.version", first_step);
        let (mut after, verified) = self.apply(&sent, Some(current)).await?;
        after.put(
            "spec.version",
            first_step.map(|_| desired.text_at("spec.version")),
        );
        let mut before = current.clone();
        if verified && content(&after) != content(current) {
            let mut again = json!({"apiVersion": current.api_version(), "kind": current.kind()});
            for path in [
                "metadata.name",
                "metadata.namespace",
                "metadata.labels",
                "metadata.annotations",
                "spec",
            ] {
                again.put(path, current.at(path).clone());
            }
            if let Ok((defaulted, true)) = self.apply(&again, Some(current)).await {
                before = defaulted;
            }
        }
        Ok((before, after, verified))
    }

    /// The object as the controller's write would leave it, and whether the API server said so.
    async fn apply(&self, desired: &Value, current: Option<&Value>) -> Result<(Value, bool)> {
        let refused = || format!("the API server would refuse {}", desired.id());
        let crd = self.view.planned_crd(desired.group(), desired.kind());
        let served = self
            .view
            .served(desired.api_version(), desired.group(), desired.kind())
            .await?;
        let mut desired = desired.clone();
        if let Some(current) = current {
            desired.put(
                "metadata.ownerReferences",
                current.at("metadata.ownerReferences").clone(),
            );
        }
        if let Some((live, resource)) = &served {
            let mut sent = desired.clone();
            if current.is_some() {
                sent.set_annotation(DRY_RUN, "");
            }
            let namespace =
                self.view
                    .planned(&ObjectId::new("", "Namespace", "", desired.namespace()));
            let apply = Write::apply(resource, sent, MANAGER).forced(true);
            match live.dry_run(&apply).await {
                Ok(result) => return Ok((without_traces(result, current), true)),
                // The server cannot judge by a Namespace or a schema that it does not have yet.
                Err(error)
                    if error.is_not_found() && (namespace.is_some() || error.lacks_namespace()) => {
                }
                Err(error) if crd.is_some() && !error.is_forbidden() => {}
                Err(error) => return Err(error).with_context(refused),
            }
        } else if crd.is_none() && self.view.served("", GROUP, "Cluster").await?.is_some() {
            anyhow::bail!(
                Problem::new(format!(
                    "`{}` of `{}` is neither served nor planned",
                    desired.kind(),
                    desired.api_version()
                ))
                .hint("install the provider that defines it")
            );
        }
        let mut result = match current {
            Some(current) => server_side::estimate(&desired, current, MANAGER),
            None => desired.clone(),
        };
        if let Some(crd) = crd {
            result =
                check_against(Crd::new(crd), &desired, current, result).with_context(refused)?;
        }
        Ok((result, false))
    }
}

/// Providers' webhooks put an empty endpoint into templates. The controller does not write it over the real one.
fn leave_endpoint_to_provider(object: &mut Value) {
    let mut endpoint = object.take_at("spec.controlPlaneEndpoint");
    if let Some(fields) = endpoint.as_object_mut() {
        fields.retain(|key, value| !(key == "host" && value == "" || key == "port" && *value == 0));
    }
    object.put("spec.controlPlaneEndpoint", endpoint);
}

/// What the controller compares.
fn content(object: &Value) -> (Value, &Value) {
    (merged_metadata([&object["metadata"]]), &object["spec"])
}

/// Takes out what only the dry run put there.
fn without_traces(mut result: Value, current: Option<&Value>) -> Value {
    for annotation in BOOKKEEPING.into_iter().chain([DRY_RUN]) {
        match current.and_then(|current| current.annotation(annotation)) {
            Some(value) => result.set_annotation(annotation, value),
            None => drop(result.remove_at(&["metadata", "annotations", annotation])),
        }
    }
    let annotations = result.take_at("metadata.annotations");
    result.put("metadata.annotations", annotations);
    for field in [
        "metadata.managedFields",
        "metadata.uid",
        "metadata.creationTimestamp",
        "metadata.generation",
    ] {
        result.take_at(field);
        result.put(field, current.map(|current| current.at(field).clone()));
    }
    result
}

fn check_against(
    crd: Crd,
    desired: &Value,
    current: Option<&Value>,
    merged: Value,
) -> Result<Value> {
    let admission = openapi::admit(crd, desired, current, merged)
        .with_context(|| format!("its CRD has no version `{}`", desired.version()))?;
    let unknown = admission
        .unknown_fields
        .iter()
        .map(|field| format!("{field}: unknown field"));
    let problems: Vec<_> = unknown.chain(admission.problems).collect();
    ensure!(problems.is_empty(), "{}", problems.join("; "));
    Ok(admission.after)
}

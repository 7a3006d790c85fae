//! What a plan's Clusters, ClusterClasses and templates would do to managed topologies.

use std::rc::Rc;

use anyhow::Result;
use serde_json::Value;

use super::run::StepRun;
use crate::capi::topology::{self, Derived, Fate, PlannedObject};
use crate::engine::Planned;
use crate::event;
use crate::object::{Action, Change, Fields, FieldsMut, ObjectId};
use crate::source::Work;

/// Called once per dry-run step, when the journal has the step's own changes. Records the derived changes
/// in the journal too, and gives the lines that lead the plan.
pub async fn preview(run: &StepRun<'_>) -> Result<Vec<String>> {
    // A move changes where objects are, not what they say.
    if !matches!(run.step.work, Work::Deploy(_) | Work::Remove(_)) {
        return Ok(Vec::new());
    }
    let view = run.view;
    let step: Vec<PlannedObject> = view
        .journal
        .changes()
        .iter()
        .filter(|change| matters(change))
        .map(input)
        .collect();
    let earlier = step
        .iter()
        .any(|input| topology::bears_on_topologies(&input.object))
        .then(|| recall(view.planned));
    remember(view.planned, &step);
    let Some(earlier) = earlier else {
        return Ok(Vec::new());
    };

    let plans = topology::plan(&earlier, &step, view.client, &run.step.extension_endpoints).await?;
    let mut lines = Vec::new();
    if view.client.is_none() && !plans.is_empty() {
        event::warn(
            "no management cluster was found, so the plan of managed topologies is an approximation",
        );
    }
    for plan in plans {
        lines.extend(plan.lines);
        let changes = plan
            .derived
            .into_iter()
            .filter_map(|derived| change(derived, &plan.cluster));
        changes.for_each(|change| view.journal.record(change));
    }
    Ok(lines)
}

/// Namespaces have the labels that extensions select by, and a Secret may have an extension's CA.
fn matters(change: &Change) -> bool {
    let object = &change.object;
    topology::bears_on_topologies(object) || object.is("", "Namespace") || object.is("", "Secret")
}

fn input(change: &Change) -> PlannedObject {
    let fate = match change.action {
        Action::Unchanged => Fate::Unchanged,
        Action::Delete => Fate::Deleted,
        Action::Create | Action::Update | Action::Replace | Action::Rerun => Fate::Changed,
    };
    PlannedObject::new(change.object.clone(), fate)
}

/// Later steps find unchanged objects in the cluster, and know deleted ones as terminating.
fn remember(planned: &Planned, step: &[PlannedObject]) {
    for input in step.iter().filter(|input| input.fate != Fate::Unchanged) {
        let mut object = Value::clone(&input.object);
        if input.fate == Fate::Deleted {
            object.set_metadata("deletionTimestamp", "planned");
        }
        planned.remember(&object);
    }
}

fn recall(planned: &Planned) -> Vec<PlannedObject> {
    let crds = planned.crds();
    let objects = planned
        .remembered()
        .into_iter()
        .map(Rc::new)
        .chain(crds.iter().map(|crd| Rc::new(Value::clone(crd))));
    let fate = |object: &Value| {
        if object.is_terminating() {
            Fate::Deleted
        } else {
            Fate::Changed
        }
    };
    objects
        .map(|object| PlannedObject {
            fate: fate(&object),
            object,
        })
        .collect()
}

fn change(
    Derived {
        before,
        after,
        verified,
    }: Derived,
    cluster: &ObjectId,
) -> Option<Change> {
    let change = match after {
        Some(after) => Change::between(before.as_ref(), after),
        None => Change::new(Action::Delete, before?),
    };
    Some(Change {
        verified,
        derived_from: Some(format!("Cluster/{}/{}", cluster.namespace, cluster.name)),
        ..change
    })
}

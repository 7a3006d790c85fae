//! Waiting for the machines that a changed ClusterClass or template replaces.
//!
//! The topology controller does not watch a class's templates. Until its next reconcile, which may be ten minutes
//! away, each Cluster looks ready and at rest.

use anyhow::Result;
use futures::future::try_join_all;
use serde_json::{Value, json};

use super::run::StepRun;
use crate::capi::lifecycle::{self, Role};
use crate::capi::topology::{self, ClusterPlan, Fate, PlannedObject};
use crate::client::{Write, Writer};
use crate::engine::{self, Readiness};
use crate::event;
use crate::object::references::Reference;
use crate::object::{Action, Change, Fields, ObjectId};
use crate::settings::Timeout;

const WAKE_ANNOTATION: &str = "kubernetes.porter.sh/reconcile";

/// Gives the Clusters of the classes that the step changed, once each has begun to follow its class.
pub async fn await_start(
    run: &StepRun<'_>,
    writer: &Writer,
    timeout: Timeout,
) -> Result<Vec<ObjectId>> {
    let changed: Vec<PlannedObject> = {
        let changes = run.view.journal.changes();
        let of_classes = changes.iter().filter(|change| alters_a_class(change));
        of_classes
            .map(|change| PlannedObject::new(change.object.clone(), Fate::Changed))
            .collect()
    };
    if changed.is_empty() {
        return Ok(Vec::new());
    }
    let plans = match topology::plan(&[], &changed, Some(writer), &run.step.extension_endpoints)
        .await
    {
        Ok(plans) => plans,
        Err(error) => {
            event::warn(format_args!(
                "machines may yet be replaced after this step, since it cannot tell which: {error:#}"
            ));
            return Ok(Vec::new());
        }
    };
    let started = try_join_all(
        plans
            .iter()
            .map(|plan| await_cluster(writer, plan, timeout)),
    )
    .await?;
    Ok(started.into_iter().flatten().collect())
}

fn alters_a_class(change: &Change) -> bool {
    Role::is_class_or_template(&change.object)
        && matches!(change.action, Action::Update | Action::Replace)
        && change.diff.reaches_beyond_metadata()
}

/// `None` for a Cluster that will not follow: one that is paused or going.
async fn await_cluster(
    writer: &Writer,
    plan: &ClusterPlan,
    timeout: Timeout,
) -> Result<Option<ObjectId>> {
    let Some(handle) = engine::locate(writer, &plan.cluster).await? else {
        return Ok(None);
    };
    if handle
        .read(writer)
        .await?
        .is_none_or(|cluster| cluster.is_terminating() || lifecycle::is_paused(&cluster))
    {
        return Ok(None);
    }
    let mut groups = Vec::new();
    for derived in &plan.derived {
        if let (Some(before), Some(after)) = (&derived.before, &derived.after)
            && matches!(Role::of(before), Some(Role::ControlPlane | Role::Workers))
            && templates(before) != templates(after)
        {
            groups.push(before);
        }
    }
    if !groups.is_empty() {
        wake(writer, &handle.path(), &plan.cluster).await;
    }
    for before in groups {
        let handles = Vec::from_iter(engine::locate(writer, &before.id()).await?);
        let judge = async |_: &_, live: Option<&Value>| {
            Ok(match live {
                Some(live) if templates(live) == templates(before) => {
                    Readiness::Waiting("it does not use the changed template yet".into())
                }
                _ => Readiness::Ready,
            })
        };
        engine::wait_until(writer, handles, "ready", timeout, judge).await?;
    }
    Ok(Some(plan.cluster.clone()))
}

fn templates(group: &Value) -> Vec<ObjectId> {
    let mut ids: Vec<ObjectId> = Reference::all_of(group)
        .iter()
        .filter_map(Reference::id)
        .collect();
    ids.retain(|id| id.kind.ends_with("Template"));
    ids
}

/// Any change to a Cluster brings a reconcile. This one leaves no trace.
async fn wake(writer: &Writer, path: &str, cluster: &ObjectId) {
    for value in [json!("now"), Value::Null] {
        let patch = json!({"metadata": {"annotations": {WAKE_ANNOTATION: value}}});
        if let Err(error) = writer.write(&Write::merge_patch(path, patch)).await {
            event::warn(format_args!(
                "{} follows its class only at its next reconcile: {error}",
                cluster.qualified()
            ));
            return;
        }
    }
}

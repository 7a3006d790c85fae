//! A step with `status: true`: its objects, its clusters' trees, its providers' controllers, and its waits.

use crate::object::diff::Verbosity;
use crate::words::counted;
use anyhow::{Result, bail};
use futures::future::try_join_all;
use serde::Serialize;
use serde_json::Value;

use super::report::masked_warning;
use super::run::{Purpose, StepRun};
use super::wait_for;
use crate::capi::lifecycle::{self, Role};
use crate::capi::provider::inventory;
use crate::client::{Client, ObjectRef};
use crate::engine::{self, Inspected, Operation};
use crate::error::Problem;
use crate::event::{self, Activity, Event};
use crate::object::secrets;
use crate::object::status::{Drift, Health, ObjectStatus};
use crate::object::{Fields, ObjectId};
use crate::porter::ObjectWait;

const PROVIDER_LABEL: &str = "cluster.x-k8s.io/provider";

pub async fn inspect(
    run: &StepRun<'_>,
    operations: Vec<Operation<'_>>,
) -> Result<Vec<ObjectStatus>> {
    let _activity = Activity::start("comparing the cluster with the step");
    let client = run.view.connected()?;
    let inspected = engine::inspect(operations, run.view).await?;
    let grown = inspected.iter().map(async |Inspected { status, live }| {
        let mut status = status.clone();
        match live {
            Some(live) if Role::of(live) == Some(Role::Cluster) => {
                let tree = lifecycle::status_tree(run.view, live.clone()).await?;
                if !run.view.ready_when.iter().any(|rule| rule.covers(live)) {
                    (status.health, status.reason) = (tree.health, tree.reason);
                }
                (status.summary, status.parts) = (tree.summary, tree.parts);
            }
            Some(live) if live.is(inventory::resource().group(), "Provider") => {
                add_controllers(&mut status, live, &inspected);
            }
            _ => {}
        }
        anyhow::Ok(status)
    });
    let mut statuses = try_join_all(grown).await?;
    let waits = run.step.waits.iter();
    for awaited in try_join_all(waits.map(|wait| judge_wait(run, client, wait))).await? {
        match statuses.iter_mut().find(|status| status.id == awaited.id) {
            // A goal of the step's own is the sign that the object's status lacked.
            Some(status) if status.health == Health::Unknown => {
                (status.health, status.reason) = (awaited.health, awaited.reason);
            }
            Some(status) => status.worsen(awaited.health, awaited.reason),
            None => statuses.push(awaited),
        }
    }
    if run.step.is_status() {
        event::emit(&Event::Inspected(&statuses));
    }
    if run.script.purpose == Purpose::Act {
        check_ready(&statuses)?;
    }
    Ok(statuses)
}

fn check_ready(statuses: &[ObjectStatus]) -> Result<()> {
    let mut wanting = statuses.iter().filter(|status| status.is_wanting());
    let Some(first) = wanting.next() else {
        return Ok(());
    };
    let first = first.id.qualified();
    match wanting.count() {
        0 => bail!("{first} is not ready"),
        more => bail!(
            "{first} and {} are not ready",
            counted(more, "other object")
        ),
    }
}

/// A provider's record has no status, so it is as ready as its controllers.
fn add_controllers(status: &mut ObjectStatus, record: &Value, all: &[Inspected]) {
    let is_own = |one: &&Inspected| {
        let id = &one.status.id;
        let has_label = |live: &Value| live.label(PROVIDER_LABEL) == record.label(PROVIDER_LABEL);
        id.group == "apps"
            && id.namespace == record.namespace()
            && one.status.drift != Drift::Extra
            && one.live.as_ref().is_none_or(has_label)
    };
    status.summary = Some(record.text("/version").into());
    status.health = Health::Ready;
    for Inspected { status: part, .. } in all.iter().filter(is_own) {
        let reason = format!("{} is not ready", part.id);
        status.worsen(part.health.min(Health::Failed), Some(reason));
        status.parts.push(part.clone());
    }
}

async fn judge_wait(run: &StepRun<'_>, client: &Client, wait: &ObjectWait) -> Result<ObjectStatus> {
    let wanted = &wait.object;
    let namespace = wanted.namespace.as_deref().unwrap_or(run.namespace);
    let object = match run.find_applied(wanted) {
        Some(applied) => applied.clone(),
        None => match client.resource_named(&wanted.resource_type).await? {
            Some(resource) => ObjectRef::new(resource, namespace, &wanted.name),
            None => {
                let id = ObjectId::new("", &wanted.resource_type, namespace, &wanted.name);
                return Ok(ObjectStatus {
                    reason: Some("the cluster does not serve its type".into()),
                    drift: Drift::None,
                    ..ObjectStatus::missing("", id)
                });
            }
        },
    };
    let Some(live) = object.read(client).await? else {
        return Ok(ObjectStatus {
            drift: Drift::None,
            ..ObjectStatus::missing(&object.resource.api_version, object.id)
        });
    };
    let readiness = wait_for::judge(run, &wait.goal, &object, &live).await?;
    Ok(engine::status_of(&live, readiness))
}

#[derive(Serialize)]
struct StatusReport<'a> {
    healthy: bool,
    drifted: bool,
    objects: Vec<StatusEntry<'a>>,
    warnings: Vec<Problem>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct StatusEntry<'a> {
    api_version: &'a str,
    kind: &'a str,
    namespace: &'a str,
    name: &'a str,
    health: Health,
    reason: Option<String>,
    summary: Option<String>,
    drift: Drift,
    verified: bool,
    diff: String,
    parts: Vec<Self>,
}

pub fn json(statuses: &[ObjectStatus], warnings: &[Problem]) -> Result<String> {
    let report = StatusReport {
        healthy: !statuses.iter().any(ObjectStatus::is_wanting),
        drifted: statuses.iter().any(|status| status.drift != Drift::None),
        objects: statuses.iter().map(entry).collect(),
        warnings: warnings.iter().map(masked_warning).collect(),
    };
    Ok(serde_json::to_string_pretty(&report)? + "\n")
}

fn entry(status: &ObjectStatus) -> StatusEntry<'_> {
    StatusEntry {
        api_version: &status.api_version,
        kind: &status.id.kind,
        namespace: &status.id.namespace,
        name: &status.id.name,
        health: status.health,
        reason: status.reason.as_deref().map(secrets::mask),
        summary: status.summary.as_deref().map(secrets::mask),
        drift: status.drift,
        verified: status.verified,
        diff: status.diff.lines(Verbosity::Full).join("\n"),
        parts: status.parts.iter().map(entry).collect(),
    }
}

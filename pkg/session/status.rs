//! A step with `status: true`: its objects, its clusters' trees, its providers' controllers, and its waits.

use crate::words::counted;
use anyhow::{Result, bail};
use futures::future::try_join_all;
use serde_json::Value;

use super::run::{Purpose, StepRun};
use super::wait_for;
use crate::capi::lifecycle::{self, Role};
use crate::capi::provider::{inventory, operator};
use crate::client::{Client, ObjectRef};
use crate::engine::{self, Inspected, Operation};
use crate::event::{self, Activity, Event};
use crate::object::status::{Drift, Health, ObjectStatus};
use crate::object::{Fields, ObjectId};
use crate::porter::{NamedObject, ObjectWait, OutputSource};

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
            Some(live) if operator::is_provider(live) => {
                add_operated_controllers(run, &mut status, live).await?;
            }
            _ => {}
        }
        anyhow::Ok(status)
    });
    let mut statuses = try_join_all(grown).await?;
    let waits = run.step.waits.iter();
    for awaited in try_join_all(waits.map(|wait| judge_wait(run, client, wait))).await? {
        match statuses
            .iter_mut()
            .find(|status| status.id == awaited.id && status.drift != Drift::Extra)
        {
            // A goal of the step's own is the sign that the object's status lacked.
            Some(status) if status.health == Health::Unknown => {
                (status.health, status.reason) = (awaited.health, awaited.reason);
            }
            Some(status) => status.worsen(awaited.health, awaited.reason),
            None => statuses.push(awaited),
        }
    }
    if run.script.purpose == Purpose::Status {
        add_absent_outputs(run, client, &mut statuses).await?;
    } else {
        event::emit(&Event::Inspected(&statuses));
        check_ready(&statuses)?;
    }
    Ok(statuses)
}

/// In an action, such an output fails its step.
async fn add_absent_outputs(
    run: &StepRun<'_>,
    client: &Client,
    statuses: &mut Vec<ObjectStatus>,
) -> Result<()> {
    for output in &run.step.outputs {
        if let OutputSource::Object(field) = &output.source
            && let Err(absent) = find(run, client, &field.object).await?
            && !is_in_default_namespace(client, &field.object).await?
            && !statuses.iter().any(|status| status.id == absent.id)
        {
            statuses.push(*absent);
        }
    }
    Ok(())
}

/// An output that names no namespace falls back to the kubeconfig's.
async fn is_in_default_namespace(client: &Client, wanted: &NamedObject) -> Result<bool> {
    let (None, Some(resource)) = (
        &wanted.namespace,
        client.resource_named(&wanted.resource_type).await?,
    ) else {
        return Ok(false);
    };
    Ok(client
        .get(&resource, &client.context.namespace, &wanted.name)
        .await?
        .is_some())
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
        add_part(status, part.clone());
    }
}

/// The operator's word that a provider is ready may be from before its controllers rolled.
async fn add_operated_controllers(
    run: &StepRun<'_>,
    status: &mut ObjectStatus,
    provider: &Value,
) -> Result<()> {
    let version = provider["status"]["installedVersion"].as_str();
    status.summary = version.map(Into::into);
    let Some(controllers) = operator::controllers_of(run.view.connected()?, provider).await? else {
        status.worsen(Health::Waiting, Some("it has no controller".into()));
        return Ok(());
    };
    for (handle, live) in controllers {
        let readiness = engine::readiness_of(run.view, &handle, &live).await?;
        add_part(status, engine::status_of(&live, readiness));
    }
    Ok(())
}

fn add_part(status: &mut ObjectStatus, part: ObjectStatus) {
    let reason = format!("{} is not ready", part.id);
    status.worsen(part.health.min(Health::Failed), Some(reason));
    status.parts.push(part);
}

async fn judge_wait(run: &StepRun<'_>, client: &Client, wait: &ObjectWait) -> Result<ObjectStatus> {
    let (object, live) = match find(run, client, &wait.object).await? {
        Ok(found) => found,
        Err(absent) => return Ok(*absent),
    };
    let readiness = wait_for::judge(run, &wait.goal, &object, &live).await?;
    Ok(engine::status_of(&live, readiness))
}

/// The object, or its status if it does not exist. No run would create it, so that is no drift.
async fn find(
    run: &StepRun<'_>,
    client: &Client,
    wanted: &NamedObject,
) -> Result<Result<(ObjectRef, Value), Box<ObjectStatus>>> {
    let absent = |api_version: &str, id| {
        Ok(Err(Box::new(ObjectStatus {
            drift: Drift::None,
            ..ObjectStatus::missing(api_version, id)
        })))
    };
    let namespace = wanted.namespace.as_deref().unwrap_or(run.namespace);
    let object = match run.find_applied(wanted) {
        Some(applied) => applied.clone(),
        None => match client.resource_named(&wanted.resource_type).await? {
            Some(resource) => ObjectRef::new(resource, namespace, &wanted.name),
            None => {
                return absent(
                    "",
                    ObjectId::new("", &wanted.resource_type, namespace, &wanted.name),
                );
            }
        },
    };
    match object.read(client).await? {
        Some(live) => Ok(Ok((object, live))),
        None => absent(&object.resource.api_version, object.id),
    }
}

//! A step's `waitFor`.

use std::collections::BTreeSet;
use std::ops::ControlFlow;
use std::time::Duration;

use anyhow::{Result, bail};
use futures::future::try_join_all;
use serde_json::Value;

use super::class_roll;
use super::json_path::{self, Printed};
use super::run::StepRun;
use crate::capi::{is_cluster_api_group, lifecycle};
use crate::client::{ApiResource, Client, ObjectRef, Writer};
use crate::engine::{self, READINESS_TIMEOUT, Readiness, condition_verdict};
use crate::error::Problem;
use crate::event::{self, Activity};
use crate::kubectl::Kubectl;
use crate::porter::{Goal, NamedObject, ObjectWait};
use crate::retry;
use crate::settings::Timeout;

const DISCOVERY_INTERVAL: Duration = Duration::from_secs(2);

pub async fn wait(run: &StepRun<'_>, client: &Writer, manifests: Vec<ObjectRef>) -> Result<()> {
    let step = run.step;
    if !step.waits_for_ready && step.waits.is_empty() {
        return Ok(());
    }
    let named = step
        .waits
        .iter()
        .map(|wait| wait_for_one(run, client, wait));
    let (of_all, of_named) =
        futures::try_join!(wait_for_all(run, client, manifests), try_join_all(named))?;
    if of_all + of_named.iter().sum::<usize>() == 0 {
        event::note("all that was waited for is ready");
    } else {
        event::note("nothing is left to wait for");
    }
    Ok(())
}

/// A preview waits for nothing, but later steps may count on the CRDs that the run would have waited for.
pub fn preview(run: &StepRun<'_>) {
    let crds = ApiResource {
        short_names: vec!["crd".into(), "crds".into()],
        ..ApiResource::crds()
    };
    for ObjectWait { object, .. } in &run.step.waits {
        if crds.answers_to(&object.resource_type) {
            run.view.planned.note_awaited_crd(&object.name);
        }
    }
}

/// Gives the number of objects whose readiness is unknown, as does [`wait_for_one`].
async fn wait_for_all(
    run: &StepRun<'_>,
    client: &Writer,
    manifests: Vec<ObjectRef>,
) -> Result<usize> {
    if !run.step.waits_for_ready {
        return Ok(0);
    }
    let timeout = run.step.options.timeout;
    let for_machines = timeout.unwrap_or(lifecycle::TIMEOUT);
    let (slow, others) = manifests
        .into_iter()
        .partition(|object| is_cluster_api_group(&object.id.group));
    let clusters = async {
        let mut ids = BTreeSet::from_iter(run.applied_clusters());
        ids.extend(Box::pin(class_roll::await_start(run, client, for_machines)).await?);
        let waits = ids
            .iter()
            .map(|id| lifecycle::wait_ready(client, id, run.view.ready_when, for_machines));
        try_join_all(waits).await
    };
    let (of_others, of_slow, _) = futures::try_join!(
        engine::wait_ready(run.view, others, timeout.unwrap_or(READINESS_TIMEOUT)),
        engine::wait_ready(run.view, slow, for_machines),
        clusters,
    )?;
    Ok(of_others + of_slow)
}

async fn wait_for_one(run: &StepRun<'_>, client: &Client, wait: &ObjectWait) -> Result<usize> {
    let timeout = run.step.options.timeout.unwrap_or(READINESS_TIMEOUT);
    let objects = vec![locate(run, client, &wait.object, timeout).await?];
    let goal = match &wait.goal {
        Goal::Ready => return engine::wait_ready(run.view, objects, timeout).await,
        Goal::Condition { name, status } => format!("{name}={status}"),
        Goal::JsonPath { .. } => "ready".into(),
    };
    let judge = async |object: &ObjectRef, live: Option<&Value>| match live {
        Some(live) => judge(run, &wait.goal, object, live).await,
        None => Ok(Readiness::Waiting("it does not exist".into())),
    };
    engine::wait_until(client, objects, &goal, timeout, judge).await?;
    Ok(0)
}

pub async fn judge(
    run: &StepRun<'_>,
    goal: &Goal,
    object: &ObjectRef,
    live: &Value,
) -> Result<Readiness> {
    match goal {
        Goal::Ready => engine::readiness_of(run.view, object, live).await,
        Goal::Condition { name, status } => Ok(condition_verdict(live, name, status)),
        Goal::JsonPath { template, value } => {
            let kubectl = Kubectl::at(run.view.connected()?.kubectl_path());
            let printed = json_path::evaluate(&kubectl, live, template).await?;
            Ok(judge_printed(printed, template, value.as_deref()))
        }
    }
}

/// The value itself is never shown: it may be a Secret's.
fn judge_printed(printed: Printed, template: &str, wanted: Option<&str>) -> Readiness {
    match (printed, wanted) {
        (Printed::Absent(reason) | Printed::NotFound(reason), _) => Readiness::Waiting(reason),
        (Printed::Bytes(found), Some(wanted)) if found == wanted.as_bytes() => Readiness::Ready,
        (Printed::Bytes(found), _) if found.is_empty() => {
            Readiness::Waiting(format!("`{template}` is empty"))
        }
        (Printed::Bytes(_), Some(_)) => {
            Readiness::Waiting(format!("`{template}` has another value"))
        }
        (Printed::Bytes(_), None) => Readiness::Ready,
    }
}

/// Waits for the type to be served too, since an operator may install it.
async fn locate(
    run: &StepRun<'_>,
    client: &Client,
    wanted: &NamedObject,
    timeout: Timeout,
) -> Result<ObjectRef> {
    if let Some(applied) = run.find_applied(wanted) {
        return Ok(applied.clone());
    }
    let NamedObject {
        resource_type,
        name,
        namespace,
    } = wanted;
    let _activity = Activity::start(format_args!(
        "waiting for the cluster to serve the type `{resource_type}`"
    ));
    let check = async || {
        let resource = client.resource_named(resource_type).await?;
        if resource.is_none() {
            client.forget_discovery();
        }
        Ok(resource.map_or(ControlFlow::Continue(()), ControlFlow::Break))
    };
    let pauses = retry::backoff(DISCOVERY_INTERVAL, DISCOVERY_INTERVAL);
    let Ok(resource) = retry::poll_until(timeout.start(), pauses, check).await? else {
        let message =
            format!("timed out after {timeout}: the cluster has no type `{resource_type}`");
        bail!(Problem::new(message).hint("check its spelling in `waitFor`"));
    };
    Ok(ObjectRef::new(
        resource,
        namespace.as_deref().unwrap_or(run.namespace),
        name,
    ))
}

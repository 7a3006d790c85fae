//! A step's `waitFor`.

use std::time::Duration;

use anyhow::{Result, bail};
use futures::future::try_join_all;
use serde_json::Value;

use super::Run;
use super::clusters::Clusters;
use super::json_path::{self, Printed};
use super::manifests::Manifests;
use crate::capi::{is_cluster_api_group, lifecycle};
use crate::client::Client;
use crate::client::ObjectRef;
use crate::engine::{READINESS_TIMEOUT, Readiness, condition_verdict};
use crate::error::Problem;
use crate::event::{self, Activity};
use crate::porter::WaitTarget;
use crate::settings::{Timeout, given};

const DISCOVERY_INTERVAL: Duration = Duration::from_secs(2);

/// `applied` is everything that the step applied.
pub async fn wait(
    run: &Run<'_>,
    manifests: &Manifests,
    clusters: &Clusters,
    applied: &[ObjectRef],
) -> Result<()> {
    let Some(cluster) = run.client().filter(|_| run.step.wait_for.is_some()) else {
        return Ok(());
    };
    let timeout = run.step.timeout.unwrap_or(READINESS_TIMEOUT);
    let everything = async {
        if run.step.waits_for_ready() {
            let (slow, others) = manifests
                .handles()
                .into_iter()
                .partition(|handle| is_cluster_api_group(&handle.id.group));
            let slow = run
                .engine
                .wait_ready(slow, run.step.timeout.unwrap_or(lifecycle::TIMEOUT));
            futures::try_join!(
                run.engine.wait_ready(others, timeout),
                slow,
                clusters.wait_ready(run)
            )?;
        }
        anyhow::Ok(())
    };
    let targets = run
        .step
        .wait_targets()
        .into_iter()
        .map(|target| wait_for_one(run, cluster, target, applied, timeout));
    futures::try_join!(everything, try_join_all(targets))?;
    event::note("all that was waited for is ready");
    Ok(())
}

/// The object that the step applied under this type and name, in `namespace` if one is given. Among namesakes, the
/// one in the step's namespace.
pub fn find_applied<'a>(
    run: &Run,
    applied: &'a [ObjectRef],
    resource_type: &str,
    name: &str,
    namespace: Option<&str>,
) -> Option<&'a ObjectRef> {
    let namesakes = applied.iter().filter(|handle| {
        let is_there = namespace.is_none_or(|namespace| {
            !handle.resource.namespaced || handle.id.namespace == namespace
        });
        handle.id.name == name && handle.resource.answers_to(resource_type) && is_there
    });
    namesakes.min_by_key(|handle| handle.id.namespace != run.namespace())
}

async fn wait_for_one(
    run: &Run<'_>,
    cluster: &Client,
    target: &WaitTarget,
    applied: &[ObjectRef],
    timeout: Timeout,
) -> Result<()> {
    let handles = vec![locate(run, cluster, target, applied, timeout).await?];
    let absent = || Readiness::Waiting("it does not exist".into());
    if let Some(condition) = given(&target.condition) {
        let (name, status) = condition
            .split_once('=')
            .unwrap_or((condition, given(&target.value).unwrap_or("True")));
        let judge = async |_: &ObjectRef, live: Option<&Value>| {
            Ok(live.map_or_else(absent, |live| condition_verdict(live, name, status)))
        };
        return run
            .engine
            .wait_until(handles, &format!("{name}={status}"), timeout, judge)
            .await;
    }
    let Some(template) = given(&target.json_path) else {
        return run.engine.wait_ready(handles, timeout).await;
    };
    let judge = async |_: &ObjectRef, live: Option<&Value>| {
        let Some(live) = live else {
            return Ok(absent());
        };
        // The value itself is never shown: it may be a Secret's.
        Ok(
            match (
                json_path::evaluate(&cluster.kubectl, live, template).await?,
                &target.value,
            ) {
                (Printed::Absent(reason) | Printed::NotFound(reason), _) => {
                    Readiness::Waiting(reason)
                }
                (Printed::Bytes(found), Some(wanted)) if found == wanted.as_bytes() => {
                    Readiness::Ready
                }
                (Printed::Bytes(found), _) if found.is_empty() => {
                    Readiness::Waiting(format!("`{template}` is empty"))
                }
                (Printed::Bytes(_), Some(_)) => {
                    Readiness::Waiting(format!("`{template}` has another value"))
                }
                (Printed::Bytes(_), None) => Readiness::Ready,
            },
        )
    };
    run.engine
        .wait_until(handles, "ready", timeout, judge)
        .await
}

/// Waits for the type to be served too, since an operator may install it.
async fn locate(
    run: &Run<'_>,
    cluster: &Client,
    target: &WaitTarget,
    applied: &[ObjectRef],
    timeout: Timeout,
) -> Result<ObjectRef> {
    let (resource_type, name) = target.resource.split_once('/').unwrap_or_default();
    if let Some(handle) = find_applied(run, applied, resource_type, name, given(&target.namespace))
    {
        return Ok(handle.clone());
    }
    let deadline = timeout.start();
    let _activity = Activity::start(format_args!(
        "waiting for the cluster to serve the type `{resource_type}`"
    ));
    loop {
        if let Some(resource) = cluster.resource_named(resource_type).await? {
            return Ok(ObjectRef::new(
                resource,
                given(&target.namespace).unwrap_or(run.namespace()),
                name,
            ));
        }
        if !deadline.pause(DISCOVERY_INTERVAL).await {
            bail!(
                Problem::new(format!(
                    "timed out after {timeout}: the cluster has no type `{resource_type}`"
                ))
                .hint("check its spelling in `waitFor`")
            );
        }
        cluster.forget_discovery();
    }
}

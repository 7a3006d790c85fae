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
use crate::cluster::Cluster;
use crate::console::{self, Activity};
use crate::engine::{Handle, READINESS_TIMEOUT, Verdict, condition_verdict};
use crate::porter::WaitTarget;
use crate::settings::{Timeout, given};

const DISCOVERY_INTERVAL: Duration = Duration::from_secs(2);

/// `applied` is everything that the step applied.
pub async fn wait(run: &Run<'_>, manifests: &Manifests, clusters: &Clusters, applied: &[Handle]) -> Result<()> {
    let Some(cluster) = run.cluster().filter(|_| run.step.wait_for.is_some()) else { return Ok(()) };
    let timeout = run.step.timeout.unwrap_or(READINESS_TIMEOUT);
    let everything = async {
        if run.step.waits_for_ready() {
            let (slow, others) =
                manifests.handles().into_iter().partition(|handle| is_cluster_api_group(&handle.id.group));
            let slow = run.engine.wait_ready(slow, run.step.timeout.unwrap_or(lifecycle::TIMEOUT));
            futures::try_join!(run.engine.wait_ready(others, timeout), slow, clusters.wait_ready(run))?;
        }
        anyhow::Ok(())
    };
    let targets =
        run.step.wait_targets().into_iter().map(|target| wait_for_one(run, cluster, target, applied, timeout));
    futures::try_join!(everything, try_join_all(targets))?;
    console::info("all that was waited for is ready");
    Ok(())
}

/// The object that the step applied under this type and name, in `namespace` if one is given. Among namesakes, the
/// one in the step's namespace.
pub fn find_applied<'a>(
    run: &Run,
    applied: &'a [Handle],
    resource_type: &str,
    name: &str,
    namespace: Option<&str>,
) -> Option<&'a Handle> {
    let namesakes = applied.iter().filter(|handle| {
        let is_there =
            namespace.is_none_or(|namespace| !handle.resource.namespaced || handle.id.namespace == namespace);
        handle.id.name == name && handle.resource.answers_to(resource_type) && is_there
    });
    namesakes.min_by_key(|handle| handle.id.namespace != run.namespace())
}

async fn wait_for_one(
    run: &Run<'_>,
    cluster: &Cluster,
    target: &WaitTarget,
    applied: &[Handle],
    timeout: Timeout,
) -> Result<()> {
    let handles = vec![locate(run, cluster, target, applied, timeout).await?];
    let absent = || Verdict::Waiting("it does not exist".into());
    if let Some(condition) = given(&target.condition) {
        let (name, status) = condition.split_once('=').unwrap_or((condition, given(&target.value).unwrap_or("True")));
        let judge = async |_: &Handle, live: Option<&Value>| {
            Ok(live.map_or_else(absent, |live| condition_verdict(live, name, status)))
        };
        return run.engine.wait_until(handles, &format!("{name}={status}"), timeout, judge).await;
    }
    let Some(template) = given(&target.json_path) else { return run.engine.wait_ready(handles, timeout).await };
    let judge = async |_: &Handle, live: Option<&Value>| {
        let Some(live) = live else { return Ok(absent()) };
        // The value itself is never shown: it may be a Secret's.
        Ok(match (json_path::evaluate(&cluster.kubectl, live, template).await?, &target.value) {
            (Printed::Absent(reason) | Printed::NotFound(reason), _) => Verdict::Waiting(reason),
            (Printed::Bytes(found), Some(wanted)) if found == wanted.as_bytes() => Verdict::Ready,
            (Printed::Bytes(found), _) if found.is_empty() => Verdict::Waiting(format!("`{template}` is empty")),
            (Printed::Bytes(_), Some(_)) => Verdict::Waiting(format!("`{template}` has another value")),
            (Printed::Bytes(_), None) => Verdict::Ready,
        })
    };
    run.engine.wait_until(handles, "ready", timeout, judge).await
}

/// Waits for the type to be served too, since an operator may install it.
async fn locate(
    run: &Run<'_>,
    cluster: &Cluster,
    target: &WaitTarget,
    applied: &[Handle],
    timeout: Timeout,
) -> Result<Handle> {
    let (resource_type, name) = target.resource.split_once('/').unwrap_or_default();
    if let Some(handle) = find_applied(run, applied, resource_type, name, given(&target.namespace)) {
        return Ok(handle.clone());
    }
    let deadline = timeout.start();
    let _activity = Activity::start(format_args!("waiting for the cluster to serve the type `{resource_type}`"));
    loop {
        if let Some(resource) = cluster.resource_named(resource_type).await? {
            return Ok(Handle::new(resource, given(&target.namespace).unwrap_or(run.namespace()), name));
        }
        if !deadline.pause(DISCOVERY_INTERVAL).await {
            bail!(
                "timed out after {timeout}: the cluster has no type `{resource_type}`\nhint: check its spelling in `waitFor`"
            );
        }
        cluster.forget_discovery();
    }
}

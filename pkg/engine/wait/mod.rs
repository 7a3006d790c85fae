//! Waiting for objects: until they are ready, gone, or whatever a caller judges.

mod explain;

use std::cell::RefCell;
use std::collections::BTreeMap;

use anyhow::{Result, bail};
use futures::future::{join_all, try_join_all};
use serde_json::Value;

use super::readiness::{self, Readiness};
use super::view::ClusterView;
use crate::client::{ApiResource, Client, ObjectRef, read_states};
use crate::error::Problem;
use crate::event::{self, Activity};
use crate::object::{Crd, Fields, ObjectId, builtin};
use crate::settings::Timeout;
use crate::words::counted;
use explain::{explain, what_holds};

const MOST_EXPLAINED: usize = 20;

pub async fn wait_ready(
    view: ClusterView<'_>,
    handles: Vec<ObjectRef>,
    timeout: Timeout,
) -> Result<()> {
    let judge = async |handle: &ObjectRef, live: Option<&Value>| match live {
        Some(live) => readiness_of(view, handle, live).await,
        None if has_expired(view, &handle.id) => {
            event::warn(format_args!(
                "{} finished and was removed before its result could be read",
                handle.id.qualified()
            ));
            Ok(Readiness::Ready)
        }
        None => Ok(Readiness::Waiting("it does not exist".into())),
    };
    wait_until(view.connected()?, handles, "ready", timeout, judge).await
}

/// Each handle comes with the uid of the object that is to go, since a namesake may follow it.
pub async fn wait_gone(
    client: &Client,
    objects: Vec<(ObjectRef, String)>,
    timeout: Option<Timeout>,
) -> Result<()> {
    let uids: BTreeMap<ObjectId, String> = objects
        .iter()
        .map(|(handle, uid)| (handle.id.clone(), uid.clone()))
        .collect();
    let judge = async |handle: &ObjectRef, live: Option<&Value>| {
        let live = live.filter(|live| uids.get(&handle.id).is_some_and(|uid| uid == live.uid()));
        Ok(live.map_or(Readiness::Ready, |live| {
            Readiness::Waiting(what_holds(live))
        }))
    };
    let handles = objects.iter().map(|(handle, _)| handle.clone()).collect();
    wait_until(
        client,
        handles,
        "gone",
        timeout.unwrap_or(Timeout::NONE),
        judge,
    )
    .await
}

/// Waits until `judge` has found each object ready once, and fails as soon as it finds one failed. `goal`
/// completes "waiting to be …".
pub async fn wait_until(
    client: &Client,
    handles: Vec<ObjectRef>,
    goal: &str,
    timeout: Timeout,
    judge: impl AsyncFn(&ObjectRef, Option<&Value>) -> Result<Readiness>,
) -> Result<()> {
    if handles.is_empty() {
        return Ok(());
    }
    let deadline = timeout.start();
    let activity = Activity::start(format_args!(
        "waiting for {} to be {goal}",
        counted(handles.len(), "object")
    ))
    .counting(handles.len());
    let pending: RefCell<BTreeMap<&ObjectId, String>> = RefCell::new(
        handles
            .iter()
            .map(|handle| (&handle.id, "it could not be read".to_owned()))
            .collect(),
    );
    let consider = async |handle: &ObjectRef, live: Option<&Value>| {
        let verdict = judge(handle, live).await?;
        if let Readiness::Failed(reason) = &verdict {
            bail!(
                "{}",
                explain(client, handle, &format!("will not be {goal}: {reason}")).await
            );
        }
        let mut pending = pending.borrow_mut();
        match (verdict, pending.get_mut(&handle.id)) {
            (Readiness::Waiting(reason), Some(slot)) => *slot = reason,
            (_, Some(_)) => {
                pending.remove(&handle.id);
                activity.advance(1);
            }
            (_, None) => {}
        }
        if let Some((id, reason)) = pending.first_key_value() {
            let others = if pending.len() > 1 {
                format!(", and for {} more", pending.len() - 1)
            } else {
                String::new()
            };
            activity.update(format_args!(
                "waiting for {} to be {goal} ({reason}){others}",
                id.qualified()
            ));
        }
        Ok(!pending.contains_key(&handle.id))
    };
    let work = async {
        // Most objects need no watch, and a watch starts by listing their whole kind.
        let states = read_states(client, handles.iter()).await;
        let known = handles
            .iter()
            .filter_map(|handle| Some((handle, states.get(&handle.id)?.as_ref())));
        try_join_all(known.map(|(handle, live)| consider(handle, live))).await?;
        drop(states);
        let mut groups: BTreeMap<(&ApiResource, &str, &str), BTreeMap<String, &ObjectRef>> =
            BTreeMap::new();
        for handle in handles
            .iter()
            .filter(|handle| pending.borrow().contains_key(&handle.id))
        {
            let alone = if handle.id.kind == ApiResource::crds().kind {
                &handle.id.name
            } else {
                ""
            };
            groups
                .entry((&handle.resource, &handle.id.namespace, alone))
                .or_default()
                .insert(handle.id.name.clone(), handle);
        }
        try_join_all(
            groups
                .iter()
                .map(async |((resource, namespace, _), group)| {
                    let mut watch =
                        client.watch(resource, namespace, group.keys().cloned().collect());
                    while let Some((name, live)) = watch.next().await? {
                        if let Some(handle) = group.get(&name)
                            && consider(handle, live.as_ref()).await?
                        {
                            watch.forget(&name);
                        }
                    }
                    anyhow::Ok(())
                }),
        )
        .await
    };
    if let Some(result) = deadline.within(work).await {
        return result.map(drop);
    }
    let pending = pending.take();
    let late = handles.iter().filter_map(|handle| {
        Some((
            handle,
            format!("is not {goal}: {}", pending.get(&handle.id)?),
        ))
    });
    let mut lines = join_all(
        late.take(MOST_EXPLAINED)
            .map(async |(handle, state)| explain(client, handle, &state).await),
    )
    .await;
    lines.extend(
        (pending.len() > MOST_EXPLAINED)
            .then(|| format!("and {} more", pending.len() - MOST_EXPLAINED)),
    );
    bail!(
        Problem::new(format!(
            "timed out after {timeout}:\n  {}",
            lines.join("\n  ")
        ))
        .hint("`timeout` sets how long to wait")
    )
}

/// The rules for one object, and the two that need a second one.
pub async fn readiness_of(
    view: ClusterView<'_>,
    handle: &ObjectRef,
    live: &Value,
) -> Result<Readiness> {
    let client = view.connected()?;
    if let Some(verdict) = view.rules.readiness(live) {
        return Ok(verdict);
    }
    let has_no_status = live["status"]
        .as_object()
        .is_none_or(|status| status.is_empty());
    Ok(match readiness::verdict(live) {
        Readiness::Waiting(_) if is_idle_claim(client, live).await => Readiness::Ready,
        Readiness::Ready | Readiness::Unknown
            if has_no_status && reports_readiness(client, &handle.resource).await =>
        {
            Readiness::Waiting("its controller has written no status yet".into())
        }
        verdict => verdict,
    })
}

/// A claim that binds only once a pod uses it. That pod's own readiness covers the binding.
async fn is_idle_claim(client: &Client, live: &Value) -> bool {
    if !live.is("", "PersistentVolumeClaim") || live.is_terminating() {
        return false;
    }
    let classes = ApiResource::new("storage.k8s.io/v1", "StorageClass", "storageclasses", false);
    let class = client
        .get(&classes, "", live.text("/spec/storageClassName"))
        .await;
    class.is_ok_and(|class| {
        class.is_some_and(|class| class["volumeBindingMode"] == "WaitForFirstConsumer")
    })
}

/// Whether a Job that this step applied is old enough for `ttlSecondsAfterFinished` to have removed it.
fn has_expired(view: ClusterView<'_>, id: &ObjectId) -> bool {
    let is_old_enough = |job: &Value| {
        let created = humantime::parse_rfc3339(job.text("/metadata/creationTimestamp")).ok();
        let age = created.map(|time| time.elapsed().unwrap_or_default().as_secs());
        job["spec"]["ttlSecondsAfterFinished"]
            .as_u64()
            .zip(age)
            .is_some_and(|(lifetime, age)| lifetime <= age)
    };
    id.kind == "Job"
        && view
            .journal
            .changes()
            .iter()
            .any(|change| change.id == *id && is_old_enough(&change.object))
}

/// Whether a custom kind's status is meant to tell readiness, so that having none means "not yet".
async fn reports_readiness(client: &Client, resource: &ApiResource) -> bool {
    if !resource.has_status || builtin::is_group(resource.group()) {
        return false;
    }
    let Ok(Some(crd)) = client
        .get(
            &ApiResource::crds(),
            "",
            &format!("{}.{}", resource.plural, resource.group()),
        )
        .await
    else {
        return true;
    };
    let version = Crd::new(&crd).version(resource.version());
    let fields =
        version.and_then(|version| version.schema?.pointer("/properties/status/properties"));
    fields.is_none_or(|fields| {
        ["conditions", "observedGeneration", "ready", "phase"]
            .iter()
            .any(|field| fields.get(field).is_some())
    })
}

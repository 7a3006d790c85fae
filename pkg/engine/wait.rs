//! Waiting for objects: until they are ready, gone, or whatever a caller judges.

use std::cell::RefCell;
use std::collections::BTreeMap;

use anyhow::{Result, bail};
use futures::future::{join_all, try_join_all};
use serde_json::Value;

use super::Engine;
use super::readiness::{self, Readiness};
use crate::client::ObjectRef;
use crate::client::read_states;
use crate::client::{ApiResource, Client, Request};
use crate::error::Problem;
use crate::event::{self, Activity};
use crate::object::builtin;
use crate::object::{Fields, ObjectId, Selector};
use crate::settings::Timeout;
use crate::words::counted;

const MOST_EXPLAINED: usize = 20;
const RECENT_EVENTS: usize = 3;
/// Looking for events must not hold up the error for long.
const EXPLAINING: Timeout = Timeout::seconds(5);

impl Engine<'_> {
    pub async fn wait_ready(&self, handles: Vec<ObjectRef>, timeout: Timeout) -> Result<()> {
        let judge = async |handle: &ObjectRef, live: Option<&Value>| match live {
            Some(live) => self.judge_readiness(handle, live).await,
            None if self.has_expired(&handle.id) => {
                event::warn(format_args!(
                    "{} finished and was removed before its result could be read",
                    handle.id.qualified()
                ));
                Ok(Readiness::Ready)
            }
            None => Ok(Readiness::Waiting("it does not exist".into())),
        };
        self.wait_until(handles, "ready", timeout, judge).await
    }

    /// Each handle comes with the uid of the object that is to go, since a namesake may follow it.
    pub async fn wait_gone(&self, objects: Vec<(ObjectRef, String)>) -> Result<()> {
        let uids: BTreeMap<ObjectId, String> = objects
            .iter()
            .map(|(handle, uid)| (handle.id.clone(), uid.clone()))
            .collect();
        let judge = async |handle: &ObjectRef, live: Option<&Value>| {
            let live =
                live.filter(|live| uids.get(&handle.id).is_some_and(|uid| uid == live.uid()));
            Ok(live.map_or(Readiness::Ready, |live| {
                Readiness::Waiting(what_holds(live))
            }))
        };
        let handles = objects.iter().map(|(handle, _)| handle.clone()).collect();
        self.wait_until(
            handles,
            "gone",
            self.options.timeout.unwrap_or(Timeout::NONE),
            judge,
        )
        .await
    }

    /// Waits until `judge` has found each object ready once, and fails as soon as it finds one failed. `goal`
    /// completes "waiting to be …". A dry run waits for nothing.
    pub async fn wait_until(
        &self,
        handles: Vec<ObjectRef>,
        goal: &str,
        timeout: Timeout,
        judge: impl AsyncFn(&ObjectRef, Option<&Value>) -> Result<Readiness>,
    ) -> Result<()> {
        if handles.is_empty() || self.options.dry_run {
            return Ok(());
        }
        let client = self.connected()?;
        let deadline = timeout.start();
        let activity = Activity::start(format_args!(
            "waiting for {} to be {goal}",
            counted(handles.len(), "object")
        ));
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
                _ => _ = pending.remove(&handle.id),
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
    async fn judge_readiness(&self, handle: &ObjectRef, live: &Value) -> Result<Readiness> {
        let client = self.connected()?;
        if let Some(verdict) = self.rules.readiness(live) {
            return Ok(verdict);
        }
        let has_no_status = live["status"]
            .as_object()
            .is_none_or(|status| status.is_empty());
        Ok(match readiness::verdict(live) {
            Readiness::Waiting(_) if self.is_idle_claim(client, live).await => Readiness::Ready,
            Readiness::Ready
                if has_no_status && reports_readiness(client, &handle.resource).await =>
            {
                Readiness::Waiting("its controller has written no status yet".into())
            }
            verdict => verdict,
        })
    }

    /// A claim that binds only once a pod uses it. That pod's own readiness covers the binding.
    async fn is_idle_claim(&self, client: &Client, live: &Value) -> bool {
        if !live.is("", "PersistentVolumeClaim") || live.is_terminating() {
            return false;
        }
        let classes =
            ApiResource::new("storage.k8s.io/v1", "StorageClass", "storageclasses", false);
        let class = client
            .get(&classes, "", live.text("/spec/storageClassName"))
            .await;
        class.is_ok_and(|class| {
            class.is_some_and(|class| class["volumeBindingMode"] == "WaitForFirstConsumer")
        })
    }

    /// Whether a Job that this step applied is old enough for `ttlSecondsAfterFinished` to have removed it.
    fn has_expired(&self, id: &ObjectId) -> bool {
        let is_old_enough = |job: &Value| {
            let created = humantime::parse_rfc3339(job.text("/metadata/creationTimestamp")).ok();
            let age = created.map(|time| time.elapsed().unwrap_or_default().as_secs());
            job["spec"]["ttlSecondsAfterFinished"]
                .as_u64()
                .zip(age)
                .is_some_and(|(lifetime, age)| lifetime <= age)
        };
        id.kind == "Job"
            && self
                .journal
                .changes()
                .iter()
                .any(|change| change.id == *id && is_old_enough(&change.object))
    }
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
    let version = crd
        .items("/spec/versions")
        .iter()
        .find(|version| version["name"] == resource.version());
    let fields = version.and_then(|version| {
        version.pointer("/schema/openAPIV3Schema/properties/status/properties")
    });
    fields.is_none_or(|fields| {
        ["conditions", "observedGeneration", "ready", "phase"]
            .iter()
            .any(|field| fields.get(field).is_some())
    })
}

fn what_holds(live: &Value) -> String {
    let finalizers = live
        .items("/metadata/finalizers")
        .iter()
        .map(|name| format!("finalizer {}", name.text("")));
    let remaining = live
        .condition("NamespaceContentRemaining")
        .filter(|found| found["status"] == "True");
    let holds: Vec<String> = finalizers
        .chain(remaining.map(|found| found.text("/message").to_owned()))
        .collect();
    if holds.is_empty() {
        "it is being deleted".into()
    } else {
        holds.join(", ")
    }
}

/// The object's state, with its recent events and a pod that is stuck, as far as they may be read.
async fn explain(client: &Client, handle: &ObjectRef, state: &str) -> String {
    let id = &handle.id;
    let events = async {
        let path = ApiResource::new("v1", "Event", "events", true).collection_path(&id.namespace);
        let about = format!(
            "involvedObject.kind={},involvedObject.name={}",
            id.kind, id.name
        );
        let list = client
            .send_once(&Request::get(path).param("fieldSelector", about))
            .await
            .unwrap_or_default();
        let mut events: Vec<&Value> = list.items("/items").iter().collect();
        events.sort_by_key(|event| {
            event
                .text("/lastTimestamp")
                .max(event.text("/metadata/creationTimestamp"))
        });
        let recent = events
            .iter()
            .skip(events.len().saturating_sub(RECENT_EVENTS));
        recent
            .map(|event| {
                format!(
                    "\n    event {}: {}",
                    event.text("/reason"),
                    event.text("/message")
                )
            })
            .collect::<String>()
    };
    let details = EXPLAINING
        .start()
        .within(async { futures::join!(events, stuck_pod(client, handle)) })
        .await;
    let (events, pod) = details.unwrap_or_default();
    format!(
        "{} {state}{}{events}",
        id.qualified(),
        pod.unwrap_or_default()
    )
}

async fn stuck_pod(client: &Client, handle: &ObjectRef) -> Option<String> {
    const MOST_PODS: usize = 500;
    let workload = handle
        .read(client)
        .await
        .ok()?
        .filter(|live| ["apps", "batch"].contains(&live.group()))?;
    let selector = Selector::from_label_selector(workload.pointer("/spec/selector")?).ok()?;
    let path = ApiResource::new("v1", "Pod", "pods", true).collection_path(&handle.id.namespace);
    let list = client
        .send_once(&Request::get(path).param("limit", MOST_PODS))
        .await
        .ok()?;
    list.items("/items")
        .iter()
        .filter(|pod| selector.matches(pod))
        .find_map(|pod| match readiness::pod(pod) {
            Readiness::Ready => None,
            Readiness::Waiting(reason) | Readiness::Failed(reason) => {
                Some(format!("\n    pod/{}: {reason}", pod.name()))
            }
        })
}

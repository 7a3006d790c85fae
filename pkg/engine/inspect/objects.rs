//! Desired objects, held against the live ones.

use anyhow::Result;
use futures::future::try_join_all;
use serde_json::Value;

use super::comparer::Comparer;
use crate::client::{ObjectRef, States, read_all};
use crate::engine::apply::together::apply_together;
use crate::engine::item::{Item, Known};
use crate::engine::options::Options;
use crate::engine::readiness::Readiness;
use crate::engine::view::ClusterView;
use crate::engine::wait::readiness_of;
use crate::object::annotations::UpdatePolicy;
use crate::object::status::{Drift, Health, ObjectStatus};
use crate::object::{Action, Fields, mask};

/// An object's status, with the object itself if it exists.
pub struct Inspected {
    pub status: ObjectStatus,
    pub live: Option<Value>,
}

/// An object's status as far as its readiness tells.
pub fn status_of(live: &Value, readiness: Readiness) -> ObjectStatus {
    let (health, reason) = match readiness {
        Readiness::Ready => (Health::Ready, None),
        Readiness::Unknown => (Health::Unknown, None),
        Readiness::Waiting(reason) => (Health::Waiting, Some(reason)),
        Readiness::Failed(reason) => (Health::Failed, Some(reason)),
    };
    ObjectStatus {
        summary: summary(live),
        ..ObjectStatus::new(live, health, reason)
    }
}

/// Such as `2/3 ready, v1.33.1`.
fn summary(live: &Value) -> Option<String> {
    let first = |pointers: &[&str]| pointers.iter().find_map(|at| live.pointer(at)?.as_u64());
    let mut facts = Vec::new();
    if let Some(wanted) = first(&["/spec/replicas", "/status/desiredNumberScheduled"]) {
        let ready = first(&["/status/readyReplicas", "/status/numberReady"]).unwrap_or(0);
        facts.push(format!("{ready}/{wanted} ready"));
    } else if !live.is("", "Namespace") {
        facts.push(live.text("/status/phase").into());
    }
    facts.retain(|fact| !fact.is_empty());
    Some(facts.join(", ")).filter(|facts| !facts.is_empty())
}

pub async fn judge(view: ClusterView<'_>, handle: &ObjectRef, live: Value) -> Result<Inspected> {
    let readiness = readiness_of(view, handle, &live).await?;
    Ok(Inspected {
        status: status_of(&live, readiness),
        live: Some(live),
    })
}

fn missing(item: &Item) -> Inspected {
    let mut status = ObjectStatus::missing(item.object.api_version(), item.handle.id.clone());
    if item.known == Known::Guessed {
        status.reason = Some("the cluster does not serve its kind".into());
    } else if UpdatePolicy::Rerun.is_of(&item.object) {
        (status.health, status.drift) = (Health::Unknown, Drift::None);
        status.reason = Some("each run creates it anew".into());
    } else if item.object.is("batch", "Job")
        && item.object["spec"]["ttlSecondsAfterFinished"].is_number()
    {
        (status.health, status.drift) = (Health::Unknown, Drift::None);
        status.reason = Some("it is gone, as its TTL allows".into());
    }
    Inspected { status, live: None }
}

pub async fn compare(
    view: ClusterView<'_>,
    items: Vec<Item>,
    options: Options,
) -> Result<Vec<Inspected>> {
    let client = view.connected()?;
    let (unserved, items): (Vec<Item>, Vec<Item>) = items
        .into_iter()
        .partition(|item| item.known == Known::Guessed);
    let handles: Vec<ObjectRef> = items.iter().map(|item| item.handle.clone()).collect();
    let (mut present, mut absent) = (Vec::new(), Vec::from_iter(unserved.iter().map(missing)));
    let mut reruns = Vec::new();
    for (item, live) in items.iter().zip(read_all(client, &handles).await?) {
        match live {
            Some(live) if UpdatePolicy::Rerun.is_of(&item.object) => {
                reruns.push(judge(view, &item.handle, live));
            }
            Some(live) => {
                mask::learn(&live);
                present.push((item, live));
            }
            None => absent.push(missing(item)),
        }
    }
    let comparer = Comparer::new(view, client, options);
    let states: States = present
        .iter()
        .map(|(item, live)| (item.handle.id.clone(), Some(live.clone())))
        .collect();
    let compared: Vec<&Item> = present.iter().map(|(item, _)| *item).collect();
    let changes = apply_together(&comparer, &compared, states, || {}).await;
    let judged = present
        .into_iter()
        .zip(changes)
        .map(async |((item, live), change)| {
            let change = change.unwrap_or_else(|_| comparer.estimate(item, &live));
            let mut inspected = judge(view, &item.handle, live).await?;
            if change.action != Action::Unchanged {
                inspected.status.drift = Drift::Changed;
                inspected.status.diff = change.diff;
                inspected.status.verified = change.verified;
            }
            anyhow::Ok(inspected)
        });
    let mut all = try_join_all(judged).await?;
    all.extend(try_join_all(reruns).await?);
    all.extend(absent);
    Ok(all)
}

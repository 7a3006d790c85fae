//! The two usual waits: until ready, and until gone.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use serde_json::Value;

use super::explain::what_holds;
use super::judge::readiness_of;
use super::until::wait_until;
use crate::client::{Client, ObjectRef};
use crate::engine::readiness::Readiness;
use crate::engine::view::ClusterView;
use crate::error::Problem;
use crate::event;
use crate::object::{Fields, ObjectId};
use crate::settings::Timeout;

const MOST_NAMED: usize = 5;

/// Gives the number of objects whose readiness is unknown, and warns of them.
pub async fn wait_ready(
    view: ClusterView<'_>,
    handles: Vec<ObjectRef>,
    timeout: Timeout,
) -> Result<usize> {
    let unknown = RefCell::new(BTreeSet::new());
    let judge = async |handle: &ObjectRef, live: Option<&Value>| match live {
        Some(live) => {
            let verdict = readiness_of(view, handle, live).await?;
            if verdict == Readiness::Unknown {
                unknown.borrow_mut().insert(handle.id.qualified());
            }
            Ok(verdict)
        }
        None if has_expired(view, &handle.id) => {
            event::warn(format_args!(
                "{} finished and was removed before its result could be read",
                handle.id.qualified()
            ));
            Ok(Readiness::Ready)
        }
        None => Ok(Readiness::Waiting("it does not exist".into())),
    };
    wait_until(view.connected()?, handles, "ready", timeout, judge).await?;
    let unknown = unknown.take();
    if !unknown.is_empty() {
        event::warn(unknown_readiness(&unknown));
    }
    Ok(unknown.len())
}

fn unknown_readiness(names: &BTreeSet<String>) -> Problem {
    let mut named: Vec<String> = names.iter().take(MOST_NAMED).cloned().collect();
    if names.len() > MOST_NAMED {
        named.push(format!("and {} more", names.len() - MOST_NAMED));
    }
    let message = format!(
        "readiness is unknown, since the status gives no sign either way: {}",
        named.join(", ")
    );
    Problem::new(message).hint("`readyWhen` says when a kind is ready")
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

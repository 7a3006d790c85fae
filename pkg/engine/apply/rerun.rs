//! `update: rerun`: a Job or a Pod makes way for a new one, once it has ended.

use anyhow::Context;
use serde_json::Value;

use super::{attempt, replace};
use crate::client::{ApiError, Client, ObjectRef};
use crate::engine::interpreter::Interpreter;
use crate::engine::item::Item;
use crate::engine::options::READINESS_TIMEOUT;
use crate::engine::preview::Estimator;
use crate::engine::readiness::{Readiness, pod};
use crate::engine::wait;
use crate::error::Problem;
use crate::object::{Action, Change, Condition, Fields};

pub async fn rerun(run: &impl Interpreter, item: &Item, old: &Value) -> Result<Change, ApiError> {
    await_end(run, item, old).await?;
    let refusal = ApiError::refusal("it cannot be rerun");
    let replaced = replace::replace(run, item, old, refusal).await?;
    // The two objects differ in all that the server makes up for each, so the manifest is held against the old one.
    let estimator = Estimator {
        planned: run.view().planned,
        options: run.options(),
    };
    Ok(Change {
        action: Action::Rerun,
        diff: Change::between(Some(old), estimator.merged(item, Some(old))).diff,
        ..replaced
    })
}

async fn await_end(run: &impl Interpreter, item: &Item, old: &Value) -> Result<(), ApiError> {
    let judge = async |_: &ObjectRef, live: Option<&Value>| match live {
        Some(live) if live.uid() == old.uid() && is_running(run.client(), live).await => {
            Ok(Readiness::Waiting("an earlier run has not ended".into()))
        }
        _ => Ok(Readiness::Ready),
    };
    let timeout = run.options().timeout.unwrap_or(READINESS_TIMEOUT);
    let handles = vec![item.handle.clone()];
    let waiting = wait::wait_until(run.client(), handles, "finished", timeout, judge);
    let waited = run.wait(waiting).await;
    waited
        .context(Problem::new("it was not rerun").hint("delete it to end the earlier run"))
        .map_err(attempt::refusal)
}

/// What cannot start, as for a wrong image, would hold up the very upgrade that corrects it.
async fn is_running(client: &Client, live: &Value) -> bool {
    let holds = |name: &str| Condition::find(live, name).is_some_and(|found| found.is_true());
    if holds("Complete") || holds("Failed") {
        return false;
    }
    let is_pod = live.kind() == "Pod";
    let mut pods = wait::pods_of(client, live).await;
    pods.retain(|pod| !["Succeeded", "Failed"].contains(&pod.text("/status/phase")));
    if pods.is_empty() {
        let is_suspended = live["spec"]["suspend"] == true && live["status"]["active"].is_null();
        return !is_pod && !is_suspended;
    }
    !pods.iter().all(pod::cannot_start)
}

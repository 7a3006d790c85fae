//! Waiting, between stages, for what later objects depend on.

use std::time::Duration;

use serde_json::Value;

use super::attempt::refusal;
use crate::client::{ApiError, ObjectRef};
use crate::engine::batch::Batch;
use crate::engine::interpreter::Interpreter;
use crate::engine::item::Item;
use crate::engine::options::READINESS_TIMEOUT;
use crate::engine::order::Rank;
use crate::engine::readiness::{self, Readiness};
use crate::engine::{kinds, wait};
use crate::event;
use crate::object::{Condition, Crd, Fields, ObjectId};

/// The API server picks up a webhook at once, but looks for new policies only once a second.
const WEBHOOK_DELAY: Duration = Duration::from_millis(250);
const POLICY_DELAY: Duration = Duration::from_millis(1500);

pub fn time_to_take_effect(item: &Item) -> Duration {
    match Rank::of(&item.object) {
        Rank::Admission if item.object.kind().contains("Policy") => POLICY_DELAY,
        Rank::Admission => WEBHOOK_DELAY,
        _ => Duration::ZERO,
    }
}

pub async fn let_admission_catch_up(run: &impl Interpreter, delay: Duration) {
    if !delay.is_zero() {
        let pause = async {
            tokio::time::sleep(delay).await;
            Ok(())
        };
        let _ = run.wait(pause).await;
    }
}

/// For the objects that `depends-on` names.
pub async fn await_ready(run: &impl Interpreter, awaited: &[ObjectId]) -> Result<(), ApiError> {
    let waiting = async {
        let mut handles = Vec::new();
        for id in awaited {
            handles.extend(kinds::locate(run.client(), id).await?);
        }
        wait::wait_ready(
            run.view(),
            handles,
            run.options().timeout.unwrap_or(READINESS_TIMEOUT),
        )
        .await
        .map(drop)
    };
    let waited = run.wait(waiting).await;
    waited.map_err(|error| {
        refusal(error.context("not applied, since what it depends on is not ready"))
    })
}

pub fn is_established(crd: &Value) -> bool {
    Condition::find(crd, "Established").is_some_and(|found| found.is_true())
}

/// The server does not establish a CRD whose CA bundle is invalid. A later step may bring a valid one, so that is
/// awaited only for the sake of objects in this batch.
pub async fn await_established(
    run: &impl Interpreter,
    batch: &Batch,
    crd: &Item,
) -> Result<(), ApiError> {
    let (group, kind) = Crd::new(&crd.object).group_kind();
    let is_needed = batch.objects().any(|object| object.is(group, kind));
    let judge = async |handle: &ObjectRef, live: Option<&Value>| {
        let Some(live) = live else {
            return Ok(Readiness::Waiting("it does not exist".into()));
        };
        let lacks_bundle = Condition::find(live, "Established")
            .is_some_and(|found| found.reason == "InvalidCABundle");
        if lacks_bundle && !is_needed {
            event::warn(format_args!(
                "{} is not established until it has a valid `caBundle`",
                handle.id
            ));
            return Ok(Readiness::Ready);
        }
        Ok(readiness::verdict(live))
    };
    let timeout = run.options().timeout.unwrap_or(READINESS_TIMEOUT);
    let waiting = wait::wait_until(
        run.client(),
        vec![crd.handle.clone()],
        "ready",
        timeout,
        judge,
    );
    run.wait(waiting).await.map_err(refusal)
}

//! A create or a merge patch, for an object that server-side apply cannot take.

use serde_json::Value;

use super::client_side::Attempt;
use crate::client::{ApiError, Write};
use crate::engine::interpreter::Interpreter;
use crate::engine::item::Item;
use crate::object::{ManagedFields, diff};

/// Runs `apply`, and writes as `manager` if the object is unfit for that.
pub async fn as_fallback(
    run: &impl Interpreter,
    item: &Item,
    live: Option<&Value>,
    manager: &str,
    apply: impl Future<Output = Result<Attempt, ApiError>>,
) -> Result<Attempt, ApiError> {
    // The apply would first take this manager's fields over, which is a write in vain if it then fails.
    if live.is_some_and(|live| ManagedFields::of(live).has_manager(manager)) {
        let trial = Write::apply(&item.handle.resource, item.object.value.clone(), manager);
        let tried = run.client().dry_run_once(&trial.forced(true)).await;
        if tried.is_err_and(|error| error.is_unfit_for_apply()) {
            return write(run, item, live, manager).await;
        }
    }
    match apply.await {
        Err(error) if error.is_unfit_for_apply() => write(run, item, live, manager).await,
        applied => applied,
    }
}

/// The server drops the fields that it does not know, and warns of them.
async fn write(
    run: &impl Interpreter,
    item: &Item,
    live: Option<&Value>,
    manager: &str,
) -> Result<Attempt, ApiError> {
    let object = item.object.value.clone();
    let Some(live) = live else {
        let create = Write::create(&item.handle.resource, object).manager(manager);
        return run.send_once(&create).await.map(Attempt::Written);
    };
    let patch = Write::merge_patch(item.handle.path(), object).manager(manager);
    let tried = run.client().dry_run_once(&patch).await?;
    if diff::is_same(live, &tried) {
        return Ok(Attempt::Unchanged);
    }
    run.send_tried(&patch, tried).await.map(Attempt::Written)
}

//! One try at bringing an object to what its manifest says.

use serde_json::{Map, Value, json};

use super::{client_side, plain, server_side};
use crate::client::{ApiError, MergeInput, MergeOptions, Write};
use crate::engine::interpreter::Interpreter;
use crate::engine::item::Item;
use crate::engine::options::Method;
use crate::error::Problem;
use crate::object::last_applied::LAST_APPLIED;
use crate::object::{
    CLIENT_SIDE_MANAGER, Fields, FieldsMut, KUBECTL_MANAGER, ManagedFields, last_applied, three_way,
};

pub use client_side::Attempt;

/// Does what needs no merge by kubectl.
pub async fn attempt(
    run: &impl Interpreter,
    item: &Item,
    live: Option<&Value>,
) -> Result<Attempt, ApiError> {
    let server_side = async |object: &Value, manager, takes_over| {
        let written =
            server_side::apply(run, &item.handle, object, live, manager, takes_over).await?;
        Ok(written.map_or(Attempt::Unchanged, Attempt::Written))
    };
    if let Method::ServerSide {
        manager,
        takes_over,
    } = run.options().method
    {
        let apply = server_side(&item.object, manager, takes_over);
        return match run.options().plain_manager {
            Some(plain_manager) => plain::as_fallback(run, item, live, plain_manager, apply).await,
            None => apply.await,
        };
    }
    match last_applied::annotated(&item.object) {
        None => server_side(&item.object, KUBECTL_MANAGER, &[CLIENT_SIDE_MANAGER]).await,
        // Only the server knows what to drop from it. The annotation hands it back to client-side apply.
        Some(desired) if live.is_some_and(lacks_its_record) => {
            let applied = server_side(&desired, KUBECTL_MANAGER, &[CLIENT_SIDE_MANAGER]).await?;
            restore_record(run, item, &desired, applied).await
        }
        Some(desired) => client_side::apply(run, item, desired, live).await,
    }
}

/// The server rewrites the annotation from what it was sent, in which `stringData` has become `data`.
async fn restore_record(
    run: &impl Interpreter,
    item: &Item,
    desired: &Value,
    applied: Attempt,
) -> Result<Attempt, ApiError> {
    let record = desired.annotation(LAST_APPLIED);
    match (&applied, run.writer()) {
        (Attempt::Written(after), Some(writer)) if after.annotation(LAST_APPLIED) != record => {
            let patch = json!({"metadata": {"annotations": {LAST_APPLIED: record}}});
            let write = Write::merge_patch(item.handle.path(), patch).manager(CLIENT_SIDE_MANAGER);
            writer.write_once(&write).await.map(Attempt::Written)
        }
        _ => Ok(applied),
    }
}

/// Whether an apply has left no last-applied annotation: on an object too large for one, or on a Secret that was
/// applied server-side, whose dropped keys must not stay.
fn lacks_its_record(live: &Value) -> bool {
    let is_server_side = || {
        ManagedFields::of(live)
            .applied_by(KUBECTL_MANAGER)
            .is_some()
    };
    live.annotation(LAST_APPLIED).is_none()
        && ((live.is_secret() && is_server_side()) || last_applied::annotated(live).is_none())
}

/// With a kubectl of its own if need be. Gives the object as written; `None` when it needed no write.
pub async fn write(
    run: &impl Interpreter,
    item: &Item,
    live: Option<&Value>,
) -> Result<Option<Value>, ApiError> {
    match attempt(run, item, live).await? {
        Attempt::NeedsKubectl => {
            let patch = merge(run, &[(item, live)]).await.remove(0);
            send_merge(run, item, live, patch).await
        }
        attempted => Ok(attempted.written()),
    }
}

/// Fails if the object exists, which a server-side apply would not. `unrecorded` is added to its `data`, and left out
/// of its last-applied annotation.
pub async fn create(
    run: &impl Interpreter,
    item: &Item,
    unrecorded: Map<String, Value>,
) -> Result<Value, ApiError> {
    let (annotated, manager) = match run.options().method {
        Method::ClientSide => (last_applied::annotated(&item.object), None),
        // The next apply takes the fields over.
        Method::ServerSide { takes_over, .. } => (None, takes_over.first().copied()),
    };
    let mut desired = annotated.unwrap_or_else(|| item.object.value.clone());
    for (key, value) in unrecorded {
        desired.map_at(&["data"]).insert(key, value);
    }
    let request =
        client_side::creation(item, desired).manager(manager.unwrap_or(CLIENT_SIDE_MANAGER));
    run.send_once(&request.strict(run.options().validate)).await
}

/// What `kubectl apply` would send for each item.
pub async fn merge<'a>(
    run: &impl Interpreter,
    items: &[(&'a Item, Option<&'a Value>)],
) -> Vec<Result<Option<Write>, ApiError>> {
    if items.is_empty() {
        return Vec::new();
    }
    let input = |(item, live): &(&'a Item, Option<&'a Value>)| MergeInput {
        resource: &item.handle.resource,
        desired: &item.object,
        live: *live,
    };
    let options = MergeOptions {
        validate: run.options().validate,
        overwrite: run.options().overwrite,
    };
    run.client()
        .merge(&items.iter().map(input).collect::<Vec<_>>(), options)
        .await
}

/// Sends kubectl's patch, and puts back the list items that it loses. Those that admission takes out stay out.
pub async fn send_merge(
    run: &impl Interpreter,
    item: &Item,
    before: Option<&Value>,
    patch: Result<Option<Write>, ApiError>,
) -> Result<Option<Value>, ApiError> {
    let written = match patch? {
        Some(request) => Some(run.send_once(&request).await?),
        None => None,
    };
    let after = written.as_ref().or(before);
    let stored = if run.writer().is_some() {
        after
    } else {
        before
    };
    if after.is_some_and(|after| three_way::lacks_items(&item.object, after))
        && let Some((live, desired)) = stored.zip(last_applied::annotated(&item.object))
    {
        let merged = three_way::merge(&desired, live, item.handle.resource.has_status, &[]);
        let repaired = client_side::write_merged(run, item, &desired, live, merged).await?;
        return Ok(Some(repaired.written().unwrap_or_else(|| live.clone())));
    }
    Ok(written)
}

/// A failure on this side, as that of one object.
pub fn refusal(error: anyhow::Error) -> ApiError {
    let Problem { message, hints } = Problem::of(&error);
    hints
        .into_iter()
        .fold(ApiError::refusal(message), ApiError::with_hint)
}

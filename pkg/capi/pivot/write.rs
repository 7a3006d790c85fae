//! Writes that the steps of a move share.

use anyhow::{Context, Result, bail};
use futures::future::join_all;
use serde_json::{Value, json};

use super::graph::GraphNode;
use super::lock::Fence;
use super::{MANAGER, listed};
use crate::client::{ApiError, Request, Writer};
use crate::object::{Fields, FieldsMut};
use crate::words::counted;

/// Runs all of `work` at once and to its end, so that nothing is still on the wire when a failure is dealt with.
pub async fn settle<T>(
    work: impl IntoIterator<Item = impl Future<Output = Result<T>>>,
) -> Result<Vec<T>> {
    let (mut done, mut failures) = (Vec::new(), Vec::new());
    for result in join_all(work).await {
        match result {
            Ok(value) => done.push(value),
            Err(error) => failures.push(format!("{error:#}")),
        }
    }
    match &failures[..] {
        [] => Ok(done),
        [only] => bail!("{only}"),
        _ => bail!(
            "{} failed:{}",
            counted(failures.len(), "request"),
            listed(&failures)
        ),
    }
}

/// A merge patch that cannot reach a namesake. `None` when the object is gone.
pub async fn patch(
    cluster: &Writer,
    node: &GraphNode,
    mut patch: Value,
) -> Result<Option<Value>, ApiError> {
    patch.set_metadata("uid", node.uid());
    match cluster
        .write(&Request::merge_patch(node.path(), patch).manager(MANAGER))
        .await
    {
        Err(error) if error.is_not_found() => Ok(None),
        result => result.map(Some),
    }
}

/// Sends the merge patch that `change` gives, if any, to the very version that it was given. If the object has changed,
/// it is read again. The caller has checked `fence` since it read `node`.
pub async fn edit(
    cluster: &Writer,
    node: &GraphNode,
    fence: Fence<'_>,
    change: impl Fn(&GraphNode) -> Option<Value>,
) -> Result<()> {
    let (mut live, mut retries, mut is_first) = (node.clone(), cluster.retries(), true);
    while let Some(mut wanted) = change(&live) {
        if !is_first {
            fence.check().await?;
        }
        wanted.set_metadata("resourceVersion", live.resource_version());
        match patch(cluster, node, wanted).await {
            Err(error) if error.is_conflict() && is_first => is_first = false,
            Err(error) if error.is_conflict() => retries.after(error).await?,
            result => return Ok(result.map(drop)?),
        }
        match cluster
            .get(&node.place.resource(), node.namespace(), node.name())
            .await?
        {
            Some(object) if object.uid() == node.uid() => live.object = object,
            _ => break,
        }
    }
    Ok(())
}

/// Changes the list of an object's owners without losing what a controller writes to it meanwhile.
pub async fn edit_owners(
    cluster: &Writer,
    node: &GraphNode,
    change: impl Fn(&mut Vec<Value>),
) -> Result<()> {
    let patch = |live: &GraphNode| {
        let mut owners = live.owner_references().to_vec();
        change(&mut owners);
        (owners != live.owner_references())
            .then(|| json!({"metadata": {"ownerReferences": owners}}))
    };
    let edited = edit(cluster, node, Fence::Open, patch).await;
    edited.with_context(|| format!("cannot change the owners of {}", node.id().qualified()))
}

//! Writes that the steps of a move share.

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::graph::GraphNode;
use super::lock::Fence;
use super::marks::MANAGER;
use crate::client::{ApiError, Write, Writer};
use crate::object::{Fields, FieldsMut};

/// A merge patch that cannot reach a namesake. `None` when the object is gone.
pub async fn patch(
    writer: &Writer,
    node: &GraphNode,
    patch: Value,
) -> Result<Option<Value>, ApiError> {
    patch_as(MANAGER, writer, node, patch).await
}

async fn patch_as(
    manager: &str,
    writer: &Writer,
    node: &GraphNode,
    mut patch: Value,
) -> Result<Option<Value>, ApiError> {
    patch.set_metadata("uid", node.uid());
    match writer
        .write(
            &Write::merge_patch(node.path(), patch)
                .manager(manager)
                .unwarned(),
        )
        .await
    {
        Err(error) if error.is_not_found() => Ok(None),
        result => result.map(Some),
    }
}

/// Sends the merge patch that `change` gives, if any, to the very version that it was given. If the object has changed,
/// it is read again. The caller has checked `fence` since it read `node`.
pub async fn edit(
    writer: &Writer,
    node: &GraphNode,
    fence: Fence<'_>,
    change: impl Fn(&GraphNode) -> Option<Value>,
) -> Result<()> {
    edit_as(MANAGER, writer, node, fence, change).await
}

pub async fn edit_as(
    manager: &str,
    writer: &Writer,
    node: &GraphNode,
    fence: Fence<'_>,
    change: impl Fn(&GraphNode) -> Option<Value>,
) -> Result<()> {
    let send = async |live: &GraphNode, mut wanted: Value| {
        wanted.set_metadata("resourceVersion", live.resource_version());
        patch_as(manager, writer, live, wanted).await.map(drop)
    };
    let Some(wanted) = change(node) else {
        return Ok(());
    };
    match send(node, wanted).await {
        Err(error) if error.is_conflict() => {}
        result => return Ok(result?),
    }
    // The inner result is the fence's, which no retry can mend.
    let read_and_send = async || {
        let Some(live) = node.read_again(writer).await? else {
            return Ok(Ok(()));
        };
        let Some(wanted) = change(&live) else {
            return Ok(Ok(()));
        };
        let fenced = fence.check().await;
        if fenced.is_ok() {
            send(&live, wanted).await?;
        }
        Ok(fenced)
    };
    writer.retry(read_and_send, ApiError::is_conflict).await?
}

/// Changes the list of an object's owners without losing what a controller writes to it meanwhile.
pub async fn edit_owners(
    writer: &Writer,
    node: &GraphNode,
    change: impl Fn(&mut Vec<Value>),
) -> Result<()> {
    let patch = |live: &GraphNode| {
        let mut owners = live.owner_references().to_vec();
        change(&mut owners);
        (owners != live.owner_references())
            .then(|| json!({"metadata": {"ownerReferences": owners}}))
    };
    let edited = edit(writer, node, Fence::Open, patch).await;
    edited.with_context(|| format!("cannot change the owners of {}", node.id().qualified()))
}

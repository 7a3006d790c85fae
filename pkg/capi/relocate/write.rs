//! Writes that the steps of a move share.

use anyhow::{Context, Result, bail};
use futures::future::join_all;
use serde_json::{Value, json};

use super::graph::Node;
use super::{MANAGER, listed};
use crate::cluster::{ApiError, Cluster, Request};
use crate::console::counted;
use crate::manifest::{Fields, FieldsMut};

/// Runs all of `work` at once and to its end, so that nothing is still on the wire when a failure is dealt with.
pub async fn settle<T>(work: impl IntoIterator<Item = impl Future<Output = Result<T>>>) -> Result<Vec<T>> {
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
        _ => bail!("{} failed:{}", counted(failures.len(), "request"), listed(&failures)),
    }
}

/// A merge patch that cannot reach a namesake. `None` when the object is gone.
pub async fn patch(cluster: &Cluster, node: &Node, mut patch: Value) -> Result<Option<Value>, ApiError> {
    patch.set_metadata("uid", node.uid());
    match cluster.send(&Request::merge_patch(node.path(), patch).manager(MANAGER)).await {
        Err(error) if error.is_not_found() => Ok(None),
        result => result.map(Some),
    }
}

/// Changes the list of an object's owners without losing what a controller writes to it meanwhile.
pub async fn edit_owners(cluster: &Cluster, node: &Node, edit: impl Fn(&mut Vec<Value>)) -> Result<()> {
    let editing = async {
        let mut retries = cluster.retries();
        while let Some(live) = cluster.get(&node.place.resource(), node.namespace(), node.name()).await? {
            let before = live.items("/metadata/ownerReferences");
            let mut owners = before.to_vec();
            edit(&mut owners);
            if owners == before {
                break;
            }
            let change = json!({"metadata": {"resourceVersion": live.resource_version(), "ownerReferences": owners}});
            match patch(cluster, node, change).await {
                Err(error) if error.is_conflict() => retries.after(error).await?,
                result => return result.map(drop),
            }
        }
        Ok(())
    };
    editing.await.with_context(|| format!("cannot change the owners of {}", node.id().qualified()))
}

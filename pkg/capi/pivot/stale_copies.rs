//! Copies that no move accounts for: a run made them after another had taken over and undone its move, or they were
//! left when a move started afresh to another target.

use std::collections::HashSet;

use anyhow::Result;

use super::graph::{Graph, GraphNode, Members};
use super::lock::MoveLock;
use super::marks::ARRIVING;
use super::move_set::MoveSet;
use super::source::MoveSource;
use super::{pause, remove};
use crate::client::{Client, Writer};
use crate::event;
use crate::object::{Fields, ObjectId};
use crate::words::counted;

/// An id for a move, by which its copies tell where they came from.
pub fn new_move_id(source: &MoveSource) -> String {
    format!("{}{:016x}", origin(source), fastrand::u64(..))
}

fn origin(source: &MoveSource) -> String {
    format!("{}/{}/", source.identity, source.scope.namespace)
}

/// `present`, the target's objects, as it will be after [`sweep`].
pub async fn without(
    target: &Client,
    source: &MoveSource<'_>,
    move_set: &MoveSet,
    present: &Graph,
) -> Result<Graph> {
    let (graph, stale_copies) = find(target, source, move_set, present)
        .await?
        .unwrap_or_default();
    let uids: HashSet<&str> = graph.each(&stale_copies).map(GraphNode::uid).collect();
    Ok(Graph::new(
        present
            .nodes
            .iter()
            .filter(|node| !uids.contains(node.uid()))
            .cloned()
            .collect(),
    ))
}

/// For a holder that has no copies of its own yet. Gives the target's objects afterwards.
pub async fn sweep(
    target: &Writer,
    source: &MoveSource<'_>,
    move_set: &MoveSet,
    lock: &MoveLock<'_>,
) -> Result<Graph> {
    let present = Graph::read(target, &lock.state.collections).await?;
    let found = find(target, source, move_set, &present).await?;
    // Only now is it certain that these are not a later holder's.
    lock.confirm().await?;
    let Some((graph, stale_copies)) = found else {
        return Ok(present);
    };
    event::note(format_args!(
        "removing {} that an earlier run left on the target",
        counted(stale_copies.len(), "object")
    ));
    remove::Remover::new(target)
        .remove(&graph, &stale_copies)
        .await?;
    Graph::read(target, &lock.state.collections).await
}

/// `None` too when any of them is in use, or is the only one of its name: then they are for a person to judge.
async fn find(
    target: &Client,
    source: &MoveSource<'_>,
    move_set: &MoveSet,
    present: &Graph,
) -> Result<Option<(Graph, Members)>> {
    let origin = origin(source);
    let is_stale = |node: &GraphNode| {
        node.annotation(ARRIVING)
            .is_some_and(|id| id.starts_with(&origin))
    };
    if !present.nodes.iter().any(is_stale) {
        return Ok(None);
    }
    // They may own objects of kinds that the source has none of any more.
    let mut collections = move_set.collections();
    for collection in source.collections(source.scope.namespace) {
        if target
            .resource(&collection.api_version, &collection.kind)
            .await?
            .is_some()
        {
            collections.insert(collection);
        }
    }
    let graph = Graph::read(target, &collections).await?;
    let stale_copies = graph.select(is_stale);
    let originals: HashSet<ObjectId> = move_set
        .nodes()
        .filter(|node| !node.is_terminating())
        .map(GraphNode::id)
        .collect();
    let is_spare = |node: &GraphNode| {
        originals.contains(&node.id()) && (!node.is_cluster() || pause::is_paused(node))
    };
    let are_spare = graph.each(&stale_copies).all(is_spare);
    if !are_spare {
        return Ok(None);
    }
    Ok(Some((graph, stale_copies)))
}

//! Deleting paused objects so that neither their controllers nor the garbage collector act on it.

use std::cell::Cell;
use std::collections::HashSet;

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::attempts::settle;
use super::graph::{Graph, GraphNode, Members};
use super::lock::Fence;
use super::marks::DELETE_FOR_MOVE;
use super::write;
use crate::client::{ApiError, Write, Writer};
use crate::event::Activity;
use crate::object::Fields;
use crate::words::counted;

pub struct Remover<'a> {
    writer: &'a Writer,
    has_begun: Cell<bool>,
}

impl<'a> Remover<'a> {
    pub fn new(writer: &'a Writer) -> Self {
        Self {
            writer,
            has_begun: Cell::new(false),
        }
    }

    /// Whether anything may have been done that cannot be taken back.
    pub fn has_begun(&self) -> bool {
        self.has_begun.get()
    }

    pub async fn remove(&self, graph: &Graph, doomed: &Members) -> Result<()> {
        self.remove_after(graph, doomed, async |_, _| Ok(()), |_| ())
            .await
    }

    /// `last_look` gets each object as it was read, and as it is just before its deletion.
    ///
    /// Dependents go first, so whatever is left still hangs from its paused Cluster. What stays is cut loose from
    /// its owners before they go.
    pub async fn remove_after(
        &self,
        graph: &Graph,
        doomed: &Members,
        last_look: impl AsyncFn(&GraphNode, &Value) -> Result<()>,
        on_gone: impl Fn(&GraphNode),
    ) -> Result<()> {
        let activity =
            Activity::start(format_args!("deleting {}", counted(doomed.len(), "object")))
                .counting(doomed.len());
        let staying = &graph.select(|node| node.owners().next().is_some()) - doomed;
        for wave in graph.waves(doomed).iter().rev() {
            let uids: HashSet<&str> = graph.each(wave).map(GraphNode::uid).collect();
            let is_going = |owner: &Value| uids.contains(owner.text("/uid"));
            let detach = async |node: &GraphNode| {
                write::edit_owners(self.writer, node, |owners| {
                    owners.retain(|owner| !is_going(owner))
                })
                .await?;
                self.has_begun.set(true);
                Ok(())
            };
            settle(
                graph
                    .each(&staying)
                    .filter(|node| node.owners().any(|owner| uids.contains(owner.uid)))
                    .map(detach),
            )
            .await?;
            let delete = async |node: &GraphNode| {
                let failure = || format!("cannot delete {}", node.id().qualified());
                let announce = json!({"metadata": {"annotations": {DELETE_FOR_MOVE: ""}}});
                if let Some(last) = write::patch(self.writer, node, announce)
                    .await
                    .with_context(failure)?
                {
                    last_look(node, &last).await?;
                    self.delete(node).await.with_context(failure)?;
                }
                on_gone(node);
                activity.advance(1);
                Ok(())
            };
            settle(graph.each(wave).map(delete)).await?;
        }
        self.has_begun.set(true);
        Ok(())
    }

    async fn delete(&self, node: &GraphNode) -> Result<(), ApiError> {
        let request = Write::delete(node.path(), Some(node.uid())).unwarned();
        let attempt = async || {
            let result = self.writer.write_once(&request).await;
            if !result.as_ref().is_err_and(is_refusal) {
                self.has_begun.set(true);
            }
            result
        };
        // The class's webhook learns a moment late that its Clusters are gone.
        let is_passing =
            |error: &ApiError| error.is_transient() || (node.is_class() && error.is_class_in_use());
        let reply = match self.writer.retry(attempt, is_passing).await {
            Err(error) if error.is_not_found() => return Ok(()),
            result => result?,
        };
        // Only now: until it is terminating, even a paused object gets its finalizer back.
        if !reply.items("/metadata/finalizers").is_empty() {
            write::patch(self.writer, node, json!({"metadata": {"finalizers": null}})).await?;
        }
        Ok(())
    }
}

/// Whether the object is certain to be there still.
fn is_refusal(error: &ApiError) -> bool {
    (400..500).contains(&error.code) && !error.is_not_found()
}

/// For objects that stay after all.
pub async fn withdraw<'a>(
    writer: &Writer,
    nodes: impl Iterator<Item = &'a GraphNode>,
    fence: Fence<'_>,
) -> Result<()> {
    let unmark = |live: &GraphNode| {
        live.annotation(DELETE_FOR_MOVE)
            .map(|_| json!({"metadata": {"annotations": {DELETE_FOR_MOVE: null}}}))
    };
    let withdraw = async |node: &GraphNode| {
        let edited = write::edit(writer, node, fence, unmark).await;
        edited.with_context(|| format!("cannot restore {}", node.id().qualified()))
    };
    settle(nodes.filter(|node| unmark(node).is_some()).map(withdraw))
        .await
        .map(drop)
}

//! The two halves of a move under its lock: copying up to the commit, and finishing from it.

use std::cell::Cell;
use std::ops::ControlFlow;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::attempts::{settle, up_to};
use super::copy::Copier;
use super::graph::{Graph, GraphNode, Members};
use super::lock::{Fence, MoveLock};
use super::move_set::MoveSet;
use super::remove::Remover;
use super::source::MoveSource;
use super::target::{self, MoveTarget};
use super::wording::{RUN_AGAIN, listed};
use super::{admission, pause, quiet, record, stale_copies};
use crate::client::Writer;
use crate::engine::Journal;
use crate::error::Problem;
use crate::event;
use crate::object::{Action, Change, Fields, ObjectId};
use crate::words::counted;

/// A reconciliation that was under way at the pause may still write. More than this is something else.
const COPY_ATTEMPTS: usize = 3;

pub struct Mover<'a> {
    pub source: &'a MoveSource<'a>,
    pub target: &'a MoveTarget<'a>,
    pub source_writer: &'a Writer,
    pub target_writer: &'a Writer,
    pub journal: &'a Journal,
}

/// Both sides once every copy is verified.
pub struct Copied {
    pub move_set: MoveSet,
    /// The target's objects from before.
    pub earlier: Graph,
    pub present: Graph,
    pub differing: Members,
}

impl Mover<'_> {
    pub fn namespace(&self) -> &str {
        self.source.scope.namespace
    }

    pub fn copier<'a>(&'a self, lock: &'a MoveLock<'_>) -> Copier<'a> {
        Copier {
            target: self.target_writer,
            id: &lock.state.id,
        }
    }

    pub async fn read_target(&self, lock: &MoveLock<'_>) -> Result<Graph> {
        let present = Graph::read(self.target.client, &lock.state.collections).await;
        present.context("on the target")
    }

    /// Pauses the source, and copies it until the copies are verified.
    pub async fn copy(&self, lock: &mut MoveLock<'_>, planned: &MoveSet) -> Result<Copied> {
        // Another run may have moved them between the check and the lock, and its records must stay.
        settle(planned.clusters().map(|it| self.check_is_there(it))).await?;
        settle(
            planned
                .clusters()
                .map(|it| self.write_record(it, planned, lock)),
        )
        .await?;
        let leaving = planned.graph.each(&planned.leaving);
        pause::hold(self.source_writer, leaving, Fence::Holding(lock)).await?;
        let copied = up_to(COPY_ATTEMPTS, async || self.copy_once(lock, planned).await).await?;
        copied.with_context(|| {
            Problem::new("the source keeps changing although it is paused")
                .hint("suspend whatever writes to it, such as a GitOps controller")
        })
    }

    async fn check_is_there(&self, cluster: &GraphNode) -> Result<()> {
        ensure!(
            cluster.read_again(self.source_writer).await?.is_some(),
            Problem::new(format!("{} has gone", cluster.id())).hint(RUN_AGAIN)
        );
        Ok(())
    }

    async fn write_record(
        &self,
        cluster: &GraphNode,
        planned: &MoveSet,
        lock: &MoveLock<'_>,
    ) -> Result<()> {
        let (namespace, name) = (self.namespace(), cluster.name());
        let id = ObjectId::new("", "Secret", namespace, &format!("{name}-kubeconfig"));
        let secret = planned.graph.get(&id);
        let kubeconfig = secret.map_or("", |secret| secret.text("/data/value"));
        record::write(self.source_writer, namespace, name, lock, kubeconfig).await
    }

    /// Continues, with the copies removed, if the source changed meanwhile.
    async fn copy_once(
        &self,
        lock: &mut MoveLock<'_>,
        planned: &MoveSet,
    ) -> Result<ControlFlow<Copied>> {
        let target = self.target_writer;
        let move_set = quiet::wait(self.source).await?;
        let clusters = move_set.clusters().map(GraphNode::uid);
        ensure!(
            clusters.eq(planned.clusters().map(GraphNode::uid)),
            Problem::new("a Cluster came or went during the move").hint(RUN_AGAIN)
        );
        let collections = move_set.collections();
        if !collections.is_subset(&lock.state.collections) {
            lock.update(|state| state.collections.extend(collections))
                .await?;
            let absent = admission::absent_namespaces(target, &move_set).await?;
            admission::create_namespaces(target, &absent).await?;
        }
        let earlier = stale_copies::sweep(target, self.source, &move_set, lock).await?;
        let differing = target::check_namesakes(&move_set, &earlier)?;
        let copier = self.copier(lock);
        copier.copy(&move_set, &earlier).await?;
        let (now, present) = futures::try_join!(self.source.read(), self.read_target(lock))?;
        let faults = copier.faults(move_set.nodes(), &present);
        ensure!(
            faults.is_empty(),
            Problem::new(format!("on the target:{}", listed(&faults)))
                .hint("stop whatever changes the copies there")
        );
        if now.changed_since(&move_set).is_empty() {
            return Ok(ControlFlow::Break(Copied {
                move_set: now,
                earlier,
                present,
                differing,
            }));
        }
        event::note("the source changed while it was copied; copying it again");
        self.discard(lock).await?;
        Ok(ControlFlow::Continue(()))
    }

    /// Removes the copies of a move that is not committed.
    pub async fn discard(&self, lock: &MoveLock<'_>) -> Result<()> {
        let (present, copier) = (self.read_target(lock).await?, self.copier(lock));
        lock.confirm().await?;
        let copies = present.select(|node| copier.made(node));
        // Deleting an active Cluster's objects would destroy its machines.
        let clusters = present.each(&copies).filter(|node| node.is_cluster());
        pause::hold(copier.target, clusters, Fence::Open).await?;
        Remover::new(copier.target).remove(&present, &copies).await
    }

    /// From the commit on. `nodes` are the source's objects with the bystanders, and `announce` is called when there is no
    /// way back.
    pub async fn finish(
        &self,
        lock: &MoveLock<'_>,
        nodes: Vec<GraphNode>,
        present: &Graph,
        remover: &Remover<'_>,
        announce: impl FnOnce(),
    ) -> Result<()> {
        let (state, copier) = (&lock.state, self.copier(lock));
        let graph = Graph::new(nodes);
        let leaving = graph.select(|node| state.is_leaving(node.uid()));
        let announce = Cell::new(Some(announce));
        let announce_once = || announce.take().map(|announce| announce());
        let on_gone = |node: &GraphNode| {
            announce_once();
            self.journal
                .record(Change::new(Action::Delete, pause::restored(node)));
        };
        let pass_on =
            async |read: &GraphNode, last: &Value| copier.catch_up(read, last, present).await;
        remover
            .remove_after(&graph, &leaving, pass_on, on_gone)
            .await?;
        announce_once();
        let classes = graph.select(|node| node.is_class() && node.namespace() == self.namespace());
        let kept = &classes - &leaving;
        pause::release(self.source_writer, graph.each(&kept), Fence::Holding(lock)).await?;
        copier.activate(present).await?;
        lock.close().await?;
        let clusters = counted(state.clusters.len(), "cluster");
        event::note(format_args!("moved {clusters} to {}", state.target));
        Ok(())
    }
}

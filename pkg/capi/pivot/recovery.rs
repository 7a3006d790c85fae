//! Dealing with a move that has failed, or that another run began.

use std::collections::{BTreeSet, HashSet};

use anyhow::{Context, Result, ensure};

use super::copy::Copier;
use super::graph::{self, Graph, GraphNode};
use super::lock::{Fence, MoveLock};
use super::remove::{self, Remover};
use super::transfer::{Transfer, unfinished};
use super::write::settle;
use super::{listed, pause, record};
use crate::error::Problem;
use crate::event;
use crate::object::Fields;

impl Transfer<'_> {
    /// Finishes a move that was committed, and undoes any other, whose copies may be out of date by now.
    pub async fn resume(&self, mut lock: MoveLock<'_>) -> Result<()> {
        let is_same_target = lock.entry.target_id == self.destination.identity;
        if let Some(leaving) = lock.entry.leaving.clone() {
            ensure!(
                is_same_target,
                Problem::new(format!(
                    "an interrupted move has already taken objects from `{}` to {}",
                    self.scope.namespace, lock.entry.target
                ))
                .hint("finish it first, with that target")
            );
            return self.carry_on(lock, &leaving).await;
        }
        event::note(
            "an earlier move was interrupted before it deleted anything; starting it afresh",
        );
        if is_same_target {
            let (present, copier) = (self.read_target(&lock).await?, self.copier(&lock));
            let copies = present
                .nodes
                .iter()
                .filter(|node| copier.made(node) && node.is_cluster());
            let active: Vec<String> = copies
                .filter(|it| !pause::is_paused(it))
                .map(|it| it.id().qualified())
                .collect();
            ensure!(active.is_empty(), Problem::new(format!("an interrupted move left incomplete copies on the target, and someone has unpaused:{}", listed(&active))).hint("set `spec.paused` to true there, and run this again"));
        } else {
            event::warn(format_args!(
                "that move went to {}, where paused copies may remain",
                lock.entry.target
            ));
        }
        self.undo(&mut lock, is_same_target).await
    }

    async fn carry_on(&self, mut lock: MoveLock<'_>, leaving: &BTreeSet<String>) -> Result<()> {
        let (source, namespace) = (self.source, self.scope.namespace);
        event::note("finishing an interrupted move");
        let present = self.read_target(&lock).await?;
        let mut nodes = graph::list_all(
            source,
            &(&self.survey.places(namespace) | &lock.entry.places),
        )
        .await?;
        // A kind whose storage version has changed since is listed twice.
        let mut seen = HashSet::new();
        nodes.retain(|node| seen.insert(node.uid().to_owned()));
        // The run that committed may be alive, and must no longer be able to take that back.
        lock.update(|_| ()).await?;
        let remaining = |node: &&GraphNode| leaving.contains(node.uid());
        let faults = self
            .copier(&lock)
            .faults(nodes.iter().filter(remaining), &present);
        ensure!(faults.is_empty(), Problem::new(format!("nothing more is deleted from the source, since on the target:{}", listed(&faults))).hint("put that right by hand, from the objects that the source still has, and run this again"));
        let finishing = async {
            pause::hold(
                source,
                nodes.iter().filter(remaining),
                Fence::Holding(&lock),
            )
            .await?;
            self.finish(&lock, nodes, &present, &Remover::new(source), || ())
                .await
        };
        finishing.await.map_err(|error| unfinished(&error))
    }

    /// The source comes first: the copies are paused, and the target may be what failed.
    pub async fn undo(&self, lock: &mut MoveLock<'_>, reaches_target: bool) -> Result<()> {
        let (source, namespace) = (self.source, self.scope.namespace);
        lock.update(|entry| entry.leaving = None).await?;
        let lock = &*lock;
        let (entry, fence) = (&lock.entry, Fence::Holding(lock));
        let local = entry
            .places
            .iter()
            .filter(|place| place.namespace == namespace)
            .cloned()
            .collect();
        let nodes = graph::list_all(source, &local).await?;
        fence.check().await?;
        remove::withdraw(source, nodes.iter(), fence).await?;
        let is_moving = |node: &&GraphNode| {
            !node.is_cluster() || entry.clusters.iter().any(|name| name == node.name())
        };
        pause::release(source, nodes.iter().filter(is_moving), fence).await?;
        settle(
            entry
                .clusters
                .iter()
                .map(|name| record::withdraw(source, namespace, name, lock)),
        )
        .await?;
        if reaches_target {
            self.discard(lock)
                .await
                .context("the source is active again, but paused copies remain on the target")?;
        }
        lock.close().await
    }

    /// Removes the copies of a move that is not committed.
    pub async fn discard(&self, lock: &MoveLock<'_>) -> Result<()> {
        let (present, copier) = (self.read_target(lock).await?, self.copier(lock));
        lock.confirm().await?;
        let copies = present.select(|node| copier.made(node));
        // Deleting an active Cluster's objects would destroy its machines.
        pause::hold(
            copier.target,
            present.each(&copies).filter(|node| node.is_cluster()),
            Fence::Open,
        )
        .await?;
        Remover::new(copier.target).remove(&present, &copies).await
    }

    async fn read_target(&self, lock: &MoveLock<'_>) -> Result<Graph> {
        Graph::read(self.target, &lock.entry.places)
            .await
            .context("on the target")
    }

    fn copier<'a>(&'a self, lock: &'a MoveLock<'_>) -> Copier<'a> {
        Copier {
            target: self.target,
            id: &lock.entry.id,
        }
    }
}

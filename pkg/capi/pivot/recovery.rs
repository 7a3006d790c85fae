//! Dealing with a move that has failed, or that another run began.

use std::collections::{BTreeSet, HashSet};

use anyhow::{Context, Result, ensure};

use super::attempts::settle;
use super::bystanders::Bystanders;
use super::check::check_can_resume;
use super::graph::{self, GraphNode};
use super::lock::{Fence, MoveLock};
use super::mover::Mover;
use super::remove::{self, Remover};
use super::wording::{listed, unfinished};
use super::{pause, record};
use crate::error::Problem;
use crate::event;
use crate::object::Fields;

impl Mover<'_> {
    /// Finishes a move that was committed, and undoes any other, whose copies may be out of date by now.
    pub async fn resume(&self, mut lock: MoveLock<'_>) -> Result<()> {
        check_can_resume(&lock.state, self.target, self.namespace())?;
        let to = &lock.state.target;
        let is_same_target = lock.state.target_id == self.target.identity;
        if let Some(leaving) = lock.state.leaving.clone() {
            return self.carry_on(lock, &leaving).await;
        }
        event::note(
            "an earlier move was interrupted before it deleted anything; starting it afresh",
        );
        if is_same_target {
            self.check_copies_are_paused(&lock).await?;
        } else {
            event::warn(format_args!(
                "that move went to {to}, where paused copies may remain"
            ));
        }
        self.undo(&mut lock, is_same_target).await
    }

    async fn check_copies_are_paused(&self, lock: &MoveLock<'_>) -> Result<()> {
        let (present, copier) = (self.read_target(lock).await?, self.copier(lock));
        let active = present
            .select(|node| copier.made(node) && node.is_cluster() && !pause::is_paused(node));
        let active = listed(&present.names(&active));
        let message = format!(
            "an interrupted move left incomplete copies on the target, and someone has unpaused:{active}"
        );
        ensure!(
            active.is_empty(),
            Problem::new(message).hint("set `spec.paused` to true there, and run this again")
        );
        Ok(())
    }

    async fn carry_on(&self, mut lock: MoveLock<'_>, leaving: &BTreeSet<String>) -> Result<()> {
        let (source, namespace) = (self.source_writer, self.namespace());
        event::note("finishing an interrupted move");
        let present = self.read_target(&lock).await?;
        let collections = &self.source.collections(namespace) | &lock.state.collections;
        let mut nodes = graph::list_all(source, &collections).await?;
        // A kind whose storage version has changed since is listed twice.
        let mut seen = HashSet::new();
        nodes.retain(|node| seen.insert(node.uid().to_owned()));
        // The run that committed may be alive, and must no longer be able to take that back.
        lock.update(|_| ()).await?;
        let remaining = |node: &&GraphNode| leaving.contains(node.uid());
        let faults = self
            .copier(&lock)
            .faults(nodes.iter().filter(remaining), &present);
        if !faults.is_empty() {
            let faults = listed(&faults);
            let message =
                format!("nothing more is deleted from the source, since on the target:{faults}");
            let hint = "put that right by hand, from the objects that the source still has, and run this again";
            return Err(Problem::new(message).hint(hint).into());
        }
        let finishing = async {
            pause::hold(
                source,
                nodes.iter().filter(remaining),
                Fence::Holding(&lock),
            )
            .await?;
            let bystanders = Bystanders::find(self.source, leaving).await;
            bystanders.warn_of_dependents();
            bystanders.warn_of_unsearched(namespace);
            nodes.extend(bystanders.dependents);
            self.finish(&lock, nodes, &present, &Remover::new(source), || ())
                .await
        };
        Ok(finishing.await.map_err(|error| unfinished(&error))?)
    }

    /// The source comes first: the copies are paused, and the target may be what failed.
    pub async fn undo(&self, lock: &mut MoveLock<'_>, reaches_target: bool) -> Result<()> {
        let (source, namespace) = (self.source_writer, self.namespace());
        lock.update(|state| state.leaving = None).await?;
        let lock = &*lock;
        let (state, fence) = (&lock.state, Fence::Holding(lock));
        let mut local = state.collections.clone();
        local.retain(|collection| collection.namespace == namespace);
        let nodes = graph::list_all(source, &local).await?;
        fence.check().await?;
        remove::withdraw(source, nodes.iter(), fence).await?;
        let is_moving = |node: &&GraphNode| {
            !node.is_cluster() || state.clusters.iter().any(|name| name == node.name())
        };
        pause::release(source, nodes.iter().filter(is_moving), fence).await?;
        let withdraw = async |name: &String| record::withdraw(source, namespace, name, lock).await;
        settle(state.clusters.iter().map(withdraw)).await?;
        if reaches_target {
            let discarded = self.discard(lock).await;
            discarded
                .context("the source is active again, but paused copies remain on the target")?;
        }
        lock.close().await
    }
}

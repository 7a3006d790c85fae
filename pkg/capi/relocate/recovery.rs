//! Dealing with a move that has failed, or that another run began.

use std::collections::{BTreeSet, HashSet};

use anyhow::{Context, Result, ensure};

use super::copy::Copier;
use super::graph::{self, Graph, Node};
use super::ledger::{Fence, Ledger};
use super::remove::{self, Remover};
use super::transfer::{Transfer, unfinished};
use super::write::settle;
use super::{Scope, listed, pause, record};
use crate::console;
use crate::manifest::Fields;

impl Transfer<'_> {
    /// Finishes a move that was committed, and undoes any other, whose copies may be out of date by now.
    pub async fn resume(&self, mut ledger: Ledger<'_>) -> Result<()> {
        let is_same_target = ledger.entry.target_id == self.target.identity;
        if let Some(leaving) = ledger.entry.leaving.clone() {
            ensure!(
                is_same_target,
                "an interrupted move has already taken objects from `{}` to {}\nhint: finish it first, with that target",
                self.scope.namespace,
                ledger.entry.target
            );
            return self.carry_on(ledger, &leaving).await;
        }
        console::info("an earlier move was interrupted before it deleted anything; starting it afresh");
        if is_same_target {
            let (present, copier) = (self.read_target(&ledger).await?, self.copier(&ledger));
            let copies = present.nodes.iter().filter(|node| copier.made(node) && node.is_cluster());
            let active: Vec<String> = copies.filter(|it| !pause::is_paused(it)).map(|it| it.id().qualified()).collect();
            ensure!(
                active.is_empty(),
                "an interrupted move left incomplete copies on the target, and someone has unpaused:{}\n\
                 hint: set `spec.paused` to true there, and run this again",
                listed(&active)
            );
        } else {
            console::warn(format_args!("that move went to {}, where paused copies may remain", ledger.entry.target));
        }
        self.undo(&mut ledger, is_same_target).await
    }

    async fn carry_on(&self, mut ledger: Ledger<'_>, leaving: &BTreeSet<String>) -> Result<()> {
        let Scope { source, namespace, .. } = self.scope;
        console::info("finishing an interrupted move");
        let present = self.read_target(&ledger).await?;
        let mut nodes = graph::list_all(source, &(&self.survey.places(namespace) | &ledger.entry.places)).await?;
        // A kind whose storage version has changed since is listed twice.
        let mut seen = HashSet::new();
        nodes.retain(|node| seen.insert(node.uid().to_owned()));
        // The run that committed may be alive, and must no longer be able to take that back.
        ledger.update(|_| ()).await?;
        let remaining = |node: &&Node| leaving.contains(node.uid());
        let faults = self.copier(&ledger).faults(nodes.iter().filter(remaining), &present);
        ensure!(
            faults.is_empty(),
            "nothing more is deleted from the source, since on the target:{}\n\
             hint: put that right by hand, from the objects that the source still has, and run this again",
            listed(&faults)
        );
        let finishing = async {
            pause::hold(source, nodes.iter().filter(remaining), Fence::Holding(&ledger)).await?;
            self.finish(&ledger, nodes, &present, &Remover::new(source), || ()).await
        };
        finishing.await.map_err(|error| unfinished(&error))
    }

    /// The source comes first: the copies are paused, and the target may be what failed.
    pub async fn undo(&self, ledger: &mut Ledger<'_>, reaches_target: bool) -> Result<()> {
        let Scope { source, namespace, .. } = self.scope;
        ledger.update(|entry| entry.leaving = None).await?;
        let ledger = &*ledger;
        let (entry, fence) = (&ledger.entry, Fence::Holding(ledger));
        let local = entry.places.iter().filter(|place| place.namespace == namespace).cloned().collect();
        let nodes = graph::list_all(source, &local).await?;
        fence.check().await?;
        remove::withdraw(source, nodes.iter(), fence).await?;
        let is_moving = |node: &&Node| !node.is_cluster() || entry.clusters.iter().any(|name| name == node.name());
        pause::release(source, nodes.iter().filter(is_moving), fence).await?;
        settle(entry.clusters.iter().map(|name| record::withdraw(source, namespace, name, ledger))).await?;
        if reaches_target {
            self.discard(ledger).await.context("the source is active again, but paused copies remain on the target")?;
        }
        ledger.close().await
    }

    /// Removes the copies of a move that is not committed.
    pub async fn discard(&self, ledger: &Ledger<'_>) -> Result<()> {
        let (present, copier) = (self.read_target(ledger).await?, self.copier(ledger));
        ledger.confirm().await?;
        let copies = present.select(|node| copier.made(node));
        // Deleting an active Cluster's objects would destroy its machines.
        pause::hold(copier.target, present.each(&copies).filter(|node| node.is_cluster()), Fence::Open).await?;
        Remover::new(copier.target).remove(&present, &copies).await
    }

    async fn read_target(&self, ledger: &Ledger<'_>) -> Result<Graph> {
        Graph::read(self.target.cluster, &ledger.entry.places).await.context("on the target")
    }

    fn copier<'a>(&'a self, ledger: &'a Ledger<'_>) -> Copier<'a> {
        Copier { target: self.target.cluster, id: &ledger.entry.id }
    }
}

//! The order of a move: check, pause, copy, verify, commit, delete, activate.
//!
//! Before the commit the source is whole and every copy is paused, so the move can be undone. After it the target
//! is whole, and it is activated only once the source's Clusters are gone.

use std::collections::BTreeSet;

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde_json::Value;

use super::copy::{self, Copier};
use super::graph::{Graph, GraphNode, Members};
use super::lock::{self, Fence, MoveLock, MoveState};
use super::move_set::MoveSet;
use super::remove::Remover;
use super::report::{account_for_absent, name_left_behind, record_arrivals};
use super::survey::MoveSource;
use super::target::{self, MoveTarget};
use super::write::settle;
use super::{Scope, bystanders, listed, movable, pause, quiet, record, stale_copies};
use crate::client::Writer;
use crate::engine::Journal;
use crate::error::Problem;
use crate::event;
use crate::object::{Action, Change};
use crate::object::{Fields, ObjectId};
use crate::words::counted;

/// A reconciliation that was under way at the pause may still write. More than this is something else.
const COPY_ATTEMPTS: usize = 3;

pub async fn move_clusters(
    scope: Scope<'_>,
    source: &Writer,
    target: &Writer,
    journal: &Journal,
) -> Result<()> {
    let (survey, destination, interrupted) = futures::try_join!(
        MoveSource::require(scope),
        MoveTarget::open(target),
        lock::find(source, scope.namespace)
    )?;
    destination.check_is_not(&survey)?;
    let transfer = Transfer {
        scope,
        survey: &survey,
        destination: &destination,
        source,
        target,
        journal,
    };
    if let Some(lock) = interrupted {
        transfer.resume(lock).await?;
    }
    transfer.start().await
}

pub struct Transfer<'a> {
    pub scope: Scope<'a>,
    pub survey: &'a MoveSource<'a>,
    pub destination: &'a MoveTarget<'a>,
    pub source: &'a Writer,
    pub target: &'a Writer,
    journal: &'a Journal,
}

/// Both sides once every copy is verified.
struct Copied {
    move_set: MoveSet,
    /// The target's objects from before.
    earlier: Graph,
    present: Graph,
    differing: Members,
}

impl Transfer<'_> {
    async fn start(&self) -> Result<()> {
        let (source, namespace) = (self.source, self.scope.namespace);
        let move_set = movable::read(self.survey).await?;
        let has_gone = account_for_absent(self.scope, &move_set, Some(self.destination)).await?;
        if move_set.members.is_empty() {
            // Another run may have emptied the source just now, and not activated the target yet.
            lock::check_no_move_from(source, namespace, "the source").await?;
            if !has_gone {
                event::note(format_args!(
                    "there is nothing to move in namespace `{namespace}`"
                ));
            }
            return Ok(());
        }
        let move_set = self.check(move_set).await?;
        let entry = MoveState {
            id: stale_copies::new_move_id(self.survey),
            target: self.destination.address(),
            target_id: self.destination.identity.clone(),
            clusters: move_set
                .clusters()
                .map(|cluster| cluster.name().to_owned())
                .collect(),
            places: move_set.places(),
            ..MoveState::default()
        };
        let mut lock = lock::open(source, namespace, entry).await?;
        let remover = Remover::new(source);
        let moving = async {
            let Copied {
                move_set,
                earlier,
                present,
                differing,
            } = self.copy(&mut lock, &move_set).await?;
            let leaving = move_set.leaving_without(&differing);
            let uids = move_set
                .graph
                .each(&leaving)
                .map(|node| node.uid().to_owned())
                .collect();
            lock.update(|entry| entry.leaving = Some(uids)).await?;
            target::warn_of_differences(&move_set, &differing);
            name_left_behind(&move_set, Some(self.destination)).await;
            let announce = || record_arrivals(&move_set, &earlier, |_| true, self.journal);
            self.finish(
                &lock,
                move_set.graph.nodes.clone(),
                &present,
                &remover,
                announce,
            )
            .await
        };
        match moving.await {
            Ok(()) => Ok(()),
            Err(error) if remover.has_begun() => Err(unfinished(&error)),
            Err(error) => Err(match self.undo(&mut lock, true).await {
                Ok(()) => anyhow!("nothing was moved, and the source is as it was: {error:#}"),
                Err(_) if lock.is_lost() => lock.loss(),
                Err(second) => {
                    anyhow!("{error:#}\nthe move could not be undone: {second:#}\n{RUN_AGAIN}")
                }
            }),
        }
    }

    /// All that can be known before the source is touched.
    async fn check(&self, move_set: MoveSet) -> Result<MoveSet> {
        let target = self.target;
        target::check_has_arrived(&move_set)?;
        self.destination
            .check_can_serve(self.survey, &move_set)
            .await?;
        let present = Graph::read(target, &move_set.places())
            .await
            .context("on the target")?;
        target::check_namesakes(
            &move_set,
            &stale_copies::without(target, self.survey, &move_set, &present).await?,
        )?;
        copy::create_namespaces(target, &move_set).await?;
        copy::dry_run(target, "dry-run", &move_set, &present, &BTreeSet::new()).await?;
        movable::wait_until_provisioned(self.survey, move_set).await
    }

    async fn copy(&self, lock: &mut MoveLock<'_>, planned: &MoveSet) -> Result<Copied> {
        let (source, target, namespace) = (self.source, self.target, self.scope.namespace);
        // Another run may have moved them between the check and the ledger, and its records must stay.
        let check_is_there = async |cluster: &GraphNode| {
            let live = source
                .get(&cluster.place.resource(), namespace, cluster.name())
                .await?;
            ensure!(
                live.is_some_and(|live| live.uid() == cluster.uid()),
                "{} has gone\n{RUN_AGAIN}",
                cluster.id()
            );
            Ok(())
        };
        settle(planned.clusters().map(check_is_there)).await?;
        let write_record = async |cluster: &GraphNode| {
            let secret = ObjectId::new(
                "",
                "Secret",
                namespace,
                &format!("{}-kubeconfig", cluster.name()),
            );
            let kubeconfig = planned
                .graph
                .get(&secret)
                .map_or("", |secret| secret.text("/data/value"));
            record::write(source, namespace, cluster.name(), lock, kubeconfig).await
        };
        settle(planned.clusters().map(write_record)).await?;
        pause::hold(
            source,
            planned.graph.each(&planned.leaving),
            Fence::Holding(lock),
        )
        .await?;

        let id = lock.entry.id.clone();
        let copier = Copier { target, id: &id };
        for _ in 0..COPY_ATTEMPTS {
            let move_set = quiet::wait(self.survey).await?;
            ensure!(
                move_set
                    .clusters()
                    .map(GraphNode::uid)
                    .eq(planned.clusters().map(GraphNode::uid)),
                "a Cluster came or went during the move\n{RUN_AGAIN}"
            );
            if !move_set.places().is_subset(&lock.entry.places) {
                lock.update(|entry| entry.places.extend(move_set.places()))
                    .await?;
                copy::create_namespaces(target, &move_set).await?;
            }
            let places = &lock.entry.places;
            let earlier = stale_copies::sweep(target, self.survey, &move_set, lock).await?;
            let differing = target::check_namesakes(&move_set, &earlier)?;
            copier.copy(&move_set, &earlier).await?;
            let (now, present) =
                futures::try_join!(movable::read(self.survey), Graph::read(target, places))?;
            let faults = copier.faults(move_set.nodes(), &present);
            ensure!(
                faults.is_empty(),
                Problem::new(format!("on the target:{}", listed(&faults)))
                    .hint("stop whatever changes the copies there")
            );
            if now.changed_since(&move_set).is_empty() {
                return Ok(Copied {
                    move_set: now,
                    earlier,
                    present,
                    differing,
                });
            }
            event::note("the source changed while it was copied; copying it again");
            self.discard(lock).await?;
        }
        bail!(
            Problem::new("the source keeps changing although it is paused")
                .hint("suspend whatever writes to it, such as a GitOps controller")
        )
    }

    /// From the commit on. `nodes` are the source's objects, and `announce` is called when there is no way back.
    pub async fn finish(
        &self,
        lock: &MoveLock<'_>,
        mut nodes: Vec<GraphNode>,
        present: &Graph,
        remover: &Remover<'_>,
        announce: impl FnOnce(),
    ) -> Result<()> {
        let entry = &lock.entry;
        let is_leaving = |uid: &str| {
            entry
                .leaving
                .as_ref()
                .is_some_and(|uids| uids.contains(uid))
        };
        nodes.extend(bystanders::find_and_name(self.survey, is_leaving).await);
        let graph = Graph::new(nodes);
        let announce = std::cell::Cell::new(Some(announce));
        let announce_once = || announce.take().map(|announce| announce());
        let on_gone = |node: &GraphNode| {
            announce_once();
            self.journal
                .record(Change::new(Action::Delete, pause::restored(node)));
        };
        let copier = Copier {
            target: self.target,
            id: &entry.id,
        };
        let pass_on =
            async |read: &GraphNode, last: &Value| copier.catch_up(read, last, present).await;
        remover
            .remove_after(
                &graph,
                &graph.select(|node| is_leaving(node.uid())),
                pass_on,
                on_gone,
            )
            .await?;
        announce_once();
        let kept = graph
            .nodes
            .iter()
            .filter(|node| node.is_class() && !is_leaving(node.uid()));
        let kept = kept.filter(|class| class.namespace() == self.scope.namespace);
        pause::release(self.source, kept, Fence::Holding(lock)).await?;
        copier.activate(present).await?;
        lock.close().await?;
        event::note(format_args!(
            "moved {} to {}",
            counted(entry.clusters.len(), "cluster"),
            entry.target
        ));
        Ok(())
    }
}

const RUN_AGAIN: &str = "hint: run the same step again to finish the move";

pub fn unfinished(error: &anyhow::Error) -> anyhow::Error {
    anyhow!(
        "the move is unfinished; the target has every object, and no Cluster is active on both sides: {error:#}\n{RUN_AGAIN}"
    )
}

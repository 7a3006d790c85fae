//! The order of a move: check, pause, copy, verify, commit, delete, activate.
//!
//! Before the commit the source is whole and every copy is paused, so the move can be undone. After it the target
//! is whole, and it is activated only once the source's Clusters are gone.

use std::collections::BTreeSet;

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde_json::Value;

use super::cargo::Cargo;
use super::copy::{self, Copier};
use super::graph::{Graph, Members, Node};
use super::ledger::{self, Entry, Fence, Ledger};
use super::remove::Remover;
use super::report::{account_for_absent, name_left_behind, record_arrivals};
use super::survey::Survey;
use super::target::{self, Target};
use super::write::settle;
use super::{Scope, bystanders, listed, movable, pause, quiet, record, strays};
use crate::cluster::Cluster;
use crate::console::{self, counted};
use crate::engine::{Action, Change, Journal};
use crate::manifest::{Fields, ObjectId};

/// A reconciliation that was under way at the pause may still write. More than this is something else.
const COPY_ATTEMPTS: usize = 3;

pub async fn move_clusters(scope: Scope<'_>, target: &Cluster, journal: &Journal) -> Result<()> {
    let (survey, target, interrupted) =
        futures::try_join!(Survey::require(scope), Target::open(target), ledger::read(scope.source, scope.namespace))?;
    target.check_is_not(&survey)?;
    let transfer = Transfer { scope, survey: &survey, target: &target, journal };
    if let Some(ledger) = interrupted {
        transfer.resume(ledger).await?;
    }
    transfer.start().await
}

pub struct Transfer<'a> {
    pub scope: Scope<'a>,
    pub survey: &'a Survey<'a>,
    pub target: &'a Target<'a>,
    journal: &'a Journal,
}

/// Both sides once every copy is verified.
struct Copied {
    cargo: Cargo,
    /// The target's objects from before.
    earlier: Graph,
    present: Graph,
    differing: Members,
}

impl Transfer<'_> {
    async fn start(&self) -> Result<()> {
        let Scope { source, namespace, .. } = self.scope;
        let cargo = movable::read(self.survey).await?;
        let has_gone = account_for_absent(self.scope, &cargo, Some(self.target)).await?;
        if cargo.members.is_empty() {
            // Another run may have emptied the source just now, and not activated the target yet.
            ledger::check_no_move_from(source, namespace, "the source").await?;
            if !has_gone {
                console::info(format_args!("there is nothing to move in namespace `{namespace}`"));
            }
            return Ok(());
        }
        let cargo = self.check(cargo).await?;
        let entry = Entry {
            id: strays::new_move_id(self.survey),
            target: self.target.address(),
            target_id: self.target.identity.clone(),
            clusters: cargo.clusters().map(|cluster| cluster.name().to_owned()).collect(),
            places: cargo.places(),
            ..Entry::default()
        };
        let mut ledger = ledger::open(source, namespace, entry).await?;
        let remover = Remover::new(source);
        let moving = async {
            let Copied { cargo, earlier, present, differing } = self.copy(&mut ledger, &cargo).await?;
            let leaving = cargo.leaving_without(&differing);
            let uids = cargo.graph.each(&leaving).map(|node| node.uid().to_owned()).collect();
            ledger.update(|entry| entry.leaving = Some(uids)).await?;
            target::warn_of_differences(&cargo, &differing);
            name_left_behind(&cargo, Some(self.target)).await;
            let announce = || record_arrivals(&cargo, &earlier, |_| true, self.journal);
            self.finish(&ledger, cargo.graph.nodes.clone(), &present, &remover, announce).await
        };
        match moving.await {
            Ok(()) => Ok(()),
            Err(error) if remover.has_begun() => Err(unfinished(&error)),
            Err(error) => Err(match self.undo(&mut ledger, true).await {
                Ok(()) => anyhow!("nothing was moved, and the source is as it was: {error:#}"),
                Err(_) if ledger.is_lost() => ledger.loss(),
                Err(second) => anyhow!("{error:#}\nthe move could not be undone: {second:#}\n{RUN_AGAIN}"),
            }),
        }
    }

    /// All that can be known before the source is touched.
    async fn check(&self, cargo: Cargo) -> Result<Cargo> {
        let target = self.target.cluster;
        target::check_has_arrived(&cargo)?;
        self.target.check_can_serve(self.survey, &cargo).await?;
        let present = Graph::read(target, &cargo.places()).await.context("on the target")?;
        target::check_namesakes(&cargo, &strays::without(target, self.survey, &cargo, &present).await?)?;
        copy::create_namespaces(target, &cargo).await?;
        Copier { target, id: "dry-run" }.rehearse(&cargo, &present, &BTreeSet::new()).await?;
        movable::wait_until_provisioned(self.survey, cargo).await
    }

    async fn copy(&self, ledger: &mut Ledger<'_>, planned: &Cargo) -> Result<Copied> {
        let (Scope { source, namespace, .. }, target) = (self.scope, self.target.cluster);
        // Another run may have moved them between the check and the ledger, and its records must stay.
        let check_is_there = async |cluster: &Node| {
            let live = source.get(&cluster.place.resource(), namespace, cluster.name()).await?;
            ensure!(live.is_some_and(|live| live.uid() == cluster.uid()), "{} has gone\n{RUN_AGAIN}", cluster.id());
            Ok(())
        };
        settle(planned.clusters().map(check_is_there)).await?;
        let write_record = async |cluster: &Node| {
            let secret = ObjectId::new("", "Secret", namespace, &format!("{}-kubeconfig", cluster.name()));
            let kubeconfig = planned.graph.get(&secret).map_or("", |secret| secret.text("/data/value"));
            record::write(source, namespace, cluster.name(), ledger, kubeconfig).await
        };
        settle(planned.clusters().map(write_record)).await?;
        pause::hold(source, planned.graph.each(&planned.leaving), Fence::Holding(ledger)).await?;

        let id = ledger.entry.id.clone();
        let copier = Copier { target, id: &id };
        for _ in 0..COPY_ATTEMPTS {
            let cargo = quiet::wait(self.survey).await?;
            ensure!(
                cargo.clusters().map(Node::uid).eq(planned.clusters().map(Node::uid)),
                "a Cluster came or went during the move\n{RUN_AGAIN}"
            );
            if !cargo.places().is_subset(&ledger.entry.places) {
                ledger.update(|entry| entry.places.extend(cargo.places())).await?;
                copy::create_namespaces(target, &cargo).await?;
            }
            let places = &ledger.entry.places;
            let earlier = strays::sweep(target, self.survey, &cargo, ledger).await?;
            let differing = target::check_namesakes(&cargo, &earlier)?;
            copier.copy(&cargo, &earlier).await?;
            let (now, present) = futures::try_join!(movable::read(self.survey), Graph::read(target, places))?;
            let faults = copier.faults(cargo.nodes(), &present);
            ensure!(
                faults.is_empty(),
                "on the target:{}\nhint: stop whatever changes the copies there",
                listed(&faults)
            );
            if now.changed_since(&cargo).is_empty() {
                return Ok(Copied { cargo: now, earlier, present, differing });
            }
            console::info("the source changed while it was copied; copying it again");
            self.discard(ledger).await?;
        }
        bail!(
            "the source keeps changing although it is paused\nhint: suspend whatever writes to it, such as a GitOps controller"
        )
    }

    /// From the commit on. `nodes` are the source's objects, and `announce` is called when there is no way back.
    pub async fn finish(
        &self,
        ledger: &Ledger<'_>,
        mut nodes: Vec<Node>,
        present: &Graph,
        remover: &Remover<'_>,
        announce: impl FnOnce(),
    ) -> Result<()> {
        let entry = &ledger.entry;
        let is_leaving = |uid: &str| entry.leaving.as_ref().is_some_and(|uids| uids.contains(uid));
        nodes.extend(bystanders::find_and_name(self.survey, is_leaving).await);
        let graph = Graph::new(nodes);
        let announce = std::cell::Cell::new(Some(announce));
        let announce_once = || announce.take().map(|announce| announce());
        let on_gone = |node: &Node| {
            announce_once();
            self.journal.record(Change::new(Action::Delete, pause::restored(node)));
        };
        let copier = Copier { target: self.target.cluster, id: &entry.id };
        let pass_on = async |read: &Node, last: &Value| copier.catch_up(read, last, present).await;
        remover.remove_after(&graph, &graph.select(|node| is_leaving(node.uid())), pass_on, on_gone).await?;
        announce_once();
        let kept = graph.nodes.iter().filter(|node| node.is_class() && !is_leaving(node.uid()));
        let kept = kept.filter(|class| class.namespace() == self.scope.namespace);
        pause::release(self.scope.source, kept, Fence::Holding(ledger)).await?;
        copier.activate(present).await?;
        ledger.close().await?;
        console::info(format_args!("moved {} to {}", counted(entry.clusters.len(), "cluster"), entry.target));
        Ok(())
    }
}

const RUN_AGAIN: &str = "hint: run the same step again to finish the move";

pub fn unfinished(error: &anyhow::Error) -> anyhow::Error {
    anyhow!(
        "the move is unfinished; the target has every object, and no Cluster is active on both sides: {error:#}\n{RUN_AGAIN}"
    )
}

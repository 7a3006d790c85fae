//! The order of a move: check, pause, copy, verify, commit, delete, activate.
//!
//! Before the commit the source is whole and every copy is paused, so the move can be undone. After it the target
//! is whole, and it is activated only once the source's Clusters are gone.

use std::collections::{BTreeSet, HashSet};

use anyhow::{Context, Result, anyhow, bail, ensure};
use futures::future::join_all;

use super::cargo::Cargo;
use super::copy::{self, Copier};
use super::graph::{self, Graph, Members, Node};
use super::ledger::{self, Entry, Ledger};
use super::remove::{self, Remover};
use super::survey::Survey;
use super::target::{self, Target};
use super::write::settle;
use super::{GROUP, Scope, listed, movable, pause, record};
use crate::cluster::Cluster;
use crate::console::{self, counted};
use crate::engine::{Action, Change, Journal, Planned};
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

/// Records what a move would do. With no `target`, that is an approximation. `planned` is for the source.
pub async fn plan_move(scope: Scope<'_>, target: Option<&Cluster>, planned: &Planned, journal: &Journal) -> Result<()> {
    let is_planned = |id: &ObjectId| id.group == GROUP && id.kind == "Cluster" && id.namespace == scope.namespace;
    let is_chosen = |id: &ObjectId| scope.clusters.is_none_or(|names| names.contains(&id.name));
    let has_planned = planned.any_created(|id| is_planned(id) && is_chosen(id));
    if has_planned {
        console::warn("Clusters that are only planned would move too; their objects are not known yet");
    }
    if (has_planned || !planned.crds().is_empty()) && Survey::open(scope).await?.is_none() {
        return Ok(());
    }
    let survey = Survey::require(scope).await?;
    let target = match target {
        Some(target) => Some(Target::open(target).await?),
        None => None,
    };
    target.iter().try_for_each(|target| target.check_is_not(&survey))?;
    let cargo = movable::read(&survey).await?;
    let mut target = target.as_ref();
    if let Some(ledger) = ledger::read(scope.source, scope.namespace).await? {
        let to = &ledger.entry.target;
        console::warn(format_args!("an interrupted move to {to} would be finished, so this plan is an approximation"));
        target = None;
    }
    if !has_planned {
        account_for_absent(scope, &cargo, target).await?;
    }
    let obstacles = movable::obstacles(&cargo);
    if !obstacles.is_empty() {
        console::warn(format_args!("the move would wait, since:{}", listed(&obstacles)));
    }
    let (mut present, mut judged, mut differing) = Default::default();
    if let Some(target) = target.filter(|_| !cargo.members.is_empty()) {
        target.check_can_serve(&survey, &cargo).await?;
        present = Graph::read(target.cluster, &cargo.places()).await?;
        differing = target::check_namesakes(&cargo, &present)?;
        let absent = copy::absent_namespaces(target.cluster, &cargo).await?;
        judged = Copier { target: target.cluster, id: "dry-run" }.rehearse(&cargo, &present, &absent).await?;
    }
    target::warn_of_differences(&cargo, &differing);
    name_left_behind(&cargo, target).await;
    record_arrivals(&cargo, &present, |index| judged.contains(&index), journal);
    for index in cargo.graph.waves(&cargo.leaving_without(&differing)).iter().rev().flatten() {
        journal.record(Change::new(Action::Delete, cargo.graph.nodes[*index].object.clone()).unverified());
    }
    Ok(())
}

struct Transfer<'a> {
    scope: Scope<'a>,
    survey: &'a Survey<'a>,
    target: &'a Target<'a>,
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
            if !has_gone {
                console::info(format_args!("there is nothing to move in namespace `{namespace}`"));
            }
            return Ok(());
        }
        let cargo = self.check(cargo).await?;
        let entry = Entry {
            id: format!("{:016x}", fastrand::u64(..)),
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
        target::check_namesakes(&cargo, &present)?;
        copy::create_namespaces(target, &cargo).await?;
        Copier { target, id: "dry-run" }.rehearse(&cargo, &present, &BTreeSet::new()).await?;
        movable::wait_until_provisioned(self.survey, cargo).await
    }

    async fn copy(&self, ledger: &mut Ledger<'_>, planned: &Cargo) -> Result<Copied> {
        let (Scope { source, namespace, .. }, target) = (self.scope, self.target.cluster);
        let write_record = async |cluster: &Node| {
            let secret = ObjectId::new("", "Secret", namespace, &format!("{}-kubeconfig", cluster.name()));
            let kubeconfig = planned.graph.get(&secret).map_or("", |secret| secret.text("/data/value"));
            record::write(source, namespace, cluster.name(), &ledger.entry, kubeconfig).await
        };
        settle(planned.clusters().map(write_record)).await?;
        pause::hold(source, planned.graph.each(&planned.leaving)).await?;

        let id = ledger.entry.id.clone();
        let copier = Copier { target, id: &id };
        for _ in 0..COPY_ATTEMPTS {
            let cargo = movable::wait_until_still(self.survey).await?;
            ensure!(
                cargo.clusters().map(Node::uid).eq(planned.clusters().map(Node::uid)),
                "a Cluster came or went during the move\n{RUN_AGAIN}"
            );
            if !cargo.places().is_subset(&ledger.entry.places) {
                ledger.update(|entry| entry.places.extend(cargo.places())).await?;
                copy::create_namespaces(target, &cargo).await?;
            }
            let places = &ledger.entry.places;
            let earlier = Graph::read(target, places).await?;
            let differing = target::check_namesakes(&cargo, &earlier)?;
            copier.copy(&cargo, &earlier).await?;
            let (now, present) = futures::try_join!(movable::read(self.survey), Graph::read(target, places))?;
            let faults = copier.faults(cargo.nodes(), &present);
            ensure!(
                faults.is_empty(),
                "on the target:{}\nhint: stop whatever changes the copies there",
                listed(&faults)
            );
            if now.is_same_as(&cargo) {
                return Ok(Copied { cargo: now, earlier, present, differing });
            }
            console::info("the source changed while it was copied; copying it again");
            self.discard(&ledger.entry).await?;
        }
        bail!(
            "the source keeps changing although it is paused\nhint: suspend whatever writes to it, such as a GitOps controller"
        )
    }

    /// From the commit on. `nodes` are the source's objects, and `announce` is called when there is no way back.
    async fn finish(
        &self,
        ledger: &Ledger<'_>,
        mut nodes: Vec<Node>,
        present: &Graph,
        remover: &Remover<'_>,
        announce: impl FnOnce(),
    ) -> Result<()> {
        let entry = &ledger.entry;
        let is_leaving = |uid: &str| entry.leaving.as_ref().is_some_and(|uids| uids.contains(uid));
        let mut bystanders = self.survey.bystanders().await;
        bystanders.retain(|node| node.owner_references().iter().any(|owner| is_leaving(owner.text("/uid"))));
        for node in &bystanders {
            let id = node.id().qualified();
            console::warn(format_args!("{id} is left behind, and loses its owner: objects of its kind do not move"));
        }
        nodes.extend(bystanders);
        let graph = Graph::new(nodes);
        let announce = std::cell::Cell::new(Some(announce));
        let announce_once = || announce.take().map(|announce| announce());
        let on_gone = |node: &Node| {
            announce_once();
            self.journal.record(Change::new(Action::Delete, pause::restored(node)));
        };
        remover.remove(&graph, &graph.select(|node| is_leaving(node.uid())), on_gone).await?;
        announce_once();
        let kept = graph.nodes.iter().filter(|node| node.is_class() && !is_leaving(node.uid()));
        pause::release(self.scope.source, kept.filter(|class| class.namespace() == self.scope.namespace)).await?;
        Copier { target: self.target.cluster, id: &entry.id }.activate(present).await?;
        ledger.close().await?;
        console::info(format_args!("moved {} to {}", counted(entry.clusters.len(), "cluster"), entry.target));
        Ok(())
    }

    /// Finishes a move that was committed, and undoes any other, whose copies may be out of date by now.
    async fn resume(&self, mut ledger: Ledger<'_>) -> Result<()> {
        let (source, entry) = (self.scope.source, ledger.entry.clone());
        let is_same_target = entry.target_id == self.target.identity;
        let copier = Copier { target: self.target.cluster, id: &entry.id };
        let present = Graph::read(copier.target, &entry.places).await.context("on the target")?;
        let Some(leaving) = &entry.leaving else {
            let copies = present.nodes.iter().filter(|node| copier.made(node) && node.is_cluster());
            let active: Vec<String> = copies.filter(|it| !pause::is_paused(it)).map(|it| it.id().qualified()).collect();
            ensure!(
                active.is_empty(),
                "an interrupted move left incomplete copies on the target, and someone has unpaused:{}\n\
                 hint: set `spec.paused` to true there, and run this again",
                listed(&active)
            );
            console::info("an earlier move was interrupted before it deleted anything; starting it afresh");
            if !is_same_target {
                console::warn(format_args!("that move went to {}, where paused copies may remain", entry.target));
            }
            return self.undo(&mut ledger, is_same_target).await;
        };
        ensure!(
            is_same_target,
            "an interrupted move has already taken objects from `{}` to {}\nhint: finish it first, with that target",
            self.scope.namespace,
            entry.target
        );
        console::info("finishing an interrupted move");
        let mut nodes = graph::list_all(source, &(&self.survey.places(self.scope.namespace) | &entry.places)).await?;
        // A kind whose storage version has changed since is listed twice.
        let mut seen = HashSet::new();
        nodes.retain(|node| seen.insert(node.uid().to_owned()));
        let remaining = |node: &&Node| leaving.contains(node.uid());
        let faults = copier.faults(nodes.iter().filter(remaining), &present);
        ensure!(
            faults.is_empty(),
            "nothing more is deleted from the source, since on the target:{}\n\
             hint: put that right by hand, from the objects that the source still has, and run this again",
            listed(&faults)
        );
        let finishing = async {
            pause::hold(source, nodes.iter().filter(remaining)).await?;
            self.finish(&ledger, nodes, &present, &Remover::new(source), || ()).await
        };
        finishing.await.map_err(|error| unfinished(&error))
    }

    /// The source comes first: the copies are paused, and the target may be what failed.
    async fn undo(&self, ledger: &mut Ledger<'_>, reaches_target: bool) -> Result<()> {
        let Scope { source, namespace, .. } = self.scope;
        ledger.update(|entry| entry.leaving = None).await?;
        let entry = &ledger.entry;
        let local = entry.places.iter().filter(|place| place.namespace == namespace).cloned().collect();
        let nodes = graph::list_all(source, &local).await?;
        remove::withdraw(source, nodes.iter()).await?;
        let is_moving = |node: &&Node| !node.is_cluster() || entry.clusters.iter().any(|name| name == node.name());
        pause::release(source, nodes.iter().filter(is_moving)).await?;
        settle(entry.clusters.iter().map(|name| record::clear(source, namespace, name))).await?;
        if reaches_target {
            self.discard(entry).await.context("the source is active again, but paused copies remain on the target")?;
        }
        ledger.close().await
    }

    async fn discard(&self, entry: &Entry) -> Result<()> {
        let copier = Copier { target: self.target.cluster, id: &entry.id };
        let present = Graph::read(copier.target, &entry.places).await?;
        let copies = present.select(|node| copier.made(node));
        // Deleting an active Cluster's objects would destroy its machines.
        pause::hold(copier.target, present.each(&copies).filter(|node| node.is_cluster())).await?;
        Remover::new(copier.target).remove(&present, &copies, |_| ()).await
    }
}

const RUN_AGAIN: &str = "hint: run the same step again to finish the move";

fn unfinished(error: &anyhow::Error) -> anyhow::Error {
    anyhow!(
        "the move is unfinished; the target has every object, and no Cluster is active on both sides: {error:#}\n{RUN_AGAIN}"
    )
}

/// Each named Cluster that the source lacks must have gone to this target. True when any has.
async fn account_for_absent(scope: Scope<'_>, cargo: &Cargo, target: Option<&Target<'_>>) -> Result<bool> {
    let namespace = scope.namespace;
    let account = async |name: &String| {
        let Some(record) = record::read(scope.source, namespace, name).await? else {
            bail!(
                "there is no Cluster `{name}` in namespace `{namespace}` of the source\n\
                 hint: check `move.clusters`, and the step's `namespace`, `kubeConfig` and `context`"
            )
        };
        ensure!(
            target.is_none_or(|target| target.identity == record.target_id),
            "Cluster `{name}` was moved to another target, {}\nhint: move it on from there",
            record.target
        );
        console::info(format_args!("Cluster `{name}` has already moved to {}", record.target));
        Ok(())
    };
    let absent = scope.clusters.into_iter().flatten().filter(|name| cargo.clusters().all(|it| it.name() != *name));
    Ok(!settle(absent.map(account)).await?.is_empty())
}

/// Warns of what is left behind, unless the target has its own.
pub async fn name_left_behind(cargo: &Cargo, target: Option<&Target<'_>>) {
    let lacks = async |id| match target {
        Some(target) => target.lacks(id).await,
        None => true,
    };
    let lacking = join_all(cargo.left_behind.keys().map(lacks)).await;
    for ((id, reason), _) in cargo.left_behind.iter().zip(lacking).filter(|(_, is_lacking)| *is_lacking) {
        console::warn(format_args!("{} is left behind: {reason}", id.qualified()));
    }
}

/// `earlier` has the target's objects from before.
pub fn record_arrivals(cargo: &Cargo, earlier: &Graph, is_verified: impl Fn(usize) -> bool, journal: &Journal) {
    for index in cargo.graph.waves(&cargo.members).into_iter().flatten() {
        let node = &cargo.graph.nodes[index];
        journal.record(match earlier.get(&node.id()) {
            Some(twin) => Change::new(Action::Unchanged, twin.object.clone()),
            None => Change {
                verified: is_verified(index),
                ..Change::new(Action::Create, copy::fresh(pause::restored(node)))
            },
        });
    }
}

//! A move as a dry run.

use std::collections::HashSet;

use anyhow::Result;

use super::copy::{self, Copier};
use super::graph::Graph;
use super::report::{account_for_absent, name_left_behind, record_arrivals};
use super::survey::Survey;
use super::target::{self, Target};
use super::{GROUP, Scope, bystanders, ledger, listed, movable, strays};
use crate::cluster::Cluster;
use crate::console;
use crate::engine::{Action, Change, Journal, Planned};
use crate::manifest::{Fields, ObjectId};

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
        let found = Graph::read(target.cluster, &cargo.places()).await?;
        present = strays::without(target.cluster, &survey, &cargo, &found).await?;
        differing = target::check_namesakes(&cargo, &present)?;
        let absent = copy::absent_namespaces(target.cluster, &cargo).await?;
        judged = Copier { target: target.cluster, id: "dry-run" }.rehearse(&cargo, &found, &absent).await?;
    }
    target::warn_of_differences(&cargo, &differing);
    name_left_behind(&cargo, target).await;
    record_arrivals(&cargo, &present, |index| judged.contains(&index), journal);
    let leaving = cargo.leaving_without(&differing);
    if !leaving.is_empty() {
        let uids: HashSet<&str> = cargo.graph.each(&leaving).map(Fields::uid).collect();
        bystanders::find_and_name(&survey, |uid| uids.contains(uid)).await;
    }
    for index in cargo.graph.waves(&leaving).iter().rev().flatten() {
        journal.record(Change::new(Action::Delete, cargo.graph.nodes[*index].object.clone()).unverified());
    }
    Ok(())
}

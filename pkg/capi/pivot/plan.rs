//! A move as a dry run.

use std::collections::HashSet;

use anyhow::Result;

use super::copy;
use super::graph::Graph;
use super::report::{account_for_absent, name_left_behind, record_arrivals};
use super::survey::MoveSource;
use super::target::{self, MoveTarget};
use super::{GROUP, Scope, bystanders, listed, lock, movable, stale_copies};
use crate::client::Client;
use crate::engine::{Journal, Planned};
use crate::event;
use crate::object::{Action, Change};
use crate::object::{Fields, ObjectId};

/// Records what a move would do. With no `target`, that is an approximation. `planned` is for the source.
pub async fn plan_move(
    scope: Scope<'_>,
    target: Option<&Client>,
    planned: &Planned,
    journal: &Journal,
) -> Result<()> {
    let is_planned = |id: &ObjectId| {
        id.group == GROUP && id.kind == "Cluster" && id.namespace == scope.namespace
    };
    let is_chosen = |id: &ObjectId| scope.clusters.is_none_or(|names| names.contains(&id.name));
    let has_planned = planned.any_created(|id| is_planned(id) && is_chosen(id));
    if has_planned {
        event::warn(
            "Clusters that are only planned would move too; their objects are not known yet",
        );
    }
    if (has_planned || !planned.crds().is_empty()) && MoveSource::open(scope).await?.is_none() {
        return Ok(());
    }
    let survey = MoveSource::require(scope).await?;
    let target = match target {
        Some(target) => Some(MoveTarget::open(target).await?),
        None => None,
    };
    target
        .iter()
        .try_for_each(|target| target.check_is_not(&survey))?;
    let move_set = movable::read(&survey).await?;
    let mut target = target.as_ref();
    if let Some(state) = lock::read(scope.source, scope.namespace).await? {
        let to = &state.target;
        event::warn(format_args!(
            "an interrupted move to {to} would be finished, so this plan is an approximation"
        ));
        target = None;
    }
    if !has_planned {
        account_for_absent(scope, &move_set, target).await?;
    }
    let obstacles = movable::obstacles(&move_set);
    if !obstacles.is_empty() {
        event::warn(format_args!(
            "the move would wait, since:{}",
            listed(&obstacles)
        ));
    }
    let (mut present, mut judged, mut differing) = Default::default();
    if let Some(target) = target.filter(|_| !move_set.members.is_empty()) {
        target.check_can_serve(&survey, &move_set).await?;
        let found = Graph::read(target.cluster, &move_set.places()).await?;
        present = stale_copies::without(target.cluster, &survey, &move_set, &found).await?;
        differing = target::check_namesakes(&move_set, &present)?;
        let absent = copy::absent_namespaces(target.cluster, &move_set).await?;
        judged = copy::dry_run(target.cluster, "dry-run", &move_set, &found, &absent).await?;
    }
    target::warn_of_differences(&move_set, &differing);
    name_left_behind(&move_set, target).await;
    record_arrivals(
        &move_set,
        &present,
        |index| judged.contains(&index),
        journal,
    );
    let leaving = move_set.leaving_without(&differing);
    if !leaving.is_empty() {
        let uids: HashSet<&str> = move_set.graph.each(&leaving).map(Fields::uid).collect();
        bystanders::find_and_name(&survey, |uid| uids.contains(uid)).await;
    }
    for index in move_set.graph.waves(&leaving).iter().rev().flatten() {
        journal.record(
            Change::new(Action::Delete, move_set.graph.nodes[*index].object.clone()).unverified(),
        );
    }
    Ok(())
}

//! Reporting a checked move as a plan.

use anyhow::Result;

use super::check::{CheckedMove, EarlierWork, check_can_resume, check_move};
use super::source::{MoveSource, Scope};
use super::target::MoveTarget;
use super::{lock, report};
use crate::capi::api::GROUP;
use crate::client::Client;
use crate::engine::{Journal, Planned};
use crate::event;
use crate::object::{Action, Change, ObjectId};

/// Records what a move would do. With no `target`, that is an approximation. `planned` is for the source.
pub async fn plan_move(
    scope: Scope<'_>,
    target: Option<&Client>,
    planned: &Planned,
    journal: &Journal,
) -> Result<()> {
    let has_planned_clusters = planned.any_created(|id| is_in_scope(scope, id));
    if has_planned_clusters {
        event::warn(
            "Clusters that are only planned would move too; their objects are not known yet",
        );
    }
    let source = match MoveSource::open(scope).await? {
        Some(source) => source,
        None if has_planned_clusters || !planned.crds().is_empty() => return Ok(()),
        None => return Err(MoveSource::lacks_cluster_api().into()),
    };
    let mut target = match target {
        Some(target) => Some(MoveTarget::open(target, &source).await?),
        None => None,
    };
    let interrupted = lock::read(scope.source, scope.namespace).await?;
    if let Some(state) = &interrupted {
        if let Some(target) = &target {
            check_can_resume(state, target, scope.namespace)?;
        }
        let to = &state.target;
        let fate = if state.leaving.is_some() {
            "finished"
        } else {
            "undone first"
        };
        event::warn(format_args!(
            "an interrupted move to {to} would be {fate}, so this plan is an approximation"
        ));
        target = None;
    }
    let earlier = EarlierWork {
        clusters: has_planned_clusters,
        recovery: interrupted.is_some(),
    };
    let checked = check_move(&source, target.as_ref(), earlier).await?;
    report::warn_of_obstacles("move", &checked.obstacles);
    report::warn_of_differences(&checked.move_set, &checked.differing);
    report::warn_of_left_behind(&checked.move_set, target.as_ref()).await;
    checked.bystanders.warn_of_dependents();
    checked.bystanders.warn_of_unsearched(scope.namespace);
    record_changes(&checked, journal);
    Ok(())
}

fn is_in_scope(scope: Scope<'_>, id: &ObjectId) -> bool {
    let is_chosen = scope.clusters.is_none_or(|names| names.contains(&id.name));
    id.group == GROUP && id.kind == "Cluster" && id.namespace == scope.namespace && is_chosen
}

fn record_changes(checked: &CheckedMove, journal: &Journal) {
    let CheckedMove {
        move_set,
        present,
        admission,
        ..
    } = checked;
    report::record_arrivals(move_set, present, &admission.judged, journal);
    for wave in move_set.graph.waves(&checked.leaving()).iter().rev() {
        for node in move_set.graph.each(wave) {
            journal.record(Change::new(Action::Delete, node.object.clone()).unverified());
        }
    }
}

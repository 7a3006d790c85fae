//! What a move, its plan, an export and an import tell the user.

use anyhow::{Result, bail, ensure};
use futures::future::join_all;

use super::graph::Graph;
use super::move_set::MoveSet;
use super::target::MoveTarget;
use super::write::settle;
use super::{Scope, copy, pause, record};
use crate::engine::Journal;
use crate::error::Problem;
use crate::event;
use crate::object::Fields;
use crate::object::{Action, Change};

/// Each named Cluster that the source lacks must have gone to this target. True when any has.
pub async fn account_for_absent(
    scope: Scope<'_>,
    move_set: &MoveSet,
    target: Option<&MoveTarget<'_>>,
) -> Result<bool> {
    let namespace = scope.namespace;
    let account = async |name: &String| {
        let Some(record) = record::read(scope.source, namespace, name).await? else {
            bail!(
                Problem::new(format!(
                    "there is no Cluster `{name}` in namespace `{namespace}` of the source"
                ))
                .hint(
                    "check `move.clusters`, and the step's `namespace`, `kubeConfig` and `context`"
                )
            )
        };
        ensure!(
            target.is_none_or(|target| target.identity == record.target_id),
            Problem::new(format!(
                "Cluster `{name}` was moved to another target, {}",
                record.target
            ))
            .hint("move it on from there")
        );
        event::note(format_args!(
            "Cluster `{name}` has already moved to {}",
            record.target
        ));
        Ok(())
    };
    let absent = scope
        .clusters
        .into_iter()
        .flatten()
        .filter(|name| move_set.clusters().all(|it| it.name() != *name));
    Ok(!settle(absent.map(account)).await?.is_empty())
}

/// Warns of what is left behind, unless the target has its own.
pub async fn name_left_behind(move_set: &MoveSet, target: Option<&MoveTarget<'_>>) {
    let lacks = async |id| match target {
        Some(target) => target.lacks(id).await,
        None => true,
    };
    let lacking = join_all(move_set.left_behind.keys().map(lacks)).await;
    for ((id, reason), _) in move_set
        .left_behind
        .iter()
        .zip(lacking)
        .filter(|(_, is_lacking)| *is_lacking)
    {
        event::warn(format_args!("{} is left behind: {reason}", id.qualified()));
    }
}

/// `earlier` has the target's objects from before.
pub fn record_arrivals(
    move_set: &MoveSet,
    earlier: &Graph,
    is_verified: impl Fn(usize) -> bool,
    journal: &Journal,
) {
    for index in move_set
        .graph
        .waves(&move_set.members)
        .into_iter()
        .flatten()
    {
        let node = &move_set.graph.nodes[index];
        journal.record(match earlier.get(&node.id()) {
            Some(target_copy) => Change::new(Action::Unchanged, target_copy.object.clone()),
            None => Change {
                verified: is_verified(index),
                ..Change::new(Action::Create, copy::fresh(pause::restored(node)))
            },
        });
    }
}

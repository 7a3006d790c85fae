//! What a move, its plan, an export and an import tell the user.

use futures::future::join_all;

use super::graph::{Graph, Members};
use super::move_set::MoveSet;
use super::target::MoveTarget;
use super::wording::listed;
use super::{creation, pause};
use crate::engine::Journal;
use crate::event;
use crate::object::{Action, Change, Fields};

/// For the plan of a `move` or an `export`.
pub fn warn_of_obstacles(operation: &str, obstacles: &[String]) {
    if !obstacles.is_empty() {
        let obstacles = listed(obstacles);
        event::warn(format_args!(
            "the {operation} would wait, since:{obstacles}"
        ));
    }
}

pub fn warn_of_differences(move_set: &MoveSet, differing: &Members) {
    for name in move_set.graph.names(differing) {
        event::warn(format_args!(
            "{name} differs on the target; each side keeps its own"
        ));
    }
}

/// Passes over what the target has its own of.
pub async fn warn_of_left_behind(move_set: &MoveSet, target: Option<&MoveTarget<'_>>) {
    let lacks = async |id| match target {
        Some(target) => target.lacks(id).await,
        None => true,
    };
    let lacking = join_all(move_set.left_behind.keys().map(lacks)).await;
    for ((id, reason), is_lacking) in move_set.left_behind.iter().zip(lacking) {
        if is_lacking {
            event::warn(format_args!("{} is left behind: {reason}", id.qualified()));
        }
    }
}

/// `earlier` has the target's objects from before, and `verified` the members that it has accepted.
pub fn record_arrivals(move_set: &MoveSet, earlier: &Graph, verified: &Members, journal: &Journal) {
    let waves = move_set.graph.waves(&move_set.members);
    for index in waves.into_iter().flatten() {
        let node = &move_set.graph.nodes[index];
        journal.record(match earlier.get(&node.id()) {
            Some(target_copy) => Change::new(Action::Unchanged, target_copy.object.clone()),
            None => Change {
                verified: verified.contains(&index),
                ..Change::new(Action::Create, creation::fresh(pause::restored(node)))
            },
        });
    }
}

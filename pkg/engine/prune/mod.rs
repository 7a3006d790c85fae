//! Deleting what a step no longer has, once all that it has is in.

pub mod node_ports;
mod search;

use anyhow::Result;

pub use search::{Search, Unselected};

use super::batch::{Batch, Deletion};
use super::guard::{Intent, Interests};
use super::interpreter::Interpreter;
use super::{apply, delete};
use crate::object::ObjectId;

/// For `prune` with a selector.
pub async fn apply_and_prune(
    run: &impl Interpreter,
    mut batch: Batch,
    search: &Search,
    unselected: &Unselected,
) -> Result<()> {
    let view = run.view();
    let heirs = node_ports::postpone(view, &mut batch, search, unselected).await?;
    apply_before_pruning(run, &batch, search).await?;
    let mut dropped = search.prune_candidates(view, &batch.handles()).await?;
    dropped.retain(|(_, live)| !unselected.holds(live));
    let wanted: Vec<ObjectId> = batch.ids().chain(unselected.ids()).collect();
    let interests = Interests {
        set: None,
        wanted: &wanted,
    };
    let dropped = Deletion::of_live(dropped, view.rules)?;
    let clearance = delete::clear(view, dropped, |_| Intent::Prune, interests).await?;
    delete::delete_cleared(run, clearance.stages).await?;
    node_ports::hand_down(run, heirs).await
}

/// A plan that fails still shows its diffs, which may hold the values of a Secret that is dropped. Finding that
/// Secret has them masked.
pub async fn apply_before_pruning(
    run: &impl Interpreter,
    batch: &Batch,
    search: &Search,
) -> Result<()> {
    let applied = apply::apply(run, batch).await;
    if applied.is_err() {
        let _ = search
            .only("Secret")
            .prune_candidates(run.view(), &[])
            .await;
    }
    applied
}

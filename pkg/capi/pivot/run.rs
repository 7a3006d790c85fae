//! The order of a move: check, pause, copy, verify, commit, delete, activate.
//!
//! Before the commit the source is whole and every copy is paused, so the move can be undone. After it the target
//! is whole, and it is activated only once the source's Clusters are gone.

use anyhow::Result;

use super::bystanders::Bystanders;
use super::check::{CheckedMove, EarlierWork, check_move};
use super::lock::{self, MoveLock, MoveState};
use super::move_set::MoveSet;
use super::mover::{Copied, Mover};
use super::remove::Remover;
use super::source::{MoveSource, Scope};
use super::target::MoveTarget;
use super::wording::{RUN_AGAIN, unfinished, with_hints_of};
use super::{movable, report, stale_copies};
use crate::client::Writer;
use crate::engine::Journal;
use crate::error::Problem;
use crate::event;
use crate::object::Fields;

/// `source` writes to the cluster that `scope` reads.
pub async fn move_clusters(
    scope: Scope<'_>,
    source: &Writer,
    target: &Writer,
    journal: &Journal,
) -> Result<()> {
    let (source_writer, target_writer, namespace) = (source, target, scope.namespace);
    let source = &MoveSource::require(scope).await?;
    let (target, interrupted) = futures::try_join!(
        MoveTarget::open(target_writer, source),
        lock::find(source_writer, namespace)
    )?;
    let mover = Mover {
        source,
        target: &target,
        source_writer,
        target_writer,
        journal,
    };
    if let Some(lock) = interrupted {
        mover.resume(lock).await?;
    }
    let checked = check_move(source, Some(&target), EarlierWork::default()).await?;
    if !checked.move_set.members.is_empty() {
        return mover.execute(checked).await;
    }
    // Another run may have emptied the source just now, and not activated the target yet.
    lock::check_no_move_from(scope.source, namespace, "the source").await?;
    if !checked.has_gone {
        event::note(format_args!(
            "there is nothing to move in namespace `{namespace}`"
        ));
    }
    Ok(())
}

impl Mover<'_> {
    async fn execute(&self, checked: CheckedMove) -> Result<()> {
        let CheckedMove {
            move_set,
            admission,
            bystanders,
            ..
        } = checked;
        bystanders.warn_of_unsearched(self.namespace());
        admission.complete(self.target_writer, &move_set).await?;
        let planned = movable::wait_until_provisioned(self.source, move_set).await?;
        let state = MoveState {
            id: stale_copies::new_move_id(self.source),
            target: self.target.address(),
            target_id: self.target.identity.clone(),
            clusters: planned.clusters().map(|it| it.name().to_owned()).collect(),
            collections: planned.collections(),
            ..MoveState::default()
        };
        let mut lock = lock::open(self.source_writer, self.namespace(), state).await?;
        let remover = Remover::new(self.source_writer);
        match self
            .copy_and_finish(&mut lock, &planned, &bystanders, &remover)
            .await
        {
            Ok(()) => Ok(()),
            Err(error) if remover.has_begun() => Err(unfinished(&error).into()),
            Err(error) => Err(self.undo_after(&error, &mut lock).await.into()),
        }
    }

    async fn copy_and_finish(
        &self,
        lock: &mut MoveLock<'_>,
        planned: &MoveSet,
        foreseen: &Bystanders,
        remover: &Remover<'_>,
    ) -> Result<()> {
        let Copied {
            move_set,
            earlier,
            present,
            differing,
        } = self.copy(lock, planned).await?;
        let leaving = move_set.uids(&move_set.leaving_without(&differing));
        lock.update(|state| state.leaving = Some(leaving.clone()))
            .await?;
        report::warn_of_differences(&move_set, &differing);
        report::warn_of_left_behind(&move_set, Some(self.target)).await;
        // More may have come since the check, which a long wait may have followed.
        let bystanders = Bystanders::find(self.source, &leaving).await;
        bystanders.warn_of_dependents();
        if !bystanders.unsearched.is_subset(&foreseen.unsearched) {
            bystanders.warn_of_unsearched(self.namespace());
        }
        let mut nodes = move_set.graph.nodes.clone();
        nodes.extend(bystanders.dependents);
        let announce =
            || report::record_arrivals(&move_set, &earlier, &move_set.members, self.journal);
        self.finish(lock, nodes, &present, remover, announce).await
    }

    /// Undoes the move, and tells how that left things.
    async fn undo_after(&self, error: &anyhow::Error, lock: &mut MoveLock<'_>) -> Problem {
        let first = Problem::of(error);
        match self.undo(lock, true).await {
            Ok(()) => first.within("nothing was moved, and the source is as it was"),
            Err(_) if lock.is_lost() => lock.loss(),
            Err(second) => {
                let second = Problem::of(&second);
                let message = format!(
                    "{}\nthe move could not be undone: {}",
                    first.message, second.message
                );
                with_hints_of(message, &[first, second]).hint(RUN_AGAIN)
            }
        }
    }
}

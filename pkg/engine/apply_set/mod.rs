//! `applySet`: a Kubernetes ApplySet, whose record says where its members may be.
//!
//! The record is widened before anything is applied and narrowed after everything is pruned, so at any moment it
//! covers every member.

mod ownership;
mod record;
mod set;

use std::ops::ControlFlow;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use serde_json::json;

pub use ownership::{Installation, check_not_others, find_set, respect_sets};
pub use set::ApplySet;

use super::batch::{self, Batch, Deletion, Found};
use super::delete::{self, Clearance, Spared};
use super::guard::{Intent, Interests};
use super::interpreter::Interpreter;
use super::prune::{self, Unselected, node_ports};
use super::rules::Rules;
use super::view::ClusterView;
use super::{apply, membership};
use crate::client::ObjectRef;
use crate::client::{ApiError, Write};
use crate::error::Problem;
use crate::object::{Fields, ObjectId, Selector};
use crate::retry;
use crate::settings::Timeout;
use record::{MANAGER, SetRecord};

/// How often a write to the record may lose to another run's.
const RECORD_TRIES: usize = 10;

/// Applies a batch that the set has admitted, then prunes the members that it no longer has.
pub async fn apply(
    run: &impl Interpreter,
    set: &ApplySet,
    mut batch: Batch,
    unselected: &Unselected,
) -> Result<()> {
    let view = run.view();
    let recorded = set.read_record(view).await?;
    if !recorded.is_stored() {
        apply_home(run, set, &mut batch).await?;
    }
    let span = set.span_of(&batch.ids().collect::<Vec<_>>());
    let widen = |record: &mut SetRecord| {
        record.span = record.span.with(&span);
        set.sign(record);
    };
    let widened = update_record(run, set, recorded, widen).await?;
    join_shared(run, set).await?;
    let search = set.search_within(view, &widened).await?;
    let heirs = node_ports::postpone(view, &mut batch, &search, unselected).await?;
    let applied = prune::apply_before_pruning(run, &batch, &search).await;

    let mut current = widened.clone();
    if run.writer().is_some() {
        current = set.read_record(view).await?;
        let is_undisturbed = current.span.covers(&span) && widened.span.covers(&current.span);
        if !is_undisturbed || !current.is_stored() {
            update_record(run, set, current, widen).await?;
            return applied.and(Err(set.overlap().into()));
        }
    }
    applied?;

    let candidates = search.prune_candidates(view, &batch.handles()).await?;
    let staying = prune_members(run, set, &batch, candidates, unselected).await?;
    node_ports::hand_down(run, heirs).await?;
    let (searched, needed) = (current.span.clone(), span.with(&set.span_of(&staying)));
    // What another run has added since is for that run to narrow.
    let narrow = |record: &mut SetRecord| {
        if record.is_stored() && searched.covers(&record.span) {
            record.narrow(needed.clone());
        }
    };
    update_record(run, set, current, narrow).await.map(drop)
}

/// The record cannot be written before its namespace exists.
async fn apply_home(run: &impl Interpreter, set: &ApplySet, batch: &mut Batch) -> Result<()> {
    let home = ObjectId::new("", "Namespace", "", set.parent.namespace());
    if let Some(item) = batch.items.iter().find(|item| item.handle.id == home) {
        apply::apply(run, &Batch::new(vec![item.clone()])?).await?;
        batch.applied.push(home);
    }
    Ok(())
}

async fn join_shared(run: &impl Interpreter, set: &ApplySet) -> Result<()> {
    let Some(writer) = run.writer() else {
        return Ok(());
    };
    for path in &set.joining {
        let patch = json!({"metadata": {"labels": {membership::sharing_label(set.id()): ""}}});
        writer
            .write(&Write::merge_patch(path, patch).manager(MANAGER))
            .await?;
    }
    Ok(())
}

/// Gives the candidates that stay members.
async fn prune_members(
    run: &impl Interpreter,
    set: &ApplySet,
    batch: &Batch,
    candidates: Vec<Found>,
    unselected: &Unselected,
) -> Result<Vec<ObjectId>> {
    let view = run.view();
    let (passed_over, dropped): (Vec<Found>, Vec<Found>) = candidates
        .into_iter()
        .partition(|(_, live)| unselected.holds(live));
    let mut wanted: Vec<ObjectId> = batch.ids().chain(unselected.ids()).collect();
    wanted.push(set.parent.handle.id.clone());
    let interests = Interests {
        set: Some(set.id()),
        wanted: &wanted,
    };
    let dropped = Deletion::of_live(dropped, view.rules)?;
    let Clearance { stages, spared } =
        delete::clear(view, dropped, |_| Intent::Prune, interests).await?;
    let (undecided, leaving): (Vec<Spared>, Vec<Spared>) =
        spared.into_iter().partition(|one| one.is_undecided);
    release(run, set, &leaving).await?;
    delete::delete_cleared(run, stages).await?;
    let passed_over = passed_over.iter().map(|(_, live)| live.id());
    Ok(passed_over
        .chain(undecided.iter().map(|one| one.live.id()))
        .collect())
}

/// Deletes what is named, every other member, and last the record.
pub async fn delete(
    run: &impl Interpreter,
    set: &ApplySet,
    mut named: Deletion,
    selector: Option<&str>,
) -> Result<()> {
    let view = run.view();
    let record = set.read_record(view).await?;
    let search = set.search_within(view, &record).await?;
    let unnamed = search.prune_candidates(view, &named.handles()).await?;
    check_unnamed(&unnamed, selector, view.rules)?;
    let count = named.items.len();
    if !unnamed.is_empty() {
        named
            .items
            .extend(unnamed.into_iter().map(batch::live_item));
        named = Deletion::new(named.items, view.rules)?;
    }
    let intent = |position: usize| {
        if position < count {
            Intent::Uninstall
        } else {
            Intent::Sweep
        }
    };
    let interests = Interests {
        set: Some(set.id()),
        wanted: &[],
    };
    let Clearance { stages, spared } = delete::clear(view, named, intent, interests).await?;
    release(run, set, &spared).await?;
    delete::delete_cleared(run, stages).await?;
    if !record.is_stored() {
        return Ok(());
    }
    match run.send(&set.parent.deletion(&record)).await {
        Err(error) if error.is_conflict() => bail!(set.overlap()),
        Err(error) if !error.is_not_found() => {
            return Err(error).context("cannot delete the set's record");
        }
        _ => view.planned.note_deletion(set.parent.handle.id.clone()),
    }
    if run.writer().is_some() && has_late_members(run, set, &record).await? {
        update_record(run, set, SetRecord::default(), |anew| {
            *anew = record.clone().unstored()
        })
        .await?;
        bail!(set.overlap());
    }
    Ok(())
}

/// Makes the refusals of [`delete`] ahead of its turn. `going` is all that the step names.
pub async fn check_unnamed_members(
    view: ClusterView<'_>,
    set: &ApplySet,
    going: &[ObjectRef],
    selector: Option<&str>,
) -> Result<()> {
    let unnamed = set
        .search(view)
        .await?
        .prune_candidates(view, going)
        .await?;
    check_unnamed(&unnamed, selector, view.rules)
}

/// An overlapping run that needed no wider record has left no trace in it.
async fn has_late_members(
    run: &impl Interpreter,
    set: &ApplySet,
    record: &SetRecord,
) -> Result<bool> {
    let search = set.search_within(run.view(), record).await?;
    let is_unauthorized = |error: &ApiError| matches!(error.code, 401 | 403);
    match search.prune_candidates(run.view(), &[]).await {
        // The account's rights may have gone with the set.
        Err(error) if error.downcast_ref().is_some_and(is_unauthorized) => Ok(false),
        late => Ok(late?.iter().any(|(_, live)| !live.is_terminating())),
    }
}

/// Refuses an uninstall that cannot have meant the members that it does not name.
fn check_unnamed(members: &[Found], selector: Option<&str>, rules: &dyn Rules) -> Result<()> {
    if let Some((_, unlisted)) = members
        .iter()
        .find(|(_, live)| rules.is_deleted_first(live))
    {
        bail!(
            Problem::new(format!(
                "the set holds {}, which needs the other members and is deleted only by name",
                unlisted.id().qualified()
            ))
            .hint("list it in this step's `manifests`")
        );
    }
    if let Some(selector) = selector.map(Selector::parse).transpose()?
        && let Some((_, spared)) = members.iter().find(|(_, live)| !selector.matches(live))
    {
        bail!(
            Problem::new(format!(
                "the set holds {}, which `selector` does not match",
                spared.id().qualified()
            ))
            .hint(
                "remove `selector` to delete the whole set, or `applySet` to delete only what \
                 matches"
            )
        );
    }
    Ok(())
}

/// What is kept leaves the set.
async fn release(run: &impl Interpreter, set: &ApplySet, spared: &[Spared]) -> Result<()> {
    // What holds others leaves first, or a rerun would prune it once they are no longer members.
    let (holders, others): (Vec<&Spared>, Vec<&Spared>) = spared
        .iter()
        .partition(|one| membership::is_shareable(&one.live));
    for Spared { handle, live, .. } in holders.into_iter().chain(others) {
        run.view().planned.note_release(handle.id.clone(), set.id());
        let is_member = membership::sets_of(live).iter().any(|id| id == set.id());
        let request =
            Write::merge_patch(handle.path(), membership::release(live, set.id())).manager(MANAGER);
        if is_member
            && let Some(writer) = run.writer()
            && let Err(error) = writer.write(&request).await
            && !error.is_not_found()
        {
            return Err(error.into());
        }
    }
    Ok(())
}

/// Stores what `edit` makes of the latest record, unless that changes nothing.
async fn update_record(
    run: &impl Interpreter,
    set: &ApplySet,
    mut known: SetRecord,
    edit: impl Fn(&mut SetRecord),
) -> Result<SetRecord> {
    let attempt = async || {
        let mut edited = known.clone();
        edit(&mut edited);
        let Some(writer) = run.writer() else {
            return Ok(ControlFlow::Break(edited));
        };
        if edited == known {
            return Ok(ControlFlow::Break(edited));
        }
        if let Some(stored) = set.parent.write(writer, &edited).await? {
            return Ok(ControlFlow::Break(stored));
        }
        known = set.read_record(run.view()).await?;
        Ok(ControlFlow::Continue(()))
    };
    let pauses = retry::every(Duration::ZERO).with_max_times(RECORD_TRIES);
    let stored = retry::poll_until(Timeout::NONE.start(), pauses, attempt).await?;
    stored.map_err(|()| set.overlap().into())
}

//! Tells how far a cluster is from what operations ask for. Reading is enough for that.

mod comparer;
mod members;
mod objects;

use anyhow::Result;
use futures::future::try_join_all;

pub use objects::{Inspected, status_of};

use super::batch::Deletion;
use super::delete;
use super::guard::{Intent, Interests};
use super::operation::{Operation, Pruning};
use super::view::ClusterView;
use crate::client::ObjectRef;
use crate::object::ObjectId;
use crate::object::status::Drift;
use objects::{compare, judge};

pub async fn inspect(
    operations: Vec<Operation<'_>>,
    view: ClusterView<'_>,
) -> Result<Vec<Inspected>> {
    let nested = |operations| Box::pin(inspect(operations, view));
    let mut all = Vec::new();
    for operation in operations {
        match operation {
            Operation::Apply(batch, pruning, options) => {
                // Found first, so that the values of a dropped Secret are masked in the diffs.
                let dropped = find_dropped(view, &batch.handles(), pruning).await?;
                all.extend(compare(view, batch.items, options).await?);
                all.extend(dropped);
            }
            Operation::Prune(dropped, _) => {
                all.extend(extras(view, dropped, Interests::default()).await?);
            }
            Operation::InspectSet(set) => all.extend(members::inspect(view, &set).await?),
            Operation::Later(operations) => all.extend(nested(operations.await?).await?),
            Operation::Try { operations, .. } => all.extend(nested(operations).await?),
            Operation::Delete(..)
            | Operation::DeleteSet { .. }
            | Operation::Move(_)
            | Operation::Store(_)
            | Operation::Wait(..)
            | Operation::WaitUntil(_) => {}
        }
    }
    Ok(all)
}

async fn find_dropped(
    view: ClusterView<'_>,
    handles: &[ObjectRef],
    pruning: Pruning,
) -> Result<Vec<Inspected>> {
    let (search, unselected, set) = match pruning {
        Pruning::None => return Ok(Vec::new()),
        Pruning::BySelector(search, unselected) => (search, unselected, None),
        Pruning::BySet(set, unselected) => (set.search(view).await?, unselected, Some(set)),
    };
    let mut dropped = search.prune_candidates(view, handles).await?;
    dropped.retain(|(_, live)| !unselected.holds(live));
    let named = handles.iter().map(|handle| handle.id.clone());
    let mut wanted: Vec<ObjectId> = named.chain(unselected.ids()).collect();
    wanted.extend(set.iter().map(|set| set.record().id.clone()));
    let interests = Interests {
        set: set.as_ref().map(|set| set.id()),
        wanted: &wanted,
    };
    extras(view, Deletion::of_live(dropped, view.rules)?, interests).await
}

/// What the guard would keep is no drift, since no run would remove it.
async fn extras(
    view: ClusterView<'_>,
    dropped: Deletion,
    interests: Interests<'_>,
) -> Result<Vec<Inspected>> {
    let clearance = delete::clear(view, dropped, |_| Intent::Prune, interests).await?;
    let judged = clearance.into_cleared().map(async |(handle, live)| {
        let mut inspected = judge(view, &handle, live).await?;
        inspected.status.drift = Drift::Extra;
        anyhow::Ok(inspected)
    });
    try_join_all(judged).await
}

//! Putting a deletion before the guard.

use std::collections::{BTreeMap, HashSet};

use anyhow::{Result, bail};
use serde_json::Value;

use crate::client::ObjectRef;
use crate::engine::batch::{Deletion, Outset};
use crate::engine::guard::{self, Decision, Fallout, Intent, Interests};
use crate::engine::item::Item;
use crate::engine::membership;
use crate::engine::view::ClusterView;
use crate::error::Problem;
use crate::event;
use crate::object::{Fields, ObjectId};
use crate::words::counted;

/// An object that the guard has let go. Nothing else can be deleted.
pub struct Cleared {
    pub(super) item: Item,
    pub(super) live: Value,
    pub(super) fallout: Fallout,
}

/// An object that the guard has kept.
pub struct Spared {
    pub handle: ObjectRef,
    pub live: Value,
    /// A later run that sees more may let it go.
    pub is_undecided: bool,
}

pub struct Clearance {
    pub stages: Vec<Vec<Cleared>>,
    pub spared: Vec<Spared>,
}

impl Clearance {
    /// What may go, as it is.
    pub fn into_cleared(self) -> impl Iterator<Item = (ObjectRef, Value)> {
        let all = self.stages.into_iter().flatten();
        all.map(|one| (one.item.handle, one.live))
    }
}

/// `intent` takes a position in the deletion. Records what is kept, and passes over what is gone already.
pub async fn clear(
    view: ClusterView<'_>,
    deletion: Deletion,
    intent: impl Fn(usize) -> Intent,
    interests: Interests<'_>,
) -> Result<Clearance> {
    let Outset {
        states,
        surroundings,
    } = match deletion.checked.take(view.journal) {
        Some((present, _)) => present,
        None => deletion.read(view).await?,
    };
    let (mut doomed, mut uids) = (Vec::new(), HashSet::new());
    for (position, (item, live)) in deletion.items.into_iter().zip(states).enumerate() {
        let Some(live) = live else { continue };
        // Two groups may serve the same object.
        if !uids.insert(live.uid().to_owned()) {
            continue;
        }
        let live = membership::with_keep_of(&item.object, live);
        doomed.push((position, item, live));
    }
    let case: Vec<_> = doomed
        .iter()
        .map(|(position, _, live)| (live, intent(*position)))
        .collect();
    let decisions = guard::judge_among(view, surroundings, &case, interests);
    let (mut cleared, mut spared) = (BTreeMap::new(), Vec::new());
    for ((position, item, live), decision) in doomed.into_iter().zip(decisions) {
        let is_undecided = matches!(decision, Decision::Undecided(_));
        match decision {
            Decision::Goes(fallout) => {
                warn_of_unseen(&item.handle.id, &fallout.unseen);
                cleared.insert(
                    position,
                    Cleared {
                        item,
                        live,
                        fallout,
                    },
                );
            }
            Decision::Kept(reason)
                if intent(position) == Intent::Uninstall && view.rules.is_deleted_first(&live) =>
            {
                let id = item.handle.id.qualified();
                let message = format!(
                    "{id} cannot be deleted, since {reason}, and it needs the step's other objects"
                );
                bail!(
                    Problem::new(message)
                        .hint("remove that cause, or take the cluster out of this step")
                );
            }
            Decision::Kept(reason) | Decision::Undecided(reason) => {
                view.journal.keep(&live, reason);
                spared.push(Spared {
                    handle: item.handle,
                    live,
                    is_undecided,
                });
            }
        }
    }
    let take = |stage: Vec<usize>| {
        stage
            .iter()
            .filter_map(|position| cleared.remove(position))
            .collect()
    };
    Ok(Clearance {
        stages: deletion.stages.into_iter().map(take).collect(),
        spared,
    })
}

fn warn_of_unseen(holder: &ObjectId, kinds: &[String]) {
    if let [first, rest @ ..] = kinds {
        let more = if rest.is_empty() {
            String::new()
        } else {
            format!(" and {}", counted(rest.len(), "other kind"))
        };
        event::warn(format_args!(
            "{holder} may take more along than is named: {first}{more} cannot be listed"
        ));
    }
}

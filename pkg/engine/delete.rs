//! Deleting a batch, in the reverse of its stages.

use std::collections::{HashMap, HashSet};

use anyhow::{Result, bail};
use futures::future::join_all;
use serde_json::Value;

use super::change::Failures;
use super::guard::{Decision, Fallout, Intent, Interests};
use super::membership::{self, Retention};
use super::order::{self, Rank};
use super::resolve::{Item, Known};
use super::{Action, Batch, Change, Engine};
use crate::client::ObjectRef;
use crate::client::{ApiError, ApiResource, Client, Request};
use crate::client::{read_all, read_states};
use crate::error::Problem;
use crate::event::{self, Activity};
use crate::object::{Fields, FieldsMut, Object, ObjectId, Origin};
use crate::settings::Timeout;
use crate::words::counted;

const HEAD_START: Timeout = Timeout::minutes(2);

#[derive(Clone, Copy)]
enum Patience {
    Full,
    /// For what may need a later stage to stay, or just as well to go.
    HeadStart,
}

#[derive(Default)]
struct Progress {
    failures: Failures,
    /// With their uids.
    awaited_last: Vec<(ObjectRef, String)>,
}

fn is_volume(object: &Value) -> bool {
    object.is("", "PersistentVolume") || object.is("", "PersistentVolumeClaim")
}

/// Objects that the guard has let go. Nothing else can be deleted.
pub struct Cleared {
    batch: Batch,
    fallout: HashMap<ObjectId, Fallout>,
}

/// An object that the guard has kept.
pub struct Spared {
    pub handle: ObjectRef,
    pub live: Value,
    /// A later run that sees more may let it go.
    pub is_undecided: bool,
}

impl Batch {
    /// Objects that were read from the cluster, for deleting those very ones and no later namesake.
    pub fn of_live(objects: impl IntoIterator<Item = (ApiResource, Value)>) -> Self {
        let item = |(resource, live): (ApiResource, Value)| Item {
            handle: ObjectRef {
                resource,
                id: live.id(),
            },
            object: Object::new(live, Origin::default()),
            known: Known::Served,
            judged_by: None,
        };
        Self {
            items: objects.into_iter().map(item).collect(),
            ..Self::default()
        }
    }
}

impl Engine<'_> {
    /// Deletes what an uninstall names, as far as the guard lets it.
    pub async fn delete(&self, batch: &Batch) -> Result<()> {
        let batch = Batch {
            items: batch.items.clone(),
            ..Batch::default()
        };
        self.delete_cleared(
            &self
                .clear(batch, |_| Intent::Uninstall, Interests::default())
                .await?
                .0,
        )
        .await
    }

    /// Puts a batch before the guard, with an intent for each position, and says what is kept. Writes nothing.
    pub(super) async fn clear(
        &self,
        batch: Batch,
        intent: impl Fn(usize) -> Intent,
        interests: Interests<'_>,
    ) -> Result<(Cleared, Vec<Spared>)> {
        let Some(client) = self.client else {
            return Ok((
                Cleared {
                    batch,
                    fallout: HashMap::new(),
                },
                Vec::new(),
            ));
        };
        let states = read_all(client, &batch.handles()).await?;
        let (mut doomed, mut uids) = (Vec::new(), HashSet::new());
        for (position, (item, live)) in batch.items.into_iter().zip(states).enumerate() {
            let Some(mut live) = live.filter(|live| uids.insert(live.uid().to_owned())) else {
                continue;
            };
            // The manifest of an uninstall may be newer than the object.
            if Retention::of(&item.object) == Retention::Kept {
                live.set_annotation(membership::KEEP, "true");
            }
            doomed.push((item, live, intent(position)));
        }
        let verdicts = self
            .judge(
                &Vec::from_iter(doomed.iter().map(|(_, live, why)| (live, *why))),
                interests,
            )
            .await?;
        let (mut cleared, mut spared) = (
            Cleared {
                batch: Batch::default(),
                fallout: HashMap::new(),
            },
            Vec::new(),
        );
        for ((item, live, intent), verdict) in doomed.into_iter().zip(verdicts) {
            let is_undecided = matches!(verdict, Decision::Undecided(_));
            match verdict {
                Decision::Goes(fallout) => {
                    warn_of_unseen(&item.handle.id, &fallout.unseen);
                    cleared.fallout.insert(item.handle.id.clone(), fallout);
                    cleared.batch.items.push(item);
                }
                Decision::Kept(reason) if intent == Intent::Uninstall && self.rules.is_deleted_first(&live) => bail!(Problem::new(format!("{} cannot be deleted, since {reason}, and it needs the step's other objects", item.handle.id.qualified())).hint("remove that cause, or take the cluster out of this step")),
                Decision::Kept(reason) | Decision::Undecided(reason) => {
                    self.journal.keep(&live, reason);
                    spared.push(Spared { handle: item.handle, live, is_undecided });
                }
            }
        }
        Ok((cleared, spared))
    }

    /// Each stage is gone, finalizers and all, before the next begins. A failure stops the stages after it, which
    /// hold what the failed object may still need. What is already gone is passed over.
    pub(super) async fn delete_cleared(&self, cleared: &Cleared) -> Result<()> {
        let batch = &cleared.batch;
        let mut stages = order::for_delete(&batch.items, self.rules)?;
        let Some(client) = self.client else {
            for position in stages.into_iter().flatten() {
                self.journal.record(
                    Change::new(Action::Delete, batch.items[position].object.value.clone())
                        .unverified(),
                );
            }
            return Ok(());
        };
        let _activity = Activity::start(format_args!(
            "deleting {}",
            counted(batch.items.len(), "object")
        ));
        let is_custom = |position: &usize| Rank::of(&batch.items[*position].object) == Rank::Custom;
        let rest = stages.split_off(
            stages
                .iter()
                .rposition(|stage| stage.iter().any(is_custom))
                .map_or(0, |last| last + 1),
        );
        let mut progress = Progress::default();
        for stage in stages {
            self.delete_stage(client, cleared, &stage, Patience::Full, &mut progress)
                .await?;
        }
        let (in_use, finalized) = futures::join!(
            crds_in_use(client, batch, &rest),
            finalized_by_controllers(client, batch, &rest)
        );
        self.delete_stage(client, cleared, &in_use, Patience::Full, &mut progress)
            .await?;
        self.delete_stage(
            client,
            cleared,
            &finalized,
            Patience::HeadStart,
            &mut progress,
        )
        .await?;
        let early: HashSet<usize> = in_use.into_iter().chain(finalized).collect();
        for mut stage in rest {
            stage.retain(|position| !early.contains(position));
            self.delete_stage(client, cleared, &stage, Patience::Full, &mut progress)
                .await?;
        }
        progress.failures.into_result("could not be deleted")?;
        if self.options.wait_for_deletion {
            self.wait_gone(progress.awaited_last).await
        } else {
            Ok(())
        }
    }

    async fn delete_stage(
        &self,
        client: &Client,
        Cleared { batch, fallout }: &Cleared,
        stage: &[usize],
        retry_timeout: Patience,
        progress: &mut Progress,
    ) -> Result<()> {
        if !progress.failures.is_empty() && !self.options.dry_run {
            return Ok(());
        }
        let items: Vec<&Item> = stage
            .iter()
            .map(|position| &batch.items[*position])
            .collect();
        let mut lingering = Vec::new();
        let deletions = items
            .iter()
            .map(|item| self.delete_one(client, item, fallout[&item.handle.id].orphans));
        for (item, outcome) in items.iter().zip(join_all(deletions).await) {
            match outcome {
                Ok(Some(last_state)) => {
                    if last_state.is_terminating() {
                        // A volume goes only after its claim and pods, which may go only with their Namespace.
                        let awaited = if is_volume(&last_state) {
                            &mut progress.awaited_last
                        } else {
                            &mut lingering
                        };
                        awaited.push((item.handle.clone(), last_state.uid().to_owned()));
                    }
                    let along = fallout[&item.handle.id].along.clone();
                    self.conclude(
                        item,
                        Change {
                            along,
                            ..Change::new(Action::Delete, last_state)
                        },
                    );
                }
                Ok(None) => {}
                Err(error) => progress
                    .failures
                    .add(&item.object.origin, &item.handle.id, error),
            }
        }
        let must_be_gone = items.len() < batch.items.len()
            && items
                .iter()
                .any(|item| self.rules.is_deleted_first(&item.object));
        match retry_timeout {
            _ if !(self.options.wait_for_deletion || must_be_gone)
                || !progress.failures.is_empty() =>
            {
                Ok(())
            }
            Patience::Full => self.wait_gone(lingering).await,
            Patience::HeadStart => {
                progress.awaited_last.extend(lingering.clone());
                HEAD_START
                    .start()
                    .within(self.wait_gone(lingering))
                    .await
                    .unwrap_or(Ok(()))
            }
        }
    }

    /// Gives the object's last known state, or `None` when it was not there.
    async fn delete_one(
        &self,
        client: &Client,
        item: &Item,
        orphans: bool,
    ) -> Result<Option<Value>, ApiError> {
        let mut last_state = None;
        if self.options.dry_run {
            let Some(live) = item.handle.read(client).await? else {
                return Ok(None);
            };
            last_state = Some(live);
        }
        // A manifest that was exported from a cluster has some other object's uid.
        let uid = Some(item.object.uid())
            .filter(|uid| !uid.is_empty() && item.object.origin == Origin::default());
        let request =
            Request::delete(item.handle.path(), uid).grace_period(self.options.grace_period);
        let (request, mut retries) = (
            request.orphaning(orphans).dry_run(self.options.dry_run),
            client.retries(),
        );
        loop {
            match client.send(&request).await {
                Ok(reply) if reply.kind() == item.handle.id.kind => {
                    return Ok(last_state.or(Some(reply)));
                }
                Ok(_) => return Ok(last_state.or_else(|| Some(item.object.value.clone()))),
                Err(error)
                    if error.is_not_found()
                        || (uid.is_some() && error.says("Precondition failed")) =>
                {
                    return Ok(None);
                }
                Err(error) if error.is_conflict() => match item.handle.read(client).await? {
                    // Older servers refuse to delete a Namespace twice.
                    Some(live) if live.is_terminating() => return Ok(Some(live)),
                    _ => retries.after(error).await?,
                },
                Err(error) => return Err(error),
            }
        }
    }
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

/// The CRDs that still have instances from elsewhere. Deleting a CRD deletes those too, and their finalizers
/// need the controllers, so these CRDs cannot wait for the last stage.
async fn crds_in_use(client: &Client, batch: &Batch, stages: &[Vec<usize>]) -> Vec<usize> {
    let check = async |position: usize| {
        let resource = ApiResource::served_by(&batch.items[position].object)
            .into_iter()
            .next()?;
        let page = client
            .send_once(&Request::get(resource.collection_path("")).param("limit", 1))
            .await
            .ok()?;
        (!page.items("/items").is_empty()).then_some(position)
    };
    let crds = stages
        .iter()
        .flatten()
        .copied()
        .filter(|position| batch.items[*position].object.is_crd());
    join_all(crds.map(check))
        .await
        .into_iter()
        .flatten()
        .collect()
}

/// The built-in objects with a finalizer that a workload among them may be the one to remove, such as an Ingress
/// or an operator's Secret.
async fn finalized_by_controllers(
    client: &Client,
    batch: &Batch,
    stages: &[Vec<usize>],
) -> Vec<usize> {
    let item = |position: &usize| &batch.items[*position];
    let (workloads, mut others): (Vec<usize>, Vec<usize>) = stages
        .iter()
        .flatten()
        .partition(|position| order::pods_of(&item(position).object).is_some());
    let holds_data = |object: &Value| membership::is_shareable(object) || is_volume(object);
    others.retain(|position| !workloads.is_empty() && !holds_data(&item(position).object));
    let states = read_states(client, others.iter().map(|position| &item(position).handle)).await;
    let is_finalized = |live: &Value| !live.items("/metadata/finalizers").is_empty();
    others.retain(|position| {
        states
            .get(&item(position).handle.id)
            .is_some_and(|live| live.as_ref().is_some_and(is_finalized))
    });
    others
}

//! Deleting a batch, in the reverse of its stages.

use std::collections::HashSet;

use anyhow::Result;
use futures::future::join_all;
use serde_json::Value;

use super::change::Failures;
use super::order::{self, Rank};
use super::resolve::{Item, Known};
use super::states::read_states;
use super::{Action, Batch, Change, Engine, Handle};
use crate::cluster::{ApiError, Cluster, Request, Resource};
use crate::console::{Activity, counted};
use crate::manifest::{Fields, Object, Origin};
use crate::settings::Timeout;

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
    awaited_last: Vec<(Handle, String)>,
}

fn is_volume(object: &Value) -> bool {
    object.is("", "PersistentVolume") || object.is("", "PersistentVolumeClaim")
}

/// Whether deleting the object takes more with it than a manifest can bring back.
pub fn holds_data(object: &Value) -> bool {
    object.is_crd() || object.is("", "Namespace") || is_volume(object)
}

impl Batch {
    /// Objects that were read from the cluster, for deleting those very ones and no later namesake.
    pub fn of_live(objects: impl IntoIterator<Item = (Resource, Value)>) -> Self {
        let item = |(resource, live): (Resource, Value)| Item {
            handle: Handle { resource, id: live.id() },
            object: Object::new(live, Origin::default()),
            known: Known::Served,
            judged_by: None,
        };
        Self { items: objects.into_iter().map(item).collect(), ..Self::default() }
    }
}

impl Engine<'_> {
    /// Each stage is gone, finalizers and all, before the next begins. A failure stops the stages after it, which
    /// hold what the failed object may still need. What is already gone is passed over.
    pub async fn delete(&self, batch: &Batch) -> Result<()> {
        let mut stages = order::for_delete(&batch.items, self.rules)?;
        let Some(cluster) = self.cluster else {
            for position in stages.into_iter().flatten() {
                self.journal
                    .record(Change::new(Action::Delete, batch.items[position].object.value.clone()).unverified());
            }
            return Ok(());
        };
        let _activity = Activity::start(format_args!("deleting {}", counted(batch.items.len(), "object")));
        let is_custom = |position: &usize| Rank::of(&batch.items[*position].object) == Rank::Custom;
        let rest =
            stages.split_off(stages.iter().rposition(|stage| stage.iter().any(is_custom)).map_or(0, |last| last + 1));
        let mut progress = Progress::default();
        for stage in stages {
            self.delete_stage(cluster, batch, &stage, Patience::Full, &mut progress).await?;
        }
        let (in_use, finalized) =
            futures::join!(crds_in_use(cluster, batch, &rest), finalized_by_controllers(cluster, batch, &rest));
        self.delete_stage(cluster, batch, &in_use, Patience::Full, &mut progress).await?;
        self.delete_stage(cluster, batch, &finalized, Patience::HeadStart, &mut progress).await?;
        let early: HashSet<usize> = in_use.into_iter().chain(finalized).collect();
        for mut stage in rest {
            stage.retain(|position| !early.contains(position));
            self.delete_stage(cluster, batch, &stage, Patience::Full, &mut progress).await?;
        }
        progress.failures.into_result("could not be deleted")?;
        if self.options.wait_for_deletion { self.wait_gone(progress.awaited_last).await } else { Ok(()) }
    }

    async fn delete_stage(
        &self,
        cluster: &Cluster,
        batch: &Batch,
        stage: &[usize],
        patience: Patience,
        progress: &mut Progress,
    ) -> Result<()> {
        if !progress.failures.is_empty() && !self.options.dry_run {
            return Ok(());
        }
        let items: Vec<&Item> = stage.iter().map(|position| &batch.items[*position]).collect();
        let mut lingering = Vec::new();
        for (item, outcome) in items.iter().zip(join_all(items.iter().map(|item| self.delete_one(cluster, item))).await)
        {
            match outcome {
                Ok(Some(last_state)) => {
                    if last_state.is_terminating() {
                        // A volume goes only after its claim and pods, which may go only with their Namespace.
                        let awaited = if is_volume(&last_state) { &mut progress.awaited_last } else { &mut lingering };
                        awaited.push((item.handle.clone(), last_state.uid().to_owned()));
                    }
                    self.conclude(item, Change::new(Action::Delete, last_state));
                }
                Ok(None) => {}
                Err(error) => progress.failures.add(&item.object.origin, &item.handle.id, error),
            }
        }
        let must_be_gone =
            items.len() < batch.items.len() && items.iter().any(|item| self.rules.is_deleted_first(&item.object));
        match patience {
            _ if !(self.options.wait_for_deletion || must_be_gone) || !progress.failures.is_empty() => Ok(()),
            Patience::Full => self.wait_gone(lingering).await,
            Patience::HeadStart => {
                progress.awaited_last.extend(lingering.clone());
                HEAD_START.start().within(self.wait_gone(lingering)).await.unwrap_or(Ok(()))
            }
        }
    }

    /// Gives the object's last known state, or `None` when it was not there.
    async fn delete_one(&self, cluster: &Cluster, item: &Item) -> Result<Option<Value>, ApiError> {
        let mut last_state = None;
        if self.options.dry_run {
            let Some(live) = item.handle.read(cluster).await? else { return Ok(None) };
            last_state = Some(live);
        }
        // A manifest that was exported from a cluster has some other object's uid.
        let uid = Some(item.object.uid()).filter(|uid| !uid.is_empty() && item.object.origin == Origin::default());
        let request = Request::delete(item.handle.path(), uid).grace_period(self.options.grace_period);
        let (request, mut retries) = (request.dry_run(self.options.dry_run), cluster.retries());
        loop {
            match cluster.send(&request).await {
                Ok(reply) if reply.kind() == item.handle.id.kind => return Ok(last_state.or(Some(reply))),
                Ok(_) => return Ok(last_state.or_else(|| Some(item.object.value.clone()))),
                Err(error) if error.is_not_found() || (uid.is_some() && error.says("Precondition failed")) => {
                    return Ok(None);
                }
                Err(error) if error.is_conflict() => match item.handle.read(cluster).await? {
                    // Older servers refuse to delete a Namespace twice.
                    Some(live) if live.is_terminating() => return Ok(Some(live)),
                    _ => retries.after(error).await?,
                },
                Err(error) => return Err(error),
            }
        }
    }
}

/// The CRDs that still have instances from elsewhere. Deleting a CRD deletes those too, and their finalizers
/// need the controllers, so these CRDs cannot wait for the last stage.
async fn crds_in_use(cluster: &Cluster, batch: &Batch, stages: &[Vec<usize>]) -> Vec<usize> {
    let check = async |position: usize| {
        let resource = Resource::served_by(&batch.items[position].object).into_iter().next()?;
        let page = cluster.send_once(&Request::get(resource.collection_path("")).param("limit", 1)).await.ok()?;
        (!page.items("/items").is_empty()).then_some(position)
    };
    let crds = stages.iter().flatten().copied().filter(|position| batch.items[*position].object.is_crd());
    join_all(crds.map(check)).await.into_iter().flatten().collect()
}

/// The built-in objects with a finalizer that a workload among them may be the one to remove, such as an Ingress
/// or an operator's Secret.
async fn finalized_by_controllers(cluster: &Cluster, batch: &Batch, stages: &[Vec<usize>]) -> Vec<usize> {
    let item = |position: &usize| &batch.items[*position];
    let (workloads, mut others): (Vec<usize>, Vec<usize>) =
        stages.iter().flatten().partition(|position| order::pod_template(&item(position).object).is_some());
    others.retain(|position| !workloads.is_empty() && !holds_data(&item(position).object));
    let states = read_states(cluster, others.iter().map(|position| &item(position).handle)).await;
    let is_finalized = |live: &Value| !live.items("/metadata/finalizers").is_empty();
    others.retain(|position| {
        states.get(&item(position).handle.id).is_some_and(|live| live.as_ref().is_some_and(is_finalized))
    });
    others
}

//! Deleting a batch, in the reverse of its stages.

use anyhow::Result;
use futures::future::join_all;
use serde_json::Value;

use super::change::Failures;
use super::order::{self, Rank};
use super::resolve::{Item, Known};
use super::{Action, Batch, Change, Engine, Handle};
use crate::cluster::{ApiError, Cluster, Request, Resource};
use crate::console::{Activity, counted};
use crate::manifest::{Fields, Object, Origin};

impl Batch {
    /// Objects that were read from the cluster, for deleting those very ones and no later namesake.
    pub fn of_live(objects: impl IntoIterator<Item = (Resource, Value)>) -> Self {
        let item = |(resource, live): (Resource, Value)| Item {
            handle: Handle { resource, id: live.id() },
            object: Object::new(live, Origin::default()),
            known: Known::Served,
            judged_by: None,
        };
        Self { items: objects.into_iter().map(item).collect() }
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
        let (custom_stages, mut done) =
            (stages.iter().rposition(|stage| stage.iter().any(is_custom)).map_or(0, |last| last + 1), 0);
        let (mut failures, mut volumes) = (Failures::default(), Vec::new());
        while done < stages.len() && (failures.is_empty() || self.options.dry_run) {
            if done == custom_stages {
                let in_use = crds_in_use(cluster, batch, stages[done..].iter().flatten().copied()).await;
                stages.iter_mut().for_each(|stage| stage.retain(|position| !in_use.contains(position)));
                stages.insert(done, in_use);
            }
            let items: Vec<&Item> = stages[done].iter().map(|position| &batch.items[*position]).collect();
            let mut lingering = Vec::new();
            for (item, outcome) in
                items.iter().zip(join_all(items.iter().map(|item| self.delete_one(cluster, item))).await)
            {
                match outcome {
                    Ok(Some(last_state)) => {
                        if last_state.is_terminating() {
                            // A volume goes only after its claim and pods, which may go only with their Namespace.
                            let is_volume =
                                last_state.group().is_empty() && last_state.kind().starts_with("PersistentVolume");
                            let awaited = if is_volume { &mut volumes } else { &mut lingering };
                            awaited.push((item.handle.clone(), last_state.uid().to_owned()));
                        }
                        self.conclude(item, Change::new(Action::Delete, last_state));
                    }
                    Ok(None) => {}
                    Err(error) => failures.add(&item.object.origin, &item.handle.id, error),
                }
            }
            let must_be_gone =
                done + 1 < stages.len() && items.iter().any(|item| self.rules.is_deleted_first(&item.object));
            if (self.options.wait_for_deletion || must_be_gone) && failures.is_empty() {
                self.wait_gone(lingering).await?;
            }
            done += 1;
        }
        failures.into_result("could not be deleted")?;
        if self.options.wait_for_deletion { self.wait_gone(volumes).await } else { Ok(()) }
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
async fn crds_in_use(cluster: &Cluster, batch: &Batch, positions: impl Iterator<Item = usize>) -> Vec<usize> {
    let check = async |position: usize| {
        let resource = Resource::served_by(&batch.items[position].object).into_iter().next()?;
        let page = cluster.send_once(&Request::get(resource.collection_path("")).param("limit", 1)).await.ok()?;
        (!page.items("/items").is_empty()).then_some(position)
    };
    let crds = positions.filter(|position| batch.items[*position].object.is_crd());
    join_all(crds.map(check)).await.into_iter().flatten().collect()
}

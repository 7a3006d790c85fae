//! Deleting objects, in the reverse of their stages.

mod clearance;
pub mod orphaning;

use anyhow::Result;
use futures::future::join_all;
use futures::{StreamExt, stream};
use serde_json::Value;

pub use clearance::{Clearance, Spared, clear};

use super::apply::together::MOST_AT_ONCE;
use super::batch::Deletion;
use super::failures::Failures;
use super::guard::{Intent, Interests};
use super::interpreter::Interpreter;
use super::order::{self, Rank};
use super::{membership, wait};
use crate::client::{ApiError, ApiResource, Client, ObjectRef, Write};
use crate::event::Activity;
use crate::object::{Action, Change, Fields, Origin};
use crate::settings::Timeout;
use crate::words::counted;
use clearance::Cleared;

/// For what may need a later stage to stay, or just as well to go.
const HEAD_START: Timeout = Timeout::minutes(2);

/// As far as the guard lets it.
pub async fn delete(run: &impl Interpreter, mut deletion: Deletion, intent: Intent) -> Result<()> {
    let set = deletion.set.take();
    let interests = Interests {
        set: set.as_deref(),
        wanted: &[],
    };
    let clearance = clear(run.view(), deletion, |_| intent, interests).await?;
    delete_cleared(run, clearance.stages).await
}

/// Each stage is gone, finalizers and all, before the next begins.
pub async fn delete_cleared(run: &impl Interpreter, mut stages: Vec<Vec<Cleared>>) -> Result<()> {
    let total = stages.iter().map(Vec::len).sum();
    let activity = Activity::start(format_args!("deleting {}", counted(total, "object")));
    let mut teardown = Teardown {
        run,
        total,
        activity: activity.counting(total),
        failures: Failures::default(),
        awaited_last: Vec::new(),
    };
    let has_custom = |stage: &Vec<Cleared>| {
        stage
            .iter()
            .any(|one| Rank::of(&one.item.object) == Rank::Custom)
    };
    let mut rest = stages.split_off(
        stages
            .iter()
            .rposition(has_custom)
            .map_or(0, |last| last + 1),
    );
    for stage in stages {
        teardown.stage(stage, None).await?;
    }
    let in_use = take_crds_in_use(run.client(), &mut rest).await;
    let finalized = take_finalized_by_controllers(&mut rest);
    teardown.stage(in_use, None).await?;
    teardown.stage(finalized, Some(HEAD_START)).await?;
    for stage in rest {
        teardown.stage(stage, None).await?;
    }
    teardown.failures.into_result("could not be deleted")?;
    if run.options().wait_for_deletion {
        run.wait(wait::wait_gone(
            run.client(),
            teardown.awaited_last,
            run.options().timeout,
        ))
        .await?;
    }
    Ok(())
}

struct Teardown<'a, I> {
    run: &'a I,
    total: usize,
    activity: Activity,
    failures: Failures,
    /// With their uids.
    awaited_last: Vec<(ObjectRef, String)>,
}

impl<I: Interpreter> Teardown<'_, I> {
    /// With a `head_start`, the next stage begins after that long even if this one is not gone.
    async fn stage(&mut self, mut stage: Vec<Cleared>, head_start: Option<Timeout>) -> Result<()> {
        let run = self.run;
        // Later stages hold what the failed object may still need. A preview reports every refusal.
        if !self.failures.is_empty() && run.writer().is_some() {
            return Ok(());
        }
        let has_cluster = stage
            .iter()
            .any(|one| run.view().rules.is_deleted_first(&one.item.object));
        let must_be_gone =
            run.options().wait_for_deletion || (has_cluster && stage.len() < self.total);
        let delete = async |one: &mut Cleared| {
            let reply = delete_one(run, one).await;
            if let Ok(Some(_)) = reply {
                orphaning::delete_dependents(run, &mut one.fallout).await;
            }
            self.activity.advance(1);
            reply
        };
        let deleting = stream::iter(&mut stage).map(delete).buffered(MOST_AT_ONCE);
        let replies: Vec<_> = deleting.collect().await;
        let mut lingering = Vec::new();
        for (
            Cleared {
                item,
                live,
                fallout,
            },
            reply,
        ) in stage.into_iter().zip(replies)
        {
            let reply = match reply {
                Ok(Some(reply)) => reply,
                Ok(None) => continue,
                Err(error) if run.excuses_deletion(&item, &error).await => {
                    let change = Change {
                        along: fallout.along,
                        ..Change::new(Action::Delete, live)
                    };
                    run.record(&item, change.unverified());
                    continue;
                }
                Err(error) => {
                    self.failures.add(&item, error.problem());
                    continue;
                }
            };
            if reply.is_terminating() {
                // A volume goes only after its claim and pods, which may go only with their Namespace.
                let awaited = if is_volume(&live) {
                    &mut self.awaited_last
                } else {
                    &mut lingering
                };
                awaited.push((item.handle.clone(), reply.uid().to_owned()));
            }
            run.record(
                &item,
                Change {
                    along: fallout.along,
                    ..Change::new(Action::Delete, live)
                },
            );
        }
        if !must_be_gone || !self.failures.is_empty() {
            return Ok(());
        }
        if head_start.is_some() {
            self.awaited_last.extend_from_slice(&lingering);
        }
        let gone = run.wait(wait::wait_gone(
            run.client(),
            lingering,
            run.options().timeout,
        ));
        head_start
            .unwrap_or(Timeout::NONE)
            .start()
            .within(gone)
            .await
            .unwrap_or(Ok(()))
    }
}

/// Gives the server's reply, or `None` when the object was not there.
async fn delete_one(
    run: &impl Interpreter,
    Cleared {
        item,
        live,
        fallout,
    }: &Cleared,
) -> Result<Option<Value>, ApiError> {
    orphaning::stop_pods(run, &item.handle, live, fallout).await?;
    // A manifest that was exported from a cluster has some other object's uid.
    let was_read = item.object.origin == Origin::default();
    let uid = if was_read {
        Some(item.object.uid())
    } else {
        None
    };
    let request = Write::delete(item.handle.path(), uid);
    let request = request
        .grace_period(run.options().grace_period)
        .orphaning(fallout.orphans);
    let attempt = async || match run.send(&request).await {
        Err(error) if error.is_not_found() || (was_read && error.is_failed_precondition()) => {
            Ok(None)
        }
        Err(error) if error.is_conflict() => match item.handle.read(run.client()).await? {
            // Older servers refuse to delete a Namespace twice.
            Some(live) if live.is_terminating() => Ok(Some(live)),
            _ => Err(error),
        },
        result => result.map(Some),
    };
    run.client().retry(attempt, ApiError::is_conflict).await
}

fn is_volume(object: &Value) -> bool {
    object.is("", "PersistentVolume") || object.is("", "PersistentVolumeClaim")
}

fn take(stages: &mut [Vec<Cleared>], is_taken: impl Fn(&Cleared) -> bool) -> Vec<Cleared> {
    let mut taken = Vec::new();
    for stage in stages {
        taken.extend(stage.extract_if(.., |one| is_taken(one)));
    }
    taken
}

/// The CRDs that still have instances from elsewhere. Deleting a CRD deletes those too, and their finalizers need the
/// controllers, so these CRDs cannot wait for the last stage.
async fn take_crds_in_use(client: &Client, stages: &mut [Vec<Cleared>]) -> Vec<Cleared> {
    let name_if_used = async |crd: &Cleared| {
        let resource = ApiResource::served_by(&crd.live).into_iter().next()?;
        client
            .first_page(&resource, "", "", 1)
            .await
            .ok()?
            .first()?;
        Some(crd.item.handle.id.clone())
    };
    let crds = stages.iter().flatten().filter(|one| one.live.is_crd());
    let in_use: Vec<_> = join_all(crds.map(name_if_used))
        .await
        .into_iter()
        .flatten()
        .collect();
    take(stages, |one| in_use.contains(&one.item.handle.id))
}

/// The built-in objects with a finalizer that a workload among them may be the one to remove, such as an Ingress or
/// an operator's Secret.
fn take_finalized_by_controllers(stages: &mut [Vec<Cleared>]) -> Vec<Cleared> {
    let is_workload = |one: &Cleared| order::pods_of(&one.live).is_some();
    if !stages.iter().flatten().any(is_workload) {
        return Vec::new();
    }
    take(stages, |one| {
        let holds_data = membership::is_shareable(&one.live) || is_volume(&one.live);
        !is_workload(one) && !holds_data && !one.live.items("/metadata/finalizers").is_empty()
    })
}

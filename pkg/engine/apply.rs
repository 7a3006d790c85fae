//! Applying a batch, stage by stage.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use anyhow::Result;
use futures::future::join_all;
use serde_json::Value;

use super::attempt::Outcome;
use super::change::Failures;
use super::order::{self, Order, Rank};
use super::resolve::Item;
use super::{Action, Batch, Change, Engine, READINESS_TIMEOUT, Readiness, readiness};
use crate::client::ObjectRef;
use crate::client::{ApiError, Client};
use crate::client::{States, read_states};
use crate::event::{self, Activity};
use crate::object::{Fields, ObjectId};
use crate::words::counted;

/// What was read longer ago than this is read again before it is relied on.
const FRESHNESS: Duration = Duration::from_secs(5);
/// The API server picks up a webhook at once, but looks for new policies only once a second.
const WEBHOOK_DELAY: Duration = Duration::from_millis(250);
const POLICY_DELAY: Duration = Duration::from_millis(1500);

/// Where an item of the batch stands.
#[derive(Clone)]
enum Progress {
    Untried,
    Done(Action),
    /// Left out, since it needs the item at this position.
    Blocked(usize),
    Failed(ApiError),
}

impl Progress {
    /// Whether what is applied later might still let it in.
    fn is_denied(&self) -> bool {
        matches!(self, Self::Failed(error) if error.is_denial())
    }
}

impl Engine<'_> {
    /// Goes on past failures, leaving out what needs a failed object, and reports them together.
    pub async fn apply(&self, batch: &Batch) -> Result<()> {
        let order = order::for_apply(&batch.items)?;
        let Some(client) = self.client else {
            return self.preview_offline(
                order
                    .stages
                    .iter()
                    .flatten()
                    .map(|position| &batch.items[*position]),
            );
        };
        let initial = |item: &Item| {
            if batch.applied.contains(&item.handle.id) {
                Progress::Done(Action::Unchanged)
            } else {
                Progress::Untried
            }
        };
        let mut progress: Vec<Progress> = batch.items.iter().map(initial).collect();
        // Admission may insist on an object that was written first but is applied later.
        while self.pass(client, batch, &order, &mut progress).await
            && progress.iter().any(Progress::is_denied)
        {}
        for superseded in batch.superseded.iter().filter(|_| !self.options.dry_run) {
            // It may also insist on the earlier copy of an object that is given twice, such as a laxer Namespace.
            if progress[superseded.stood_during.clone()]
                .iter()
                .any(Progress::is_denied)
                && self
                    .apply_together(client, &[&superseded.item], States::new())
                    .await
                    .iter()
                    .all(Result::is_ok)
            {
                self.pass(client, batch, &order, &mut progress).await;
                let restored = self
                    .apply_together(client, &[&batch.items[superseded.position]], States::new())
                    .await;
                restored
                    .into_iter()
                    .filter_map(Result::err)
                    .for_each(|error| progress[superseded.position] = Progress::Failed(error));
            }
        }
        let mut failures = Failures::default();
        for &position in order.stages.iter().flatten() {
            let Item { object, handle, .. } = &batch.items[position];
            match &progress[position] {
                Progress::Failed(error) => failures.add(&object.origin, &handle.id, error),
                Progress::Blocked(need) => {
                    failures.add(
                        &object.origin,
                        &handle.id,
                        format!(
                            "not applied, since it needs {}",
                            batch.items[*need].handle.id
                        ),
                    );
                }
                Progress::Untried | Progress::Done(_) => {}
            }
        }
        failures.into_result(if self.options.dry_run {
            "would be rejected"
        } else {
            "could not be applied"
        })
    }

    /// Tries whatever is neither done nor failed for good. True when the cluster changed.
    async fn pass(
        &self,
        client: &Client,
        batch: &Batch,
        order: &Order,
        progress: &mut [Progress],
    ) -> bool {
        let is_open = |standing: &Progress| {
            matches!(standing, Progress::Untried | Progress::Blocked(_)) || standing.is_denied()
        };
        let open = || {
            batch
                .items
                .iter()
                .zip(progress.iter())
                .filter(|(_, standing)| is_open(standing))
        };
        let (mut left, verb) = (
            open().count(),
            if self.options.dry_run {
                "planning"
            } else {
                "applying"
            },
        );
        let activity = Activity::start(format_args!("reading {}", counted(left, "object")));
        let mut states = read_states(client, open().map(|(item, _)| &item.handle)).await;
        let read_at = Instant::now();
        let (mut has_changed, mut in_force) = (false, BTreeSet::new());
        for stage in &order.stages {
            activity.update(format_args!("{verb}: {} to go", counted(left, "object")));
            // Each group waits for its own dependencies, which may need the other groups to be in.
            let mut groups: BTreeMap<Vec<&ObjectId>, (Vec<usize>, States)> = BTreeMap::new();
            let mut delay = Duration::ZERO;
            for &position in stage {
                if !is_open(&progress[position]) {
                    continue;
                }
                left -= 1;
                // A plan can try all but what would have no kind or no namespace.
                let counts = |need: usize| {
                    !self.options.dry_run || Rank::of(&batch.items[need].object) == Rank::Foundation
                };
                let is_missing = |need: &&usize| {
                    counts(**need) && !matches!(progress[**need], Progress::Done(_))
                };
                if let Some(need) = order.needs[position].iter().find(is_missing) {
                    progress[position] = Progress::Blocked(*need);
                    continue;
                }
                let item = &batch.items[position];
                let written = order.needs[position]
                    .iter()
                    .filter(|need| !matches!(progress[**need], Progress::Done(Action::Unchanged)));
                for need in written.filter(|need| {
                    Rank::of(&item.object) != Rank::Admission && in_force.insert(**need)
                }) {
                    delay = delay.max(time_to_take_effect(&batch.items[*need]));
                }
                let (positions, known) = groups
                    .entry(order.awaits[position].iter().collect())
                    .or_default();
                positions.push(position);
                known.extend(states.remove_entry(&item.handle.id));
            }
            if !self.options.dry_run && !delay.is_zero() {
                tokio::time::sleep(delay).await;
            }
            let work = groups
                .into_iter()
                .map(async |(awaited, (positions, known))| {
                    let items: Vec<&Item> = positions
                        .iter()
                        .map(|position| &batch.items[*position])
                        .collect();
                    let outcomes = self
                        .apply_group(client, &items, &awaited, known, read_at)
                        .await;
                    positions.into_iter().zip(outcomes).collect::<Vec<_>>()
                });
            let outcomes: BTreeMap<usize, Outcome> =
                join_all(work).await.into_iter().flatten().collect();
            let mut new_crds = Vec::new();
            for (position, outcome) in outcomes {
                progress[position] = outcome.map_or_else(Progress::Failed, |change| {
                    let (item, action) = (&batch.items[position], change.action);
                    has_changed |= action != Action::Unchanged && !self.options.dry_run;
                    if item.object.is_crd()
                        && change
                            .object
                            .condition("Established")
                            .is_none_or(|found| found["status"] != "True")
                    {
                        new_crds.push(position);
                    }
                    self.conclude(item, change);
                    Progress::Done(action)
                });
            }
            if !new_crds.is_empty() {
                client.forget_discovery();
            }
            new_crds.retain(|_| self.options.wait_for_crds);
            let established = new_crds
                .iter()
                .map(|position| self.await_established(batch, &batch.items[*position]));
            for (position, result) in new_crds.iter().zip(join_all(established).await) {
                result.unwrap_or_else(|error| progress[*position] = Progress::Failed(error));
            }
        }
        has_changed
    }

    async fn apply_group(
        &self,
        client: &Client,
        items: &[&Item],
        awaited: &[&ObjectId],
        mut known: States,
        read_at: Instant,
    ) -> Vec<Outcome> {
        if let Err(error) = self.await_dependencies(awaited).await {
            return items
                .iter()
                .map(|_| {
                    Err(ApiError::refusal(format!(
                        "not applied, since what it depends on is not ready: {error}"
                    )))
                })
                .collect();
        }
        if read_at.elapsed() > FRESHNESS {
            known.clear();
            known = read_states(client, items.iter().map(|item| &item.handle)).await;
        }
        self.apply_together(client, items, known).await
    }

    async fn await_dependencies(&self, awaited: &[&ObjectId]) -> Result<()> {
        let mut handles = Vec::new();
        for id in awaited.iter().filter(|_| !self.options.dry_run) {
            handles.extend(self.handle_of(id).await?);
        }
        Ok(self.await_ready(handles).await?)
    }

    /// The server does not establish a CRD whose CA bundle is invalid. A later step may bring a valid one, so that
    /// is awaited only for the sake of objects in this batch.
    async fn await_established(&self, batch: &Batch, crd: &Item) -> Result<(), ApiError> {
        let (group, kind) = (
            crd.object.text("/spec/group"),
            crd.object.text("/spec/names/kind"),
        );
        let is_needed = batch.objects().any(|object| object.is(group, kind));
        let judge = async |handle: &ObjectRef, live: Option<&Value>| {
            let Some(live) = live else {
                return Ok(Readiness::Waiting("it does not exist".into()));
            };
            if !is_needed
                && live
                    .condition("Established")
                    .is_some_and(|found| found["reason"] == "InvalidCABundle")
            {
                event::warn(format_args!(
                    "{} is not established until it has a valid `caBundle`",
                    handle.id
                ));
                return Ok(Readiness::Ready);
            }
            Ok(readiness::verdict(live))
        };
        let timeout = self.options.timeout.unwrap_or(READINESS_TIMEOUT);
        let waited = self
            .wait_until(vec![crd.handle.clone()], "ready", timeout, judge)
            .await;
        waited.map_err(|error| ApiError::refusal(format!("{error:#}")))
    }

    async fn await_ready(&self, handles: Vec<ObjectRef>) -> Result<(), ApiError> {
        let timeout = self.options.timeout.unwrap_or(READINESS_TIMEOUT);
        self.wait_ready(handles, timeout)
            .await
            .map_err(|error| ApiError::refusal(format!("{error:#}")))
    }

    pub(super) fn conclude(&self, item: &Item, change: Change) {
        if change.object.is_terminating() && change.action != Action::Delete {
            event::warn(format_args!(
                "{} is being deleted, and will be gone despite this apply",
                change.id.qualified()
            ));
        }
        if self.options.dry_run {
            self.planned.note(&item.object, &change);
        }
        self.journal.record(change);
    }

    async fn handle_of(&self, id: &ObjectId) -> Result<Option<ObjectRef>> {
        let resource = self
            .connected()?
            .preferred_resource(&id.group, &id.kind)
            .await?;
        Ok(resource.map(|resource| ObjectRef::new(resource, &id.namespace, &id.name)))
    }

    /// A declared dependency that is neither in the batch nor in the cluster is a mistake, not something to wait for.
    pub(super) async fn check_outside_dependencies(
        &self,
        batch: &Batch,
        order: &Order,
    ) -> Result<()> {
        let Some(client) = self.client else {
            return Ok(());
        };
        let mut failures = Failures::default();
        for (position, id) in order
            .outside
            .iter()
            .filter(|(_, id)| !self.planned.creates(id))
        {
            let exists = match self.handle_of(id).await? {
                Some(handle) => handle.read(client).await?.is_some(),
                None => false,
            };
            if !exists {
                let item = &batch.items[*position];
                let reason = format!(
                    "it depends on {}, which is neither in this step nor in the cluster",
                    id.qualified()
                );
                failures.add(&item.object.origin, &item.handle.id, reason);
            }
        }
        failures.into_result("cannot be used, so nothing was changed")
    }
}

fn time_to_take_effect(item: &Item) -> Duration {
    match Rank::of(&item.object) {
        Rank::Admission if item.object.kind().contains("Policy") => POLICY_DELAY,
        Rank::Admission => WEBHOOK_DELAY,
        _ => Duration::ZERO,
    }
}

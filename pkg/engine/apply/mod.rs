//! Applying a batch, stage by stage.

pub mod attempt;
mod claim_templates;
mod client_side;
mod create_only;
mod dependencies;
pub mod generate;
mod immutable;
mod plain;
pub mod replace;
mod rerun;
mod server_side;
pub mod together;

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use futures::future::join_all;

use super::batch::{Batch, FRESHNESS};
use super::failures::Failures;
use super::interpreter::Interpreter;
use super::item::Item;
use super::order::Rank;
use super::used_claims;
use crate::client::{ApiError, States, read_states};
use crate::event::Activity;
use crate::object::{Action, Change, Fields, ObjectId};
use crate::words::counted;
use together::apply_together;

/// Where an item of the batch stands.
enum Standing {
    Untried,
    Done(Action),
    /// Left out, since it needs the item at this position.
    Blocked(usize),
    Failed(ApiError),
}

impl Standing {
    /// Whether what is applied later might still let it in.
    fn is_denied(&self) -> bool {
        matches!(self, Self::Failed(error) if error.is_denial())
    }

    fn is_open(&self) -> bool {
        matches!(self, Self::Untried | Self::Blocked(_)) || self.is_denied()
    }
}

/// Goes on past failures, leaving out what needs a failed object, and reports them together.
pub async fn apply<I: Interpreter>(run: &I, batch: &Batch) -> Result<()> {
    // Ahead of the claims for the Secrets that exist, and afterwards for the new ones.
    record_claims(run, batch).await?;
    let mut rollout = BatchRun::new(run, batch);
    let mut has_changed = rollout.pass().await;
    // Denials can be overcome only by what is really written.
    if run.writer().is_some() {
        // Admission may insist on an object that was written first but is applied later.
        while has_changed && rollout.standings.iter().any(Standing::is_denied) {
            has_changed = rollout.pass().await;
        }
        rollout.retry_under_superseded().await;
    }
    let recorded = record_claims(run, batch).await;
    rollout.failures().into_result(I::NOT_APPLIED).and(recorded)
}

async fn record_claims(run: &impl Interpreter, batch: &Batch) -> Result<()> {
    let Some(writer) = run.writer() else {
        return Ok(());
    };
    let recorded = used_claims::record(writer, &batch.items).await;
    recorded.context("cannot note which claims need a Secret's generated values")
}

struct BatchRun<'a, I> {
    run: &'a I,
    batch: &'a Batch,
    standings: Vec<Standing>,
}

/// Items of one stage that wait for the same objects.
#[derive(Default)]
struct Cohort {
    positions: Vec<usize>,
    states: States,
}

impl<'a, I: Interpreter> BatchRun<'a, I> {
    fn new(run: &'a I, batch: &'a Batch) -> Self {
        let initial = |item: &Item| {
            if batch.applied.contains(&item.handle.id) {
                Standing::Done(Action::Unchanged)
            } else {
                Standing::Untried
            }
        };
        Self {
            run,
            batch,
            standings: batch.items.iter().map(initial).collect(),
        }
    }

    /// Tries whatever is neither done nor failed for good. True when anything was written.
    async fn pass(&mut self) -> bool {
        let batch = self.batch;
        let open = self.open(0..batch.items.len());
        let activity = Activity::start(format_args!("reading {}", counted(open.len(), "object")))
            .counting(open.len());
        let (mut states, read_at) = self.read(&open).await;
        activity.update(format_args!(
            "{} {}",
            I::APPLYING,
            counted(open.len(), "object")
        ));
        let (mut has_changed, mut in_force) = (false, BTreeSet::new());
        for stage in &batch.order.stages {
            let mut positions = self.open(stage.iter().copied());
            let blocked = positions.extract_if(.., |position| self.block(*position));
            activity.advance(blocked.count());
            let delay = self.admission_delay(&positions, &mut in_force);
            dependencies::let_admission_catch_up(self.run, delay).await;
            let outcomes = self
                .apply_stage(positions, &mut states, read_at, &activity)
                .await;
            has_changed |= self.settle(outcomes).await;
        }
        has_changed
    }

    async fn read(&self, positions: &[usize]) -> (States, Instant) {
        if let Some(checked) = self.batch.checked.take(self.run.view().journal) {
            return checked;
        }
        let handles = positions
            .iter()
            .map(|position| &self.batch.items[*position].handle);
        (
            read_states(self.run.client(), handles).await,
            Instant::now(),
        )
    }

    fn open(&self, positions: impl Iterator<Item = usize>) -> Vec<usize> {
        positions
            .filter(|position| self.standings[*position].is_open())
            .collect()
    }

    /// Marks the item as blocked if it needs one that is not in.
    fn block(&mut self, position: usize) -> bool {
        for &need in &self.batch.order.needs[position] {
            let is_in = matches!(self.standings[need], Standing::Done(_));
            if !is_in && !self.run.can_try_without(&self.batch.items[need]) {
                self.standings[position] = Standing::Blocked(need);
                return true;
            }
        }
        false
    }

    /// How long the webhooks and policies that these items need, and that are not `in_force` yet, take to be so.
    fn admission_delay(&self, positions: &[usize], in_force: &mut BTreeSet<usize>) -> Duration {
        let mut delay = Duration::ZERO;
        for &position in positions {
            if Rank::of(&self.batch.items[position].object) == Rank::Admission {
                continue;
            }
            for &need in &self.batch.order.needs[position] {
                let is_unchanged =
                    matches!(self.standings[need], Standing::Done(Action::Unchanged));
                if !is_unchanged && in_force.insert(need) {
                    delay = delay.max(dependencies::time_to_take_effect(&self.batch.items[need]));
                }
            }
        }
        delay
    }

    /// Each cohort waits for its own dependencies, which may need the other cohorts to be in.
    async fn apply_stage(
        &self,
        positions: Vec<usize>,
        states: &mut States,
        read_at: Instant,
        activity: &Activity,
    ) -> BTreeMap<usize, Result<Change, ApiError>> {
        let mut cohorts: BTreeMap<&[ObjectId], Cohort> = BTreeMap::new();
        for position in positions {
            let cohort = cohorts
                .entry(&self.batch.order.awaits[position])
                .or_default();
            cohort.positions.push(position);
            cohort
                .states
                .extend(states.remove_entry(&self.batch.items[position].handle.id));
        }
        let apply = async |(awaited, mut cohort): (&[ObjectId], Cohort)| {
            let items: Vec<&Item> = cohort
                .positions
                .iter()
                .map(|position| &self.batch.items[*position])
                .collect();
            if let Err(error) = dependencies::await_ready(self.run, awaited).await {
                return cohort
                    .positions
                    .into_iter()
                    .map(|position| (position, Err(error.clone())))
                    .collect();
            }
            if read_at.elapsed() > FRESHNESS {
                cohort.states.clear();
                cohort.states =
                    read_states(self.run.client(), items.iter().map(|item| &item.handle)).await;
            }
            let outcomes =
                apply_together(self.run, &items, cohort.states, || activity.advance(1)).await;
            cohort
                .positions
                .into_iter()
                .zip(outcomes)
                .collect::<Vec<_>>()
        };
        join_all(cohorts.into_iter().map(apply))
            .await
            .into_iter()
            .flatten()
            .collect()
    }

    /// Records a stage's outcomes, and waits for its new CRDs. True when anything was written.
    async fn settle(&mut self, outcomes: BTreeMap<usize, Result<Change, ApiError>>) -> bool {
        let (run, batch) = (self.run, self.batch);
        let (mut has_changed, mut new_crds) = (false, Vec::new());
        for (position, outcome) in outcomes {
            let change = match outcome {
                Ok(change) => change,
                Err(error) => {
                    self.standings[position] = Standing::Failed(error);
                    continue;
                }
            };
            has_changed |= change.action != Action::Unchanged;
            if change.object.is_crd() && !dependencies::is_established(&change.object) {
                new_crds.push(position);
            }
            self.standings[position] = Standing::Done(change.action);
            run.record(&batch.items[position], change);
        }
        if !new_crds.is_empty() {
            run.client().forget_discovery();
        }
        if run.options().wait_for_crds {
            let waits = new_crds
                .iter()
                .map(|at| dependencies::await_established(run, batch, &batch.items[*at]));
            for (position, result) in new_crds.iter().zip(join_all(waits).await) {
                if let Err(error) = result {
                    self.standings[*position] = Standing::Failed(error);
                }
            }
        }
        has_changed
    }

    /// Admission may insist on the earlier copy of an object that is given twice, such as a laxer Namespace.
    async fn retry_under_superseded(&mut self) {
        let (run, batch) = (self.run, self.batch);
        let put = async |item: &Item| {
            apply_together(run, &[item], States::new(), || ())
                .await
                .remove(0)
        };
        for superseded in &batch.superseded {
            let between = &self.standings[superseded.stood_during.clone()];
            if !between.iter().any(Standing::is_denied) || put(&superseded.item).await.is_err() {
                continue;
            }
            self.pass().await;
            if let Err(error) = put(&batch.items[superseded.position]).await {
                self.standings[superseded.position] = Standing::Failed(error);
            }
        }
    }

    fn failures(&self) -> Failures {
        let mut failures = Failures::default();
        for &position in self.batch.order.stages.iter().flatten() {
            let item = &self.batch.items[position];
            match &self.standings[position] {
                Standing::Failed(error) => failures.add(item, error.problem()),
                Standing::Blocked(need) => {
                    let need = &self.batch.items[*need].handle.id;
                    failures.add(item, format!("not applied, since it needs {need}"));
                }
                Standing::Untried | Standing::Done(_) => {}
            }
        }
        failures
    }
}

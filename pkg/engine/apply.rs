//! Applying a batch, stage by stage.

use std::collections::{BTreeMap, HashMap};
use std::time::{Duration, Instant};

use anyhow::Result;
use futures::future::join_all;
use serde_json::Value;

use super::change::Failures;
use super::order::{self, Order, Rank};
use super::resolve::{Item, Known};
use super::{Action, Batch, Change, Engine, Handle, Method, READINESS_TIMEOUT, client_side, merge};
use crate::cluster::{ApiError, Cluster, Resource};
use crate::console::{self, Activity, counted};
use crate::manifest::mask::Redactor;
use crate::manifest::{Fields, ObjectId};

/// What was read longer ago than this is read again before it is relied on.
const FRESHNESS: Duration = Duration::from_secs(5);
/// The API server picks up a webhook at once, but looks for new policies only once a second.
const WEBHOOK_DELAY: Duration = Duration::from_millis(250);
const POLICY_DELAY: Duration = Duration::from_millis(1500);

/// Objects as they were read; `None` is absent. One that could not be read is left out.
pub type States = HashMap<ObjectId, Option<Value>>;

/// The result of one try.
pub enum Attempt {
    Unchanged,
    Written(Value),
    NeedsKubectl,
}

enum Progress {
    Done(Change),
    /// Waits to share a kubectl with others. Holds the object as it was.
    Deferred(Option<Value>),
}

type Outcome = Result<Change, ApiError>;

impl Engine<'_> {
    /// Goes on past failures, leaving out what needs a failed object, and reports them together.
    pub async fn apply(&self, batch: &Batch) -> Result<()> {
        let order = order::for_apply(&batch.items)?;
        let Some(cluster) = self.cluster else {
            return self.preview_offline(order.stages.iter().flatten().map(|position| &batch.items[*position]));
        };
        let verb = if self.options.dry_run { "planning" } else { "applying" };
        let activity = Activity::start(format_args!("reading {}", counted(batch.items.len(), "object")));
        let mut states = read_states(cluster, batch.items.iter().map(|item| &item.handle)).await;
        let read_at = Instant::now();
        let mut failures = Failures::default();
        let mut actions: Vec<Option<Action>> = vec![None; batch.items.len()];
        let mut done = 0;
        for stage in &order.stages {
            activity.update(format_args!("{verb}: {done} of {} done", counted(batch.items.len(), "object")));
            done += stage.len();
            let mut positions = Vec::new();
            for &position in stage {
                let item = &batch.items[position];
                match order.needs[position].iter().find(|need| actions[**need].is_none() && !self.options.dry_run) {
                    Some(need) => {
                        let reason = format!("not applied, since it needs {}", batch.items[*need].handle.id);
                        failures.add(&item.object.origin, &item.handle.id, reason);
                    }
                    None => positions.push(position),
                }
            }
            if let Err(error) = self.prepare_for(batch, &order, &positions, &actions).await {
                return Err(failures.into_result("could not be applied").err().map_or(error, |earlier| earlier));
            }
            let items: Vec<&Item> = positions.iter().map(|position| &batch.items[*position]).collect();
            if read_at.elapsed() > FRESHNESS {
                items.iter().for_each(|item| _ = states.remove(&item.handle.id));
                states.extend(read_states(cluster, items.iter().map(|item| &item.handle)).await);
            }
            let outcomes = self.apply_stage(cluster, &items, &mut states).await;
            let mut new_crds = Vec::new();
            for ((position, item), outcome) in positions.iter().zip(items).zip(outcomes) {
                match outcome {
                    Ok(change) => {
                        actions[*position] = Some(change.action);
                        if item.object.is_crd()
                            && change.object.condition("Established").is_none_or(|c| c["status"] != "True")
                        {
                            new_crds.push(item.handle.clone());
                        }
                        self.conclude(item, change);
                    }
                    Err(error) => failures.add(&item.object.origin, &item.handle.id, error),
                }
            }
            if !new_crds.is_empty() {
                self.wait_ready(new_crds, self.options.timeout.unwrap_or(READINESS_TIMEOUT)).await?;
                cluster.forget_discovery();
            }
        }
        failures.into_result(if self.options.dry_run { "would be rejected" } else { "could not be applied" })
    }

    pub(super) fn conclude(&self, item: &Item, change: Change) {
        if change.object.is_terminating() && change.action != Action::Delete {
            console::warn(format_args!(
                "{} is being deleted, and will be gone despite this apply",
                change.id.qualified()
            ));
        }
        if self.options.dry_run {
            self.planned.note(&item.object, &change);
        }
        self.journal.record(change);
    }

    /// Waits until what a stage follows has taken effect.
    async fn prepare_for(
        &self,
        batch: &Batch,
        order: &Order,
        stage: &[usize],
        actions: &[Option<Action>],
    ) -> Result<()> {
        if self.options.dry_run {
            return Ok(());
        }
        let inside = stage.iter().flat_map(|position| &order.awaits[*position]);
        let mut awaited: Vec<Handle> = inside.map(|need| batch.items[*need].handle.clone()).collect();
        for (_, id) in order.outside.iter().filter(|(position, _)| stage.contains(position)) {
            awaited.extend(self.handle_of(id).await?);
        }
        self.wait_ready(awaited, self.options.timeout.unwrap_or(READINESS_TIMEOUT)).await?;

        let is_fresh_gate = |need: &&usize| {
            Rank::of(&batch.items[**need].object) == Rank::Admission && actions[**need] != Some(Action::Unchanged)
        };
        let gated = stage.iter().filter(|position| Rank::of(&batch.items[**position].object) != Rank::Admission);
        let gates = gated.flat_map(|position| &order.needs[*position]).filter(is_fresh_gate);
        let delay = |gate: &usize| {
            if batch.items[*gate].object.kind().contains("Policy") { POLICY_DELAY } else { WEBHOOK_DELAY }
        };
        if let Some(delay) = gates.map(delay).max() {
            tokio::time::sleep(delay).await;
        }
        Ok(())
    }

    async fn handle_of(&self, id: &ObjectId) -> Result<Option<Handle>> {
        let resource = self.connected()?.preferred_resource(&id.group, &id.kind).await?;
        Ok(resource.map(|resource| Handle::new(resource, &id.namespace, &id.name)))
    }

    /// A declared dependency that is neither in the batch nor in the cluster is a mistake, not something to wait for.
    pub(super) async fn check_outside_dependencies(&self, batch: &Batch, order: &Order) -> Result<()> {
        let Some(cluster) = self.cluster else { return Ok(()) };
        let mut failures = Failures::default();
        for (position, id) in order.outside.iter().filter(|(_, id)| !self.planned.creates(id)) {
            let exists = match self.handle_of(id).await? {
                Some(handle) => handle.read(cluster).await?.is_some(),
                None => false,
            };
            if !exists {
                let item = &batch.items[*position];
                let reason =
                    format!("it depends on {}, which is neither in this step nor in the cluster", id.qualified());
                failures.add(&item.object.origin, &item.handle.id, reason);
            }
        }
        failures.into_result("cannot be used, so nothing was changed")
    }

    async fn apply_stage(&self, cluster: &Cluster, items: &[&Item], states: &mut States) -> Vec<Outcome> {
        let first_tries = items.iter().map(|item| self.apply_one(cluster, item, states.remove(&item.handle.id), true));
        let mut outcomes: Vec<Outcome> = Vec::new();
        let mut deferred = Vec::new();
        for (position, progress) in join_all(first_tries).await.into_iter().enumerate() {
            outcomes.push(progress.and_then(|progress| match progress {
                Progress::Done(change) => Ok(change),
                Progress::Deferred(before) => {
                    deferred.push((position, before));
                    Err(ApiError::refusal("it was not merged"))
                }
            }));
        }
        let shares = deferred.chunks(deferred.len().div_ceil(merge::PROCESSES).max(1));
        for (position, outcome) in
            join_all(shares.map(|share| self.merge_share(cluster, items, share))).await.into_iter().flatten()
        {
            outcomes[position] = outcome;
        }

        // A webhook may insist on a neighbour that was written first but arrived second.
        let changed = |outcomes: &[Outcome]| {
            outcomes.iter().flatten().filter(|change| change.action != Action::Unchanged).count()
        };
        let mut changed_before = 0;
        while !self.options.dry_run && changed(&outcomes) > changed_before {
            changed_before = changed(&outcomes);
            let mut again = Vec::new();
            for (item, outcome) in items.iter().zip(&mut outcomes) {
                if outcome.as_ref().is_err_and(|error| error.code != 0 && error.says("denied")) {
                    again.push(async move { *outcome = self.apply_alone(cluster, item, None).await });
                }
            }
            join_all(again).await;
        }
        outcomes
    }

    async fn merge_share(
        &self,
        cluster: &Cluster,
        items: &[&Item],
        share: &[(usize, Option<Value>)],
    ) -> Vec<(usize, Outcome)> {
        let input: Vec<_> = share.iter().map(|(position, before)| (items[*position], before.as_ref())).collect();
        let merged = if share.len() > 1 { self.kubectl_apply(cluster, &input).await.ok() } else { None };
        let outcomes = match merged {
            Some(merged) => {
                input.iter().zip(merged).map(|((_, before), after)| Ok(Change::between(*before, after))).collect()
            }
            // One by one, each failure is told apart, and retried or replaced on its own.
            None => join_all(input.iter().map(|(item, before)| self.apply_alone(cluster, item, Some(*before)))).await,
        };
        share.iter().map(|(position, _)| *position).zip(outcomes).collect()
    }

    /// `before` is the object as it was ahead of a shared kubectl that may have changed it.
    async fn apply_alone(&self, cluster: &Cluster, item: &Item, before: Option<Option<&Value>>) -> Outcome {
        match (self.apply_one(cluster, item, None, false).await?, before) {
            (Progress::Done(change), Some(before)) if change.action == Action::Unchanged => {
                Ok(Change::between(before, change.object))
            }
            (Progress::Done(change), _) => Ok(change),
            (Progress::Deferred(_), _) => Err(ApiError::refusal("it was not merged")),
        }
    }

    /// Tries until the object is applied, fails for good, or time is up. `read` saves the first request.
    async fn apply_one(
        &self,
        cluster: &Cluster,
        item: &Item,
        mut read: Option<Option<Value>>,
        may_defer: bool,
    ) -> Result<Progress, ApiError> {
        if self.options.dry_run
            && let Some(change) = self.preview(cluster, item, read.as_ref()).await?
        {
            return Ok(Progress::Done(change));
        }
        let mut retries = cluster.retries();
        // What was there before a write whose reply was lost.
        let mut before_lost_write: Option<Option<Value>> = None;
        loop {
            let live = match read.take() {
                Some(live) => live,
                None => item.handle.read(cluster).await?,
            };
            let attempt = match self.attempt(cluster, item, live.as_ref()).await {
                Ok(Attempt::NeedsKubectl) if may_defer => return Ok(Progress::Deferred(live)),
                Ok(Attempt::NeedsKubectl) => {
                    self.kubectl_apply(cluster, &[(item, live.as_ref())]).await.map(|mut merged| merged.pop())
                }
                Ok(Attempt::Written(after)) => Ok(Some(after)),
                Ok(Attempt::Unchanged) => Ok(None),
                Err(error) => Err(error),
            };
            let mut error = match attempt {
                Ok(Some(after)) => return Ok(Progress::Done(Change::between(live.as_ref(), after))),
                Ok(None) => {
                    let live = live.unwrap_or_default();
                    return Ok(Progress::Done(match before_lost_write {
                        Some(before) => Change::between(before.as_ref(), live),
                        None if self.options.dry_run => self.confirm_unchanged(cluster, item, live).await,
                        None => Change::new(Action::Unchanged, live),
                    }));
                }
                Err(error) => error,
            };
            error.message = Redactor::of(live.iter().chain([&item.object.value])).redact(&error.message);
            match &live {
                Some(live) if error.is_immutable() => {
                    return self.replace(cluster, item, live, error).await.map(Progress::Done);
                }
                _ if self.options.dry_run && self.lacks_only_what_is_planned(&error) => {
                    return Ok(Progress::Done(self.estimate(item, live.as_ref())));
                }
                _ if error.is_transient() => _ = before_lost_write.get_or_insert(live),
                _ if is_race(item, live.is_some(), &error) => {}
                _ => return Err(error),
            }
            retries.after(error).await?;
        }
    }

    pub(super) async fn attempt(
        &self,
        cluster: &Cluster,
        item: &Item,
        live: Option<&Value>,
    ) -> Result<Attempt, ApiError> {
        let mut method = self.options.method;
        if method == Method::ClientSide {
            match client_side::annotated(&item.object) {
                Some(desired) => return self.apply_client_side(cluster, item, desired, live).await,
                None => method = Method::KUBECTL_SERVER_SIDE,
            }
        }
        let Method::ServerSide { manager, takes_over } = method else { return Ok(Attempt::NeedsKubectl) };
        self.apply_server_side(cluster, item, live, manager, takes_over).await
    }
}

/// Whether the object, or its kind, came, went or changed since it was read.
fn is_race(item: &Item, existed: bool, error: &ApiError) -> bool {
    let pins_a_version = !item.object.resource_version().is_empty() || !item.object.uid().is_empty();
    let kind_is_coming = item.known != Known::Served && !error.says("namespaces \"");
    error.is_already_exists()
        || (error.is_conflict() && !pins_a_version)
        || (error.is_not_found() && !error.says("denied") && (existed || kind_is_coming))
        || (kind_is_coming && error.says("no matches for kind"))
}

pub async fn read_states<'a>(cluster: &Cluster, handles: impl Iterator<Item = &'a Handle>) -> States {
    let mut groups: BTreeMap<(&Resource, &str), Vec<&Handle>> = BTreeMap::new();
    handles.for_each(|handle| groups.entry((&handle.resource, &handle.id.namespace)).or_default().push(handle));
    let read = async |((resource, namespace), handles): ((&Resource, &str), Vec<&Handle>)| {
        let names: Vec<&str> = handles.iter().map(|handle| handle.id.name.as_str()).collect();
        let mut found = cluster.get_many(resource, namespace, &names).await;
        handles
            .iter()
            .filter_map(|handle| Some((handle.id.clone(), found.remove(&handle.id.name)?)))
            .collect::<Vec<_>>()
    };
    join_all(groups.into_iter().map(read)).await.into_iter().flatten().collect()
}

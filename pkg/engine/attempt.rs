//! Applying objects that do not depend on each other: each is tried until it is in, or fails for good.

use futures::future::join_all;
use serde_json::Value;

use super::resolve::{Item, Known};
use super::{Action, Change, Engine, KUBECTL_MANAGER, Method};
use crate::client::States;
use crate::client::{ApiError, Client};
use crate::object::compare;
use crate::object::last_applied;
use crate::object::mask::{LAST_APPLIED, Redactor};
use crate::object::{Fields, Object};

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

pub type Outcome = Result<Change, ApiError>;

impl Engine<'_> {
    /// An outcome per item, in order. `states` saves reading them.
    pub(super) async fn apply_together(
        &self,
        client: &Client,
        items: &[&Item],
        mut states: States,
    ) -> Vec<Outcome> {
        let first_tries = items
            .iter()
            .map(|item| self.apply_one(client, item, states.remove(&item.handle.id), true));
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
        for (position, outcome) in self.merge_share(client, items, &deferred).await {
            outcomes[position] = outcome;
        }
        outcomes
    }

    async fn merge_share(
        &self,
        client: &Client,
        items: &[&Item],
        share: &[(usize, Option<Value>)],
    ) -> Vec<(usize, Outcome)> {
        let input: Vec<_> = share
            .iter()
            .map(|(position, before)| (items[*position], before.as_ref()))
            .collect();
        let merged = self.kubectl_apply(client, &input).await;
        let outcomes = input
            .iter()
            .zip(merged)
            .map(async |((item, before), after)| match after {
                Ok(after) => Ok(Change::between(*before, after)),
                // On its own, it is retried or replaced.
                Err(_) => self.apply_alone(client, item, Some(*before)).await,
            });
        let outcomes = join_all(outcomes).await;
        share
            .iter()
            .map(|(position, _)| *position)
            .zip(outcomes)
            .collect()
    }

    /// `before` is the object as it was ahead of a shared kubectl that may have changed it.
    async fn apply_alone(
        &self,
        client: &Client,
        item: &Item,
        before: Option<Option<&Value>>,
    ) -> Outcome {
        match (self.apply_one(client, item, None, false).await?, before) {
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
        client: &Client,
        item: &Item,
        mut read: Option<Option<Value>>,
        may_defer: bool,
    ) -> Result<Progress, ApiError> {
        if self.options.dry_run
            && let Some(change) = self.preview(client, item, read.as_ref()).await?
        {
            return Ok(Progress::Done(change));
        }
        let mut retries = client.retries();
        // What was there before a write whose reply was lost.
        let mut before_lost_write: Option<Option<Value>> = None;
        loop {
            let live = match read.take() {
                Some(live) => live,
                None => item.handle.read(client).await?,
            };
            let attempt = match self.attempt(client, item, live.as_ref()).await {
                Ok(Attempt::NeedsKubectl) if may_defer => return Ok(Progress::Deferred(live)),
                Ok(Attempt::NeedsKubectl) => self
                    .kubectl_apply(client, &[(item, live.as_ref())])
                    .await
                    .pop()
                    .transpose(),
                Ok(Attempt::Written(after)) => Ok(Some(after)),
                Ok(Attempt::Unchanged) => Ok(None),
                Err(error) => Err(error),
            };
            let mut error = match attempt {
                Ok(Some(after)) => {
                    return Ok(Progress::Done(Change::between(live.as_ref(), after)));
                }
                Ok(None) => {
                    let live = live.unwrap_or_default();
                    return Ok(Progress::Done(match before_lost_write {
                        Some(before) => Change::between(before.as_ref(), live),
                        None if self.options.dry_run => {
                            self.confirm_unchanged(client, item, live).await
                        }
                        None => Change::new(Action::Unchanged, live),
                    }));
                }
                Err(error) => error,
            };
            error.message =
                Redactor::of(live.iter().chain([&item.object.value])).redact(&error.message);
            match &live {
                Some(live) if error.is_immutable() => {
                    return self
                        .replace(client, item, live, error)
                        .await
                        .map(Progress::Done);
                }
                _ if self.options.dry_run
                    && (self.lacks_only_what_is_planned(&error)
                        || self.is_judged_anew(item, &error)) =>
                {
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
        client: &Client,
        item: &Item,
        live: Option<&Value>,
    ) -> Result<Attempt, ApiError> {
        if let Method::ServerSide {
            manager,
            takes_over,
        } = self.options.method
        {
            return self
                .apply_server_side(client, item, live, manager, takes_over)
                .await;
        }
        let was_too_large = |live: &Value| {
            live.annotation(LAST_APPLIED).is_none() && last_applied::annotated(live).is_none()
        };
        match last_applied::annotated(&item.object) {
            None => {
                self.apply_server_side(client, item, live, KUBECTL_MANAGER, &[compare::MANAGER])
                    .await
            }
            // Only the server knows what to drop from it. The annotation hands it back to client-side apply.
            Some(desired) if live.is_some_and(was_too_large) => {
                let item = Item {
                    object: Object::new(desired, item.object.origin.clone()),
                    ..item.clone()
                };
                self.apply_server_side(client, &item, live, KUBECTL_MANAGER, &[compare::MANAGER])
                    .await
            }
            Some(desired) => self.apply_client_side(client, item, desired, live).await,
        }
    }
}

/// Whether the object, or its kind, came, went or changed since it was read.
fn is_race(item: &Item, existed: bool, error: &ApiError) -> bool {
    let pins_a_version =
        !item.object.resource_version().is_empty() || !item.object.uid().is_empty();
    let kind_is_coming = item.known != Known::Served && !error.says("namespaces \"");
    error.is_already_exists()
        || (error.is_conflict() && !pins_a_version)
        || (error.is_not_found() && !error.says("denied") && (existed || kind_is_coming))
        || (kind_is_coming && error.says("no matches for kind"))
}

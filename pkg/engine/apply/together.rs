//! Applying objects that do not depend on each other: each is tried until it is in, or fails for good.

use std::cell::Cell;

use futures::future::join_all;
use serde_json::Value;
use tokio::sync::Semaphore;

use super::attempt::{self, Attempt};
use super::{create_only, generate, immutable, replace, rerun};
use crate::client::{ApiError, States, Write};
use crate::engine::interpreter::Interpreter;
use crate::engine::item::{Item, Known};
use crate::object::annotations::UpdatePolicy;
use crate::object::mask::Redactor;
use crate::object::{Change, Fields};

/// A try holds copies of its object, so no more are begun than keep the connection busy.
pub const MOST_AT_ONCE: usize = 128;

/// What is at hand for an object's first try.
enum Start {
    Unread,
    Read(Option<Value>),
    /// With kubectl's patch for that state.
    Merged(Option<Value>, Result<Option<Write>, ApiError>),
}

enum Tried {
    Done(Change),
    /// Waits to share a kubectl with others. Holds the object as it is.
    Deferred(Option<Value>),
}

/// An outcome per item, in order. `states` saves reading them. `on_done` is called as each item is through.
pub async fn apply_together(
    run: &impl Interpreter,
    items: &[&Item],
    mut states: States,
    on_done: impl Fn(),
) -> Vec<Result<Change, ApiError>> {
    let turns = Semaphore::new(MOST_AT_ONCE);
    let apply = async |item: &Item, start: Start| {
        let tried = apply_one(run, item, start, &turns).await;
        if !matches!(tried, Ok(Tried::Deferred(_))) {
            on_done();
        }
        tried
    };
    let first_tries = items.iter().map(|item| {
        let start = states
            .remove(&item.handle.id)
            .map_or(Start::Unread, Start::Read);
        apply(item, start)
    });
    let mut tries = join_all(first_tries).await;
    let mut deferred = Vec::new();
    for (position, tried) in tries.iter_mut().enumerate() {
        if let Ok(Tried::Deferred(live)) = tried {
            deferred.push((position, live.take()));
        }
    }
    let unmerged: Vec<_> = deferred
        .iter()
        .map(|(position, live)| (items[*position], live.as_ref()))
        .collect();
    let patches = attempt::merge(run, &unmerged).await;
    let second_tries = deferred
        .into_iter()
        .zip(patches)
        .map(async |((position, live), patch)| {
            (
                position,
                apply(items[position], Start::Merged(live, patch)).await,
            )
        });
    for (position, tried) in join_all(second_tries).await {
        tries[position] = tried;
    }
    let finish = |tried| match tried? {
        Tried::Done(change) => Ok(change),
        Tried::Deferred(_) => Err(ApiError::refusal("it was not merged")),
    };
    tries.into_iter().map(finish).collect()
}

/// Tries until the object is applied, fails for good, or time is up.
async fn apply_one(
    run: &impl Interpreter,
    item: &Item,
    start: Start,
    turns: &Semaphore,
) -> Result<Tried, ApiError> {
    let may_pass = Cell::new(false);
    let may_defer = !matches!(start, Start::Merged(..));
    let mut tries = ItemTries {
        run,
        item,
        start,
        may_defer,
        lost_write: None,
        may_pass: &may_pass,
    };
    let attempt = async || {
        let _turn = turns.acquire().await;
        Box::pin(tries.once()).await
    };
    run.client().retry(attempt, |_| may_pass.take()).await
}

struct ItemTries<'a, I> {
    run: &'a I,
    item: &'a Item,
    start: Start,
    may_defer: bool,
    lost_write: Option<LostWrite>,
    /// Set when the latest failure is worth another try.
    may_pass: &'a Cell<bool>,
}

/// A write that may have been carried out although it failed.
struct LostWrite {
    before: Option<Value>,
}

impl<I: Interpreter> ItemTries<'_, I> {
    async fn once(&mut self) -> Result<Tried, ApiError> {
        let (run, item) = (self.run, self.item);
        let (live, patch) = match std::mem::replace(&mut self.start, Start::Unread) {
            Start::Unread => (self.read().await?, None),
            Start::Read(live) => (live, None),
            Start::Merged(live, patch) => (live, Some(patch)),
        };
        if let Some(change) = run.foresee(item, live.as_ref()).await? {
            return Ok(Tried::Done(change));
        }
        let policy = UpdatePolicy::of(&item.object);
        // After a creation whose answer was lost, the object is this run's own.
        let is_own = matches!(self.lost_write, Some(LostWrite { before: None }));
        if let (Some(UpdatePolicy::Rerun), Some(old), false) = (policy, &live, is_own) {
            return Box::pin(rerun::rerun(run, item, old))
                .await
                .map(Tried::Done);
        }
        let written = match patch {
            None if policy == Some(UpdatePolicy::CreateOnly) => {
                Box::pin(create_only::write(run, item, live.as_ref())).await
            }
            None if generate::is_needed(item) => {
                Box::pin(generate::write(run, item, live.as_ref(), None)).await
            }
            Some(patch) => attempt::send_merge(run, item, live.as_ref(), patch).await,
            None if !self.may_defer => attempt::write(run, item, live.as_ref()).await,
            None => match attempt::attempt(run, item, live.as_ref()).await {
                Ok(Attempt::NeedsKubectl) => return Ok(Tried::Deferred(live)),
                attempted => attempted.map(Attempt::written),
            },
        };
        let change = match written {
            Ok(Some(after)) => Change::between(live.as_ref(), after),
            Ok(None) => match self.lost_write.take() {
                Some(LostWrite { before }) => {
                    Change::between(before.as_ref(), live.unwrap_or_default())
                }
                None => run.leave_unchanged(item, live.unwrap_or_default()).await,
            },
            Err(error) => self.recover(live, error).await?,
        };
        Ok(Tried::Done(change))
    }

    async fn read(&self) -> Result<Option<Value>, ApiError> {
        // The server of a guessed kind is not there yet, and a preview will not bring it.
        if self.item.known == Known::Guessed && self.run.writer().is_none() {
            return Ok(None);
        }
        self.item.handle.read(self.run.client()).await
    }

    async fn recover(
        &mut self,
        live: Option<Value>,
        mut error: ApiError,
    ) -> Result<Change, ApiError> {
        let (run, item) = (self.run, self.item);
        error.message =
            Redactor::of(live.iter().chain([&item.object.value])).redact(&error.message);
        if let Some(live) = &live
            && Box::pin(immutable::is_the_cause(
                run.client(),
                &item.handle.resource,
                &error,
            ))
            .await
        {
            return match UpdatePolicy::of(&item.object) {
                Some(UpdatePolicy::Rerun) => Box::pin(rerun::rerun(run, item, live)).await,
                Some(UpdatePolicy::CreateOnly) => Err(error),
                _ => replace::replace(run, item, live, error).await,
            };
        }
        if let Some(change) = run.excuse(item, live.as_ref(), &error) {
            return Ok(change);
        }
        self.may_pass
            .set(error.is_transient() || is_race(item, live.is_some(), &error));
        if error.is_transient() && self.lost_write.is_none() {
            self.lost_write = Some(LostWrite { before: live });
        }
        Err(error)
    }
}

/// Whether the object, or its kind, came, went or changed since it was read.
fn is_race(item: &Item, existed: bool, error: &ApiError) -> bool {
    let pins_a_version =
        !item.object.resource_version().is_empty() || !item.object.uid().is_empty();
    let kind_is_coming = item.known != Known::Served && !error.lacks_namespace();
    let is_absent = error.is_not_found() && !error.is_denied_by_webhook_or_policy();
    error.is_already_exists()
        || (error.is_conflict() && !pins_a_version)
        || (is_absent && (existed || kind_is_coming))
}

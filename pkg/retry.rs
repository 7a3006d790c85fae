//! Trying again: after a failure that passes by itself, or until something is so.

use std::ops::ControlFlow;
use std::time::Duration;

use anyhow::Result;
use backon::{ExponentialBuilder, Retryable};
use tokio::sync::Mutex;

use crate::settings::Deadline;

/// Pauses that double from `first` up to `longest`, for ever.
pub const fn backoff(first: Duration, longest: Duration) -> ExponentialBuilder {
    ExponentialBuilder::new()
        .with_min_delay(first)
        .with_max_delay(longest)
        .without_max_times()
}

/// The same pause, for ever.
pub const fn every(pause: Duration) -> ExponentialBuilder {
    backoff(pause, pause)
}

/// Calls `attempt` until it succeeds. `pause` gets each error with the pause that `pauses` proposes, and gives the
/// one to take, or `None` to give that error back.
pub async fn retry<T, E>(
    pauses: ExponentialBuilder,
    attempt: impl AsyncFnMut() -> Result<T, E>,
    mut pause: impl FnMut(&E, Duration) -> Option<Duration>,
) -> Result<T, E> {
    // backon takes only closures that lend nothing to their futures.
    let attempt = Mutex::new(attempt);
    let once = || async { (attempt.lock().await)().await };
    once.retry(pauses)
        .adjust(|error, proposed| pause(error, proposed?))
        .await
}

/// Asks `check` until it breaks with a value or fails. When time is up, gives what it last continued with.
pub async fn poll_until<T, Reason>(
    deadline: Deadline,
    pauses: ExponentialBuilder,
    check: impl AsyncFnMut() -> Result<ControlFlow<T, Reason>>,
) -> Result<Result<T, Reason>> {
    poll_within(deadline, pauses, check).await
}

/// [`poll_until`], for a check that fails with an error of its own type.
pub async fn poll_within<T, Reason, E>(
    deadline: Deadline,
    pauses: ExponentialBuilder,
    mut check: impl AsyncFnMut() -> Result<ControlFlow<T, Reason>, E>,
) -> Result<Result<T, Reason>, E> {
    let attempt = async || match check().await {
        Ok(ControlFlow::Break(value)) => Ok(Ok(value)),
        Ok(ControlFlow::Continue(reason)) => Err(reason),
        Err(error) => Ok(Err(error)),
    };
    match retry(pauses, attempt, |_, pause| deadline.shorten(pause)).await {
        Ok(ended) => ended.map(Ok),
        Err(reason) => Ok(Err(reason)),
    }
}

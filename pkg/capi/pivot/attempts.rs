//! Doing several things at once, or one thing a few times.

use std::ops::ControlFlow;
use std::time::Duration;

use anyhow::{Result, bail};
use futures::future::join_all;

use super::wording::{listed, with_hints_of};
use crate::error::Problem;
use crate::retry::{every, poll_until};
use crate::settings::Timeout;
use crate::words::counted;

/// Runs all of `work` at once and to its end, so that nothing is still on the wire when a failure is dealt with.
pub async fn settle<T>(
    work: impl IntoIterator<Item = impl Future<Output = Result<T>>>,
) -> Result<Vec<T>> {
    let (mut done, mut failures) = (Vec::new(), Vec::new());
    for result in join_all(work).await {
        match result {
            Ok(value) => done.push(value),
            Err(error) => failures.push(error),
        }
    }
    if failures.len() > 1 {
        let problems: Vec<Problem> = failures.iter().map(Problem::of).collect();
        let messages: Vec<String> = problems.iter().map(|it| it.message.clone()).collect();
        let message = format!(
            "{} failed:{}",
            counted(messages.len(), "request"),
            listed(&messages)
        );
        bail!(with_hints_of(message, &problems));
    }
    failures.pop().map_or(Ok(done), Err)
}

/// Calls `attempt`, with no pause, until it breaks with a value or fails. `None` when `times` were not enough.
pub async fn up_to<T>(
    times: usize,
    attempt: impl AsyncFnMut() -> Result<ControlFlow<T>>,
) -> Result<Option<T>> {
    let pauses = every(Duration::ZERO).with_max_times(times.saturating_sub(1));
    Ok(poll_until(Timeout::NONE.start(), pauses, attempt)
        .await?
        .ok())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    async fn several_failures_are_one_problem_with_each_hint_once() {
        let fail = async |name: &str| -> Result<()> {
            bail!(Problem::new(format!("{name} is locked")).hint("unlock it"))
        };
        let error = settle(["a", "b"].map(fail)).await.unwrap_err();
        let expected = Problem::new("2 requests failed:\n  a is locked\n  b is locked");
        assert_eq!(Problem::of(&error), expected.hint("unlock it"));
    }

    #[test]
    async fn an_attempt_is_made_as_often_as_allowed() {
        let mut made = 0;
        let attempt = async || {
            made += 1;
            Ok(ControlFlow::<()>::Continue(()))
        };
        assert_eq!(up_to(3, attempt).await.unwrap(), None);
        assert_eq!(made, 3);
    }
}

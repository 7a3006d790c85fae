//! Asking again while a failure is one that passes by itself.

use std::time::Duration;

use serde::de::DeserializeOwned;

use super::connection::Client;
use super::error::ApiError;
use crate::event::{self, Activity};
use crate::object::builtin;
use crate::retry;
use crate::settings::Timeout;

const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(3);
/// How long a custom kind gets to answer.
const BRIEF_TIMEOUT: Timeout = Timeout::seconds(30);
/// An aggregated API with nothing behind it gives 503 for good, so that is tried only this often.
const TRIES_WHEN_UNAVAILABLE: usize = 2;

/// How hard a request is tried.
#[derive(Clone, Copy)]
pub enum Tries {
    Once,
    /// For what may be broken for good.
    Few,
    /// For as long as `retry_timeout` allows.
    Many,
}

impl Tries {
    /// For going through all kinds: only a built-in one is sure to come back.
    pub fn for_group(group: &str) -> Self {
        if builtin::is_group(group) {
            Self::Many
        } else {
            Self::Few
        }
    }
}

impl Client {
    /// Tries again while `is_passing` holds for the error, for as long as `retry_timeout` allows.
    pub async fn retry<T>(
        &self,
        attempt: impl AsyncFnMut() -> Result<T, ApiError>,
        mut is_passing: impl FnMut(&ApiError) -> bool,
    ) -> Result<T, ApiError> {
        let (mut deadline, mut activity, mut is_time_up) = (None, None, false);
        let pause = |error: &ApiError, proposed| {
            if !is_passing(error) {
                return None;
            }
            // The clock starts with the first failure, so that time spent in the queue does not count.
            let deadline = deadline.get_or_insert_with(|| self.retry_timeout.start());
            let pause = deadline.shorten(self.announce(error, proposed, &mut activity));
            is_time_up = pause.is_none();
            pause
        };
        match retry::retry(retry::backoff(FIRST_PAUSE, LONGEST_PAUSE), attempt, pause).await {
            Err(error) if is_time_up => Err(given_up(error, self.retry_timeout)),
            result => result,
        }
    }

    pub(super) async fn fetch<T: DeserializeOwned>(
        &self,
        tries: Tries,
        request: &http::Request<Vec<u8>>,
    ) -> Result<T, ApiError> {
        let attempt = async || Ok(self.kube.request(request.clone()).await?);
        self.ask(tries, attempt).await
    }

    pub(super) async fn ask<T>(
        &self,
        tries: Tries,
        attempt: impl AsyncFnMut() -> Result<T, ApiError>,
    ) -> Result<T, ApiError> {
        let mut unavailable = 0;
        let is_passing = |error: &ApiError| match tries {
            Tries::Once => false,
            Tries::Many => error.is_transient(),
            Tries::Few => {
                unavailable += usize::from(error.code == 503);
                error.is_transient()
                    && !error.is_conversion_failure()
                    && unavailable < TRIES_WHEN_UNAVAILABLE
            }
        };
        let timeout = match tries {
            Tries::Few => BRIEF_TIMEOUT,
            Tries::Once | Tries::Many => Timeout::NONE,
        };
        let silence = || ApiError::refusal(format!("it gave no answer within {timeout}"));
        let answer = timeout
            .start()
            .within(self.retry(attempt, is_passing))
            .await;
        answer.ok_or_else(silence)?
    }

    /// Says what is being waited for, and gives the pause to take.
    fn announce(
        &self,
        error: &ApiError,
        proposed: Duration,
        activity: &mut Option<Activity>,
    ) -> Duration {
        let waiting = format!("retrying: {error}");
        let is_noticeable = proposed > FIRST_PAUSE || error.retry_after.is_some();
        if is_noticeable && self.notices.is_new(&waiting) {
            event::note(&waiting);
        }
        let activity = activity.get_or_insert_with(|| Activity::start(""));
        activity.update(waiting);
        // Requests that failed together should not come back together.
        let spread = proposed.mul_f64(0.75 + fastrand::f64() / 2.0);
        error.retry_after.unwrap_or(spread)
    }
}

/// Has no code or reason, so that whoever sees it does not start retrying anew.
fn given_up(error: ApiError, timeout: Timeout) -> ApiError {
    let message = format!(
        "{} (still so after {timeout}; `timeout` sets how long to retry)",
        error.message
    );
    ApiError {
        hint: error.hint,
        details: error.details,
        ..ApiError::refusal(message)
    }
}

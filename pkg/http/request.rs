//! A GET with its redirects, retries, deadlines and size limit.

use std::cell::Cell;
use std::fs::File;
use std::io::{self, Seek, Write};
use std::time::Duration;

use percent_encoding::percent_decode_str;
use reqwest::header::LOCATION;
use tokio::time::{Instant, timeout, timeout_at};
use url::Url;

use super::body::Receiver;
use super::client;
use super::error::{Error, Failure, reason};
use super::printable::printable;
use crate::event::{self, Activity};
use crate::retry;

const DEFAULT_RETRY_TIMEOUT: Duration = Duration::from_secs(30);
/// GitHub's secondary rate limit asks for a minute or two.
const DEFAULT_LONGEST_PAUSE: Duration = Duration::from_secs(120);
const NOTICEABLE_PAUSE: Duration = Duration::from_secs(5);
const FIRST_PAUSE: Duration = Duration::from_millis(250);
const RETRIES: usize = 4;
/// Each stall costs a whole `retry_timeout`, so it is tried again only once.
const MOST_STALLS: usize = 2;
const MOST_REDIRECTS: usize = 10;
const MEGABYTE: u64 = 1_000_000;

/// Credentials in the URL become basic authentication. Like the token, they go to the URL's own origin only.
#[derive(Clone)]
pub struct Request {
    url: Url,
    headers: Vec<(&'static str, String)>,
    token: Option<String>,
    retry_timeout: Duration,
    longest_pause: Duration,
}

impl Request {
    pub fn new(url: &Url) -> Self {
        Self {
            url: url.clone(),
            headers: Vec::new(),
            token: None,
            retry_timeout: DEFAULT_RETRY_TIMEOUT,
            longest_pause: DEFAULT_LONGEST_PAUSE,
        }
    }

    /// A header that is no secret: it follows every redirect.
    pub fn header(mut self, name: &'static str, value: impl Into<String>) -> Self {
        self.headers.push((name, value.into()));
        self
    }

    pub fn bearer(mut self, token: Option<&str>) -> Self {
        self.token = token
            .map(str::trim)
            .filter(|token| !token.is_empty())
            .map(str::to_owned);
        self
    }

    /// How long the server may stay silent: before it answers, over all attempts together, and within an answer.
    /// It is also the longest pause that the server may ask for.
    pub fn retry_timeout(mut self, retry_timeout: Duration) -> Self {
        (self.retry_timeout, self.longest_pause) = (retry_timeout, retry_timeout);
        self
    }

    /// Reads an answer of at most `limit` bytes. Any status but a success is an error.
    pub async fn get(&self, limit: u64) -> Result<Vec<u8>, Error> {
        self.fetch(Vec::new(), limit).await
    }

    /// Replaces what `file` holds with an answer of at most `limit` bytes, and rewinds it.
    pub async fn download(&self, mut file: &File, limit: u64) -> Result<(), Error> {
        self.fetch(file, limit).await?;
        file.rewind()
            .map_err(|error| self.error(Failure::Write(error)))
    }

    async fn fetch<Body: Sink>(&self, mut body: Body, limit: u64) -> Result<Body, Error> {
        let activity = Activity::start(format_args!("Downloading {}", printable(&self.url)));
        let deadline = Cell::new(Instant::now() + self.retry_timeout);
        let attempt = async || {
            let seconds = self.retry_timeout.as_secs();
            let silence = |_| Failure::Unreachable(format!("no answer within {seconds}s"));
            let answer = timeout_at(deadline.get(), self.follow_redirects()).await;
            let received = match answer.map_err(silence).flatten() {
                Ok(mut answer) => self.receive(&mut answer, &mut body, limit, &activity).await,
                Err(failure) => Err(failure),
            };
            received.map_err(|failure| self.error(failure))
        };
        let mut stalls = 0;
        let pause = |error: &Error, proposed: Duration| {
            stalls += usize::from(matches!(error.failure, Failure::Stalled(_)));
            let pause = proposed.max(error.retry_after().unwrap_or_default());
            if !error.may_pass() || pause > self.longest_pause || stalls == MOST_STALLS {
                return None;
            }
            if !error.is_unreachable() {
                deadline.set(Instant::now() + pause + self.retry_timeout);
            } else if Instant::now() + pause >= deadline.get() {
                return None;
            }
            if pause >= NOTICEABLE_PAUSE {
                event::note(format_args!(
                    "{error}; trying again in {}s",
                    pause.as_secs()
                ));
            } else {
                event::debug(format_args!("{error}; trying again"));
            }
            Some(pause)
        };
        let pauses = retry::backoff(FIRST_PAUSE, Duration::MAX).with_max_times(RETRIES);
        retry::retry(pauses, attempt, pause).await?;
        Ok(body)
    }

    async fn follow_redirects(&self) -> Result<reqwest::Response, Failure> {
        let mut url = self.url.clone();
        for _ in 0..=MOST_REDIRECTS {
            let answer = self.send(&url).await?;
            let status = answer.status();
            if status.is_success() {
                return Ok(answer);
            }
            let location = match answer.headers().get(LOCATION) {
                Some(location) if status.is_redirection() => location,
                _ => return Err(Failure::of_refusal(answer).await),
            };
            let next = answer
                .url()
                .join(&String::from_utf8_lossy(location.as_bytes()))
                .map_err(|error| Failure::Invalid(format!("it redirects to a bad URL: {error}")))?;
            if url.scheme() == "https" && next.scheme() != "https" {
                return Err(Failure::Invalid(format!(
                    "it redirects from HTTPS to `{}`",
                    printable(&next)
                )));
            }
            url = next;
        }
        Err(Failure::Invalid(format!(
            "it redirects more than {MOST_REDIRECTS} times"
        )))
    }

    async fn send(&self, url: &Url) -> Result<reqwest::Response, Failure> {
        let client =
            client::client_for(url).map_err(|error| Failure::Invalid(format!("{error:#}")))?;
        let mut request = client.get(url.clone());
        for (name, value) in &self.headers {
            request = request.header(*name, value);
        }
        // reqwest itself sends the credentials of a URL that has some.
        if url.origin() == self.url.origin() && !has_credentials(url) {
            if has_credentials(&self.url) {
                let decoded = |text| percent_decode_str(text).decode_utf8_lossy();
                request = request.basic_auth(
                    decoded(self.url.username()),
                    self.url.password().map(decoded),
                );
            } else if let Some(token) = &self.token {
                request = request.bearer_auth(token);
            }
        }
        request.send().await.map_err(Failure::of_sending)
    }

    async fn receive(
        &self,
        answer: &mut reqwest::Response,
        body: &mut impl Sink,
        limit: u64,
        activity: &Activity,
    ) -> Result<(), Failure> {
        let announced = answer.content_length();
        if announced.is_some_and(|length| length > limit) {
            return Err(Failure::TooLarge(limit));
        }
        let url = printable(&self.url);
        let total = announced
            .map(|length| format!(" of {}", length.div_ceil(MEGABYTE)))
            .unwrap_or_default();
        body.start_over().map_err(Failure::Write)?;
        let mut receiver = Receiver::new(&self.url, answer, body, limit);
        let mut received = 0;
        loop {
            let chunk = timeout(self.retry_timeout, answer.chunk())
                .await
                .map_err(|_| Failure::Stalled(self.retry_timeout))?
                .map_err(|error| Failure::Interrupted(reason(error)))?;
            let Some(chunk) = chunk else {
                return receiver.finish();
            };
            received += chunk.len() as u64;
            if received > limit {
                return Err(Failure::TooLarge(limit));
            }
            receiver.take(&chunk)?;
            activity.update(format_args!(
                "Downloading {url}: {}{total} MB",
                received / MEGABYTE
            ));
        }
    }

    fn error(&self, failure: Failure) -> Error {
        Error {
            url: printable(&self.url),
            failure,
        }
    }
}

fn has_credentials(url: &Url) -> bool {
    !url.username().is_empty() || url.password().is_some()
}

/// Where an answer goes. Each attempt starts from nothing.
trait Sink: Write {
    fn start_over(&mut self) -> io::Result<()>;
}

impl Sink for Vec<u8> {
    fn start_over(&mut self) -> io::Result<()> {
        self.clear();
        Ok(())
    }
}

impl Sink for &File {
    fn start_over(&mut self) -> io::Result<()> {
        self.set_len(0)?;
        self.rewind()
    }
}

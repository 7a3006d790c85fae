//! Sending a request, and again while its failure is one that passes by itself.

use std::time::Duration;

use reqwest::Response;
use reqwest::header::{ACCEPT, CONTENT_TYPE, RETRY_AFTER, USER_AGENT, WARNING};
use serde_json::Value;

use super::{ApiError, Client, Request};
use crate::event::{self, Activity};
use crate::object::mask::Redactor;
use crate::settings::{Deadline, Timeout};

/// A little over the API server's own limit.
pub const REPLY_DEADLINE: Timeout = Timeout::seconds(70);
const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(3);

/// The clock of one thing that is tried again and again.
pub struct Retries<'a> {
    client: &'a Client,
    /// Starts with the first failure, so that time spent in the queue does not count.
    deadline: Option<Deadline>,
    next_pause: Duration,
    activity: Option<Activity>,
}

impl Retries<'_> {
    /// Says what is being waited for and pauses. Gives the error back once time is up.
    pub async fn after(&mut self, mut error: ApiError) -> Result<(), ApiError> {
        let waiting = format!("retrying: {error}");
        if self.next_pause > FIRST_PAUSE || error.retry_after.is_some() {
            self.client.show_once(&waiting, |text| event::note(text));
        }
        self.activity
            .get_or_insert_with(|| Activity::start(""))
            .update(waiting);
        let pause = error
            .retry_after
            .unwrap_or_else(|| self.next_pause.mul_f64(0.75 + fastrand::f64() / 2.0));
        self.next_pause = (self.next_pause * 2).min(LONGEST_PAUSE);
        let deadline = *self
            .deadline
            .get_or_insert_with(|| self.client.retry_timeout.start());
        if deadline.pause(pause).await {
            return Ok(());
        }
        error.message = format!(
            "{error} (still so after {}; `timeout` sets how long to retry)",
            deadline.timeout
        );
        // Whoever sees this must not start retrying anew.
        error.code = 0;
        error.reason.clear();
        Err(error)
    }
}

impl Client {
    pub fn retries(&self) -> Retries<'_> {
        Retries {
            client: self,
            deadline: None,
            next_pause: FIRST_PAUSE,
            activity: None,
        }
    }

    /// Tries again while `is_passing` holds for the error, for as long as `retry_timeout` allows.
    pub async fn retry<T>(
        &self,
        mut attempt: impl AsyncFnMut() -> Result<T, ApiError>,
        is_passing: impl Fn(&ApiError) -> bool,
    ) -> Result<T, ApiError> {
        let mut retries = self.retries();
        loop {
            match attempt().await {
                Err(error) if is_passing(&error) => retries.after(error).await?,
                result => return result,
            }
        }
    }

    /// Retries transient failures. After a lost reply, a create may therefore find its own object.
    pub async fn send(&self, request: &Request) -> Result<Value, ApiError> {
        let mut retries = self.retries();
        loop {
            match self.send_once(request).await {
                Err(error) if error.is_transient() => retries.after(error).await?,
                result => return result,
            }
        }
    }

    pub async fn send_once(&self, request: &Request) -> Result<Value, ApiError> {
        let _permit = self.permits.acquire().await;
        let exchange = async {
            let body = self.open(request).await?.bytes().await.map_err(broken)?;
            serde_json::from_slice(&body)
                .map_err(|_| ApiError::no_reply("the server's reply was not JSON"))
        };
        let silence = || {
            Err(ApiError::no_reply(format!(
                "no reply within {REPLY_DEADLINE}"
            )))
        };
        REPLY_DEADLINE
            .start()
            .within(exchange)
            .await
            .unwrap_or_else(silence)
    }

    /// A successful response whose body is still to be read.
    pub(super) async fn open(&self, request: &Request) -> Result<Response, ApiError> {
        let query = url::form_urlencoded::Serializer::new(String::new())
            .extend_pairs(&request.query)
            .finish();
        let mark = if query.is_empty() { "" } else { "?" };
        let url = format!(
            "http://localhost{}{}{mark}{query}",
            self.proxy.path_prefix, request.path
        );
        let mut builder = self
            .proxy
            .client
            .request(request.method.clone(), url)
            .header(ACCEPT, request.accept);
        builder = builder.header(
            USER_AGENT,
            concat!("porter-kubernetes/", env!("CARGO_PKG_VERSION")),
        );
        if let Some((content_type, body)) = &request.body {
            builder = builder
                .header(CONTENT_TYPE, *content_type)
                .body(body_text(body));
        }
        let response = builder.send().await.map_err(broken)?;
        let status = response.status();
        event::debug(format_args!(
            "{} {}{mark}{query}: {}",
            request.method,
            request.path,
            status.as_u16()
        ));

        let redact = |text: &str| {
            let body = request.body.iter().map(|(_, body)| body);
            Redactor::of_secret_parts(body.filter(|_| request.path.contains("/secrets")))
                .redact(text)
        };
        for header in response.headers().get_all(WARNING) {
            // `299 - "text"`, with backslash escapes.
            let header = String::from_utf8_lossy(header.as_bytes());
            let quoted = header.find('"').map_or("", |start| &header[start..]);
            self.warn_once(&redact(
                &serde_json::from_str(quoted).unwrap_or_else(|_| header.to_string()),
            ));
        }
        if status.is_success() {
            return Ok(response);
        }
        let retry_after = response
            .headers()
            .get(RETRY_AFTER)
            .and_then(|value| value.to_str().ok()?.parse().ok());
        let mut error =
            ApiError::from_reply(status.as_u16(), &response.bytes().await.map_err(broken)?);
        error.retry_after = retry_after
            .filter(|seconds| *seconds > 0)
            .map(Duration::from_secs);
        error.message = redact(&error.message);
        Err(error)
    }

    pub fn warn_once(&self, text: &str) {
        self.show_once(text, |text| event::warn(text));
    }

    fn show_once(&self, text: &str, show: fn(&str)) {
        if self.shown.borrow_mut().insert(text.to_owned()) {
            show(text);
        }
    }
}

/// JSON that also reads as YAML, which is how the server parses an apply. YAML forbids or folds some
/// characters that JSON lets stand raw.
fn body_text(body: &Value) -> String {
    let text = body.to_string();
    let is_unsafe = |c: char| {
        matches!(
            c,
            '\u{7f}'..='\u{9f}' | '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}'
        )
    };
    if !text.contains(is_unsafe) {
        return text;
    }
    text.chars()
        .map(|c| {
            if is_unsafe(c) {
                format!("\\u{:04x}", u32::from(c))
            } else {
                c.to_string()
            }
        })
        .collect()
}

fn broken(error: reqwest::Error) -> ApiError {
    if error.is_connect() {
        ApiError::refusal("`kubectl proxy` has ended\nhint: run the bundle again")
    } else {
        ApiError::no_reply("the connection to the server was dropped")
    }
}

//! Why a download failed, told without the secrets that a URL may hold.

use std::io;
use std::time::Duration;

use reqwest::StatusCode;
use reqwest::header::{HeaderMap, RETRY_AFTER};

use crate::error::Problem;

#[derive(Debug, thiserror::Error)]
#[error("{}", self.problem())]
pub struct Error {
    /// The URL that was asked for, already printable.
    pub url: String,
    pub failure: Failure,
}

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error("HTTP {status}")]
    Status {
        status: StatusCode,
        headers: Box<HeaderMap>,
    },
    /// Nothing answered.
    #[error("{0}")]
    Unreachable(String),
    #[error("{0}")]
    Untrusted(String),
    #[error("the answer broke off: {0}")]
    Interrupted(String),
    #[error("the answer stalled for {}s", .0.as_secs())]
    Stalled(Duration),
    #[error("it is larger than the limit of {0} bytes")]
    TooLarge(u64),
    #[error("cannot save it: {0}")]
    Write(io::Error),
    /// A URL, redirect, header or proxy that cannot be used.
    #[error("{0}")]
    Invalid(String),
}

impl Error {
    pub fn problem(&self) -> Problem {
        let problem = Problem::new(format!("cannot get `{}`: {}", self.url, self.failure));
        match self.failure {
            Failure::Untrusted(_) => problem.hint(
                "add the server's CA to the image's trust store, or name its file in `SSL_CERT_FILE`",
            ),
            _ => problem,
        }
    }

    /// The status, if the server answered with one that is no success.
    pub fn status(&self) -> Option<StatusCode> {
        match self.failure {
            Failure::Status { status, .. } => Some(status),
            _ => None,
        }
    }

    /// A header of that answer.
    pub fn header(&self, name: &str) -> Option<&str> {
        match &self.failure {
            Failure::Status { headers, .. } => headers.get(name)?.to_str().ok(),
            _ => None,
        }
    }

    pub fn is_not_found(&self) -> bool {
        self.status() == Some(StatusCode::NOT_FOUND)
    }

    pub fn is_unreachable(&self) -> bool {
        matches!(
            self.failure,
            Failure::Unreachable(_) | Failure::Untrusted(_)
        )
    }

    pub(super) fn may_pass(&self) -> bool {
        matches!(
            self.failure,
            Failure::Unreachable(_) | Failure::Interrupted(_) | Failure::Stalled(_)
        ) || self.status().is_some_and(|status| match status.as_u16() {
            403 => self.retry_after().is_some(),
            code => matches!(code, 408 | 429 | 500 | 502 | 503 | 504),
        })
    }

    pub(super) fn retry_after(&self) -> Option<Duration> {
        self.header(RETRY_AFTER.as_str())?
            .trim()
            .parse()
            .ok()
            .map(Duration::from_secs)
    }
}

impl Failure {
    pub(super) async fn of_refusal(mut answer: reqwest::Response) -> Self {
        let (status, mut headers) = (answer.status(), Box::new(answer.headers().clone()));
        // GitHub's "Rate limits for the REST API": only the message may tell, and then the pause is a minute.
        if matches!(status.as_u16(), 403 | 429)
            && headers.contains_key("x-ratelimit-remaining")
            && let Ok(Some(text)) = answer.chunk().await
            && String::from_utf8_lossy(&text).contains("secondary rate limit")
        {
            headers.entry(RETRY_AFTER).or_insert(60.into());
        }
        Self::Status { status, headers }
    }

    pub(super) fn of_sending(error: reqwest::Error) -> Self {
        let invalid = error.is_builder();
        match reason(error) {
            reason if invalid => Self::Invalid(reason),
            reason if is_untrusted(&reason) => Self::Untrusted(in_plain_words(reason)),
            reason => Self::Unreachable(reason),
        }
    }
}

/// rustls, `Display` of its `Error`. The type itself is buried in `io::Error`s, which hide it from `source`.
fn is_untrusted(reason: &str) -> bool {
    reason.contains("invalid peer certificate")
}

/// rustls has words for only some faults, and shows webpki's names for the rest.
fn in_plain_words(reason: String) -> String {
    reason
        .replace(
            "Other(OtherError(CaUsedAsEndEntity))",
            "it is self-signed, and not among the trusted ones",
        )
        .replace("DnsName(", "(")
        .replace("IpAddress(", "(")
}

/// The causes of an error of reqwest, whose own message holds the whole URL.
pub(super) fn reason(error: reqwest::Error) -> String {
    let error = anyhow::Error::new(error.without_url());
    let causes: Vec<String> = error.chain().map(ToString::to_string).collect();
    causes[causes.len().saturating_sub(2)..]
        .join(": ")
        .replace("client error (Connect): ", "")
}

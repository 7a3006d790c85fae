//! Why a request failed.

use std::time::Duration;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Status, StatusCause, StatusDetails};

use super::own_words::OwnWords;
use crate::error::Problem;

#[derive(Clone, Debug, thiserror::Error)]
#[error("{}", self.problem())]
pub struct ApiError {
    /// The HTTP status, or 0 when trying again cannot help and the server did not say so itself.
    pub code: u16,
    /// The API server's word, such as `NotFound`.
    pub reason: String,
    /// For the user. Masking or rewording it does not change what kind of failure this is.
    pub message: String,
    pub hint: Option<String>,
    /// The server's, less each cause's message, which is part of `message` and is masked there.
    pub details: Option<Box<StatusDetails>>,
    pub retry_after: Option<Duration>,
    pub(super) words: OwnWords,
    pub(super) is_from_api_server: bool,
}

impl ApiError {
    pub fn problem(&self) -> Problem {
        Problem {
            message: self.message.clone(),
            hints: Vec::from_iter(self.hint.clone()),
        }
    }

    pub fn with_hint(self, hint: impl Into<String>) -> Self {
        Self {
            hint: Some(hint.into()),
            ..self
        }
    }

    /// A failure in the mixin's own words, which nothing classifies.
    pub fn new(code: u16, reason: &str, message: impl Into<String>) -> Self {
        Self {
            code,
            reason: reason.into(),
            message: message.into(),
            hint: None,
            details: None,
            retry_after: None,
            words: OwnWords::default(),
            is_from_api_server: false,
        }
    }

    /// A failure that was found on this side.
    pub fn refusal(message: impl Into<String>) -> Self {
        Self::new(0, "", message)
    }

    /// A connection that broke or stayed silent.
    pub fn no_reply(message: impl Into<String>) -> Self {
        Self::new(502, "", message)
    }

    pub(super) fn dropped() -> Self {
        Self::no_reply("the connection to the server was dropped")
    }

    /// From a `Status`, or from the plain text with which the proxy or a load balancer answers.
    pub(super) fn from_reply(code: u16, body: &[u8]) -> Self {
        const LONGEST_TEXT: usize = 500;
        if let Ok(status) = serde_json::from_slice::<Status>(body)
            && status.status.is_some()
            && status.message.as_ref().is_some_and(|it| !it.is_empty())
        {
            return Self::from_status(code, status);
        }
        let text = String::from_utf8_lossy(body);
        let text = text.trim();
        if text.is_empty() || text.starts_with(['<', '{']) {
            return Self::new(code, "", format!("HTTP status {code}"));
        }
        let message: String = text.chars().take(LONGEST_TEXT).collect();
        Self {
            words: OwnWords::of(text),
            ..Self::new(code, "", message)
        }
    }

    fn from_status(code: u16, status: Status) -> Self {
        let message = status.message.unwrap_or_default();
        let mut details = status.details.map(Box::new);
        let causes = details.as_mut().and_then(|it| it.causes.as_deref_mut());
        // A field's path holds the user's keys.
        let mut without_fields = message.clone();
        for cause in causes.unwrap_or_default() {
            if let (Some(field), Some(text)) = (&cause.field, cause.message.take()) {
                without_fields = without_fields.replacen(&format!("{field}: {text}"), &text, 1);
            }
        }
        Self {
            details,
            words: OwnWords::of(&without_fields),
            is_from_api_server: !is_proxy_failure(&message),
            ..Self::new(code, &status.reason.unwrap_or_default(), message)
        }
    }

    pub fn causes(&self) -> &[StatusCause] {
        let causes = self.details.as_ref().and_then(|it| it.causes.as_deref());
        causes.unwrap_or_default()
    }
}

/// A proxy words its own dial errors as a `Status` too: apimachinery, `pkg/util/proxy/transport.go`.
fn is_proxy_failure(message: &str) -> bool {
    message.starts_with("error trying to reach service")
}

impl From<kube::Error> for ApiError {
    fn from(error: kube::Error) -> Self {
        match error {
            kube::Error::Service(error) => match error.downcast::<Self>() {
                Ok(error) => *error,
                Err(error) => Self::refusal(error.to_string()),
            },
            kube::Error::SerdeError(error) if error.is_data() => {
                Self::refusal("the server's reply is not what was asked for")
            }
            kube::Error::SerdeError(_) | kube::Error::FromUtf8(_) => {
                Self::no_reply("the server's reply was not JSON")
            }
            error => Self::refusal(error.to_string()),
        }
    }
}

impl From<kube::core::request::Error> for ApiError {
    fn from(error: kube::core::request::Error) -> Self {
        match error {
            // The name is not one segment of a path, so no object has it.
            kube::core::request::Error::Validation(reason) => Self::new(404, "NotFound", reason),
            error => Self::refusal(error.to_string()),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_status_keeps_its_details_but_not_the_values_in_them() {
        let status = json!({
            "kind": "Status", "apiVersion": "v1", "status": "Failure", "reason": "Invalid", "code": 422,
            "message": "Secret \"db\" is invalid: type: Invalid value: \"hunter2\": field is immutable",
            "details": {"name": "db", "kind": "Secret", "causes": [
                {"reason": "FieldValueInvalid", "message": "Invalid value: \"hunter2\": field is immutable", "field": "type"},
            ]},
        });
        let error = ApiError::from_reply(422, status.to_string().as_bytes());
        assert_eq!(
            json!(error.details),
            json!({"name": "db", "kind": "Secret", "causes": [{"reason": "FieldValueInvalid", "field": "type"}]})
        );
        assert!(error.is_from_api_server);
    }

    #[test]
    fn what_is_no_status_is_shown_only_when_it_is_plain_text() {
        for (body, message) in [
            (
                "dial tcp 127.0.0.1:1: i/o timeout\n",
                "dial tcp 127.0.0.1:1: i/o timeout",
            ),
            ("<html>Bad Gateway</html>", "HTTP status 502"),
            (r#"{"message": "no healthy upstream"}"#, "HTTP status 502"),
            ("", "HTTP status 502"),
        ] {
            let error = ApiError::from_reply(502, body.as_bytes());
            assert_eq!(error.message, message);
            assert!(!error.is_from_api_server);
        }
    }
}

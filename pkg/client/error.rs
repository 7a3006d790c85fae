//! Why a request failed, and whether that passes by itself.

use std::time::Duration;

use serde_json::Value;

use crate::error::Problem;
use crate::object::Fields;

#[derive(Clone, Debug, thiserror::Error)]
pub struct ApiError {
    /// The HTTP status, or 0 when trying again cannot help and the server did not say so itself.
    pub code: u16,
    /// The API server's word, such as `NotFound`.
    pub reason: String,
    pub message: String,
    pub hint: Option<String>,
    pub retry_after: Option<Duration>,
    from_api_server: bool,
}

impl std::fmt::Display for ApiError {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.problem().fmt(f)
    }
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

    pub fn new(code: u16, reason: &str, message: impl Into<String>) -> Self {
        Self {
            code,
            reason: reason.into(),
            message: message.into(),
            hint: None,
            retry_after: None,
            from_api_server: false,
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

    /// From a `Status`, or from the plain text with which the proxy or a load balancer answers.
    pub(super) fn from_reply(code: u16, body: &[u8]) -> Self {
        const LONGEST_TEXT: usize = 500;
        match serde_json::from_slice::<Value>(body) {
            Ok(status) if status.kind() == "Status" && !status.text("/message").is_empty() => {
                // The proxy words its own dial errors as a Status too.
                let message = status.text("/message");
                let from_api_server = !message.starts_with("error trying to reach service");
                Self {
                    from_api_server,
                    ..Self::new(code, status.text("/reason"), message)
                }
            }
            _ => match String::from_utf8_lossy(body).trim() {
                text if text.is_empty() || text.starts_with(['<', '{']) => {
                    Self::new(code, "", format!("HTTP status {code}"))
                }
                text => Self::new(
                    code,
                    "",
                    text.chars().take(LONGEST_TEXT).collect::<String>(),
                ),
            },
        }
    }

    /// From the last words of a failed kubectl, which carry the server's reason but not its status.
    pub fn from_kubectl(stderr: &str) -> Self {
        let said = |phrase: &str| stderr.contains(phrase);
        let reason = stderr
            .split_once("Error from server (")
            .and_then(|(_, rest)| rest.split_once(')'));
        let code = match reason.map_or("", |(reason, _)| reason) {
            "BadRequest" => 400,
            "Unauthorized" => 401,
            "Forbidden" => 403,
            "NotFound" => 404,
            "Conflict" | "AlreadyExists" => 409,
            "Invalid" => 422,
            "TooManyRequests" => 429,
            "InternalError" | "ServiceUnavailable" | "Timeout" | "ServerTimeout" => 500,
            _ if said(" is invalid") => 422,
            _ if PASSING_TROUBLE.iter().any(|phrase| said(phrase)) => 502,
            _ => 0,
        };
        // An apply error leads with the whole patch; the cause comes after the file's name.
        let cause = stderr
            .rsplit_once("\"STDIN\": ")
            .map_or(stderr, |(_, cause)| cause);
        let lines = cause
            .lines()
            .filter(|line| !line.starts_with("Warning: ") && !line.contains(".go:"));
        let message = lines.collect::<Vec<_>>().join("\n");
        Self::new(
            code,
            reason.map_or("", |(reason, _)| reason),
            message.trim().trim_start_matches("error: "),
        )
    }

    pub fn is_not_found(&self) -> bool {
        self.code == 404
    }

    pub fn is_forbidden(&self) -> bool {
        self.code == 403
    }

    pub fn is_already_exists(&self) -> bool {
        self.reason == "AlreadyExists"
    }

    /// The object changed since it was read. Reading it again helps; sending the same request does not.
    pub fn is_conflict(&self) -> bool {
        self.code == 409 && self.reason == "Conflict" && !self.says("Apply failed with")
    }

    /// Whether the same request may succeed later with nobody's help.
    pub fn is_transient(&self) -> bool {
        match self.code {
            429 => true,
            500.. => !self.is_credentials_failure() && !self.is_lasting_server_error(),
            // A new Namespace has no default account, and a new quota no status, for a moment.
            403 => {
                self.says("serviceaccount \"default\" not found")
                    || self.says("status unknown for quota")
            }
            409 => self.says("Operation cannot be fulfilled on resourcequotas"),
            _ => false,
        }
    }

    /// Whether an update was refused because a field can only be set at creation.
    pub fn is_immutable(&self) -> bool {
        const WORDINGS: [&str; 6] = [
            "may not change once set",
            "cannot change roleRef",
            "updates to statefulset spec for fields other than",
            "pod updates may not ",
            "may not be changed in an update",
            " are forbidden.",
        ];
        // Names and values are quoted, and may hold any word.
        let words: String = self
            .message
            .replace("\\\"", "")
            .split('"')
            .step_by(2)
            .collect();
        let says_immutable = words.split_whitespace().any(|word| {
            word.trim_end_matches([',', '.', ':', ';', ']'])
                .eq_ignore_ascii_case("immutable")
        });
        let is_validation =
            self.code == 422 || (matches!(self.code, 400 | 403) && self.says("denied the request"));
        is_validation && (says_immutable || WORDINGS.iter().any(|wording| words.contains(wording)))
    }

    /// Whether admission refused the object, which other objects may have a bearing on.
    pub fn is_denial(&self) -> bool {
        const WORDINGS: [&str; 5] = [
            "denied",
            "violates PodSecurity",
            "exceeded quota",
            "failed quota",
            " usage per ",
        ];
        (self.is_not_found() && self.says("namespaces \""))
            || (self.code != 0 && WORDINGS.iter().any(|wording| self.says(wording)))
    }

    pub fn says(&self, phrase: &str) -> bool {
        self.message.contains(phrase)
    }

    pub(super) fn is_from_api_server(&self) -> bool {
        self.from_api_server
    }

    pub(super) fn is_dial_failure(&self) -> bool {
        ["dial tcp", "TLS handshake timeout", "proxyconnect"]
            .iter()
            .any(|phrase| self.says(phrase))
    }

    /// kubectl could not get credentials, or one side refused the other's certificate. A webhook's
    /// certificate is another matter: it is often issued a moment later.
    pub(super) fn is_credentials_failure(&self) -> bool {
        !self.says("webhook")
            && ["getting credentials", "x509:", "remote error: tls"]
                .iter()
                .any(|phrase| self.says(phrase))
    }

    /// The server answers 500 to some requests that are simply wrong.
    fn is_lasting_server_error(&self) -> bool {
        const WORDINGS: [&str; 7] = [
            "failed to create typed",
            "failed to create manager for existing fields",
            "request is too large",
            "message larger than max",
            "does not contain declared merge key",
            "cannot unmarshal",
            "denied the request",
        ];
        WORDINGS.iter().any(|wording| self.says(wording))
    }
}

/// How kubectl words a lost connection, and a 429 or 5xx that it meets while reading the schema or the kinds.
const PASSING_TROUBLE: [&str; 17] = [
    "Unable to connect to the server",
    "The connection to the server",
    "connection refused",
    "connection reset",
    "connection lost",
    "broken pipe",
    "i/o timeout",
    "TLS handshake timeout",
    "EOF",
    "GOAWAY",
    "stream error",
    "etcdserver:",
    "the server is currently unable",
    "the server was unable to return a response in the time allotted",
    "the server has received too many requests",
    "has prevented the request from succeeding",
    "failed to download openapi",
];

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_passes_by_itself_is_transient() {
        for (code, message, transient) in [
            (429, "Too many requests", true),
            (
                500,
                "failed calling webhook \"a\": x509: certificate signed by unknown authority",
                true,
            ),
            (
                500,
                "dial tcp 127.0.0.1:1: connect: connection refused",
                true,
            ),
            (
                500,
                "getting credentials: exec: executable aws not found",
                false,
            ),
            (
                500,
                "failed to create typed patch object (a/b; /v1, Kind=ConfigMap): .x: field not declared",
                false,
            ),
            (
                403,
                "error looking up service account a/default: serviceaccount \"default\" not found",
                true,
            ),
            (403, "configmaps is forbidden", false),
            (422, "field is immutable", false),
        ] {
            assert_eq!(
                ApiError::new(code, "", message).is_transient(),
                transient,
                "{message}"
            );
        }
    }

    #[test]
    fn a_name_or_a_value_cannot_pass_for_immutability() {
        let is_immutable = |code, message| ApiError::new(code, "", message).is_immutable();
        assert!(is_immutable(
            422,
            r#"Job "a" is invalid: spec.template: Invalid value: {"a":"b\"c"}: field is immutable"#
        ));
        assert!(is_immutable(
            403,
            r#"admission webhook "a" denied the request: spec is immutable."#
        ));
        assert!(!is_immutable(
            403,
            r#"persistentvolumeclaims "immutable" is forbidden: only dynamic claims can be resized"#
        ));
        assert!(!is_immutable(
            422,
            r#"Pod "a" is invalid: Invalid value: "very immutable thing": too long"#
        ));
    }

    #[test]
    fn kubectls_own_words_for_a_server_error_are_transient() {
        for stderr in [
            "error: error validating data: the server was unable to return a response in the time allotted, but may",
            "error: an error on the server (\"unknown\") has prevented the request from succeeding",
        ] {
            assert!(ApiError::from_kubectl(stderr).is_transient(), "{stderr}");
        }
    }

    #[test]
    fn kubectls_echo_of_the_patch_is_dropped() {
        let error = ApiError::from_kubectl(
            "Error from server (Forbidden): error when applying patch:\n{\"data\":{\"a\":\"c2VjcmV0\"}}\nto:\n\
             Name: \"db\"\nfor: \"STDIN\": error when patching \"STDIN\": secrets \"db\" is forbidden\n",
        );
        assert_eq!(
            (error.code, error.message.as_str()),
            (403, "secrets \"db\" is forbidden")
        );
    }
}

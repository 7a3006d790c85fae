//! The last words of a failed kubectl, which carry the server's reason but not its status.

use super::error::ApiError;
use super::own_words::OwnWords;

impl ApiError {
    pub fn from_kubectl(stderr: &str) -> Self {
        let reason = server_reason(stderr);
        let lines = without_patch(stderr).lines().filter(|line| !is_aside(line));
        let message = Vec::from_iter(lines).join("\n");
        let message = message.trim().trim_start_matches("error: ");
        let mut error = Self::new(0, reason, message);
        error.words = OwnWords::of(message);
        error.code = match reason {
            "BadRequest" => 400,
            "Unauthorized" => 401,
            "Forbidden" => 403,
            "NotFound" => 404,
            "Conflict" | "AlreadyExists" => 409,
            "Invalid" => 422,
            "TooManyRequests" => 429,
            "InternalError" | "ServiceUnavailable" | "Timeout" | "ServerTimeout" => 500,
            _ if is_logged_out(&error.words) => 401,
            _ if is_invalid(&error.words) => 422,
            _ if error.is_denied_by_webhook() => 400,
            _ if is_lost_connection(&error.words) || is_server_trouble(&error.words) => 502,
            _ => 0,
        };
        error
    }
}

/// kubectl, `StandardErrorMessage` in `pkg/cmd/util/helpers.go`.
fn server_reason(stderr: &str) -> &str {
    let mut lines = stderr.lines();
    let rest = lines.find_map(|line| line.strip_prefix("Error from server ("));
    rest.and_then(|rest| rest.split_once(')'))
        .map_or("", |(reason, _)| reason)
}

/// An apply error leads with the whole patch, and the cause comes after the file's name: kubectl,
/// `AddSourceToErr` in `pkg/cmd/util/helpers.go`.
fn without_patch(stderr: &str) -> &str {
    let cut = stderr.rsplit_once("\"STDIN\": ");
    cut.map_or(stderr, |(_, cause)| cause)
}

/// A warning, from client-go's `rest/warnings.go`, or a line of the log.
fn is_aside(line: &str) -> bool {
    line.starts_with("Warning: ") || is_log_line(line)
}

/// klog's header: `E0102 15:04:05.000000 123 file.go:45]`.
pub fn is_log_line(line: &str) -> bool {
    let place = line.split_whitespace().nth(3);
    place.is_some_and(|word| word.contains(".go:"))
}

/// kubectl, `checkErr` in `pkg/cmd/util/helpers.go`.
fn is_invalid(words: &OwnWords) -> bool {
    words.has(" is invalid")
}

/// kubectl, `StandardErrorMessage`.
fn is_logged_out(words: &OwnWords) -> bool {
    words.has("You must be logged in to the server")
}

fn is_lost_connection(words: &OwnWords) -> bool {
    const WORDINGS: [&str; 11] = [
        // kubectl, `StandardErrorMessage`.
        "Unable to connect to the server",
        "The connection to the server",
        // Go's `syscall`, `net` and `io`.
        "connection refused",
        "connection reset",
        "broken pipe",
        "i/o timeout",
        "unexpected EOF",
        // Go's `net/http` and `x/net/http2`.
        "TLS handshake timeout",
        "connection lost",
        "GOAWAY",
        "stream error",
    ];
    // Go's `url.Error` around `io.EOF`: `Get "https://…": EOF`.
    words.has_any(&WORDINGS) || words.has("\"\": EOF")
}

/// A 429 or 5xx that has no reason, or that kubectl meets while reading the schema or the kinds.
fn is_server_trouble(words: &OwnWords) -> bool {
    words.has_any(&[
        // etcd, `api/v3rpc/rpctypes/error.go`.
        "etcdserver:",
        // apimachinery, `NewGenericServerResponse` in `pkg/api/errors/errors.go`.
        "the server is currently unable",
        "the server was unable to return a response in the time allotted",
        "the server has received too many requests",
        "has prevented the request from succeeding",
        // kubectl, `pkg/validation/validation.go`.
        "failed to download openapi",
    ])
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn failed_patch(lead: &str, script: &str, cause: &str) -> ApiError {
        let patch = json!({"data": {"script": script}});
        ApiError::from_kubectl(&format!(
            "{lead}: error when applying patch:\n{patch}\nto:\nName: \"db\"\nfor: \"STDIN\": \
             error when patching \"STDIN\": {cause}\n"
        ))
    }

    #[test]
    fn kubectls_own_words_for_passing_trouble_are_transient() {
        for stderr in [
            "error: error validating data: the server was unable to return a response in the time allotted, but may",
            "error: an error on the server (\"unknown\") has prevented the request from succeeding",
            "Unable to connect to the server: EOF",
            "error: error when retrieving current configuration of:\nfrom server for: \"STDIN\": Get \"https://a/b\": EOF",
            "Error from server: etcdserver: request timed out",
        ] {
            assert!(ApiError::from_kubectl(stderr).is_transient(), "{stderr}");
        }
    }

    #[test]
    fn kubectls_echo_of_the_patch_is_dropped() {
        let cause = "secrets \"db\" is forbidden";
        let error = failed_patch("Error from server (Forbidden)", "c2VjcmV0", cause);
        assert_eq!((error.code, error.message.as_str()), (403, cause));
    }

    #[test]
    fn nothing_in_the_object_decides_what_kind_of_failure_it_is() {
        for script in [
            "cat <<EOF\nhello\nEOF\n",
            "echo connection refused",
            "\nError from server (InternalError): a",
            "this is invalid",
        ] {
            let quoted = format!("cannot use {script:?}");
            assert_eq!(failed_patch("error", script, &quoted).code, 0, "{script}");
        }
        let denial = "admission webhook \"a\" denied the request: line 1: unexpected EOF";
        let error = failed_patch("Error from server", "cat <<EOF", denial);
        assert!(error.is_denial() && !error.is_transient());
    }

    #[test]
    fn what_is_lacking_is_known_without_details() {
        let said = ApiError::from_kubectl;
        assert!(
            said("error: the server doesn't have a resource type \"widget\"").is_unknown_kind()
        );
        assert!(
            said("error: You must be logged in to the server (Unauthorized)").is_unauthorized()
        );
        assert!(said("Error from server (NotFound): namespaces \"a\" not found").lacks_namespace());
    }
}

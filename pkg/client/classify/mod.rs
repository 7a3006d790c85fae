//! What kind of failure an [`ApiError`] is.
//!
//! The code, reason and details decide where they can. A phrase is looked for only in the sender's own words, in
//! which every quotation is `""`. Paths without a project are those of kubernetes/kubernetes.

#[cfg(test)]
mod tests;

use super::error::ApiError;

impl ApiError {
    pub fn is_not_found(&self) -> bool {
        self.code == 404
    }

    pub fn is_unauthorized(&self) -> bool {
        self.code == 401
    }

    /// What to retry of a kubectl command. Like any request, it gets one more try after a 401.
    pub fn passing_for_a_command() -> impl FnMut(&Self) -> bool {
        let mut is_first = true;
        move |error| {
            error.is_transient() || (error.is_unauthorized() && std::mem::take(&mut is_first))
        }
    }

    pub fn is_forbidden(&self) -> bool {
        self.code == 403
    }

    pub fn is_already_exists(&self) -> bool {
        self.reason == "AlreadyExists"
    }

    /// The object changed since it was read. Reading it again helps; sending the same request does not.
    pub fn is_conflict(&self) -> bool {
        self.code == 409 && self.reason == "Conflict" && !self.is_field_manager_conflict()
    }

    /// Whether the same request may succeed later with nobody's help.
    pub fn is_transient(&self) -> bool {
        match self.code {
            429 => true,
            _ if self.is_denied_by_webhook_or_policy() => false,
            500.. => !self.is_credentials_failure() && !self.is_lasting_server_error(),
            403 => self.lacks_default_account() || self.is_quota_uncounted(),
            409 => self.is_quota_contended(),
            _ => false,
        }
    }

    /// Whether an update was refused because a field can only be set at creation.
    pub fn is_immutable(&self) -> bool {
        const WORDINGS: [&str; 6] = [
            // `pkg/apis/core/validation`, of a Service's addresses.
            "may not change once set",
            // `pkg/apis/rbac/validation`.
            "cannot change roleRef",
            // `pkg/apis/apps/validation`, `ValidateStatefulSetUpdate`.
            "updates to statefulset spec for fields other than",
            // `pkg/apis/core/validation`, `ValidatePodUpdate`.
            "pod updates may not ",
            // `pkg/apis/scheduling/validation`.
            "may not be changed in an update",
            // `pkg/apis/storage/validation`, `ValidateStorageClassUpdate`.
            " are forbidden.",
        ];
        // apimachinery's `FieldImmutableErrorMsg`, and the word that webhooks and CEL rules have taken from it.
        let is_the_word = |word: &str| {
            let word = word.trim_end_matches([',', '.', ':', ';', ']']);
            word.eq_ignore_ascii_case("immutable")
        };
        let says_immutable = self.words.as_str().split_whitespace().any(is_the_word);
        self.is_validation_failure() && (says_immutable || self.words.has_any(&WORDINGS))
    }

    /// Cluster API's word for an immutable field: `kubeadmcontrolplane.go` among its webhooks.
    pub fn is_unmodifiable(&self) -> bool {
        self.is_validation_failure() && self.words.has("cannot be modified")
    }

    fn is_validation_failure(&self) -> bool {
        self.code == 422 || (matches!(self.code, 400 | 403) && self.is_denied_by_webhook())
    }

    /// Whether admission refused the object, which other objects may have a bearing on.
    pub fn is_denial(&self) -> bool {
        const WORDINGS: [&str; 4] = [
            // pod-security-admission, `admission/admission.go`.
            "violates PodSecurity",
            // apiserver, `pkg/admission/plugin/resourcequota/controller.go`.
            "exceeded quota: ",
            "failed quota: ",
            // `plugin/pkg/admission/limitranger`.
            " usage per ",
        ];
        self.lacks_namespace()
            || (self.code != 0 && self.is_denied_by_webhook_or_policy())
            || (self.is_forbidden() && self.words.has_any(&WORDINGS))
    }

    /// Such a denial has whatever code and text the webhook or the policy chose.
    pub fn is_denied_by_webhook_or_policy(&self) -> bool {
        self.is_denied_by_webhook() || self.is_denied_by_policy()
    }

    /// apiserver, `pkg/admission/plugin/webhook/errors/statuserror.go`.
    pub(super) fn is_denied_by_webhook(&self) -> bool {
        self.words.has("admission webhook \"\" denied the request")
    }

    /// apiserver, `pkg/admission/plugin/policy/validating/dispatcher.go`.
    fn is_denied_by_policy(&self) -> bool {
        self.words.has("' denied request: ")
    }

    /// Whether the name of the webhook, policy or binding that denied the request has `name` in it.
    pub fn is_denied_by(&self, name: &str) -> bool {
        // The object's name comes before the judge's, and the judge's reasons after it.
        let Some((lead, _)) = self.message.split_once(" denied ") else {
            return false;
        };
        let judge = lead.rsplit(" is forbidden: ").next().unwrap_or(lead);
        self.is_denied_by_webhook_or_policy() && judge.contains(name)
    }

    pub fn lacks_namespace(&self) -> bool {
        self.is_not_found() && self.is_about("namespaces")
    }

    /// Whether the request needs another object, which is absent, such as a Pod's account or a binding's role.
    pub fn lacks(&self, kind: &str, name: &str) -> bool {
        let squeezed = self.words.as_str().to_lowercase().replace(' ', "");
        // apimachinery's `NewNotFound`, which admission wraps in its own errors.
        let is_not_found = self.words.has("\"\" not found")
            && self.message.contains(&format!("\"{name}\" not found"));
        // `plugin/pkg/admission/priority`.
        let is_no_such_class = self.words.has(&format!("with name {name} was found"));
        squeezed.contains(&kind.to_lowercase()) && (is_not_found || is_no_such_class)
    }

    /// The object is not the one, or not at the version, that a deletion named: apiserver,
    /// `pkg/storage/interfaces.go`.
    pub fn is_failed_precondition(&self) -> bool {
        self.code == 409 && self.words.has("Precondition failed")
    }

    /// Cluster API, `ValidateDelete` of the ClusterClass webhook.
    pub fn is_class_in_use(&self) -> bool {
        self.is_denied_by_webhook() && self.words.has("used by Cluster")
    }

    /// kubectl does not know the kind: cli-runtime, `pkg/resource/builder.go`.
    pub fn is_unknown_kind(&self) -> bool {
        self.words
            .has("the server doesn't have a resource type \"\"")
    }

    /// apiextensions-apiserver, `pkg/apiserver/conversion/webhook_converter.go`.
    pub(super) fn is_conversion_failure(&self) -> bool {
        self.words.has("conversion webhook for ")
    }

    /// No connection came about: Go's `net` and `net/http`.
    pub fn is_dial_failure(&self) -> bool {
        self.words
            .has_any(&["dial tcp", "TLS handshake timeout", "proxyconnect"])
    }

    /// kubectl could not get credentials, or one side refused the other's certificate. A webhook's
    /// certificate is another matter: it is often issued a moment later.
    pub(super) fn is_credentials_failure(&self) -> bool {
        const WORDINGS: [&str; 3] = [
            // client-go, `plugin/pkg/client/auth/exec/exec.go`.
            "getting credentials",
            // Go's `crypto/x509` and `crypto/tls`.
            "x509:",
            "remote error: tls",
        ];
        !self.is_webhook_failure() && !self.is_conversion_failure() && self.words.has_any(&WORDINGS)
    }

    /// apiserver, `pkg/util/webhook/error.go`.
    fn is_webhook_failure(&self) -> bool {
        self.words.has("failed calling webhook")
    }

    /// Server-side apply cannot take an object with an unknown field, or with two items of a list under one key, though
    /// a plain write can: apimachinery, `pkg/util/managedfields/internal`.
    pub fn is_unfit_for_apply(&self) -> bool {
        self.words.has_any(&[
            "failed to create typed",
            "failed to create manager for existing fields",
        ])
    }

    /// The server answers 500 to some requests that are simply wrong.
    fn is_lasting_server_error(&self) -> bool {
        self.is_unfit_for_apply()
            || self.words.has_any(&[
                // etcd, `api/v3rpc/rpctypes/error.go`.
                "request is too large",
                // grpc-go, `stream.go`.
                "message larger than max",
                // apimachinery, `pkg/util/mergepatch/errors.go`.
                "does not contain declared merge key",
                // Go's `encoding/json`.
                "cannot unmarshal",
            ])
    }

    /// kubectl passes on only the message: apimachinery, `pkg/util/managedfields/internal/conflict.go`.
    fn is_field_manager_conflict(&self) -> bool {
        let mut reasons = self.causes().iter().map(|cause| cause.reason.as_deref());
        reasons.any(|reason| reason == Some("FieldManagerConflict"))
            || self.words.has("Apply failed with")
    }

    /// A new Namespace has none for a moment: `plugin/pkg/admission/serviceaccount`.
    fn lacks_default_account(&self) -> bool {
        self.words.has("/default: serviceaccount \"\" not found")
    }

    /// A new quota has no status for a moment: apiserver, `pkg/admission/plugin/resourcequota/controller.go`.
    fn is_quota_uncounted(&self) -> bool {
        self.words.has("status unknown for quota")
    }

    /// Admission lost a race to count the object against a quota.
    fn is_quota_contended(&self) -> bool {
        self.is_conflict() && self.is_about("resourcequotas") && !self.is_failed_precondition()
    }

    /// kubectl drops the details, but apimachinery's `NewNotFound` and `NewConflict` put them in the message too.
    fn is_about(&self, plural: &str) -> bool {
        match self.details.as_ref().and_then(|it| it.kind.as_deref()) {
            Some(kind) => kind == plural,
            None => self.words.has(&format!("{plural} \"\"")),
        }
    }
}

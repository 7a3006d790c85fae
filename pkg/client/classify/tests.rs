use serde_json::{Value, json};

use crate::client::error::ApiError;

fn detailed(code: u16, reason: &str, message: &str, details: Value) -> ApiError {
    let status = json!({"kind": "Status", "status": "Failure", "reason": reason, "message": message, "details": details});
    ApiError::from_reply(code, status.to_string().as_bytes())
}

fn status(code: u16, message: &str) -> ApiError {
    detailed(code, "", message, Value::Null)
}

#[test]
fn what_passes_by_itself_is_transient() {
    for (code, message) in [
        (429, "Too many requests, please try again later."),
        (500, "etcdserver: leader changed"),
        (
            500,
            r#"Internal error occurred: failed calling webhook "a": x509: certificate signed by unknown authority"#,
        ),
        (500, "dial tcp 127.0.0.1:1: connect: connection refused"),
        (
            500,
            r#"Internal error occurred: failed calling webhook "cannot unmarshal": EOF"#,
        ),
        (
            403,
            r#"pods "a" is forbidden: error looking up service account a/default: serviceaccount "default" not found"#,
        ),
        (
            403,
            r#"pods "a" is forbidden: status unknown for quota: q, resources: pods"#,
        ),
    ] {
        assert!(status(code, message).is_transient(), "{message}");
    }
}

#[test]
fn what_needs_somebodys_help_is_not_transient() {
    for (code, message) in [
        (500, "getting credentials: exec: executable aws not found"),
        (
            500,
            "x509: certificate is valid for webhook.example.com, not api.example.com",
        ),
        (
            500,
            "failed to create typed patch object (a/b; /v1, Kind=ConfigMap): .x: field not \
             declared",
        ),
        (500, r#"admission webhook "a" denied the request: no"#),
        (
            403,
            r#"admission webhook "a" denied the request: status unknown for quota"#,
        ),
        (
            403,
            r#"pods "a" is forbidden: error looking up service account a/web: serviceaccount "web" not found"#,
        ),
        (403, r#"configmaps "status unknown for quota" is forbidden"#),
        (422, "field is immutable"),
    ] {
        assert!(!status(code, message).is_transient(), "{message}");
    }
}

#[test]
fn a_conflict_is_told_apart_by_its_details() {
    let conflict = |plural: &str, cause: &str| {
        let message = format!(r#"Operation cannot be fulfilled on {plural} "a": {cause}"#);
        detailed(
            409,
            "Conflict",
            &message,
            json!({"kind": plural, "name": "a"}),
        )
    };
    let stale = "the object has been modified; please apply your changes to the latest version \
                 and try again";
    let namesake = "Precondition failed: UID in precondition: 1, UID in object meta: 2";
    assert!(conflict("configmaps", stale).is_conflict());
    assert!(!conflict("configmaps", stale).is_transient());
    assert!(!conflict("configmaps", stale).is_failed_precondition());
    assert!(conflict("resourcequotas", stale).is_transient());
    assert!(conflict("resourcequotas", namesake).is_failed_precondition());
    assert!(!conflict("resourcequotas", namesake).is_transient());

    let causes = json!({"causes": [{"reason": "FieldManagerConflict", "field": ".data.a"}]});
    assert!(!detailed(409, "Conflict", "conflict with \"helm\"", causes).is_conflict());
}

#[test]
fn the_servers_words_for_immutability_are_known() {
    for (code, message) in [
        (
            422,
            r#"Job.batch "a" is invalid: spec.template: Invalid value: {"a":"b\"c"}: field is immutable"#,
        ),
        (
            422,
            r#"Service "a" is invalid: spec.clusterIPs[0]: Invalid value: []string{"10.0.0.9"}: may not change once set"#,
        ),
        (
            422,
            r#"PriorityClass.scheduling.k8s.io "a" is invalid: value: Forbidden: may not be changed in an update."#,
        ),
        (
            422,
            r#"StorageClass.storage.k8s.io "a" is invalid: parameters: Forbidden: updates to parameters are forbidden."#,
        ),
        (
            403,
            r#"admission webhook "a" denied the request: spec is immutable."#,
        ),
    ] {
        assert!(status(code, message).is_immutable(), "{message}");
    }
}

#[test]
fn a_name_a_value_or_a_key_cannot_pass_for_immutability() {
    for (code, message) in [
        (
            403,
            r#"persistentvolumeclaims "immutable" is forbidden: only dynamic claims can be resized"#,
        ),
        (
            422,
            r#"Pod "a" is invalid: Invalid value: "very immutable thing": too long"#,
        ),
        (
            422,
            r#"Pod "a" is invalid: [a: Invalid value: "C:\\": too long, b: Invalid value: "is immutable ": too long]"#,
        ),
        (
            422,
            r#"Widget "a" is invalid: spec: Invalid value: map[note:is immutable now]: too long"#,
        ),
    ] {
        assert!(!status(code, message).is_immutable(), "{message}");
    }
    let message = r#"Widget "a" is invalid: immutable: Required value"#;
    let cause =
        json!({"reason": "FieldValueRequired", "field": "immutable", "message": "Required value"});
    assert!(!detailed(422, "Invalid", message, json!({"causes": [cause]})).is_immutable());
}

#[test]
fn masking_a_message_does_not_change_its_kind() {
    let mut error = status(422, r#"Secret "a" is invalid: type: field is immutable"#);
    error.message = error.message.replace("immutable", "***");
    assert!(error.is_immutable());
}

#[test]
fn only_admission_denies() {
    for (code, message, is_denial) in [
        (
            400,
            r#"admission webhook "a.example.com" denied the request: no"#,
            true,
        ),
        (
            422,
            r#"pods "a" is forbidden: ValidatingAdmissionPolicy 'p' with binding 'b' denied request: no"#,
            true,
        ),
        (
            403,
            r#"pods "a" is forbidden: violates PodSecurity "restricted:latest": runAsNonRoot != true"#,
            true,
        ),
        (
            403,
            r#"pods "a" is forbidden: exceeded quota: q, requested: pods=1, used: pods=1, limited: pods=1"#,
            true,
        ),
        (
            403,
            r#"pods "a" is forbidden: maximum cpu usage per Container is 1, but limit is 2"#,
            true,
        ),
        (404, r#"namespaces "a" not found"#, true),
        (404, r#"configmaps "denied" not found"#, false),
        (
            422,
            r#"ConfigMap "a" is invalid: metadata.labels: Invalid value: "access denied": a valid label must"#,
            false,
        ),
        (
            422,
            r#"ConfigMap "a" is invalid: data: Invalid value: "admission webhook \"\" denied the request": no"#,
            false,
        ),
    ] {
        assert_eq!(status(code, message).is_denial(), is_denial, "{message}");
    }
}

#[test]
fn a_denial_is_by_its_judge_and_not_by_the_object_or_the_reason() {
    let error = status(
        422,
        r#"pods "web" is forbidden: ValidatingAdmissionPolicy 'limits' with binding 'all' denied request: ask ops"#,
    );
    assert!(error.is_denied_by("limits") && error.is_denied_by("all"));
    assert!(!error.is_denied_by("web") && !error.is_denied_by("ops"));
}

#[test]
fn what_is_lacking_is_known_by_kind_and_name() {
    let account = status(
        403,
        r#"pods "a" is forbidden: error looking up service account n/web: serviceaccount "web" not found"#,
    );
    assert!(account.lacks("ServiceAccount", "web"));
    assert!(!account.lacks("ServiceAccount", "a") && !account.lacks("Secret", "web"));
    let class = status(
        403,
        r#"pods "a" is forbidden: no PriorityClass with name high was found"#,
    );
    assert!(class.lacks("PriorityClass", "high"));
    let echo = status(
        422,
        r#"Pod "a" is invalid: Invalid value: "no PriorityClass with name high was found": too long"#,
    );
    assert!(!echo.lacks("PriorityClass", "high"));
}

#[test]
fn cluster_apis_webhooks_are_understood() {
    let denial = |code, text| {
        status(
            code,
            &format!(
                r#"admission webhook "validation.cluster.x-k8s.io" denied the request: {text}"#
            ),
        )
    };
    assert!(
        denial(
            403,
            "ClusterClass cannot be deleted because it is used by Cluster(s): a"
        )
        .is_class_in_use()
    );
    assert!(
        denial(
            422,
            r#"KubeadmControlPlane "a" is invalid: spec.a: Forbidden: cannot be modified"#
        )
        .is_unmodifiable()
    );
    assert!(
        !denial(
            422,
            r#"spec.a: Invalid value: "cannot be modified": too long"#
        )
        .is_unmodifiable()
    );
}

//! What controllers fill in is not drift.

use crate::support::*;
use base64::prelude::*;
use serde_json::{Value, json};

const MODES: [&str; 2] = ["", "serverSide: true"];
const INJECTED: &str = "metadata: {annotations: {cert-manager.io/inject-ca-from: a/b}}";

fn hook(site: &Site, bundle: &str, timeout: u8) -> Value {
    let webhook = format!(
        "{{name: a.example.test, admissionReviewVersions: [v1], sideEffects: None, timeoutSeconds: {timeout}, \
         clientConfig: {{caBundle: '{bundle}', service: {{name: a, namespace: a}}}}}}"
    );
    let kind = "admissionregistration.k8s.io/v1/ValidatingWebhookConfiguration";
    object(kind, &site.namespace, &format!("webhooks: [{webhook}]"))
}

fn converted(widgets: &Widgets, bundle: &str) -> Value {
    let config = format!("{{caBundle: {bundle}, service: {{name: a, namespace: a}}}}");
    let webhook = format!("{{conversionReviewVersions: [v1], clientConfig: {config}}}");
    changed(
        widgets.crd(),
        &format!("spec: {{conversion: {{strategy: Webhook, webhook: {webhook}}}}}"),
    )
}

fn inject(site: &Site, name: &str, pointer: &str, bundle: &str) {
    let patch = json!([{"op": "add", "path": pointer, "value": bundle}]);
    site.cluster
        .request(
            "PATCH",
            &site.cluster.path(name, ""),
            "application/json-patch+json",
            &patch,
        )
        .success();
}

#[test]
fn an_injected_bundle_stays_unless_the_manifest_means_its_own() {
    let (own, injected) = (
        BASE64_STANDARD.encode(authority_pem()),
        BASE64_STANDARD.encode(Cluster::shared().ca_pem()),
    );
    for mode in MODES {
        for (bundle, annotation, expected) in [
            ("Cg==", "", &injected),
            (&own, INJECTED, &injected),
            (&own, "", &own),
        ] {
            let site = Site::new();
            let name = format!("validatingwebhookconfiguration/{}", site.namespace);
            let objects = |timeout| [changed(hook(&site, bundle, timeout), annotation)];
            site.run("install", &objects(1), mode).success();
            inject(&site, &name, "/webhooks/0/clientConfig/caBundle", &injected);
            for timeout in [1, 2] {
                super::upgrade(&site, &name, &objects(timeout), mode);
                assert_eq!(
                    site.live(&name)["webhooks"][0]["clientConfig"]["caBundle"],
                    **expected
                );
            }
        }
    }
}

#[test]
fn placeholders_that_kubectl_applied_do_not_come_back() {
    for mode in MODES {
        let (site, widgets) = (Site::new(), Widgets::new());
        let role = |name: &str, fields: &str| {
            object("rbac.authorization.k8s.io/v1/ClusterRole", name, fields)
        };
        let (whole, labels) = (&site.namespace, format!("{{part-of: {}}}", site.namespace));
        let rules = "[{apiGroups: [''], resources: [pods], verbs: [get]}]";
        let objects = [
            role(
                whole,
                &format!(
                    "aggregationRule: {{clusterRoleSelectors: [{{matchLabels: {labels}}}]}}, rules: []"
                ),
            ),
            role(
                &unique("part"),
                &format!("metadata: {{labels: {labels}}}, rules: {rules}"),
            ),
            converted(&widgets, "Cg=="),
            object(
                "v1/Secret",
                "tls",
                "type: kubernetes.io/tls, stringData: {tls.crt: '', tls.key: ''}",
            ),
        ];
        site.cluster.apply_in(
            whole,
            &objects
                .iter()
                .map(|object| format!("---\n{object}\n"))
                .collect::<String>(),
        );
        let (pointer, bundle) = (
            "/spec/conversion/webhook/clientConfig/caBundle",
            BASE64_STANDARD.encode(authority_pem()),
        );
        inject(&site, &widgets.crd_name(), pointer, &bundle);
        site.patch(
            "secret/tls",
            json!({"data": {"tls.crt": "YQ==", "tls.key": "Yg=="}}),
        );
        let aggregated = || site.live(&format!("clusterrole/{whole}"))["rules"] == yaml(rules);
        eventually("the rules are aggregated", aggregated);

        let plan = site.plan("upgrade", &objects, mode).success().json();
        let mut planned = plan["changes"]
            .as_array()
            .unwrap()
            .iter()
            .map(|change| &change["object"]);
        assert_eq!(
            planned
                .find(|object| object["metadata"]["name"] == **whole)
                .unwrap()["rules"],
            yaml(rules)
        );
        site.run("upgrade", &objects, mode).success();
        site.run("upgrade", &objects, mode)
            .success()
            .prints("4 unchanged");
        assert!(aggregated());
        assert_eq!(
            site.live(&widgets.crd_name()).pointer(pointer),
            Some(&json!(bundle))
        );
        assert_eq!(
            site.live("secret/tls")["data"],
            json!({"tls.crt": "YQ==", "tls.key": "Yg=="})
        );
    }
}

#[test]
fn a_step_of_crds_alone_does_not_wait_for_a_later_steps_certificate() {
    let site = Site::new();
    site.run("install", &[converted(&Widgets::new(), "Cg==")], "")
        .success()
        .never_says("not established");
    let (widgets, invalid) = (
        Widgets::new(),
        BASE64_STANDARD.encode("no certificate ".repeat(9)),
    );
    let crd = converted(&widgets, &invalid);
    site.run("install", std::slice::from_ref(&crd), "")
        .success()
        .logs("not established until it has a valid `caBundle`");
    site.run("install", &[crd, widgets.one("a", "")], "timeout: 1")
        .failure()
        .logs("since it needs customresourcedef");
}

use super::fixture::{INVENTORY, Management, text};
use crate::support::{eventually, payload};
use base64::prelude::*;
use serde_json::{Value, json};
use std::sync::atomic::Ordering;

const FOO: &str = "providers: [infrastructure-foo]";

#[test]
fn a_first_provider_brings_core_and_a_rerun_writes_only_what_has_drifted() {
    let it = Management::start();
    let plan = it.without_writes(|| it.run("install", &format!("{FOO}, dryRun: true")));
    plan.success()
        .prints("create    deployment.apps/core-manager in core-system")
        .prints("cert-manager in cert-manager");

    let outcome = it
        .run(
            "install",
            &format!("{FOO}, outputs: [{{name: installed, report: providers}}]"),
        )
        .success();
    outcome
        .logs("adding cluster-api v1.0.0, bootstrap-kubeadm v1.0.0, control-plane-kubeadm v1.0.0");
    let expected = [
        "bootstrap-kubeadm v1.0.0 bootstrap-system",
        "cluster-api v1.0.0 core-system",
        "control-plane-kubeadm v1.0.0 plane-system",
        "infrastructure-foo v1.0.0 foo-system",
    ];
    assert_eq!(it.inventory(), expected);
    let table = it.cluster.kubectl(&["get", "providers", "-A"]);
    assert!(
        table.contains("InfrastructureProvider") && table.contains("v1.0.0"),
        "{table}"
    );
    let report: Value = serde_json::from_str(&it.mixin.output("installed")).unwrap();
    assert_eq!(report["providers"][3]["name"], "infrastructure-foo");

    // What controllers fill in is theirs.
    let bundle = BASE64_STANDARD.encode(it.cluster.ca_pem());
    let injection =
        json!([{"op": "add", "path": "/webhooks/0/clientConfig/caBundle", "value": bundle}])
            .to_string();
    it.cluster.kubectl(&[
        "patch",
        "validatingwebhookconfiguration/foo",
        "--type=json",
        "-p",
        &injection,
    ]);
    eventually("the rules are aggregated", || {
        it.field("clusterrole/foo-aggregate", "", "/rules")
            .contains("foo")
    });
    let both = "providers: [cluster-api, infrastructure-foo]";
    for action in ["install", "upgrade"] {
        it.without_writes(|| it.run(action, both)).success();
    }

    it.cluster
        .kubectl(&["delete", "clusterrolebinding/foo-manager"]);
    it.cluster.kubectl(&[
        "scale",
        "deployment/foo-manager",
        "-n",
        "foo-system",
        "--replicas=0",
    ]);
    let mark = it.cluster.mark();
    it.run("install", both).success();
    let written: Vec<_> = mark
        .writes()
        .iter()
        .map(|write| write.resource.clone())
        .collect();
    assert_eq!(written, ["clusterrolebindings", "deployments"]);
    assert_eq!(
        it.field("deployment/foo-manager", "foo-system", "/spec/replicas"),
        "1"
    );
}

#[test]
fn a_step_waits_for_its_controllers_unless_told_not_to() {
    let it = Management::start();
    it.pods_start.store(false, Ordering::SeqCst);
    let core = "providers: [cluster-api, bootstrap-none, control-plane-none]";
    it.run("install", &format!("{core}, wait: false")).success();
    assert_eq!(it.inventory(), ["cluster-api v1.0.0 core-system"]);

    it.run("install", &format!("{FOO}, timeout: 3s"))
        .failure()
        .logs("deployment.apps/foo-manager in foo-system is not");
    let mut running = it.mixin.spawn_step("install", it.repository.step(FOO));
    running.wait_until_it_says("infrastructure-foo unchanged");
    assert!(running.is_running());
    it.pods_start.store(true, Ordering::SeqCst);
    running.wait().success();
}

#[test]
fn a_faulty_release_is_refused_before_any_write() {
    let it = Management::start();
    let config = |name: &str, value: &str| {
        format!(
            "{{apiVersion: v1, kind: ConfigMap, metadata: {{name: {name}}}, data: {{a: \"{value}\"}}}}"
        )
    };
    it.repository
        .release("infrastructure-one", "v1.0.0", &config("one", "${FIRST}"));
    it.repository.release(
        "infrastructure-two",
        "v1.0.0",
        &config("two", "${ SECOND }"),
    );
    it.refuses(
        "install",
        "providers: [infrastructure-one, infrastructure-two]",
    )
    .logs("`FIRST`")
    .logs("`SECOND`");

    it.repository
        .release("infrastructure-one", "v1.0.0", &config("one", "${G-x}"));
    it.refuses("install", "providers: [infrastructure-one]")
        .logs("v1.0.0/infrastructure-components.yaml:");

    it.repository.release(
        "infrastructure-one",
        "v1.0.0",
        "{apiVersion: v1, kind: Namespace, metadata: {name: more}}",
    );
    it.refuses("install", "providers: [infrastructure-one]")
        .logs("infrastructure-one")
        .logs("only one Namespace");

    let misnamed = |text: String| text.replace("oneclusters", "things");
    it.repository
        .release_of("v1beta2", "infrastructure-one", "v1.0.0", misnamed);
    it.refuses("install", "providers: [infrastructure-one]")
        .logs("`oneclusters.infrastructure.cluster.x-k8s.io`");

    it.repository
        .release_of("v1beta1", "cluster-api", "v0.9.0", |text| text);
    it.refuses(
        "install",
        "providers: ['cluster-api:v0.9.0', 'infrastructure-foo:v1.0.0', bootstrap-none, control-plane-none]",
    )
    .logs("cannot work with infrastructure-foo v1.0.0 (v1beta2)");

    let sum = "0".repeat(64);
    it.refuses(
        "install",
        &format!("providers: [{{name: infrastructure-foo, sha256: '{sum}'}}]"),
    )
    .logs("SHA-256");
}

#[test]
fn a_plan_of_several_steps_adds_core_once_and_knows_its_kinds() {
    let it = Management::start();
    it.mixin.write(
        "foo.yaml",
        "{apiVersion: infrastructure.cluster.x-k8s.io/v1beta2, kind: FooCluster, metadata: {name: a}}",
    );
    let steps = ["providers: [cluster-api]", FOO, "manifests: [foo.yaml]"]
        .map(|fields| it.repository.step(fields));
    let input = payload("install", &steps.each_ref().map(String::as_str));
    let plan = it
        .without_writes(|| it.mixin.run(&["plan", "-o", "json"], &input))
        .success()
        .json();
    let named = |name: &str| {
        plan["changes"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|it| it["name"] == name)
            .count()
    };
    assert_eq!(
        [
            named("cluster-api"),
            named(INVENTORY),
            named("issuers.cert-manager.io"),
            named("a")
        ],
        [1; 4]
    );
}

#[test]
fn providers_of_the_operator_are_left_alone() {
    let it = Management::start();
    for kind in ["CoreProvider", "InfrastructureProvider"] {
        let (group, plural) = (
            "operator.cluster.x-k8s.io",
            format!("{}s", kind.to_lowercase()),
        );
        let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
        it.cluster.create(&json!({
            "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
            "metadata": {"name": format!("{plural}.{group}")},
            "spec": {
                "group": group, "scope": "Namespaced", "names": {"kind": kind, "plural": plural},
                "versions": [{"name": "v1alpha2", "served": true, "storage": true, "schema": schema}],
            },
        }));
        let name = if kind == "CoreProvider" {
            "cluster-api"
        } else {
            "foo"
        };
        it.cluster.create(&json!({
            "apiVersion": format!("{group}/v1alpha2"), "kind": kind, "metadata": {"name": name},
            "spec": {"version": "v1.0.0"},
        }));
    }
    for action in ["install", "uninstall"] {
        let outcome = it.without_writes(|| it.run(action, FOO));
        outcome
            .success()
            .logs("leaving infrastructure-foo alone: cluster-api-operator manages it");
    }
    it.repository.release("infrastructure-bar", "v1.0.0", "");
    it.run(
        "install",
        "providers: [infrastructure-foo, infrastructure-bar]",
    )
    .success();
    assert_eq!(it.inventory(), ["infrastructure-bar v1.0.0 bar-system"]);
    let listing = it.mixin.run(
        &["providers", "-o", "json", "-f", "-"],
        payload("install", &[&it.repository.step(FOO)]),
    );
    assert_eq!(
        text(&listing.success().json(), "/providers/1/managedBy"),
        "cluster-api-operator"
    );
}

#[test]
fn a_failed_install_records_the_providers_that_went_in_and_a_rerun_adds_the_rest() {
    let it = Management::start();
    for label in ["cluster-api", "infrastructure-foo"] {
        it.repository.release(label, "v0.9.0", "");
    }
    it.repository
        .release_of("v1beta2", "bootstrap-kubeadm", "v1.0.0", |text| {
            text.replace("replicas: 1", "replicas: -1")
        });
    it.run("install", &format!("{FOO}, variables: {{EXP_FOO: true}}"))
        .failure()
        .logs("bootstrap-manager");
    let arrived = [
        "cluster-api v1.0.0 core-system",
        "control-plane-kubeadm v1.0.0 plane-system",
        "infrastructure-foo v1.0.0 foo-system",
    ];
    assert_eq!(it.inventory(), arrived);

    it.repository.release("bootstrap-kubeadm", "v1.0.0", "");
    for label in ["cluster-api", "infrastructure-foo"] {
        it.refuses("upgrade", &format!("providers: ['{label}:v0.9.0']"))
            .logs("cannot be downgraded");
    }
    for label in ["cluster-api", "bootstrap-kubeadm"] {
        it.repository.release(label, "v1.1.0", "");
    }
    it.run("install", FOO)
        .success()
        .logs("adding bootstrap-kubeadm v1.0.0");
    assert_eq!(it.inventory()[1..], arrived);
    for name in ["core", "bootstrap", "foo"] {
        assert!(
            it.arguments(&format!("{name}-manager"), &format!("{name}-system"))
                .contains("Foo=true"),
            "{name}"
        );
    }
    it.uninstall("providers: [bootstrap-kubeadm]").success();
    it.without_writes(|| it.run("install", FOO)).success();
}

#[test]
fn a_providers_status_is_that_of_its_controllers_and_its_objects() {
    let it = Management::start();
    let step = payload("install", &[&it.repository.step(FOO)]);
    let status = || it.without_writes(|| it.mixin.run(&["status"], &step));
    status().exits_with(2).prints("more missing");
    it.run("install", FOO).success();
    status()
        .success()
        .prints("infrastructure-foo in foo-system")
        .prints("└─Deployment/foo-manager")
        .prints("no drift");
    it.pods_start.store(false, Ordering::SeqCst);
    it.cluster.kubectl(&[
        "set",
        "image",
        "deployment/foo-manager",
        "-n",
        "foo-system",
        "*=other",
    ]);
    status()
        .exits_with(2)
        .prints("deployment.apps/foo-manager is not ready")
        .prints("1 drifted");
}

//! Providers through the real cluster-api-operator.

use super::fixture::{Management, Repository, text};
use super::real;
use crate::support::{
    OperatorPod, Outcome, in_private_network, operator_components, payload, peer, shared_data,
};
use base64::prelude::*;
use serde_json::json;
use std::io::Read;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::time::Duration;

const PASSWORD: &str = "correct-horse-battery";
const KINDS: &str =
    "coreproviders,bootstrapproviders,controlplaneproviders,infrastructureproviders";
const IMAGE: &str = "/spec/template/spec/containers/0/image";

/// Runs `test` on a cluster that would start the operator, with the repository that `fill` gives.
pub fn with_operator(fill: impl FnOnce(&Path) -> Repository, test: impl FnOnce(&Management)) {
    let Some(data) = shared_data() else { return };
    in_private_network(|| {
        let repository = fill(&data);
        let (path, components) = operator_components(&data);
        repository.write(path, components);
        let it = Management::with(repository);
        if let Some(_pod) = OperatorPod::schedule(it.cluster.clone()) {
            test(&it);
        }
    });
}

/// The small providers, of which `infrastructure-foo` takes a password.
pub fn small(_: &Path) -> Repository {
    let repository = Repository::new();
    let certificates = json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
        "metadata": {"name": "certificates.cert-manager.io"},
        "spec": {
            "group": "cert-manager.io", "scope": "Namespaced", "names": {"kind": "Certificate", "plural": "certificates"},
            "versions": [{
                "name": "v1", "served": true, "storage": true,
                "schema": {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}},
            }],
        },
    });
    let cert_manager = repository.cert_manager("v1.0.0");
    repository.write(
        "cert-manager/v1.0.0/cert-manager.yaml",
        format!("{cert_manager}---\n{certificates}\n"),
    );
    let secret = "apiVersion: v1\nkind: Secret\nmetadata: {name: login}\nstringData:\n  password: ${PASSWORD}\n";
    let role = "{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: foo-old}, rules: []}";
    repository.release(
        "infrastructure-foo",
        "v1.0.0",
        &format!("{secret}---\n{role}"),
    );
    repository.release("infrastructure-foo", "v1.0.1", secret);
    repository
}

/// `NAME VERSION` of each provider that the operator has installed.
pub fn installed(it: &Management) -> Vec<String> {
    let columns =
        "-o=jsonpath={range .items[*]}{.metadata.name} {.status.installedVersion}{'\\n'}{end}";
    let listed = it.cluster.kubectl(&["get", KINDS, "-A", columns]);
    listed.lines().map(Into::into).collect()
}

/// The uid and spec of each Deployment but the operator's.
fn controllers(it: &Management) -> Vec<[String; 2]> {
    let mut all = it.cluster.list("deployments", "");
    all.retain(|one| !text(one, "/metadata/name").starts_with("capi-operator"));
    let essence = |one| ["/metadata/uid", "/spec"].map(|at| text(one, at));
    all.iter().map(essence).collect()
}

fn password_of_foo(it: &Management) -> String {
    let encoded = it.field("secret/login", "foo-system", "/data/password");
    String::from_utf8(BASE64_STANDARD.decode(encoded).unwrap()).unwrap()
}

#[track_caller]
fn command(it: &Management, name: &str, fields: &str) -> Outcome {
    let steps = payload("install", &[&it.repository.step(fields)]);
    it.without_writes(|| it.mixin.run(&[name, "-f", "-"], steps))
}

#[test]
fn real_providers_are_installed_upgraded_and_removed_from_a_vendored_repository() {
    let releases = |data: &Path| {
        let (repository, label) = (real::repository(data), "infrastructure-vsphere");
        symlink(data.join("providers").join(label), repository.path(label)).unwrap();
        repository
    };
    with_operator(releases, |it| {
        let at = |core: &str, aws: &str, vsphere: &str| {
            format!(
                "operator: true, providers: ['cluster-api:{core}', 'infrastructure-aws:{aws}', \
                 'infrastructure-vsphere:{vsphere}']"
            )
        };
        let (old, new) = (
            at("v1.13.2", "v2.0.2", "v1.5.3"),
            at("v1.14.0", "v2.11.1", "v1.16.1"),
        );
        let bundle = payload("install", &[&it.repository.step(&old)])
            + &payload("upgrade", &[&it.repository.step(&new)]);
        it.mixin
            .run(&["vendor", "--to", "vendor.tar.gz"], bundle)
            .success()
            .prints("capi-operator/cluster-api-operator:v0.28.0");
        let run = |action: &str, fields: &str| {
            let step = format!("{{repository: vendor.tar.gz, {fields}}}");
            // The operator takes minutes on a busy machine.
            it.mixin
                .spawn_step(action, step)
                .wait_at_most(Duration::from_secs(900))
        };
        let versions = |core: &str, aws: &str, vsphere: &str| {
            let names = ["cluster-api", "kubeadm", "kubeadm", "aws", "vsphere"];
            let pairs = names.iter().zip([core, core, core, aws, vsphere]);
            Vec::from_iter(pairs.map(|(name, version)| format!("{name} {version}")))
        };

        let variables = format!(
            "variables: {{CLUSTER_TOPOLOGY: true, AWS_B64ENCODED_CREDENTIALS: c2VjcmV0, \
             VSPHERE_USERNAME: admin, VSPHERE_PASSWORD: {PASSWORD}}}"
        );
        run("install", &format!("{old}, {variables}"))
            .success()
            .never_says(PASSWORD);
        assert_eq!(installed(it), versions("v1.13.2", "v2.0.2", "v1.5.3"));

        run("upgrade", &new).success().never_says(PASSWORD);
        assert_eq!(installed(it), versions("v1.14.0", "v2.11.1", "v1.16.1"));
        let core = "capi-controller-manager";
        assert!(
            !it.field(&format!("deployment/{core}"), "capi-system", IMAGE)
                .ends_with(":v1.13.2")
        );
        assert!(
            it.arguments(core, "capi-system")
                .contains("ClusterTopology=true")
        );

        run(
            "uninstall",
            &format!("{new}, deleteCRDs: true, deleteNamespaces: true"),
        )
        .success();
        for selector in [
            "cluster.x-k8s.io/provider",
            "clusterctl.cluster.x-k8s.io/core=capi-operator",
        ] {
            let kinds =
                "namespaces,crds,clusterroles,clusterrolebindings,validatingwebhookconfigurations";
            assert_eq!(
                it.cluster
                    .kubectl(&["get", kinds, "-l", selector, "-o", "name"]),
                ""
            );
        }
    });
}

#[test]
fn a_steps_settings_and_checks_hold_through_the_operator() {
    with_operator(small, |it| {
        let step = |version: &str, more: &str| {
            format!(
                "operator: true, images: {{all: {{repository: mirror.example.com}}}}, providers: \
                 [{{name: 'infrastructure-foo:{version}', namespace: own, watchNamespace: team}}], {more}"
            )
        };
        let variables = format!("variables: {{PASSWORD: {PASSWORD}}}");
        let (first, given) = (step("v1.0.0", ""), step("v1.0.0", &variables));
        it.refuses("install", &first).logs("`PASSWORD`");
        let cluster = "{apiVersion: cluster.x-k8s.io/v1beta2, kind: Cluster, metadata: {name: a, namespace: default}}";
        it.mixin.write("cluster.yaml", cluster);
        let steps = [&it.repository.step(&given), "{manifests: [cluster.yaml]}"];
        it.without_writes(|| it.mixin.run(&["plan"], payload("install", &steps)))
            .success()
            .prints("infrastructureprovider.operator.cluster.x-k8s.io/foo")
            .never_says(PASSWORD);

        it.run("install", &given).success().never_says(PASSWORD);
        assert_eq!(
            it.field("deployment/foo-manager", "own", IMAGE),
            "mirror.example.com/foo:v1.0.0"
        );
        assert!(
            it.arguments("foo-manager", "own")
                .contains("--namespace=team")
        );
        let operator = "deployment/capi-operator-controller-manager";
        assert!(
            it.field(operator, "capi-operator-system", IMAGE)
                .starts_with("mirror.example.com/")
        );
        let maps = it.cluster.list("configmaps", "own");
        let packed = maps
            .iter()
            .find_map(|it| it["binaryData"]["components"].as_str());
        let (packed, mut components) = (
            BASE64_STANDARD.decode(packed.unwrap()).unwrap(),
            String::new(),
        );
        flate2::read::GzDecoder::new(&packed[..])
            .read_to_string(&mut components)
            .unwrap();
        assert!(components.contains("${PASSWORD}") && !components.contains(PASSWORD));
        assert!(
            !it.field("infrastructureprovider/foo", "own", "")
                .contains(PASSWORD)
        );
        it.without_writes(|| it.run("install", &first)).success();
        command(it, "status", &first)
            .success()
            .prints("foo-manager");
        command(it, "providers", &first)
            .success()
            .prints("v1.0.1 (v1beta2); managed by cluster-api-operator");

        it.run("upgrade", &step("v1.0.0", "variables: {EXP_FOO: true}"))
            .success();
        assert!(it.arguments("foo-manager", "own").contains("Foo=true"));
        assert!(!it.has("secret/porter-variables-infrastructure-foo-1", "own"));

        it.cluster
            .kubectl(&["delete", "deployment/foo-manager", "-n", "own"]);
        command(it, "status", &first).exits_with(2);
        it.run("upgrade", &first).success();

        let second = step("v1.0.1", "");
        command(it, "status", &second).exits_with(2);
        command(it, "plan", &second).success().prints("v1.0.1");
        it.refuses("upgrade", "providers: ['infrastructure-foo:v1.0.1']")
            .logs("set `operator: true`");
        it.run("upgrade", &second).success();
        assert_eq!(
            it.field("deployment/foo-manager", "own", IMAGE),
            "mirror.example.com/foo:v1.0.1"
        );
        assert!(!it.has("clusterrole/foo-old", ""));
        it.refuses("upgrade", &first).logs("cannot be downgraded");
        it.refuses("upgrade", &second.replace("own", "other"))
            .logs("one instance");

        let broken = |text: String| text.replace("replicas: 1", "replicas: many");
        it.repository
            .release_of("v1beta2", "infrastructure-bar", "v1.0.0", broken);
        let failing = it
            .repository
            .step("operator: true, providers: [infrastructure-bar]");
        it.mixin
            .spawn_step("install", failing)
            .wait_until_it_says("cluster-api-operator says ComponentsFetchError");
        assert!(
            it.field(operator, "capi-operator-system", IMAGE)
                .starts_with("mirror.example.com/")
        );

        let all =
            "operator: true, providers: [cluster-api, infrastructure-foo, infrastructure-bar]";
        it.cluster.apply(cluster);
        it.without_writes(|| it.uninstall(all))
            .failure()
            .logs("needed by default/a");
        it.cluster
            .kubectl(&["delete", "clusters.cluster.x-k8s.io/a", "-n", "default"]);
        it.uninstall("operator: true, providers: [infrastructure-bar]")
            .success()
            .logs("keeping cluster-api-operator");
        it.without_writes(|| it.uninstall(&format!("{all}, dryRun: true")))
            .success()
            .prints("capi-operator-controller-manager");
        it.uninstall(all).success();
        assert!(installed(it).is_empty() && !it.has(operator, "capi-operator-system"));
        assert!(!it.has("clusterrole/foo-manager", ""));
        assert!(!it.has("secret/porter-variables-infrastructure-foo-2", "own"));
        it.without_writes(|| it.uninstall(all)).success();
    });
}

#[test]
fn installed_providers_are_handed_over_in_place_and_init_then_adds_through_the_operator() {
    with_operator(small, |it| {
        let variables =
            format!("variables: {{PASSWORD: {PASSWORD}, EXP_FOO: true, EXP_BAR: false}}");
        let providers = "providers: ['infrastructure-foo:v1.0.0']";
        it.run("install", &format!("{providers}, {variables}"))
            .success();
        // clusterctl stores none.
        let stored = "secret/porter-variables-infrastructure-foo";
        it.cluster.kubectl(&["delete", stored, "-n", "foo-system"]);

        let before = controllers(it);

        let step = format!("operator: true, {providers}");
        command(it, "plan", &step).success().never_says(PASSWORD);
        it.run("upgrade", &step).success().never_says(PASSWORD);
        assert_eq!(controllers(it), before);
        assert_eq!(password_of_foo(it), PASSWORD);
        assert_eq!(installed(it).len(), 4);
        assert!(it.inventory().is_empty());
        assert!(!it.has("secret/porter-variables-cluster-api", "core-system"));

        it.repository.release("infrastructure-bar", "v1.0.0", "");
        it.repository.release("ipam-baz", "v1.0.0", "");
        let place = format!("--repository={}", it.repository.path("").display());
        let init = || {
            it.mixin
                .run(&["init", "--providers=foo,bar,ipam-baz", &place], "")
        };
        init().success();
        assert_eq!(installed(it)[3..], ["bar v1.0.0", "foo v1.0.0"]);
        assert!(it.has("ipamprovider/baz", "baz-system"));
        it.without_writes(init).success();
    });
}

#[test]
fn what_the_real_clusterctl_installed_is_handed_over_in_place() {
    if peer("clusterctl").is_none() {
        return;
    }
    with_operator(real::repository, |it| {
        let clusterctl = real::configured_clusterctl(it).env("CLUSTER_TOPOLOGY", "true");
        real::run(
            &clusterctl,
            "init --core cluster-api:v1.13.2 -b kubeadm:v1.13.2 -c kubeadm:v1.13.2",
        );
        let before = controllers(it);
        let step = it
            .repository
            .step("operator: true, providers: ['cluster-api:v1.13.2']");
        let handover = it.mixin.spawn_step("upgrade", step);
        handover.wait_at_most(Duration::from_secs(900)).success();
        assert_eq!(controllers(it), before);
        assert_eq!(
            installed(it),
            ["cluster-api v1.13.2", "kubeadm v1.13.2", "kubeadm v1.13.2"]
        );
        assert!(it.inventory().is_empty());
    });
}

//! The real releases, and the real clusterctl.

use super::fixture::{Management, Repository};
use crate::support::{
    Mixin, Outcome, clusterctl, in_private_network, peer, project_path, shared_data,
};
use regex::Regex;
use serde_json::{Value, json};
use std::os::unix::fs::symlink;
use std::path::Path;

const CERT_MANAGER: &str = "cert-manager/v1.18.0/cert-manager.yaml";
const CREDENTIALS: (&str, &str) = ("AWS_B64ENCODED_CREDENTIALS", "c2VjcmV0");
/// Each provider's label, name, type and components file.
const PROVIDERS: [[&str; 4]; 4] = [
    ["cluster-api", "cluster-api", "CoreProvider", "core"],
    [
        "bootstrap-kubeadm",
        "kubeadm",
        "BootstrapProvider",
        "bootstrap",
    ],
    [
        "control-plane-kubeadm",
        "kubeadm",
        "ControlPlaneProvider",
        "control-plane",
    ],
    [
        "infrastructure-aws",
        "aws",
        "InfrastructureProvider",
        "infrastructure",
    ],
];
const NAMES: &str =
    "providers: [cluster-api, bootstrap-kubeadm, control-plane-kubeadm, infrastructure-aws]";

/// The real releases, with cert-manager's webhooks pointed at a stand-in.
pub fn repository(data: &Path) -> Repository {
    let repository = Repository::empty();
    for [label, ..] in PROVIDERS {
        symlink(data.join("providers").join(label), repository.path(label)).unwrap();
    }
    let text = std::fs::read_to_string(data.join(CERT_MANAGER)).unwrap();
    let service =
        Regex::new(r"(?m)clientConfig:\n +service:\n +name: .*\n +namespace: .*\n +path: .*")
            .unwrap();
    let stand_in = format!("clientConfig: {}", repository.webhook.client_config());
    assert_eq!(service.find_iter(&text).count(), 2);
    repository.write(CERT_MANAGER, service.replace_all(&text, stand_in));
    repository
}

fn at(version: &str) -> String {
    format!(
        "providers: ['cluster-api:{version}', 'bootstrap-kubeadm:{version}', 'control-plane-kubeadm:{version}', \
         'infrastructure-aws:v2.11.1']"
    )
}

fn inventory_at(version: &str) -> [String; 4] {
    [
        format!("bootstrap-kubeadm {version} capi-kubeadm-bootstrap-system"),
        format!("cluster-api {version} capi-system"),
        format!("control-plane-kubeadm {version} capi-kubeadm-control-plane-system"),
        "infrastructure-aws v2.11.1 capa-system".into(),
    ]
}

fn leftovers(it: &Management, kinds: &str) -> String {
    it.cluster.kubectl(&[
        "get",
        kinds,
        "-A",
        "-l",
        "cluster.x-k8s.io/provider",
        "-o",
        "name",
    ])
}

const KINDS: &str = "deployments,services,secrets,serviceaccounts,roles,rolebindings,clusterroles,clusterrolebindings,\
                     certificates,issuers,mutatingwebhookconfigurations,validatingwebhookconfigurations,providers";

#[test]
fn core_kubeadm_and_aws_are_installed_upgraded_and_removed() {
    let Some(data) = shared_data() else { return };
    let it = Management::with(repository(&data));
    let variables = format!(
        "variables: {{CLUSTER_TOPOLOGY: true, {}: {}}}",
        CREDENTIALS.0, CREDENTIALS.1
    );
    it.run("install", &format!("{}, {variables}", at("v1.10.5")))
        .success()
        .never_says(CREDENTIALS.1);
    assert_eq!(it.inventory(), inventory_at("v1.10.5"));
    it.without_writes(|| it.run("install", &at("v1.10.5")))
        .success();

    it.refuses("upgrade", &at("v1.14.0"))
        .logs("at most 3 minor versions");
    let plan = it.without_writes(|| it.run("upgrade", &format!("{}, dryRun: true", at("v1.13.2"))));
    plan.success()
        .prints("cluster-api-controller:v1.13.2")
        .never_says(CREDENTIALS.1);
    it.run("upgrade", &at("v1.13.2")).success();
    assert_eq!(it.inventory(), inventory_at("v1.13.2"));
    assert!(
        it.arguments("capi-controller-manager", "capi-system")
            .contains("ClusterTopology=true")
    );
    it.without_writes(|| it.run("upgrade", &at("v1.13.2")))
        .success();

    let core = it.run(
        "upgrade",
        "providers: ['cluster-api:v1.14.0'], dryRun: true",
    );
    let text = core.success().stdout;
    let image = text.lines().position(|line| line.contains("].image: "));
    assert!(text.lines().count() <= 40, "{text}");
    assert!(image.is_some_and(|line| line < 15), "{text}");

    it.uninstall(&format!(
        "{NAMES}, deleteCRDs: true, deleteNamespaces: true"
    ))
    .success();
    assert_eq!(leftovers(&it, &format!("{KINDS},crds,namespaces")), "");
}

pub fn configured_clusterctl(it: &Management) -> Mixin {
    let entry = |[label, name, kind, file]: [&str; 4]| json!({"name": name, "type": kind, "url": it.repository.path(&format!("{label}/latest/{file}-components.yaml"))});
    let providers: Vec<Value> = PROVIDERS.map(entry).into();
    let cert_manager = json!({"url": it.repository.path(CERT_MANAGER), "version": "v1.18.0"});
    let peer = clusterctl(&it.cluster)
        .unwrap()
        .env(CREDENTIALS.0, CREDENTIALS.1)
        .env("GOPROXY", "off");
    peer.write(
        "clusterctl.yaml",
        json!({"providers": providers, "cert-manager": cert_manager}).to_string(),
    );
    peer
}

#[track_caller]
pub fn run(peer: &Mixin, line: &str) -> Outcome {
    peer.run(
        &line
            .split(' ')
            .chain(["--config=clusterctl.yaml"])
            .collect::<Vec<_>>(),
        "",
    )
    .success()
}

#[test]
fn clusterctl_takes_over_what_the_mixin_installed() {
    let (Some(data), Some(_)) = (shared_data(), peer("clusterctl")) else {
        return;
    };
    in_private_network(|| {
        let it = Management::with(repository(&data));
        let variables = format!("variables: {{{}: {}}}", CREDENTIALS.0, CREDENTIALS.1);
        it.run("install", &format!("{}, {variables}", at("v1.13.2")))
            .success();
        let peer = configured_clusterctl(&it);
        run(&peer, "upgrade plan")
            .prints("capi-system")
            .prints("v1.14.0")
            .prints("Cert-Manager is already up to date");
        run(&peer, "upgrade apply --contract v1beta2");
        assert_eq!(it.inventory(), inventory_at("v1.14.0"));
        run(&peer, "delete --all");
        assert_eq!(leftovers(&it, "deployments,secrets,providers"), "");
    });
}

#[test]
fn the_mixin_takes_over_what_clusterctl_installed() {
    let (Some(data), Some(_)) = (shared_data(), peer("clusterctl")) else {
        return;
    };
    in_private_network(|| {
        let it = Management::with(repository(&data));
        let peer = configured_clusterctl(&it).env("CLUSTER_TOPOLOGY", "true");
        run(
            &peer,
            "init --core cluster-api:v1.13.2 -b kubeadm:v1.13.2 -c kubeadm:v1.13.2 -i aws:v2.11.1",
        );
        it.refuses("upgrade", &at("v1.14.0")).logs(CREDENTIALS.0);
        let variables = format!("variables: {{{}: {}}}", CREDENTIALS.0, CREDENTIALS.1);
        it.run("upgrade", &format!("{}, {variables}", at("v1.14.0")))
            .success();
        assert_eq!(it.inventory(), inventory_at("v1.14.0"));
        assert!(
            it.arguments("capi-controller-manager", "capi-system")
                .contains("ClusterTopology=true")
        );
        it.without_writes(|| it.run("upgrade", &at("v1.14.0")))
            .success();
        it.uninstall(NAMES).success();
        assert_eq!(leftovers(&it, KINDS), "");
    });
}

#[test]
fn the_example_bundle_renders_from_real_releases() {
    let Some(data) = shared_data() else { return };
    let repository = repository(&data);
    let bundle = project_path("examples/management-cluster/porter.yaml");
    let source = format!("repository={}", repository.path("").display());
    let mixin = repository
        .confine(Mixin::offline())
        .env(CREDENTIALS.0, CREDENTIALS.1);
    let outcome = mixin
        .run(
            &["render", "-f", bundle.to_str().unwrap(), "--param", &source],
            "",
        )
        .success();
    outcome
        .prints("name: capa-controller-manager")
        .prints("ClusterTopology=true")
        .prints("name: cert-manager-webhook");
}

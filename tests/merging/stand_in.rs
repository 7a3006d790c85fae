//! kubectl works out each patch against a stand-in, and only the mixin talks to the server.

use std::fs;
use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::Value;

use crate::support::*;

/// A site whose kubectl is `kubectl`, and whose server claims to be `server`.
fn site_with(
    kubectl: &str,
    server: &str,
    decide: impl Fn(&Request) -> Fault + Send + Sync + 'static,
) -> (Site, FaultProxy) {
    let site = Site::new();
    let git_version = format!("v{server}");
    let proxy = FaultProxy::start(site.cluster, move |request| {
        match request.path().trim_end_matches('/') {
            "/version" => Fault::version(&git_version),
            _ => decide(request),
        }
    });
    let kubeconfig = proxy.kubeconfig_with_token(&site.cluster.token(), &site.namespace);
    let site = site.with(|mixin| mixin.kubeconfig(kubeconfig).kubectl(kubectl));
    (site, proxy)
}

fn with_typo(mut deployment: Value) -> Value {
    deployment["spec"]["template"]["spec"]["containers"][0]["imagePull"] = "typo".into();
    deployment
}

fn argument(site: &Site, name: &str) -> Value {
    site.live(name)["spec"]["template"]["spec"]["containers"][0]["args"][0].clone()
}

#[test]
fn every_kubectl_merges_and_refuses_unknown_fields() {
    let matching = KUBECTL_VERSIONS.map(|version| (version, version));
    let skewed = [
        ("1.20.3", SERVER_VERSION),
        ("1.31.4", SERVER_VERSION),
        (SERVER_VERSION, "1.20.3"),
    ];
    for (kubectl, server) in matching.into_iter().chain(skewed) {
        let (site, proxy) = site_with(kubectl, server, |_| Fault::Pass);
        let both = |argument| ["bad", "good"].map(|name| merged_deployment(name, argument));
        site.run("install", &both("a"), "validate: false").success();
        let [bad, good] = both("b");
        site.run("upgrade", &[with_typo(bad), good], "")
            .failure()
            .logs("unknown field");
        let found = ["deployment/bad", "deployment/good"].map(|name| argument(&site, name));
        assert_eq!(found, ["a", "b"], "kubectl {kubectl}, server {server}");

        let requests = proxy.requests();
        let read_a_schema = requests
            .iter()
            .any(|request| request.path().starts_with("/openapi"));
        let needs_a_schema = kubectl != server || server == "1.20.3";
        assert_eq!(
            read_a_schema, needs_a_schema,
            "kubectl {kubectl}, server {server}"
        );
    }
}

#[test]
fn many_merges_take_one_kubectl_and_one_request_each() {
    let (site, proxy) = site_with(SERVER_VERSION, SERVER_VERSION, |_| Fault::Pass);
    let all = |argument| -> Vec<Value> {
        let deployment = |number| merged_deployment(&format!("web{number}"), argument);
        (0..12).map(deployment).collect()
    };
    site.run("install", &all("a"), "").success();
    let log = site.mixin.path("commands");
    let real = kubectl_path(SERVER_VERSION);
    let script = format!(
        "echo \"$1\" >>{}\nexec {} \"$@\"",
        log.display(),
        real.display()
    );
    site.mixin.script("kubectl", &script);

    let earlier = proxy.requests().len();
    site.run("upgrade", &all("b"), "").success();
    let commands = fs::read_to_string(log).unwrap();
    assert_eq!(commands.matches("apply").count(), 1, "{commands}");
    let requests = proxy.requests().split_off(earlier);
    let to_one_object = |request: &&Request| request.path().contains("/deployments/web");
    let requests: Vec<&Request> = requests.iter().filter(to_one_object).collect();
    assert_eq!(requests.len(), 12);
    for request in requests {
        assert_eq!(
            request.query("fieldManager").unwrap(),
            "kubectl-client-side-apply"
        );
        assert_eq!(request.query("fieldValidation").unwrap(), "Strict");
    }
}

#[test]
fn a_custom_resource_is_merged_without_the_whole_clusters_schema() {
    for kubectl in ["1.20.3", SERVER_VERSION] {
        let (site, proxy) = site_with(kubectl, SERVER_VERSION, |_| Fault::Pass);
        let widgets = Widgets::new();
        let first = widgets.one("a", "spec: {list: [{name: a}], dropped: 1}");
        site.run("install", &[widgets.crd(), first], "").success();
        let schema = format!("/openapi/v3/apis/{}/v1", widgets.group);
        eventually("the kind's schema is published", || {
            let index = site.cluster.kubectl(&["get", "--raw", "/openapi/v3"]);
            index.contains(&schema)
        });
        site.patch(&widgets.named("a"), yaml("spec: {theirs: 1}"));

        let second = widgets.one("a", "spec: {list: [{name: b}]}");
        site.run("upgrade", &[second], "").success();
        let spec = &site.live(&widgets.named("a"))["spec"];
        assert_eq!(*spec, yaml("{list: [{name: b}], theirs: 1}"));
        let requests = proxy.requests();
        let paths = requests.iter().map(Request::path);
        let read: Vec<&str> = paths.filter(|path| path.starts_with("/openapi")).collect();
        assert_eq!(read, [schema], "kubectl {kubectl}");
    }
}

#[test]
fn overwrite_false_fails_only_the_object_that_another_writer_changed() {
    let site = Site::new();
    let both = ["drifted", "same"].map(|name| merged_deployment(name, "a"));
    site.run("install", &both, "").success();
    let drift = "spec: {template: {spec: {containers: [{name: main, image: a, args: [b]}]}}}";
    site.patch("deployment/drifted", yaml(drift));
    site.run("upgrade", &both, "overwrite: false")
        .failure()
        .logs("1 object could not")
        .logs("deployment.apps/drifted")
        .logs("kubectl cannot merge it with the live object, and `overwrite` is false");
    assert_eq!(argument(&site, "deployment/drifted"), "b");
}

#[test]
fn a_merge_outlasts_server_errors_while_kubectl_reads_the_schema() {
    for code in [500, 504] {
        let is_due = AtomicBool::new(true);
        let (site, proxy) = site_with("1.20.3", "1.20.3", move |request| {
            if request.path() == "/openapi/v2" && is_due.swap(false, Ordering::SeqCst) {
                Fault::Status(code)
            } else {
                Fault::Pass
            }
        });
        site.run("install", &[deployment("web", "a")], "")
            .success()
            .prints("web created");
        let requests = proxy.requests();
        let reads = requests
            .iter()
            .filter(|request| request.path() == "/openapi/v2");
        assert_eq!(reads.count(), 2);
    }
}

#[test]
fn a_merge_takes_no_proxy_and_leaves_the_users_kubectl_files_alone() {
    for version in ["1.20.3", SERVER_VERSION] {
        let web_proxy = Server::http(|_| Response::not_found());
        let (site, _proxy) = site_with(version, version, |_| Fault::Pass);
        let kuberc = site.mixin.write(
            "kuberc",
            "{apiVersion: kubectl.config.k8s.io/v1beta1, kind: Preference, \
             defaults: [{command: apply, options: [{name: server-side, default: 'true'}]}]}",
        );
        let home = site.mixin.path("home");
        fs::create_dir(&home).unwrap();
        let site = site.with(|mixin| {
            mixin
                .env("HTTP_PROXY", web_proxy.url())
                .env("http_proxy", web_proxy.url())
                .env("KUBERC", kuberc)
                .env("HOME", &home)
        });
        for argument in ["a", "b"] {
            site.run(
                "upgrade",
                &[merged_deployment("web", argument)],
                "validate: false",
            )
            .success();
        }
        assert_eq!(argument(&site, "deployment/web"), "b");
        assert_eq!(web_proxy.paths(), [""; 0]);
        assert_eq!(fs::read_dir(home).unwrap().count(), 0);
    }
}

//! API servers that are busy, that drop a token or a list, or that name their kinds oddly.

use crate::support::*;
use serde_json::{Value, json};
use std::collections::HashSet;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::Duration;

fn site_behind(decide: impl Fn(&Request) -> Fault + Send + Sync + 'static) -> (Site, FaultProxy) {
    let site = Site::new();
    let proxy = FaultProxy::start(site.cluster, decide);
    let kubeconfig = proxy.kubeconfig_with_token(&site.cluster.token(), &site.namespace);
    (site.with(|mixin| mixin.kubeconfig(kubeconfig)), proxy)
}

fn config_maps(count: usize) -> Vec<Value> {
    let one = |number| {
        changed(
            config_map(&format!("c{number}"), ""),
            "metadata: {labels: {app: a}}",
        )
    };
    (0..count).map(one).collect()
}

#[test]
fn every_request_gets_a_second_try_after_a_401_and_no_third() {
    let refused = Mutex::new(HashSet::new());
    let (site, _proxy) = site_behind(move |request| {
        let key = (request.method.clone(), request.target.clone());
        if refused.lock().unwrap().insert(key) {
            Fault::Status(401)
        } else {
            Fault::Pass
        }
    });
    for action in ["install", "uninstall"] {
        site.run(action, &config_maps(1), "waitFor: ready")
            .success();
        assert_eq!(site.is_present("configmap/c0"), action == "install");
    }

    // kubectl itself reads an output.
    let refusals = AtomicUsize::new(0);
    let (site, _proxy) = site_behind(move |request| {
        if request.target.ends_with("/default") && refusals.fetch_add(1, SeqCst) == 0 {
            Fault::Status(401)
        } else {
            Fault::Pass
        }
    });
    let output =
        "{name: o, resourceType: serviceaccount, resourceName: default, jsonPath: '{..name}'}";
    site.mixin
        .step("install", format!("{{outputs: [{output}]}}"))
        .success();
    assert_eq!(site.mixin.output("o"), "default");

    let (site, proxy) = site_behind(|request| match request.method.as_str() {
        "POST" => Fault::Status(401),
        _ => Fault::Pass,
    });
    site.run("install", &config_maps(1), "").failure();
    let writes = proxy
        .requests()
        .into_iter()
        .filter(|it| it.method == "POST");
    assert_eq!(writes.count(), 2);
}

#[test]
fn a_server_with_three_seats_has_to_refuse_few_requests() {
    let (seated, refusals) = (AtomicUsize::new(0), Arc::new(AtomicUsize::new(0)));
    let counted = refusals.clone();
    let (site, _proxy) = site_behind(move |_| {
        let is_seated =
            seated.fetch_update(SeqCst, SeqCst, |taken| (taken < 3).then_some(taken + 1));
        if is_seated.is_err() {
            counted.fetch_add(1, SeqCst);
            return Fault::Status(429);
        }
        std::thread::sleep(Duration::from_millis(20));
        seated.fetch_sub(1, SeqCst);
        Fault::Pass
    });
    site.run("install", &config_maps(400), "").success();
    assert!(site.is_present("configmap/c399"));
    assert!((1..100).contains(&refusals.load(SeqCst)), "{refusals:?}");
}

#[test]
fn a_list_that_expires_starts_again_and_keeps_nothing_of_its_first_page() {
    let (site, proxy) = site_behind(|request| {
        if request.query("continue").is_some() {
            return Fault::Status(410);
        }
        if request.path().ends_with("/configmaps") && request.query("limit").is_some() {
            return Fault::Answer(Response::json(
                &json!({"metadata": {"continue": "a"}, "items": []}),
            ));
        }
        Fault::Pass
    });
    let prune = "prune: true, selector: app=a";
    site.run("install", &config_maps(2), prune).success();
    site.run("upgrade", &config_maps(1), prune).success();
    assert!(site.is_present("configmap/c0") && !site.is_present("configmap/c1"));
    assert!(
        proxy
            .requests()
            .iter()
            .any(|it| it.query("continue").is_some())
    );
}

#[test]
fn of_two_resources_with_one_kind_the_one_that_kubectl_takes_is_written() {
    let resource = |name, verbs| json!({"name": name, "singularName": "", "namespaced": true, "kind": "ConfigMap", "verbs": verbs});
    let resources = [
        resource("processedconfigmaps", &["create"][..]),
        resource("configmaps", &["create", "delete", "get", "list", "patch"]),
    ];
    let (site, _proxy) = site_behind(move |request| match request.path() {
        "/api/v1" => Fault::Answer(Response::json(
            &json!({"groupVersion": "v1", "resources": resources}),
        )),
        _ => Fault::Pass,
    });
    site.run("install", &config_maps(1), "").success();
    assert!(site.is_present("configmap/c0"));
}

#[test]
fn a_kind_answers_to_its_singular_name() {
    let (site, widgets, singular) = (Site::new(), Widgets::new(), unique("gadget"));
    let crd = changed(
        widgets.crd(),
        &format!("spec: {{names: {{singular: {singular}}}}}"),
    );
    let fields = format!(
        "waitFor: [{{resource: {singular}/a, jsonPath: '{{.metadata.name}}', value: a}}], \
         outputs: [{{name: a, resourceType: {singular}, resourceName: a, jsonPath: '{{.metadata.name}}'}}]"
    );
    site.run("install", &[crd, widgets.one("a", "")], &fields)
        .success();
    assert_eq!(site.mixin.output("a"), "a");
}

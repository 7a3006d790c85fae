//! What a workload's pods add to its readiness, and to the reason.

use super::{available, job};
use crate::support::*;
use serde_json::{Value, json};

/// A pod of the Deployment `web`, with the image `a`, whose container has this status.
fn add_pod(site: &Site, container: Value) -> Value {
    let metadata = format!(
        "metadata: {{namespace: {}, labels: {{app: web}}}}",
        site.namespace
    );
    site.cluster.create(&object(
        "v1/Pod",
        "web-1",
        &format!("{metadata}, spec: {{containers: [{{name: main, image: a}}]}}"),
    ));
    set_container(site, container);
    site.live("pod/web-1")
}

fn set_container(site: &Site, mut container: Value) {
    let rest =
        json!({"name": "main", "image": "a", "imageID": "", "ready": false, "restartCount": 0});
    container
        .as_object_mut()
        .unwrap()
        .extend(rest.as_object().unwrap().clone());
    site.set_status("pod/web-1", json!({"containerStatuses": [container]}));
}

fn crashing() -> Value {
    let last = json!({"terminated": {"exitCode": 137, "reason": "OOMKilled"}});
    json!({"state": {"waiting": {"reason": "CrashLoopBackOff"}}, "lastState": last})
}

#[test]
fn a_crashing_pod_holds_back_a_deployment_that_counts_it_available() {
    let (site, web) = (Site::new(), [deployment("web", "a")]);
    site.run("install", &web, "").success();
    site.set_status("deployment/web", available());
    add_pod(&site, crashing());
    let mut step = site.spawn("upgrade", &web, "waitFor: ready");
    step.wait_until_it_says(
        "pod/web-1: container main is in CrashLoopBackOff: it exited with code 137 (OOMKilled)",
    );
    set_container(
        &site,
        json!({"state": {"running": {"startedAt": "2020-01-01T00:00:00Z"}}}),
    );
    step.wait().success();
}

#[test]
fn an_account_that_may_not_list_pods_goes_by_the_workload() {
    let (site, web) = (Site::new(), [deployment("web", "a")]);
    site.run("install", &web, "").success();
    site.set_status("deployment/web", available());
    add_pod(&site, crashing());
    let rules = "[{apiGroups: [apps, batch], resources: ['*'], verbs: ['*']}]";
    let kubeconfig = site.cluster.account_kubeconfig(&site.namespace, rules);
    let site = site.with(|mixin| mixin.kubeconfig(kubeconfig));
    site.run("upgrade", &web, "waitFor: ready").success();
    site.run("upgrade", &[job("a")], "waitFor: ready, timeout: 3")
        .failure()
        .logs("it is not complete")
        .never_says("forbidden");
}

#[test]
fn what_cannot_heal_fails_at_once() {
    let site = Site::new();
    let paused = changed(deployment("idle", "a"), "spec: {paused: true}");
    site.run("install", &[paused], "waitFor: ready, timeout: 0")
        .failure()
        .logs("will not be ready: it is paused");

    add_pod(
        &site,
        json!({"state": {"waiting": {"reason": "InvalidImageName", "message": "no such format"}}}),
    );
    site.run(
        "install",
        &[deployment("web", "a")],
        "waitFor: ready, timeout: 0",
    )
    .failure()
    .logs("will not be ready: pod/web-1: container main is in InvalidImageName: no such format");

    let mut corrected = site.spawn("upgrade", &[deployment("web", "b")], "waitFor: ready");
    corrected.wait_until_it_says("to be ready (");
    let mut status = available();
    status["observedGeneration"] = 2.into();
    site.set_status("deployment/web", status);
    corrected.wait().success();
}

#[test]
fn only_the_warnings_of_this_very_pod_are_shown() {
    let site = Site::new();
    let pod = add_pod(
        &site,
        json!({"state": {"waiting": {"reason": "ContainerCreating"}}}),
    );
    for (name, uid) in [
        ("present", pod["metadata"]["uid"].as_str().unwrap()),
        ("former", "other"),
    ] {
        let here = format!("namespace: {}", site.namespace);
        let about = format!("involvedObject: {{kind: Pod, name: web-1, uid: {uid}, {here}}}");
        let fields = format!(
            "metadata: {{{here}}}, {about}, type: Warning, reason: FailedMount, message: {name} volume"
        );
        site.cluster.create(&object("v1/Event", name, &fields));
    }
    site.run(
        "install",
        &[deployment("web", "a")],
        "waitFor: ready, timeout: 3",
    )
    .failure()
    .logs("ContainerCreating; event FailedMount: present volume")
    .never_says("former volume");
}

#[test]
fn a_stateful_sets_stuck_old_pod_is_named_with_the_way_out() {
    let site = Site::new();
    let mut set = deployment("web", "b");
    set["kind"] = "StatefulSet".into();
    let set = [changed(set, "spec: {serviceName: web}")];
    site.run("install", &set, "").success();
    site.set_status(
        "statefulset/web",
        json!({"observedGeneration": 1, "replicas": 1, "updateRevision": "new"}),
    );
    add_pod(&site, crashing());
    site.patch(
        "pod/web-1",
        json!({"metadata": {"labels": {"controller-revision-hash": "old"}}}),
    );
    site.run("upgrade", &set, "waitFor: ready, timeout: 3")
        .failure()
        .logs("0 of 1 pods updated; pod/web-1")
        .logs("until you delete it");
}

#[test]
fn an_immutable_field_is_named_without_a_dump_of_the_object() {
    let site = Site::new();
    site.run("install", &[job("a")], "").success();
    let other = changed(
        job("a"),
        "spec: {template: {spec: {containers: [{name: a, image: b}]}}}",
    );
    site.run("upgrade", &[other], "")
        .failure()
        .logs("field is immutable")
        .logs("the manifest changes spec.template.spec.containers")
        .never_says("IfNotPresent")
        .never_says("ClusterFirst");
}

#[test]
fn a_failed_jobs_log_is_shown_without_the_secrets_that_its_pod_uses() {
    let site = Site::new();
    site.run("install", &[job("a")], "").success();
    let here = format!("namespace: {}", site.namespace);
    let secret = format!("metadata: {{{here}}}, stringData: {{password: hunter-Hn77}}");
    site.cluster
        .create(&object("v1/Secret", "database", &secret));
    let labels = site.live("job/a")["spec"]["selector"]["matchLabels"].take();
    let container = "{name: main, image: a, envFrom: [{secretRef: {name: database}}]}";
    let fields = format!(
        "metadata: {{{here}, labels: {labels}}}, spec: {{restartPolicy: Never, containers: [{container}]}}"
    );
    site.cluster.create(&object("v1/Pod", "web-1", &fields));
    set_container(&site, json!({"state": {"terminated": {"exitCode": 3}}}));
    // No kubelet runs here, so the proxy stands in for its logs.
    let proxy = FaultProxy::start(site.cluster, |request| {
        if request.path().ends_with("/log") {
            return Fault::Answer(Response::ok("connecting with hunter-Hn77\nrefused\n"));
        }
        Fault::Pass
    });
    let kubeconfig = proxy.kubeconfig_with_token(&site.cluster.token(), &site.namespace);
    let site = site.with(|mixin| mixin.kubeconfig(kubeconfig));
    site.run("upgrade", &[job("a")], "waitFor: ready, timeout: 3")
        .failure()
        .logs("connecting with ***\n")
        .never_says("Hn77");
}

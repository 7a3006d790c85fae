//! `waitFor`. No pod runs here, so the tests write each status as its controller would.

mod classes;
mod pods;
mod statuses;

use crate::support::*;
use serde_json::{Value, json};

pub fn available() -> Value {
    json!({"observedGeneration": 1, "replicas": 1, "updatedReplicas": 1, "readyReplicas": 1, "availableReplicas": 1})
}

fn job(name: &str) -> Value {
    object(
        "batch/v1/Job",
        name,
        "spec: {template: {spec: {restartPolicy: Never, containers: [{name: a, image: a}]}}}",
    )
}

#[test]
fn wait_alone_does_not_mean_ready() {
    Site::new()
        .run("install", &[deployment("web", "a")], "wait: true")
        .success();
}

#[test]
fn ready_waits_for_every_object_by_watch_or_else_by_polling() {
    for verbs in [
        "get, create, list, watch",
        "get, create, list",
        "get, create",
    ] {
        let (site, widgets) = (Site::new(), Widgets::new());
        site.run("install", &[widgets.crd()], "").success();
        let kubeconfig = site.cluster.account_kubeconfig(
            &site.namespace,
            &format!("[{{apiGroups: ['*'], resources: ['*'], verbs: [{verbs}]}}]"),
        );
        let site = site.with(|mixin| mixin.kubeconfig(kubeconfig));
        let balancer = object(
            "v1/Service",
            "web",
            "spec: {type: LoadBalancer, ports: [{port: 80}]}",
        );
        let mut step = site.spawn(
            "install",
            &[
                deployment("web", "a"),
                balancer,
                widgets.one("a", ""),
                config_map("a", ""),
            ],
            "waitFor: ready",
        );
        step.wait_until_it_says("4 created");
        for (name, status) in [
            ("deployment/web".to_owned(), available()),
            (
                "service/web".to_owned(),
                json!({"loadBalancer": {"ingress": [{"hostname": "web.example.test"}]}}),
            ),
            (
                widgets.named("a"),
                json!({"conditions": [{"type": "Ready", "status": "True", "observedGeneration": 1}]}),
            ),
        ] {
            std::thread::sleep(std::time::Duration::from_millis(400));
            assert!(step.is_running(), "it did not wait for {name}");
            site.set_status(&name, status);
        }
        step.wait().success();
    }
}

#[test]
fn a_failed_job_or_a_stalled_rollout_fails_without_waiting_for_the_timeout() {
    let failure =
        |kind: &str| json!({"type": kind, "status": "True", "reason": "BackoffLimitExceeded"});
    let failed = json!({"startTime": "2026-01-01T00:00:00Z", "conditions": [failure("FailureTarget"), failure("Failed")]});
    let stalled = json!({"observedGeneration": 1, "conditions": [{"type": "Progressing", "status": "False", "reason": "ProgressDeadlineExceeded"}]});
    for (name, status, expected) in [
        ("job/a", failed, "BackoffLimitExceeded"),
        ("deployment/a", stalled, "rollout has stalled"),
    ] {
        let site = Site::new();
        let mut step = site.spawn(
            "install",
            &[job("a"), deployment("a", "a")],
            "waitFor: ready, timeout: 0",
        );
        step.wait_until_it_says("2 created");
        site.set_status(name, status);
        step.wait()
            .failure()
            .logs("will not be ready")
            .logs(expected);
    }
}

#[test]
fn a_timeout_names_what_is_not_ready_with_its_events_and_pods() {
    let site = Site::new();
    let here = format!("namespace: {}", site.namespace);
    let about = format!("involvedObject: {{kind: Deployment, name: web, {here}}}");
    site.cluster.create(&object(
        "v1/Event",
        "web.1",
        &format!("metadata: {{{here}}}, {about}, reason: Quota, message: no room"),
    ));
    site.cluster.create(&object(
        "v1/Pod",
        "web-1",
        &format!("metadata: {{{here}, labels: {{app: web}}}}, spec: {{containers: [{{name: main, image: a}}]}}"),
    ));
    let container = json!({"name": "main", "image": "a", "imageID": "", "ready": false, "restartCount": 0, "state": {"waiting": {"reason": "ImagePullBackOff"}}});
    site.set_status("pod/web-1", json!({"containerStatuses": [container]}));
    let outcome = site
        .run(
            "install",
            &[deployment("web", "a"), job("once"), config_map("fine", "")],
            "waitFor: ready, timeout: 3",
        )
        .failure();
    outcome
        .logs("timed out after 3s")
        .logs("event Quota: no room")
        .logs("pod/web-1: container main is in ImagePullBackOff");
    assert!(
        outcome.stderr.contains("job.batch/once in") && !outcome.stderr.contains("configmap/fine")
    );
}

#[test]
fn a_claim_must_be_bound_unless_it_waits_for_its_first_pod() {
    let site = Site::new();
    let class = object(
        "storage.k8s.io/v1/StorageClass",
        &site.namespace,
        "provisioner: example.test/a, volumeBindingMode: WaitForFirstConsumer",
    );
    let claim = |name: &str, class: &str| {
        object(
            "v1/PersistentVolumeClaim",
            name,
            &format!(
                "spec: {{storageClassName: {class}, accessModes: [ReadWriteOnce], resources: {{requests: {{storage: 1Gi}}}}}}"
            ),
        )
    };
    site.run(
        "install",
        &[class, claim("lazy", &site.namespace)],
        "waitFor: ready",
    )
    .success();
    site.run(
        "install",
        &[claim("eager", "other")],
        "waitFor: ready, timeout: 3",
    )
    .failure()
    .logs("it is not bound");
}

#[test]
fn conditions_and_json_paths_are_awaited_also_on_objects_from_elsewhere() {
    let (site, widgets) = (Site::new(), Widgets::new());
    site.run("install", &[widgets.crd(), widgets.one("a", "")], "")
        .success();
    let widget = widgets.named("a");
    let waits = format!(
        "waitFor: [{{resource: {widget}, condition: synced}}, {{resource: {widget}, jsonPath: '{{.status.ports[0]}}', value: 443}}, \
         {{resource: cm/late, jsonPath: '{{.data.a}}'}}]"
    );
    let mut step = site.spawn("install", &[config_map("first", "")], &waits);
    step.wait_until_it_says("1 created");
    site.set_status(
        &widget,
        json!({"ports": [80], "conditions": [{"type": "Synced", "status": "True"}]}),
    );
    site.cluster.create(&changed(
        config_map("late", "a: b"),
        &format!("metadata: {{namespace: {}}}", site.namespace),
    ));
    // Also the sign of life that a quiet wait gives.
    step.wait_until_it_says("has another value");
    site.set_status(&widget, json!({"ports": [443]}));
    step.wait().success();
    site.mixin
        .step("install", "{timeout: 1, waitFor: [{resource: gadget/a}]}")
        .failure()
        .logs("has no type `gadget`");
}

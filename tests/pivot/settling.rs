//! What is written to the source around the pause arrives.

use super::stage::*;
use crate::support::*;
use serde_json::{Value, json};
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

const SAVED: &str = "example.com/status";

/// Runs `step` while a controller annotates Box `a` with a rising number, before each request that it `answers`.
fn run_with_controller(
    stage: &Stage,
    step: &str,
    answers: impl Fn(&Request) -> bool + Send + Sync + 'static,
) -> (Mixin, Outcome) {
    let (source, path, count) = (stage.source, stage.path("Box/a"), AtomicUsize::new(1));
    let proxy = FaultProxy::start(source, move |request| {
        if answers(request) {
            let number = count.fetch_add(1, SeqCst).to_string();
            source
                .patch(
                    &path,
                    &json!({"metadata": {"annotations": {SAVED: number}}}),
                )
                .success();
        }
        Fault::Pass
    });
    let mixin = Mixin::on(source).kubeconfig(proxy.kubeconfig());
    let outcome = mixin.step("install", step);
    (mixin, outcome)
}

/// True for the first `times` lists of Boxes while the Cluster is paused.
fn after_the_pause(stage: &Stage, times: usize) -> impl Fn(&Request) -> bool + use<> {
    let (source, cluster, seen) = (stage.source, stage.path("Cluster/a"), AtomicUsize::new(0));
    let is_paused = move || {
        source
            .get_path(&cluster)
            .is_some_and(|cluster| cluster["spec"]["paused"] == true)
    };
    move |request| {
        request.path().ends_with("/boxes") && is_paused() && seen.fetch_add(1, SeqCst) < times
    }
}

fn arrived(stage: &Stage) -> Value {
    stage.objects(stage.target)["Box/a"]["metadata"]["annotations"][SAVED].clone()
}

#[test]
fn a_move_and_an_export_wait_until_controllers_have_answered_the_pause() {
    let stage = Stage::new();
    stage.add_cluster("a", json!({}));
    let export = format!("{{namespace: {}, export: {{path: out}}}}", stage.namespace);
    let (mixin, outcome) = run_with_controller(&stage, &export, after_the_pause(&stage, 2));
    outcome.success();
    let file = std::fs::read_to_string(mixin.path(&format!("out/Box_{}_a.yaml", stage.namespace)))
        .unwrap();
    assert_eq!(yaml(&file)["metadata"]["annotations"][SAVED], "2");

    run_with_controller(&stage, &stage.step(""), after_the_pause(&stage, 3))
        .1
        .success()
        .never_says("copying it again");
    assert_eq!(arrived(&stage), "3");
}

#[test]
fn an_annotation_that_is_written_up_to_the_deletion_arrives() {
    let stage = Stage::new();
    stage.add_cluster("a", json!({}));
    let announces =
        |request: &Request| request.method == "PATCH" && request.path().ends_with("/boxes/a");
    run_with_controller(&stage, &stage.step(""), announces)
        .1
        .success();
    assert_eq!(arrived(&stage), "1");
}

#[test]
fn a_source_that_never_comes_to_rest_is_restored_and_the_object_is_named() {
    let stage = Stage::new();
    stage.add_cluster("a", json!({}));
    let (_, outcome) = run_with_controller(
        &stage,
        &(stage.step("") + "timeout: 1"),
        after_the_pause(&stage, usize::MAX),
    );
    outcome
        .failure()
        .logs("keeps changing")
        .logs("box.infrastructure.cluster.x-k8s.io/a");
    assert!(stage.objects(stage.source)["Cluster/a"]["spec"]["paused"].is_null());
    assert_eq!(stage.names(stage.target), [""; 0]);
}

/// As Cluster API's merge patch does when it removes what it takes for the only annotation.
#[test]
fn a_cluster_that_loses_its_annotations_at_the_pause_does_not_stay_paused() {
    let stage = Stage::new();
    stage.add_cluster("a", json!({}));
    let run = |step: &str, refuses_the_commit: bool| {
        let (source, path) = (stage.source, stage.path("Cluster/a"));
        let is_due = after_the_pause(&stage, 1);
        let proxy = FaultProxy::start(source, move |request| {
            if is_due(request) {
                source
                    .patch(&path, &json!({"metadata": {"annotations": null}}))
                    .success();
            }
            let commits = String::from_utf8_lossy(&request.body).contains(r#"leaving\":["#);
            if commits && refuses_the_commit {
                Fault::Status(403)
            } else {
                Fault::Pass
            }
        });
        Mixin::on(source)
            .kubeconfig(proxy.kubeconfig())
            .step("install", step)
    };
    let paused = |side| stage.objects(side)["Cluster/a"]["spec"]["paused"].clone();

    let export = format!("{{namespace: {}, export: {{path: out}}}}", stage.namespace);
    run(&export, false).success();
    assert_eq!(paused(stage.source), Value::Null);
    run(&stage.step(""), true)
        .failure()
        .logs("the source is as it was");
    assert_eq!(paused(stage.source), Value::Null);
    run(&stage.step(""), false).success();
    assert!(stage.objects(stage.target).contains_key("Cluster/a"));
    assert_eq!(paused(stage.target), Value::Null);
}

#[test]
fn an_export_that_was_killed_tells_its_own_pause_from_the_users_without_the_annotations() {
    let stage = Stage::new();
    stage.add_cluster("a", json!({}));
    stage.add_cluster("b", json!({"paused": true}));
    let export = format!("{{namespace: {}, export: {{path: out}}}}", stage.namespace);
    let is_due = after_the_pause(&stage, usize::MAX);
    let proxy = FaultProxy::start(stage.source, move |request| match is_due(request) {
        true => Fault::Stall,
        false => Fault::Pass,
    });
    let killed = Mixin::on(stage.source).kubeconfig(proxy.kubeconfig());
    let mut run = killed.spawn_step("install", &export);
    let clusters = |side| ["Cluster/a", "Cluster/b"].map(|it| stage.objects(side)[it].clone());
    eventually("both have the note", || {
        let has_note =
            |it: &Value| it["metadata"]["annotations"]["porter.sh/paused-before"].is_string();
        clusters(stage.source).iter().all(has_note)
    });
    run.signal(Signal::KILL);
    run.wait();
    for cluster in ["Cluster/a", "Cluster/b"] {
        stage.change(cluster, json!({"metadata": {"annotations": null}}));
    }

    let paused = |side| clusters(side).map(|it| it["spec"]["paused"].clone());
    Mixin::on(stage.source).step("install", &export).success();
    assert_eq!(paused(stage.source), [Value::Null, json!(true)]);
    stage.run("").success();
    assert_eq!(paused(stage.target), [Value::Null, json!(true)]);

    // There, a move has written both.
    for name in ["a", "b"] {
        let node = json!({"nodeRef": {"name": name}});
        for (kind, status) in [("clusters", provisioned()), ("machines", node)] {
            let object = format!("{kind}.cluster.x-k8s.io/{name}");
            stage.target.set_status(&object, &stage.namespace, status);
        }
    }
    Mixin::on(stage.target).step("install", &export).success();
    assert_eq!(paused(stage.target), [Value::Null, json!(true)]);
}

#[test]
fn a_move_and_its_plan_name_the_kinds_that_they_cannot_search_for_dependents() {
    let stage = Stage::new();
    stage.add_cluster("a", json!({}));
    let proxy = FaultProxy::start(stage.source, |request| {
        if request.path().ends_with("/deployments") {
            Fault::Status(403)
        } else {
            Fault::Pass
        }
    });
    let mixin = Mixin::on(stage.source).kubeconfig(proxy.kubeconfig());
    for more in ["dryRun: true", ""] {
        mixin
            .step("install", stage.step("") + more)
            .success()
            .logs("deleted with their owners: deployments.apps\n");
    }
}

//! Never are both sides active, and never is an object on neither.

mod races;

use super::stage::*;
use crate::support::*;
use serde_json::{Value, json};
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

fn populated() -> (Stage, BTreeMap<String, Value>) {
    let stage = Stage::new();
    stage.add_class();
    stage.add_cluster("a", of_class());
    let before = stage.essence(stage.source);
    (stage, before)
}

#[track_caller]
fn assert_safe(stage: &Stage, before: &BTreeMap<String, Value>, moment: &str) {
    let kinds: BTreeSet<&str> = before
        .keys()
        .map(|name| name.split_once('/').unwrap().0)
        .collect();
    let sides =
        [stage.source, stage.target].map(|side| stage.objects_of(side, kinds.iter().copied()));
    let has = |side: usize, name: &String| {
        sides[side]
            .get(name)
            .is_some_and(|it| it["metadata"]["deletionTimestamp"].is_null())
    };
    let is_whole = |side: usize| before.keys().all(|name| has(side, name));
    assert!(is_whole(0) || is_whole(1), "neither side is whole {moment}");
    for name in before.keys().filter(|name| name.starts_with("Cluster/")) {
        let is_active = |side: usize| {
            sides[side]
                .get(name)
                .is_some_and(|cluster| cluster["spec"]["paused"] != true)
        };
        assert!(
            !is_active(0) || is_whole(0),
            "the source is active and incomplete {moment}"
        );
        assert!(
            !is_active(1) || (is_whole(1) && !sides[0].contains_key(name)),
            "the target is active too early {moment}"
        );
    }
}

#[track_caller]
fn assert_moved(stage: &Stage, before: &BTreeMap<String, Value>, moment: &str) {
    assert_eq!(stage.essence(stage.target), *before, "{moment}");
    let records = before
        .keys()
        .filter_map(|name| Some(format!("Secret/{}.moved", name.strip_prefix("Cluster/")?)));
    assert_eq!(
        stage.names(stage.source),
        records.collect::<Vec<_>>(),
        "{moment}"
    );
}

/// Runs the move with `decide` in front of both sides.
fn spawn_through(
    stage: &Stage,
    more: &str,
    decide: impl Fn(&Request) -> Fault + Send + Sync + 'static,
) -> (Running, impl Sized) {
    let decide = Arc::new(decide);
    let [source, target] = [stage.source, stage.target].map(|side| {
        let decide = decide.clone();
        FaultProxy::start(side, move |request| decide(request))
    });
    let mixin = Mixin::on(stage.source).kubeconfig(source.kubeconfig());
    (
        mixin.spawn_step("install", stage.step_to(&target.kubeconfig(), "") + more),
        (mixin, source, target),
    )
}

/// Kills the move with its first `allowed` writes done and the next one held back. False if it ended before.
fn kill_after(stage: &Stage, allowed: usize) -> bool {
    let seen = Arc::new(AtomicUsize::new(0));
    let counter = seen.clone();
    let (mut running, _kept) = spawn_through(stage, "", move |request| {
        if is_write(request) && counter.fetch_add(1, SeqCst) >= allowed {
            Fault::Stall
        } else {
            Fault::Pass
        }
    });
    eventually("the move reaches that write", || {
        seen.load(SeqCst) > allowed || !running.is_running()
    });
    let was_running = seen.load(SeqCst) > allowed;
    running.signal(Signal::KILL);
    let outcome = running.wait();
    if !was_running {
        outcome.success();
    }
    was_running
}

#[test]
fn a_kill_at_any_write_is_safe_and_running_again_finishes() {
    Stage::new().let_collectors_run();
    let mut kills = 0;
    loop {
        let (stage, _) = populated();
        // Every other round, both start out paused.
        if kills % 2 == 1 {
            stage.change("Cluster/a", json!({"spec": {"paused": true}}));
            stage.change(
                "ClusterClass/small",
                json!({"metadata": {"annotations": {"cluster.x-k8s.io/paused": ""}}}),
            );
        }
        let (before, moment) = (stage.essence(stage.source), format!("after {kills} writes"));
        if !kill_after(&stage, kills) {
            break;
        }
        assert_safe(&stage, &before, &moment);
        stage.run("").success();
        assert_moved(&stage, &before, &moment);
        kills += 1;
    }
    assert!(kills > 30, "only {kills} writes were seen");
}

#[test]
fn a_run_that_resumes_can_be_killed_too() {
    let (stage, before) = populated();
    stage.create_target_namespace();
    let mut allowed = 9;
    while kill_after(&stage, allowed) {
        assert_safe(&stage, &before, &format!("after {allowed} writes"));
        allowed += 4;
    }
    assert_moved(&stage, &before, "in the end");
}

#[test]
fn a_target_that_rejects_the_class_is_found_before_anything_is_paused() {
    let (stage, _) = populated();
    let mark = stage.source.mark();
    let (running, _kept) = spawn_through(&stage, "", |request| {
        match request.path().ends_with("/clusterclasses") {
            true if request.method == "POST" => {
                Fault::refusal(403, "Forbidden", "the ClusterTopology feature is off")
            }
            _ => Fault::Pass,
        }
    });
    running
        .wait()
        .failure()
        .logs("the target would refuse clusterclass")
        .logs("ClusterTopology");
    assert_eq!(mark.writes_in(&stage.namespace), []);
}

#[test]
fn a_failure_before_the_first_deletion_restores_the_source_and_empties_the_target() {
    let refusals: [fn(&Request) -> bool; 4] = [
        |request| request.method == "PATCH" && request.path().ends_with("/clusterclasses/small"),
        |request| request.method == "POST" && request.path().ends_with("/boxes"),
        |request| String::from_utf8_lossy(&request.body).contains("managedFields"),
        |request| request.method == "DELETE" && request.path().ends_with("/boxes/a"),
    ];
    for (index, is_refused) in refusals.into_iter().enumerate() {
        let (stage, before) = populated();
        let has_refused = AtomicBool::new(false);
        let (running, _kept) = spawn_through(&stage, "", move |request| {
            let refuses =
                is_write(request) && is_refused(request) && !has_refused.swap(true, SeqCst);
            if refuses {
                Fault::Status(403)
            } else {
                Fault::Pass
            }
        });
        running
            .wait()
            .failure()
            .logs("nothing was moved")
            .never_says(" created");
        assert_eq!(stage.essence(stage.source), before, "refusal {index}");
        assert_eq!(stage.names(stage.target), [""; 0], "refusal {index}");
    }
}

#[test]
fn the_source_is_restored_even_when_the_target_has_gone_away() {
    let (stage, before) = populated();
    let is_down = AtomicBool::new(false);
    let target = FaultProxy::start(stage.target, move |request| {
        let goes_down = is_write(request) && request.path().ends_with("/boxes");
        if is_down.fetch_or(goes_down, SeqCst) || goes_down {
            Fault::Status(401)
        } else {
            Fault::Pass
        }
    });
    let outcome = Mixin::on(stage.source).step("install", stage.step_to(&target.kubeconfig(), ""));
    outcome.failure().logs("the source is active again");
    assert_safe(&stage, &before, "with the target down");
    assert_eq!(
        stage.essence(stage.source)["Cluster/a"],
        before["Cluster/a"]
    );

    stage.change("Machine/a", json!({"spec": {"version": "newer"}}));
    stage.run("").success();
    assert_eq!(
        stage.objects(stage.target)["Machine/a"]["spec"]["version"],
        "newer"
    );
}

#[test]
fn a_later_failure_is_finished_by_running_again_and_by_nothing_else() {
    let (stage, before) = populated();
    let (running, _kept) = spawn_through(&stage, "", |request| {
        match request.path().ends_with("/clusters/a") {
            true if request.method == "DELETE" => Fault::Status(403),
            _ => Fault::Pass,
        }
    });
    running.wait().failure().logs("run the same step again");
    assert_safe(&stage, &before, "after the failure");

    let back = stage.step_to(&stage.source.kubeconfig(), "");
    Mixin::on(stage.target)
        .step("install", back)
        .failure()
        .logs("has not finished");
    let export = format!("{{namespace: {}, export: {{path: out}}}}", stage.namespace);
    Mixin::on(stage.source)
        .step("install", export)
        .failure()
        .logs("in the middle of a move");
    let pause_copy = |paused| {
        stage
            .target
            .patch(
                &stage.path("Cluster/a"),
                &json!({"spec": {"paused": paused}}),
            )
            .success()
    };
    pause_copy(false);
    stage
        .run("")
        .failure()
        .logs("nothing more is deleted")
        .logs("is not paused");
    pause_copy(true);
    stage
        .run("")
        .success()
        .logs("finishing an interrupted move");
    assert_moved(&stage, &before, "in the end");
}

#[test]
fn every_reply_may_be_lost_once() {
    let (stage, before) = populated();
    let seen = std::sync::Mutex::new(std::collections::HashSet::new());
    let (running, _kept) = spawn_through(&stage, "", move |request| {
        let is_new = is_write(request)
            && seen
                .lock()
                .unwrap()
                .insert((request.target.clone(), request.body.clone()));
        if is_new { Fault::CutAfter } else { Fault::Pass }
    });
    running.wait().success();
    assert_moved(&stage, &before, "in the end");
}

#[test]
fn what_a_controller_writes_during_the_copy_is_not_lost() {
    for (patch, pointer) in [
        (json!({"spec": {"providerID": "late"}}), "/spec/providerID"),
        (
            json!({"metadata": {"labels": {"state": "late"}}}),
            "/metadata/labels/state",
        ),
    ] {
        let (stage, _) = populated();
        let (source, path, has_written) = (
            stage.source,
            stage.path("Machine/a"),
            AtomicBool::new(false),
        );
        let (running, _kept) = spawn_through(&stage, "", move |request| {
            if is_write(request)
                && request.path().ends_with("/boxes")
                && !has_written.swap(true, SeqCst)
            {
                source.patch(&path, &patch).success();
            }
            Fault::Pass
        });
        running.wait().success().logs("copying it again");
        assert_eq!(
            stage.objects(stage.target)["Machine/a"].pointer(pointer),
            Some(&json!("late"))
        );
    }
}

#[test]
fn a_block_that_is_never_lifted_restores_the_source() {
    let (stage, _) = populated();
    stage.change(
        "Box/a",
        json!({"metadata": {"annotations": {"clusterctl.cluster.x-k8s.io/block-move": ""}}}),
    );
    let before = stage.essence(stage.source);
    Mixin::on(stage.source)
        .step("install", stage.step("") + "timeout: 1")
        .failure()
        .logs("block-move");
    assert_eq!(stage.essence(stage.source), before);
}

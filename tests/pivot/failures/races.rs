//! Two runs of one move, each held at a chosen request, and what one run leaves for the next.

use super::super::stage::*;
use super::{assert_moved, assert_safe, populated};
use crate::support::*;
use serde_json::{Value, json};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, OnceLock};

const LOCK: &str = "ConfigMap/porter-move-in-progress";

/// Tells requests by `source|target METHOD PATH BODY`.
type Rule = fn(&str) -> bool;

/// A run whose request is on its way.
struct Held {
    running: Running,
    /// Whether the request is then refused.
    verdict: Arc<OnceLock<bool>>,
    _kept: (Mixin, [FaultProxy; 2]),
}

impl Held {
    fn at(stage: &Stage, holds: Rule) -> Self {
        Self::refusing(stage, |_| false, holds)
    }

    fn refusing(stage: &Stage, refuses: Rule, holds: Rule) -> Self {
        let (has_arrived, verdict) = (Arc::new(AtomicBool::new(false)), Arc::new(OnceLock::new()));
        let proxies = [("source", stage.source), ("target", stage.target)].map(|(name, side)| {
            let (has_arrived, verdict) = (has_arrived.clone(), verdict.clone());
            FaultProxy::start(side, move |request| {
                let body = String::from_utf8_lossy(&request.body);
                let line = format!("{name} {} {} {body}", request.method, request.path());
                let is_held = is_write(request) && holds(&line);
                has_arrived.fetch_or(is_held, SeqCst);
                let is_refused = if is_held {
                    *verdict.wait()
                } else {
                    is_write(request) && refuses(&line)
                };
                if is_refused {
                    Fault::Status(403)
                } else {
                    Fault::Pass
                }
            })
        });
        let mixin = Mixin::on(stage.source).kubeconfig(proxies[0].kubeconfig());
        let mut running = mixin.spawn_step(
            "install",
            stage.step_to(&proxies[1].kubeconfig(), "") + "timeout: 30m",
        );
        eventually("the run reaches that request", || {
            has_arrived.load(SeqCst) || !running.is_running()
        });
        assert!(has_arrived.load(SeqCst), "{}", running.printed());
        Self {
            running,
            verdict,
            _kept: (mixin, proxies),
        }
    }

    fn pass(self) -> Outcome {
        self.verdict.set(false).unwrap();
        self.running.wait()
    }

    fn refuse(self) -> Outcome {
        self.verdict.set(true).unwrap();
        self.running.wait()
    }

    fn kill(mut self) {
        self.running.signal(Signal::KILL);
        self.refuse();
    }
}

fn opens(line: &str) -> bool {
    line.starts_with("source POST") && line.contains("/configmaps ")
}

fn commits(line: &str) -> bool {
    line.starts_with("source PATCH") && line.contains(r#"\"leaving\":["#)
}

/// Not the deletion itself: once that has gone unanswered, the run no longer tries to undo.
fn announces_first_deletion(line: &str) -> bool {
    line.starts_with("source PATCH") && line.contains("/boxes/a ")
}

fn deletes_cluster(line: &str) -> bool {
    line.starts_with("source DELETE") && line.contains("/clusters/a ")
}

/// The second run gets halfway through deleting the source before `let_go` lets the first go on.
fn overtake(first: impl FnOnce(&Stage) -> Held, let_go: fn(Held) -> Outcome) {
    let (stage, before) = populated();
    let first = first(&stage);
    let second = Held::at(&stage, deletes_cluster);
    let_go(first).failure().logs("another run");
    assert_safe(&stage, &before, "once the first run has stopped");
    second.pass().success();
    assert_moved(&stage, &before, "in the end");
}

#[test]
fn an_overtaken_run_cannot_commit() {
    overtake(|stage| Held::at(stage, commits), Held::pass);
}

#[test]
fn an_overtaken_run_cannot_take_its_commit_back() {
    overtake(
        |stage| Held::at(stage, announces_first_deletion),
        Held::refuse,
    );
}

#[test]
fn an_overtaken_undo_cannot_unpause_the_source() {
    let copies_box = |line: &str| line.starts_with("target POST") && line.contains("/boxes ");
    let unpauses =
        |line: &str| line.starts_with("source PATCH") && line.contains(r#""paused":null"#);
    overtake(
        |stage| Held::refusing(stage, copies_box, unpauses),
        Held::pass,
    );
}

#[test]
fn copies_that_an_overtaken_run_makes_are_replaced() {
    let (stage, before) = populated();
    let first = Held::at(&stage, |line| {
        line.starts_with("target POST") && line.contains("/clusters ")
    });
    let second = Held::at(&stage, opens);
    first.pass().failure().logs("another run");
    second.pass().success().logs("that an earlier run left");
    assert_moved(&stage, &before, "in the end");
}

#[test]
fn a_run_that_begins_as_another_ends_leaves_its_records_alone() {
    let (stage, before) = populated();
    let late = Held::at(&stage, opens);
    stage.run("").success();
    late.pass().failure().logs("has gone");
    assert_moved(&stage, &before, "in the end");
}

#[test]
fn the_target_may_change_until_the_commit_and_the_only_copies_are_never_replaced() {
    let (stage, before) = populated();
    let pretend_another_target = || {
        let lock = stage.source.get_path(&stage.path(LOCK)).unwrap();
        let mut entry: Value =
            serde_json::from_str(lock["data"]["move"].as_str().unwrap()).unwrap();
        entry["targetId"] = "another".into();
        stage.change(LOCK, json!({"data": {"move": entry.to_string()}}));
    };
    Held::at(&stage, commits).kill();
    pretend_another_target();
    let second = Held::at(&stage, deletes_cluster);
    assert!(
        second
            .running
            .printed()
            .contains("where paused copies may remain")
    );
    second.kill();
    pretend_another_target();
    for fields in ["dryRun: true", ""] {
        Mixin::on(stage.source)
            .step("install", stage.step("") + fields)
            .failure()
            .logs("finish it first, with that target");
    }

    stage.source.delete(&stage.path(LOCK)).success();
    stage.run("").failure().logs("exists there");
    assert_safe(&stage, &before, "without the lock");
}

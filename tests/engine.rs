//! Retries and concurrency.

mod ordering;

use crate::support::*;
use serde_json::{Value, json};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

/// The objects of an outcome's lines, in the order printed.
fn order(outcome: &Outcome) -> Vec<&str> {
    outcome
        .stdout
        .lines()
        .filter_map(|line| Some(line.split_once(' ')?.0.split_once('/')?.1))
        .collect()
}

fn through(
    site: Site,
    decide: impl Fn(&Request) -> Fault + Send + Sync + 'static,
) -> (Site, FaultProxy) {
    let proxy = FaultProxy::start(site.cluster, decide);
    let kubeconfig = proxy.kubeconfig_with_token(&site.cluster.token(), &site.namespace);
    (site.with(|mixin| mixin.kubeconfig(kubeconfig)), proxy)
}

#[test]
fn wait_false_does_not_wait_and_a_dying_object_is_pointed_out() {
    let site = Site::new();
    let held = [changed(
        config_map("a", ""),
        "metadata: {finalizers: [example.test/hold]}",
    )];
    site.run("install", &held, "").success();
    site.run("uninstall", &held, "wait: false").success();
    site.run("install", &held, "")
        .success()
        .logs("is being deleted");
}

#[test]
fn what_passes_by_itself_is_retried() {
    let faults: [fn() -> Fault; 6] = [
        || Fault::Status(429),
        || Fault::Status(500),
        || Fault::Status(503),
        || Fault::Status(409),
        || Fault::CutBefore,
        || Fault::CutAfter,
    ];
    for fault in faults {
        let writes = AtomicUsize::new(0);
        let (site, _proxy) = through(Site::new(), move |request| {
            if request.is_write() && writes.fetch_add(1, Ordering::SeqCst).is_multiple_of(2) {
                fault()
            } else {
                Fault::Pass
            }
        });
        site.run("install", &[deployment("web", "a")], "")
            .success()
            .prints("web created");
        site.run("upgrade", &[merged_deployment("web", "b")], "")
            .success()
            .prints("web configured");
        site.run("uninstall", &[deployment("web", "b")], "")
            .success();
        assert!(site.get("deployment/web").is_none());
    }
}

#[test]
fn a_refusal_is_not_retried_and_a_lasting_fault_ends_at_the_timeout() {
    let refuse = |code| {
        move |request: &Request| {
            if request.is_write() {
                Fault::Status(code)
            } else {
                Fault::Pass
            }
        }
    };
    let (site, proxy) = through(Site::new(), refuse(403));
    site.run("install", &[config_map("a", "")], "").failure();
    assert_eq!(
        proxy
            .requests()
            .iter()
            .filter(|request| request.is_write())
            .count(),
        1
    );

    let (site, _proxy) = through(Site::new(), refuse(503));
    site.run("install", &[config_map("a", "")], "timeout: 2")
        .failure()
        .logs("retrying: a fault")
        .logs("still so after 2s");
}

#[test]
fn a_webhook_that_is_not_up_yet_is_waited_for() {
    let site = Site::new();
    let is_up = Arc::new(AtomicBool::new(false));
    let flag = is_up.clone();
    let server = Server::https(move |request| {
        let (review, is_up) = (request.json(), flag.load(Ordering::SeqCst));
        let answer = json!({"apiVersion": review["apiVersion"], "kind": review["kind"], "response": {"uid": review["request"]["uid"], "allowed": true}});
        if is_up {
            Response::json(&answer)
        } else {
            Response::hang_up()
        }
    });
    let mut step = site.spawn(
        "install",
        &[
            site.webhook(&server, "", &["configmaps"]),
            config_map("a", ""),
        ],
        "",
    );
    step.wait_until_it_says("failed calling webhook");
    is_up.store(true, Ordering::SeqCst);
    step.wait().success().prints("configmap/a created");
}

#[test]
fn requests_run_concurrently_within_a_bound_and_lines_keep_their_order() {
    let (under_way, most) = (AtomicUsize::new(0), Arc::new(AtomicUsize::new(0)));
    let peak = most.clone();
    let (site, _proxy) = through(Site::new(), move |_| {
        peak.fetch_max(
            under_way.fetch_add(1, Ordering::SeqCst) + 1,
            Ordering::SeqCst,
        );
        std::thread::sleep(std::time::Duration::from_millis(fastrand::u64(200..400)));
        under_way.fetch_sub(1, Ordering::SeqCst);
        Fault::Pass
    });
    let names: Vec<String> = (0..80).rev().map(|number| format!("c{number}")).collect();
    let outcome = site
        .run(
            "install",
            &names
                .iter()
                .map(|name| config_map(name, ""))
                .collect::<Vec<_>>(),
            "",
        )
        .success();
    assert_eq!(order(&outcome), names);
    assert!((2..=32).contains(&most.load(Ordering::SeqCst)));
    outcome.never_says("\x1b").never_says("\r");
}

use std::time::{Duration, SystemTime};

use serde_json::{Value, json};

use super::judge::{WELL_KNOWN, without_kind_rules};
use super::*;

#[track_caller]
fn check(kind: &str, fields: &str, expected: &str) {
    let (api_version, kind) = kind.rsplit_once('/').unwrap();
    let text = format!(
        "{{apiVersion: {api_version}, kind: {kind}, metadata: {{generation: 2}}, {fields}}}"
    );
    let found = format!("{:?}", verdict(&serde_yaml::from_str(&text).unwrap()));
    assert!(found.starts_with(expected), "{found} for {text}");
}

#[test]
fn a_deployment_is_ready_once_only_new_pods_are_available() {
    let status =
        |rest: &str| format!("spec: {{replicas: 2}}, status: {{observedGeneration: 2, {rest}}}");
    check("apps/v1/Deployment", "status: {}", "Waiting");
    check(
        "apps/v1/Deployment",
        &status("replicas: 2, updatedReplicas: 2, availableReplicas: 1"),
        "Waiting(\"1 of 2 pods available",
    );
    check(
        "apps/v1/Deployment",
        &status("replicas: 3, updatedReplicas: 2, availableReplicas: 2"),
        "Waiting(\"1 old",
    );
    check(
        "apps/v1/Deployment",
        &status("replicas: 2, updatedReplicas: 2, availableReplicas: 2"),
        "Ready",
    );
    let stalled =
        "conditions: [{type: Progressing, status: 'False', reason: ProgressDeadlineExceeded}]";
    check("apps/v1/Deployment", &status(stalled), "Failed");
    check(
        "apps/v1/Deployment",
        &format!("status: {{observedGeneration: 1, {stalled}}}"),
        "Waiting",
    );
}

#[test]
fn a_set_waits_for_its_pods_whatever_its_strategy() {
    let set = |strategy: &str, status: &str| {
        format!(
            "spec: {{replicas: 3, updateStrategy: {strategy}}}, status: {{observedGeneration: 2, \
             replicas: 3, {status}}}"
        )
    };
    check(
        "apps/v1/StatefulSet",
        &set("{type: OnDelete}", "readyReplicas: 0"),
        "Waiting",
    );
    check(
        "apps/v1/StatefulSet",
        &set("{type: OnDelete}", "readyReplicas: 3"),
        "Ready",
    );
    check(
        "apps/v1/StatefulSet",
        &set("{}", "readyReplicas: 3, updatedReplicas: 1"),
        "Waiting",
    );
    check(
        "apps/v1/StatefulSet",
        &set(
            "{rollingUpdate: {partition: 2}}",
            "readyReplicas: 3, updatedReplicas: 1",
        ),
        "Ready",
    );
    check(
        "apps/v1/DaemonSet",
        "status: {desiredNumberScheduled: 0}",
        "Waiting",
    );
    check(
        "apps/v1/DaemonSet",
        &set(
            "{}",
            "desiredNumberScheduled: 2, numberAvailable: 2, updatedNumberScheduled: 1",
        ),
        "Waiting",
    );
    check(
        "apps/v1/DaemonSet",
        &set(
            "{}",
            "desiredNumberScheduled: 2, numberAvailable: 2, updatedNumberScheduled: 2",
        ),
        "Ready",
    );
}

#[test]
fn started_is_not_complete_and_failed_is_not_ready() {
    check(
        "batch/v1/Job",
        "status: {startTime: now, active: 1}",
        "Waiting",
    );
    check("batch/v1/Job", "spec: {suspend: true}", "Waiting");
    check(
        "batch/v1/Job",
        "status: {conditions: [{type: Complete, status: 'True'}]}",
        "Ready",
    );
    check(
        "batch/v1/Job",
        "status: {conditions: [{type: Failed, status: 'True'}]}",
        "Failed",
    );
    check("v1/Pod", "status: {phase: Failed}", "Failed");
    let crashing = "status: {phase: Pending, initContainerStatuses: [{name: a, state: {waiting: \
                    {reason: CrashLoopBackOff}}}]}";
    check(
        "v1/Pod",
        crashing,
        "Waiting(\"init container a is in CrashLoopBackOff",
    );
}

#[test]
fn addresses_and_conditions_are_awaited() {
    check(
        "v1/Service",
        "spec: {type: LoadBalancer, clusterIP: 10.0.0.1}",
        "Waiting",
    );
    check(
        "v1/Service",
        "spec: {type: LoadBalancer}, status: {loadBalancer: {ingress: [{hostname: a}]}}",
        "Ready",
    );
    check(
        "apiregistration.k8s.io/v1/APIService",
        "status: {conditions: [{type: Available, status: 'False'}]}",
        "Waiting",
    );
    check(
        "a.io/v1/Widget",
        "status: {conditions: [{type: Ready, status: 'True', observedGeneration: 1}]}",
        "Waiting",
    );
    check(
        "a.io/v1/Widget",
        "status: {conditions: [{type: Ready, status: 'True', observedGeneration: 2}]}",
        "Ready",
    );
    check("a.io/v1/Widget", "status: {phase: Failed}", "Failed");
    check("a.io/v1/Widget", "status: {phase: Pending}", "Waiting");
    check(
        "a.io/v1/Gateway",
        "status: {conditions: [{type: Accepted, status: 'True'}, {type: Programmed, status: \
         'False'}]}",
        "Waiting",
    );
    check(
        "a.io/v1/Widget",
        "status: {conditions: [{type: Stalled, status: 'True'}]}",
        "Failed",
    );
}

#[test]
fn any_status_is_read_for_what_it_says() {
    for (status, expected) in [
        (
            "{conditions: [{type: NotReady, status: 'True'}]}",
            "Waiting(\"NotReady is True",
        ),
        (
            "{conditions: [{type: Degraded, status: 'False'}, {type: Deployed, status: 'True'}]}",
            "Ready",
        ),
        (
            "{conditions: [{type: Ready, status: 'True'}, {type: Synced, status: 'False'}]}",
            "Waiting(\"Synced",
        ),
        (
            "{conditions: [{type: Ready, status: 'True'}, {type: BackupDone, status: 'False'}]}",
            "Ready",
        ),
        (
            "{conditions: [{type: Complete, status: 'True'}, {type: Running, status: 'False'}]}",
            "Ready",
        ),
        (
            "{parents: [{conditions: [{type: Accepted, status: 'False'}]}]}",
            "Waiting(\"in its parents, Accepted",
        ),
        (
            "{observedGeneration: '1', phase: Healthy}",
            "Waiting(\"its controller has not seen",
        ),
        ("{phase: Ready, health: red}", "Waiting(\"its health is red"),
        (
            "{state: Setting up, message: soon}",
            "Waiting(\"its state is Setting up: soon",
        ),
        ("{state: UP_TO_DATE, lastBackup: {state: Failed}}", "Ready"),
        (
            "{job: {state: FAILED}}",
            "Waiting(\"its job.state is FAILED",
        ),
        (
            "{readyToUse: false, error: {message: no volume}}",
            "Waiting(\"its readyToUse is false: no volume",
        ),
        (
            "{expectedNodes: 3, availableNodes: 2}",
            "Waiting(\"its availableNodes is 2 of 3",
        ),
        ("{scale: {statusReplicas: 0/1}}", "Waiting"),
        ("{phase: Purple, address: here}", "Unknown"),
        (
            "{conditions: [{type: Degraded, status: 'False'}]}",
            "Unknown",
        ),
    ] {
        check("a.io/v1/Widget", &format!("status: {status}"), expected);
    }
    check("v1/ConfigMap", "data: {}", "Ready");
}

#[test]
fn a_paused_deployment_fails_only_if_it_has_pods_to_roll_out() {
    let paused = |status: &str| {
        format!("spec: {{paused: true}}, status: {{observedGeneration: 2, {status}}}")
    };
    check("apps/v1/Deployment", &paused(""), "Failed(\"it is paused");
    check(
        "apps/v1/Deployment",
        &paused("replicas: 1, availableReplicas: 1"),
        "Failed",
    );
    check(
        "apps/v1/Deployment",
        &paused("replicas: 1, updatedReplicas: 1"),
        "Waiting",
    );
    check(
        "apps/v1/Deployment",
        &paused("replicas: 1, updatedReplicas: 1, availableReplicas: 1"),
        "Ready",
    );
}

#[test]
fn a_container_that_crashed_must_outlive_its_last_run() {
    let ago = |seconds| {
        humantime::format_rfc3339_seconds(SystemTime::now() - Duration::from_secs(seconds))
            .to_string()
    };
    let running_for = |seconds| {
        let last = json!({"exitCode": 137, "reason": "OOMKilled", "startedAt": ago(120), "finishedAt": ago(100)});
        let container = json!({"name": "a", "state": {"running": {"startedAt": ago(seconds)}}, "lastState": {"terminated": last}});
        pod::verdict(
            &json!({"status": {"conditions": [{"type": "Ready", "status": "True"}], "containerStatuses": [container]}}),
        )
    };
    assert_eq!(
        running_for(15).reason(),
        Some("container a has restarted after it exited with code 137 (OOMKilled)")
    );
    assert_eq!(running_for(40), Readiness::Ready);
}

fn rule(ready: &str) -> anyhow::Result<ReadyRule> {
    let entry = ReadyWhen {
        kind: "Widget".into(),
        ready: ready.into(),
        failed: None,
    };
    Ok(ReadyRule::compile_all(&[entry])?.remove(0))
}

#[test]
fn an_expression_that_cannot_work_is_refused_by_its_field() {
    for source in [
        "",
        "self.status ==",
        "status.up",
        "1 + 1",
        "nothing(self)",
        "Widget{a: 1}",
        &"(".repeat(500),
        &"1 + ".repeat(400),
        &"a && b ? c : ".repeat(100),
    ] {
        let error = format!("{:#}", rule(source).unwrap_err());
        assert!(error.contains("`readyWhen[0].ready`"), "{error}");
    }
}

#[test]
fn no_expression_panics() {
    let pieces: Vec<&str> = "self . status ( ) [ ] { } ' \" ? : , ! - == && in has all a 1 1u 1.5 \
                             \\ é"
        .split(' ')
        .collect();
    let mut random = fastrand::Rng::with_seed(13);
    for _ in 0..400 {
        let source: String = (0..random.usize(1..7))
            .map(|_| pieces[random.usize(..pieces.len())])
            .collect();
        if let Err(error) = rule(&source) {
            assert!(format!("{error:#}").contains("readyWhen[0]"), "{source}");
        }
    }
}

#[test]
fn every_well_known_kind_compiles() {
    assert!(!ReadyRule::compile_all(&WELL_KNOWN).unwrap().is_empty());
}

#[test]
fn real_statuses_are_told_apart_with_and_without_the_kinds_own_rules() {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/../shared/data");

    let Ok(text) = std::fs::read_to_string(format!("{folder}/health/statuses.jsonl")) else {
        return harness::skipped("there is no `../shared/data/health`");
    };
    let samples: Vec<Value> = text
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect();
    let percent_right = |judge: fn(&Value) -> Readiness, is_healthy: bool| {
        let all: Vec<&Value> = samples
            .iter()
            .filter(|it| (it["verdict"] == "Healthy") == is_healthy)
            .collect();
        let mut right = 0;
        for sample in &all {
            let found = judge(&sample["object"]);
            if found.reason().is_none() == is_healthy {
                right += 1;
            } else {
                eprintln!("{}: {found:?}", sample["file"]);
            }
        }
        eprintln!("{right} of {}\n", all.len());
        100 * right / all.len()
    };
    let general = [false, true].map(|is_healthy| percent_right(without_kind_rules, is_healthy));
    let whole = [false, true].map(|is_healthy| percent_right(verdict, is_healthy));
    assert!(general[0] >= 85 && general[1] >= 93, "{general:?}");
    assert!(whole[0] >= 95 && whole[1] >= 97, "{whole:?}");
}

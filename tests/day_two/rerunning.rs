use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::*;

const POD: &str = "{restartPolicy: Never, containers: [{name: main, image: v1}]}";
const STUCK: &str =
    "containerStatuses: [{name: main, state: {waiting: {reason: ImagePullBackOff}}}]";

fn job() -> Value {
    let spec = format!("spec: {{template: {{spec: {POD}}}}}");
    annotated(object("batch/v1/Job", "migrate", &spec), "update", "rerun")
}

fn behind(site: &Site, group: &str, kind: &str, mode: &str) -> Value {
    let need = format!("{group}/namespaces/{}/{kind}/migrate", site.namespace);
    let metadata =
        format!("metadata: {{annotations: {{config.kubernetes.io/depends-on: {need}}}}}");
    changed(config_map("after", &format!("mode: {mode}")), &metadata)
}

/// Of the first object of this name that is not `old`.
fn next_uid(site: &Site, object: &str, old: &Value) -> Value {
    eventually_some("it is created anew", || {
        let uid = site.get(object)?["metadata"]["uid"].take();
        (uid != *old).then_some(uid)
    })
}

fn end_job(site: &Site, succeeds: bool) {
    let now = "2026-01-01T00:00:00Z";
    let holds = |kind: &str| json!({"type": kind, "status": "True"});
    let status = if succeeds {
        json!({"startTime": now, "completionTime": now, "conditions": [holds("SuccessCriteriaMet"), holds("Complete")]})
    } else {
        json!({"startTime": now, "conditions": [holds("FailureTarget"), holds("Failed")]})
    };
    site.set_status("job/migrate", status);
}

#[test]
fn a_job_runs_in_every_run_ahead_of_its_dependents_and_is_no_difference() {
    for fields in METHODS {
        let site = Site::new();
        let mut uid = Value::Null;
        for (mode, succeeds) in [("a", true), ("b", false), ("c", true)] {
            let before = site.get("configmap/after");
            let run = site.spawn(
                "upgrade",
                &[behind(&site, "batch", "Job", mode), job()],
                fields,
            );
            uid = next_uid(&site, "job/migrate", &uid);
            assert_eq!(site.get("configmap/after"), before);
            end_job(&site, succeeds);
            let outcome = run.wait();
            if succeeds {
                outcome.success();
                assert_eq!(site.live("configmap/after")["data"]["mode"], mode);
            } else {
                outcome.failure().prints("job.batch/migrate rerun");
                assert_eq!(site.get("configmap/after"), before);
                command(&site, &["status"], fields)
                    .exits_with(2)
                    .prints("failed");
            }
        }
        let mark = site.cluster.mark();
        let plan = command(&site, &["plan", "--exit-code"], fields).success();
        plan.prints(&format!(
            "rerun     job.batch/migrate in {}\nPlan:",
            site.namespace
        ));
        command(&site, &["status"], fields).success();
        site.mixin
            .run(
                &["status"],
                payload("install", &["{applySet: shop, status: true}"]),
            )
            .success();
        assert_eq!(mark.writes_in(&site.namespace), []);

        site.cluster
            .kubectl(&["-n", &site.namespace, "delete", "job/migrate"]);
        command(&site, &["plan", "--exit-code"], fields)
            .success()
            .prints("job.batch/migrate");
        command(&site, &["status"], fields).success();
    }
}

#[test]
fn a_job_that_still_runs_is_awaited() {
    let site = Site::new();
    site.run("install", &[job()], "").success();
    let old = next_uid(&site, "job/migrate", &Value::Null);
    command(&site, &["plan"], "").success();
    site.run("upgrade", &[job()], "timeout: 1, force: true")
        .failure()
        .logs("an earlier run has not ended");
    let mut run = site.spawn("upgrade", &[job()], "");
    run.wait_until_it_says("an earlier run has not ended");
    assert_eq!(site.live("job/migrate")["metadata"]["uid"], old);
    end_job(&site, true);
    run.wait().success();
    assert_ne!(site.live("job/migrate")["metadata"]["uid"], old);
}

#[test]
fn a_pod_that_cannot_start_makes_way_and_one_that_runs_is_not_ready() {
    let site = Site::new();
    let pod = annotated(
        object("v1/Pod", "migrate", &format!("spec: {POD}")),
        "update",
        "rerun",
    );
    site.run("install", std::slice::from_ref(&pod), "")
        .success();
    let old = next_uid(&site, "pod/migrate", &Value::Null);
    site.set_status("pod/migrate", yaml(STUCK));
    let mut run = site.spawn("upgrade", &[pod, behind(&site, "", "Pod", "a")], "");
    next_uid(&site, "pod/migrate", &old);
    site.set_status(
        "pod/migrate",
        yaml("{phase: Running, conditions: [{type: Ready, status: 'True'}]}"),
    );
    run.wait_until_it_says("it has not finished");
    site.set_status("pod/migrate", json!({"phase": "Succeeded"}));
    run.wait().success().prints("configmap/after created");
}

#[test]
fn a_lost_answer_does_not_run_a_job_twice() {
    let site = Site::new();
    let creations = Arc::new(AtomicUsize::new(0));
    let count = creations.clone();
    let proxy = FaultProxy::start(site.cluster, move |request| {
        let is_creation = request.method == "POST" && !request.target.contains("dryRun");
        if is_creation && request.target.contains("/jobs") {
            count.fetch_add(1, Ordering::SeqCst);
            return Fault::CutAfter;
        }
        Fault::Pass
    });
    let site = site.with(|mixin| mixin.kubeconfig(proxy.kubeconfig()));
    for runs in 1..=2 {
        site.run(
            "upgrade",
            &[job()],
            &format!("namespace: {}", site.namespace),
        )
        .success();
        assert_eq!(creations.load(Ordering::SeqCst), runs);
        end_job(&site, true);
    }
}

#[test]
fn a_job_whose_pod_cannot_start_does_not_hold_up_its_correction() {
    let site = Site::on(Cluster::with_workload_controllers());
    site.run("install", &[job()], "").success();
    let pod = eventually_some("the Job has a pod", || {
        site.cluster.list("pod", &site.namespace).pop()
    });
    let pod = format!("pod/{}", pod["metadata"]["name"].as_str().unwrap());
    site.set_status(&pod, yaml(STUCK));
    let mut corrected = job();
    corrected["spec"]["template"]["spec"]["containers"][0]["image"] = json!("v2");
    site.write(std::slice::from_ref(&corrected));
    command(&site, &["plan"], "")
        .success()
        .prints(r#"image: "v1" -> "v2""#);
    site.run("upgrade", &[corrected], "")
        .success()
        .prints("job.batch/migrate rerun");
    eventually("the old pod goes with its Job", || !site.is_present(&pod));
}

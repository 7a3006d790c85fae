//! `status`, as a command and as a step.

use serde_json::{Value, json};

use crate::support::*;

const SET: &str = "manifests: [app.yaml], applySet: shop";

fn status(mixin: &Mixin, fields: &str, options: &[&str]) -> Outcome {
    let arguments = [&["status"], options].concat();
    mixin.run(&arguments, payload("install", &[&format!("{{{fields}}}")]))
}

/// Each object as `Kind/name health drift`.
#[track_caller]
fn verdicts(mixin: &Mixin, fields: &str, exit_code: i32) -> Vec<String> {
    let outcome = status(mixin, fields, &["-o", "json"]).exits_with(exit_code);
    let line = |one: &Value| {
        let [kind, name, health, drift] =
            ["kind", "name", "health", "drift"].map(|key| one[key].as_str().unwrap());
        format!("{kind}/{name} {health} {drift}")
    };
    let report = outcome.json();
    let mut lines = Vec::from_iter(report["objects"].as_array().unwrap().iter().map(line));
    lines.sort();
    lines
}

fn make_ready(site: &Site, name: &str) {
    let object = format!("deployment/{name}");
    let generation = site.live(&object)["metadata"]["generation"].take();
    let counts = json!({
        "observedGeneration": generation, "replicas": 1, "updatedReplicas": 1, "readyReplicas": 1, "availableReplicas": 1,
    });
    site.set_status(&object, counts);
}

#[test]
fn it_tells_missing_unready_changed_and_extra_objects_and_writes_nothing() {
    let site = Site::new();
    let objects = [config_map("settings", "mode: a"), deployment("web", "v1")];
    site.write(&objects);
    assert_eq!(
        verdicts(&site.mixin, SET, 2),
        [
            "ConfigMap/settings missing missing",
            "Deployment/web missing missing"
        ]
    );
    site.run("install", &objects, "applySet: shop").success();
    assert_eq!(
        verdicts(&site.mixin, SET, 2),
        [
            "ConfigMap/settings ready none",
            "Deployment/web waiting none"
        ]
    );
    make_ready(&site, "web");
    status(&site.mixin, SET, &[])
        .success()
        .prints("ready    1/1 ready\n")
        .prints("2 objects: 2 ready; no drift");

    site.patch("configmap/settings", json!({"data": {"mode": "b"}}));
    site.write(&[objects[0].clone(), config_map("new", "")]);
    let mark = site.cluster.mark();
    assert_eq!(
        verdicts(&site.mixin, SET, 2),
        [
            "ConfigMap/new missing missing",
            "ConfigMap/settings ready changed",
            "Deployment/web ready extra"
        ]
    );
    status(&site.mixin, SET, &[])
        .exits_with(2)
        .prints("data.mode")
        .prints("3 objects: 2 ready, 1 missing; 1 drifted, 1 to prune");
    assert_eq!(mark.writes_in(&site.namespace), []);
}

#[test]
fn a_step_fails_on_what_is_not_ready_but_not_on_drift() {
    let site = Site::new();
    let objects = [config_map("settings", "mode: a"), deployment("web", "v1")];
    site.run("install", &objects, "").success();
    site.patch("configmap/settings", json!({"data": {"mode": "b"}}));
    let fields = "status: true, outputs: [{name: mode, resourceType: cm, resourceName: settings, jsonPath: '{.data.mode}'}]";
    site.run("status", &objects, fields)
        .failure()
        .logs("deployment.apps/web");
    make_ready(&site, "web");
    site.run("status", &objects, fields)
        .success()
        .prints("1 drifted");
    assert_eq!(site.mixin.output("mode"), "b");
    assert_eq!(site.live("configmap/settings")["data"]["mode"], "b");
    site.run("uninstall", &objects, "status: true").success();
    assert!(site.is_present("configmap/settings"));
}

#[test]
fn a_set_alone_is_held_against_what_was_last_applied() {
    let site = Site::new();
    assert_eq!(
        verdicts(&site.mixin, "applySet: shop", 2),
        ["Secret/shop missing missing"]
    );
    let secret = object("v1/Secret", "key", "stringData: {password: first-secret}");
    let objects = [config_map("settings", "mode: a"), secret];
    site.run("install", &objects, "applySet: shop").success();
    status(&site.mixin, "applySet: shop", &[]).success();

    site.patch(
        "secret/key",
        json!({"stringData": {"password": "other-secret"}}),
    );
    let cluster = site.cluster;
    cluster.kubectl(&["delete", "configmap/settings", "-n", &site.namespace]);
    assert_eq!(
        verdicts(&site.mixin, "applySet: shop", 2),
        ["ConfigMap/* missing missing", "Secret/key ready changed"]
    );
    for options in [&[][..], &["-o", "json"]] {
        let outcome = status(&site.mixin, "applySet: shop", options).prints("data.password");
        for value in ["first-secret", "other-secret", "Zmlyc3Qt", "b3RoZXIt"] {
            outcome.never_says(value);
        }
    }
    // Neither a plan nor a run of such a step may take it for an empty set.
    let step = "{applySet: shop, status: true}";
    let plan = site.mixin.run(&["plan"], payload("upgrade", &[step]));
    plan.success().never_says("to delete");
    site.mixin.step("upgrade", step).failure();
    assert!(site.is_present("secret/key"));
}

#[test]
fn an_account_that_may_only_read_gets_the_same_answers() {
    let site = Site::new();
    let mut web = deployment("web", "v1");
    web["spec"]["template"]["spec"]["containers"][0]["resources"] = json!({"limits": {"cpu": 0.5}});
    let secret = object("v1/Secret", "key", "stringData: {password: first-secret}");
    let objects = [config_map("settings", "mode: '1.10'"), secret, web];
    let rules = "[{apiGroups: ['*'], resources: ['*'], verbs: [get, list]}]";
    let reader =
        Mixin::offline().kubeconfig(site.cluster.account_kubeconfig(&site.namespace, rules));
    for method in ["serverSide: false", "serverSide: true"] {
        let fields = format!(
            "manifests: [{:?}], applySet: shop, {method}",
            site.mixin.path("app.yaml")
        );
        site.write(&objects);
        site.mixin
            .step("install", format!("{{{fields}}}"))
            .success();
        make_ready(&site, "web");
        status(&reader, &fields, &[]).success().prints("no drift");
        site.patch("configmap/settings", json!({"data": {"mode": "1.1"}}));
        status(&reader, &fields, &[])
            .exits_with(2)
            .prints("data.mode")
            .prints("1 drifted");
    }
}

#[test]
fn an_unserved_kind_is_missing_a_silent_status_unknown_and_a_wait_is_judged_once() {
    let (site, widgets) = (Site::new(), Widgets::new());
    let one = [widgets.one("first", "")];
    site.write(&one);
    let fields = "manifests: [app.yaml]";
    assert_eq!(
        verdicts(&site.mixin, fields, 2),
        ["Widget/first missing missing"]
    );
    site.run("install", &[widgets.crd()], "").success();
    site.run("install", &one, "").success();
    let name = widgets.named("first");
    site.set_status(&name, json!({"colour": "blue"}));
    assert_eq!(
        verdicts(&site.mixin, fields, 0),
        ["Widget/first unknown none"]
    );
    let wait = |colour: &str| {
        format!("waitFor: [{{resource: {name}, jsonPath: '{{.status.colour}}', value: {colour}}}]")
    };
    assert_eq!(
        verdicts(&site.mixin, &wait("red"), 2),
        ["Widget/first waiting none"]
    );
    assert_eq!(
        verdicts(&site.mixin, &format!("{fields}, {}", wait("blue")), 0),
        ["Widget/first ready none"]
    );
}

#[test]
fn a_bundle_is_checked_by_its_status_action_else_by_install_and_nothing_runs() {
    let site = Site::new();
    site.write(&[config_map("settings", "mode: a")]);
    let head =
        "name: shop\nmixins: [kubernetes]\ninstall: [{kubernetes: {manifests: [app.yaml]}}]\n";
    site.mixin.write("porter.yaml", head);
    let run = || site.mixin.run(&["status", "-f", "porter.yaml"], "");
    run().exits_with(2).prints("configmap/settings");
    let own = "status: [{kubernetes: {applySet: other, status: true}}]\n";
    site.mixin.write("porter.yaml", format!("{head}{own}"));
    run().exits_with(2).prints("the set has no record");
    assert!(site.get("configmap/settings").is_none());
}

#[test]
fn a_cluster_that_cannot_be_reached_is_an_error() {
    let mixin = Mixin::offline();
    mixin.write("app.yaml", config_map("settings", "").to_string());
    status(&mixin, "manifests: [app.yaml]", &[]).exits_with(1);
    mixin
        .step("status", "{status: true, export: {path: out}}")
        .failure()
        .logs("`status`");
}

#[test]
fn a_step_that_needs_what_is_missing_is_passed_over_but_a_mistake_in_it_is_an_error() {
    let site = Site::new();
    site.write(&[config_map("settings", "mode: a")]);
    let after = |second: &str| {
        site.mixin.run(
            &["status"],
            payload("install", &["manifests: [app.yaml]", second]),
        )
    };
    after("{manifests: [app.yaml], kubeConfig: not-yet-written}")
        .exits_with(2)
        .logs("this step cannot be checked");
    after("manifests: [misspelt.yaml]")
        .exits_with(1)
        .logs("misspelt.yaml");
}

#[test]
fn checking_nothing_is_no_success() {
    let site = Site::new();
    site.write(&[config_map("settings", "mode: a")]);
    let bundle = "name: shop\nmixins: [kubernetes, exec]\ninstall: [{kubernetes: {manifests: [app.yaml]}}]\n\
                  status: [{exec: {command: 'true'}}]";
    site.mixin.write("porter.yaml", bundle);
    site.mixin
        .run(&["status", "-f", "porter.yaml"], "")
        .exits_with(2);
    site.mixin
        .run(&["status", "-f", "porter.yaml", "--action", "status"], "")
        .exits_with(1)
        .logs("nothing to check");
    site.mixin
        .step("dry-run", "{applySet: shop, status: true}")
        .success()
        .logs("passes over `status`");
}

#[test]
fn an_output_of_an_absent_object_is_missing_and_fails_a_step() {
    let site = Site::new();
    let objects = [config_map("settings", "mode: a")];
    site.run("install", &objects, "").success();
    let output = "outputs: [{name: key, resourceType: secret, resourceName: absent, jsonPath: '{.data.key}'}]";
    assert_eq!(
        verdicts(&site.mixin, output, 2),
        ["Secret/absent missing none"]
    );
    site.run("status", &objects, &format!("status: true, {output}"))
        .failure()
        .logs("absent");
    assert_eq!(site.mixin.try_output("key"), None);
}

#[test]
fn an_adopted_member_still_counts_and_a_job_may_go_by_its_ttl() {
    let site = Site::new();
    let pod = "{restartPolicy: Never, containers: [{name: a, image: a}]}";
    let job = object(
        "batch/v1/Job",
        "once",
        &format!("spec: {{ttlSecondsAfterFinished: 0, template: {{spec: {pod}}}}}"),
    );
    let objects = [
        config_map("owner", "a: b"),
        config_map("settings", "mode: a"),
        job,
    ];
    site.run("install", &objects, "applySet: shop").success();
    site.cluster
        .kubectl(&["delete", "job/once", "-n", &site.namespace]);
    status(&site.mixin, SET, &[]).success().prints("1 unknown");
    status(&site.mixin, "applySet: shop", &[]).success();

    let uid = site.live("configmap/owner")["metadata"]["uid"].take();
    let owner = json!({"apiVersion": "v1", "kind": "ConfigMap", "name": "owner", "uid": uid, "controller": true});
    site.patch(
        "configmap/settings",
        json!({"metadata": {"ownerReferences": [owner]}, "data": {"mode": "b"}}),
    );
    status(&site.mixin, "applySet: shop", &[])
        .exits_with(2)
        .prints("1 drifted");
}

#[test]
fn a_later_step_overrides_an_object_and_has_its_secret_masked_in_earlier_ones() {
    let site = Site::new();
    let secret = object("v1/Secret", "key", "stringData: {password: later-Lt88}");
    site.write(&[
        config_map("settings", "mode: a"),
        config_map("link", "url: 'pg://u:later-Lt88@one'"),
    ]);
    site.mixin.write(
        "more.yaml",
        format!("{secret}\n---\n{}", config_map("settings", "mode: b")),
    );
    let steps = payload(
        "install",
        &["manifests: [app.yaml]", "manifests: [more.yaml]"],
    );
    site.mixin.run(&["install"], &steps).success();
    site.mixin
        .run(&["status"], &steps)
        .success()
        .prints("All steps: 3 objects: 3 ready; no drift");
    site.patch(
        "configmap/link",
        json!({"data": {"url": "pg://u:later-Lt88@two"}}),
    );
    site.mixin
        .run(&["status"], &steps)
        .exits_with(2)
        .prints("data.url")
        .never_says("Lt88");
}

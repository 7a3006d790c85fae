//! Objects end up as `kubectl apply` leaves them, and kubectl's traps are not ours.

mod failures;
mod replacing;

use crate::support::*;
use serde_json::{Value, json};

/// Objects in spellings that the server changes, at a revision from 0 on.
pub fn awkward(widgets: &Widgets, revision: usize) -> Vec<Value> {
    let pick = |choices: &[&'static str]| choices[revision % choices.len()];
    let container = pick(&[
        "{name: main, image: a, env: [{name: A, value: ''}, {name: B, value: b}], resources: {limits: {cpu: 0.5, memory: 1024Mi}}, tty: false}",
        "{name: main, image: a, env: [{name: B, value: b}], ports: [{containerPort: 80}]}, {name: side, image: b}",
        "{name: main, image: c, args: ['<a&b>', \"\\u2028\"], env: [{name: N, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}]}",
    ]);
    let strategy = pick(&[
        "replicas: 2",
        "strategy: {type: RollingUpdate, rollingUpdate: {maxSurge: 2}}",
        "strategy: {type: RollingUpdate}",
    ]);
    let mut web = changed(
        deployment("web", "a"),
        &format!(
            "spec: {{{strategy}, template: {{spec: {{containers: [{container}]}}}}}}, status: {{}}"
        ),
    );
    web["metadata"]["creationTimestamp"] = Value::Null;
    web["spec"]["template"]["metadata"]["creationTimestamp"] = Value::Null;
    let mut settings = object(
        "v1/ConfigMap",
        "settings",
        pick(&[
            "data: {a: '1', b: é}, metadata: {labels: {x: z}}",
            "data: {b: '2'}",
            "data: {}",
        ]),
    );
    settings["binaryData"] = Value::Null;
    vec![
        web,
        settings,
        object(
            "v1/Secret",
            "db",
            pick(&[
                "stringData: {a: b}, data: {c: ZA==}",
                "stringData: {a: e, c: f}",
                "data: {a: Zw==}, stringData: {a: h}",
            ]),
        ),
        object(
            "v1/Service",
            "web",
            pick(&[
                "spec: {clusterIP: None, ports: [{port: 80, name: a}]}",
                "spec: {clusterIP: None, ports: [{port: 81, name: b}]}",
            ]),
        ),
        object(
            "rbac.authorization.k8s.io/v1/Role",
            "system:reader",
            pick(&[
                "rules: [{apiGroups: [''], resources: [pods], resourceNames: [a], verbs: [get]}]",
                "rules: [{apiGroups: [''], resources: [pods], verbs: [get]}]",
            ]),
        ),
        object(
            "policy/v1/PodDisruptionBudget",
            "web",
            pick(&[
                "spec: {minAvailable: 1, selector: {matchLabels: {a: b, c: d}}}",
                "spec: {maxUnavailable: 50%, selector: {matchLabels: {a: e}}}",
            ]),
        ),
        widgets.one(
            "a",
            pick(&[
                "spec: {size: 1, deep: {a: b, c: d}, list: [1, 2]}",
                "spec: {size: 1.5, deep: {a: e}, list: [1, 2]}",
                "spec: {list: [3]}",
            ]),
        ),
    ]
}

fn names(objects: &[Value]) -> Vec<String> {
    let name = |object: &Value| {
        let group = object["apiVersion"]
            .as_str()
            .unwrap()
            .split_once('/')
            .map_or(String::new(), |(group, _)| format!(".{group}"));
        format!(
            "{}{group}/{}",
            object["kind"].as_str().unwrap(),
            object["metadata"]["name"].as_str().unwrap()
        )
    };
    objects.iter().map(name).collect()
}

fn kubectl_apply(site: &Site, objects: &[Value], flags: &[&str]) {
    site.write(objects);
    let file = site.mixin.path("app.yaml");
    site.cluster.kubectl(
        &[
            &["apply", "-n", &site.namespace, "-f", file.to_str().unwrap()],
            flags,
        ]
        .concat(),
    );
}

fn with_widgets() -> (Site, Widgets) {
    let (site, widgets) = (Site::new(), Widgets::new());
    site.run("install", &[widgets.crd()], "").success();
    (site, widgets)
}

#[test]
fn objects_end_as_kubectl_leaves_them_through_every_change_and_drift() {
    let ((ours, widgets), theirs) = (with_widgets(), Site::new());
    let drift = |site: &Site| {
        site.patch(
            "deployment/web",
            json!({"spec": {"replicas": 7}, "metadata": {"labels": {"by": "hand"}}}),
        );
        site.patch(
            "configmap/settings",
            json!({"data": {"b": null, "extra": "kept"}}),
        );
        site.patch("secret/db", json!({"data": {"a": "eA=="}}));
        let rule = json!({"apiGroups": [""], "resources": ["pods"], "resourceNames": ["a", "z"], "verbs": ["get"]});
        site.patch("role/system:reader", json!({"rules": [rule]}));
        site.patch(
            &widgets.named("a"),
            json!({"spec": {"list": [9], "size": 9}}),
        );
    };
    for (revision, has_drifted) in [
        (0, false),
        (0, true),
        (1, false),
        (1, true),
        (2, false),
        (3, true),
        (4, false),
    ] {
        let objects = awkward(&widgets, revision);
        if has_drifted {
            [&ours, &theirs].into_iter().for_each(drift);
        }
        ours.run("upgrade", &objects, "").success();
        kubectl_apply(&theirs, &objects, &[]);
        if revision == 2 {
            // A listed difference: kubectl leaves a key that `stringData` drops.
            theirs.patch("secret/db", json!({"data": {"c": null}}));
        }
        for name in names(&objects) {
            assert_eq!(
                comparable(&ours.live(&name)),
                comparable(&theirs.live(&name)),
                "{name} at revision {revision}"
            );
        }
    }
}

#[test]
fn an_unchanged_step_writes_nothing_in_either_mode() {
    for mode in ["", "serverSide: true", "applySet: shop"] {
        let (site, widgets) = with_widgets();
        for revision in 0..3 {
            site.run("upgrade", &awkward(&widgets, revision), mode)
                .success();
            let mark = site.cluster.mark();
            site.run("upgrade", &awkward(&widgets, revision), mode)
                .success()
                .prints("7 objects: 7 unchanged");
            assert_eq!(
                mark.writes_in(&site.namespace),
                [],
                "revision {revision} with `{mode}`"
            );
        }
    }
}

#[test]
fn server_side_apply_ends_as_kubectls_does() {
    let ((ours, widgets), theirs) = (with_widgets(), Site::new());
    for revision in 0..4 {
        let objects = awkward(&widgets, revision);
        ours.run("upgrade", &objects, "serverSide: true").success();
        kubectl_apply(&theirs, &objects, &["--server-side", "--force-conflicts"]);
        // Unlike kubectl, we remove a key that `stringData` drops.
        for name in names(&objects)
            .into_iter()
            .filter(|name| name != "Secret/db")
        {
            assert_eq!(
                comparable(&ours.live(&name)),
                comparable(&theirs.live(&name)),
                "{name} at revision {revision}"
            );
        }
    }
}

#[test]
fn server_side_takes_over_from_client_side_and_gives_back() {
    let site = Site::new();
    let data = || site.live("configmap/a")["data"].clone();
    kubectl_apply(&site, &[config_map("a", "a: '1', b: '2', c: '3'")], &[]);
    site.patch("configmap/a", json!({"data": {"foreign": "kept"}}));
    let plan = site
        .plan(
            "upgrade",
            &[config_map("a", "a: '1', b: '4'")],
            "serverSide: true",
        )
        .success()
        .json();
    site.run(
        "upgrade",
        &[config_map("a", "a: '1', b: '4'")],
        "serverSide: true",
    )
    .success();
    assert_eq!(data(), json!({"a": "1", "b": "4", "foreign": "kept"}));
    assert_eq!(plan["changes"][0]["object"]["data"], data());
    kubectl_apply(&site, &[config_map("a", "a: '1'")], &[]);
    assert_eq!(data(), json!({"a": "1", "foreign": "kept"}));
}

#[test]
fn an_object_too_large_for_the_annotation_goes_server_side() {
    let site = Site::new();
    let sized = |bytes: usize, key: &str| config_map("a", &format!("{key}: {}", "x".repeat(bytes)));
    for (bytes, key) in [
        (10, "small"),
        (270_000, "large"),
        (10, "shrunk"),
        (10, "again"),
        (280_000, "larger"),
    ] {
        site.run("upgrade", &[sized(bytes, key)], "").success();
        assert_eq!(site.live("configmap/a")["data"], sized(bytes, key)["data"]);
    }
    site.run("upgrade", &[sized(280_000, "larger")], "")
        .success()
        .prints("unchanged");
}

#[test]
fn record_notes_the_command_that_the_go_mixin_would_run() {
    let (ours, theirs) = (Site::new(), Site::new());
    ours.run(
        "install",
        &[config_map("a", "")],
        &format!("record: true, namespace: {}", ours.namespace),
    )
    .success();
    theirs.write(&[config_map("a", "")]);
    let mut kubectl = theirs
        .mixin
        .command(theirs.mixin.folder("bin").join("kubectl"));
    Running::start(
        kubectl.args([
            "apply",
            "-f",
            "app.yaml",
            "-n",
            &theirs.namespace,
            "--record=true",
            "--wait",
        ]),
        "",
    )
    .wait()
    .success();
    assert_eq!(
        comparable(&ours.live("configmap/a")),
        comparable(&theirs.live("configmap/a"))
    );
}

#[test]
fn uninstall_can_be_repeated_also_when_the_kind_is_gone() {
    let (site, widgets) = (Site::new(), Widgets::new());
    let objects = [widgets.crd(), widgets.one("a", ""), config_map("a", "")];
    site.run("install", &objects, "").success();
    site.run("uninstall", &objects, "")
        .success()
        .prints("3 objects: 3 deleted");
    site.run("uninstall", &objects, "")
        .success()
        .prints("nothing to change");
    site.run("uninstall", &[], "").success();
    site.mixin
        .step("uninstall", "manifests: [absent.yaml]")
        .failure()
        .logs("absent.yaml");
}

#[test]
fn an_object_is_deleted_although_its_manifests_version_is_no_longer_served() {
    let site = Site::new();
    site.run(
        "install",
        &[
            object("policy/v1/PodDisruptionBudget", "a", ""),
            deployment("a", "a"),
        ],
        "",
    )
    .success();
    let old = [
        object("policy/v1beta1/PodDisruptionBudget", "a", ""),
        object("extensions/v1beta1/Deployment", "a", ""),
    ];
    site.run("uninstall", &old, "")
        .success()
        .prints("2 deleted");
}

#[test]
fn a_selector_limits_what_is_applied_and_deleted() {
    let site = Site::new();
    let objects = [
        changed(config_map("in", ""), "metadata: {labels: {tier: web}}"),
        config_map("out", ""),
    ];
    site.run("install", &objects, "selector: 'tier in (web)'")
        .success()
        .prints("1 object: 1 created");
    site.run("install", &objects, "").success();
    site.run("uninstall", &objects, "selector: tier=none")
        .success();
    site.run("uninstall", &objects, "selector: tier=web")
        .success();
    assert!(site.get("configmap/in").is_none() && site.get("configmap/out").is_some());
}

#[test]
fn what_is_left_out_or_passed_over_is_pointed_out() {
    let site = Site::new();
    site.write(&[yaml(
        "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {EMPTY: null}}",
    )]);
    site.mixin
        .step("install", "manifests: [app.yaml]")
        .success()
        .logs("the key `EMPTY` has no value");
    site.run("uninstall", &[object("app/v1/Deployment", "a", "")], "")
        .success()
        .logs("has no kind `Deployment` (app/v1)");
}

#[test]
fn a_status_that_is_no_subresource_is_repaired_like_any_field() {
    let (site, widgets) = (Site::new(), Widgets::new());
    let mut objects = [widgets.crd(), widgets.one("a", "status: {mode: a}")];
    objects[0]["spec"]["versions"][0]["subresources"] = json!({});
    site.run("install", &objects, "").success();
    site.patch(&widgets.named("a"), json!({"status": {"mode": "b"}}));
    site.run("upgrade", &objects, "")
        .success()
        .prints("/a configured");
    assert_eq!(site.live(&widgets.named("a"))["status"]["mode"], "a");
}

#[test]
fn a_new_image_or_value_ends_as_with_kubectl_and_starts_none() {
    let (ours, theirs) = (Site::new(), Site::new());
    let web = |image: &str, value: &str| {
        let ports = "[{containerPort: 53}, {containerPort: 53, protocol: UDP}]";
        let container = format!(
            "{{name: main, image: '{image}', env: [{{name: A, value: {value}}}], ports: {ports}}}"
        );
        [changed(
            deployment("web", "a"),
            &format!("spec: {{template: {{spec: {{containers: [{container}]}}}}}}"),
        )]
    };
    let ours = ours.with(|mixin| mixin.env("PORTER_DEBUG", "true"));
    for objects in [web("a:latest", "one"), web("a:1", "one"), web("a:2", "two")] {
        ours.run("upgrade", &objects, "")
            .success()
            .never_says("kubectl apply");
        kubectl_apply(&theirs, &objects, &[]);
        assert_eq!(
            comparable(&ours.live("deployment/web")),
            comparable(&theirs.live("deployment/web"))
        );
    }
}

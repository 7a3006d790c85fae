//! Plans and dry runs: they write nothing, and they are true.

mod agreeing;
mod planned;
mod reading;

use crate::applying::awkward;
use crate::support::*;
use serde_json::{Value, json};
use std::collections::BTreeMap;

fn by_name(report: &Value) -> BTreeMap<String, &Value> {
    let name = |change: &Value| {
        format!(
            "{}/{}",
            change["kind"].as_str().unwrap(),
            change["name"].as_str().unwrap()
        )
    };
    report["changes"]
        .as_array()
        .unwrap()
        .iter()
        .map(|change| (name(change), change))
        .collect()
}

const SIZED: &str = "{type: object, properties: {size: {type: integer, default: 3, maximum: 9}}}";

#[test]
fn a_plan_writes_nothing_comes_true_and_leaves_nothing_to_plan() {
    let mut random = fastrand::Rng::with_seed(11);
    for modes in [
        ["", ""],
        ["serverSide: true,", "serverSide: true,"],
        ["", "serverSide: true,"],
    ] {
        let (site, widgets) = (Site::new(), Widgets::new());
        site.run("install", &[widgets.crd()], "").success();
        for round in 0..6 {
            let mut objects: Vec<Value> = (0..7)
                .map(|index| awkward(&widgets, random.usize(..3))[index].clone())
                .collect();
            objects.retain(|_| random.u8(..5) > 0);
            objects.push(config_map("fixed", &format!("a: '{}'", random.u8(..2))));
            objects.push(changed(
                config_map("frozen", &format!("a: '{}'", random.u8(..2))),
                "immutable: true",
            ));
            if round > 0 && random.bool() {
                site.patch("configmap/fixed", json!({"data": {"a": "drifted"}}));
            }
            let action = if round == 5 { "uninstall" } else { "upgrade" };
            let fields = format!(
                "{} applySet: shop, force: true, outputs: [{{name: done, report: changes}}]",
                modes[round / 3]
            );

            let mark = site.cluster.mark();
            let plan = site.plan(action, &objects, &fields).success().json();
            assert_eq!(mark.writes_in(&site.namespace), []);
            site.run(action, &objects, &fields).success();
            let done: Value = serde_json::from_str(&site.mixin.output("done")).unwrap();
            let (plan, done) = (by_name(&plan), by_name(&done));
            assert_eq!(
                plan.keys().collect::<Vec<_>>(),
                done.keys().collect::<Vec<_>>()
            );
            for (name, planned) in plan {
                let context = format!("{name} in round {round} of {modes:?}");
                assert_eq!(
                    (&planned["action"], &planned["diff"]),
                    (&done[&name]["action"], &done[&name]["diff"]),
                    "{context}"
                );
                if planned["action"] != "delete" {
                    assert_eq!(
                        comparable(&planned["object"]),
                        comparable(&done[&name]["object"]),
                        "{context}"
                    );
                }
            }
            let again = site.plan(action, &objects, &fields).success().json();
            assert!(
                by_name(&again)
                    .values()
                    .all(|change| change["action"] == "unchanged"),
                "{again}"
            );
        }
    }
}

#[test]
fn the_text_shows_fields_and_the_exit_code_shows_change() {
    let site = Site::new();
    site.run("install", &[deployment("web", "a")], "").success();
    let plan = || {
        site.mixin.run(
            &["plan", "--exit-code"],
            payload("upgrade", &["manifests: [app.yaml]"]),
        )
    };
    plan().exits_with(0).prints("Plan: 1 object: 1 unchanged");
    site.write(&[deployment("web", "b"), config_map("new", "")]);
    let expected = format!(
        "create    configmap/new in {0}\nupdate    deployment.apps/web in {0}\n            \
         ~ spec.template.spec.containers[main].image: \"a\" -> \"b\"\nPlan: 2 objects: 1 to create, 1 to update\n",
        site.namespace
    );
    assert_eq!(plan().exits_with(2).stdout, expected);
}

#[test]
fn a_plan_that_reached_no_cluster_never_claims_that_nothing_would_change() {
    let plan = Mixin::offline().run(
        &["plan", "--exit-code"],
        payload("uninstall", &["applySet: shop"]),
    );
    assert_eq!(
        plan.exits_with(2).stdout,
        "Plan: not known without the cluster\n"
    );
}

#[test]
fn a_dry_run_action_is_a_dry_run_unless_it_says_otherwise_and_waits_for_nothing() {
    let site = Site::new();
    let objects = [deployment("web", "a")];
    for (action, fields) in [
        ("dry-run", ""),
        ("io.cnab.dry-run", ""),
        ("install", "dryRun: 'true',"),
    ] {
        site.run(
            action,
            &objects,
            &format!("{fields} waitFor: ready, timeout: 0"),
        )
        .success()
        .prints("1 to create");
        assert!(site.get("deployment/web").is_none());
    }
    site.run("dry-run", &objects, "dryRun: false")
        .success()
        .prints("1 created");
}

#[test]
fn every_rejection_is_reported_and_fails_the_plan() {
    let site = Site::new();
    let judge = Server::webhook(|request| {
        if request["name"] == "banned" {
            Err("not here".into())
        } else {
            Ok(())
        }
    });
    site.run(
        "install",
        &[
            site.webhook(&judge, "", &["configmaps"]),
            config_map("fine", ""),
        ],
        "",
    )
    .success();
    let objects = [
        config_map("banned", ""),
        config_map("fine", ""),
        changed(deployment("web", "a"), "spec: {replicas: -1}"),
    ];
    site.plan("upgrade", &objects, "")
        .exits_with(1)
        .logs("2 objects would be rejected")
        .logs("not here")
        .logs("app.yaml:6");
}

#[test]
fn secret_values_are_masked_but_a_changed_key_shows() {
    let site = Site::new();
    let secret = |name, data: &str| object("v1/Secret", name, &format!("stringData: {{{data}}}"));
    site.run(
        "install",
        &[secret("db", "same: hunter2-a, changed: hunter2-b")],
        "",
    )
    .success();
    let objects = [
        secret(
            "db",
            "same: hunter2-a, changed: hunter2-c, added: hunter2-d",
        ),
        secret("new", "a: hunter2-e"),
    ];
    let plan = site.plan("upgrade", &objects, "").success().json();
    assert_eq!(
        plan["changes"][0]["diff"],
        "+ data.added: \"***\"\n~ data.changed: \"*** (before)\" -> \"*** (after)\""
    );
    for (action, fields) in [
        ("upgrade", ""),
        ("upgrade", "serverSide: true"),
        ("uninstall", ""),
        ("upgrade", "kubeConfig: absent"),
    ] {
        site.plan(action, &objects, fields)
            .success()
            .never_says("hunter2")
            .never_says("aHVudGVy");
    }
    site.plan(
        "install",
        &[object("v1/Secret", "typo", "stringdata: {a: hunter2}")],
        "kubeConfig: absent",
    )
    .success()
    .never_says("hunter2");
}

#[test]
fn outputs_are_live_else_planned_else_empty() {
    let site = Site::new();
    site.run("install", &[config_map("old", "k: live")], "")
        .success();
    let output = |name: &str| {
        format!(
            "{{name: {name}, resourceType: cm, resourceName: {name}, jsonPath: '{{.data.k}}', wait: true}}"
        )
    };
    let (objects, outputs) = (
        [
            config_map("old", "k: next"),
            config_map("new", "k: planned"),
        ],
        ["old", "new", "none"].map(output).join(", "),
    );
    site.run("dry-run", &objects, &format!("outputs: [{outputs}]"))
        .success();
    assert_eq!(
        ["old", "new", "none"].map(|name| site.mixin.output(name)),
        ["live", "planned", ""]
    );

    let bundle = site.mixin.path("bundle.json");
    let site = site.with(|mixin| mixin.env("KUBERNETES_MIXIN_BUNDLE_JSON", bundle));
    let declaring = |declared: Value| {
        site.mixin.write(
            "bundle.json",
            json!({"outputs": {"none": declared, "new": {}}}).to_string(),
        );
        site.run("dry-run", &objects, &format!("outputs: [{outputs}]"))
    };
    declaring(json!({"applyTo": ["install"]})).success();
    std::fs::remove_file(site.mixin.folder("outputs").join("none")).unwrap();
    declaring(json!({})).failure().logs("`applyTo`");
    assert_eq!(site.mixin.try_output("none"), None);
}

#[test]
fn with_no_cluster_a_plan_says_first_that_it_is_an_approximation() {
    let widgets = Widgets::new();
    for mixin in [Mixin::offline(), Mixin::offline().without_kubectl()] {
        mixin.write("crd.yaml", widgets.crd_with("Cluster", SIZED).to_string());
        mixin.write(
            "app.yaml",
            format!(
                "{}\n---\n{}",
                widgets.one("a", "spec: {}"),
                config_map("a", "")
            ),
        );
        let outcome = mixin
            .run(
                &["plan", "-o", "json"],
                payload(
                    "install",
                    &["manifests: [crd.yaml]", "manifests: [app.yaml]"],
                ),
            )
            .success();
        let plan = outcome.json();
        assert!(
            outcome
                .stderr
                .lines()
                .nth(1)
                .unwrap()
                .starts_with("warning: no cluster was reached, so this plan is an approximation: ")
        );
        assert_eq!(
            (
                &plan["approximate"],
                &by_name(&plan)["ConfigMap/a"]["namespace"]
            ),
            (&json!(true), &json!("default"))
        );
        assert_eq!(
            by_name(&plan)["Widget/a"]["object"]["spec"],
            json!({"size": 3})
        );
        mixin
            .run(&["plan"], payload("uninstall", &["manifests: [app.yaml]"]))
            .success()
            .prints("2 to delete");
    }
}

#[test]
fn render_contacts_no_cluster_and_writes_what_kubectl_reads_back() {
    let (site, widgets) = (Site::new(), Widgets::new());
    let proxy = FaultProxy::start(site.cluster, |_| Fault::Pass);
    let site = site.with(|mixin| mixin.kubeconfig(proxy.kubeconfig()));
    site.write(
        &[
            awkward(&widgets, 0),
            vec![config_map("odd", "'on': 'yes', mode: '0644', big: '1_000'")],
        ]
        .concat(),
    );
    let render = |arguments: &[&str]| {
        site.mixin
            .run(
                &[&["render"], arguments].concat(),
                payload("install", &["{manifests: [app.yaml], namespace: shop}"]),
            )
            .success()
    };
    let expected = render(&["-o", "json"])
        .logs("1 Secret with the values in the clear")
        .json()["items"]
        .clone();
    site.mixin.write_bytes("all.yaml", render(&[]).stdout);
    render(&["--to", "out"]).logs("wrote 8 files");
    assert!(proxy.requests().is_empty());
    for path in ["all.yaml", "out"] {
        let file = site.mixin.path(path);
        let read = site.cluster.kubectl(&[
            "patch",
            "--local",
            "--type=merge",
            "-p",
            "{}",
            "-o",
            "json",
            "-f",
            file.to_str().unwrap(),
        ]);
        let objects: Vec<Value> = serde_json::Deserializer::from_str(&read)
            .into_iter()
            .map(Result::unwrap)
            .collect();
        assert_eq!(Value::from(objects), expected, "{path}");
    }
}

#[test]
fn an_annotation_that_repeats_a_former_value_is_masked() {
    let site = Site::new();
    let secret = |password: &str| {
        [object(
            "v1/Secret",
            "db",
            &format!(
                "stringData: {{a: {password}}}, metadata: {{annotations: {{url: 'pg://hunter2-old@db'}}}}"
            ),
        )]
    };
    site.run("install", &secret("hunter2-old"), "").success();
    site.plan("upgrade", &secret("hunter2-new"), "")
        .success()
        .never_says("hunter2")
        .never_says("annotations.url");
}

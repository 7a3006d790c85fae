//! All that the mixin prints in common runs, with each stream apart, as in `tests/snapshots`.

use crate::support::*;
use serde_json::Value;

/// What differs from run to run, and what stands for it.
const UNSTABLE: [(&str, &str); 7] = [
    (r"test-\d+", "[NAMESPACE]"),
    (r"127\.0\.0\.1:\d+", "[ADDRESS]"),
    (r"applyset-[\w-]{43}-v1", "[SET]"),
    (r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", "[UID]"),
    (r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ", "[TIME]"),
    (
        r#""resourceVersion": "\d+""#,
        r#""resourceVersion": "[VERSION]""#,
    ),
    // The line that breaks a silence, on a slow machine.
    (r"(?m)^.* \(\d+s\)\n", ""),
];

#[track_caller]
fn assert_output(name: &str, outcome: &Outcome) {
    let mut settings = insta::Settings::clone_current();
    settings.set_prepend_module_to_snapshot(false);
    settings.set_omit_expression(true);
    for (pattern, replacement) in UNSTABLE {
        settings.add_filter(pattern, replacement);
    }
    let text = format!(
        "exit code {}\n----- stdout\n{}----- stderr\n{}",
        outcome.code.unwrap(),
        outcome.stdout,
        outcome.stderr
    );
    settings.bind(|| insta::assert_snapshot!(name, text));
}

fn frozen(data: &str) -> Value {
    changed(config_map("frozen", data), "immutable: true")
}

fn first_version() -> Vec<Value> {
    let claim = "spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}";
    vec![
        deployment("web", "web:1"),
        config_map("settings", "colour: red, size: small"),
        frozen("edition: first"),
        config_map("old", ""),
        object("v1/Secret", "db", "stringData: {password: hunter2-old}"),
        object("v1/PersistentVolumeClaim", "data", claim),
    ]
}

/// Creates, updates, replaces and prunes, and drops a claim, which is kept.
fn second_version() -> Vec<Value> {
    vec![
        deployment("web", "web:1"),
        config_map("settings", "colour: blue, size: small"),
        frozen("edition: second"),
        config_map("new", "greeting: hello"),
        object("v1/Secret", "db", "stringData: {password: hunter2-new}"),
    ]
}

const SET: &str = "description: The shop, applySet: shop";

fn installed() -> Site {
    let site = Site::new();
    site.run("install", &first_version(), SET).success();
    site
}

#[test]
fn an_install_and_an_unchanged_upgrade() {
    let site = Site::new();
    assert_output("install", &site.run("install", &first_version(), SET));
    assert_output("unchanged", &site.run("upgrade", &first_version(), SET));
}

#[test]
fn a_plan_of_every_kind_of_change_as_text_and_json() {
    let site = installed();
    site.write(&second_version());
    let step = payload(
        "upgrade",
        &[&format!("{{manifests: [app.yaml], {SET}, force: true}}")],
    );
    assert_output("plan", &site.mixin.run(&["plan"], &step));
    assert_output("plan_json", &site.mixin.run(&["plan", "-o", "json"], &step));
}

#[test]
fn an_uninstall() {
    let site = Site::new();
    site.run("install", &second_version(), SET).success();
    assert_output("uninstall", &site.run("uninstall", &second_version(), SET));
}

#[test]
fn a_failed_apply() {
    let objects = [
        config_map("good", ""),
        changed(deployment("web", "web:1"), "spec: {replicas: -1}"),
        object("v1/ConfigMap", "bad", "date: {}"),
    ];
    assert_output("failed_apply", &Site::new().run("install", &objects, ""));
}

#[test]
fn a_step_with_a_misspelt_field() {
    let step = "{description: The shop, manifests: [app.yaml], namspace: shop}";
    assert_output("misspelt_field", &Mixin::offline().step("install", step));
}

#[test]
fn lint() {
    let steps = [
        "{description: Misspelt, manifests: [app.yaml], namspace: shop}",
        "{description: Bad value, manifests: [app.yaml], timeout: soon}",
    ];
    let outcome = Mixin::offline().run(&["lint"], payload("install", &steps));
    assert_output("lint", &outcome);
}

#[test]
fn render() {
    let mixin = Mixin::offline();
    let settings = config_map("settings", "colour: '${COLOUR}'");
    let web = deployment("web", "web:1");
    mixin.write("app.yaml", format!("{web}\n---\n{settings}\n"));
    let step = "{manifests: [app.yaml], namespace: shop, variables: {COLOUR: red}}";
    let outcome = mixin.run(&["render"], payload("install", &[step]));
    assert_output("render", &outcome);
}

#[test]
fn help() {
    assert_output("help", &Mixin::offline().run(&["--help"], ""));
}

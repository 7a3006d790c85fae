//! Custom resources: what their status says, and `readyWhen`.

use crate::support::*;
use serde_json::{Value, json};

/// A Widget `a` that has this status.
fn widget_with(status: Value) -> (Site, Widgets) {
    let (site, widgets) = (Site::new(), Widgets::new());
    site.run("install", &[widgets.crd(), widgets.one("a", "")], "")
        .success();
    site.set_status(&widgets.named("a"), status);
    (site, widgets)
}

#[test]
fn a_status_that_says_broken_holds_the_step_and_is_quoted_once_in_progress() {
    let refused = json!({"type": "Accepted", "status": "False", "reason": "NoGateway"});
    let (site, widgets) = widget_with(json!({"parents": [{"conditions": [refused]}]}));
    let outcome = site
        .run(
            "upgrade",
            &[widgets.one("a", "")],
            "waitFor: ready, timeout: 7",
        )
        .failure();
    outcome.logs("is not ready: in its parents, Accepted is False: NoGateway");
    assert_eq!(
        outcome
            .stderr
            .matches("to be ready (in its parents")
            .count(),
        1,
        "{outcome}"
    );
}

#[test]
fn a_status_with_no_sign_passes_as_unknown_and_never_as_ready() {
    let (site, widgets) = widget_with(json!({"colour": "purple"}));
    site.run("upgrade", &[widgets.one("a", "")], "waitFor: ready")
        .success()
        .logs("readiness is unknown")
        .never_says("all that was waited for is ready");
}

#[test]
fn ready_when_wins_over_the_built_in_rules() {
    let (site, widgets) =
        widget_with(json!({"conditions": [{"type": "Ready", "status": "False"}]}));
    let fields = format!(
        "waitFor: ready, readyWhen: [{{kind: Widget.{}, ready: 'self.status.level + 1 > 2', failed: 'self.status.level < 0'}}]",
        widgets.group
    );
    let mut step = site.spawn("upgrade", &[widgets.one("a", "")], &fields);
    step.wait_until_it_says("there is no `level`");
    site.set_status(&widgets.named("a"), json!({"level": 2}));
    step.wait()
        .success()
        .logs("all that was waited for is ready");

    site.set_status(&widgets.named("a"), json!({"level": -1}));
    site.run("upgrade", &[widgets.one("a", "")], &fields)
        .failure()
        .logs("will not be ready")
        .logs("`self.status.level < 0` is true");
}

#[test]
fn a_bad_expression_is_an_error_of_lint_and_of_the_step() {
    let step = "{manifests: [a.yaml], waitFor: ready, readyWhen: [{kind: A.b.c, ready: 'true', failed: 'status.down'}]}";
    let mixin = Mixin::offline();
    mixin
        .step("install", step)
        .failure()
        .logs("`readyWhen[0].failed` uses `status`");
    mixin
        .run(&["lint"], payload("install", &[step]))
        .prints("readyWhen[0].failed");
}

#[test]
fn a_field_that_a_cel_rule_fixes_is_immutable_whatever_the_message() {
    for rule in [
        "{rule: self == oldSelf}",
        "{rule: oldSelf==self, message: it is set in stone}",
    ] {
        let (site, widgets) = (Site::new(), Widgets::new());
        let schema = format!(
            "{{type: object, properties: {{size: {{type: integer, x-kubernetes-validations: [{rule}]}}, \
             rank: {{type: integer, x-kubernetes-validations: [{{rule: self >= oldSelf}}]}}}}}}"
        );
        let widget = |spec: &str| [widgets.one("a", &format!("spec: {{{spec}}}"))];
        site.run("install", &[widgets.crd_with("Namespaced", &schema)], "")
            .success();
        site.run("install", &widget("size: 1, rank: 5"), "")
            .success();
        site.run("upgrade", &widget("size: 1, rank: 4"), "force: true")
            .failure();
        site.run("upgrade", &widget("size: 2, rank: 5"), "")
            .failure()
            .logs("the manifest changes spec.size")
            .logs("`force: true`");
        site.run("upgrade", &widget("size: 2, rank: 5"), "force: true")
            .success();
        assert_eq!(site.live(&widgets.named("a"))["spec"]["size"], 2);
    }
}

#[test]
fn a_namespace_that_does_not_go_is_explained_by_its_conditions() {
    let site = Site::new();
    let name = format!("{}-held", site.namespace);
    let namespace = [object("v1/Namespace", &name, "")];
    site.run("install", &namespace, "").success();
    let held = format!("metadata: {{namespace: {name}, finalizers: [example.test/hold]}}");
    site.cluster.create(&changed(config_map("a", ""), &held));
    let mut step = site.spawn("uninstall", &namespace, "");
    step.wait_until_it_says("example.test/hold in 1 resource instances");
    let release = r#"{"metadata": {"finalizers": null}}"#;
    site.cluster
        .kubectl(&["patch", "cm/a", "-n", &name, "--type=merge", "-p", release]);
    step.wait().success();
}

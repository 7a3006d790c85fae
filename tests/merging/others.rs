//! Nulls, dropped fields, and what kubectl's surroundings must not change.

use super::{container, kubectl, upgrade, web};
use crate::support::*;
use serde_json::{Value, json};

#[test]
fn a_null_erases_once_and_then_leaves_the_field_to_others() {
    let (site, widgets) = (Site::new(), Widgets::new());
    site.run("install", &[widgets.crd()], "").success();
    let widget = |spec: &str| {
        let mut widget = widgets.one("a", "");
        (widget["spec"], widget["metadata"]["labels"]) = (yaml(spec), Value::Null);
        [widget]
    };
    let name = widgets.named("a");
    site.run("install", &widget("{token: ours, list: [1]}"), "")
        .success();
    upgrade(&site, &name, &widget("{token: null, list: [1]}"), "");
    assert_eq!(site.live(&name)["spec"], json!({"list": [1]}));
    site.patch(
        &name,
        json!({"metadata": {"labels": {"by": "operator"}}, "spec": {"token": "theirs"}}),
    );
    for spec in [
        "{token: null, list: [1]}",
        "{token: null, list: [2]}",
        "{list: [2]}",
    ] {
        upgrade(&site, &name, &widget(spec), "");
        let live = site.live(&name);
        assert_eq!(
            (&live["spec"]["token"], &live["metadata"]["labels"]["by"]),
            (&json!("theirs"), &json!("operator"))
        );
    }
}

#[test]
fn replicas_that_are_dropped_or_null_stay_with_the_autoscaler() {
    for (mode, first, second) in [
        ("", "replicas: 2", ""),
        ("", "replicas: 6", ""),
        ("", "replicas: null", "replicas: null"),
        ("serverSide: true", "replicas: null", "replicas: null"),
    ] {
        let site = Site::new();
        site.run("install", &web(first, "args: [one]"), mode)
            .success();
        kubectl(&site, "scale deployment/web --replicas=5");
        kubectl(&site, "scale deployment/web --replicas=6");
        upgrade(&site, "deployment/web", &web(second, "args: [two]"), mode);
        assert_eq!(
            site.live("deployment/web")["spec"]["replicas"],
            6,
            "`{first}` with `{mode}`"
        );
        assert_eq!(container(&site)["args"], json!(["two"]));
    }
}

#[test]
fn a_dropped_field_goes_if_another_wrote_it_only_before_the_manifest_did() {
    let site = Site::new();
    let first = web("replicas: 3", "resources: {limits: {cpu: 0.5}}");
    site.cluster.create(&changed(
        first[0].clone(),
        &format!("metadata: {{namespace: {}}}", site.namespace),
    ));
    site.run("install", &first, "").success();
    upgrade(&site, "deployment/web", &web("", ""), "");
    assert_eq!(site.live("deployment/web")["spec"]["replicas"], 1);
    assert_eq!(container(&site)["resources"], json!({}));
}

#[test]
fn of_a_dropped_map_or_list_the_part_of_others_stays() {
    let site = Site::new();
    let first = web("", "env: [{name: OURS, value: a}, {name: TAKEN, value: a}]")[0].clone();
    site.run(
        "install",
        &[changed(
            first,
            "metadata: {labels: {ours: a}, finalizers: [a.test/ours]}",
        )],
        "",
    )
    .success();
    kubectl(&site, "set env deployment/web TAKEN=b THEIRS=b");
    let finalizers = ["a.test/ours", "a.test/theirs"];
    site.patch(
        "deployment/web",
        json!({"metadata": {"labels": {"theirs": "b"}, "finalizers": finalizers}}),
    );
    upgrade(&site, "deployment/web", &web("", ""), "");
    let metadata = &site.live("deployment/web")["metadata"];
    assert_eq!(
        (&metadata["labels"], &metadata["finalizers"]),
        (&json!({"theirs": "b"}), &json!(["a.test/theirs"]))
    );
    assert_eq!(
        container(&site)["env"],
        yaml("[{name: TAKEN, value: b}, {name: THEIRS, value: b}]")
    );
}

#[test]
fn anothers_value_gives_way_only_where_the_manifest_cannot_have_it() {
    let site = Site::new();
    site.run(
        "install",
        &web("replicas: 2", "env: [{name: A, value: a}]"),
        "",
    )
    .success();
    kubectl(&site, "set env deployment/web A=b");
    kubectl(&site, "scale deployment/web --replicas=6");
    let env = "[{name: A, valueFrom: {secretKeyRef: {name: a, key: a}}}]";
    upgrade(
        &site,
        "deployment/web",
        &web("", &format!("env: {env}")),
        "",
    );
    assert_eq!(container(&site)["env"], yaml(env));
    assert_eq!(site.live("deployment/web")["spec"]["replicas"], 6);
}

#[test]
fn a_key_dropped_from_string_data_goes() {
    let site = Site::new();
    let secret = |fields: &str| [object("v1/Secret", "a", fields)];
    site.run(
        "install",
        &secret("stringData: {kept: a, revoked: b, moved: c, rotated: d}"),
        "",
    )
    .success();
    site.patch(
        "secret/a",
        json!({"data": {"foreign": "eA==", "rotated": "eQ=="}}),
    );
    upgrade(
        &site,
        "secret/a",
        &secret("stringData: {kept: a}, data: {moved: Yw==}"),
        "",
    );
    assert_eq!(
        site.live("secret/a")["data"],
        yaml("{kept: YQ==, moved: Yw==, foreign: eA==, rotated: eQ==}")
    );
    upgrade(&site, "secret/a", &secret(""), "");
    assert_eq!(
        site.live("secret/a")["data"],
        yaml("{foreign: eA==, rotated: eQ==}")
    );
}

#[test]
fn a_pods_account_changes_and_goes_under_either_name() {
    for mode in ["", "serverSide: true"] {
        let site = Site::new();
        let with = |field: &str| {
            [changed(
                deployment("web", "a"),
                &format!("spec: {{template: {{spec: {{{field}}}}}}}"),
            )]
        };
        site.run("install", &with("serviceAccountName: a"), mode)
            .success();
        for (field, expected) in [
            ("", Value::Null),
            ("serviceAccount: b", json!("b")),
            ("serviceAccount: c", json!("c")),
        ] {
            upgrade(&site, "deployment/web", &with(field), mode);
            let account =
                &site.live("deployment/web")["spec"]["template"]["spec"]["serviceAccountName"];
            assert_eq!(*account, expected, "`{field}` with `{mode}`");
        }
    }
}

#[test]
fn what_installs_also_upgrades_with_any_kubectl_and_the_rights_of_one_namespace() {
    for version in KUBECTL_VERSIONS {
        let site = Site::new();
        let rules = "[{apiGroups: [apps], resources: [deployments], verbs: [get, create, patch]}]";
        let account = site.cluster.account_kubeconfig(&site.namespace, rules);
        let pinned = r#"{"dynamicDownload": {"disabled": true}}"#;
        let site = site.with(|mixin| mixin.kubeconfig(account).kubectl(version).config(pinned));
        let with = |more: &str| {
            web(
                "",
                &format!("resources: {{limits: {{cpu: null, memory: 1Gi}}}}, {more}"),
            )
        };
        site.run("install", &with("args: [one]"), "").success();
        site.run("upgrade", &with("args: [two]"), "")
            .success()
            .prints("configured");
        assert_eq!(
            container(&site)["resources"],
            json!({"limits": {"memory": "1Gi"}})
        );
        site.run("upgrade", &with("args: [three], typo: 1"), "")
            .failure()
            .logs("typo");
    }
}

#[test]
fn a_kuberc_changes_nothing() {
    for version in ["1.33.4", SERVER_VERSION] {
        let site = Site::new();
        let api = if version == SERVER_VERSION {
            "v1beta1"
        } else {
            "v1alpha1"
        };
        let (section, flags) = if version == SERVER_VERSION {
            ("defaults", "options")
        } else {
            ("overrides", "flags")
        };
        let kuberc = site.mixin.write(
            "kuberc",
            format!(
                "apiVersion: kubectl.config.k8s.io/{api}\nkind: Preference\n\
                 {section}: [{{command: apply, {flags}: [{{name: dry-run, default: server}}]}}]"
            ),
        );
        let site = site.with(|mixin| {
            mixin
                .kubectl(version)
                .env("KUBERC", kuberc)
                .env("KUBECTL_KUBERC", "true")
        });
        site.run("install", &web("", "args: [one]"), "").success();
        site.run("upgrade", &web("", "args: [two]"), "").success();
        assert_eq!(container(&site)["args"], json!(["two"]));
    }
}

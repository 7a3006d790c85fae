//! `serverSide`, and clusters' templates, which always go that way.

use super::{upgrade, web};
use crate::support::*;
use base64::prelude::*;
use serde_json::json;

const MODE: &str = "serverSide: true";

#[test]
fn it_takes_over_from_client_side_apply_under_any_name() {
    for manager in [Some("kubectl"), Some("argocd-controller"), None] {
        let site = Site::new();
        let flag = format!("--field-manager={}", manager.unwrap_or("forgotten"));
        let first = config_map("a", "kept: a, dropped: b").to_string();
        site.cluster
            .kubectl_with_stdin(&["apply", "-n", &site.namespace, &flag, "-f", "-"], first)
            .success();
        if manager.is_none() {
            site.patch("configmap/a", json!({"metadata": {"managedFields": [{}]}}));
        }
        upgrade(&site, "configmap/a", &[config_map("a", "kept: c")], MODE);
        assert_eq!(
            site.live("configmap/a")["data"],
            json!({"kept": "c"}),
            "after {manager:?}"
        );
    }
}

#[test]
fn a_key_of_string_data_that_kubectl_applied_goes_when_it_is_dropped() {
    let site = Site::new();
    let secret = |keys: &str| object("v1/Secret", "keys", &format!("stringData: {{{keys}}}"));
    let apply = ["apply", "--server-side", "-n", &site.namespace, "-f", "-"];
    site.cluster
        .kubectl_with_stdin(&apply, secret("a: x, b: z").to_string())
        .success();
    site.patch("secret/keys", json!({"stringData": {"theirs": "x"}}));
    let plan = site
        .plan("upgrade", &[secret("a: x")], MODE)
        .success()
        .json();
    assert!(
        plan["changes"][0]["diff"]
            .as_str()
            .unwrap()
            .contains("- data.b"),
        "{plan}"
    );
    upgrade(&site, "secret/keys", &[secret("a: x")], MODE);
    assert_eq!(
        site.live("secret/keys")["data"],
        json!({"a": "eA==", "theirs": "eA=="})
    );
}

#[test]
fn it_gets_past_a_default_that_the_objects_creator_owns() {
    let site = Site::new();
    site.cluster.create(&changed(
        web("", "")[0].clone(),
        &format!("metadata: {{namespace: {}}}", site.namespace),
    ));
    upgrade(
        &site,
        "deployment/web",
        &web("strategy: {type: Recreate}", ""),
        MODE,
    );
    assert_eq!(
        site.live("deployment/web")["spec"]["strategy"],
        json!({"type": "Recreate"})
    );
}

#[test]
fn it_writes_nothing_for_what_the_server_leaves_out_or_admission_rewrites() {
    let site = Site::new();
    let rewrite = Server::https(|request| {
        let review = request.json();
        let patch = json!([{"op": "replace", "path": "/spec/template/spec/containers/0/image", "value": "mirror/a"}]);
        let response = json!({
            "uid": review["request"]["uid"], "allowed": true,
            "patchType": "JSONPatch", "patch": BASE64_STANDARD.encode(patch.to_string()),
        });
        Response::json(
            &json!({"apiVersion": review["apiVersion"], "kind": review["kind"], "response": response}),
        )
    });
    let hook = changed(
        site.webhook(&rewrite, "apps", &["deployments"]),
        "kind: MutatingWebhookConfiguration",
    );
    let objects = web(
        "",
        "env: [], resources: {limits: {}}, tty: false, args: null",
    );
    site.run("install", &[hook, objects[0].clone()], MODE)
        .success();
    upgrade(&site, "deployment/web", &objects, MODE);
    assert_eq!(super::container(&site)["image"], "mirror/a");
}

#[test]
fn it_comes_to_own_a_value_that_was_there_already() {
    let site = Site::new();
    site.run("install", &[config_map("a", "a: a")], MODE)
        .success();
    site.patch("configmap/a", json!({"data": {"b": "b"}}));
    site.run("upgrade", &[config_map("a", "a: a, b: b")], MODE)
        .success();
    let entries = site.live("configmap/a")["metadata"]["managedFields"].clone();
    let own = entries
        .as_array()
        .unwrap()
        .iter()
        .find(|entry| entry["manager"] == "kubectl")
        .unwrap();
    assert_eq!(own["fieldsV1"]["f:data"], json!({"f:a": {}, "f:b": {}}));
}

#[test]
fn nulls_in_a_clusters_template_are_dropped() {
    let (cluster, widgets) = (Cluster::start(), Widgets::new());
    let typed = "{type: object, properties: {region: {type: string}, key: {type: string}, tags: {type: object}}}";
    let mut clusters = changed(
        widgets.crd(),
        "metadata: {name: clusters.cluster.x-k8s.io, annotations: {api-approved.kubernetes.io: unapproved}}, \
         spec: {group: cluster.x-k8s.io, names: {kind: Cluster, plural: clusters}}",
    );
    clusters["spec"]["versions"][0]["name"] = "v1beta2".into();
    let mixin = Mixin::on(&cluster);
    mixin.write(
        "crds.json",
        format!("{clusters}\n{}", widgets.crd_with("Namespaced", typed)),
    );
    mixin.step("install", "manifests: [crds.json]").success();
    let template = format!(
        "
        apiVersion: cluster.x-k8s.io/v1beta2
        kind: Cluster
        metadata:
          name: ${{CLUSTER_NAME}}
        spec: {{}}
        ---
        apiVersion: {}/v1
        kind: Widget
        metadata:
          name: ${{CLUSTER_NAME}}
        spec:
          region: north
          key: ${{KEY:=null}}
          tags:
        ",
        widgets.group
    );
    mixin.write("template.yaml", template);
    let step = "{clusters: [{name: a, namespace: team, template: template.yaml}], wait: false}";
    mixin.step("install", step).success();
    assert_eq!(
        cluster.get(&widgets.named("a"), "team").unwrap()["spec"],
        json!({"region": "north"})
    );
    let mark = cluster.mark();
    mixin.step("upgrade", step).success();
    assert_eq!(mark.writes(), []);
}

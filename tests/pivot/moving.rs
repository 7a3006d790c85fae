//! What travels, and how it arrives.

mod sharing;

use super::stage::*;
use crate::support::*;
use serde_json::{Value, json};

#[test]
fn a_namespace_arrives_as_it_was_and_leaves_only_records() {
    let stage = Stage::new();
    stage.add_class();
    stage.add_cluster("a", of_class());
    stage.add_cluster("sleeping", json!({"paused": true}));
    stage.add_cluster("awake", json!({"paused": false}));
    stage.add("Secret/a-apiserver-etcd-client", &[], json!({}));
    let before = stage.essence(stage.source);
    stage.add("Secret/unrelated", &[], json!({}));

    stage
        .run("")
        .success()
        .logs("moved 3 clusters")
        .prints("machine.cluster.x-k8s.io/a created")
        .never_says(KUBECONFIG);
    stage.let_collectors_run();
    assert_eq!(stage.essence(stage.target), before);
    assert_eq!(
        stage.names(stage.source),
        [
            "Secret/a.moved",
            "Secret/awake.moved",
            "Secret/sleeping.moved",
            "Secret/unrelated"
        ]
    );

    let marks = [stage.source.mark(), stage.target.mark()];
    stage.run("").success().logs("nothing to move");
    stage
        .run("clusters: [a]")
        .success()
        .logs("`a` has already moved");
    assert!(
        marks
            .iter()
            .all(|mark| mark.writes_in(&stage.namespace).is_empty())
    );
}

#[test]
fn fields_keep_their_managers_under_the_new_uids() {
    let stage = Stage::new();
    stage.add_cluster("a", json!({}));
    let path = format!("{}?fieldManager=labeller", stage.path("Box/a"));
    let label = json!({"metadata": {"labels": {"rack": "1"}}});
    stage.source.patch(&path, &label).success();
    stage.run("").success();

    let objects = stage.objects(stage.target);
    for (name, expected) in [
        ("Machine/a", &["author"][..]),
        ("Box/a", &["author", "labeller"]),
    ] {
        let metadata = &objects[name]["metadata"];
        let managers = metadata["managedFields"].as_array().unwrap();
        assert_eq!(
            Vec::from_iter(managers.iter().map(|it| &it["manager"])),
            expected
        );
        let fields = &managers[0]["fieldsV1"];
        let key = format!(
            "k:{}",
            json!({"uid": metadata["ownerReferences"][0]["uid"]})
        );
        assert!(
            fields["f:metadata"]["f:ownerReferences"][key].is_object(),
            "{fields}"
        );
    }
    let fields = &objects["Machine/a"]["metadata"]["managedFields"][0]["fieldsV1"];
    assert!(fields["f:spec"]["f:infrastructureRef"].is_object());
}

#[test]
fn a_plan_goes_on_past_a_cluster_and_providers_that_are_only_planned() {
    let stage = Stage::new();
    stage.create_target_namespace();
    let mixin = Mixin::on(stage.source);
    let apply = |file: &str, object: Value| {
        let path = mixin.write(file, object.to_string());
        format!(
            "namespace: {}\nmanifests: [{}]\nwait: false\n",
            stage.namespace,
            path.display()
        )
    };
    let cluster = json!({"apiVersion": format!("{CORE}/v1beta2"), "kind": "Cluster", "metadata": {"name": "a"}});
    let provider = json!({"apiVersion": format!("clusterctl.{CORE}/v1alpha3"), "kind": "Provider", "metadata": {"name": "box"}});
    let on_target = format!("kubeConfig: {}\n", stage.target.kubeconfig().display());
    let steps = [
        apply("a.json", cluster),
        apply("box.json", provider) + &on_target,
        stage.step("clusters: [a]"),
    ];
    (mixin
        .run(
            &["plan"],
            payload("install", &steps.each_ref().map(String::as_str)),
        )
        .success())
    .logs("Clusters that are only planned would move too")
    .logs("the target's providers are only planned");
}

#[test]
fn manifests_never_bring_a_moved_cluster_back_unless_a_move_would_have() {
    let stage = Stage::new();
    stage.add_cluster("a", json!({}));
    stage.run("").success();
    let mixin = Mixin::on(stage.source);
    let cluster = json!({"apiVersion": format!("{CORE}/v1beta2"), "kind": "Cluster", "metadata": {"name": "a"}});
    mixin.write("a.json", cluster.to_string());
    let apply = format!("namespace: {}\nmanifests: [a.json]\n", stage.namespace);

    let mark = stage.source.mark();
    for action in ["install", "upgrade", "uninstall"] {
        mixin
            .step(action, &apply)
            .failure()
            .logs(&format!("has moved to {}", stage.target.url()));
    }
    let on_target = format!("kubeConfig: {}\n", stage.target.kubeconfig().display());
    let back = stage.step_to(&stage.source.kubeconfig(), "") + &on_target;
    mixin
        .run(&["plan"], payload("uninstall", &[&apply]))
        .failure()
        .logs("has moved");
    mixin
        .run(&["plan"], payload("uninstall", &[&back, &apply]))
        .success()
        .never_says("has moved");
    assert_eq!(mark.writes_in(&stage.namespace), []);

    stage.add_cluster("b", json!({}));
    let rules =
        format!("[{{apiGroups: [{CORE}], resources: [clusters], verbs: [get, create, patch]}}]");
    let limited = mixin.kubeconfig(stage.source.account_kubeconfig(&stage.namespace, &rules));
    limited.write(
        "a.json",
        changed(cluster, "metadata: {name: b}").to_string(),
    );
    limited.step("upgrade", &apply).success();
}

#[test]
fn the_garbage_collectors_take_nothing_that_has_odd_owners() {
    let stage = Stage::new();
    let cluster = stage.add_cluster("a", json!({}));
    let outsider = stage.add("ServiceAccount/outsider", &[], json!({}));
    stage.change(
        "Cluster/a",
        json!({"metadata": {"ownerReferences": [reference_to(&outsider)]}}),
    );
    stage.add("ServiceAccount/bystander", &[&cluster], json!({}));
    let hen = stage.add("ConfigMap/hen", &[&cluster], json!({}));
    let egg = stage.add("ConfigMap/egg", &[&hen], json!({}));
    stage.change(
        "ConfigMap/hen",
        json!({"metadata": {"ownerReferences": [reference_to(&cluster), reference_to(&egg)]}}),
    );
    stage.let_collectors_run();

    stage
        .run("")
        .success()
        .logs("serviceaccount/outsider in")
        .logs("serviceaccount/bystander in");
    stage.let_collectors_run();
    let target = stage.essence(stage.target);
    assert_eq!(target["Cluster/a"]["owners"], json!([]));
    assert_eq!(
        target["ConfigMap/hen"]["owners"],
        json!(["Cluster/a", "ConfigMap/egg"])
    );
    assert_eq!(target["ConfigMap/egg"]["owners"], json!(["ConfigMap/hen"]));
    assert!(
        stage
            .source
            .get_path(&stage.path("ServiceAccount/bystander"))
            .is_some()
    );
}

#[test]
fn moving_back_clears_the_record() {
    let stage = Stage::new();
    stage.add_class();
    stage.add_cluster("a", of_class());
    let before = stage.essence(stage.source);
    stage.run("clusters: [a]").success();
    let record = &stage.objects(stage.source)["Secret/a.moved"];
    assert_eq!(
        record["data"]["kubeconfig"],
        before["Secret/a-kubeconfig"]["data"]["value"]
    );

    for (object, status) in [
        ("Cluster/a", provisioned()),
        ("Machine/a", json!({"nodeRef": {"name": "a"}})),
    ] {
        stage
            .target
            .patch(
                &format!("{}/status", stage.path(object)),
                &json!({"status": status}),
            )
            .success();
    }
    Mixin::on(stage.target)
        .step("uninstall", stage.step_to(&stage.source.kubeconfig(), ""))
        .success();
    assert_eq!(stage.essence(stage.source), before);
    assert!(stage.names(stage.target).contains(&"Secret/a.moved".into()));
}

#[test]
fn the_move_waits_for_nodes_and_for_providers_to_let_go() {
    const BLOCK: &str = "clusterctl.cluster.x-k8s.io/block-move";
    let stage = Stage::new();
    stage.add_cluster("a", json!({}));
    let set_node =
        |node: Value| stage.change("Machine/a/status", json!({"status": {"nodeRef": node}}));
    set_node(Value::Null);
    stage.change(
        "Box/a",
        json!({"metadata": {"annotations": {BLOCK: "true"}}}),
    );
    let is_paused = || stage.objects(stage.source)["Cluster/a"]["spec"]["paused"] == true;

    let mixin = Mixin::on(stage.source);
    let mut running = mixin.spawn_step("install", stage.step(""));
    running.wait_until_it_says("machine.cluster.x-k8s.io/a has no Node");
    assert!(!is_paused());
    set_node(json!({"name": "a"}));
    running.wait_until_it_says(BLOCK);
    assert!(is_paused() && stage.names(stage.target).is_empty());
    stage.change(
        "Box/a",
        json!({"metadata": {"annotations": {BLOCK: null}}, "spec": {"state": "saved"}}),
    );
    running.wait().success();
    assert_eq!(
        stage.objects(stage.target)["Box/a"]["spec"]["state"],
        "saved"
    );
}

#[test]
fn a_dry_run_shows_what_would_move_and_writes_nothing() {
    let stage = Stage::new();
    stage.add_cluster("a", json!({}));
    stage.create_target_namespace();
    let (mixin, marks) = (
        Mixin::on(stage.source),
        [stage.source.mark(), stage.target.mark()],
    );
    let plan = |step: String| {
        mixin
            .run(&["plan", "-o", "json"], payload("install", &[&step]))
            .success()
    };
    let summary = |plan: &Outcome| -> Vec<String> {
        let line = |it: &Value| {
            format!("{} {} {}", it["action"], it["kind"], it["verified"]).replace('"', "")
        };
        plan.json()["changes"]
            .as_array()
            .unwrap()
            .iter()
            .map(line)
            .collect()
    };
    let creations = [
        "create Cluster true",
        "create Secret false",
        "create Machine false",
        "create Box false",
    ];
    let deletions = [
        "delete Box false",
        "delete Secret false",
        "delete Machine false",
        "delete Cluster false",
    ];
    let secret = stage.objects(stage.source)["Secret/a-kubeconfig"]["data"]["value"].clone();
    assert_eq!(
        summary(&plan(stage.step("")).never_says(secret.as_str().unwrap())),
        [creations, deletions].concat()
    );

    let absent = plan(stage.step_to(&mixin.path("not-yet.conf"), "")).logs("approximation");
    assert_eq!(
        (summary(&absent).len(), summary(&absent)[0].as_str()),
        (8, "create Cluster false")
    );
    mixin
        .step("install", stage.step("") + "dryRun: true")
        .success()
        .prints("4 to create, 4 to delete");
    Mixin::offline()
        .step("install", stage.step("") + "dryRun: true")
        .success()
        .logs("approximation");
    assert!(
        marks
            .iter()
            .all(|mark| mark.writes_in(&stage.namespace).is_empty())
    );
}

#[test]
fn the_documented_permissions_are_enough_and_a_context_can_name_the_target() {
    let stage = Stage::new();
    stage.add_class();
    stage.add_cluster("a", of_class());
    stage.create_target_namespace();
    let before = stage.essence(stage.source);
    let groups = format!("[{CORE}, {INFRA}, addons.{CORE}]");
    let entries = |name: &str, side: &Cluster, crds: &str, own: &str| {
        let rules = format!(
            "[{{apiGroups: [apiextensions.k8s.io], resources: [customresourcedefinitions], verbs: [{crds}]}},
              {{apiGroups: [clusterctl.{CORE}], resources: [providers], verbs: [list]}},
              {{apiGroups: [''], resources: [secrets, configmaps], verbs: [get, list, create, patch, delete]}},
              {{apiGroups: {groups}, resources: ['*'], verbs: [{own}]}}]"
        );
        let token = side.account_token(&stage.namespace, "ClusterRole", &rules);
        kubeconfig_text(&side.url(), &side.ca_pem(), &token, &stage.namespace)
            .replace("\"test\"", &format!("\"{name}\""))
    };
    let mixin = Mixin::offline();
    let source = mixin.write(
        "source",
        entries("old", stage.source, "list", "get, list, patch, delete"),
    );
    let target = mixin.write(
        "target",
        entries(
            "new",
            stage.target,
            "get",
            "get, list, create, patch, delete",
        ),
    );
    let both = format!("{}:{}", source.display(), target.display());
    mixin
        .kubeconfig(both)
        .step("install", "move: {to: {context: new}}")
        .success();
    assert_eq!(stage.essence(stage.target), before);
}

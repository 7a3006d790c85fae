//! What a Cluster shares with others is copied, and stays in the source too.

use super::*;

#[test]
fn one_cluster_moves_and_what_it_shares_is_copied() {
    let stage = Stage::new();
    stage.add_class();
    let (a, b) = (
        stage.add_cluster("a", of_class()),
        stage.add_cluster("b", of_class()),
    );
    stage.add("BoxTemplate/both", &[&a, &b], json!({"spec": {"size": 2}}));
    stage.add("BoxTemplate/lent", &[&a], json!({"spec": {"size": 3}}));
    stage.change(
        "Machine/b",
        json!({"spec": {"templateRef": {"kind": "BoxTemplate", "name": "lent"}}}),
    );
    let set = stage.add(
        "ClusterResourceSet/cni",
        &[],
        json!({"spec": {"clusterSelector": {}}}),
    );
    stage.add("ConfigMap/cni", &[&set], json!({}));
    for name in ["a", "b"] {
        stage.add(
            &format!("ClusterResourceSetBinding/{name}"),
            &[&set],
            json!({"spec": {"clusterName": name}}),
        );
    }
    let before = stage.objects(stage.source);

    stage.run("clusters: [a]").success();
    stage.let_collectors_run();
    let own = [
        "Box/a",
        "Cluster/a",
        "ClusterResourceSetBinding/a",
        "Machine/a",
        "Secret/a-kubeconfig",
    ];
    let (source, target) = (stage.objects(stage.source), stage.objects(stage.target));
    for (name, object) in &before {
        let is_of_b = name.ends_with("/b") || name.contains("/b-");
        assert_eq!(
            source.contains_key(name),
            !own.contains(&name.as_str()),
            "{name} in the source"
        );
        assert_eq!(target.contains_key(name), !is_of_b, "{name} on the target");
        assert!(
            !(is_of_b || name.ends_with("/small")) || source[name] == *object,
            "{name} was touched"
        );
    }

    stage.run("clusters: [b]").success();
    let owners = &stage.essence(stage.target)["BoxTemplate/both"]["owners"];
    assert_eq!(*owners, json!(["Cluster/a", "Cluster/b"]));
}

#[test]
fn credentials_travel_or_are_named() {
    let stage = Stage::new();
    let elsewhere = stage.source.namespace();
    stage.add_cluster(
        "a",
        json!({"identityRef": {"kind": "BoxIdentity", "name": "main"}}),
    );
    let spec = json!({"clientSecret": {"name": "creds"}, "caSecretRef": {"name": "far", "namespace": elsewhere}});
    stage.add("BoxIdentity/main", &[], json!({"spec": spec}));
    stage.add("BoxIdentity/spare", &[], json!({}));
    stage.add("Secret/creds", &[], json!({}));
    stage.add(
        "Secret/labelled",
        &[],
        json!({"metadata": {"labels": {"clusterctl.cluster.x-k8s.io/move": ""}}}),
    );
    stage.add(
        "ConfigMap/stray",
        &[],
        json!({"metadata": {"labels": {"cluster.x-k8s.io/cluster-name": "a"}}}),
    );

    (stage.run("clusters: [a]").success())
        .logs(&format!("secret/far in {elsewhere} is left behind"))
        .logs(&format!(
            "configmap/stray in {} is left behind",
            stage.namespace
        ))
        .logs(&format!("/spare in {} is left behind", stage.namespace));
    let (source, target) = (stage.objects(stage.source), stage.objects(stage.target));
    for name in ["BoxIdentity/main", "Secret/creds", "Secret/labelled"] {
        assert!(
            source.contains_key(name) && target.contains_key(name),
            "{name}"
        );
    }
}

#[test]
fn objects_outside_namespaces_are_copied_with_what_they_own() {
    let stage = Stage::alone();
    stage.add_cluster("a", json!({}));
    let identity = stage.add("GlobalIdentity/new", &[], json!({}));
    stage.add("Secret/new", &[&identity], json!({}));
    let identity = stage.add("GlobalIdentity/known", &[], json!({"spec": {"account": 1}}));
    stage.add("Secret/known", &[&identity], json!({}));
    let known = stage.add_to(
        stage.target,
        "GlobalIdentity/known",
        &[],
        json!({"spec": {"account": 2}}),
    );

    stage.run("").success().logs("/known differs on the target");
    assert_eq!(
        stage
            .target
            .get_path(&stage.path("GlobalIdentity/known"))
            .as_ref(),
        Some(&known)
    );
    for side in [stage.source, stage.target] {
        for name in ["new", "known"] {
            let owner = side
                .get_path(&stage.path(&format!("GlobalIdentity/{name}")))
                .unwrap();
            let secret = side
                .get_path(&stage.path(&format!("Secret/{name}")))
                .unwrap();
            assert_eq!(
                secret["metadata"]["ownerReferences"],
                json!([reference_to(&owner)])
            );
        }
    }
}

#[test]
fn a_labelled_secret_of_an_infrastructure_provider_is_copied() {
    let mut stage = Stage::alone();
    stage.add_cluster("a", json!({}));
    let step = stage.step("");
    stage.namespace = stage.source.namespace();
    stage.create_target_namespace();
    let provider =
        json!({"providerName": "box", "type": "InfrastructureProvider", "version": "v1.0.0"});
    for side in [stage.source, stage.target] {
        stage.add_to(side, "Provider/infrastructure-box", &[], provider.clone());
    }
    stage.add(
        "Secret/account",
        &[],
        json!({"metadata": {"labels": {"clusterctl.cluster.x-k8s.io/move": ""}}}),
    );
    stage.add("Secret/webhook", &[], json!({}));
    let mut before = stage.essence(stage.source);

    Mixin::on(stage.source).step("install", step).success();
    assert_eq!(stage.essence(stage.source), before);
    before.remove("Secret/webhook");
    assert_eq!(stage.essence(stage.target), before);
}

#[test]
fn a_class_that_another_namespace_uses_stays_and_follows_its_cluster_too() {
    let home = Stage::new();
    let namespace = home.source.namespace();
    home.add_class();
    home.add_cluster("a", of_class());
    let class = json!({"topology": {"classRef": {"name": "small", "namespace": home.namespace}}});
    let metadata = json!({"name": "guest", "namespace": namespace});
    home.source.create(
        &json!({"apiVersion": "cluster.x-k8s.io/v1beta2", "kind": "Cluster", "metadata": metadata, "spec": class}),
    );
    home.source
        .set_status("clusters.cluster.x-k8s.io/guest", &namespace, provisioned());

    let mixin = Mixin::on(home.source);
    let guest_step = home.step("").replace(&home.namespace, &namespace);
    mixin
        .step("install", guest_step.clone() + "dryRun: true")
        .success()
        .prints("/small in");
    home.run("").success();
    assert_eq!(
        home.names(home.source),
        ["BoxTemplate/small", "ClusterClass/small", "Secret/a.moved"]
    );
    assert_eq!(
        home.essence(home.source)["ClusterClass/small"]["annotations"],
        Value::Null
    );
    mixin
        .step("install", guest_step)
        .success()
        .prints("clusterclass.cluster.x-k8s.io/small unchanged");
}

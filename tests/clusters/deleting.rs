//! Uninstalling.

use super::*;

fn uninstall(site: &Site, name: &str, fields: &str) -> Outcome {
    site.mixin.step(
        "uninstall",
        format!(
            "{{description: Go, namespace: {}, clusters: [{{name: {name}}}], {fields}}}",
            site.namespace
        ),
    )
}

fn names(site: &Site, kind: &str) -> Vec<Value> {
    site.management
        .list(kind, &site.namespace)
        .iter()
        .map(|object| object["metadata"]["name"].clone())
        .collect()
}

#[test]
fn the_cluster_is_gone_before_anything_else_goes_and_a_second_run_finishes_the_first() {
    for contract in [Contract::V1Beta1, Contract::V1Beta2] {
        let site = Site::under(contract);
        site.create("prod");
        site.run_idle("uninstall", "clusters: [{name: prod}], dryRun: true")
            .success()
            .prints("8 to delete");

        let (held, mark) = (site.stand_in.hold(), site.management.mark());
        let deleting =
            json!({"type": "Deleting", "status": "True", "message": "a node is being drained"});
        site.management.set_status(
            "cluster/prod",
            &site.namespace,
            json!({"conditions": [deleting]}),
        );
        uninstall(&site, "prod", "timeout: 10, wait: false, force: true")
            .failure()
            .logs("a node is being drained")
            .logs("finalizer cluster.cluster.x-k8s.io");
        let deletions = mark
            .writes_in(&site.namespace)
            .into_iter()
            .filter(|write| write.verb == "delete");
        assert_eq!(
            deletions.map(|write| write.to_string()).collect::<Vec<_>>(),
            ["delete clusters/prod"]
        );
        site.run_idle("install", &format!("clusters: [{{name: prod, {NEW}}}]"))
            .failure()
            .logs("it is being deleted");

        drop(held);
        eventually("the Cluster is gone", || site.get("cluster/prod").is_none());
        uninstall(&site, "prod", "").success();
        assert_eq!(site.stand_in.destroyed().len(), 2);
        for kind in ["secrets", "clusterresourcesets", "standinmachinetemplates"] {
            assert_eq!(names(&site, kind), [""; 0], "{kind}");
        }
        site.run_idle(
            "uninstall",
            "clusters: [{name: prod}], outputs: [{name: k, kubeConfigOf: prod}]",
        )
        .success();
        assert_eq!(site.mixin.output("k"), "");
    }
}

#[test]
fn add_ons_stay_while_another_cluster_came_with_them_or_is_selected() {
    let site = Site::new();
    site.run(
        "install",
        &format!("clusters: [{{name: a, {NEW}}}, {{name: b, {NEW}}}, {{name: c, {NEW}}}]"),
    )
    .success();
    let has_add_ons = || {
        [
            site.get("clusterresourceset/network"),
            site.get("configmap/network"),
        ]
        .map(|it| it.is_some())
    };
    site.patch("cluster/b", json!({"metadata": {"labels": null}}));
    site.run("uninstall", "clusters: [{name: a}, {name: c}]")
        .success()
        .logs("cluster.cluster.x-k8s.io/b in");
    assert_eq!(has_add_ons(), [true; 2]);
    assert!(
        site.get("secret/a-credentials").is_none() && site.get("secret/b-credentials").is_some()
    );

    let stranger = "{apiVersion: cluster.x-k8s.io/v1beta2, kind: Cluster, metadata: {name: d, labels: {network: basic}}}";
    site.management.apply_in(&site.namespace, stranger);
    uninstall(&site, "b", "").success();
    assert_eq!(has_add_ons(), [true; 2]);
}

#[test]
fn an_identity_stays_while_a_cluster_of_another_namespace_refers_to_it() {
    let (site, elsewhere, identity) = (Site::new(), Site::new(), unique("identity"));
    let own = format!(
        "{{apiVersion: infrastructure.cluster.x-k8s.io/v1beta2, kind: StandInIdentity, metadata: {{name: {identity}}}, spec: {{role: a}}}}"
    );
    site.mixin.write(
        "own.yaml",
        format!("{}\n---\n{own}", Contract::V1Beta2.template()),
    );
    let install = || {
        site.run(
            "install",
            &format!("clusters: [{{name: a, template: own.yaml, {NEW}}}]"),
        )
        .success()
    };
    install();
    elsewhere.create("b");
    elsewhere.patch(
        "standincluster/b",
        json!({"spec": {"identityRef": {"kind": "StandInIdentity", "name": identity}}}),
    );
    uninstall(&site, "a", "").success();
    assert!(site.get(&format!("standinidentity/{identity}")).is_some());

    install();
    uninstall(&elsewhere, "b", "").success();
    uninstall(&site, "a", "").success();
    assert!(site.get(&format!("standinidentity/{identity}")).is_none());
}

#[test]
fn a_class_goes_with_its_last_cluster_unless_someone_else_made_it() {
    let site = Site::new();
    let install = |name| {
        site.run(
            "install",
            &format!("clusters: [{{name: {name}, flavor: topology, {NEW}}}]"),
        )
        .success()
    };
    let has_class = || {
        [
            site.get("clusterclass/small"),
            site.get("standinmachinetemplate/small"),
        ]
        .map(|it| it.is_some())
    };
    install("a");
    install("b");
    let steps = ["a", "b"].map(|name| site.step(&format!("clusters: [{{name: {name}}}]")));
    let plan = site
        .mixin
        .run(&["plan"], payload("uninstall", &[&steps[0], &steps[1]]));
    plan.success()
        .prints("delete    clusterclass.cluster.x-k8s.io/small");
    uninstall(&site, "a", "").success();
    assert_eq!(has_class(), [true; 2]);
    uninstall(&site, "b", "").success();
    assert_eq!(has_class(), [false; 2]);

    let class = site
        .mixin
        .path("repository/infrastructure-stand-in/v1.0.0/clusterclass-small.yaml");
    site.management
        .apply_in(&site.namespace, &std::fs::read_to_string(class).unwrap());
    install("c");
    uninstall(&site, "c", "").success();
    assert_eq!(has_class(), [true; 2]);
}

#[test]
fn a_template_stays_while_a_class_of_its_own_namespace_uses_it() {
    let (site, library) = (Site::new(), Site::new());
    let flavor = site
        .mixin
        .path("repository/infrastructure-stand-in/v1.0.0/cluster-template-topology.yaml");
    let elsewhere = format!("{{name: small, namespace: {}}}", library.namespace);
    site.mixin.write(
        "own.yaml",
        std::fs::read_to_string(flavor)
            .unwrap()
            .replace("{name: small}", &elsewhere),
    );
    // The default size is the class's name, and would count as a reference to it.
    let fields = NEW.replace("REGION", "SIZE: large, REGION");
    site.run(
        "install",
        &format!("clusters: [{{name: a, template: own.yaml, {fields}}}]"),
    )
    .success();
    library.management.create(&json!({
        "apiVersion": "cluster.x-k8s.io/v1beta2", "kind": "ClusterClass", "spec": library.spec("clusterclass/small"),
        "metadata": {"name": "other", "namespace": library.namespace},
    }));
    uninstall(&site, "a", "")
        .success()
        .logs("clusterclass.cluster.x-k8s.io/other");
    assert!(
        library.get("clusterclass/small").is_none()
            && library.get("standinmachinetemplate/small").is_some()
    );
}

#[test]
fn a_cluster_that_is_paused_or_runs_its_own_management_is_refused() {
    let site = Site::new();
    site.create("prod");
    site.patch("cluster/prod", json!({"spec": {"paused": true}}));
    site.run_idle("uninstall", "clusters: [{name: prod}]")
        .failure()
        .logs("is paused");
    let annotated = |value: Value| json!({"annotations": {"cluster.x-k8s.io/paused": value}});
    site.patch(
        "cluster/prod",
        json!({"spec": {"paused": null}, "metadata": annotated(json!(""))}),
    );
    site.run_idle("uninstall", "clusters: [{name: prod}]")
        .failure()
        .logs("is paused");
    site.patch("cluster/prod", json!({"metadata": annotated(Value::Null)}));

    let machine = &site.stand_in.machines("prod")[0];
    let (metadata, spec) = (
        json!({"name": machine["metadata"]["name"]}),
        json!({"providerID": machine["spec"]["providerID"]}),
    );
    site.management
        .create(&json!({"apiVersion": "v1", "kind": "Node", "metadata": metadata, "spec": spec}));
    site.run_idle("uninstall", "clusters: [{name: prod}]")
        .failure()
        .logs("manages itself")
        .logs("move it out first");
}

#[test]
fn a_cluster_among_manifests_is_deleted_first() {
    let site = Site::new();
    site.mixin.write("all.yaml", site.render(NEW));
    site.run("install", "manifests: [all.yaml], waitFor: ready")
        .success();

    let held = site.stand_in.hold();
    site.run("uninstall", "manifests: [all.yaml], timeout: 1")
        .failure()
        .logs("timed out");
    assert!(
        site.get("standincluster/prod").is_some() && site.get("secret/prod-credentials").is_some()
    );
    drop(held);
    site.run("uninstall", "manifests: [all.yaml]").success();
    assert!(site.get("secret/prod-credentials").is_none());
}

#[test]
fn what_another_cluster_refers_to_stays_by_any_shape_and_whoever_owns_it() {
    let (site, elsewhere) = (Site::new(), Site::new());
    let used = ["by-ref", "by-name", "by-text", "by-add-on", "from-afar"];
    let maps = used.iter().chain(&["unused"]);
    let maps = maps.map(|name| {
        format!("\n---\n{{apiVersion: v1, kind: ConfigMap, metadata: {{name: {name}}}}}")
    });
    site.mixin.write(
        "own.yaml",
        Contract::V1Beta2.template() + &maps.collect::<String>(),
    );
    site.run(
        "install",
        &format!("clusters: [{{name: a, template: own.yaml, {NEW}}}, {{name: b, {NEW}}}]"),
    )
    .success();
    elsewhere.create("c");
    let references = json!({"configMapRef": {"name": "by-ref"}, "proxyRef": {"name": "by-name"}, "trust": "by-text"});
    site.patch("standincluster/b", json!({"spec": references}));
    let far = json!({"configMap": {"name": "from-afar", "namespace": site.namespace}});
    elsewhere.patch("standincluster/c", json!({"spec": far}));
    site.management.create(&json!({
        "apiVersion": "addons.cluster.x-k8s.io/v1beta2", "kind": "ClusterResourceSet",
        "metadata": {"name": "theirs", "namespace": site.namespace},
        "spec": {"resources": [{"kind": "ConfigMap", "name": "by-add-on"}]},
    }));
    for (owned, owner) in [("by-ref", "cluster/a"), ("by-name", "standincluster/a")] {
        let owners = [crate::pivot::stage::reference_to(&site.get(owner).unwrap())];
        site.patch(
            &format!("configmap/{owned}"),
            json!({"metadata": {"ownerReferences": owners}}),
        );
    }

    let held = site.stand_in.hold();
    site.patch("cluster/a", json!({"metadata": {"finalizers": null}}));
    uninstall(&site, "a", "")
        .success()
        .logs("configmap/by-ref in")
        .logs("cluster.cluster.x-k8s.io/c in");
    drop(held);
    for name in used {
        let kept = site
            .get(&format!("configmap/{name}"))
            .unwrap_or_else(|| panic!("{name} is gone"));
        assert!(
            name == "by-add-on" || kept["metadata"]["ownerReferences"].is_null(),
            "{name}"
        );
    }
    assert!(site.get("configmap/unused").is_none() && site.get("secret/a-credentials").is_none());
}

#[test]
fn a_plan_deletes_a_class_that_only_its_own_clusters_use() {
    let site = Site::new();
    let cluster = format!("clusters: [{{name: a, flavor: topology, {NEW}}}]");
    site.run("install", &cluster).success();
    let judge = Server::webhook(|_| {
        Err("ClusterClass cannot be deleted because it is used by Cluster(s): a".into())
    });
    let webhook = json!({
        "apiVersion": "admissionregistration.k8s.io/v1", "kind": "ValidatingWebhookConfiguration",
        "metadata": {"name": site.namespace},
        "webhooks": [{
            "name": "class.example.test", "clientConfig": judge.client_config(),
            "sideEffects": "None", "admissionReviewVersions": ["v1"],
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": site.namespace}},
            "rules": [{"apiGroups": ["*"], "apiVersions": ["*"], "operations": ["DELETE"], "resources": ["clusterclasses"]}],
        }],
    });
    site.management.create(&webhook);
    let trial = [
        "delete",
        "clusterclass/small",
        "--dry-run=server",
        "-n",
        &site.namespace,
    ];
    eventually("the webhook is in force", || {
        site.management.try_kubectl(&trial).code != Some(0)
    });

    site.run("uninstall", "clusters: [{name: a}], dryRun: true")
        .success()
        .prints(&format!(
            "/small in {} (not verified by the server)",
            site.namespace
        ));
    let class = site.get("clusterclass/small").unwrap();
    site.mixin.write("class.yaml", class.to_string());
    site.run("uninstall", "manifests: [class.yaml], dryRun: true")
        .failure()
        .logs("used by Cluster");
}

#[test]
fn a_set_that_cannot_be_uninstalled_is_refused_before_the_steps_clusters_go() {
    let site = Site::new();
    site.create("prod");
    site.mixin
        .write("app.yaml", config_map("settings", "a: b").to_string());
    site.run("install", "manifests: [app.yaml], applySet: shop")
        .success();
    site.run_idle(
        "uninstall",
        "clusters: [{name: prod}], applySet: shop, selector: tier=web",
    )
    .failure()
    .logs("which `selector` does not match");
}

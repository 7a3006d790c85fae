//! A plan refuses what the run refuses, and accepts what it accepts.

use super::*;

#[test]
fn an_unknown_field_is_refused_in_a_namespace_that_is_only_planned() {
    let (site, namespace) = (Site::new(), unique("planned"));
    let with = |spec: &str| {
        let fields = format!("metadata: {{namespace: {namespace}}}, spec: {{{spec}}}");
        [
            object("v1/Namespace", &namespace, ""),
            changed(deployment("web", "a"), &fields),
        ]
    };
    for method in ["", "serverSide: true"] {
        site.plan("install", &with("replicaz: two"), method)
            .failure()
            .logs("spec.replicaz");
        let plan = site
            .plan("install", &with("replicas: 2"), method)
            .success()
            .json();
        assert_eq!(by_name(&plan)["Deployment/web"]["verified"], false);
    }
    site.plan("install", &with("replicas: two"), "")
        .failure()
        .logs("replicas");
    site.plan("install", &with("replicaz: two"), "validate: false")
        .success();
}

#[test]
fn a_kind_whose_crd_an_earlier_step_waits_for_is_planned_unverified() {
    let site = Site::new().with(|mixin| mixin.env("CNAB_REVISION", "one"));
    let (widgets, others) = (Widgets::new(), Widgets::new());
    let wait = format!("waitFor: [{{resource: crd/widgets.{}}}]", widgets.group);
    site.mixin.step("dry-run", wait).success();
    site.run("dry-run", &[widgets.one("a", "")], "")
        .success()
        .prints("(not verified by the server)")
        .never_says("warning");
    site.run("dry-run", &[others.one("a", "")], "")
        .failure()
        .logs("neither served by the cluster nor planned");
}

#[test]
fn an_object_that_passes_from_one_set_to_another_is_deleted_and_created_as_in_the_run() {
    let site = Site::new();
    let (passing, staying) = (config_map("passing", ""), config_map("staying", ""));
    site.mixin.write("passing.yaml", passing.to_string());
    site.mixin.write("staying.yaml", staying.to_string());
    site.run("install", &[passing, staying], "applySet: a")
        .success();
    let steps = payload(
        "upgrade",
        &[
            "{applySet: a, manifests: [staying.yaml]}",
            "{applySet: b, manifests: [passing.yaml]}",
        ],
    );
    site.mixin
        .run(&["plan"], &steps)
        .success()
        .prints("delete    configmap/passing")
        .prints("create    configmap/passing");
    site.mixin
        .run(&["upgrade"], &steps)
        .success()
        .prints("configmap/passing pruned")
        .prints("configmap/passing created");
}

#[test]
fn the_cluster_is_believed_over_an_earlier_dry_run() {
    let site = Site::new().with(|mixin| mixin.env("CNAB_REVISION", "one"));
    let (namespace, widgets) = (unique("planned"), Widgets::new());
    let inside = format!("metadata: {{namespace: {namespace}}}");
    let objects = [
        object("v1/Namespace", &namespace, ""),
        changed(config_map("flags", ""), &inside),
        widgets.crd(),
        widgets.one("a", "spec: {}"),
    ];
    site.run("install", &objects, "dryRun: true")
        .success()
        .prints("4 to create");

    site.cluster.create(&objects[0]);
    site.run("install", &objects[1..2], "dryRun: true")
        .success()
        .prints("1 to create")
        .never_says("not verified");

    site.run("install", &objects, "").success();
    site.run("install", &objects, "dryRun: true")
        .success()
        .prints("Plan: 4 objects: 4 unchanged");
    site.run("install", &[widgets.one("b", "")], "dryRun: true")
        .success()
        .never_says("not verified");
}

//! A plan judges each object by what it has planned before.

use super::*;

#[test]
fn a_later_step_knows_the_kinds_and_namespaces_that_its_own_run_planned() {
    let (widgets, global, namespace) = (Widgets::new(), Widgets::new(), unique("planned"));
    let site = Site::new().with(|mixin| mixin.env("CNAB_REVISION", "one"));
    let secret = object("v1/Secret", "a", "stringData: {a: hunter2-hunter2}");
    let first = [
        widgets.crd_with("Namespaced", SIZED),
        global.crd_with("Cluster", SIZED),
        object("v1/Namespace", &namespace, ""),
        secret,
    ];
    let mark = site.cluster.mark();
    site.run("dry-run", &first, "").success();

    let far = changed(
        config_map("far", ""),
        &format!("metadata: {{namespace: {namespace}}}"),
    );
    let second = [
        widgets.one("near", "spec: {}"),
        global.one("global", ""),
        far,
    ];
    site.run(
        "dry-run",
        &second,
        "outputs: [{name: plan, report: changes}]",
    )
    .success();
    let plan: Value = serde_json::from_str(&site.mixin.output("plan")).unwrap();
    let plan = by_name(&plan);
    assert!(
        plan.values()
            .all(|change| change["verified"] == false && change["action"] == "create")
    );
    assert_eq!(
        (
            &plan["Widget/near"]["namespace"],
            &plan["Widget/global"]["namespace"]
        ),
        (&json!(site.namespace), &json!(""))
    );
    assert_eq!(plan["Widget/near"]["object"]["spec"]["size"], 3);
    site.run(
        "dry-run",
        &[widgets.one("a", "spec: {size: 10, colour: red}")],
        "",
    )
    .failure()
    .logs("spec.size")
    .logs("unknown field `spec.colour`");
    assert!(
        mark.writes()
            .iter()
            .all(|write| write.namespace != namespace && !write.name.contains(&widgets.group))
    );
    for file in site
        .mixin
        .folder("cache")
        .join("runs-v1")
        .read_dir()
        .unwrap()
    {
        let text = std::fs::read_to_string(file.unwrap().path()).unwrap();
        assert!(!text.contains("hunter2") && !text.contains("aHVudGVy"));
    }

    // A real run, another cluster and another run all start empty.
    site.run("dry-run", &second[..1], "dryRun: false")
        .failure()
        .logs("not served by the cluster");
    let other = FaultProxy::start(site.cluster, |_| Fault::Pass);
    site.run(
        "dry-run",
        &second[..1],
        &format!("kubeConfig: {}", json!(other.kubeconfig())),
    )
    .failure();
    let site = site.with(|mixin| mixin.env("CNAB_REVISION", "two"));
    site.run("dry-run", &second[..1], "")
        .failure()
        .logs("neither served by the cluster nor planned");
    site.run("dry-run", &second[..1], "validate: false")
        .success()
        .logs("warning: the kind `Widget`");
}

#[test]
fn a_custom_resource_is_judged_by_the_crd_as_the_plan_leaves_it() {
    let (site, widgets) = (Site::new(), Widgets::new());
    let same = widgets.one("same", "spec: {}");
    site.run(
        "install",
        &[
            widgets.crd_with("Namespaced", SIZED),
            widgets.one("a", "spec: {size: 1}"),
            same.clone(),
        ],
        "",
    )
    .success();
    let wider = widgets.crd_with(
        "Namespaced",
        &SIZED.replace("size:", "colour: {type: string}, size:"),
    );
    let objects = [wider, widgets.one("a", "spec: {colour: red}"), same];
    let plan = site.plan("upgrade", &objects, "").success().json();
    assert_eq!(
        by_name(&plan)["Widget/a"]["diff"],
        "+ spec.colour: \"red\"\n~ spec.size: 1 -> 3"
    );
    assert_eq!(by_name(&plan)["Widget/same"]["action"], "unchanged");
    site.plan("upgrade", &objects[1..], "")
        .failure()
        .logs("unknown field");
}

#[test]
fn what_needs_only_a_planned_object_is_not_rejected() {
    let site = Site::new();
    let pod = object(
        "v1/Pod",
        "a",
        "spec: {serviceAccountName: runner, containers: [{name: a, image: a}]}",
    );
    let plan = site
        .plan(
            "install",
            &[pod.clone(), object("v1/ServiceAccount", "runner", "")],
            "",
        )
        .success()
        .json();
    assert_eq!(
        (
            &plan["changes"][0]["verified"],
            &plan["changes"][1]["verified"]
        ),
        (&json!(true), &json!(false))
    );
    site.plan("install", &[pod], "").failure().logs("runner");
}

#[test]
fn a_rejected_crd_fails_its_instances_at_once() {
    let (site, widgets) = (Site::new(), Widgets::new());
    let objects = [widgets.crd_with("Nowhere", SIZED), widgets.one("a", "")];
    site.plan("install", &objects, "timeout: 0")
        .failure()
        .logs("it needs customresourcedefinition");
}

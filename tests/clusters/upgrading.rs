//! Changing a cluster that exists.

use super::*;

#[test]
fn an_upgrade_waits_for_its_rollout() {
    for contract in [Contract::V1Beta1, Contract::V1Beta2] {
        for (flavor, machines) in [("''", 3), ("topology", 5)] {
            let site = Site::under(contract);
            let step = |fields: &str| {
                format!("clusters: [{{name: prod, flavor: {flavor}, {fields}}}], waitFor: ready")
            };
            site.run("install", &step(NEW)).success();

            let (held, change) = (
                site.stand_in.hold(),
                step("kubernetesVersion: v1.34.3, workerMachineCount: 2"),
            );
            site.run("upgrade", &format!("{change}, timeout: 1"))
                .failure()
                .logs("has not seen the latest change");
            drop(held);
            site.run("upgrade", &change).success();
            assert_eq!(
                site.versions("prod"),
                vec!["v1.34.3"; machines],
                "{contract:?} {flavor}"
            );
        }
    }
}

#[test]
fn a_worker_of_the_old_version_is_awaited_whatever_its_group_reports() {
    let site = Site::new();
    site.create("prod");
    let _held = site.stand_in.hold();
    let labels = json!({"cluster.x-k8s.io/cluster-name": "prod", "cluster.x-k8s.io/deployment-name": "prod-md-0"});
    site.management.create(&json!({
        "apiVersion": "cluster.x-k8s.io/v1beta2", "kind": "Machine", "spec": {"version": "v1.32.0"},
        "metadata": {"name": "old", "namespace": site.namespace, "labels": labels},
    }));
    let outcome = site.run(
        "upgrade",
        "clusters: [{name: prod}], waitFor: ready, timeout: 1",
    );
    outcome.failure().logs("runs v1.32.0, not yet v1.33.1");
}

#[test]
fn what_an_upgrade_leaves_out_keeps_its_value() {
    let site = Site::new();
    site.run(
        "install",
        &format!("clusters: [{{name: prod, {NEW}}}], variables: {{PASSWORD: hunter2}}"),
    )
    .success();
    site.patch(
        "machinedeployment/prod-md-0",
        json!({"spec": {"replicas": 4}}),
    );
    site.patch(
        "standincontrolplane/prod",
        json!({"spec": {"version": "v1.34.3"}}),
    );
    let changed_defaults = Contract::V1Beta2
        .template()
        .replace("10.0.0.0/16", "10.9.0.0/16")
        .replace(":=small", ":=big");
    site.mixin.write(
        "repository/infrastructure-stand-in/v1.0.0/cluster-template.yaml",
        changed_defaults,
    );

    site.run(
        "upgrade",
        "clusters: [{name: prod, controlPlaneMachineCount: 3}]",
    )
    .success()
    .prints("1 configured, 7 unchanged");
    assert_eq!(
        site.spec("standincontrolplane/prod"),
        json!({"replicas": 3, "version": "v1.34.3"})
    );
    let workers = site.spec("machinedeployment/prod-md-0");
    assert_eq!(
        (
            &workers["replicas"],
            &workers["template"]["spec"]["version"]
        ),
        (&json!(4), &json!("v1.33.1"))
    );
    assert_eq!(
        site.get("secret/prod-credentials").unwrap()["data"]["password"],
        "aHVudGVyMg=="
    );
    site.run_idle("upgrade", "clusters: [{name: prod}]")
        .success();
}

#[test]
fn each_group_of_a_topology_keeps_its_own_count_or_its_autoscaler() {
    let site = Site::new();
    site.run(
        "install",
        &format!("clusters: [{{name: prod, flavor: topology, {NEW}}}]"),
    )
    .success();
    let groups = json!([{"name": "md-1", "replicas": 5}, {"name": "md-0"}]);
    site.patch(
        "cluster/prod",
        json!({"spec": {"topology": {"workers": {"machineDeployments": groups}}}}),
    );

    site.run(
        "upgrade",
        "clusters: [{name: prod, flavor: topology, kubernetesVersion: v1.34.3}]",
    )
    .success();
    let topology = &site.spec("cluster/prod")["topology"];
    assert_eq!(
        topology["workers"]["machineDeployments"],
        json!([groups[1], groups[0]])
    );
    assert_eq!(topology["version"], "v1.34.3");
}

#[test]
fn a_cluster_that_kubectl_applied_is_taken_over_as_it_is() {
    let site = Site::new();
    let fields = "kubernetesVersion: v1.33.1, controlPlaneMachineCount: 3, workerMachineCount: 2, \
                  variables: {REGION: north, SIZE: big, PASSWORD: hunter2, POD_CIDR: '[10.5.0.0/16]'}";
    site.management.apply(&site.render(fields));
    let specs = || {
        [
            "standincontrolplane/prod",
            "machinedeployment/prod-md-0",
            "standincluster/prod",
            "cluster/prod",
        ]
        .map(|it| site.spec(it))
    };
    let before = specs();

    site.run("upgrade", "clusters: [{name: prod}]")
        .success()
        .prints("8 unchanged")
        .never_says("hunter2");
    assert_eq!(specs(), before);
    assert_eq!(
        site.get("secret/prod-credentials").unwrap()["data"]["password"],
        "aHVudGVyMg=="
    );
    site.run_idle("upgrade", "clusters: [{name: prod}]")
        .success();
}

#[test]
fn a_change_to_a_machine_template_is_refused_before_any_write_and_a_new_name_is_the_way_out() {
    let site = Site::new();
    site.create("prod");
    let fields = |more: &str| {
        format!(
            "clusters: [{{name: prod, workerMachineCount: 2, variables: {{SIZE: big, {more}}}}}]"
        )
    };
    for (action, force) in [("upgrade", false), ("upgrade", true), ("dry-run", false)] {
        let outcome = site
            .run_idle(action, &format!("{}, force: {force}", fields("")))
            .failure();
        outcome
            .logs("standinmachinetemplate.infrastructure.cluster.x-k8s.io/prod-a")
            .logs("spec.size")
            .logs("a new name");
    }
    site.run("upgrade", &fields("SUFFIX: -b")).success();
    assert_eq!(
        site.spec("machinedeployment/prod-md-0")["template"]["spec"]["infrastructureRef"]["name"],
        "prod-b"
    );

    site.run("uninstall", "clusters: [{name: prod}]").success();
    assert_eq!(
        site.management
            .list("standinmachinetemplates", &site.namespace),
        [] as [Value; 0]
    );
}

#[test]
fn pruning_keeps_what_owns_machines() {
    let site = Site::new();
    site.mixin.write("all.yaml", site.render(NEW));
    site.run(
        "install",
        "manifests: [all.yaml], applySet: all, waitFor: ready",
    )
    .success()
    .logs("workers 1/1 ready");
    assert_eq!(site.versions("prod").len(), 2);

    site.mixin.write(
        "all.yaml",
        "{apiVersion: v1, kind: ConfigMap, metadata: {name: other}}",
    );
    site.run(
        "upgrade",
        "manifests: [all.yaml], applySet: all, force: true",
    )
    .success()
    .logs("it owns machines");
    for kept in [
        "cluster/prod",
        "standincluster/prod",
        "standincontrolplane/prod",
        "machinedeployment/prod-md-0",
    ] {
        assert!(
            site.get(kept).unwrap()["metadata"]["deletionTimestamp"].is_null(),
            "{kept}"
        );
    }
    assert!(site.get("configmap/network").is_none());
}

#[test]
fn what_a_newer_mixin_stored_is_not_guessed_at() {
    let site = Site::new();
    site.create("prod");
    site.patch(
        "secret/prod-porter-cluster",
        json!({"stringData": {"cluster": r#"{"format": 2}"#}}),
    );
    site.run_idle("upgrade", "clusters: [{name: prod}]")
        .failure()
        .logs("use a newer mixin");
}

#[test]
fn a_takeover_recovers_a_variable_inside_a_longer_text_or_asks_for_it() {
    let site = Site::new();
    let write = |text: &str| {
        let region = "  region: ${REGION}";
        let template = Contract::V1Beta2
            .template()
            .replace(region, &format!("{region}\n  script: {text}"));
        site.mixin.write(
            "repository/infrastructure-stand-in/v1.0.0/cluster-template.yaml",
            template,
        );
    };
    write("disk=${DISK:=20} zone=${ZONE}");
    let variables = "variables: {REGION: north, DISK: 100, ZONE: b, SUFFIX: -z, SIZE: big}";
    site.management.apply(&site.render(&format!(
        "kubernetesVersion: v1.33.1, workerMachineCount: 1, {variables}"
    )));

    write("size ${DISK:=20}");
    site.run_idle("upgrade", "clusters: [{name: prod}]")
        .failure()
        .logs("`DISK`, in standincluster");
    write("disk=${DISK:=20} zone=${ZONE}");
    site.run("upgrade", "clusters: [{name: prod}]")
        .success()
        .prints("8 unchanged");
    assert_eq!(site.spec("standinmachinetemplate/prod-z")["size"], "big");

    write("size ${DISK:=20} in ${ZONE}");
    site.run("upgrade", "clusters: [{name: prod}]").success();
    assert_eq!(site.spec("standincluster/prod")["script"], "size 100 in b");
}

#[test]
fn a_plan_masks_the_stored_credentials_that_it_would_replace() {
    let site = Site::new();
    let extra = "
---
{apiVersion: v1, kind: Secret, metadata: {name: cloud}, stringData: {file: '${LOGIN} in ${REGION}'}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: agent}, data: {args: '${LOGIN} ${API_TOKEN}', in: '${REGION}'}}
";
    site.mixin.write(
        "repository/infrastructure-stand-in/v1.0.0/cluster-template.yaml",
        Contract::V1Beta2.template() + extra,
    );
    let first = "LOGIN: first-login, API_TOKEN: first-token";
    site.run(
        "install",
        &format!("clusters: [{{name: prod, {NEW}}}], variables: {{{first}}}"),
    )
    .success();

    let second = "LOGIN: '', API_TOKEN: second-token, REGION: southeast";
    site.run(
        "upgrade",
        &format!("clusters: [{{name: prod, variables: {{{second}}}}}], dryRun: true"),
    )
    .success()
    .prints("southeast")
    .never_says("first-")
    .never_says("second-token");
}

//! Installing, planning and waiting.

use super::*;
use std::os::unix::fs::PermissionsExt;

const KUBECONFIG: &str = "outputs: [{name: kubeconfig, kubeConfigOf: prod, path: prod.conf}]";

#[test]
fn a_cluster_becomes_ready_and_its_kubeconfig_serves_the_next_step() {
    for contract in [Contract::V1Beta1, Contract::V1Beta2] {
        let site = Site::under(contract);
        let fields = format!(
            "clusters: [{{name: prod, controlPlaneMachineCount: 3, {NEW}}}], waitFor: ready, {KUBECONFIG}"
        );
        let outcome = site
            .run("install", &fields)
            .success()
            .logs("control plane 3/3 ready, workers 1/1 ready");
        assert_eq!(site.versions("prod"), ["v1.33.1"; 4]);

        let kubeconfig = std::fs::read_to_string(Cluster::shared().kubeconfig()).unwrap();
        assert_eq!(site.mixin.output("kubeconfig"), kubeconfig);
        assert_eq!(
            site.mixin
                .path("prod.conf")
                .metadata()
                .unwrap()
                .permissions()
                .mode()
                & 0o777,
            0o600
        );
        outcome.never_says("certificate-authority-data");
        site.run_idle("install", &fields)
            .success()
            .prints("8 unchanged");

        let namespace = Cluster::shared().namespace();
        site.mixin.write(
            "app.yaml",
            "{apiVersion: v1, kind: ConfigMap, metadata: {name: app}}",
        );
        let step = format!(
            "{{description: App, kubeConfig: prod.conf, namespace: {namespace}, manifests: [app.yaml]}}"
        );
        site.mixin.step("install", step).success();
        assert!(Cluster::shared().get("configmap/app", &namespace).is_some());
    }
}

#[test]
fn without_wait_for_a_step_waits_only_until_the_control_plane_answers() {
    let site = Site::new();
    let held = site.stand_in.hold();
    site.run(
        "install",
        "clusters: [{name: prod, kubernetesVersion: v1.33.1, variables: {REGION: north}}]",
    )
    .success()
    .logs("gets 0 workers");
    site.run("status", &format!("timeout: 1, {KUBECONFIG}"))
        .failure()
        .logs("secret/prod-kubeconfig does not exist yet");

    let closed = ClosedPort::reserve();
    let silent = kubeconfig_text(
        &format!("https://{}", closed.address()),
        &authority_pem(),
        "hidden-token",
        "",
    );
    let metadata = json!({"name": "prod-kubeconfig", "namespace": site.namespace});
    site.management.create(&json!({
        "apiVersion": "v1", "kind": "Secret", "metadata": metadata,
        "type": "cluster.x-k8s.io/secret", "stringData": {"value": silent},
    }));
    site.run("status", &format!("timeout: 1, {KUBECONFIG}"))
        .failure()
        .logs("does not answer")
        .never_says("hidden-token");
    assert_eq!(site.mixin.try_output("kubeconfig"), None);

    drop(held);
    site.run("status", KUBECONFIG).success();
    assert!(
        site.mixin
            .output("kubeconfig")
            .contains(&Cluster::shared().url())
    );
    site.run("status", "outputs: [{name: a, kubeConfigOf: other}]")
        .failure()
        .logs("there is no Cluster `other`");
}

#[test]
fn a_failed_cluster_ends_the_wait() {
    let site = Site::under(Contract::V1Beta1);
    site.create("prod");
    site.management.set_status(
        "cluster/prod",
        &site.namespace,
        json!({"failureMessage": "the quota is used up"}),
    );
    site.run("upgrade", "clusters: [{name: prod}], waitFor: ready")
        .failure()
        .logs("the quota is used up");
}

#[test]
fn a_dry_run_plans_a_new_cluster_and_approximates_the_steps_on_it() {
    let site = Site::new();
    let fields = format!(
        "clusters: [{{name: prod, {NEW}}}], variables: {{PASSWORD: hunter2}}, waitFor: ready, {KUBECONFIG}"
    );
    site.run_idle("dry-run", &fields)
        .success()
        .prints("8 to create")
        .never_says("hunter2");

    site.mixin.write(
        "app.yaml",
        "{apiVersion: v1, kind: ConfigMap, metadata: {name: app}}",
    );
    let steps = [
        &*site.step(&fields),
        "{description: App, kubeConfig: prod.conf, manifests: [app.yaml]}",
    ];
    let report = site
        .mixin
        .run(&["plan", "-o", "json"], payload("install", &steps))
        .success()
        .json();
    assert_eq!(report["approximate"], true);
    let verified = |kind: &str, name: &str| {
        let mut changes = report["changes"].as_array().unwrap().iter();
        changes
            .find(|change| change["kind"] == kind && change["name"] == name)
            .unwrap()["verified"]
            .clone()
    };
    assert_eq!(
        [verified("Cluster", "prod"), verified("ConfigMap", "app")],
        [true, false]
    );
    assert!(site.get("cluster/prod").is_none());
}

#[test]
fn a_missing_namespace_is_created_and_outlives_the_cluster() {
    let (site, namespace) = (Site::new(), unique("new"));
    let fields = format!("clusters: [{{name: prod, namespace: {namespace}, {NEW}}}]");
    site.run("dry-run", &fields).success().prints("9 to create");
    site.run("install", &fields).success();
    assert!(site.management.get("cluster/prod", &namespace).is_some());
    site.run("uninstall", &fields).success();
    assert!(site.management.get("cluster/prod", &namespace).is_none());
    assert!(
        site.get(&format!("namespace/{namespace}")).unwrap()["metadata"]["deletionTimestamp"]
            .is_null()
    );
}

#[test]
fn the_documented_permissions_are_enough() {
    let site = Site::new();
    let rules = "
        - apiGroups: [cluster.x-k8s.io, addons.cluster.x-k8s.io, controlplane.cluster.x-k8s.io, infrastructure.cluster.x-k8s.io]
          resources: ['*']
          verbs: [get, list, watch, create, patch, delete]
        - {apiGroups: [''], resources: [secrets, configmaps], verbs: [get, create, patch, delete]}
    ";
    let mixin =
        Mixin::offline().kubeconfig(site.management.account_kubeconfig(&site.namespace, rules));
    Contract::V1Beta2.write_repository(&mixin);
    let step = |provider: &str, rest: &str| {
        site.step(&format!(
            "clusters: [{{name: prod, {provider} {NEW}}}], {rest}"
        ))
    };
    mixin
        .step("install", step("", ""))
        .failure()
        .logs("a `provider` with a version");
    let pinned = "provider: 'infrastructure-stand-in:v1.0.0',";
    mixin
        .step(
            "install",
            step(pinned, &format!("waitFor: ready, {KUBECONFIG}")),
        )
        .success();
    mixin.step("uninstall", step("", "")).success();
    assert!(site.get("cluster/prod").is_none() && site.get("configmap/network").is_none());
}

#[test]
fn a_clusters_manifests_go_to_it_with_its_variables_even_if_it_tells_no_version() {
    let (site, workload) = (Site::new(), Cluster::shared());
    let (name, namespace) = (unique("cni"), workload.namespace());
    let metadata = format!("{{name: {name}, namespace: {namespace}}}");
    site.mixin.write(
        "cni.yaml",
        format!(
            "{{apiVersion: v1, kind: ConfigMap, metadata: {metadata}, data: {{a: '${{REGION}}'}}}}"
        ),
    );
    let fields = |file: &str| format!("clusters: [{{name: prod, {NEW}, manifests: [{file}]}}]");
    site.run_idle("install", &fields("absent.yaml"))
        .failure()
        .logs("the `manifests` of cluster `prod`");
    site.run_idle("dry-run", &fields("cni.yaml"))
        .success()
        .prints(&format!("create    configmap/{name}"));
    site.run("install", &fields("cni.yaml")).success();
    let object = format!("configmap/{name}");
    assert_eq!(
        workload.get(&object, &namespace).unwrap()["data"]["a"],
        "north"
    );
    assert!(site.management.get(&object, &namespace).is_none());
    site.run_idle("dry-run", &fields("cni.yaml"))
        .success()
        .never_says("approximation");

    let proxy = FaultProxy::start(workload, |request| match request.path() {
        "/version" | "/version/" => Fault::Answer(Response::not_found()),
        _ => Fault::Pass,
    });
    let mixin = site.mixin.kubeconfig(proxy.kubeconfig());
    mixin
        .step("uninstall", "{description: Gone, manifests: [cni.yaml]}")
        .success()
        .logs("on PATH, since the server does not tell its version");
    assert!(workload.get(&object, &namespace).is_none());
}

use super::fixture::Management;
use crate::support::{Fault, FaultProxy, Mixin, payload};
use serde_json::json;

const FOO: &str = "providers: [infrastructure-foo]";
const FOO_CRD: &str = "crd/fooclusters.infrastructure.cluster.x-k8s.io";
const ALL: &str =
    "providers: [cluster-api, bootstrap-kubeadm, control-plane-kubeadm, infrastructure-foo]";

#[test]
fn a_name_is_enough_to_remove_all_but_crds_and_the_namespace() {
    let it = Management::start();
    it.run(
        "install",
        "providers: [{name: infrastructure-foo, namespace: elsewhere}]",
    )
    .success();
    it.cluster.apply_in(
        "elsewhere",
        "{apiVersion: v1, kind: ConfigMap, metadata: {name: mine}}",
    );
    let plan = it.without_writes(|| it.uninstall(&format!("{FOO}, dryRun: true")));
    plan.success()
        .prints("delete    clusterrole.rbac.authorization.k8s.io/foo-manager");

    it.uninstall(FOO)
        .success()
        .logs("these providers stay: cluster-api");
    let kinds = "deployments,secrets,issuers,providers,clusterroles,clusterrolebindings,validatingwebhookconfigurations";
    let left = it.cluster.kubectl(&[
        "get",
        kinds,
        "-A",
        "-l",
        "cluster.x-k8s.io/provider=infrastructure-foo",
        "-o",
        "name",
    ]);
    assert_eq!(left, "");
    assert!(
        it.has(FOO_CRD, "")
            && it.has("configmap/mine", "elsewhere")
            && it.has("clusterrole/core-manager", "")
    );
    it.without_writes(|| it.uninstall(FOO)).success();

    let labels = "{clusterctl.cluster.x-k8s.io: '', cluster.x-k8s.io/provider: infrastructure-foo}";
    let head = "apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole";
    it.cluster.apply(&format!(
        "{{{head}, metadata: {{name: my-copy, labels: {labels}}}}}"
    ));
    it.uninstall(&format!("{FOO}, deleteCRDs: true, deleteNamespaces: true"))
        .success()
        .logs("is kept, since it has the labels of");
    assert!(
        !it.has(FOO_CRD, "")
            && !it.has("namespace/elsewhere", "")
            && it.has("clusterrole/my-copy", "")
    );
}

#[test]
fn providers_stay_while_clusters_need_them_and_crds_while_they_have_instances() {
    let it = Management::start();
    it.run("install", FOO).success();
    let group = "infrastructure.cluster.x-k8s.io";
    let reference = json!({"apiGroup": group, "kind": "FooCluster", "name": "prod"});
    let cluster = json!({
        "apiVersion": "cluster.x-k8s.io/v1beta2", "kind": "Cluster", "metadata": {"name": "prod"},
        "spec": {"infrastructureRef": reference},
    });
    it.cluster.create(&cluster);
    it.cluster
        .create(&json!({"apiVersion": format!("{group}/v1beta2"), "kind": "FooCluster", "metadata": {"name": "prod"}}));
    let metadata = json!({"name": "worker", "labels": {"cluster.x-k8s.io/cluster-name": "prod"}});
    it.cluster.create(
        &json!({"apiVersion": "bootstrap.cluster.x-k8s.io/v1beta2", "kind": "KubeadmConfig", "metadata": metadata}),
    );

    let refusal = it
        .refuses("uninstall", ALL)
        .never_says("control-plane-kubeadm is needed");
    for label in ["cluster-api", "bootstrap-kubeadm", "infrastructure-foo"] {
        refusal.logs(&format!("{label} is needed by default/prod"));
    }
    it.mixin.write(
        "key.yaml",
        "{apiVersion: v1, kind: Secret, metadata: {name: key}}",
    );
    it.run("install", "manifests: [key.yaml]").success();
    it.refuses("uninstall", &format!("{FOO}, manifests: [key.yaml]"));

    // The step deletes its own Cluster first. One group is advertised and answers 404, as just after its CRDs went.
    it.mixin.write("cluster.json", cluster.to_string());
    let steps = ["manifests: [cluster.json]", ALL].map(|fields| it.repository.step(fields));
    it.mixin
        .run(&["plan"], payload("uninstall", &[&steps[1]]))
        .failure()
        .logs("is needed by");
    it.mixin
        .run(&["plan"], payload("uninstall", &[&steps[0], &steps[1]]))
        .success();
    let proxy = FaultProxy::start(&it.cluster, |request| match request.path() {
        "/apis/controlplane.cluster.x-k8s.io/v1beta2" => Fault::Status(404),
        _ => Fault::Pass,
    });
    let step = format!(
        "{{description: All, {ALL}, manifests: [{:?}], deleteCRDs: true}}",
        it.mixin.path("cluster.json")
    );
    let outcome = Mixin::offline()
        .kubeconfig(proxy.kubeconfig())
        .step("uninstall", step)
        .success();
    outcome.logs("fooclusters.infrastructure.cluster.x-k8s.io is kept, since it has instances");
    assert!(it.inventory().is_empty() && !it.has("crd/clusters.cluster.x-k8s.io", ""));
    assert!(
        it.has(&format!("fooclusters.{group}/prod"), "default")
            && it.has("deployment/cert-manager", "cert-manager")
    );
}

#[test]
fn a_provider_with_no_record_is_guarded_like_any_other() {
    let it = Management::start();
    it.run("install", FOO).success();
    it.cluster
        .kubectl(&["delete", "providers/infrastructure-foo", "-n", "foo-system"]);
    let elsewhere = "providers: [{name: infrastructure-foo, namespace: other}], deleteCRDs: true";
    it.without_writes(|| it.uninstall(elsewhere))
        .success()
        .logs("it runs in `foo-system`");

    // It has the provider's labels and namespace, and yet is not the provider's.
    let labels = json!({"clusterctl.cluster.x-k8s.io": "", "cluster.x-k8s.io/provider": "infrastructure-foo"});
    let reference = json!({"apiGroup": "infrastructure.cluster.x-k8s.io", "kind": "FooCluster", "name": "prod"});
    it.cluster.create(&json!({
        "apiVersion": "cluster.x-k8s.io/v1beta2", "kind": "Cluster",
        "metadata": {"name": "prod", "namespace": "foo-system", "labels": labels},
        "spec": {"infrastructureRef": reference},
    }));
    it.refuses("uninstall", FOO)
        .logs("infrastructure-foo is needed by foo-system/prod");
    let cluster = "clusters.cluster.x-k8s.io/prod";
    it.cluster
        .patch(
            &it.cluster.path(cluster, "foo-system"),
            &json!({"spec": {"infrastructureRef": null}}),
        )
        .success();
    it.uninstall(FOO).success();
    assert!(it.has(cluster, "foo-system") && !it.has("deployment/foo-manager", "foo-system"));
}

#[test]
fn an_install_that_failed_halfway_can_be_finished_or_removed() {
    let it = Management::start();
    let refusing = |path_end: &'static str| {
        FaultProxy::start(&it.cluster, move |request| {
            if request.is_write() && request.path().ends_with(path_end) {
                Fault::Status(403)
            } else {
                Fault::Pass
            }
        })
    };
    let fail_at = |path_end| {
        let proxy = refusing(path_end);
        it.repository
            .confine(Mixin::offline().kubeconfig(proxy.kubeconfig()))
            .step("install", it.repository.step(FOO))
            .failure();
    };
    fail_at("/validatingwebhookconfigurations/cert-manager-webhook");
    fail_at("/deployments/foo-manager");
    let arrived = [
        "bootstrap-kubeadm v1.0.0 bootstrap-system",
        "cluster-api v1.0.0 core-system",
        "control-plane-kubeadm v1.0.0 plane-system",
    ];
    assert_eq!(it.inventory(), arrived);
    assert!(it.has("issuer/foo", "foo-system"));
    it.uninstall(FOO).success();
    assert!(!it.has("issuer/foo", "foo-system") && !it.has("clusterrole/foo-manager", ""));
    it.uninstall(ALL).success();
    assert!(it.inventory().is_empty());

    fail_at("/providers/bootstrap-kubeadm");
    it.run("install", FOO).success();
    assert_eq!(it.inventory().len(), 4);
    assert!(it.has("validatingwebhookconfiguration/cert-manager-webhook", ""));
}

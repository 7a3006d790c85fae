use super::fixture::{Management, small_cert_manager};
use crate::support::{ClosedPort, Server};
use serde_json::json;

const CORE: &str = "providers: [cluster-api]";
const IMAGE: &str = "/spec/template/spec/containers/0/image";

#[test]
fn someone_elses_cert_manager_is_waited_for_and_never_written_to() {
    let it = Management::start();
    it.refuses(
        "install",
        &format!("{CORE}, certManager: external, timeout: 2s"),
    )
    .logs("its CRDs are not installed");

    let (late, closed) = (Server::webhook(|_| Ok(())), ClosedPort::reserve());
    let working = small_cert_manager("v0.5.0", &late);
    it.cluster
        .apply(&working.replace(&late.address().to_string(), &closed.address().to_string()));
    crate::support::eventually("its webhook is in force", || {
        let issuer = json!({"apiVersion": "cert-manager.io/v1", "kind": "Issuer", "metadata": {"name": "a"}});
        it.cluster
            .post(
                "/apis/cert-manager.io/v1/namespaces/default/issuers?dryRun=All",
                &issuer,
            )
            .status
            == 500
    });
    let mut running = it.mixin.spawn_step(
        "install",
        it.repository
            .step(&format!("{CORE}, certManager: {{version: v1.0.0}}")),
    );
    running.wait_until_it_says("waiting for cert-manager");
    assert!(!it.has("namespace/core-system", ""));
    let mark = it.cluster.mark();
    it.cluster.apply(&working);
    running.wait().success().logs("someone else installed it");
    let own = mark
        .writes()
        .into_iter()
        .filter(|write| write.user_agent.starts_with("porter-kubernetes"));
    assert_eq!(
        own.filter(|write| write.name.contains("cert-manager"))
            .collect::<Vec<_>>(),
        []
    );
    assert_eq!(
        it.field("deployment/cert-manager", "cert-manager", IMAGE),
        "example.com/cert-manager:v0.5.0"
    );
}

#[test]
fn our_cert_manager_is_repaired_and_moves_only_up_to_a_version_that_is_named() {
    let it = Management::start();
    let image = || it.field("deployment/cert-manager", "cert-manager", IMAGE);
    it.run("install", CORE)
        .success()
        .logs("adding cert-manager v1.0.0");
    it.repository.cert_manager("v1.1.0");
    it.cluster
        .kubectl(&["delete", "deployment/cert-manager", "-n", "cert-manager"]);
    it.run("upgrade", CORE).success();
    assert_eq!(image(), "example.com/cert-manager:v1.0.0");

    let labels = "{clusterctl.cluster.x-k8s.io/core: cert-manager}";
    let copy = format!(
        "{{apiVersion: v1, kind: ServiceAccount, metadata: {{name: my-copy, labels: {labels}}}}}"
    );
    it.cluster.apply_in("default", &copy);
    it.run(
        "upgrade",
        &format!("{CORE}, certManager: {{version: v1.1.0}}"),
    )
    .success();
    assert!(it.has("serviceaccount/my-copy", "default"));
    assert_eq!(image(), "example.com/cert-manager:v1.1.0");
    assert!(!it.has("serviceaccount/since-v1.0.0", "cert-manager"));
    let older = it.without_writes(|| {
        it.run(
            "upgrade",
            &format!("{CORE}, certManager: {{version: v1.0.0}}"),
        )
    });
    older.success().logs("it is newer than v1.0.0");
}

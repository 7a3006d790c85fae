//! What v1.1.0 wrote is carried on. That release is the peer `kubernetes-v1.1.0`.

use crate::pivot::stage::{Stage, of_class};
use crate::providers::fixture::Management;
use crate::support::*;
use serde_json::{Value, json};
use std::path::PathBuf;
use std::sync::Arc;

struct Earlier(PathBuf);

impl Earlier {
    fn find() -> Option<Self> {
        peer("kubernetes-v1.1.0").map(Self)
    }

    /// Runs with one `install` step as its input, in the sandbox that the built mixin then uses.
    #[track_caller]
    fn run(&self, mixin: &Mixin, arguments: &[&str], step: &str) {
        Running::start(
            mixin.command(&self.0).args(arguments),
            payload("install", &[step]),
        )
        .wait()
        .success();
    }

    #[track_caller]
    fn install(&self, mixin: &Mixin, step: &str) {
        self.run(mixin, &["install"], step);
    }
}

#[test]
fn a_set_is_pruned_and_uninstalled_by_its_record() {
    let Some(earlier) = Earlier::find() else {
        return;
    };
    let cluster = Cluster::shared();
    let (namespace, mixin) = (
        cluster.namespace(),
        Mixin::on(cluster).env("CNAB_INSTALLATION_NAME", "shop"),
    );
    let write = |objects: &[(&str, &str)]| {
        let object = |(kind, name): &(&str, &str)| {
            format!("{{apiVersion: v1, kind: {kind}, metadata: {{name: {name}}}}}")
        };
        mixin.write(
            "all.yaml",
            objects
                .iter()
                .map(object)
                .collect::<Vec<_>>()
                .join("\n---\n"),
        );
    };
    let objects = ["configmap/stays", "serviceaccount/dropped", "secret/last"];
    let present = || objects.map(|object| cluster.get(object, &namespace).is_some());
    let step = format!(
        "{{description: Shop, namespace: {namespace}, manifests: [all.yaml], applySet: shop}}"
    );
    write(&[
        ("ConfigMap", "stays"),
        ("ServiceAccount", "dropped"),
        ("Secret", "last"),
    ]);
    earlier.install(&mixin, &step);
    let uid = || cluster.get("configmap/stays", &namespace).unwrap()["metadata"]["uid"].take();
    let before = uid();

    write(&[("ConfigMap", "stays"), ("Secret", "last")]);
    mixin.step("upgrade", &step).success();
    assert_eq!((present(), uid()), ([true, false, true], before));

    write(&[("ConfigMap", "stays")]);
    mixin.step("uninstall", &step).success();
    assert_eq!(present(), [false; 3]);
    assert_eq!(cluster.list("secrets", &namespace), [] as [Value; 0]);
}

#[test]
fn providers_and_their_vendored_repository_keep_their_variables_and_versions() {
    let Some(earlier) = Earlier::find() else {
        return;
    };
    let it = Management::start();
    let own = |name: &str| {
        format!(
            "{{apiVersion: v1, kind: ConfigMap, metadata: {{name: {name}}}, data: {{key: 'is ${{KEY}}'}}}}"
        )
    };
    it.repository
        .release("infrastructure-foo", "v1.0.0", &own("old"));
    earlier.run(
        &it.mixin,
        &["vendor", "-f", "-", "--to", "vendor"],
        &it.repository.step("providers: [infrastructure-foo]"),
    );
    let all =
        "providers: [cluster-api, bootstrap-kubeadm, control-plane-kubeadm, infrastructure-foo]";
    let step =
        |more: &str| format!("{{description: Providers, repository: vendor, {all}, {more}}}");
    earlier.install(&it.mixin, &step("variables: {EXP_FOO: true, KEY: given}"));
    it.without_writes(|| it.mixin.step("upgrade", step("")))
        .success();

    it.repository
        .release("infrastructure-foo", "v1.1.0", &own("new"));
    it.run("upgrade", "providers: [infrastructure-foo]")
        .success()
        .logs("an upgrade from v1.0.0");
    assert_eq!(
        it.field("configmap/new", "foo-system", "/data/key"),
        "is given"
    );
    assert!(
        it.arguments("foo-manager", "foo-system")
            .contains("Foo=true")
            && !it.has("configmap/old", "foo-system")
    );

    it.uninstall(all).success();
    assert_eq!(it.inventory(), [""; 0]);
    assert!(
        !it.has("deployment/core-manager", "core-system")
            && !it.has("clusterrole/core-manager", "")
    );
    assert!(!it.has("secret/porter-variables-infrastructure-foo", "foo-system"));
}

#[test]
fn a_cluster_keeps_its_variables_and_goes_with_all_that_came_with_it() {
    let Some(earlier) = Earlier::find() else {
        return;
    };
    let management = Arc::new(Cluster::start());
    Contract::V1Beta2.install(&management);
    let (namespace, mixin) = (management.namespace(), Mixin::on(&management));
    Contract::V1Beta2.write_repository(&mixin);
    let _controllers = StandIn::start(
        &management,
        Contract::V1Beta2,
        &namespace,
        &Cluster::shared().kubeconfig(),
    );
    let step = |fields: &str| {
        let clusters = format!("[{{name: prod, {fields}}}]");
        format!(
            "{{description: Prod, namespace: {namespace}, repository: repository, clusters: {clusters}, waitFor: ready}}"
        )
    };
    let variables = "variables: {REGION: north, SUFFIX: -z, PASSWORD: hunter2}";
    earlier.install(
        &mixin,
        &step(&format!(
            "kubernetesVersion: v1.33.1, workerMachineCount: 1, {variables}"
        )),
    );
    let mark = management.mark();
    mixin.step("upgrade", step("")).success();
    assert_eq!(mark.writes_in(&namespace), []);

    mixin
        .step("upgrade", step("kubernetesVersion: v1.34.3"))
        .success()
        .never_says("hunter2");
    let workers = management
        .get("machinedeployment/prod-md-0", &namespace)
        .unwrap()["spec"]
        .take();
    let machines = &workers["template"]["spec"];
    assert_eq!(
        [&machines["version"], &machines["infrastructureRef"]["name"]],
        ["v1.34.3", "prod-z"]
    );
    assert_eq!(workers["replicas"], 1);
    assert_eq!(
        management
            .get("secret/prod-credentials", &namespace)
            .unwrap()["data"]["password"],
        "aHVudGVyMg=="
    );

    mixin
        .step(
            "uninstall",
            format!("{{description: Go, namespace: {namespace}, clusters: [{{name: prod}}]}}"),
        )
        .success();
    for kind in [
        "clusters",
        "secrets",
        "clusterresourcesets",
        "standinmachinetemplates",
    ] {
        assert_eq!(
            management.list(kind, &namespace),
            [] as [Value; 0],
            "{kind}"
        );
    }
}

#[test]
fn an_export_is_imported_as_it_was() {
    let Some(earlier) = Earlier::find() else {
        return;
    };
    for path in ["backup", "backup.tar.gz"] {
        let stage = Stage::new();
        stage.add_class();
        stage.add_cluster("a", of_class());
        stage.add_cluster("sleeping", json!({"paused": true}));
        let (before, mixin) = (stage.essence(stage.source), Mixin::on(stage.source));
        earlier.install(
            &mixin,
            &format!(
                "{{namespace: {}, export: {{path: {path}}}}}",
                stage.namespace
            ),
        );

        mixin
            .kubeconfig(stage.target.kubeconfig())
            .step("restore", format!("import: {{path: {path}}}"))
            .success();
        assert_eq!(stage.essence(stage.target), before);
    }
}

#[test]
fn the_record_of_a_move_is_heeded() {
    let Some(earlier) = Earlier::find() else {
        return;
    };
    let stage = Stage::new();
    stage.add_cluster("a", json!({}));
    let mixin = Mixin::on(stage.source);
    earlier.install(&mixin, &stage.step(""));

    stage
        .run("clusters: [a]")
        .success()
        .logs("`a` has already moved");
    let uninstall = format!(
        "{{namespace: {}, clusters: [{{name: a}}]}}",
        stage.namespace
    );
    mixin
        .step("uninstall", uninstall)
        .failure()
        .logs(&format!("has moved to {}", stage.target.url()));
}

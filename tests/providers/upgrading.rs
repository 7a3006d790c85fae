use super::fixture::{Management, text};
use crate::support::{Fault, FaultProxy, Mixin, Signal, eventually, payload};
use base64::prelude::*;
use serde_json::json;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

const STORE: &str = "secret/porter-variables-infrastructure-foo";

/// A role and a ConfigMap that only this version has.
fn only_in(version: &str) -> String {
    format!(
        "{{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {{name: only-{version}}}}}\n---\n\
         {{apiVersion: v1, kind: ConfigMap, metadata: {{name: only-{version}}}}}"
    )
}

#[test]
fn an_upgrade_keeps_variables_and_removes_what_the_new_version_drops() {
    let it = Management::start();
    let secret =
        "{apiVersion: v1, kind: Secret, metadata: {name: key}, stringData: {key: '${KEY}'}}";
    it.repository.release(
        "infrastructure-foo",
        "v1.0.0",
        &format!("{secret}\n---\n{}", only_in("v1.0.0")),
    );
    // The selector, which is immutable, changes too.
    let edit = |text: String| format!("{}---\n{secret}", text.replace("app: foo", "app: renamed"));
    it.repository
        .release_of("v1beta2", "infrastructure-foo", "v1.1.0", edit);
    it.run(
        "install",
        "providers: ['infrastructure-foo:v1.0.0'], variables: {EXP_FOO: true, KEY: hunter2}",
    )
    .success();
    assert_eq!(
        it.field(STORE, "foo-system", "/data/formatVersion"),
        BASE64_STANDARD.encode("1")
    );
    it.cluster.apply_in(
        "foo-system",
        "{apiVersion: v1, kind: ConfigMap, metadata: {name: mine}}",
    );
    let labels = "{clusterctl.cluster.x-k8s.io: '', cluster.x-k8s.io/provider: infrastructure-foo}";
    let copy = format!(
        "{{apiVersion: v1, kind: ConfigMap, metadata: {{name: my-copy, labels: {labels}}}}}"
    );
    it.cluster.apply_in("foo-system", &copy);

    let plan = it
        .without_writes(|| it.run("upgrade", "providers: [infrastructure-foo], dryRun: true"))
        .success();
    plan.prints("example.com/foo:v1.1.0")
        .prints("delete    clusterrole.rbac.authorization.k8s.io/only-v1.0.0");
    plan.never_says("hunter2");
    it.run("upgrade", "providers: [infrastructure-foo]")
        .success()
        .logs("an upgrade from v1.0.0")
        .never_says("hunter2");
    assert!(
        it.inventory()
            .contains(&"infrastructure-foo v1.1.0 foo-system".into())
    );
    assert!(
        it.arguments("foo-manager", "foo-system")
            .contains("Foo=true")
    );
    assert_eq!(
        it.field("secret/key", "foo-system", "/data/key"),
        BASE64_STANDARD.encode("hunter2")
    );
    assert!(
        !it.has("clusterrole/only-v1.0.0", "") && !it.has("configmap/only-v1.0.0", "foo-system")
    );
    assert!(it.has("configmap/mine", "foo-system") && it.has("configmap/my-copy", "foo-system"));

    it.run(
        "upgrade",
        "providers: [{name: infrastructure-foo, variables: {EXP_FOO: false}}]",
    )
    .success();
    it.without_writes(|| it.run("upgrade", "providers: [infrastructure-foo]"))
        .success();
    assert!(
        it.arguments("foo-manager", "foo-system")
            .contains("Foo=false")
    );

    let later = json!({"data": {"formatVersion": BASE64_STANDARD.encode("2")}});
    it.cluster
        .patch(&it.cluster.path(STORE, "foo-system"), &later)
        .success();
    it.refuses("upgrade", "providers: [infrastructure-foo]")
        .logs("does not have format version 1");

    // With nothing stored, as after clusterctl, the controller's flags tell which gates were switched.
    it.cluster.kubectl(&["delete", STORE, "-n", "foo-system"]);
    let flags = json!([{"op": "add", "path": "/spec/template/spec/containers/0/args", "value": ["--feature-gates=Foo=true,Bar=false"]}]);
    it.cluster.kubectl(&[
        "patch",
        "deployment/foo-manager",
        "-n",
        "foo-system",
        "--type=json",
        "-p",
        &flags.to_string(),
    ]);
    let outcome = it
        .run(
            "upgrade",
            "providers: [infrastructure-foo], variables: {KEY: again}",
        )
        .success();
    outcome
        .logs("keeping the feature gate Foo on")
        .logs("Bar is off and will be on; set `EXP_BAR`");
    assert!(
        it.arguments("foo-manager", "foo-system")
            .contains("Foo=true,Bar=true")
    );
}

#[test]
fn an_unsafe_upgrade_is_refused_before_any_write() {
    let it = Management::start();
    for version in ["v1.11.0", "v1.14.0", "v1.15.0"] {
        it.repository.release("cluster-api", version, "");
    }
    it.run(
        "install",
        "providers: ['cluster-api:v1.11.0', infrastructure-foo]",
    )
    .success();
    it.refuses("upgrade", "providers: ['cluster-api:v1.0.0']")
        .logs("cannot be downgraded");
    it.refuses("upgrade", "providers: ['cluster-api:v1.15.0']")
        .logs("upgrade to a v1.14 release first");

    it.repository
        .release_of("v1beta2", "infrastructure-foo", "v2.0.0", |text| {
            text.replace("name: v1beta2", "name: v2")
        });
    let both = "providers: ['cluster-api:v1.14.0', infrastructure-foo]";
    it.refuses("upgrade", both)
        .logs("`fooclusters.infrastructure.cluster.x-k8s.io` lacks `v1beta2`");

    it.repository.release(
        "infrastructure-foo",
        "v2.0.0",
        "{apiVersion: v1, kind: ConfigMap, metadata: {name: '${NEW}'}}",
    );
    it.refuses("upgrade", both).logs("`NEW`");

    // A provider that the step does not name, installed by clusterctl, keeps only a contract of old.
    it.cluster.kubectl(&[
        "annotate",
        "providers/infrastructure-foo",
        "-n",
        "foo-system",
        "kubernetes.porter.sh/provider-",
    ]);
    let crd = "crd/fooclusters.infrastructure.cluster.x-k8s.io";
    it.cluster.kubectl(&[
        "label",
        crd,
        "cluster.x-k8s.io/v1beta2-",
        "cluster.x-k8s.io/v1alpha4=v1alpha4",
    ]);
    it.refuses("upgrade", "providers: ['cluster-api:v1.14.0']")
        .logs("infrastructure-foo v1.0.0 in foo-system (v1alpha4)");
}

#[test]
fn an_upgrade_killed_at_any_write_finishes_on_a_rerun() {
    let it = Management::start();
    it.repository
        .release("infrastructure-foo", "v1.0.0", &only_in("v1.0.0"));
    it.run(
        "install",
        "providers: [infrastructure-foo], variables: {EXP_FOO: true}",
    )
    .success();
    for allowed in 0.. {
        let (old, new) = (format!("v1.{allowed}.0"), format!("v1.{}.0", allowed + 1));
        it.repository
            .release("infrastructure-foo", &new, &only_in(&new));
        let writes = Arc::new(AtomicUsize::new(0));
        let counter = writes.clone();
        let proxy = FaultProxy::start(&it.cluster, move |request| {
            let is_write = request.is_write() && request.query("dryRun").is_none();
            if is_write && counter.fetch_add(1, Ordering::SeqCst) >= allowed {
                Fault::Stall
            } else {
                Fault::Pass
            }
        });
        let step = "providers: [infrastructure-foo], wait: false";
        let mixin = it
            .repository
            .confine(Mixin::offline().kubeconfig(proxy.kubeconfig()));
        let mut running = mixin.spawn_step("upgrade", it.repository.step(step));
        eventually("it is held or done", || {
            writes.load(Ordering::SeqCst) > allowed || !running.is_running()
        });
        running.signal(Signal::KILL);
        let was_killed = running.wait().signal.is_some();

        it.run("upgrade", step).success();
        assert!(
            it.inventory()
                .contains(&format!("infrastructure-foo {new} foo-system"))
        );
        assert!(
            it.arguments("foo-manager", "foo-system")
                .contains("Foo=true")
        );
        for kind in ["clusterrole", "configmap"] {
            let has = |version: &str| it.has(&format!("{kind}/only-{version}"), "foo-system");
            assert!(has(&new) && !has(&old), "{kind} after {allowed} writes");
        }
        if !was_killed {
            assert!(allowed >= 6, "only {allowed} writes were seen");
            break;
        }
    }
}

#[test]
fn the_listing_gives_the_newest_version_per_contract_past_broken_releases() {
    let it = Management::start();
    it.mixin
        .run(&["providers"], "")
        .success()
        .logs("no providers are installed");
    for version in ["v0.1.0", "v0.2.0"] {
        it.repository
            .release_of("v1beta1", "infrastructure-foo", version, |text| text);
    }
    it.run("install", "providers: ['infrastructure-foo:v0.1.0']")
        .success();
    // A pre-release whose metadata omits its own series, a tag with no files, and a provider that has vanished.
    let older = std::fs::read_to_string(
        it.repository
            .path("infrastructure-foo/v1.0.0/metadata.yaml"),
    )
    .unwrap();
    it.repository
        .write("infrastructure-foo/v2.0.0-rc.0/metadata.yaml", older);
    it.repository.write("cluster-api/v1.0.1/notes.txt", "");
    std::fs::remove_dir_all(it.repository.path("bootstrap-kubeadm")).unwrap();

    let steps = payload(
        "install",
        &[&it
            .repository
            .step("providers: ['infrastructure-foo:v0.1.0']")],
    );
    let outcome = it
        .mixin
        .run(&["providers", "-f", "-", "-o", "json"], &steps)
        .success();
    outcome
        .logs("passing over infrastructure-foo v2.0.0-rc.0")
        .logs("passing over cluster-api v1.0.1");
    let listing = outcome.json();
    assert_eq!(listing["providers"][0]["upgrades"], json!({}));
    assert_eq!(text(&listing, "/providers/1/name"), "bootstrap-kubeadm");
    assert_eq!(text(&listing, "/providers/3/contract"), "v1beta1");
    assert_eq!(
        listing["providers"][3]["upgrades"],
        json!({"v1beta1": "v0.2.0", "v1beta2": "v1.0.0"})
    );
    it.mixin
        .run(&["providers", "-f", "-"], &steps)
        .success()
        .prints("v0.2.0 (v1beta1), v1.0.0 (v1beta2)")
        .prints("up to date");
}

#[test]
fn with_nothing_stored_a_controllers_arguments_tell_its_variables() {
    let it = Management::start();
    let release = |version: &str, flags: &str| {
        let with_flags =
            |text: String| text.replace("- --feature-gates", &format!("{flags}- --feature-gates"));
        it.repository
            .release_of("v1beta2", "infrastructure-foo", version, with_flags);
    };
    release("v1.0.0", "- --v=${LEVEL:=0}\n            ");
    it.run(
        "install",
        "providers: [infrastructure-foo], variables: {LEVEL: 4}",
    )
    .success();
    it.cluster.kubectl(&["delete", STORE, "-n", "foo-system"]);

    release(
        "v1.1.0",
        "- --ttl=${TTL:=15m}\n            - --v=${LEVEL:=0}\n            ",
    );
    it.run("upgrade", "providers: [infrastructure-foo]")
        .success()
        .logs("keeping the value of `LEVEL`");
    assert!(
        it.arguments("foo-manager", "foo-system")
            .contains(r#""--ttl=15m","--v=4""#)
    );
}

#[test]
fn the_kubeadm_providers_that_were_added_follow_core_until_a_step_names_them() {
    let it = Management::start();
    it.run("install", "providers: [cluster-api]").success();
    for label in ["cluster-api", "bootstrap-kubeadm", "control-plane-kubeadm"] {
        for version in ["v1.1.0", "v1.2.0"] {
            it.repository.release(label, version, "");
        }
    }
    let inventory = |core: &str, plane: &str| {
        [
            format!("bootstrap-kubeadm {core} bootstrap-system"),
            format!("cluster-api {core} core-system"),
            format!("control-plane-kubeadm {plane} plane-system"),
        ]
    };
    let core_at = |version: &str| format!("providers: ['cluster-api:{version}']");
    let [first, second] = ["v1.0.0", "v1.1.0"].map(|it_is| it.repository.step(&core_at(it_is)));
    let bundle = crate::support::payload("install", &[&first])
        + &crate::support::payload("upgrade", &[&second]);
    it.mixin
        .run(&["vendor", "--to", "vendor"], bundle)
        .success();
    let vendored = format!("{{repository: vendor, {}}}", core_at("v1.1.0"));
    it.mixin.step("upgrade", &vendored).success();
    assert_eq!(it.inventory(), inventory("v1.1.0", "v1.1.0"));
    it.without_writes(|| it.mixin.step("upgrade", &vendored))
        .success();

    it.run("upgrade", "providers: ['control-plane-kubeadm:v1.1.0']")
        .success();
    it.run("upgrade", &core_at("v1.2.0")).success();
    assert_eq!(it.inventory(), inventory("v1.2.0", "v1.1.0"));
}

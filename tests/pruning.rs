//! `prune` and `applySet`: nothing is deleted by surprise.

use crate::support::*;
use serde_json::{Value, json};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

const PART_OF: &str = "applyset.kubernetes.io/part-of";

fn present(site: &Site, names: &[&str]) -> Vec<bool> {
    names.iter().map(|name| site.is_present(name)).collect()
}

#[test]
fn prune_takes_the_entries_as_one_set_and_spares_what_kubectl_spares() {
    let (site, elsewhere, widgets) = (Site::new(), Site::new(), Widgets::new());
    let ours = |object: Value| {
        changed(
            object,
            &format!("metadata: {{labels: {{app: {}}}}}", site.namespace),
        )
    };
    let spare = unique("spare");
    let first = [
        widgets.crd(),
        widgets.one("a", ""),
        config_map("dropped", ""),
        object("v1/ServiceAccount", "a", ""),
        object("v1/Namespace", &spare, ""),
    ];
    site.run("install", &first.map(ours), "").success();
    site.run(
        "install",
        &[ours(config_map("server-side", ""))],
        "serverSide: true",
    )
    .success();
    elsewhere
        .run("install", &[ours(config_map("a", ""))], "")
        .success();

    site.mixin
        .write("a.yaml", ours(config_map("a", "")).to_string());
    let upgrade = |second: Value| {
        site.mixin.write("b.yaml", ours(second).to_string());
        site.mixin.step(
            "upgrade",
            format!(
                "{{manifests: [a.yaml, b.yaml], prune: true, selector: app={0}, namespace: {0}}}",
                site.namespace
            ),
        )
    };
    upgrade(object("v1/ConfigMap", "b", "typo: 1")).failure();
    assert_eq!(present(&site, &["configmap/dropped"]), [true]);
    upgrade(config_map("b", ""))
        .success()
        .prints("configmap/dropped pruned")
        .prints("1 deleted");
    let kept = [
        "configmap/a",
        "configmap/b",
        "configmap/server-side",
        "serviceaccount/a",
        &widgets.named("a"),
        &format!("namespace/{spare}"),
    ];
    assert_eq!(present(&site, &kept), [true; 6]);
    assert!(elsewhere.get("configmap/a").is_some());
}

#[test]
fn a_set_removes_what_a_later_version_drops_but_keeps_what_holds_data() {
    let (site, widgets, other) = (Site::new(), Widgets::new(), unique("other"));
    let claim = |name: &str, metadata: &str| {
        object(
            "v1/PersistentVolumeClaim",
            name,
            &format!(
                "metadata: {{{metadata}}}, spec: {{accessModes: [ReadWriteOnce], resources: {{requests: {{storage: 1Gi}}}}}}"
            ),
        )
    };
    let first = [
        widgets.crd(),
        widgets.one("a", ""),
        config_map("stays", ""),
        claim("data", ""),
        claim(
            "scratch",
            "annotations: {kubernetes.porter.sh/prunable: 'true'}",
        ),
        object("v1/Namespace", &other, ""),
        changed(
            config_map("far", ""),
            &format!("metadata: {{namespace: {other}}}"),
        ),
    ];
    site.run("install", &first, "applySet: shop").success();
    let record = site.live("secret/shop")["metadata"].clone();
    assert_eq!(
        record["annotations"]["applyset.kubernetes.io/additional-namespaces"],
        other
    );
    // What a controller copies the label to is no member.
    let id = record["labels"]["applyset.kubernetes.io/id"]
        .as_str()
        .unwrap();
    site.cluster.create(&changed(
        config_map("copy", ""),
        &format!(
            "metadata: {{namespace: {}, labels: {{{PART_OF}: {id}}}}}",
            site.namespace
        ),
    ));

    let plan = site
        .plan("upgrade", &first[2..3], "applySet: shop")
        .success()
        .json();
    assert_eq!(
        plan["changes"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|change| change["action"] == "delete")
            .count(),
        3
    );
    let outcome = site
        .run("upgrade", &first[2..3], "applySet: shop, wait: false")
        .success()
        .prints("3 deleted");
    outcome
        .logs("persistentvolumeclaim/data in")
        .logs(&format!("namespace/{other} is kept"));
    let names = [
        &widgets.named("a"),
        "persistentvolumeclaim/scratch",
        "persistentvolumeclaim/data",
        &widgets.crd_name(),
        "configmap/copy",
    ];
    assert_eq!(present(&site, &names), [false, false, true, true, true]);
    assert!(site.cluster.get("configmap/far", &other).is_none());
    assert_eq!(
        site.live("secret/shop")["metadata"]["annotations"]["applyset.kubernetes.io/contains-group-kinds"],
        "ConfigMap"
    );

    // As the controller that this control plane lacks would. An uninstall waits for a member that is still going.
    site.patch(
        "persistentvolumeclaim/scratch",
        json!({"metadata": {"finalizers": null}}),
    );
    site.mixin
        .step("uninstall", "applySet: shop")
        .success()
        .prints("configmap/stays deleted");
    assert_eq!(
        present(&site, &["secret/shop", "persistentvolumeclaim/data"]),
        [false, true]
    );
    site.mixin.step("uninstall", "applySet: shop").success();
}

#[test]
fn a_set_has_the_identity_that_kubectl_gives_it_and_respects_kubectls_own() {
    let site = Site::new();
    site.write(&[config_map("a", "")]);
    let mut kubectl = site.mixin.command(site.mixin.folder("bin").join("kubectl"));
    kubectl.env("KUBECTL_APPLYSET", "true").args([
        "apply",
        "-f",
        "app.yaml",
        "--prune",
        "--applyset=shop",
        "-n",
        &site.namespace,
    ]);
    Running::start(&mut kubectl, "").wait().success();
    let id = site.live("configmap/a")["metadata"]["labels"][PART_OF].clone();
    site.run("install", &[config_map("b", "")], "applySet: shop")
        .failure()
        .logs("managed by kubectl/");
    site.cluster
        .delete(&site.cluster.path("secret/shop", &site.namespace))
        .success();
    site.run(
        "install",
        &[config_map("a", ""), config_map("b", "")],
        "applySet: shop",
    )
    .success();
    assert_eq!(site.live("configmap/b")["metadata"]["labels"][PART_OF], id);
}

#[test]
fn a_set_refuses_what_would_cost_objects() {
    let site = Site::new().with(|mixin| mixin.env("CNAB_REVISION", "one"));
    let members = [config_map("a", ""), object("v1/Secret", "taken", "")];
    site.run("install", &members, "applySet: shop, description: first")
        .success();
    site.run("upgrade", &[], "applySet: shop")
        .failure()
        .logs("no objects in `app.yaml`");
    site.run("upgrade", &members[..1], "applySet: rival")
        .failure()
        .logs("belongs to the set");
    site.run("uninstall", &members[..1], "applySet: rival")
        .failure()
        .logs("belongs to the set");
    site.run("upgrade", &[config_map("b", "")], "applySet: taken")
        .failure()
        .logs("is not the record of an ApplySet");
    site.run(
        "install",
        &[config_map("b", "")],
        "applySet: shop, description: second",
    )
    .failure()
    .logs("an earlier step of this action");
    site.run(
        "upgrade",
        &[object("v1/ConfigMap", "b", "typo: 1")],
        "applySet: shop",
    )
    .failure()
    .logs("typo");
    assert_eq!(
        present(&site, &["configmap/a", "secret/taken", "configmap/b"]),
        [true, true, false]
    );
}

#[test]
fn a_set_is_not_uninstalled_past_its_selector() {
    let site = Site::new();
    let labelled = |name: &str| {
        changed(
            config_map(name, ""),
            &format!("metadata: {{labels: {{part: {name}}}}}"),
        )
    };
    let objects = ["web", "db"].map(labelled);
    site.run("install", &objects, "applySet: shop").success();
    site.run("uninstall", &objects, "applySet: shop, selector: part=web")
        .failure()
        .logs("`selector` does not match");
    assert_eq!(
        present(&site, &["configmap/web", "configmap/db"]),
        [true, true]
    );
    site.run("uninstall", &objects[..1], "applySet: shop, selector: part")
        .success();
    assert_eq!(
        present(&site, &["configmap/web", "configmap/db"]),
        [false, false]
    );
}

#[test]
fn a_set_may_bring_its_own_namespace_and_outlive_a_kind() {
    let (site, widgets, home) = (Site::new(), Widgets::new(), unique("home"));
    let (objects, fields) = (
        [
            config_map("a", ""),
            object("v1/Namespace", &home, ""),
            widgets.one("a", ""),
        ],
        format!("applySet: shop, namespace: {home}"),
    );
    site.run("install", &[widgets.crd()], "").success();
    site.run("install", &objects, &fields).success();
    site.run("uninstall", &[widgets.crd()], "").success();
    site.run("upgrade", &objects[..2], &fields)
        .success()
        .prints("2 unchanged");
}

#[test]
fn a_set_survives_a_kill_at_every_write() {
    let service = object("v1/Service", "middle", "spec: {clusterIP: None}");
    for fatal in 1.. {
        let site = Site::new();
        site.run("install", &[config_map("old", "")], "applySet: shop")
            .success();
        let writes = Arc::new(AtomicUsize::new(0));
        let counter = writes.clone();
        let proxy = FaultProxy::start(site.cluster, move |request| {
            if request.is_write() && counter.fetch_add(1, Ordering::SeqCst) + 1 == fatal {
                Fault::StallAfter
            } else {
                Fault::Pass
            }
        });
        let through_proxy = format!(
            "applySet: shop, kubeConfig: {}",
            json!(proxy.kubeconfig_with_token(&site.cluster.token(), &site.namespace))
        );
        let mut step = site.spawn("upgrade", std::slice::from_ref(&service), &through_proxy);
        eventually("the write is reached", || {
            writes.load(Ordering::SeqCst) >= fatal || !step.is_running()
        });
        std::thread::sleep(std::time::Duration::from_millis(300));
        step.signal(Signal::KILL);
        let was_finished = step.wait().code == Some(0);

        // The next version names neither the old kind nor the one that was under way.
        site.run(
            "upgrade",
            &[object("v1/ServiceAccount", "new", "")],
            "applySet: shop",
        )
        .success();
        assert_eq!(
            present(
                &site,
                &["configmap/old", "service/middle", "serviceaccount/new"]
            ),
            [false, false, true],
            "write {fatal}"
        );
        if was_finished {
            return assert_eq!(fatal, 5, "widen, create, prune and narrow");
        }
    }
}

#[test]
fn a_prunable_namespace_stays_with_a_claim_that_is_kept() {
    let (site, name) = (Site::new(), unique("data"));
    let namespace = object(
        "v1/Namespace",
        &name,
        "metadata: {annotations: {kubernetes.porter.sh/prunable: 'true'}}",
    );
    let spec = "spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}";
    let objects = [
        config_map("a", ""),
        namespace,
        object(
            "v1/PersistentVolumeClaim",
            "data",
            &format!("metadata: {{namespace: {name}}}, {spec}"),
        ),
    ];
    site.run("install", &objects, "applySet: shop").success();
    site.run("upgrade", &objects[..1], "applySet: shop")
        .success()
        .logs("persistentvolumeclaim/data would go with it");
    site.run("upgrade", &objects[..1], "applySet: shop")
        .success();
    assert_eq!(present(&site, &[&format!("namespace/{name}")]), [true]);
}

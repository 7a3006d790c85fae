//! A set belongs to its installation.

use crate::support::*;
use serde_json::{Value, json};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Barrier};

const OWNER: &str = "kubernetes.porter.sh/installation";

fn run_as(
    site: &Site,
    installation: &str,
    action: &str,
    objects: &[Value],
    fields: &str,
) -> Outcome {
    site.write(objects);
    let step = payload(action, &[&format!("{{manifests: [app.yaml], {fields}}}")]);
    site.mixin
        .run(&[action, "--installation", installation], step)
}

#[test]
fn another_installation_is_refused_with_the_owners_name() {
    let site = Site::new().with(|mixin| {
        mixin
            .env("PORTER_INSTALLATION_NAME", "blue")
            .env("PORTER_INSTALLATION_NAMESPACE", "team")
    });
    site.run("install", &[config_map("blue", "")], "applySet: shop")
        .success();
    assert_eq!(
        site.live("secret/shop")["metadata"]["annotations"][OWNER],
        "team/blue"
    );
    for action in ["install", "upgrade", "uninstall"] {
        let refused = run_as(
            &site,
            "team/green",
            action,
            &[config_map("green", "")],
            "applySet: shop",
        )
        .failure();
        refused
            .logs("belongs to the installation `team/blue`, and this is `team/green`")
            .logs("hint: give each");
    }
    run_as(
        &site,
        "team/green",
        "uninstall",
        &[config_map("blue", "")],
        "",
    )
    .failure()
    .logs("`team/blue`");
    assert!(site.is_present("configmap/blue") && site.get("configmap/green").is_none());
}

#[test]
fn a_record_without_an_owner_gets_the_first_and_a_nameless_plan_acts_as_it() {
    let (site, objects) = (Site::new(), [config_map("a", "")]);
    site.run("install", &objects, "applySet: shop").success();
    assert!(site.live("secret/shop")["metadata"]["annotations"][OWNER].is_null());
    run_as(&site, "blue", "upgrade", &objects, "applySet: shop").success();
    run_as(&site, "green", "upgrade", &objects, "applySet: shop")
        .failure()
        .logs("`blue`");
    site.run("upgrade", &objects, "applySet: shop")
        .failure()
        .logs("this run names none");
    assert_eq!(
        site.plan("upgrade", &objects, "applySet: shop")
            .success()
            .json()["changes"][0]["action"],
        "unchanged"
    );
}

#[test]
fn a_shared_crd_and_namespace_go_with_the_last_installation() {
    let (site, widgets, shared) = (Site::new(), Widgets::new(), unique("shared"));
    let run = |name: &str, action: &str| {
        let objects = [
            widgets.crd(),
            object("v1/Namespace", &shared, ""),
            config_map(name, ""),
        ];
        run_as(
            &site,
            name,
            action,
            &objects,
            &format!("applySet: {name}, wait: false"),
        )
        .success()
    };
    let holders = || {
        [widgets.crd_name(), format!("namespace/{shared}")].map(|holder| site.is_present(&holder))
    };
    for [first, last] in [["blue", "green"], ["green", "blue"]] {
        eventually("the Namespace is gone", || {
            site.get(&format!("namespace/{shared}")).is_none()
        });
        run("blue", "install");
        run("green", "install");
        run("blue", "upgrade").prints("3 unchanged");
        run(first, "uninstall").logs("is kept");
        assert_eq!(holders(), [true, true]);
        run(last, "uninstall").never_says("is kept");
        assert_eq!(holders(), [false, false]);
    }
}

#[test]
fn two_steps_with_one_set_are_refused_with_no_revision() {
    let site = Site::new();
    site.write(&[config_map("a", "")]);
    let spelt_out = format!(
        "{{manifests: [app.yaml], applySet: shop, namespace: {}}}",
        site.namespace
    );
    let steps = payload(
        "install",
        &["{manifests: [app.yaml], applySet: shop}", &spelt_out],
    );
    site.mixin
        .run(&["install"], steps)
        .failure()
        .logs("has the same `applySet`");
}

#[test]
fn an_uninstall_finds_its_record_from_another_default_namespace() {
    let (site, elsewhere) = (Site::new(), Site::new());
    let (installation, objects) = (
        unique("blue"),
        [config_map("a", ""), config_map("unnamed", "")],
    );
    run_as(&site, &installation, "install", &objects, "applySet: shop").success();
    elsewhere.run("install", &objects[..1], "").success();
    run_as(
        &elsewhere,
        &installation,
        "uninstall",
        &objects[..1],
        "applySet: shop",
    )
    .success()
    .prints("2 deleted");
    assert!(site.get("secret/shop").is_none() && site.get("configmap/unnamed").is_none());
    assert!(elsewhere.is_present("configmap/a"));
}

#[test]
fn a_run_that_another_overtakes_orphans_nothing() {
    let site = Site::new();
    let (stays, late) = (
        config_map("stays", ""),
        object("v1/ServiceAccount", "late", ""),
    );
    site.run("install", std::slice::from_ref(&stays), "applySet: shop")
        .success();
    let (gate, is_held) = (Arc::new(Barrier::new(2)), Arc::new(AtomicBool::new(false)));
    let (proxy_gate, proxy_is_held) = (gate.clone(), is_held.clone());
    let proxy = FaultProxy::start(site.cluster, move |request| {
        if request.is_write() && request.path().ends_with("/serviceaccounts") {
            proxy_is_held.store(true, Ordering::SeqCst);
            proxy_gate.wait();
        }
        Fault::Pass
    });
    let kubeconfig = json!(proxy.kubeconfig_with_token(&site.cluster.token(), &site.namespace));
    let slow = site.spawn(
        "upgrade",
        &[stays.clone(), late],
        &format!("applySet: shop, kubeConfig: {kubeconfig}"),
    );
    eventually("the slow run is about to create", || {
        is_held.load(Ordering::SeqCst)
    });
    site.run("upgrade", std::slice::from_ref(&stays), "applySet: shop")
        .success();
    gate.wait();
    slow.wait().failure().logs("another run changed the set");

    site.run("upgrade", &[stays], "applySet: shop")
        .success()
        .prints("serviceaccount/late pruned");
}

#[test]
fn a_step_with_no_set_leaves_another_installations_members_alone() {
    let site = Site::new();
    run_as(
        &site,
        "blue",
        "install",
        &[config_map("a", "by: blue")],
        "applySet: shop",
    )
    .success();
    run_as(
        &site,
        "green",
        "install",
        &[config_map("a", "by: green")],
        "",
    )
    .failure()
    .logs("installation `blue`");
    assert_eq!(site.live("configmap/a")["data"]["by"], "blue");
    run_as(&site, "blue", "upgrade", &[config_map("a", "by: blue")], "")
        .success()
        .logs("takes 1 object out of a set");
}

#[test]
fn two_spellings_of_one_set_are_refused_before_either_prunes() {
    let site = Site::new();
    site.run(
        "install",
        &[config_map("a", ""), config_map("b", "")],
        "applySet: shop",
    )
    .success();
    site.write(&[config_map("a", "")]);
    let steps = [
        "{manifests: [app.yaml], applySet: shop}",
        "{manifests: [app.yaml], applySet: shop, context: test}",
    ];
    site.mixin
        .run(&["upgrade"], payload("upgrade", &steps))
        .failure()
        .logs("the same `applySet` as step 1");
    assert!(site.is_present("configmap/b"));
}

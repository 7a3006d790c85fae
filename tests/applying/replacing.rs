//! What `force` replaces, and what it never does.

use super::*;

#[test]
fn force_replaces_only_for_immutability_and_only_with_something_valid() {
    let site = Site::new();
    let uid = || site.live("deployment/web")["metadata"]["uid"].clone();
    site.run("install", &[deployment("web", "a")], "").success();
    let first = uid();
    let reselected = changed(deployment("other", "a"), "metadata: {name: web}");
    site.run("upgrade", &[deployment("web", "b")], "force: true")
        .success()
        .prints("configured");
    site.run(
        "upgrade",
        &[changed(deployment("web", "b"), "spec: {replicas: -3}")],
        "force: true",
    )
    .failure();
    site.run(
        "upgrade",
        &[changed(reselected.clone(), "spec: {replicas: -3}")],
        "force: true",
    )
    .failure()
    .logs("was not replaced");
    site.run("upgrade", std::slice::from_ref(&reselected), "")
        .failure()
        .logs("immutable")
        .logs("`force: true`");
    assert_eq!(
        site.plan("upgrade", std::slice::from_ref(&reselected), "force: true")
            .success()
            .json()["changes"][0]["action"],
        "replace"
    );
    assert_eq!(uid(), first);
    site.run("upgrade", &[reselected], "gracePeriod: 0")
        .success()
        .prints("deployment.apps/web replaced");
    assert_ne!(uid(), first);
}

#[test]
fn force_never_empties_a_namespace_or_a_kind() {
    let (site, widgets) = with_widgets();
    site.run(
        "install",
        &[config_map("precious", ""), widgets.one("precious", "")],
        "",
    )
    .success();
    let bad_label = object(
        "v1/Namespace",
        &site.namespace,
        "metadata: {labels: {a: 'not valid!'}}",
    );
    site.run("upgrade", &[bad_label], "force: true").failure();
    site.run(
        "upgrade",
        &[widgets.crd_with("Cluster", "{type: object}")],
        "force: true",
    )
    .failure()
    .logs("never replaced");
    assert!(
        site.get("configmap/precious").is_some() && site.get(&widgets.named("precious")).is_some()
    );
}

#[test]
fn force_tries_a_service_without_the_port_that_it_still_holds() {
    let site = Site::new();
    let service = |address: &str, port: &str| {
        [object(
            "v1/Service",
            "a",
            &format!(
                "spec: {{type: NodePort, clusterIP: {address}, ports: [{{name: {port}, port: 80, nodePort: 30017}}]}}"
            ),
        )]
    };
    site.run("install", &service("10.96.0.17", "http"), "")
        .success();
    site.run(
        "upgrade",
        &service("10.96.0.18", "Not_Valid"),
        "force: true",
    )
    .failure()
    .logs("was not replaced");
    assert_eq!(site.live("service/a")["spec"]["clusterIP"], "10.96.0.17");
    site.run("upgrade", &service("10.96.0.18", "http"), "force: true")
        .success()
        .prints("replaced");
}

#[test]
fn force_replaces_a_pod_that_gains_a_container() {
    let site = Site::new();
    let pod = |more: &str| {
        [object(
            "v1/Pod",
            "a",
            &format!("spec: {{containers: [{{name: a, image: a}}, {more}]}}"),
        )]
    };
    site.run("install", &pod(""), "").success();
    site.run("upgrade", &pod("{name: b, image: b}"), "force: true")
        .success()
        .prints("pod/a replaced");
}

//! What is refused is reported with its place, and stops nothing else.

use super::*;

#[test]
fn all_failed_objects_are_reported_with_file_and_line_and_the_rest_are_applied() {
    let site = Site::new();
    let needy = changed(
        deployment("needy", "a"),
        "spec: {template: {spec: {volumes: [{name: v, configMap: {name: typo}}]}}}",
    );
    let objects = [
        object("v1/ConfigMap", "typo", "date: {}"),
        config_map("good", ""),
        changed(deployment("web", "a"), "spec: {replicas: -3}"),
        needy,
    ];
    let outcome = site
        .run("install", &objects, "")
        .failure()
        .logs("3 objects could not be applied");
    outcome
        .logs("app.yaml:2: configmap/typo")
        .logs("unknown field \"date\"")
        .logs("app.yaml:6: deployment.apps/web");
    outcome
        .logs("not applied, since it needs configmap/typo")
        .prints("configmap/good created");
    site.run("install", &objects[..1], "validate: false")
        .success();
}

#[test]
fn a_failed_merge_is_told_from_its_neighbours() {
    let site = Site::new();
    let all = |image| {
        (0..8)
            .map(|number| merged_deployment(&format!("web{number}"), image))
            .collect::<Vec<_>>()
    };
    site.run("install", &all("a"), "").success();
    let mut next = all("b");
    next[2]["spec"]["template"]["spec"]["containers"][0]["imagePull"] = "typo".into();
    let outcome = site
        .run("upgrade", &next, "")
        .failure()
        .logs("1 object could not")
        .logs("app.yaml:6: deployment.apps/web2");
    assert_eq!(
        outcome
            .logs("unknown field")
            .stdout
            .matches("configured")
            .count(),
        7
    );
}

#[test]
fn what_cannot_work_is_refused_before_the_first_write() {
    let site = Site::new();
    for (bad, fields, expected) in [
        (
            object("v1/ConfigMap", "b", "metadata: {namespace: elsewhere}"),
            format!("namespace: {}", site.namespace),
            "does not match the step's",
        ),
        (
            object("example.test/v1/Absent", "b", ""),
            String::new(),
            "is not served by the cluster",
        ),
        (
            object("batch/v1beta1/CronJob", "b", ""),
            String::new(),
            "use `apiVersion: batch/v1`",
        ),
        (
            yaml("{apiVersion: v1, kind: Pod, metadata: {generateName: b-}}"),
            String::new(),
            "generateName",
        ),
        (
            config_map("b", ""),
            "selector: a=b".into(),
            "no objects match the selector",
        ),
    ] {
        site.run("install", &[config_map("a", ""), bad], &fields)
            .failure()
            .logs(expected);
        assert!(site.get("configmap/a").is_none());
    }
}

#[test]
fn the_servers_warnings_are_shown() {
    let site = Site::new();
    let twice = "spec: {template: {spec: {containers: [{name: a, image: a, env: [{name: A, value: a}, {name: A, value: b}]}]}}}";
    site.run("install", &[changed(deployment("web", "a"), twice)], "")
        .success()
        .logs("warning: spec.template.spec.containers[0].env[1]");
}

#[test]
fn no_failure_shows_a_secrets_values() {
    let site = Site::new();
    let secret = |fields: &str| [object("v1/Secret", "db", fields)];
    let echo = Server::webhook(|request| {
        if request["object"]["data"]["echo"].is_null() {
            Ok(())
        } else {
            Err(request["object"].to_string())
        }
    });
    site.run(
        "install",
        &[
            site.webhook(&echo, "", &["secrets"]),
            secret("stringData: {old: 'hunter2-old&<\"'}")[0].clone(),
        ],
        "",
    )
    .success();
    for (manifest, fields) in [
        ("stringData: {old: 'hunter2-new&<\"'}", "overwrite: false"),
        ("stringData: {echo: 'hunter2-new&<\"'}", ""),
        ("stringData: {new: 987654321.5}", "serverSide: true"),
        ("stringData: {new: hunter2-new}, typo: 1", ""),
        ("stringData: {new: hunter2-new}, type: other", ""),
        ("stringData: {new: 987654321}", "serverSide: true"),
        ("stringData: {new: 987654321}", ""),
        ("data: {new: hunter2-new}", ""),
        ("stringData: {echo: hunter2-new}", ""),
        ("stringData: {echo: hunter2-new}", "serverSide: true"),
        (
            "stringData: {echo: hunter2-new}, metadata: {finalizers: [a.io/b]}",
            "",
        ),
    ] {
        for outcome in [
            site.run("upgrade", &secret(manifest), fields),
            site.plan("upgrade", &secret(manifest), fields),
        ] {
            outcome
                .failure()
                .logs("secret/db")
                .never_says("hunter2")
                .never_says("aHVudGVy")
                .never_says("7654321");
        }
    }
}

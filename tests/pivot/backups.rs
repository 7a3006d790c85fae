//! `export` and `import`.

use super::stage::*;
use crate::support::*;
use serde_json::json;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

fn export(stage: &Stage, fields: &str) -> String {
    format!("namespace: {}\nexport: {{{fields}}}\n", stage.namespace)
}

fn import(stage: &Stage, path: &str) -> String {
    format!(
        "kubeConfig: {}\nimport: {{path: {path}}}\n",
        stage.target.kubeconfig().display()
    )
}

fn mode(path: &Path) -> u32 {
    path.metadata().unwrap().permissions().mode() & 0o777
}

#[test]
fn an_export_changes_nothing_and_imports_as_it_was_even_when_paused() {
    for (path, private) in [
        (
            "out/backup",
            "out/backup/Secret_NAMESPACE_a-kubeconfig.yaml",
        ),
        ("b.tar.gz", "b.tar.gz"),
    ] {
        let (stage, mixin) = (Stage::new(), Mixin::offline());
        let mixin = mixin.kubeconfig(stage.source.kubeconfig());
        stage.add_class();
        stage.add_cluster("a", of_class());
        stage.add_cluster("sleeping", json!({"paused": true}));
        let before = stage.essence(stage.source);

        let step = export(&stage, &format!("path: {path}"));
        mixin
            .step("install", step.clone() + "dryRun: true")
            .success()
            .logs("would export 10 objects");
        assert!(!mixin.path(path).exists());
        mixin
            .step("backup", &step)
            .success()
            .logs("unless it is a bundle output or state")
            .never_says(KUBECONFIG);
        mixin.step("backup", &step).success();
        assert_eq!(stage.essence(stage.source), before);
        assert_eq!(
            mode(&mixin.path(&private.replace("NAMESPACE", &stage.namespace))),
            0o600
        );

        mixin
            .step("install", import(&stage, path) + "dryRun: true")
            .success()
            .prints("10 to create");
        assert!(stage.names(stage.target).is_empty());
        mixin
            .step("restore", import(&stage, path))
            .success()
            .logs("must no longer be active");
        assert_eq!(stage.essence(stage.target), before);
    }
}

#[test]
fn interrupted_exports_and_imports_are_finished_by_running_again() {
    let stage = Stage::new();
    stage.add_cluster("a", json!({}));
    let (before, mixin) = (stage.essence(stage.source), Mixin::on(stage.source));
    let kill_at = |side: &Cluster, step: &str, is_it: fn(&Request) -> bool| {
        let proxy = FaultProxy::start(side, move |request| {
            if is_it(request) {
                Fault::Stall
            } else {
                Fault::Pass
            }
        });
        let running = mixin.spawn_step(
            "install",
            format!("{step}kubeConfig: {}", proxy.kubeconfig().display()),
        );
        eventually("the step gets there", || proxy.requests().iter().any(is_it));
        drop(running);
        assert_eq!(stage.objects(side)["Cluster/a"]["spec"]["paused"], true);
    };
    let step = export(&stage, "path: out");
    kill_at(stage.source, &step, |request| {
        String::from_utf8_lossy(&request.body).contains(r#""paused":null"#)
    });
    mixin.step("install", step).success();
    assert_eq!(stage.essence(stage.source), before);

    kill_at(stage.target, "import: {path: out}\n", |request| {
        is_write(request) && request.path().ends_with("/boxes")
    });
    mixin.step("install", import(&stage, "out")).success();
    assert_eq!(stage.essence(stage.target), before);
}

#[test]
fn a_running_cluster_does_not_get_its_old_machines_back() {
    let stage = Stage::new();
    stage.add_cluster("a", json!({}));
    stage.add_cluster("b", json!({}));
    let mixin = Mixin::on(stage.source);
    mixin
        .step("install", export(&stage, "path: out, clusters: [a]"))
        .success()
        .logs("exported 4 objects");
    mixin.step("install", import(&stage, "out")).success();
    stage.target.delete(&stage.path("Box/a")).success();

    let mark = stage.target.mark();
    mixin
        .step("install", import(&stage, "out"))
        .success()
        .logs("their Cluster is already here");
    assert_eq!(mark.writes_in(&stage.namespace), []);
    mixin
        .step("install", export(&stage, "path: out, clusters: [b]"))
        .failure()
        .logs("not part of this export");
}

#[test]
fn what_no_export_wrote_is_refused_by_name() {
    let stage = Stage::new();
    let mixin = Mixin::on(stage.source);
    let object = "{apiVersion: v1, kind: Secret, metadata: {name: a, namespace: a, uid: '1'}}";
    mixin.write("empty/notes.txt", "");
    mixin.write("plain/a.yaml", object.replace(", uid: '1'", ""));
    mixin.write("twice/a.yaml", object);
    mixin.write("twice/b.yaml", object);
    mixin.write("foreign/a.yaml", object.replace("v1", "absent.test/v1"));
    mixin.write("broken.tar.gz", "text");
    for (path, message) in [
        ("absent", "cannot read `import.path`"),
        ("broken.tar.gz", "cannot read `import.path`"),
        ("empty", "holds no objects"),
        ("plain", "plain/a.yaml:1: it lacks"),
        (
            "twice",
            "twice/b.yaml:1: the same object is at twice/a.yaml",
        ),
        ("foreign", "foreign/a.yaml:1: the cluster does not serve"),
    ] {
        mixin
            .step("install", import(&stage, path))
            .failure()
            .logs(message);
    }
    mixin
        .step("install", export(&stage, "path: out"))
        .failure()
        .logs("nothing to export");
    mixin
        .step("install", export(&stage, "path: plain/a.yaml"))
        .failure()
        .logs("is in the way");
}

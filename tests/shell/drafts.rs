//! Editing, saving and removing, from scripts.

use super::*;
use std::os::unix::fs::PermissionsExt;

#[test]
fn a_new_cluster_starts_from_its_flavors_and_is_made_only_once_it_is_valid_and_confirmed() {
    let desk = Desk::new();
    let mark = desk.management.mark();
    desk.editing("")
        .run("config prod")
        .failure()
        .logs("the variable `REGION` has no value");
    let draft = desk.run("cat prod/spec").success();
    draft
        .prints("# flavor: topology\n")
        .prints("\n  REGION:\n")
        .prints("\n  # SIZE: small\n");
    let line = 1 + draft
        .stdout
        .lines()
        .position(|line| line == "  REGION:")
        .unwrap();
    desk.run("save --yes")
        .failure()
        .logs(&format!("/stand-in/prod/spec:{line}: "));

    desk.editing("s/REGION:/REGION: south/")
        .run("config prod; cat prod/plan; save")
        .failure()
        .prints("create    cluster.cluster.x-k8s.io/prod")
        .logs("add `--yes`");
    assert_eq!(mark.writes_in(&desk.namespace), []);
    let state = desk
        .mixin
        .folder("home")
        .join(".local/state/porter-kubernetes-shell");
    assert_eq!(
        state.metadata().unwrap().permissions().mode() & 0o777,
        0o700
    );

    desk.run("apply --yes --wait; cat prod/plan prod/spec")
        .success()
        .prints("there is no draft")
        .prints("REGION: south");
    assert_eq!(desk.workers(), 1);

    desk.run("rm --yes prod/spec").failure().logs("is a file");
    desk.run("rm prod")
        .failure()
        .prints("delete    cluster.cluster.x-k8s.io/prod")
        .logs("add `--yes`");
    desk.run("cd prod; rm --yes .; pwd")
        .success()
        .prints("/stand-in\n");
    assert_eq!(desk.get("clusters.cluster.x-k8s.io/prod"), None);
    assert_eq!(desk.stand_in.destroyed().len(), 2);
}

#[test]
fn a_change_meanwhile_is_noticed_and_a_saved_mask_keeps_its_value() {
    let mut desk = Desk::with_prod();
    desk.mixin = desk.mixin.env("PASSWORD", "from-the-environment");
    let secret = || desk.get("secret/prod-credentials").unwrap()["data"].take();
    let before = secret();
    desk.editing(&set_workers(3)).run("config prod").success();
    desk.scale(2);
    desk.run("save --yes")
        .failure()
        .logs("`workerMachineCount` went from `1` to `2`");
    assert_eq!(desk.workers(), 2);

    desk.run("discard; config prod; save --yes")
        .success()
        .never_says(PASSWORD);
    assert_eq!((desk.workers(), secret()), (json!(3), before));
}

#[test]
fn a_cluster_that_something_else_made_is_read_and_not_saved_from_a_guessed_template() {
    let desk = Desk::new();
    desk.create_bare("theirs");
    let mark = desk.management.mark();
    desk.editing("s/v1.32.5/v1.33.0/")
        .run("cat theirs/spec; config theirs; save --yes")
        .failure()
        .prints("kubernetesVersion: v1.32.5\ncontrolPlaneMachineCount: 3\n")
        .prints("Its ClusterClass is theirs")
        .logs("name it as `flavor` or `template`");
    desk.run("rm theirs --yes").failure().logs("is paused");
    assert_eq!(mark.writes_in(&desk.namespace), []);
}

//! A local cluster as an interrupted run, or a restart of its host, leaves it.

use super::local::{INIT, LOCAL, shop};
use super::*;

const UNFINISHED: &str = "porter-shop.v1.unfinished";

fn installed() -> Option<(StandInDocker, Mixin, Arc<Cluster>)> {
    let docker = StandInDocker::start();
    let mixin = shop(&docker)?;
    mixin.step("install", LOCAL).success();
    let cluster = docker.cluster().unwrap();
    Some((docker, mixin, cluster))
}

/// The node becomes ready only once the run has asked twice.
fn let_finish_waiting(docker: &StandInDocker, start: impl FnOnce() -> Running) {
    docker.host().calls.clear();
    let run = start();
    eventually("the run asks again", || {
        let calls = docker.host().calls.clone();
        calls.iter().filter(|it| it.contains("/readyz")).count() > 1
    });
    docker.host().failing.clear();
    run.wait().success();
}

#[test]
fn a_node_that_is_still_starting_is_awaited_whoever_has_started_it() {
    let Some((docker, mixin, cluster)) = installed() else {
        return;
    };
    docker.host().node.as_mut().unwrap().state = "exited";
    docker.host().failing = vec!["/readyz"];
    let impatient = LOCAL.replace("local:", "timeout: 1, local:");
    mixin
        .step("uninstall", impatient)
        .failure()
        .logs("`porter-shop` is not ready after 1s");
    assert!(cluster.get("configmap/app", "default").is_some());

    let_finish_waiting(&docker, || mixin.spawn_step("uninstall", LOCAL));
    assert!(docker.host().node.is_none());
}

#[test]
fn init_reads_nothing_from_a_node_that_is_still_starting() {
    let Some((docker, mixin, cluster)) = installed() else {
        return;
    };
    let mixin = with_files(mixin);
    docker.host().failing = vec!["/readyz", "cat /etc/kubernetes/admin.conf"];
    let_finish_waiting(&docker, || mixin.spawn(&INIT, ""));
    let providers = cluster.list("providers.clusterctl.cluster.x-k8s.io", "");
    assert_eq!(providers.len(), 2);
}

#[test]
fn a_node_whose_admin_has_got_no_rights_is_replaced_only_if_it_is_unfinished() {
    let Some((docker, mixin, first)) = installed() else {
        return;
    };
    let powerless = first.account_kubeconfig("default", "[]");
    docker.host().node.as_mut().unwrap().admin_kubeconfig = Some(powerless);
    mixin.step("install", LOCAL).failure().logs("forbidden");
    assert!(Arc::ptr_eq(&first, &docker.cluster().unwrap()));

    docker.host().volumes.insert(UNFINISHED.into());
    mixin.step("install", LOCAL).success();
    let second = docker.cluster().unwrap();
    assert!(!Arc::ptr_eq(&first, &second) && second.get("configmap/app", "default").is_some());
}

#[test]
fn an_install_that_got_no_further_than_half_a_node_is_uninstalled() {
    let docker = StandInDocker::start();
    let Some(mixin) = shop(&docker).map(with_files) else {
        return;
    };
    docker.host().failing = vec!["kubeadm init", "rm -f"];
    mixin.step("install", step(1, "")).failure();
    docker.host().failing.clear();
    mixin
        .step("uninstall", step(1, ""))
        .success()
        .logs("there is no cluster `prod`");
    assert!(docker.host().node.is_none() && docker.host().volumes.is_empty());
}

#[test]
fn an_unfinished_node_that_may_hold_a_cluster_is_not_replaced() {
    let Some((docker, mixin, cluster)) = installed() else {
        return;
    };
    Contract::V1Beta2.install(&cluster);
    cluster.create(&object(
        "cluster.x-k8s.io/v1beta2/Cluster",
        "prod",
        "metadata: {namespace: default}",
    ));
    docker.host().volumes.insert(UNFINISHED.into());
    docker.host().node.as_mut().unwrap().state = "exited";

    for silent in ["/readyz", "cat /etc/kubernetes/admin.conf"] {
        docker.host().failing = vec![silent];
        mixin
            .step("install", LOCAL.replace("local:", "timeout: 1, local:"))
            .failure()
            .logs("cannot tell whether")
            .logs("kind delete cluster --name porter-shop");
    }
    docker.host().failing.clear();
    mixin.step("install", LOCAL).success().prints("unchanged");
    assert!(docker.host().volumes.is_empty() && docker.host().lost.is_empty());
}

#[test]
fn a_node_that_has_never_run_or_is_half_removed_counts_as_gone() {
    let docker = StandInDocker::start();
    let Some(mixin) = shop(&docker) else { return };
    let leave = |state| {
        docker.host().failing = vec!["kubeadm init", "rm -f"];
        mixin.step("install", LOCAL).failure();
        let mut host = docker.host();
        (host.failing, host.volumes, host.calls) = Default::default();
        host.node.as_mut().unwrap().state = state;
    };
    leave("dead");
    mixin.step("uninstall", LOCAL).success();
    assert!(docker.host().node.is_none());

    leave("removing");
    let rerun = mixin.spawn_step("uninstall", LOCAL);
    eventually("the rerun asks again", || docker.host().calls.len() > 1);
    docker.host().node = None;
    rerun.wait().success().logs("nothing to uninstall");

    leave("created");
    mixin.step("install", LOCAL).success();
    assert!(
        docker
            .cluster()
            .unwrap()
            .get("configmap/app", "default")
            .is_some()
    );

    // An earlier uninstall says nothing of what has been installed since.
    docker
        .host()
        .volumes
        .insert("porter-shop.v1.cleared".into());
    mixin.step("install", LOCAL).success();
    docker.host().node = None;
    mixin
        .step("uninstall", "{local: true, clusters: [{name: prod}]}")
        .failure()
        .logs("the step's clusters cannot be deleted");
}

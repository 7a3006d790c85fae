//! `local`, with the real kind on a stand-in for Docker.

use super::*;

const APP: &str = "{apiVersion: v1, kind: ConfigMap, metadata: {name: app}}";
const LOCAL: &str = "{description: App, manifests: [app.yaml], local: true}";

fn shop(docker: &StandInDocker) -> Option<Mixin> {
    let mixin = docker.serve(Mixin::offline().env("CNAB_INSTALLATION_NAME", "shop"))?;
    mixin.write("app.yaml", APP);
    Some(mixin)
}

#[test]
fn a_local_cluster_is_made_found_again_and_removed_once_it_holds_no_cluster() {
    let docker = StandInDocker::start();
    let Some(mixin) = shop(&docker) else { return };
    let users = mixin.folder("home").join(".kube/config");
    fs::create_dir(users.parent().unwrap()).unwrap();
    fs::write(&users, "# the user's own").unwrap();

    plan(&mixin, "install", LOCAL)
        .success()
        .logs("create the local kind cluster `porter-shop`")
        .prints("create    configmap/app");
    assert!(docker.host().node.is_none());

    docker.host().failing = vec!["kubeadm init"];
    mixin.step("install", LOCAL).failure();
    assert!(docker.host().node.is_none());
    assert!(docker.host().volumes.is_empty());

    // With its own clean-up failing too, kind leaves the node half made.
    docker.host().failing = vec!["kubeadm init", "rm -f"];
    mixin.step("install", LOCAL).failure();
    assert!(docker.host().node.is_some());
    docker.host().failing.clear();
    let node =
        "{nodeImage: 'registry.test/node:v1', extraMounts: [{hostPath: /srv/a b, readOnly: true}]}";
    mixin
        .step("install", LOCAL.replace("true", node))
        .success()
        .logs("create the local kind cluster `porter-shop`");
    let cluster = docker.cluster().unwrap();
    assert!(cluster.get("configmap/app", "default").is_some());
    let calls = docker.host().calls.clone();
    let run = calls.iter().rfind(|call| call.starts_with("run ")).unwrap();
    assert!(
        run.ends_with(" registry.test/node:v1") && run.contains("--volume=/srv/a b:/srv/a b:ro"),
        "{run}"
    );

    docker.host().node.as_mut().unwrap().is_running = false;
    mixin
        .step("upgrade", LOCAL)
        .success()
        .logs("using the local kind cluster `porter-shop`")
        .logs(&cluster.url())
        .prints("unchanged");

    let mixin = mixin.env("HOSTNAME", BUNDLE_CONTAINER);
    for _ in 0..2 {
        let outcome = mixin.step("upgrade", LOCAL).success();
        outcome.logs("server https://localhost:");
    }
    assert!(docker.host().has_joined_network);

    Contract::V1Beta2.install(&cluster);
    cluster.create(&json!({
        "apiVersion": "cluster.x-k8s.io/v1beta2", "kind": "Cluster",
        "metadata": {"name": "prod", "namespace": "kube-public"},
    }));
    // As if it had been put to use after a creation that was killed at its very end.
    docker
        .host()
        .volumes
        .insert("porter-shop.v1.unfinished".into());
    mixin.step("install", LOCAL).success().prints("unchanged");
    assert!(docker.host().volumes.is_empty());
    mixin.step("uninstall", LOCAL).success().logs(
        "keeping the local kind cluster `porter-shop`, which holds cluster.cluster.x-k8s.io/prod",
    );
    cluster.delete(&cluster.path(PROD, "kube-public")).success();
    mixin.step("uninstall", LOCAL).success();
    assert!(docker.host().node.is_none() && docker.host().volumes.is_empty());
    mixin
        .step("uninstall", LOCAL)
        .success()
        .logs("nothing to uninstall");
    let with_cluster = "{local: true, clusters: [{name: prod}]}";
    mixin
        .step("uninstall", with_cluster)
        .failure()
        .logs("the step's clusters cannot be deleted");
    assert_eq!(fs::read_to_string(users).unwrap(), "# the user's own");
}

#[test]
fn a_node_that_is_still_starting_is_awaited_whoever_has_started_it() {
    let docker = StandInDocker::start();
    let Some(mixin) = shop(&docker) else { return };
    mixin.step("install", LOCAL).success();
    let cluster = docker.cluster().unwrap();
    docker.host().node.as_mut().unwrap().is_running = false;
    docker.host().failing = vec!["/readyz"];
    let impatient = LOCAL.replace("local:", "timeout: 1, local:");
    mixin
        .step("uninstall", impatient)
        .failure()
        .logs("`porter-shop` is not ready after 1s");
    assert!(cluster.get("configmap/app", "default").is_some());

    docker.host().calls.clear();
    let rerun = mixin.spawn_step("uninstall", LOCAL);
    eventually("the rerun asks again", || {
        let calls = docker.host().calls.clone();
        calls.iter().filter(|it| it.contains("/readyz")).count() > 1
    });
    docker.host().failing.clear();
    rerun.wait().success();
    assert!(docker.host().node.is_none());
}

#[test]
fn a_node_whose_admin_has_got_no_rights_is_replaced_only_if_it_is_unfinished() {
    let docker = StandInDocker::start();
    let Some(mixin) = shop(&docker) else { return };
    mixin.step("install", LOCAL).success();
    let first = docker.cluster().unwrap();
    let powerless = first.account_kubeconfig("default", "[]");
    docker.host().node.as_mut().unwrap().admin_kubeconfig = Some(powerless);
    mixin.step("install", LOCAL).failure().logs("forbidden");
    assert!(Arc::ptr_eq(&first, &docker.cluster().unwrap()));

    let mark = "porter-shop.v1.unfinished";
    docker.host().volumes.insert(mark.into());
    mixin.step("install", LOCAL).success();
    let second = docker.cluster().unwrap();
    assert!(!Arc::ptr_eq(&first, &second) && second.get("configmap/app", "default").is_some());
}

#[test]
fn no_local_cluster_is_made_for_a_faulty_step_a_broken_kubeconfig_or_an_upgrade() {
    let docker = StandInDocker::start();
    let Some(mixin) = shop(&docker).map(with_files) else {
        return;
    };
    let whole = step(1, "");
    for (fault, message) in [
        (whole.replace("REGION", "ZONE"), "REGION"),
        (whole.replace("cni.yaml", "absent.yaml"), "absent.yaml"),
        (
            step(1, "kubeConfig: absent.conf"),
            "cannot read `absent.conf`",
        ),
    ] {
        mixin.step("install", fault).failure().logs(message);
    }
    let ordinary = "{description: Prod, local: true, clusters: [{name: prod}]}";
    // A later step may have the clusters.
    for upgrade in [ordinary, LOCAL, "{description: Kind, local: true}"] {
        mixin
            .step("upgrade", upgrade)
            .failure()
            .logs("this Docker host does not have the local kind cluster");
    }
    for action in ["upgrade", "uninstall"] {
        let outcome = mixin.step(action, &whole).failure();
        outcome.logs("`prod.conf` is lost").logs("admin.conf");
    }
    let broken = mixin.write("broken.conf", "clusters: [");
    mixin
        .kubeconfig(broken)
        .step("install", &whole)
        .failure()
        .logs("kubectl rejects its configuration");
    assert!(!docker.host().calls.iter().any(|it| it.starts_with("run")));
}

#[test]
fn without_docker_the_error_says_what_to_add() {
    let mixin = Mixin::offline();
    mixin.write("app.yaml", APP);
    let says_what_to_add = |cause: &str| {
        let outcome = mixin.step("install", LOCAL).failure().logs(cause);
        outcome
            .logs("required: [docker]")
            .logs("--allow-docker-host-access")
    };
    says_what_to_add("needs `docker` on PATH").logs("localCluster: true");
    mixin.script("kind", "exit 1");
    mixin.script(
        "docker",
        "echo Cannot connect to the Docker daemon >&2; exit 1",
    );
    says_what_to_add("Cannot connect to the Docker daemon");
    plan(&mixin, "install", LOCAL)
        .success()
        .logs("approximation");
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
fn init_makes_a_local_management_cluster_and_can_be_repeated() {
    let docker = StandInDocker::start();
    let Some(mixin) = shop(&docker).map(with_files) else {
        return;
    };
    let providers = "--providers=stand-in,bootstrap-none,control-plane-none";
    let init = || {
        let arguments = [
            "init",
            providers,
            "--no-operator",
            "--repository=repository",
        ];
        mixin
            .run(&arguments, "")
            .success()
            .logs("kind export kubeconfig --name porter-shop")
    };
    init().logs("create the local kind cluster `porter-shop`");
    let cluster = docker.cluster().unwrap();
    assert_eq!(
        cluster
            .list("providers.clusterctl.cluster.x-k8s.io", "")
            .len(),
        2
    );
    let mark = cluster.mark();
    init().logs("using the local kind cluster `porter-shop`");
    assert_eq!(mark.writes(), []);
    assert!(!mixin.folder("home").join(".kube/config").exists());
}

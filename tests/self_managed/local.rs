//! `local`, with the real kind on a stand-in for Docker.

use super::*;

pub const APP: &str = "{apiVersion: v1, kind: ConfigMap, metadata: {name: app}}";
pub const LOCAL: &str = "{description: App, manifests: [app.yaml], local: true}";
pub const INIT: [&str; 4] = [
    "init",
    "--providers=stand-in,bootstrap-none,control-plane-none",
    "--no-operator",
    "--repository=repository",
];

pub fn shop(docker: &StandInDocker) -> Option<Mixin> {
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

    docker.host().node.as_mut().unwrap().state = "exited";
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
fn only_the_last_local_step_that_porter_sends_deletes_the_cluster() {
    let docker = StandInDocker::start();
    let Some(mixin) = shop(&docker) else { return };
    mixin.write("more.yaml", APP.replace("name: app", "name: more"));
    let more = LOCAL.replace("app.yaml", "more.yaml");
    let by_parameter = more.replace("true", "'${ bundle.parameters.local }'");
    mixin.write("steps.yaml", format!("- kubernetes: {by_parameter}"));
    let include = "{description: More, include: steps.yaml}";
    let elsewhere = "{description: Other, local: false, manifests: [app.yaml]}";
    let steps = payload("uninstall", &[LOCAL, include, elsewhere]);
    mixin.write(
        "porter.yaml",
        format!("schemaVersion: 1.0.1\nmixins: [kubernetes]\n{steps}"),
    );
    let bundle = json!({"parameters": {"local": {"destination": {"env": "LOCAL"}}}});
    let bundle = mixin.write("bundle.json", bundle.to_string());
    for step in [LOCAL, &more] {
        mixin.step("install", step).success();
    }
    let cluster = docker.cluster().unwrap();

    let mut mixin = mixin
        .env("KUBERNETES_MIXIN_BUNDLE_JSON", bundle)
        .env("LOCAL", "true");
    // The first run gets no further than its first step.
    for revision in ["one", "two"] {
        mixin = mixin.env("CNAB_REVISION", revision);
        mixin
            .step("uninstall", LOCAL)
            .success()
            .logs("for a later step");
        assert!(docker.host().node.is_some());
    }
    mixin.step("uninstall", include).success();
    assert!(cluster.get("configmap/more", "default").is_none());
    assert!(docker.host().node.is_none());
}

#[test]
fn an_included_step_takes_the_cluster_beside_its_include_only_if_it_is_not_local() {
    let docker = StandInDocker::start();
    let Some(mixin) = shop(&docker) else { return };
    let named = Cluster::start();
    fs::copy(named.kubeconfig(), mixin.path("named.conf")).unwrap();
    let include = "{description: All, include: steps.yaml, kubeConfig: named.conf}";
    let steps = payload("install", &[include]);
    let parameters = "parameters: [{name: local, type: boolean}]";
    mixin.write(
        "porter.yaml",
        format!("schemaVersion: 1.0.1\nmixins: [kubernetes]\n{parameters}\n{steps}"),
    );
    let install = |name: &str, local: &str, parameter: &str| {
        mixin.write(
            "app.yaml",
            APP.replace("name: app", &format!("name: '{name}'")),
        );
        let step = LOCAL.replace("true", local);
        mixin.write("steps.yaml", format!("- kubernetes: {step}"));
        let arguments = ["install", "-f", "porter.yaml", "--param", parameter];
        mixin.run(&arguments, "").success();
        let has = |at: &Cluster| at.get(&format!("configmap/{name}"), "default").is_some();
        (has(&docker.cluster().unwrap()), has(&named))
    };
    let template = "'${ bundle.parameters.local }'";
    assert_eq!(install("written", "true", "local=false"), (true, false));
    assert_eq!(install("on", template, "local=true"), (true, false));
    assert_eq!(install("off", template, "local=false"), (false, true));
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
            whole.replace("name: prod", "name: porter-shop"),
            "has the name of the local",
        ),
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
fn init_makes_a_local_management_cluster_and_can_be_repeated() {
    let docker = StandInDocker::start();
    let Some(mixin) = shop(&docker).map(with_files) else {
        return;
    };
    let init = || {
        let outcome = mixin.run(&INIT, "").success();
        outcome.logs("kind export kubeconfig --name porter-shop")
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

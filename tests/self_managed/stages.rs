//! `selfManaged` with a bootstrap cluster that is given, and stand-in controllers.

use super::*;

#[test]
fn one_step_serves_every_action_of_a_cluster_that_manages_itself() {
    let (bootstrap, own) = (Arc::new(Cluster::start()), Arc::new(Cluster::start()));
    let [old, new] = [&bootstrap, &own]
        .map(|it| StandIn::start(it, Contract::V1Beta2, "clusters", &own.kubeconfig()));
    let mixin = with_files(Mixin::on(&bootstrap));
    let (one, file) = (step(1, ""), mixin.path("prod.conf"));
    let without_writes = |run: &dyn Fn() -> Outcome| {
        let (marks, outcome) = ([bootstrap.mark(), own.mark()], run());
        assert_eq!(marks.map(|mark| mark.writes()), [[], []], "{outcome}");
        outcome
    };
    let stages = [
        "the providers and `prod` on the bootstrap cluster",
        "the `manifests` of cluster `prod`",
        "the providers on `prod`",
        "move `prod` into itself",
    ];

    let planned = without_writes(&|| plan(&mixin, "install", &one)).success();
    assert_eq!(stages_in(&planned), stages);
    planned.prints("create    configmap/cni");
    assert!(!file.exists());

    let outputs = "outputs: [{name: k, kubeConfigOf: prod}, {name: changes, report: changes}]";
    let installed = mixin.step("install", step(1, outputs)).success();
    assert_eq!(stages_in(&installed)[..4], stages);
    let kubeconfig = fs::read_to_string(own.kubeconfig()).unwrap();
    assert_eq!(fs::read_to_string(&file).unwrap(), kubeconfig);
    assert_eq!(mixin.output("k"), kubeconfig);
    assert!(mixin.output("changes").contains(r#""name": "cni""#));
    assert!(bootstrap.get(PROD, "clusters").is_none() && own.get(PROD, "clusters").is_some());
    assert!(own.get("configmap/cni", "kube-system").is_some());

    fs::remove_file(&file).unwrap();
    without_writes(&|| mixin.step("install", &one))
        .success()
        .logs("taking the lost `prod.conf`");
    assert!(file.exists());

    // No bootstrap cluster answers to this one.
    let alone = with_files(Mixin::offline());
    alone.step("upgrade", &one).failure().logs("is lost");
    alone.write("prod.conf", format!("# older\n{kubeconfig}"));
    let status = |step: &str| alone.run(&["status"], payload("install", &[step]));
    status(&step(2, "")).exits_with(2);
    alone.step("upgrade", step(2, "waitFor: ready")).success();
    assert_eq!(new.machines("prod").len(), 3);
    assert_eq!(
        fs::read_to_string(alone.path("prod.conf")).unwrap(),
        kubeconfig
    );
    status(&step(2, ""))
        .success()
        .prints("The manifests of cluster `prod`\n1 object: 1 ready")
        .never_says("bootstrap cluster");
    without_writes(&|| alone.step("uninstall", &one)).failure();

    let renamed = one.replace("name: prod", "name: other");
    without_writes(&|| mixin.step("install", &renamed))
        .failure()
        .logs("neither it nor the bootstrap cluster manages");
    own.create(&json!({
        "apiVersion": "cluster.x-k8s.io/v1beta2", "kind": "Cluster",
        "metadata": {"name": "child", "namespace": "default"},
    }));
    without_writes(&|| mixin.step("uninstall", &one))
        .failure()
        .logs("also manages cluster.cluster.x-k8s.io/child");
    own.delete(&own.path(&format!("{CLUSTERS}/child"), "default"))
        .success();

    let keep = |value: Value| {
        let patch = json!({"metadata": {"annotations": {"kubernetes.porter.sh/keep": value}}});
        own.patch(&own.path(PROD, "clusters"), &patch).success();
    };
    keep(json!("true"));
    mixin
        .step("uninstall", &one)
        .failure()
        .logs("has the annotation `kubernetes.porter.sh/keep`");
    assert!(own.get(PROD, "clusters").is_some());
    keep(Value::Null);

    let planned = without_writes(&|| plan(&mixin, "uninstall", &one)).success();
    let uninstalled = mixin.step("uninstall", &one).success();
    assert_eq!(stages_in(&planned), stages_in(&uninstalled));
    assert_eq!((old.destroyed().len(), new.destroyed().len()), (3, 0));
    assert_eq!(
        bootstrap.list("providers.clusterctl.cluster.x-k8s.io", ""),
        [Value::Null; 0]
    );
    assert!(
        bootstrap
            .get("configmap/prod.deleting", "clusters")
            .is_none()
    );
    assert_eq!(fs::read_to_string(&file).unwrap(), "");
    mixin
        .step("uninstall", &one)
        .success()
        .logs("there is no cluster `prod`");
    fs::remove_file(&file).unwrap();
    mixin.step("uninstall", &one).failure().logs("is lost");
}

#[test]
fn the_kubeconfig_is_written_before_the_cluster_answers_and_such_a_cluster_can_be_uninstalled() {
    let (bootstrap, closed) = (Arc::new(Cluster::start()), ClosedPort::reserve());
    let mixin = with_files(Mixin::on(&bootstrap));
    let url = format!("https://{}", closed.address());
    let issued = mixin.write("issued", kubeconfig_text(&url, &authority_pem(), "t", ""));
    let controllers = StandIn::start(&bootstrap, Contract::V1Beta2, "clusters", &issued);
    let mut install = mixin.spawn_step("install", step(1, ""));
    install.wait_until_it_says("its control plane does not answer");
    drop(install);
    let file = mixin.path("prod.conf");
    assert_eq!(fs::read(&file).unwrap(), fs::read(&issued).unwrap());

    let another = kubeconfig_text(&format!("{url}/other"), &authority_pem(), "t", "");
    mixin.write("prod.conf", another);
    for action in ["install", "uninstall"] {
        let outcome = mixin.step(action, step(1, "")).failure();
        outcome.logs("is not the kubeconfig of");
    }
    fs::copy(&issued, &file).unwrap();
    mixin.step("uninstall", step(1, "")).success();
    assert_eq!(controllers.machines("prod"), [Value::Null; 0]);

    fs::copy(&issued, &file).unwrap();
    for action in ["install", "uninstall"] {
        let outcome = mixin.step(action, step(1, "")).failure();
        outcome.logs("cannot ask the cluster `prod`");
    }
    mixin
        .step("uninstall", step(1, "ifUnreachable: skip"))
        .success()
        .logs("nothing was deleted");
    assert!(bootstrap.get(PROD, "clusters").is_none());

    // As a container leaves it that is killed while it removes the providers.
    let doom = object(
        "v1/ConfigMap",
        "prod.deleting",
        "metadata: {namespace: clusters}",
    );
    bootstrap.create(&doom);
    mixin.step("uninstall", step(1, "")).success();
    assert!(
        bootstrap
            .get("configmap/prod.deleting", "clusters")
            .is_none()
    );
}

#[test]
fn the_bootstrap_cluster_gets_what_it_lacks_of_the_manifests_before_it_deletes_the_cluster() {
    let (bootstrap, own) = (Arc::new(Cluster::start()), Arc::new(Cluster::start()));
    let _controllers = [&bootstrap, &own]
        .map(|it| StandIn::start(it, Contract::V1Beta2, "clusters", &own.kubeconfig()));
    let mixin = with_files(Mixin::on(&bootstrap));
    let step = step(1, "manifests: [more.yaml]")
        .replace("namespace: clusters, ", "")
        .replace("name: prod,", "name: prod, namespace: clusters,");
    mixin.write(
        "more.yaml",
        object("cluster.x-k8s.io/v1beta2/Cluster", "child", "").to_string(),
    );
    let mark = bootstrap.mark();
    mixin
        .step("install", &step)
        .failure()
        .logs("cluster.cluster.x-k8s.io/child")
        .logs("a later step");
    assert_eq!(mark.writes(), []);

    let write = |password: &str| {
        let secret = |name| {
            let fields =
                format!("metadata: {{namespace: default}}, stringData: {{password: {password}}}");
            format!("---\n{}\n", object("v1/Secret", name, &fields))
        };
        mixin.write("more.yaml", secret("absent") + &secret("present"));
    };
    write("first-password");
    mixin.step("install", &step).success();
    bootstrap
        .delete(&bootstrap.path("secret/absent", "default"))
        .success();
    write("second-password");
    let planned = plan(&mixin, "uninstall", &step).success();
    let mark = bootstrap.mark();
    let uninstalled = mixin.step("uninstall", &step).success();
    assert_eq!(stages_in(&planned), stages_in(&uninstalled));
    let mut writes = mark.writes();
    writes.retain(|it| {
        it.namespace == "default" || (it.verb == "delete" && it.resource == "clusters")
    });
    let mut writes = Vec::from_iter(writes.iter().map(ToString::to_string));
    writes[2..].sort();
    let expected = [
        "create secrets/absent",
        "delete clusters/prod",
        "delete secrets/absent",
        "delete secrets/present",
    ];
    assert_eq!(writes, expected);
}

//! Whole bundles that create a cluster, move it and delete it.

use super::*;

/// Runs an action of `porter.yaml`.
#[track_caller]
fn act(mixin: &Mixin, action: &str) -> Outcome {
    mixin.run(&["invoke", "--action", action, "-f", "porter.yaml"], "")
}

fn names(objects: &[Value]) -> Vec<Value> {
    objects
        .iter()
        .map(|object| object["metadata"]["name"].clone())
        .collect()
}

const PIVOT: &str = "
    schemaVersion: 1.0.1
    name: pivot
    mixins: [kubernetes]
    parameters: [{name: workers, type: integer, default: 2}]
    install:
      - kubernetes:
          description: Providers and a cluster
          namespace: clusters
          repository: repository
          providers: &providers [cluster-api, bootstrap-none, control-plane-none, infrastructure-stand-in]
          clusters: [{name: prod, kubernetesVersion: v1.34.3, workerMachineCount: 1, variables: {REGION: north, PASSWORD: a}}]
          outputs: [{name: kubeconfig, kubeConfigOf: prod, path: prod.conf}]
      - kubernetes: &scale
          description: Scale it
          namespace: clusters
          repository: repository
          clusters: [{name: prod, workerMachineCount: '${ bundle.parameters.workers }'}]
          waitFor: ready
      - kubernetes: {description: Its providers, kubeConfig: prod.conf, repository: repository, providers: *providers}
      - kubernetes: {description: Move it, namespace: clusters, move: {to: {kubeConfig: prod.conf}, clusters: [prod]}}
      - kubernetes: {description: Its application, kubeConfig: prod.conf, manifests: [app.yaml]}
    upgrade:
      - kubernetes: *scale
    uninstall:
      - kubernetes: {description: Move it back, kubeConfig: prod.conf, namespace: clusters, move: {to: {kubeConfig: SOURCE}}}
      - kubernetes: {description: Delete it, namespace: clusters, clusters: [{name: prod}], providers: *providers}
";

#[test]
fn a_pivot_bundle_can_run_twice_and_its_cluster_is_deleted_after_moving_back() {
    let (source, target) = (Arc::new(Cluster::start()), Arc::new(Cluster::start()));
    let [old, new] = [&source, &target]
        .map(|it| StandIn::start(it, Contract::V1Beta2, "clusters", &target.kubeconfig()));
    let mixin = Mixin::on(&source);
    Contract::V1Beta2.write_repository(&mixin);
    mixin.write(
        "porter.yaml",
        PIVOT.replace("SOURCE", source.kubeconfig().to_str().unwrap()),
    );
    mixin.write(
        "app.yaml",
        "{apiVersion: v1, kind: ConfigMap, metadata: {name: app}}",
    );

    let marks = [source.mark(), target.mark()];
    let plan = mixin.run(&["plan", "-f", "porter.yaml"], "").success();
    plan.prints("create    cluster.cluster.x-k8s.io/prod in clusters")
        .logs("approximation");
    assert_eq!(marks.map(|mark| mark.writes()), [[], []]);

    act(&mixin, "install").success();
    let machines = names(&new.machines("prod"));
    assert_eq!(machines.len(), 3);
    assert!(
        source.get("cluster/prod", "clusters").is_none()
            && target.get("configmap/app", "default").is_some()
    );

    std::fs::remove_file(mixin.path("prod.conf")).unwrap();
    let marks = [source.mark(), target.mark()];
    act(&mixin, "install")
        .success()
        .logs("so it is not created here again");
    assert_eq!(marks.map(|mark| mark.writes()), [[], []]);

    let named = "{description: Here, namespace: clusters, repository: repository, clusters: [{name: prod}]}";
    for action in ["upgrade", "uninstall"] {
        mixin
            .step(action, named)
            .failure()
            .logs(&format!("has moved to {}", target.url()));
    }
    let there = named.replace(
        "description: Here",
        "description: There, kubeConfig: prod.conf",
    );
    mixin
        .step("uninstall", &there)
        .failure()
        .logs("manages itself");
    // Its variables went along.
    mixin
        .step("upgrade", there.replace("]}", "], waitFor: ready}"))
        .success()
        .prints("8 unchanged");
    assert_eq!(
        (
            names(&new.machines("prod")),
            old.destroyed(),
            new.destroyed()
        ),
        (machines.clone(), vec![], vec![])
    );

    act(&mixin, "uninstall").success();
    assert_eq!(
        (json!(old.destroyed()), new.destroyed()),
        (json!(machines), vec![])
    );
    assert_eq!(names(&source.list("secrets", "clusters")), [""; 0]);
    assert!(target.get("cluster/prod", "clusters").is_none());
}

const IN_MEMORY: &str = "
    schemaVersion: 1.0.1
    name: in-memory
    mixins: [kubernetes]
    install:
      - kubernetes:
          description: Create it
          namespace: clusters
          repository: repository
          clusters: [{name: prod, flavor: in-memory, kubernetesVersion: v1.34.3, workerMachineCount: 1}]
          outputs: [{name: kubeconfig, kubeConfigOf: prod, path: prod.conf}]
      - kubernetes:
          description: Scale it
          namespace: clusters
          repository: repository
          clusters: [{name: prod, flavor: in-memory, workerMachineCount: 2}]
          waitFor: ready
          timeout: 10m
    pivot:
      - kubernetes: {description: Move it, namespace: clusters, move: {to: {kubeConfig: TARGET}}}
    upgrade:
      - kubernetes:
          description: Change nothing
          kubeConfig: TARGET
          namespace: clusters
          repository: repository
          clusters: [{name: prod, flavor: in-memory}]
          waitFor: ready
          timeout: 10m
    uninstall:
      - kubernetes: {description: Delete it, kubeConfig: TARGET, namespace: clusters, clusters: [{name: prod}], timeout: 10m}
";

#[test]
#[ignore = "runs two control planes and seven managers"]
fn the_real_controllers_create_scale_adopt_and_delete_a_bundles_cluster() {
    in_private_network(|| {
        let (source, target) = (Cluster::start(), Cluster::start());
        let (Some(clusterctl), Some(data)) = (clusterctl(&source), shared_data()) else {
            return;
        };
        let Some(mut old) = Controllers::start(&source, &Manager::PROVIDERS) else {
            return;
        };
        let mixin = Mixin::on(&source);
        let delay = regex::Regex::new(r#"startupDuration: "\w+""#).unwrap();
        for file in [
            "metadata.yaml",
            "cluster-template-in-memory.yaml",
            "clusterclass-in-memory.yaml",
        ] {
            let file = format!("infrastructure-docker/v1.14.0/{file}");
            let text = std::fs::read_to_string(data.join("providers").join(&file)).unwrap();
            mixin.write(
                &format!("repository/{file}"),
                delay.replace_all(&text, r#"startupDuration: "0s""#),
            );
        }
        mixin.write(
            "porter.yaml",
            IN_MEMORY.replace("TARGET", target.kubeconfig().to_str().unwrap()),
        );
        let act = |action| {
            let running = mixin.spawn(&["invoke", "--action", action, "-f", "porter.yaml"], "");
            running
                .wait_at_most(std::time::Duration::from_secs(900))
                .success()
        };
        let machines =
            |cluster: &Cluster| names(&cluster.list("machines.cluster.x-k8s.io", "clusters"));

        act("install").logs("control plane 1/1 ready, workers 2/2 ready");
        let before = machines(&source);
        let nodes = mixin
            .command(kubectl_path(SERVER_VERSION))
            .args(["--kubeconfig=prod.conf", "get", "--raw=/api/v1/nodes"])
            .output();
        let nodes: Value = serde_json::from_slice(&nodes.unwrap().stdout).unwrap();
        assert_eq!(
            (before.len(), nodes["items"].as_array().unwrap().len()),
            (3, 3)
        );

        clusterctl
            .run(&["move", "--namespace=clusters", "--to-directory=."], "")
            .success();
        assert!(
            clusterctl
                .path("Secret_clusters_prod-porter-cluster.yaml")
                .exists(),
            "clusterctl would move the variables"
        );

        let mut new = Controllers::start_as_target(&target).unwrap();
        act("pivot");
        new.take_over_from(&mut old);
        act("upgrade").prints("1 object: 1 unchanged");
        assert_eq!((machines(&source), machines(&target)), (vec![], before));

        act("uninstall");
        for kind in [
            "clusters.cluster.x-k8s.io",
            "machines.cluster.x-k8s.io",
            "clusterclasses",
            "devmachines",
        ] {
            assert_eq!(names(&target.list(kind, "clusters")), [""; 0], "{kind}");
        }
    });
}

//! Classes with runtime extensions, under the real controller.

use super::*;

#[test]
fn the_runtime_sdk_class_comes_true_and_no_lifecycle_hook_is_called() {
    in_private_network(|| {
        let cluster = Cluster::shared();
        let managers = [&Manager::PROVIDERS[..], &[Manager::TestExtension]].concat();
        let Some(controllers) = Controllers::start(cluster, &managers) else {
            return;
        };
        let mut config = controllers.extension_config("real");
        config["spec"]["settings"]["defaultAllHandlersToBlocking"] = "false".into();
        let site = Site::on(cluster);
        let topology = "
            ---
            apiVersion: cluster.x-k8s.io/v1beta2
            kind: Cluster
            metadata: {name: prod}
            spec:
              topology:
                classRef: {name: quick-start-runtimesdk}
                version: v1.33.1
                controlPlane: {replicas: 1}
                variables: [{name: kubeadmControlPlaneMaxSurge, value: '1'}, {name: imageRepository, value: kindest}]
                workers:
                  machineDeployments: [{class: default-worker, name: md-0, replicas: 2}]
                  machinePools: [{class: default-worker, name: mp-0, replicas: 1}]
            ";
        let class = published(
            &["e2e-v1.14.0/clusterclass-quick-start-runtimesdk.yaml"],
            &site.namespace,
        );
        let manifest = class + &dedent(topology);
        // The extension notes every lifecycle call in a ConfigMap.
        let is_called = || {
            cluster
                .get(
                    "configmap/prod-real-test-extension-hookresponses",
                    &site.namespace,
                )
                .is_some()
        };

        let mark = cluster.mark();
        let plan = site.plan(&format!("---\n{config}\n{manifest}"));
        plan.success()
            .logs("skipped hooks: BeforeClusterCreate (before-cluster-create.real)");
        assert_eq!(mark.writes(), []);
        assert!(!is_called());

        register(cluster, "real", &config.to_string());
        let (_, made) = plan_comes_true(&site, &[], &manifest);
        assert_same(
            &comparable(&end_state(&[], &plan), &site.namespace),
            &comparable(&made, &site.namespace),
        );
        assert!(is_called());
    });
}

#[test]
fn an_upgrade_by_two_minors_ends_as_planned() {
    in_private_network(|| {
        let cluster = Cluster::shared();
        let Some(_controllers) = Controllers::start(cluster, &Manager::PROVIDERS) else {
            return;
        };
        let (site, manifest) = prepare(
            "docker/v1.14.0",
            &["clusterclass-in-memory", "cluster-template-in-memory"],
        );
        let manifest = Regex::new(r#"startupDuration: "\w+""#)
            .unwrap()
            .replace_all(&manifest, r#"startupDuration: "0s""#);
        let manifest = edited(
            &manifest,
            &[
                ("replicas: 3", "replicas: 1"),
                ("replicas: 2", "replicas: 1"),
            ],
        );
        let (_, made) = plan_comes_true(&site, &[], &manifest);
        eventually("every Machine has a Node", || {
            let machines = cluster.list("machines.cluster.x-k8s.io", &site.namespace);
            machines
                .iter()
                .filter(|machine| machine["status"]["nodeRef"].is_object())
                .count()
                == 2
        });

        // The Cluster's webhook would refuse this under the class as it still is.
        let listed = "  kubernetesVersions: [v1.33.1, v1.34.0, v1.35.0]\n  workers:\n    machineD";
        let class_change = ("\n  workers:\n    machineD", &*format!("\n{listed}"));
        let upgraded = edited(
            &manifest,
            &[("version: v1.33.1", "version: v1.35.0"), class_change],
        );
        site.plan(&upgraded)
            .success()
            .logs("from v1.33.1 to v1.34.0, then v1.35.0");
        site.apply(&edited(&manifest, &[class_change]));
        plan_comes_true(&site, &made, &upgraded)
            .0
            .logs("control plane: rolls 1 machine, because of KubeadmControlPlane");
    });
}

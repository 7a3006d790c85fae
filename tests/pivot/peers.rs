//! With the real clusterctl, and the real controllers.

use super::stage::*;
use crate::support::*;
use serde_json::{Value, json};

#[test]
fn clusterctl_and_the_mixin_read_each_others_exports() {
    in_private_network(|| {
        let Some(_) = peer("clusterctl") else { return };
        for mixin_exports in [true, false] {
            let stage = Stage::new();
            let clusterctl = clusterctl(stage.source).unwrap();
            let (mixin, folder) = (Mixin::on(stage.source), clusterctl.path(""));
            let (folder, target) = (folder.display(), stage.target.kubeconfig());
            stage.add_class();
            stage.add_cluster(
                "a",
                json!({"topology": {"classRef": {"name": "small"}, "version": "v1.34.3"}}),
            );
            let conditions = json!([{"type": "ControlPlaneInitialized", "status": "True"}]);
            stage.change(
                "Cluster/a/status",
                json!({"status": {"conditions": conditions}}),
            );
            let before = stage.essence(stage.source);
            let namespace = &stage.namespace;
            if mixin_exports {
                mixin
                    .step(
                        "install",
                        format!("{{namespace: {namespace}, export: {{path: {folder}}}}}"),
                    )
                    .success();
                let to = format!("--to-kubeconfig={}", target.display());
                clusterctl
                    .run(&["move", &format!("--from-directory={folder}"), &to], "")
                    .success();
            } else {
                clusterctl
                    .run(
                        &[
                            "move",
                            "--namespace",
                            namespace,
                            &format!("--to-directory={folder}"),
                        ],
                        "",
                    )
                    .success();
                mixin
                    .step(
                        "install",
                        format!(
                            "{{kubeConfig: {}, import: {{path: {folder}}}}}",
                            target.display()
                        ),
                    )
                    .success();
            }
            let mut after = stage.essence(stage.target);
            // clusterctl unpauses by writing false.
            let spec = after.get_mut("Cluster/a").unwrap()["spec"]
                .as_object_mut()
                .unwrap();
            assert_ne!(spec.remove("paused"), Some(json!(true)));
            assert_eq!(after, before, "the mixin exports: {mixin_exports}");
        }
    });
}

#[test]
#[ignore = "runs two control planes and seven managers"]
fn the_real_controllers_adopt_a_moved_cluster_without_replacing_a_machine() {
    in_private_network(|| {
        let (source, target) = (Cluster::start(), Cluster::start());
        let Some(mut old) = Controllers::start(&source, &Manager::PROVIDERS) else {
            return;
        };
        let Some(workload) = InMemoryCluster::create(&source, &source.namespace(), "a", 1) else {
            return;
        };
        let mut new = Controllers::start_as_target(&target).unwrap();
        workload.wait_until_provisioned(&source);
        let machines = |side: &Cluster| -> Vec<Value> {
            let identity = |it: &Value| {
                json!([
                    it["metadata"]["name"],
                    it["metadata"]["deletionTimestamp"],
                    it["spec"]
                ])
            };
            workload.machines(side).iter().map(identity).collect()
        };
        let (namespace, nodes, before) = (
            &workload.namespace,
            workload.nodes(&source).unwrap(),
            machines(&source),
        );

        let step = format!(
            "{{namespace: {namespace}, move: {{to: {{kubeConfig: {}}}}}}}",
            target.kubeconfig().display()
        );
        Mixin::on(&source)
            .step("install", step)
            .success()
            .never_says("warning:");
        assert!(machines(&source).is_empty());
        assert_eq!(
            workload.nodes(&target).as_ref(),
            Some(&nodes),
            "the source's controllers deleted Nodes"
        );

        new.take_over_from(&mut old);
        workload.wait_until_provisioned(&target);
        let cluster = || {
            target
                .get("clusters.cluster.x-k8s.io/a", namespace)
                .unwrap()
        };
        let has = |kind: &str, status: &str| {
            let conditions = cluster()["status"]["conditions"]
                .as_array()
                .cloned()
                .unwrap_or_default();
            conditions
                .iter()
                .any(|condition| condition["type"] == kind && condition["status"] == status)
        };
        eventually("the target finds nothing to roll out", || {
            has("TopologyReconciled", "True")
                && has("ControlPlaneMachinesUpToDate", "True")
                && has("WorkerMachinesUpToDate", "True")
        });
        assert_eq!(machines(&target), before);
        eventually("the same Nodes are back", || {
            workload.nodes(&target).as_ref() == Some(&nodes)
        });

        target
            .delete(&target.path("clusters.cluster.x-k8s.io/a", namespace))
            .success();
        eventually("the target deletes the Machines", || {
            machines(&target).is_empty()
        });
    });
}

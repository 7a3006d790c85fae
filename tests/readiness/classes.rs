//! A change to a ClusterClass's template, with the real controllers.

use crate::support::*;
use serde_json::json;

#[test]
#[ignore = "runs a control plane and four managers"]
fn ready_outlasts_the_roll_that_a_changed_template_brings() {
    in_private_network(|| {
        let management = Cluster::start();
        let Some(_controllers) = Controllers::start(&management, &Manager::PROVIDERS) else {
            return;
        };
        let namespace = management.namespace();
        let Some(workload) = InMemoryCluster::create(&management, &namespace, "a", 1) else {
            return;
        };
        workload.wait_until_provisioned(&management);
        let before = workload.machines(&management);

        let name = "in-memory-default-worker-machinetemplate";
        let live = management
            .get(&format!("devmachinetemplates/{name}"), &namespace)
            .unwrap();
        let spec = live["spec"].to_string().replacen("\"0s\"", "\"1s\"", 1);
        let template = json!({
            "apiVersion": live["apiVersion"],
            "kind": live["kind"],
            "metadata": {"name": name},
            "spec": serde_json::from_str::<serde_json::Value>(&spec).unwrap(),
        });
        let mixin = Mixin::on(&management);
        mixin.write("template.yaml", template.to_string());
        let step = format!(
            "{{manifests: [template.yaml], namespace: {namespace}, force: true, waitFor: ready}}"
        );
        let limit = std::time::Duration::from_secs(300);
        mixin
            .spawn_step("upgrade", step)
            .wait_at_most(limit)
            .success();

        let after = workload.machines(&management);
        let is_old = |uid| {
            before
                .iter()
                .any(|machine| machine["metadata"]["uid"] == uid)
        };
        let kept = after
            .iter()
            .filter(|machine| is_old(machine["metadata"]["uid"].clone()));
        assert_eq!(
            (after.len(), kept.count()),
            (2, 1),
            "only the control plane's machine stays"
        );
    });
}

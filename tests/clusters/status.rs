//! A cluster's status.

use super::*;

#[test]
fn a_cluster_is_a_tree_of_its_control_plane_workers_and_machines() {
    for contract in [Contract::V1Beta1, Contract::V1Beta2] {
        let site = Site::under(contract);
        let step = site.step(&format!("clusters: [{{name: prod, {NEW}}}]"));
        let status = |options: &[&str]| {
            let arguments = [&["status"], options].concat();
            site.mixin.run(&arguments, payload("install", &[&step]))
        };
        status(&[]).exits_with(2).prints("missing");
        site.create("prod");
        let mark = site.management.mark();
        status(&[])
            .success()
            .prints("│ └─Machine/")
            .prints("└─MachineDeployment/prod-md-0")
            .prints("1/1 ready, v1.33.1")
            .prints("no drift");
        assert_eq!(mark.writes_in(&site.namespace), []);

        let _held = site.stand_in.hold();
        let machine = site.stand_in.machines("prod")[0]["metadata"]["name"].take();
        let machine = format!("machine/{}", machine.as_str().unwrap());
        let broken =
            json!({"conditions": [{"type": "Ready", "status": "False", "message": "no disk"}]});
        site.management
            .set_status(&machine, &site.namespace, broken);
        status(&[]).exits_with(2).prints("no disk");

        let workers = "machinedeployments.cluster.x-k8s.io/prod-md-0";
        site.patch(workers, json!({"spec": {"replicas": 2}}));
        let report = status(&["-o", "json"]).exits_with(2).json();
        let objects = report["objects"].as_array().unwrap();
        let of_kind = |kind: &str| objects.iter().find(|one| one["kind"] == kind).unwrap();
        assert_eq!(of_kind("MachineDeployment")["drift"], "changed");
        assert_eq!(of_kind("Cluster")["health"], "waiting");
        let groups = of_kind("Cluster")["parts"].as_array().unwrap();
        assert_eq!(groups.last().unwrap()["parts"][0]["kind"], "Machine");
    }
}

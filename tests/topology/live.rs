//! Plans against an API server, on which the tests play the controller.

use serde_json::json;

use super::offline::without_server_defaults;
use super::toys::*;
use crate::support::{Cluster, Mixin, Server, eventually, payload, unique};

fn running() -> Site<'static> {
    let site = Site::new();
    site.realize(&everything());
    site
}

#[test]
fn a_new_cluster_is_verified_by_the_server_and_then_needs_nothing() {
    let site = Site::new();
    let plan = site.plan(&everything());
    assert_same(
        &comparable(&end_state(&[], &plan), &site.namespace),
        &without_server_defaults("created.json"),
    );
    assert!(
        derived(&plan)
            .iter()
            .all(|change| change.verified || change.kind == "Cluster")
    );
    site.realize(&everything());
    assert_eq!(
        actions(&site.plan(&everything()).logs("no machine is affected")),
        [""; 0]
    );
}

#[test]
fn a_changed_template_is_rotated_and_rolls_its_machines() {
    let site = running();
    let before = site.owned(&recorded("created.json"));
    let plan = site.plan(&edited(&file("templates.yaml"), &[WORKER_DISK]));
    plan.logs("machine deployment web: rolls 5 machines, because of ToyMachineTemplate `spec.template.spec.disk`");
    plan.logs("machine deployment db: rolls 2 machines")
        .never_says("control plane:");
    let expected = [
        "create ToyMachineTemplate prod-db",
        "create ToyMachineTemplate prod-web",
        "delete ToyMachineTemplate prod-db",
        "delete ToyMachineTemplate prod-web",
        "update MachineDeployment db-of-prod",
        "update MachineDeployment web-of-prod",
    ];
    assert_eq!(actions(&plan), expected);
    assert_same(
        &comparable(&end_state(&before, &plan), &site.namespace),
        &without_server_defaults("rotated.json"),
    );

    let text = site
        .mixin
        .step(
            "dry-run",
            format!("manifests: [input.yaml]\nnamespace: {}", site.namespace),
        )
        .success();
    assert!(
        text.stdout.starts_with(&format!(
            "Cluster {}/prod:\n  machine deployment web: rolls",
            site.namespace
        )),
        "{text}"
    );
}

#[test]
fn metadata_scale_and_dropped_fields_change_in_place() {
    let edits = [
        ("billing: shop", "billing: web"),
        ("replicas: 5", "replicas: 6"),
        ("        minReadySeconds: 7\n", ""),
    ];
    let plan = running().plan(&edited(&everything(), &edits));
    plan.logs("web: changes in place; no machine rolls; scales from 5 to 6")
        .never_says(": rolls");
    let expected = [
        "update MachineDeployment web-of-prod",
        "update MachinePool prod-batch",
        "update ToyMachineTemplate prod-db",
        "update ToyMachineTemplate prod-web",
    ];
    assert_eq!(actions(&plan), expected);
    let pool = derived(&plan)
        .into_iter()
        .find(|change| change.kind == "MachinePool")
        .unwrap();
    assert!(pool.diff.unwrap().contains("minReadySeconds"));
    assert!(
        pool.object["spec"]["template"]["spec"]
            .get("minReadySeconds")
            .is_none()
    );
}

#[test]
fn what_a_provider_decides_is_not_promised() {
    let plan = running().plan(&edited(
        &class(),
        &[
            ("spot: true", "spot: false"),
            ("flags: [audit]", "flags: []"),
        ],
    ));
    plan.logs("batch: may roll 4 machines, as its provider decides, because of ToyMachinePool `spec.spot`");
    plan.logs("control plane: may roll 3 machines, as its provider decides, because of ToyControlPlane `spec.flags`");
}

#[test]
fn a_changed_class_plans_every_cluster_that_uses_it_in_any_namespace() {
    let (site, other) = (running(), Site::new());
    let borrowed = format!("classRef: {{name: toy, namespace: {}}}", site.namespace);
    other.realize(&edited(
        &file("cluster.yaml"),
        &[("classRef: {name: toy}", &borrowed)],
    ));
    let stranger = running();
    let plan = site.plan(&edited(
        &class(),
        &[("failureDomain: a", "failureDomain: c")],
    ));
    plan.logs(
        "web: rolls 5 machines, because of MachineDeployment `spec.template.spec.failureDomain`",
    );
    let mut sources: Vec<_> = derived(&plan)
        .into_iter()
        .filter_map(|change| change.derived_from)
        .collect();
    let mut expected = [&site, &other].map(|site| format!("Cluster/{}/prod", site.namespace));
    sources.sort();
    expected.sort();
    assert_eq!(
        sources, expected,
        "{} has a class of its own",
        stranger.namespace
    );
}

#[test]
fn an_upgrade_shows_its_end_and_its_stages() {
    let site = running();
    let upgraded = edited(&everything(), &[("version: v1.33.1", "version: v1.35.0")]);
    site.plan(&upgraded)
        .failure()
        .logs("cannot go from v1.33.1 to v1.35.0 in one step");
    let edits = [
        (
            "  workers:\n    machineD",
            "  kubernetesVersions: [v1.33.1, v1.34.0, v1.34.2, v1.35.0]\n  workers:\n    machineD",
        ),
        (
            "          replicas: 5",
            "          replicas: 9\n          metadata: {annotations: {topology.cluster.x-k8s.io/defer-upgrade: ''}}",
        ),
    ];
    let plan = site.plan(&edited(&upgraded, &edits));
    plan.logs("the control plane goes from v1.33.1 to v1.34.2, then v1.35.0; workers follow");
    plan.logs("control plane: rolls 3 machines, because of ToyControlPlane `spec.version`");
    plan.logs("db: rolls 2 machines")
        .logs("web: stays at v1.33.1");
    let changes = derived(&plan);
    assert!(!changes.iter().any(|change| change.name.contains("web")));
    assert_eq!(
        changes
            .iter()
            .find(|change| change.kind == "ToyControlPlane")
            .unwrap()
            .object["spec"]["version"],
        "v1.35.0"
    );
}

#[test]
fn a_dropped_group_and_an_uninstalled_cluster_lose_their_machines() {
    let site = running();
    let plan = site.plan(&edited(
        &everything(),
        &[(
            "        - {name: batch, class: elastic, replicas: 4}\n",
            "        []\n",
        )],
    ));
    plan.logs("machine pool batch: is deleted with 4 machines");
    assert_eq!(
        actions(&plan),
        ["MachinePool", "ToyConfig", "ToyMachinePool"]
            .map(|kind| format!("delete {kind} prod-batch"))
    );

    let step = format!("manifests: [input.yaml]\nnamespace: {}", site.namespace);
    let plan = site
        .mixin
        .run(&["plan", "-o", "json"], payload("uninstall", &[&step]));
    plan.logs("control plane: is deleted with 3 machines");
    assert_same(
        &end_state(&site.owned(&recorded("created.json")), &plan),
        &[],
    );
}

#[test]
fn changes_that_the_controller_refuses_fail_the_plan() {
    let site = running();
    site.plan(&edited(&everything(), &[("value: north", "value: south")]))
        .failure()
        .logs("region: a cluster cannot move");
    let narrowed = edited(&class(), &[("maxLength: 20", "maxLength: 2")]);
    site.plan(&narrowed)
        .failure()
        .logs("spec.topology.variables: region: ");
    let other_kind = edited(
        &class(),
        &[(
            "kind: ToyMachineTemplate, name: control",
            "kind: ToyMachinePoolTemplate, name: pool",
        )],
    );
    site.plan(&other_kind)
        .failure()
        .logs("cannot change to the kind of toymachinepooltemplate");
}

#[test]
fn providers_webhooks_judge_derived_objects_as_they_judge_the_controllers_dry_runs() {
    let site = running();
    let webhook = Server::webhook(|request| {
        let (object, old) = (&request["object"], &request["oldObject"]);
        let is_waived = request["dryRun"] == true
            && object["metadata"]["annotations"]["topology.cluster.x-k8s.io/dry-run"] == "";
        match object["spec"]["template"]["spec"]["size"].as_str() {
            Some("medium") => Err("medium is sold out".into()),
            Some(_) if old.is_object() && old["spec"] != object["spec"] && !is_waived => {
                Err("spec is immutable".into())
            }
            _ => Ok(()),
        }
    });
    site.cluster.create(&json!({
        "apiVersion": "admissionregistration.k8s.io/v1", "kind": "ValidatingWebhookConfiguration",
        "metadata": {"name": site.namespace},
        "webhooks": [{
            "name": "toy.example.test", "clientConfig": webhook.client_config(), "sideEffects": "None",
            "admissionReviewVersions": ["v1"], "timeoutSeconds": 30,
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": site.namespace}},
            "rules": [{"apiGroups": ["*"], "apiVersions": ["*"], "operations": ["*"], "resources": ["toymachinetemplates"]}],
        }],
    }));
    let sized = |size: &str| {
        site.plan(&edited(
            &everything(),
            &[("value: large", &format!("value: {size}"))],
        ))
    };
    eventually("the webhook is in force", || {
        sized("medium").stderr.contains("medium is sold out")
    });
    sized("medium")
        .failure()
        .logs("the API server would refuse toymachinetemplate");
    sized("small").success().logs("db: rolls 2 machines");
}

#[test]
fn objects_in_a_planned_namespace_are_planned_but_not_verified() {
    let (site, namespace) = (Site::new(), unique("planned"));
    let manifest = format!(
        "apiVersion: v1\nkind: Namespace\nmetadata: {{name: {namespace}}}\n{}",
        everything()
    );
    let plan = plan(&site.mixin, &manifest, &format!("namespace: {namespace}"));
    assert_same(
        &comparable(&end_state(&[], &plan), &namespace),
        &without_server_defaults("created.json"),
    );
    assert!(derived(&plan).iter().all(|change| !change.verified));
}

#[test]
fn crds_and_changes_to_them_may_be_only_planned() {
    let cluster = Cluster::start();
    let mixin = Mixin::on(&cluster).env("CNAB_REVISION", "1");
    mixin.write_bytes("crds.yaml", crds(""));
    mixin.write_bytes("input.yaml", everything());
    let mark = cluster.mark();
    mixin.step("dry-run", "manifests: [crds.yaml]").success();
    mixin
        .step("dry-run", "manifests: [input.yaml]")
        .success()
        .prints("control plane: is created with 3 machines");
    assert_eq!(mark.writes(), []);

    let with_fields = |fields: &str| {
        let fields = format!(
            "{{region: {{type: string}}, pods: {{type: array, items: {{type: string}}}}, {fields}}}"
        );
        let schema = format!("properties: {{spec: {{type: object, properties: {fields}}}}}");
        let open = crds("ToyCluster ");
        crds("").replace(
            &open,
            &edited(
                &open,
                &[("x-kubernetes-preserve-unknown-fields: true", &schema)],
            ),
        )
    };
    install_crds(&cluster, &with_fields("firewall: {type: string}"));
    let site = Site::on(&cluster);
    site.realize(&everything());
    let templates = edited(
        &file("templates.yaml"),
        &[("firewall: open", "shield: high")],
    );
    site.plan(&templates)
        .failure()
        .logs("the API server would refuse toycluster");
    let plan =
        site.plan(&(with_fields("firewall: {type: string}, shield: {type: string}") + &templates));
    let [change] = &derived(&plan)[..] else {
        panic!("{plan}")
    };
    assert_eq!(
        change.object["spec"],
        json!({"region": "north", "pods": ["10.1.0.0/16"], "shield": "high"})
    );
    assert!(!change.verified);
}

#[test]
fn a_user_confined_to_one_namespace_can_plan_it() {
    let mut site = running();
    let kubeconfig = site.cluster.account_kubeconfig(
        &site.namespace,
        "[{apiGroups: ['*'], resources: ['*'], verbs: ['*']}]",
    );
    site.mixin = site.mixin.kubeconfig(kubeconfig);
    let plan = site.plan(&edited(&class(), &[WORKER_DISK]));
    plan.success()
        .logs("web: rolls 5 machines")
        .logs("Clusters in other namespaces may be affected too");
}

//! Plans made from the input alone.

use serde_json::json;

use super::toys::*;
use crate::support::{Mixin, Outcome, payload, yaml};

fn plan_offline(manifest: &str) -> Outcome {
    plan(&Mixin::offline(), manifest, "namespace: east")
}

/// The recorded objects without what Cluster API's webhooks and CRDs added to them.
pub fn without_server_defaults(recording: &str) -> Vec<serde_json::Value> {
    let mut objects = recorded(recording);
    for object in objects
        .iter_mut()
        .filter(|object| object["kind"] == "MachineHealthCheck")
    {
        object["spec"]["checks"]
            .as_object_mut()
            .unwrap()
            .retain(|_, value| *value != 600);
    }
    for pool in objects
        .iter_mut()
        .filter(|object| object["kind"] == "MachinePool")
    {
        pool["spec"]["template"]["spec"]
            .as_object_mut()
            .unwrap()
            .remove("deletion");
    }
    objects
}

#[test]
fn a_new_cluster_gets_what_the_real_controller_made() {
    let plan = plan_offline(&everything());
    plan.success()
        .logs("no management cluster was found")
        .logs("approximation");
    plan.logs("control plane: is created with 3 machines")
        .logs("machine pool batch: is created with 4 machines");
    assert_same(
        &comparable(&end_state(&[], &plan), "east"),
        &without_server_defaults("created.json"),
    );
    for change in derived(&plan) {
        assert_eq!(
            (change.derived_from.as_deref(), change.verified),
            (Some("Cluster/east/prod"), false)
        );
    }
    assert_eq!(
        plan.json()["changes"],
        plan_offline(&everything()).json()["changes"],
        "placeholders are not stable"
    );
}

#[test]
fn a_v1beta1_class_gives_the_same_objects_where_the_controller_is_newer() {
    let old_version = "    - {name: v1beta1, served: true, storage: false, schema: {openAPIV3Schema: \
                       {type: object, x-kubernetes-preserve-unknown-fields: true}}}\n    - name: v1beta2";
    let plan = plan_offline(
        &(crds("").replace("    - name: v1beta2", old_version) + &v1beta1_everything()),
    );
    assert_same(
        &comparable(&end_state(&[], &plan), "east"),
        &without_server_defaults("created.json"),
    );
}

#[test]
fn a_v1beta1_world_gets_v1beta1_objects() {
    let objects = comparable(
        &end_state(&[], &plan_offline(&v1beta1_everything())),
        "east",
    );
    let find = |kind: &str, name: &str| {
        &objects
            .iter()
            .find(|object| object["kind"] == kind && object["metadata"]["name"] == name)
            .unwrap()["spec"]
    };
    let machines = json!({
        "apiVersion": "infrastructure.cluster.x-k8s.io/v1beta2", "kind": "ToyMachineTemplate",
        "namespace": "NAMESPACE", "name": "prod-*",
    });
    let control_plane = &find("ToyControlPlane", "prod-*")["machineTemplate"];
    assert_eq!(
        (
            &control_plane["infrastructureRef"],
            &control_plane["nodeDrainTimeout"]
        ),
        (&machines, &json!("30s"))
    );
    let web = find("MachineDeployment", "web-of-prod-*");
    let rolling = json!({"maxSurge": 2, "maxUnavailable": 0, "deletePolicy": "Oldest"});
    assert_eq!(
        web["strategy"],
        json!({"type": "RollingUpdate", "rollingUpdate": rolling, "remediation": {"maxInFlight": 2}})
    );
    assert_eq!(
        (
            &web["minReadySeconds"],
            &web["template"]["spec"]["nodeVolumeDetachTimeout"]
        ),
        (&json!(5), &json!("1h0m0s"))
    );
    assert!(
        web.get("rollout").is_none() && web["template"]["spec"].get("deletion").is_none(),
        "{web}"
    );
    let check = find("MachineHealthCheck", "prod-*");
    assert_eq!(
        check["unhealthyConditions"],
        json!([{"type": "Ready", "status": "Unknown", "timeout": "5m0s"}])
    );
    assert_eq!(check["maxUnhealthy"], 1);
}

#[test]
fn mistakes_are_named() {
    for (old, new, message) in [
        (
            "      - {name: region, value: north}\n",
            "",
            "`region` is required",
        ),
        (
            "{name: region, value: north}",
            "{name: regoin, value: north}",
            "did you mean `region`?",
        ),
        (
            "{name: size, value: large}",
            "{name: size, value: huge}",
            "machineDeployments[db].variables.overrides: size:",
        ),
        (
            "hosts: [one, two]",
            "hosts: [one], port: 22",
            "proxy: port 22 is taken",
        ),
        (
            "hosts: [one, two]",
            "hots: [one]",
            "proxy.hots: unknown field",
        ),
        (
            "class: elastic, replicas",
            "class: plastic, replicas",
            "has no MachinePool class `plastic`",
        ),
        (
            "name: db",
            "name: web",
            "the machine deployment web is listed twice",
        ),
        (
            "version: v1.33.1",
            "version: soon",
            "`soon`, which is not a version",
        ),
        (
            "trimPrefix",
            "randAlpha",
            "the template function `randAlpha` is not supported",
        ),
        (
            "{variable: region}",
            "{variable: region.x}",
            "the variable `region.x` has no value",
        ),
        (
            "/spec/template/spec/debug",
            "/spec/template/spec/no",
            "patch `proxy`: on toyconfigtemplate",
        ),
        (
            "/spec/template/spec/flags/0",
            "/spec/template/spec/flags/1",
            "at position `0` or `-`",
        ),
        (
            "-net-{{ .random }}",
            "-{{ .nothing }}",
            "its naming template fails",
        ),
    ] {
        plan_offline(&edited(&everything(), &[(old, new)]))
            .failure()
            .logs("Cluster east/prod: ")
            .logs(message);
    }
}

/// The `spec` of each derived object of a kind, once `edits` are made to the toys.
fn planned_specs(kind: &str, edits: &[(&str, &str)]) -> Vec<serde_json::Value> {
    let changes = derived(&plan_offline(&edited(&everything(), edits))).into_iter();
    changes
        .filter(|change| change.kind == kind)
        .map(|mut change| change.object["spec"].take())
        .collect()
}

#[test]
fn an_empty_endpoint_in_a_template_is_not_written() {
    for (written, expected) in [
        ("{host: '', port: 0}", json!(null)),
        ("{host: '', port: 1}", json!({"port": 1})),
    ] {
        let specs = planned_specs(
            "ToyCluster",
            &[(
                "firewall: open",
                &format!("controlPlaneEndpoint: {written}"),
            )],
        );
        assert_eq!(specs[0]["controlPlaneEndpoint"], expected);
    }
}

#[test]
fn a_rollout_in_the_topology_replaces_that_of_the_class() {
    let edit = (
        "replicas: 5",
        "replicas: 5\n          rollout: {after: '2026-01-01T00:00:00Z'}",
    );
    let specs = planned_specs("MachineDeployment", &[edit]);
    assert_eq!(
        specs[0]["rollout"],
        json!({"after": "2026-01-01T00:00:00Z"})
    );
    assert_eq!(specs[1]["rollout"]["strategy"]["type"], "RollingUpdate");
}

#[test]
fn a_patch_outside_the_inner_template_does_not_reach_a_copy() {
    let specs = planned_specs(
        "ToyMachineTemplate",
        &[("/spec/template/spec/size", "/spec/size")],
    );
    assert_eq!(
        specs
            .iter()
            .map(|spec| spec.get("size"))
            .collect::<Vec<_>>(),
        [None; 3]
    );
}

#[test]
fn what_cannot_be_checked_is_said_once() {
    let checks = "default: small, pattern: '^[[:alpha:]]+$', x-kubernetes-validations: [{rule: unheardOf(self)}]";
    let plan = plan_offline(&edited(&everything(), &[("default: small", checks)])).success();
    for warning in [
        "the CEL rule `unheardOf(self)` cannot be evaluated",
        "the pattern `^[[:alpha:]]+$` cannot be",
    ] {
        assert_eq!(plan.stderr.matches(warning).count(), 1, "{plan}");
    }
}

#[test]
fn a_template_of_another_kind_is_not_kept_in_the_cache() {
    fn stored(folder: &std::path::Path) -> String {
        let paths = std::fs::read_dir(folder)
            .unwrap()
            .map(|entry| entry.unwrap().path());
        paths
            .map(|path| {
                if path.is_dir() {
                    stored(&path)
                } else {
                    std::fs::read_to_string(path).unwrap()
                }
            })
            .collect()
    }
    let cache = tempfile::tempdir().unwrap();
    let mixin = Mixin::offline()
        .env("CNAB_REVISION", "1")
        .env("KUBERNETES_MIXIN_CACHE", cache.path().to_str().unwrap());
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "a"}, "stringData": {"a": "hunter2"}});
    let wrapper = json!({
        "apiVersion": "template.openshift.io/v1", "kind": "Template", "metadata": {"name": "a"}, "objects": [secret],
    });
    mixin.write_bytes(
        "input.yaml",
        format!("{}---\n{secret}\n---\n{wrapper}\n", class()),
    );
    mixin.step("dry-run", "manifests: [input.yaml]").success();
    let stored = stored(cache.path());
    assert!(
        stored.contains("firewall")
            && !stored.contains("hunter2")
            && !stored.contains("aHVudGVyMg"),
        "{stored}"
    );
}

#[test]
fn an_uninstall_with_no_cluster_to_ask_does_not_call_machines_unaffected() {
    let mixin = Mixin::offline();
    mixin.write_bytes("input.yaml", file("cluster.yaml"));
    let plan = mixin.run(
        &["plan"],
        payload("uninstall", &["manifests: [input.yaml]"]),
    );
    plan.success()
        .prints("is deleted with whatever machines it has")
        .never_says("no machine is affected");
}

#[test]
fn long_names_are_cut_to_fit() {
    let name = "a".repeat(60);
    let plan = plan_offline(&edited(
        &everything(),
        &[("name: prod", &format!("name: {name}"))],
    ));
    let objects = end_state(&[], &plan);
    assert_eq!(objects.len(), recorded("created.json").len());
    assert!(
        objects
            .iter()
            .all(|object| object["metadata"]["name"].as_str().unwrap().len() == 63)
    );
}

#[test]
fn class_and_cluster_may_be_in_different_steps_in_either_order() {
    for files in [
        ["class.yaml", "cluster.yaml"],
        ["cluster.yaml", "class.yaml"],
    ] {
        let mixin = Mixin::offline().env("CNAB_REVISION", "1");
        mixin.write_bytes("class.yaml", class());
        mixin.write_bytes("cluster.yaml", file("cluster.yaml"));
        let [first, second] = files.map(|file| format!("manifests: [{file}]"));
        mixin
            .step("dry-run", &first)
            .success()
            .never_says("is created with");
        mixin
            .step("dry-run", &second)
            .success()
            .prints("machine deployment web: is created with 5 machines");
        let together = mixin.run(
            &["plan", "-o", "json"],
            payload("install", &[&first, &second]),
        );
        assert_eq!(
            end_state(&[], &together).len(),
            recorded("created.json").len()
        );

        let another_run = mixin
            .env("CNAB_REVISION", "2")
            .step("dry-run", "manifests: [cluster.yaml]");
        another_run
            .success()
            .logs("is not in this plan: its class")
            .never_says("is created with");
        assert!(
            another_run
                .stdout
                .starts_with("Cluster default/prod: not planned, because its class"),
            "{another_run}"
        );
    }
}

#[test]
fn a_planned_crd_defaults_and_validates_derived_objects() {
    let schema = "{type: object, properties: {spec: {type: object, x-kubernetes-preserve-unknown-fields: true, \
                  properties: {zones: {type: integer, default: 3}, region: {type: string, enum: [north]}}}}}";
    let crd = edited(
        &crds("ToyCluster "),
        &[(
            "{type: object, x-kubernetes-preserve-unknown-fields: true}",
            schema,
        )],
    );
    let changes = derived(&plan_offline(&(crd.clone() + &everything())));
    assert_eq!(
        changes
            .iter()
            .find(|change| change.kind == "ToyCluster")
            .unwrap()
            .object["spec"]["zones"],
        3
    );
    plan_offline(&(crd + &edited(&everything(), &[("value: north", "value: south")])))
        .failure()
        .logs("spec.region");
}

#[test]
fn no_damage_to_a_class_or_a_cluster_causes_a_panic() {
    fn pointers(value: &serde_json::Value, path: String, found: &mut Vec<String>) {
        let fields = value
            .as_object()
            .into_iter()
            .flatten()
            .map(|(key, field)| (key.replace('/', "~1"), field));
        let items = value
            .as_array()
            .into_iter()
            .flatten()
            .enumerate()
            .map(|(index, item)| (index.to_string(), item));
        fields
            .chain(items)
            .for_each(|(key, inner)| pointers(inner, format!("{path}/{key}"), found));
        found.push(path);
    }
    let (mixin, mut random) = (Mixin::offline(), fastrand::Rng::with_seed(7));
    for round in 0..12 {
        let text = if round % 2 == 0 {
            everything()
        } else {
            v1beta1_everything()
        };
        let mut objects: Vec<_> = text.split("---\n").skip(1).map(yaml).collect();
        for object in objects.iter_mut().rev().take(2) {
            let mut found = Vec::new();
            pointers(&object["spec"], "/spec".into(), &mut found);
            let damage = [
                json!(null),
                json!(-1),
                json!("{{"),
                json!([[]]),
                json!({}),
                json!(true),
            ];
            *object.pointer_mut(&random.choice(found).unwrap()).unwrap() =
                random.choice(damage).unwrap();
        }
        let outcome = plan(
            &mixin,
            &json!({"apiVersion": "v1", "kind": "List", "items": objects}).to_string(),
            "",
        );
        assert!(matches!(outcome.code, Some(0 | 1)), "{outcome}");
    }
}

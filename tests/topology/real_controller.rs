//! Plans held against what Cluster API's real topology controller then does.
//!
//! With `TEST_RECORD=1`, the controller's output for the toy class is written to testdata/topology, where the
//! other tests find it.

mod hooks;

use std::time::{Duration, Instant};

use regex::{Captures, Regex};
use serde_json::{Value, json};

use super::toy_extension::*;
use super::toys::*;
use crate::support::{
    Cluster, Controllers, Manager, Outcome, dedent, eventually, eventually_some,
    in_private_network, project_path, shared_data, unique, yaml,
};

const PATIENCE: Duration = Duration::from_secs(300);

/// Plans `manifest`, applies it, and waits until the controller has made the very objects of the plan.
/// A template that machines still use outlives its rotation, so the plan's deletions are taken on trust.
#[track_caller]
fn plan_comes_true(site: &Site, before: &[Value], manifest: &str) -> (Outcome, Vec<Value>) {
    let plan = site.plan(manifest);
    let planned = end_state(before, &plan);
    let deleted: Vec<_> = derived(&plan)
        .into_iter()
        .filter(|change| change.action == "delete")
        .collect();
    let earlier = site.owned(&planned);
    let is_among = |all: &[Value], one: &Value| {
        all.iter()
            .any(|other| other["metadata"]["uid"] == one["metadata"]["uid"])
    };
    let is_left_over = |object: &Value| {
        deleted.iter().any(|change| {
            object["kind"] == *change.kind && object["metadata"]["name"] == *change.name
        }) || (is_among(&earlier, object) && !is_among(before, object))
    };
    site.apply(manifest);
    // The controller watches classes, but not their templates.
    for class in site.cluster.list("clusterclasses", &site.namespace) {
        let path = site.cluster.path(
            &format!(
                "clusterclasses/{}",
                class["metadata"]["name"].as_str().unwrap()
            ),
            &site.namespace,
        );
        site.cluster
            .patch(
                &path,
                &json!({"metadata": {"annotations": {"nudge": unique("nudge")}}}),
            )
            .success();
    }
    let started = Instant::now();
    loop {
        std::thread::sleep(Duration::from_millis(500));
        let made: Vec<_> = site
            .owned(&planned)
            .into_iter()
            .filter(|object| !is_left_over(object))
            .collect();
        let differences = differences(
            &comparable(&planned, &site.namespace),
            &comparable(&made, &site.namespace),
        );
        let cluster = site
            .cluster
            .list("clusters.cluster.x-k8s.io", &site.namespace)
            .remove(0);
        if differences.is_empty() && cluster["spec"]["controlPlaneRef"].is_object() {
            assert_eq!(
                actions(&site.plan(manifest)),
                [""; 0],
                "a second plan is not empty"
            );
            return (plan, made);
        }
        let conditions = cluster["status"]["conditions"]
            .as_array()
            .into_iter()
            .flatten();
        let trouble: Vec<_> = conditions
            .filter(|condition| condition["type"] == "TopologyReconciled")
            .collect();
        assert!(
            started.elapsed() < PATIENCE,
            "{differences}\n{}",
            json!(trouble)
        );
    }
}

#[track_caller]
fn check_recording(name: &str, actual: &[Value]) {
    if std::env::var_os("TEST_RECORD").is_some() {
        let lines: Vec<_> = actual.iter().map(Value::to_string).collect();
        std::fs::write(
            project_path("testdata/topology").join(name),
            format!("[\n{}\n]\n", lines.join(",\n")),
        )
        .unwrap();
    }
    assert_same(&recorded(name), actual);
}

/// Files of the shared data with their variables filled in.
fn published(files: &[&str], namespace: &str) -> String {
    let read = |file: &&str| {
        format!(
            "\n---\n{}",
            std::fs::read_to_string(shared_data().unwrap().join(file)).unwrap()
        )
    };
    let text: String = files.iter().map(read).collect();
    let value = |found: &Captures| {
        let given = match &found[1] {
            "CLUSTER_NAME" => "prod",
            "NAMESPACE" => namespace,
            "KUBERNETES_VERSION" => "v1.33.1",
            "CONTROL_PLANE_MACHINE_COUNT" => "3",
            "WORKER_MACHINE_COUNT" => "2",
            "CONTROL_PLANE_ENDPOINT_IP" => "127.0.0.1",
            "EXTENSION_CONFIG_NAME" => "real",
            name => {
                return found
                    .get(2)
                    .map_or(name.to_lowercase().replace('_', "-"), |default| {
                        default.as_str().into()
                    });
            }
        };
        given.to_owned()
    };
    let text = Regex::new(r"\$\{([A-Z_0-9]+)(?::?[=-]([^}]*))?\}")
        .unwrap()
        .replace_all(&text, value);
    let is_wanted = |document: &&str| {
        let kind = document
            .lines()
            .find_map(|line| line.strip_prefix("kind: "))
            .unwrap_or_default();
        kind.ends_with("Template") || ["Cluster", "ClusterClass"].contains(&kind)
    };
    text.split("\n---\n")
        .filter(is_wanted)
        .map(|document| format!("---\n{document}\n"))
        .collect()
}

/// A new namespace, and an infrastructure provider's files filled in for it.
fn prepare(provider: &str, files: &[&str]) -> (Site<'static>, String) {
    let site = Site::on(Cluster::shared());
    let files: Vec<_> = files
        .iter()
        .map(|file| format!("providers/infrastructure-{provider}/{file}.yaml"))
        .collect();
    let manifest = published(
        &files.iter().map(String::as_str).collect::<Vec<_>>(),
        &site.namespace,
    );
    (site, manifest)
}

/// A provider's CRDs, without its manager.
fn install_kinds(cluster: &Cluster, components: &str) {
    let path = shared_data().unwrap().join("providers").join(components);
    let text = std::fs::read_to_string(path).unwrap();
    let documents = text
        .split("\n---\n")
        .filter(|document| document.contains("\nkind: CustomResourceDefinition"));
    let mut crds: Vec<_> = documents.map(yaml).collect();
    crds.iter_mut()
        .for_each(|crd| crd["spec"]["conversion"] = Value::Null);
    install_crds(
        cluster,
        &json!({"apiVersion": "v1", "kind": "List", "items": crds}).to_string(),
    );
}

fn register(cluster: &Cluster, name: &str, config: &str) {
    cluster.apply(config);
    eventually("the extension is discovered", || {
        cluster
            .get(&format!("extensionconfigs/{name}"), "")
            .unwrap()["status"]["handlers"]
            .is_array()
    });
}

/// Creation, a change that rotates the workers' machine template, and one that rotates nothing.
fn follows_through(site: &Site, manifest: &str, rotating: (&str, &str)) {
    let (_, made) = plan_comes_true(site, &[], manifest);
    let manifest = edited(manifest, &[rotating]);
    let (plan, made) = plan_comes_true(site, &made, &manifest);
    plan.logs("machine deployment md-0: rolls 2 machines, because of");
    let manifest = edited(&manifest, &[("replicas: 2", "replicas: 4")]);
    let (plan, _) = plan_comes_true(site, &made, &manifest);
    plan.logs("no machine rolls; scales from 2 to 4")
        .never_says(": rolls");
}

#[test]
fn the_toy_class_gives_what_is_recorded() {
    in_private_network(|| {
        let cluster = Cluster::shared();
        let Some(_controllers) = Controllers::start(cluster, &[Manager::Core]) else {
            return;
        };
        install_crds(cluster, &crds("Toy"));
        let site = Site::on(cluster);
        let (_, made) = plan_comes_true(&site, &[], &everything());
        check_recording("created.json", &comparable(&made, &site.namespace));
        let manifest = edited(&everything(), &[WORKER_DISK]);
        let (_, made) = plan_comes_true(&site, &made, &manifest);
        check_recording("rotated.json", &comparable(&made, &site.namespace));
        let edits = [
            ("billing: shop", "billing: web"),
            (", annotations: {note: class}", ""),
            ("        minReadySeconds: 5\n", ""),
            ("flags: [audit]", "flags: []"),
            ("spot: true", "spot: false"),
            (
                "{checks: {nodeStartupTimeoutSeconds: 45}}",
                "{enabled: false}",
            ),
        ];
        plan_comes_true(&site, &made, &edited(&manifest, &edits))
            .0
            .never_says(": rolls");

        plan_comes_true(&Site::on(cluster), &[], &v1beta1_everything());

        // The plan and the controller each get an extension of their own, to keep their requests apart.
        let (site, theirs, ours) = (Site::on(cluster), extension(), extension());
        register(
            cluster,
            "toy",
            &extension_config("toy", &site.namespace, theirs.client_config()),
        );
        let plan = site.plan_with(
            &extended("toy"),
            &format!("extensionEndpoints: {{toy: {}}}", ours.url()),
        );
        let planned = end_state(&[], &plan);
        site.apply(&extended("toy"));
        let made = eventually_some("all is made", || {
            Some(site.owned(&planned)).filter(|all| all.len() == planned.len())
        });
        assert_same(
            &comparable(&planned, &site.namespace),
            &comparable(&made, &site.namespace),
        );
        check_recording(
            "extension-requests.json",
            &comparable_request(&theirs, &made, &site.namespace),
        );
        assert_same(
            &comparable_request(&ours, &planned, &site.namespace),
            &recorded("extension-requests.json"),
        );
    });
}

#[test]
fn the_docker_aws_and_vsphere_classes_come_true() {
    in_private_network(|| {
        let cluster = Cluster::shared();
        let Some(controllers) = Controllers::start(cluster, &Manager::PROVIDERS) else {
            return;
        };
        install_kinds(
            cluster,
            "infrastructure-aws/v2.11.1/infrastructure-components.yaml",
        );
        install_kinds(
            cluster,
            "infrastructure-vsphere/v1.16.1/infrastructure-components.yaml",
        );

        let (site, manifest) = prepare(
            "docker/v1.14.0",
            &["clusterclass-quick-start", "cluster-template-development"],
        );
        follows_through(&site, &manifest, ("kindest/node:", "example/node:"));
        let (site, manifest) = prepare("aws/v2.11.1", &["cluster-template-simple-clusterclass"]);
        follows_through(&site, &manifest, ("aws-node-machine-type", "t3.xlarge"));
        let (site, manifest) = prepare(
            "vsphere/v1.16.1",
            &["clusterclass-template", "cluster-template-topology"],
        );
        // As published, this class gives workers an empty `files`, which the kubeadm provider no longer takes.
        let complaint = "spec.template.spec.files in body should have at least 1 items";
        site.plan(&manifest).failure().logs(complaint);
        site.apply(&manifest);
        eventually("the controller is refused too", || {
            controllers.log(Manager::Core).contains(complaint)
        });
        let (site, manifest) = prepare(
            "vsphere/v1.16.1",
            &["clusterclass-template", "cluster-template-topology"],
        );
        let manifest = edited(
            &manifest,
            &[(
                "spec/files\n        value: []",
                "spec/files\n        value: [{path: /a}]",
            )],
        );
        follows_through(&site, &manifest, ("{path: /a}", "{path: /b}"));
    });
}

#[test]
fn machine_pools_and_control_planes_without_machines_come_true() {
    in_private_network(|| {
        let cluster = Cluster::shared();
        let Some(_controllers) = Controllers::start(cluster, &Manager::PROVIDERS) else {
            return;
        };
        install_kinds(
            cluster,
            "infrastructure-aws/v2.11.1/infrastructure-components.yaml",
        );
        let (site, manifest) = prepare(
            "docker/v1.14.0",
            &[
                "clusterclass-quick-start",
                "cluster-template-development-mp",
            ],
        );
        plan_comes_true(&site, &[], &manifest);
        let (site, class) = prepare("aws/v2.11.1", &["cluster-template-eks-clusterclass"]);
        let user = "
            ---
            apiVersion: cluster.x-k8s.io/v1beta1
            kind: Cluster
            metadata: {name: prod}
            spec:
              topology:
                class: cluster-class-name
                version: v1.33.1
                workers: {machineDeployments: [{class: default-worker, name: md-0}]}
            ";
        plan_comes_true(&site, &[], &(class + &dedent(user)));
    });
}

#[test]
fn the_crds_of_cluster_api_v1_10_take_what_is_planned_for_them() {
    if shared_data().is_none() {
        return;
    }
    let cluster = Cluster::start();
    install_kinds(&cluster, "cluster-api/v1.10.5/core-components.yaml");
    install_crds(
        &cluster,
        &crds("Toy").replace("cluster.x-k8s.io/v1beta2:", "cluster.x-k8s.io/v1beta1:"),
    );
    let changes = derived(&Site::on(&cluster).plan(&v1beta1_everything()));
    let own: Vec<_> = changes
        .iter()
        .filter(|change| change.kind.starts_with("Machine"))
        .collect();
    assert_eq!(own.len(), 6);
    assert!(
        own.iter()
            .all(|change| change.verified
                && change.object["apiVersion"] == "cluster.x-k8s.io/v1beta1")
    );
}

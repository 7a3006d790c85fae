//! Whole bundles, from `porter build` to `porter uninstall`.

use std::collections::BTreeMap;
use std::fs;
use std::time::Duration;

use base64::prelude::*;
use serde_json::{Value, json};

use super::client::{Porter, with_porter};
use super::image::Image;
use super::installation::{Installation, with_storage};
use crate::fitting::releases::{Releases, binary_path, downloads, real_kubectl};
use crate::support::{Cluster, Server, dedent, yaml};

const API_KEY: &str = "sk-live-4711";
const DOWNLOADED: &str = "Using kubectl v1.34.3 for server v1.34.3: downloaded from";

/// A mirror with the real kubectl 1.31.4 and 1.34.3.
pub fn mirror() -> Server {
    let add = |all: Releases, version: &&str| {
        all.with_sha256(&binary_path(&format!("v{version}")), real_kubectl(version))
    };
    ["1.31.4", "1.34.3"]
        .iter()
        .fold(Releases::default(), add)
        .announcing("stable-1.34", "v1.34.3")
        .serve()
}

pub fn texts(pairs: &[(&str, &str)]) -> BTreeMap<String, String> {
    pairs
        .iter()
        .map(|(name, value)| ((*name).to_owned(), (*value).to_owned()))
        .collect()
}

#[track_caller]
fn field(cluster: &Cluster, object: &str, namespace: &str, pointer: &str) -> Value {
    cluster
        .get(object, namespace)
        .unwrap_or_else(|| panic!("there is no {object}"))
        .pointer(pointer)
        .unwrap()
        .clone()
}

/// A bundle whose second step gets an output of its first from Porter.
fn write_two_steps(porter: &Porter) {
    for (file, text) in [
        (
            "base/a.yaml",
            "{apiVersion: v1, kind: Namespace, metadata: {name: '${NAMESPACE}'}}",
        ),
        (
            "base/b.yaml",
            "{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {ports: [{port: 80}]}}",
        ),
        (
            "page.yaml",
            "{apiVersion: v1, kind: ConfigMap, metadata: {name: page}, data: {index.html: '${GREETING} to the shop at ${ADDRESS}'}}",
        ),
        (
            "key.yaml",
            "{apiVersion: v1, kind: Secret, metadata: {name: payments}, stringData: {key: '${KEY}'}}",
        ),
    ] {
        porter.sandbox.write(file, format!("---\n{text}"));
    }
    let step = |fields: &str| {
        format!(
            "  - kubernetes: {{description: A step, namespace: \"${{ bundle.parameters.namespace }}\", {fields}}}\n"
        )
    };
    let base = r#"manifests: [base], variables: {NAMESPACE: "${ bundle.parameters.namespace }"}"#;
    let output =
        "{name: address, resourceType: service, resourceName: web, jsonPath: '{.spec.clusterIP}'}";
    let variables = r#"variables: {ADDRESS: "${ bundle.outputs.address }",
        GREETING: "${ bundle.parameters.greeting }", KEY: "${ bundle.credentials.api-key }"}"#;
    let deploy = |files: &str| {
        step(&format!("{base}, outputs: [{output}]"))
            + &step(&format!(
                "manifests: [{files}], applySet: shop, {variables}"
            ))
    };
    let head = dedent(
        "
        mixins: [{kubernetes: {clientVersion: v1.31.4}}]
        credentials: [{name: api-key, env: API_KEY}]
        parameters: [{name: namespace, type: string}, {name: greeting, type: string}]
        outputs: [{name: address, type: string, applyTo: [install, upgrade]}]
        ",
    );
    porter.write_bundle(&format!(
        "{head}\ninstall:\n{}upgrade:\n{}uninstall:\n{}{}",
        deploy("page.yaml, key.yaml"),
        deploy("page.yaml"),
        step("applySet: shop"),
        step(base),
    ));
}

#[test]
fn porter_run_hands_an_output_to_a_later_step() {
    with_porter(|porter| {
        let (porter, cluster, mirror) = (porter.with_mixin(), Cluster::shared(), mirror());
        write_two_steps(&porter);
        let image = Image::build(&porter, &mirror);
        let files = texts(&[(
            "/home/nonroot/.kube/config",
            &fs::read_to_string(cluster.kubeconfig()).unwrap(),
        )]);
        let run = |action: &str, greeting: &str| {
            let parameters = [("NAMESPACE", "123"), ("GREETING", greeting)];
            // The last is what an earlier run stored.
            let others = [
                ("CNAB_ACTION", action),
                ("API_KEY", API_KEY),
                ("PORTER_ADDRESS_OUTPUT", ""),
            ];
            image.run(&texts(&[&parameters[..], &others].concat()), &files)
        };

        let installed = run("install", "Welcome");
        installed
            .outcome
            .success()
            .logs(DOWNLOADED)
            .logs("the cached one matches")
            .never_says(API_KEY);
        assert_eq!(
            field(cluster, "secret/payments", "123", "/data/key"),
            BASE64_STANDARD.encode(API_KEY)
        );
        assert_eq!(
            downloads(&mirror),
            2,
            "one for the image, and one for both steps"
        );
        let address =
            String::from_utf8(installed.read("/cnab/app/outputs/address").unwrap()).unwrap();
        assert_eq!(
            field(cluster, "service/web", "123", "/spec/clusterIP"),
            address
        );
        assert_eq!(
            field(cluster, "configmap/page", "123", "/data/index.html"),
            format!("Welcome to the shop at {address}")
        );

        run("upgrade", "yes: #1")
            .outcome
            .success()
            .prints("secret/payments pruned");
        assert_eq!(
            field(cluster, "configmap/page", "123", "/data/index.html"),
            format!("yes: #1 to the shop at {address}")
        );

        run("uninstall", "").outcome.success();
        assert_eq!(cluster.get("namespace/123", ""), None);
        run("uninstall", "").outcome.success();
    });
}

#[test]
fn a_parameter_reaches_a_variable_as_it_was_typed_and_never_as_its_template() {
    with_porter(|porter| {
        let (porter, cluster, mirror) = (porter.with_mixin(), Cluster::shared(), mirror());
        let namespace = cluster.namespace();
        porter.sandbox.write(
            "a.yaml",
            "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {v: '${V}'}}",
        );
        let bundle = "
            schemaVersion: 1.0.1
            name: typed
            version: 0.1.0
            registry: localhost:5000
            mixins: [kubernetes]
            parameters: [{name: text, type: string}]
            install: &install
              - kubernetes:
                  description: Store it
                  namespace: NAMESPACE
                  manifests: [a.yaml]
                  variables:
                    V: ${ bundle.parameters.text }
            upgrade: *install
            uninstall: [{kubernetes: {description: Nothing}}]
        ";
        porter
            .sandbox
            .write("porter.yaml", bundle.replace("NAMESPACE", &namespace));
        let image = Image::build(&porter, &mirror);
        let files = texts(&[(
            "/home/nonroot/.kube/config",
            &fs::read_to_string(cluster.kubeconfig()).unwrap(),
        )]);
        let run = |action: &str, text: &str| {
            image.run(&texts(&[("CNAB_ACTION", action), ("TEXT", text)]), &files)
        };

        for text in ["0123", "2.0", "1.10", "", "null", "True", "a #b", "[1]"] {
            run("install", text).outcome.success();
            assert_eq!(field(cluster, "configmap/a", &namespace, "/data/v"), text);
        }
        run("upgrade", "new")
            .outcome
            .failure()
            .logs("is a YAML alias");
    });
}

#[test]
fn the_shop_is_planned_installed_upgraded_checked_and_uninstalled() {
    with_storage(|porter| {
        let (cluster, mirror) = (Cluster::shared(), mirror());
        porter.copy_example("shop");
        let image = Image::build(&porter, &mirror);
        let credentials = json!({"kubeconfig": {"path": cluster.kubeconfig()}});
        let shop = Installation::new(porter, image, credentials);
        let live = |object, pointer| field(cluster, object, "shop", pointer);

        let mark = cluster.mark();
        shop.act("dry-run", &[]).success().prints("9 to create");
        assert_eq!(mark.writes_in("shop"), []);

        std::thread::spawn(|| play_the_pods(cluster));
        let installed = shop.act("install", &[]).success().logs(DOWNLOADED);
        assert_eq!(
            live("service/web", "/spec/clusterIP"),
            shop.output("address")
        );
        let password = shop.output("database-password");
        let stored = || live("secret/database", "/data/password");
        assert_eq!(stored(), BASE64_STANDARD.encode(&password));
        installed.never_says(&password);

        let (mark, changes) = (
            cluster.mark(),
            ["environment=production", "greeting=yes: #1"],
        );
        shop.act("dry-run", &changes)
            .success()
            .prints("spec.replicas: 1 -> 3")
            .prints("kubernetes.porter.sh/checksum")
            .prints("3 to update, 1 to rerun")
            .never_says(&password);
        assert_eq!(mark.writes_in("shop"), []);

        let upgraded = shop.act("upgrade", &changes).success().stdout;
        let position = |line| upgraded.find(line).unwrap();
        assert!(position("job.batch/migrate rerun") < position("deployment.apps/web configured"));
        assert_eq!(live("configmap/settings", "/data/GREETING"), "yes: #1");
        shop.act("status", &changes).success().prints("no drift");

        let claim =
            "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data-database-0},
            spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}";
        cluster.apply_in("shop", &yaml(claim).to_string());
        shop.act("uninstall", &[])
            .success()
            .logs("data-database-0 stays");
        assert_eq!(cluster.get("statefulset/database", "shop"), None);
        assert_eq!(stored(), BASE64_STANDARD.encode(&password));
    });
}

/// Reports what the controllers would, once the shop's pods had run. It ends with the test's private network.
fn play_the_pods(cluster: &Cluster) {
    let (holds, now) = (
        |kind: &str| json!({"type": kind, "status": "True"}),
        "2026-01-01T00:00:00Z",
    );
    let conditions = [holds("SuccessCriteriaMet"), holds("Complete")];
    let done =
        json!({"startTime": now, "completionTime": now, "succeeded": 1, "conditions": conditions});
    loop {
        for object in ["statefulset/database", "job/migrate", "deployment/web"] {
            let Some(live) = cluster.get(object, "shop") else {
                continue;
            };
            let status = match &live["spec"]["replicas"] {
                Value::Null => done.clone(),
                count => json!({
                    "observedGeneration": live["metadata"]["generation"], "replicas": count,
                    "updatedReplicas": count, "readyReplicas": count, "availableReplicas": count,
                }),
            };
            if status
                .as_object()
                .unwrap()
                .iter()
                .any(|(key, value)| key != "conditions" && live["status"][key] != *value)
            {
                cluster.set_status(object, "shop", status);
            }
        }
        std::thread::sleep(Duration::from_millis(200));
    }
}

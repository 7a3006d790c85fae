//! Whole bundles, from `porter build` to `porter uninstall`.

use std::collections::BTreeMap;
use std::fs;

use serde_json::{Value, json};

use super::client::with_porter;
use super::image::Image;
use super::installation::{Installation, with_storage};
use crate::fitting::releases::{Releases, binary_path, downloads, real_kubectl};
use crate::support::{Cluster, Server};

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

#[test]
fn porter_run_hands_an_output_to_a_later_step() {
    with_porter(|porter| {
        let (porter, cluster, mirror) = (porter.with_mixin(), Cluster::shared(), mirror());
        porter.copy_example("shop");
        let image = Image::build(&porter, &mirror);
        let files = texts(&[(
            "/home/nonroot/.kube/config",
            &fs::read_to_string(cluster.kubeconfig()).unwrap(),
        )]);
        let run = |action: &str, greeting: &str| {
            let parameters = [
                ("NAMESPACE", "123"),
                ("REPLICAS", "1"),
                ("GREETING", greeting),
                ("WAIT_FOR", ""),
            ];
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
            .logs("the cached one matches");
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
            .prints("job.batch/check pruned");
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
fn the_shop_is_planned_installed_upgraded_and_uninstalled() {
    with_storage(|porter| {
        let (cluster, mirror) = (Cluster::shared(), mirror());
        porter.copy_example("shop");
        let image = Image::build(&porter, &mirror);
        let credentials =
            json!({"kubeconfig": {"path": cluster.kubeconfig()}, "api-key": {"value": API_KEY}});
        let shop = Installation::new(porter, image, credentials);

        let mark = cluster.mark();
        shop.act("dry-run", &[])
            .success()
            .prints("3 to create")
            .never_says(API_KEY);
        assert_eq!(mark.writes_in("shop"), []);

        std::thread::spawn(|| play_the_pods(cluster));
        shop.act("install", &["replicas=1"])
            .success()
            .logs(DOWNLOADED)
            .never_says(API_KEY);
        let address = shop.output("address");
        assert_eq!(
            field(cluster, "service/web", "shop", "/spec/clusterIP"),
            address
        );
        assert_eq!(
            field(cluster, "secret/payments", "shop", "/data/API_KEY"),
            "c2stbGl2ZS00NzEx"
        );

        let (mark, changes) = (
            cluster.mark(),
            ["replicas=3", "greeting=Hello", "wait-for="],
        );
        shop.act("dry-run", &changes)
            .success()
            .prints("spec.replicas: 1 -> 3")
            .prints("2 to update, 1 to delete");
        assert_eq!(mark.writes_in("shop"), []);
        assert_eq!(shop.output("address"), address);

        shop.act("upgrade", &changes).success();
        assert_eq!(
            field(cluster, "configmap/page", "shop", "/data/index.html"),
            format!("Hello to the shop at {address}")
        );
        assert_eq!(cluster.get("job/check", "shop"), None);

        shop.act("upgrade", &["replicas=-1", "wait-for="])
            .failure()
            .logs("spec.replicas")
            .never_says(API_KEY);
        shop.act("uninstall", &[]).success();
        assert_eq!(cluster.get("namespace/shop", ""), None);
    });
}

/// Reports what the controllers would, once the shop's pods had run.
fn play_the_pods(cluster: &Cluster) {
    crate::support::eventually("the shop has its workloads", || {
        cluster
            .get("job/check", "shop")
            .and(cluster.get("deployment/web", "shop"))
            .is_some()
    });
    let holds = |kind: &str| json!({"type": kind, "status": "True"});
    let (available, now) = ([holds("Available")], "2026-01-01T00:00:00Z");
    let web = json!({
        "observedGeneration": 1, "conditions": available,
        "replicas": 1, "updatedReplicas": 1, "readyReplicas": 1, "availableReplicas": 1,
    });
    cluster.set_status("deployment/web", "shop", web);
    let conditions = [holds("SuccessCriteriaMet"), holds("Complete")];
    let check =
        json!({"startTime": now, "completionTime": now, "succeeded": 1, "conditions": conditions});
    cluster.set_status("job/check", "shop", check);
}

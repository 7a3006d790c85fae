//! Bundles with providers and clusters, under Porter.

use std::fs;
use std::sync::Arc;

use serde_json::{Value, json};

use super::image::Image;
use super::installation::{Installation, with_storage};
use super::running::mirror;
use crate::providers::fixture::Management;
use crate::providers::real::repository;
use crate::support::{Cluster, Contract, Response, Server, StandIn, shared_data};

const AWS_CREDENTIALS: &str = "c2VjcmV0";

#[test]
fn a_vendored_bundle_needs_nothing_but_its_cluster() {
    with_storage(|porter| {
        let (cluster, mirror) = (Arc::new(Cluster::start()), mirror());
        cluster.create(
            &json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "clusters"}}),
        );
        let controllers = StandIn::start(
            &cluster,
            Contract::V1Beta2,
            "clusters",
            &Cluster::shared().kubeconfig(),
        );
        Contract::V1Beta2.write_repository(&porter.sandbox);
        porter.sandbox.write(
            "repository/app.yaml",
            "{apiVersion: v1, kind: ConfigMap, metadata: {name: app}}",
        );
        let published = porter.sandbox.folder("home").join("published");
        fs::rename(porter.sandbox.path("repository"), &published).unwrap();
        let host = Server::http(move |request| {
            fs::read(published.join(&request.path()[1..]))
                .map_or_else(|_| Response::not_found(), Response::ok)
        });
        let step = json!([{"kubernetes": {
            "description": "Everything", "namespace": "clusters", "repository": "vendor/", "certManager": "external",
            "providers": [
                {"name": "cluster-api", "url": format!("{}/cluster-api/v1.0.0/core-components.yaml", host.url())},
                {
                    "name": "infrastructure-stand-in",
                    "url": format!("{}/infrastructure-stand-in/v1.0.0/infrastructure-components.yaml", host.url()),
                },
                "bootstrap-none", "control-plane-none",
            ],
            "manifests": [format!("{}/app.yaml", host.url())],
            "clusters": [{
                "name": "prod", "kubernetesVersion": "v1.34.3", "variables": {"REGION": "north"},
                "workerMachineCount": "${ bundle.parameters.workers }",
            }],
            "waitFor": "ready",
        }}]);
        porter.write_bundle(&format!(
            "
            mixins:
              - kubernetes:
                  clientVersion: v1.31.4
                  extraClientVersions: [v1.34.3]
                  dynamicDownload: {{disabled: true}}
            credentials: [{{name: kubeconfig, path: /home/nonroot/.kube/config}}]
            parameters: [{{name: workers, type: integer, default: 1}}]
            install: {step}
            dry-run: {step}
            upgrade: {step}
            uninstall: {step}"
        ));
        porter
            .mixin(&["vendor", "-f", "porter.yaml", "--to", "vendor/"])
            .success();
        let image = Image::build(&porter, &mirror);
        let requests = || (host.paths(), mirror.paths());
        let while_building = requests();

        let bundle = Installation::new(
            porter,
            image,
            json!({"kubeconfig": {"path": cluster.kubeconfig()}}),
        );
        bundle
            .act("install", &[])
            .success()
            .logs("Using kubectl v1.34.3")
            .never_says("warning");
        assert!(cluster.get("configmap/app", "clusters").is_some());
        bundle
            .act("dry-run", &["workers=2"])
            .success()
            .prints("spec.replicas: 1 -> 2");
        assert_eq!(controllers.machines("prod").len(), 2);
        bundle.act("upgrade", &["workers=2"]).success();
        assert_eq!(controllers.machines("prod").len(), 3);
        bundle.act("uninstall", &[]).success();
        assert_eq!(
            (
                controllers.destroyed().len(),
                cluster.get("configmap/app", "clusters")
            ),
            (3, None)
        );
        assert_eq!(requests(), while_building);
    });
}

#[test]
fn the_management_cluster_example_runs_with_the_real_providers() {
    let Some(data) = shared_data() else { return };
    with_storage(|porter| {
        let (it, mirror) = (Management::with(repository(&data)), mirror());
        porter.copy_example("management-cluster");
        super::client::copy_folder(
            &it.repository.path(""),
            &porter.sandbox.path("vendor"),
            "--dereference",
        );
        let image = Image::build(&porter, &mirror);
        let credentials = json!({"kubeconfig": {"path": it.cluster.kubeconfig()}, "aws": {"value": AWS_CREDENTIALS}});
        let bundle = Installation::new(porter, image, credentials);
        let core = || {
            it.inventory()
                .into_iter()
                .find(|line| line.starts_with("cluster-api "))
        };

        bundle
            .act("install", &["repository=vendor"])
            .success()
            .never_says(AWS_CREDENTIALS);
        assert_eq!(core().unwrap(), "cluster-api v1.13.2 capi-system");
        let report: Value = serde_json::from_str(&bundle.output("providers")).unwrap();
        assert!(
            report.to_string().contains("infrastructure-aws"),
            "{report}"
        );

        let newer = ["repository=vendor", "cluster-api-version=v1.14.0"];
        it.without_writes(|| bundle.act("dry-run", &newer))
            .success()
            .logs("an upgrade from v1.13.2");
        bundle
            .act("upgrade", &newer)
            .success()
            .never_says(AWS_CREDENTIALS);
        assert_eq!(core().unwrap(), "cluster-api v1.14.0 capi-system");
        it.without_writes(|| bundle.act("status", &newer)).success();

        bundle.act("uninstall", &[]).success();
        assert_eq!((core(), it.has("namespace/capi-system", "")), (None, false));
    });
}

/// What the pivot example says, and what takes its place where there is neither AWS nor Docker.
const WITH_STAND_INS: [(&str, &str); 5] = [
    (
        "[cluster-api:v1.13.2, infrastructure-aws:v2.11.1]",
        "[cluster-api, bootstrap-none, control-plane-none, infrastructure-stand-in]",
    ),
    (
        "\n    providers:",
        "\n    repository: repository\n    providers:",
    ),
    ("controlPlaneMachineCount: 3", "controlPlaneMachineCount: 1"),
    ("required: [docker]", ""),
    ("kubernetes: {localCluster: true}", "kubernetes"),
];

#[test]
fn the_pivot_example_creates_a_cluster_that_manages_itself_and_deletes_it() {
    with_storage(|porter| {
        let (bootstrap, own) = (Arc::new(Cluster::start()), Arc::new(Cluster::start()));
        let [old, new] = [&bootstrap, &own]
            .map(|it| StandIn::start(it, Contract::V1Beta2, "clusters", &own.kubeconfig()));
        porter.copy_example("pivot");
        for file in ["porter.yaml", "cluster.yaml"] {
            let text = fs::read_to_string(porter.sandbox.path(file)).unwrap();
            porter.sandbox.write(
                file,
                WITH_STAND_INS
                    .iter()
                    .fold(text, |text, (old, new)| text.replace(old, new)),
            );
        }
        Contract::V1Beta2.write_repository(&porter.sandbox);
        porter.sandbox.write(
            "network.yaml",
            "{apiVersion: v1, kind: ConfigMap, metadata: {name: network}}",
        );
        let mirror = mirror();
        let mut image = Image::build(&porter, &mirror);
        image.environment.insert("REGION".into(), "north".into());
        let credentials = json!({"kubeconfig": {"path": bootstrap.kubeconfig()}, "aws": {"value": AWS_CREDENTIALS}});
        let bundle = Installation::new(porter, image, credentials);
        let sized = |workers| ["network-plugin=network.yaml", workers];

        bundle.act("install", &sized("workers=1")).success();
        assert!(
            bootstrap.get("cluster/prod", "clusters").is_none()
                && own.get("cluster/prod", "clusters").is_some()
        );
        assert!(bundle.output("kubeconfig").contains(&own.url()));

        let mark = own.mark();
        bundle
            .act("dry-run", &sized("workers=2"))
            .success()
            .prints("spec.replicas: 1 -> 2");
        assert_eq!(mark.writes(), []);
        bundle
            .act("upgrade", &sized("workers=2"))
            .success()
            .never_says("is lost")
            .never_says("the lost");
        assert_eq!(new.machines("prod").len(), 3);
        bundle.act("status", &sized("workers=2")).success();

        bundle.act("uninstall", &[]).success();
        assert_eq!((old.destroyed().len(), new.destroyed().len()), (3, 0));
    });
}

//! `catalog`, and `init` as far as it needs no operator.

use super::fixture::{Management, Repository};
use crate::support::{Mixin, Outcome, payload};
use serde_json::json;

#[track_caller]
fn with_repository(mixin: &Mixin, repository: &Repository, line: &str) -> Outcome {
    let place = format!("--repository={}", repository.path("").display());
    mixin.run(&Vec::from_iter(line.split(' ').chain([&*place])), "")
}

#[test]
fn the_catalog_goes_from_providers_to_versions_to_flavors() {
    let repository = Repository::new();
    let mixin = repository.confine(Mixin::offline());
    let catalog = |line: &str| with_repository(&mixin, &repository, line);
    mixin
        .run(&["catalog"], "")
        .success()
        .prints("kubernetes-sigs/cluster-api-provider-aws");
    catalog("catalog")
        .success()
        .prints("infrastructure-foo")
        .never_says("aws")
        .never_says("cert-manager");

    repository.release("infrastructure-foo", "v1.10.0", "# ${TOKEN}");
    repository.release("infrastructure-foo", "v1.9.0", "");
    let versions = catalog("catalog foo").success().stdout;
    assert_eq!(versions, "v1.10.0\nv1.9.0\nv1.0.0\n");

    let write =
        |file: &str, text| repository.write(&format!("infrastructure-foo/v1.10.0/{file}"), text);
    write("cluster-template.yaml", "# ${A:=a} ${Z} ${CLUSTER_NAME}");
    write("clusterclass-c.yaml", "# ${IMAGE}");
    write(
        "cluster-template-classy.yaml",
        "{apiVersion: cluster.x-k8s.io/v1beta2, kind: Cluster, spec: {topology: {classRef: {name: c}}}}",
    );
    let required = |name: &str| json!({"name": name, "default": null, "required": true});
    let release = catalog("catalog infrastructure-foo:latest -o json")
        .success()
        .json();
    assert_eq!(release["variables"][0], required("TOKEN"));
    assert_eq!(
        release["flavors"],
        json!([
            {"name": null, "variables": [required("Z"), {"name": "A", "default": "a", "required": false}]},
            {"name": "classy", "variables": [required("IMAGE")]},
        ])
    );
    catalog("catalog foo:v1.10.0")
        .success()
        .prints("flavor classy\n  IMAGE  required");

    let existing = "its versions are v1.10.0, v1.9.0, v1.0.0";
    catalog("catalog foo:v1.1.0").failure().logs(existing);
    let step = repository.step("providers: ['infrastructure-foo:v1.1.0']");
    mixin
        .run(&["render"], payload("install", &[&step]))
        .failure()
        .logs(existing);
    catalog("catalog bar")
        .failure()
        .logs("no release of infrastructure-bar");
}

#[test]
fn init_keeps_to_providers_without_the_operator_and_upgrades_only_when_told() {
    let it = Management::start();
    let init = |line: &str| with_repository(&it.mixin, &it.repository, line);
    it.without_writes(|| init("init --providers=foo,nothing --no-operator"))
        .failure()
        .logs("infrastructure-nothing");
    init("init --providers=foo --no-operator").success();
    for label in ["infrastructure-foo", "infrastructure-bar"] {
        it.repository.release(label, "v1.1.0", "");
    }
    it.without_writes(|| init("init --providers=foo"))
        .success()
        .logs("going without cluster-api-operator");
    init("init --providers=foo:v1.1.0,bar").success();
    assert_eq!(
        it.inventory()[3..],
        [
            "infrastructure-bar v1.1.0 bar-system",
            "infrastructure-foo v1.1.0 foo-system"
        ]
    );
}

//! Rendering, planning with no cluster, and vendoring.

use super::fixture::{Management, Repository, text};
use crate::support::{Mixin, Response, Server, payload, project_path};
use serde_json::Value;

fn names(list: &Value) -> Vec<String> {
    let name = |object: &Value| {
        format!(
            "{}/{}",
            text(object, "/kind"),
            text(object, "/metadata/name")
        )
    };
    list["items"].as_array().unwrap().iter().map(name).collect()
}

#[test]
fn with_no_cluster_a_step_is_rendered_and_planned_as_for_an_empty_one() {
    let repository = Repository::new();
    let mixin = repository.confine(Mixin::offline());
    let steps = [
        repository.step("providers: [cluster-api]"),
        repository.step(
            "providers: [infrastructure-foo], images: {all: {repository: mirror.example.com}}",
        ),
    ];
    let input = payload("install", &steps.each_ref().map(String::as_str));
    let outcome = mixin.run(&["render", "-o", "json"], &input).success();
    outcome
        .prints("mirror.example.com/foo:v1.0.0")
        .prints("Foo=false")
        .never_says("porter-variables");
    let rendered = names(&outcome.json());
    let order = [
        "Deployment/cert-manager",
        "Deployment/core-manager",
        "Provider/cluster-api",
        "Deployment/foo-manager",
    ];
    assert_eq!(
        rendered
            .iter()
            .filter(|name| order.contains(&name.as_str()))
            .collect::<Vec<_>>(),
        order
    );

    let plan = mixin.run(&["plan", "-o", "json"], &input).success().json();
    assert_eq!(plan["approximate"], true);
    assert!(
        plan["changes"]
            .as_array()
            .unwrap()
            .iter()
            .all(|change| change["action"] == "create")
    );

    std::fs::remove_dir_all(repository.path("cluster-api")).unwrap();
    let alone = mixin
        .run(&["render", "-o", "json"], payload("install", &[&steps[1]]))
        .success();
    assert!(
        names(&alone.logs("showing only the named providers").json())
            .contains(&"Deployment/foo-manager".into())
    );
}

#[test]
fn a_vendored_bundle_runs_with_nothing_but_its_cluster() {
    let origin = Repository::new();
    origin.release("infrastructure-foo", "v1.1.0", "");
    let template = "{apiVersion: cluster.x-k8s.io/v1beta2, kind: Cluster, metadata: {name: '${CLUSTER_NAME}'}}";
    origin.write(
        "infrastructure-foo/v1.0.0/cluster-template-small.yaml",
        template,
    );
    origin.write("own-template.yaml", template);
    origin.write(
        "addon.yaml",
        "{apiVersion: v1, kind: ConfigMap, metadata: {name: addon}}",
    );
    let root = origin.path("");
    let server = Server::http(move |request| {
        std::fs::read(root.join(&request.path()[1..]))
            .map_or_else(|_| Response::not_found(), Response::ok)
    });
    let url = server.url();
    let entry = |label: &str, name: &str, kind: &str, file: &str| {
        format!(
            "{{name: {name}, type: {kind}, url: '{url}/{label}/v1.0.0/{file}-components.yaml'}}"
        )
    };
    let entries = [
        entry("cluster-api", "cluster-api", "CoreProvider", "core"),
        entry(
            "bootstrap-kubeadm",
            "kubeadm",
            "BootstrapProvider",
            "bootstrap",
        ),
        entry(
            "control-plane-kubeadm",
            "kubeadm",
            "ControlPlaneProvider",
            "control-plane",
        ),
        entry(
            "infrastructure-foo",
            "foo",
            "InfrastructureProvider",
            "infrastructure",
        ),
    ];
    let cert_manager = format!("{{url: '{url}/cert-manager/v1.0.0/cert-manager.yaml'}}");
    origin.write(
        "clusterctl.yaml",
        format!(
            "providers: [{}]\ncert-manager: {cert_manager}\nEXP_FOO: true",
            entries.join(", ")
        ),
    );

    let it = Management::with(origin);
    let common = format!("repository: vendor.tar.gz, clusterctlConfig: '{url}/clusterctl.yaml'");
    it.mixin.write(
        "porter.yaml",
        format!(
            "
            schemaVersion: 1.0.1
            mixins: [kubernetes]
            parameters: [{{name: name}}, {{name: next}}]
            install:
              - kubernetes: {{description: Providers, {common}, providers: [infrastructure-foo], manifests: ['{url}/addon.yaml']}}
              - kubernetes:
                  {{description: Clusters, {common}, clusters: [
                    {{name: '${{ bundle.parameters.name }}', flavor: small}}, {{name: b, template: '{url}/own-template.yaml'}}]}}
            upgrade:
              - kubernetes: {{description: Next, {common}, providers: ['infrastructure-foo:${{ bundle.parameters.next }}']}}
            "
        ),
    );
    let vendor = ["vendor", "-f", "porter.yaml", "--to", "vendor.tar.gz"];
    it.mixin
        .run(&vendor, "")
        .failure()
        .logs("`providers` needs a value for `bundle.parameters.next`");
    assert!(!it.mixin.path("vendor.tar.gz").exists());
    let images = it
        .mixin
        .run(&[&vendor[..], &["--param", "next=v1.1.0"]].concat(), "")
        .success()
        .stdout;
    let expected = [
        "bootstrap:v1.0.0",
        "cert-manager:v1.0.0",
        "core:v1.0.0",
        "foo:v1.0.0",
        "foo:v1.1.0",
        "plane:v1.0.0",
    ];
    assert_eq!(
        images.lines().collect::<Vec<_>>(),
        expected.map(|image| format!("example.com/{image}"))
    );

    let requests = server.requests().len();
    it.mixin
        .run(&["install", "-f", "porter.yaml", "--param", "name=a"], "")
        .success();
    it.mixin
        .run(
            &["upgrade", "-f", "porter.yaml", "--param", "next=v1.1.0"],
            "",
        )
        .success();
    assert_eq!(server.requests().len(), requests);
    assert!(
        it.has("configmap/addon", "default") && it.cluster.list("clusters", "default").len() == 2
    );
    assert!(
        it.arguments("foo-manager", "foo-system")
            .contains("Foo=true")
    );
    assert!(
        it.inventory()
            .contains(&"infrastructure-foo v1.1.0 foo-system".into())
    );
}

#[test]
fn vendor_copies_no_credentials_of_a_clusterctl_configuration() {
    let server = Server::http(|_| {
        Response::ok("VSPHERE_PASSWORD: hunter22\nEXP_AUTH: 'true'\nAWS_SSH_KEY_NAME: ops")
    });
    let (mixin, url) = (Mixin::offline(), server.url());
    let step = format!(
        "{{clusterctlConfig: '{url}/clusterctl.yaml', clusters: [{{name: a, template: configmap/own}}]}}"
    );
    mixin
        .run(&["vendor", "--to", "vendor"], payload("install", &[&step]))
        .failure()
        .logs("could then read its VSPHERE_PASSWORD\n")
        .never_says("hunter22");
    assert!(!mixin.path("vendor").exists());
}

#[test]
fn a_clusterctl_configuration_that_is_not_yaml_is_explained() {
    let repository = Repository::new();
    let mixin = repository.confine(Mixin::offline());
    mixin.write("clusterctl.yaml", "```yaml\nEXP_FOO: true\n```");
    let step = repository.step("providers: [cluster-api], clusterctlConfig: clusterctl.yaml");
    mixin
        .run(&["render"], payload("install", &[&step]))
        .failure()
        .logs("clusterctl.yaml:1")
        .logs("Markdown fence");

    mixin.write(
        "clusterctl.yaml",
        format!(
            "A: &a {}\nB: [{}]",
            "a".repeat(1 << 20),
            "*a, ".repeat(10_000)
        ),
    );
    mixin
        .run(&["render"], payload("install", &[&step]))
        .failure()
        .logs("clusterctl.yaml:2: aliases expand");
}

#[test]
fn vendor_reads_a_steps_own_repository_and_takes_the_classes_of_a_template() {
    let repository = Repository::empty();
    let mixin = repository.confine(Mixin::offline());
    let source = project_path("testdata/providers");
    let cluster = "{name: a, provider: infrastructure-demo, flavor: topology}";
    let step = format!("{{description: A, repository: {source:?}, clusters: [{cluster}]}}");
    mixin
        .run(
            &["vendor", "-f", "-", "--to", "copy"],
            payload("install", &[&step]),
        )
        .success();
    for file in [
        "metadata.yaml",
        "cluster-template-topology.yaml",
        "clusterclass-small.yaml",
    ] {
        assert!(
            mixin
                .path("copy/infrastructure-demo/v1.0.0")
                .join(file)
                .is_file(),
            "{file}"
        );
    }
}

#[test]
fn vendor_takes_from_a_url_only_what_the_repository_lacks() {
    let (public, private) = (Repository::new(), Repository::empty());
    let add_on = "{apiVersion: v1, kind: Pod, metadata: {name: a}, spec: {containers: [{image: example.com/cni}]}}";
    let template = format!(
        "{{apiVersion: v1, kind: ConfigMap, metadata: {{name: cni}}, data: {{cni: '{add_on}'}}}}"
    );
    public.write("infrastructure-foo/v1.0.0/cluster-template.yaml", template);
    private.release_of("v1beta2", "infrastructure-foo", "v1.0.0", |text| {
        text.replace("example.com/foo", "patched/foo")
    });
    let root = public.path("");
    let server = Server::http(move |request| {
        std::fs::read(root.join(&request.path()[1..]))
            .map_or_else(|_| Response::not_found(), Response::ok)
    });
    let entry = |label: &str| {
        format!(
            "{{name: {label}, version: v1.0.0, url: '{}/{label}'}}",
            server.url()
        )
    };
    let providers = format!(
        "[{}, {}, bootstrap-none, control-plane-none]",
        entry("cluster-api"),
        entry("infrastructure-foo")
    );
    let mixin = private.confine(Mixin::offline());
    let vendor = |repository: &str, to: &str| {
        let step = format!(
            "{{repository: {repository}, certManager: external, providers: {providers}, clusters: [{{name: a}}]}}"
        );
        mixin.run(
            &["vendor", "-f", "-", "--to", to],
            payload("install", &[&step]),
        )
    };
    let images = "example.com/cni\nexample.com/core:v1.0.0\npatched/foo:v1.0.0\n";
    let outcome = vendor(private.path("").to_str().unwrap(), "copy").success();
    assert_eq!(
        outcome
            .logs("has no `cluster-template.yaml` for v1.0.0")
            .stdout,
        images
    );

    // The repository that is written keeps its files too, and gets back one that it has lost.
    std::fs::remove_file(mixin.path("copy/cluster-api/v1.0.0/core-components.yaml")).unwrap();
    assert_eq!(vendor("copy", "copy").success().stdout, images);
    let components = "copy/infrastructure-foo/v1.0.0/infrastructure-components.yaml";
    mixin.write(components, "edited");
    for to in ["copy", "second"] {
        vendor("copy", to).failure().logs("its SHA-256 is");
    }
    assert!(
        std::fs::read_to_string(mixin.path(components))
            .unwrap()
            .starts_with("edited")
    );

    let broken = Server::http(|_| Response::not_found().with_status(401));
    vendor(&format!("'{}'", broken.url()), "second")
        .failure()
        .logs("401");
    assert!(!mixin.path("second").exists());
    vendor("absent", "second")
        .success()
        .logs("`absent` does not exist");
}

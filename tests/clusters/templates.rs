//! Where templates, classes and variables come from.

use super::*;

const RELEASES: &str = "repository/infrastructure-stand-in";

#[test]
fn a_template_comes_from_a_file_a_url_or_a_config_map() {
    let (site, template) = (Site::new(), Contract::V1Beta2.template());
    site.mixin.write("own.yaml", &template);
    let metadata = json!({"name": "own", "namespace": site.namespace});
    site.management
        .create(&json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"big": template}}));
    let host = Server::http(move |_| Response::ok(template.clone()));
    let install = |name: &str, template: &str| {
        let clusters = format!("[{{name: {name}, template: '{template}', {NEW}}}]");
        site.mixin.step(
            "install",
            format!(
                "{{description: Own, namespace: {}, clusters: {clusters}}}",
                site.namespace
            ),
        )
    };
    for (name, template) in [
        ("a", "own.yaml"),
        ("b", &format!("{}/own.yaml", host.url())),
        ("c", "configmap/own/big"),
    ] {
        install(name, template).success();
        assert_eq!(
            site.spec(&format!("standincluster/{name}"))["region"],
            "north"
        );
    }
    install("d", "configmap/own")
        .failure()
        .logs("with one of `big`");
    site.mixin.write(
        "own.yaml",
        Contract::V1Beta2
            .template()
            .replacen("${CLUSTER_NAME}", "fixed", 1),
    );
    install("d", "own.yaml")
        .failure()
        .logs("own.yaml:1: the template's Cluster is named `fixed`");
    site.mixin.write(
        "own.yaml",
        "{apiVersion: v1, kind: ConfigMap, metadata: {name: extra}}",
    );
    install("d", "own.yaml").failure().logs("has no Cluster");
    install("a", "own.yaml").success();
}

fn add_newer_release(mixin: &Mixin) {
    let metadata =
        std::fs::read_to_string(mixin.path(&format!("{RELEASES}/v1.0.0/metadata.yaml"))).unwrap();
    mixin.write(&format!("{RELEASES}/v1.0.1/metadata.yaml"), metadata);
    let template = Contract::V1Beta2.template().replace("small", "newer");
    mixin.write(
        &format!("{RELEASES}/v1.0.1/cluster-template.yaml"),
        template,
    );
}

#[test]
fn a_flavor_is_that_of_the_version_that_the_operator_runs() {
    let management = Cluster::start();
    Contract::V1Beta2.install(&management);
    Contract::hand_to_operator(&management);
    let mixin = Mixin::on(&management);
    Contract::V1Beta2.write_repository(&mixin);
    add_newer_release(&mixin);
    let fields =
        format!("providers: ['infrastructure-stand-in:v1.0.1'], clusters: [{{name: prod, {NEW}}}]");
    mixin
        .step(
            "install",
            format!("{{description: Own, namespace: default, repository: repository, {fields}}}"),
        )
        .success();
    assert_eq!(
        management
            .get("standinmachinetemplate/prod-a", "default")
            .unwrap()["spec"]["size"],
        "small"
    );
}

#[test]
fn a_flavor_is_the_installed_versions_and_with_no_cluster_the_newest() {
    let site = Site::new();
    add_newer_release(&site.mixin);
    site.create("prod");
    assert_eq!(site.spec("standinmachinetemplate/prod-a")["size"], "small");
    let pinned =
        format!("clusters: [{{name: prod, provider: 'infrastructure-stand-in:v1.0.1', {NEW}}}]");
    site.run_idle("upgrade", &pinned)
        .success()
        .logs("gets its files from infrastructure-stand-in v1.0.0");
    site.run("install", "clusters: [{name: a, flavor: big}]")
        .failure()
        .logs("its flavors are `topology`");

    let render = |provider: &str| {
        let step = site.step(&format!(
            "clusters: [{{name: a, provider: '{provider}', {NEW}}}]"
        ));
        site.mixin.run(&["render"], payload("install", &[&step]))
    };
    render("infrastructure-stand-in")
        .success()
        .prints("size: newer");
    render("infrastructure-stand-in:v1.0.0")
        .success()
        .prints("size: small");
    render("")
        .failure()
        .logs("no infrastructure provider is installed or named");
}

#[test]
fn the_missing_variables_of_all_clusters_are_reported_together() {
    let fields = "clusters: [{name: a, kubernetesVersion: v1.33.1}, {name: b, flavor: topology}]";
    Site::new()
        .run_idle("install", fields)
        .failure()
        .logs("needs `REGION`")
        .logs("needs `KUBERNETES_VERSION`");
}

#[test]
fn a_class_comes_from_the_manifests_or_the_release_and_otherwise_nothing_is_written() {
    let site = Site::new();
    let fields = format!("clusters: [{{name: prod, flavor: topology, {NEW}}}]");
    site.run("install", &fields).success();
    // As an interrupted run may leave it.
    site.management
        .delete(
            &site
                .management
                .path("standinmachinetemplate/small", &site.namespace),
        )
        .success();
    site.run("install", &fields).success().prints("1 created");
    site.run("uninstall", &fields).success();

    let class = site
        .mixin
        .path(&format!("{RELEASES}/v1.0.0/clusterclass-small.yaml"));
    site.mixin.write(
        "class.yaml",
        std::fs::read_to_string(&class)
            .unwrap()
            .replace("${SIZE:=small}", "mine"),
    );
    std::fs::remove_file(class).unwrap();
    site.run_idle("install", &fields)
        .failure()
        .logs("the ClusterClass `small` is not in the template");
    site.run(
        "install",
        &format!("{fields}, manifests: [class.yaml], waitFor: ready"),
    )
    .success();
    assert_eq!(site.spec("standinmachinetemplate/small")["size"], "mine");
}

#[test]
fn a_plan_with_no_cluster_is_an_approximation() {
    let mixin = Mixin::offline();
    Contract::V1Beta2.write_repository(&mixin);
    let clusters = format!("[{{name: prod, provider: infrastructure-stand-in, {NEW}}}]");
    let step = format!("{{description: Plan, repository: repository, clusters: {clusters}}}");
    for (action, change, count) in [("install", "create", 8), ("uninstall", "delete", 1)] {
        let report = mixin
            .run(&["plan", "-o", "json"], payload(action, &[&step]))
            .success()
            .json();
        let actions: Vec<_> = report["changes"]
            .as_array()
            .unwrap()
            .iter()
            .map(|it| it["action"].clone())
            .collect();
        assert_eq!(
            (&report["approximate"], actions),
            (&json!(true), vec![json!(change); count])
        );
    }
}

#[test]
fn the_variables_command_tells_what_is_set_and_never_a_value() {
    let mixin = Mixin::offline().env("DEMO_REGION", "hidden-region");
    let repository = project_path("testdata/providers");
    let bundle = r#"
        schemaVersion: 1.0.1
        name: demo
        mixins: [kubernetes]
        parameters: [{name: version, type: string}, {name: workers, type: integer}]
        install:
          - kubernetes: {description: Providers, repository: REPOSITORY, providers: [infrastructure-demo]}
          - kubernetes:
              description: Cluster
              repository: REPOSITORY
              clusters:
                - name: prod
                  flavor: topology
                  kubernetesVersion: ${ bundle.parameters.version }
    "#;
    mixin.write(
        "porter.yaml",
        bundle.replace("REPOSITORY", repository.to_str().unwrap()),
    );
    let outcome = mixin
        .run(&["variables", "-f", "porter.yaml"], "")
        .success()
        .never_says("hidden-region");
    let expected = r#"
        cluster prod
          CLUSTER_NAME                 set      required
          CONTROL_PLANE_MACHINE_COUNT  not set  default "1"
          DEMO_CLASS                   not set  default "small"
          DEMO_REGION                  set      required
          KUBERNETES_VERSION           set      required
        infrastructure-demo v1.0.0
          DEMO_GATE                    not set  default "false"
          DEMO_REGION                  set      required
    "#;
    assert_eq!(outcome.stdout.trim(), dedent(expected).trim());

    let listed = mixin
        .without_env("DEMO_REGION")
        .run(&["variables", "-f", "porter.yaml", "-o", "json"], "")
        .success()
        .json();
    let region = json!({"usedBy": "cluster prod", "name": "DEMO_REGION", "default": null, "required": true, "set": false});
    assert_eq!(listed["variables"][3], region);
}

#[test]
fn a_flavor_that_holds_only_a_class_serves_the_next_entry() {
    for holder in ["prod", "shared"] {
        let site = Site::new();
        let release = site.mixin.path(&format!("{RELEASES}/v1.0.0"));
        let flavor = release.join("cluster-template-clusterclass.yaml");
        std::fs::rename(release.join("clusterclass-small.yaml"), flavor).unwrap();
        let entries = |variables: &str| {
            format!(
                "clusters: [{{name: {holder}, flavor: clusterclass, variables: {{{variables}}}}}, \
                 {{name: prod, flavor: topology, kubernetesVersion: v1.33.1, workerMachineCount: 1}}]"
            )
        };
        site.run("install", &entries("SIZE: large"))
            .success()
            .never_says("warning");
        assert_eq!(
            site.spec("cluster/prod")["topology"]["classRef"]["name"],
            "small"
        );
        site.run_idle("upgrade", &entries("")).success();
        assert_eq!(site.spec("standinmachinetemplate/small")["size"], "large");

        site.run("uninstall", &entries("")).success();
        for object in [
            "cluster/prod",
            "clusterclass/small",
            "standinmachinetemplate/small",
        ] {
            assert_eq!(site.get(object), None);
        }
        let twice =
            format!("clusters: [{{name: a, {NEW}}}, {{name: a, template: own.yaml, {NEW}}}]");
        site.mixin.write("own.yaml", Contract::V1Beta2.template());
        site.run_idle("install", &twice).failure().logs("twice");
    }
}

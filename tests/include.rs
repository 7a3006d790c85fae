//! `include`: one file of steps for every action.

mod refusals;
mod variables;

use crate::support::*;
use serde_json::{Value, json};

pub const BUNDLE: &str = r#"
    schemaVersion: 1.0.1
    name: shop
    version: 1.2.3
    registry: localhost:5000
    mixins: [kubernetes]
    parameters:
      - {name: namespace, type: string, default: shop}
      - {name: text, type: string, default: hello}
      - {name: db, type: object, sensitive: true, default: {password: field-Fd61}}
    outputs: [{name: address, type: string, applyTo: [install, upgrade]}]
    install: [{kubernetes: {description: The shop, include: deploy.yaml}}]
    upgrade: [{kubernetes: {description: The shop, include: deploy.yaml}}]
    status: [{kubernetes: {description: The shop, include: deploy.yaml, status: true}}]
    dry-run: [{kubernetes: {description: The shop, include: deploy.yaml}}]
    uninstall: [{kubernetes: {description: The shop, include: /cnab/app/deploy.yaml}}]
"#;

const DEPLOY: &str = r#"
    - kubernetes:
        description: The service
        namespace: ${ bundle.parameters.namespace }
        createNamespace: true
        manifests: [service.yaml]
        force: true
        waitFor: ready
        ifUnreachable: skip
        outputs:
          - {name: address, resourceType: service, resourceName: web, jsonPath: "{.spec.clusterIP}"}
    - kubernetes: {include: steps/page.yaml}
    - kubernetes:
        namespace: ${ bundle.parameters.namespace }
        waitFor: [{resource: service/web}]
"#;

const PAGE: &str = "
    - kubernetes:
        description: The page
        namespace: ${ bundle.parameters.namespace }
        manifests: [page.yaml]
        variables:
          ADDRESS: ${ bundle.outputs.address }
          TEXT: ${ bundle.parameters.text }
          PASSWORD: ${ bundle.parameters.db.password }
";

/// A bundle in `folder`, whose second step names its object after the output of its first.
pub fn lay_out(mixin: &Mixin, folder: &str) {
    let service = object("v1/Service", "web", "spec: {ports: [{port: 80}]}");
    let data = "text: '${TEXT}', password: '${PASSWORD}'";
    for (file, text) in [
        ("porter.yaml", BUNDLE),
        ("deploy.yaml", DEPLOY),
        ("steps/page.yaml", PAGE),
        ("service.yaml", &service.to_string()),
        ("page.yaml", &config_map("at-${ADDRESS}", data).to_string()),
    ] {
        mixin.write(&format!("{folder}/{file}"), text);
    }
}

fn run(mixin: &Mixin, arguments: &[&str]) -> Outcome {
    mixin.run(&[arguments, &["-f", "bundle/porter.yaml"]].concat(), "")
}

/// A `./porter.yaml` whose `install` has a step with these fields.
fn bundle_with(mixin: &Mixin, declarations: &str, step: &str) {
    let head = "schemaVersion: 1.0.1\nname: shop\nmixins: [kubernetes]";
    let install = format!("install: [{{kubernetes: {{{step}}}}}]");
    mixin.write("porter.yaml", format!("{head}\n{declarations}\n{install}"));
}

fn rendered(mixin: &Mixin, arguments: &[&str]) -> Vec<Value> {
    let outcome = mixin.run(&[&["render"], arguments].concat(), "").success();
    let documents = serde_yaml::Deserializer::from_str(&outcome.stdout);
    documents
        .map(|document| serde::Deserialize::deserialize(document).unwrap())
        .collect()
}

#[test]
fn one_file_installs_checks_upgrades_and_uninstalls_in_reverse() {
    let (cluster, namespace) = (Cluster::shared(), unique("included"));
    let mixin = Mixin::on(cluster);
    lay_out(&mixin, "bundle");
    let parameter = format!("namespace={namespace}");
    let act = |arguments: &[&str]| run(&mixin, &[arguments, &["--param", &parameter]].concat());
    assert_eq!(act(&["lint"]).success().json(), json!([]));

    act(&["install"]).success().never_says("warning");
    let page = format!("configmap/at-{}", mixin.output("address"));
    assert_eq!(
        cluster.get(&page, &namespace).unwrap()["data"]["text"],
        "hello"
    );

    let mark = cluster.mark();
    act(&["status"]).success();
    act(&["invoke", "--action", "status", "--param", "text=other"]).success();
    act(&["plan", "--exit-code"]).success();
    act(&["plan", "--param", r#"db={"password": "next-Ge72"}"#])
        .success()
        .prints("1 to update")
        .never_says("Ge72");
    assert_eq!(mark.writes_in(&namespace), []);

    act(&["upgrade", "--param", "text=a\nforce: [1] #x"]).success();
    assert_eq!(
        cluster.get(&page, &namespace).unwrap()["data"]["text"],
        "a\nforce: [1] #x"
    );

    let removed = act(&["uninstall"]).success().never_says("warning").stdout;
    assert!(removed.find(&page).unwrap() < removed.find("service/web").unwrap());
    assert_eq!(cluster.get(&page, &namespace), None);
    let kept = cluster.get(&format!("namespace/{namespace}"), "").unwrap();
    assert_eq!(kept["status"]["phase"], "Active");
    act(&["uninstall"]).success();
}

#[test]
fn the_fields_beside_an_include_hold_for_all_its_steps() {
    let cluster = Cluster::shared();
    let (mixin, namespace) = (Mixin::offline(), cluster.namespace());
    let kubeconfig = json!(cluster.kubeconfig_with_token(&cluster.token(), &namespace));
    for name in ["a", "b"] {
        mixin.write(&format!("{name}.yaml"), config_map(name, "").to_string());
    }
    mixin.write(
        "outer.yaml",
        "
        - kubernetes: {manifests: [a.yaml], dryRun: false, context: elsewhere}
        - kubernetes: {include: inner.yaml}
        ",
    );
    mixin.write(
        "inner.yaml",
        "- kubernetes: {manifests: [b.yaml], dryRun: true}",
    );
    let step = |fields: &str| {
        let aim = format!("include: outer.yaml\nkubeConfig: {kubeconfig}\ncontext: test");
        mixin.step("install", format!("{aim}\n{fields}"))
    };
    let present = || ["configmap/a", "configmap/b"].map(|it| cluster.get(it, &namespace).is_some());

    step("dryRun: true").success().prints("configmap/b");
    step("status: true").failure().logs("is not ready");
    step("dryRun: ''").failure().logs("`dryRun` is empty");
    assert_eq!(present(), [false, false]);
    step("dryRun: false").success();
    assert_eq!(present(), [true, false]);

    mixin.write(
        "inner.yaml",
        "- kubernetes: {waitFor: [{resource: cm/never}]}",
    );
    step("timeout: 1").failure().logs("after 1s");
}

#[test]
fn a_parameter_stays_text_whatever_it_looks_like() {
    let mixin = Mixin::offline();
    bundle_with(&mixin, "parameters: [{name: text}]", "include: deploy.yaml");
    mixin.write("a.yaml", config_map("a", "text: '${TEXT}'").to_string());
    mixin.write(
        "deploy.yaml",
        "
        - kubernetes:
            manifests: [a.yaml]
            variables:
              TEXT: ${ bundle.parameters.text }
        ",
    );
    for text in [
        "",
        "0123",
        "1.10",
        "null",
        r#"{"a": "b"}"#,
        "[1]",
        "\"}\n- kubernetes: {manifests: [b.yaml]}",
        "${ env.HOME }",
        "/cnab/app/a",
    ] {
        let objects = rendered(&mixin, &["--param", &format!("text={text}")]);
        assert_eq!(objects.len(), 1);
        assert_eq!(objects[0]["data"]["text"], text);
    }
}

#[test]
fn vendor_images_and_variables_see_the_included_steps() {
    let mixin = Mixin::offline();
    let declarations = "parameters: [{name: stage, default: prod}]";
    bundle_with(
        &mixin,
        declarations,
        "include: '${ bundle.parameters.stage }.yaml'",
    );
    mixin.write("values.yaml", "TAG: '1.10'\nREGION: north");
    mixin.write(
        "web.yaml",
        deployment("web", "'acme.test/web:${TAG}'").to_string(),
    );
    mixin.write(
        "template.yaml",
        config_map("a", "in: '${REGION} ${ZONE}'").to_string(),
    );
    mixin.write(
        "prod.yaml",
        "
        - kubernetes: {manifests: [web.yaml], variablesFrom: [values.yaml]}
        - kubernetes: {clusters: [{name: a, template: template.yaml}], variablesFrom: [values.yaml]}
        ",
    );
    let vendored = mixin.run(&["vendor", "--to", "vendor"], "");
    vendored.success().prints("acme.test/web:1.10");
    let images = mixin.run(&["images"], "");
    images.success().prints("acme.test/web");
    let listed = mixin.run(&["variables", "-o", "json"], "").success().json();
    let rows = listed["variables"].as_array().unwrap().iter();
    let set: Vec<_> = rows.map(|row| json!([row["name"], row["set"]])).collect();
    assert_eq!(set, [json!(["REGION", true]), json!(["ZONE", false])]);
    mixin
        .run(&["lint", "--param", "stage=test", "--context", "any"], "")
        .failure()
        .prints("`test.yaml` does not exist");
}

#[test]
fn a_namespace_is_created_only_if_need_be_and_joins_no_set() {
    let (cluster, namespace) = (Cluster::shared(), unique("created"));
    let mixin = Mixin::on(cluster);
    mixin.write("a.yaml", config_map("a", "").to_string());
    let step = format!(
        "{{namespace: {namespace}, createNamespace: true, manifests: [a.yaml], applySet: a}}"
    );
    let live = || cluster.get(&format!("namespace/{namespace}"), "");

    mixin.step("dry-run", &step).success().prints("2 to create");
    assert_eq!(live(), None);
    mixin.step("install", &step).success();
    assert!(!live().unwrap().to_string().contains("applyset"));
    mixin
        .step("upgrade", &step)
        .success()
        .never_says("namespace/");

    let rules = "[{apiGroups: [''], resources: [configmaps, secrets], verbs: ['*']}]";
    let mixin = mixin.kubeconfig(cluster.account_kubeconfig(&namespace, rules));
    mixin.step("upgrade", &step).success();
    let mixin = mixin.kubeconfig(cluster.kubeconfig());
    mixin.step("uninstall", &step).success();
    assert_eq!(live().unwrap()["status"]["phase"], "Active");

    let alone = unique("alone");
    let step = format!("{{namespace: {alone}, createNamespace: true}}");
    mixin.step("install", step).success();
    assert!(cluster.get(&format!("namespace/{alone}"), "").is_some());
}

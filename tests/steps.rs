//! Porter's contract: the verbs on the author's machine, and steps as Porter sends them.

mod linting;

use crate::support::*;
use serde_json::{Value, json};

fn lint(payload: &str) -> Vec<(u64, String)> {
    let results = Mixin::offline()
        .run(&["lint"], dedent(payload))
        .success()
        .json();
    let finding = |result: &Value| {
        (
            result["Level"].as_u64().unwrap(),
            result["Message"].as_str().unwrap().to_owned(),
        )
    };
    results.as_array().unwrap().iter().map(finding).collect()
}

fn lint_step(action: &str, fields: &str) -> Vec<(u64, String)> {
    lint(&format!(
        "actions: {{{action}: [{{kubernetes: {{{fields}}}}}]}}"
    ))
}

#[test]
fn version_is_what_porter_expects() {
    let mixin = Mixin::offline();
    let version = mixin
        .run(&["version", "--output", "json"], "")
        .success()
        .json();
    assert_eq!(version["name"], "kubernetes");
    assert!(
        semver::VersionReq::parse("^1.1")
            .unwrap()
            .matches(&version["version"].as_str().unwrap()[1..].parse().unwrap())
    );
    assert!(version.as_object().unwrap().values().all(Value::is_string));
    mixin
        .run(&["version", "-o", "plaintext", "--debug"], "")
        .success()
        .prints("kubernetes v1.");
}

#[test]
fn the_schema_describes_every_field_and_takes_templates() {
    let schema = Mixin::offline().run(&["schema"], "").success().json();
    for definition in [
        "/definitions/step/properties",
        "/definitions/config/properties/kubernetes/properties",
    ] {
        for (name, field) in schema.pointer(definition).unwrap().as_object().unwrap() {
            assert!(
                field["description"].is_string(),
                "`{name}` has no description"
            );
        }
    }
    let accepts = |step: &str| {
        jsonschema::is_valid(
            &schema,
            &yaml(&format!("install: [{{kubernetes: {{{step}}}}}]")),
        )
    };
    assert!(accepts(
        "manifests: [a], wait: '${ bundle.parameters.w }', timeout: 10m, namespace: 123, waitFor: ready"
    ));
    assert!(accepts(
        "outputs: [{name: a, resourceType: b, resourceName: c, jsonPath: d}]"
    ));
    assert!(
        !accepts("manifets: [a]")
            && !accepts("wait: perhaps")
            && !accepts("waitFor: [{condition: Ready}]")
    );
    let accepts_config =
        |config| jsonschema::is_valid(&schema["definitions"]["config"], &yaml(config));
    assert!(accepts_config(
        "kubernetes: {clientVersion: v1.31.4, dynamicDownload: {disabled: true}}"
    ));
    assert!(
        !accepts_config("kubernetes: {dynamicDownload: {disable: true}}")
            && !accepts_config("helm3: {}")
    );
}

#[test]
fn a_template_that_porter_left_stops_the_step() {
    let site = Site::new();
    for fields in [
        "variables: {A: 'hunter2 ${ bundle.parameters.a }'}",
        "variables: {A: '{{ bundle.credentials.a }}'}",
        "variables: {A: '${ env.A }'}",
        "context: '${installation.name}'",
    ] {
        site.run("upgrade", &[config_map("a", "")], fields)
            .failure()
            .logs("is a YAML alias")
            .never_says("hunter2");
    }
    assert!(site.get("configmap/a").is_none());
    site.run(
        "upgrade",
        &[config_map("a", "")],
        "variables: {A: 'cd ${env.HOME} {{ .Values.a }}'}",
    )
    .success();
}

#[test]
fn a_step_says_where_it_acts_without_the_servers_credentials() {
    let site = Site::new();
    let kubeconfig = std::fs::read_to_string(site.cluster.kubeconfig()).unwrap();
    let server = regex::Regex::new(r"https://([\w.:]+)")
        .unwrap()
        .captures(&kubeconfig)
        .unwrap()[1]
        .to_owned();
    site.mixin.write(
        "other.conf",
        kubeconfig.replace("https://", "https://me:hunter2@"),
    );
    let fields = format!("kubeConfig: other.conf, namespace: {}", site.namespace);
    let line = format!(
        "Target: context `test`, server https://{server}, namespace `{}`\n",
        site.namespace
    );
    let plan = site
        .plan("install", &[config_map("a", "")], &fields)
        .success()
        .never_says("hunter2");
    assert!(
        plan.stderr.contains(&line) && plan.json().is_object(),
        "{plan}"
    );
    site.run("uninstall", &[config_map("a", "")], "")
        .success()
        .logs(&line);
}

#[test]
fn quoted_and_empty_templates_are_read_as_meant() {
    let cluster = Cluster::shared();
    cluster.create(&object("v1/Namespace", "123", ""));
    let site = Site::new();
    let fields = r#"wait: "true", timeout: "30", validate: "false", namespace: 123, selector: null, context: "", force: """#;
    site.run(
        "upgrade",
        &[object("v1/ConfigMap", "loose", "unknown: 1")],
        fields,
    )
    .success();
    assert!(cluster.get("configmap/loose", "123").is_some());
}

#[test]
fn fields_that_the_go_mixin_ignores_stay_ignored() {
    let site = Site::new();
    let labelled = |name| changed(config_map(name, ""), "metadata: {labels: {a: b}}");
    site.run("install", &[labelled("old")], "").success();
    let ignored = "selector: a=b, prune: true, force: nonsense, name: extra";
    site.run("install", &[labelled("new")], ignored)
        .success()
        .logs("`prune` is ignored in `install`")
        .logs("unknown key `name`");
    assert!(site.get("configmap/old").is_some());

    let output = "outputs: [{name: a, resourceType: cm, resourceName: new, jsonPath: '{.kind}'}]";
    site.run("uninstall", &[labelled("new")], output)
        .success()
        .logs("the output `a` is ignored in `uninstall`");
    assert_eq!(site.mixin.try_output("a"), None);
}

#[test]
fn a_bad_later_step_stops_the_first_from_running() {
    let site = Site::new();
    site.write(&[config_map("first", "")]);
    let steps = payload("install", &["manifests: [app.yaml]", "dryrun: true"]);
    site.mixin
        .run(&["install"], steps)
        .failure()
        .logs("step 2: unknown key `dryrun`; did you mean `dryRun`?");
    assert!(site.get("configmap/first").is_none());
}

#[test]
fn malformed_payloads_get_a_clear_error() {
    for (input, expected) in [
        ("", "has no steps"),
        ("- a", "is not a YAML map"),
        ("install: [", "standard input:1"),
        ("uninstall: [{kubernetes: {}}]", "has no action `install`"),
        (
            "install: [{exec: {}}]",
            "must have the one key `kubernetes`",
        ),
        (
            "install:\n- kubernetes:\n  manifests: [a]",
            "indent the step's fields",
        ),
        ("install: [{kubernetes: [a]}]", "must be a map"),
    ] {
        Mixin::offline()
            .run(&["install"], input)
            .exits_with(1)
            .logs(expected);
    }
    Mixin::offline()
        .run(&["plan", "--no-such-flag"], "")
        .exits_with(1);
}

#[test]
fn no_mutation_of_a_step_panics() {
    let step = yaml(
        "{namespace: a, manifests: [a], timeout: 1, variables: {a: b}, waitFor: [ready, {resource: a/b, value: c}], images: {all: {tag: a}}, \
         providers: [cluster-api, {name: ipam-a, sha256: b}], clusters: [{name: a, workerMachineCount: 1}], certManager: {version: v1.0.0}, \
         outputs: [{name: a, report: changes}], move: {to: {context: a}, clusters: [a]}}",
    );
    let oddities = yaml(
        "[null, '', -1, 1.5, 1e300, true, é, '${ a }', '[', [], [[]], [null], {}, {'': {}}, 18446744073709551615]",
    );
    let mut random = fastrand::Rng::with_seed(7);
    fn mutate(value: &mut Value, oddities: &[Value], random: &mut fastrand::Rng) {
        match value {
            _ if random.u8(..12) == 0 => *value = random.choice(oddities).unwrap().clone(),
            Value::Array(items) => items
                .iter_mut()
                .for_each(|item| mutate(item, oddities, random)),
            Value::Object(map) => map
                .values_mut()
                .for_each(|item| mutate(item, oddities, random)),
            _ => {}
        }
    }
    let mut steps = vec![step; 200];
    steps
        .iter_mut()
        .for_each(|step| mutate(step, oddities.as_array().unwrap(), &mut random));
    let steps: Vec<Value> = steps
        .into_iter()
        .map(|step| json!({"kubernetes": step}))
        .collect();
    assert!(lint(&json!({"actions": {"upgrade": steps}}).to_string()).len() >= 150);
}

#[test]
fn debug_mode_shows_requests() {
    let site = Site::new().with(|mixin| mixin.env("PORTER_DEBUG", "TRUE"));
    site.run("install", &[config_map("a", "")], "")
        .success()
        .logs("debug: POST /api/v1/namespaces/");
}

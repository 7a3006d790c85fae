//! Porter's contract: the verbs on the author's machine, and steps as Porter sends them.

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
        .says("kubernetes v1.");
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
fn lint_is_silent_on_a_sound_bundle_and_on_templates() {
    assert_eq!(
        lint("actions: {install: [], upgrade: [], uninstall: []}"),
        []
    );
    let templated = "manifests: '${ a }', wait: '{{ b }}', timeout: '${ c }', namespace: '${ d }', selector: '${ e }', \
        providers: ['cluster-api:${ f }'], waitFor: '${ g }', clusters: [{name: '${ h }', workerMachineCount: '${ i }'}]";
    assert_eq!(lint_step("upgrade", templated), []);
}

#[test]
fn lint_locates_its_findings() {
    let payload =
        "actions: {status: [{kubernetes: {}}, {kubernetes: {description: Look, valdate: true}}]}";
    let results = Mixin::offline().run(&["lint"], payload).success().json();
    assert_eq!(
        results[0]["Location"],
        json!({"Action": "status", "Mixin": "kubernetes", "StepNumber": 2, "StepDescription": "Look"})
    );
    assert_eq!(
        (&results[0]["Level"], &results[0]["Message"]),
        (
            &json!(2),
            &json!("unknown key `valdate`; did you mean `validate`?")
        )
    );
}

#[test]
fn an_unknown_key_is_an_error_only_where_no_old_bundle_can_have_it() {
    for (fields, level) in [
        ("name: extra, manifests: [a]", 2),
        (
            "outputs: [{name: a, resourceType: b, resourceName: c, jsonPath: '{.d}', surpress-output: true}]",
            2,
        ),
        ("name: extra, manifests: [a], serverSide: true", 0),
        ("waitFor: [{resource: a/b, conditon: Ready}]", 0),
        ("manifests: [a], dry-run: true", 0),
        ("manifests: [a], dryrun: true", 0),
        ("manifests: [a], timeot: 3", 2),
        ("manifets: [a]", 0),
        ("manifests: [a], namspace: a", 0),
        ("manifests: [a], ns: a", 0),
        ("manifests: [a], kubeconfig: a", 0),
        ("manifests: [a], contxt: a", 0),
        ("manifests: [a], kube-context: a", 0),
        ("manifests: [a], selecter: a", 0),
        ("manifests: [a], labelSelector: a", 0),
        ("manifests: [a], waitfor: ready", 0),
        (
            "outputs: [{name: a, resourceType: b, resourceName: c, jsonPath: '{.d}', namepsace: e}]",
            0,
        ),
    ] {
        let findings = lint_step("install", fields);
        assert!(
            matches!(&findings[..], [(found, message)] if *found == level && message.contains("unknown key")),
            "{fields}: {findings:?}"
        );
    }
}

#[test]
fn lint_finds_contradictions_and_bad_values() {
    for (fields, expected) in [
        ("force: true, gracePeriod: 5", "`gracePeriod` must be 0"),
        ("manifests: [a], prune: true", "needs a `selector`"),
        (
            "manifests: [a], prune: true, selector: a=b, force: true",
            "cannot be used with `force`",
        ),
        (
            "manifests: [a], prune: true, selector: a=b, serverSide: true",
            "cannot be used with `serverSide`",
        ),
        ("applySet: shop", "would remove the whole set"),
        (
            "applySet: shop, manifests: [a, null]",
            "whose objects would be pruned",
        ),
        (
            "applySet: shop, manifests: [a], kustomize: ''",
            "whose objects would be pruned",
        ),
        (
            "applySet: shop, manifests: '[\"a\", null]'",
            "whose objects would be pruned",
        ),
        (
            "outputs: [{name: a, resourceType: b, resourceName: c, jsonPath: '{.d}', path: e, base64decode: true}]",
            "unknown key",
        ),
        ("manifests: [a], move: {to: {context: b}}", "stand alone"),
        (
            "move: {to: {context: b}, clusters: []}",
            "`move.clusters` is empty",
        ),
        (
            "move: {to: {context: b}, clusters: null}",
            "`move.clusters` is empty",
        ),
        ("timeout: soon", "is not a duration"),
        ("wait: perhaps", "`wait` must be `true` or `false`"),
        ("waitFor: [{resource: web}]", "is not `TYPE/NAME`"),
        (
            "outputs: [{name: ../a, report: changes}]",
            "usable as a file name",
        ),
        (
            "outputs: [{name: a, resourceType: b}]",
            "`outputs[0]`: give either",
        ),
    ] {
        let findings = lint_step("upgrade", fields);
        assert!(
            findings
                .iter()
                .any(|(level, message)| *level == 0 && message.contains(expected)),
            "{fields}: {findings:?}"
        );
    }
    let shared = lint(
        "actions: {install: [{kubernetes: {manifests: [a], applySet: s}}, {kubernetes: {manifests: [b], applySet: s}}]}",
    );
    assert!(shared[0].1.contains("step 1 has the same `applySet`"));
    assert!(
        lint("config: {clientVersion: 1.30}")[0]
            .1
            .contains("put it in quotes")
    );
    assert_eq!(lint("config: {dynamicDownloads: {disabled: true}}")[0].0, 0);
    assert!(
        lint("config: {clientVersion: v1.15.5}")[0]
            .1
            .contains("older than v1.20.0")
    );
    assert_eq!(lint("config: {colour: blue}")[0].0, 2);
}

#[test]
fn a_field_with_nothing_to_act_on_is_an_error() {
    for (action, fields, expected) in [
        ("status", "waitFor: ready", "nothing to wait for"),
        (
            "install",
            "import: {path: a}, waitFor: [ready]",
            "nothing to wait for",
        ),
        (
            "install",
            "manifests: [a], images: {all: {repository: a}}",
            "`images` does nothing",
        ),
        (
            "install",
            "clusters: [{name: a}], certManager: external",
            "`certManager` does nothing",
        ),
        (
            "install",
            "kustomize: [a], recursive: true",
            "`recursive` does nothing",
        ),
        (
            "install",
            "waitFor: [{resource: a/b}], variables: {A: b}",
            "`variables` does nothing",
        ),
        (
            "upgrade",
            "providers: [cluster-api], prune: true",
            "`prune` does nothing",
        ),
        (
            "uninstall",
            "clusters: [{name: a}], selector: a=b",
            "`selector` does nothing",
        ),
        (
            "uninstall",
            "manifests: [a], deleteCRDs: true",
            "`deleteCRDs` does nothing",
        ),
        (
            "install",
            "outputs: [{name: a, kubeConfigOf: b, base64Decode: true}]",
            "base64Decode` does nothing",
        ),
        (
            "install",
            "waitFor: [{resource: a/b, condition: A=False, value: 'True'}]",
            "keep one of them",
        ),
        ("install", "manifests: [a], dryRun: ", "`dryRun` is empty"),
        (
            "uninstall",
            "manifests: [a], dryRun: ''",
            "`dryRun` is empty",
        ),
    ] {
        let findings = lint_step(action, fields);
        assert!(
            findings
                .iter()
                .any(|(level, text)| *level == 0 && text.contains(expected)),
            "{fields}: {findings:?}"
        );
    }
    for (action, fields) in [
        (
            "install",
            "selector: a=b, outputs: [{name: a, resourceType: b, resourceName: c, jsonPath: '{.d}'}]",
        ),
        ("install", "manifests: null, variables: {A: b}"),
        ("uninstall", "applySet: a, variables: {A: b}"),
    ] {
        assert!(
            lint_step(action, fields)
                .iter()
                .all(|(level, _)| *level != 0),
            "{fields}"
        );
    }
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
            .says("is a YAML alias")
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
        .says(&line);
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
        .says("`prune` is ignored in `install`")
        .says("unknown key `name`");
    assert!(site.get("configmap/old").is_some());

    let output = "outputs: [{name: a, resourceType: cm, resourceName: new, jsonPath: '{.kind}'}]";
    site.run("uninstall", &[labelled("new")], output)
        .success()
        .says("the output `a` is ignored in `uninstall`");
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
        .says("step 2: unknown key `dryrun`; did you mean `dryRun`?");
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
            .says(expected);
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
        .says("debug: POST /api/v1/namespaces/");
}

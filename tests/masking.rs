//! Secret values are masked wherever they turn up.

use crate::support::*;
use serde_json::{Value, json};

fn secret(password: &str) -> Value {
    object(
        "v1/Secret",
        "database",
        &format!("stringData: {{password: {}}}", json!(password)),
    )
}

fn settings(password: &str) -> Value {
    config_map(
        "settings",
        &format!(
            "url: {}",
            json!(format!("{} postgres://app:{password}@db", "x".repeat(60)))
        ),
    )
}

/// The plan as text and as JSON, and the real run with its report.
fn everything_shown(site: &Site, objects: &[Value]) -> String {
    let json = site.plan("upgrade", objects, "").success();
    let text = site.run("upgrade", objects, "dryRun: true").success();
    let real = site
        .run(
            "upgrade",
            objects,
            "outputs: [{name: changes, report: changes}]",
        )
        .success();
    format!("{json}{text}{real}{}", site.mixin.output("changes"))
}

#[test]
fn a_secrets_old_and_new_values_are_masked_in_other_objects_before_they_are_cut_or_escaped() {
    let site = Site::new();
    let (old, new) = (
        "old-\"Zq81\"-<hunter>",
        "new-\"Kp47\"-&-".to_owned() + &"long".repeat(40),
    );
    site.run("install", &[secret(old), settings(old)], "")
        .success();
    let shown = everything_shown(&site, &[secret(&new), settings(&new)]);
    assert!(
        shown.contains("data.url") && shown.contains("app:***@db"),
        "{shown}"
    );
    for part in ["Zq81", "hunter", "Kp47", "longlong"] {
        assert!(!shown.contains(part), "`{part}` in {shown}");
    }
}

#[test]
fn sensitive_parameters_and_credentials_are_masked_with_no_secret_in_the_step() {
    let site = Site::new();
    let token = site.mixin.write("token", "file-Tk29-value\n");
    let bundle = json!({
        "parameters": {
            "password": {"definition": "password", "destination": {"env": "PASSWORD"}},
            "colour": {"definition": "colour", "destination": {"env": "COLOUR"}},
        },
        "definitions": {"password": {"writeOnly": true}, "colour": {}},
        "credentials": {"token": {"path": token}},
    });
    let bundle = site.mixin.write("bundle.json", bundle.to_string());
    let site = site.with(|mixin| {
        mixin
            .env("KUBERNETES_MIXIN_BUNDLE_JSON", bundle)
            .env("PASSWORD", "env-Pw53-value")
            .env("COLOUR", "turquoise")
    });
    site.run("install", &[config_map("settings", "a: earlier-Pw11")], "")
        .success();
    let upgraded = [config_map(
        "settings",
        "a: env-Pw53-value, b: file-Tk29-value, c: turquoise",
    )];
    let shown = everything_shown(&site, &upgraded);
    assert!(shown.contains("turquoise"), "{shown}");
    for part in ["Pw53", "Tk29", "Pw11"] {
        assert!(!shown.contains(part), "`{part}` in {shown}");
    }
}

#[test]
fn the_servers_echo_of_a_value_is_masked() {
    let (site, password) = (Site::new(), "not a label Ec77");
    let labelled = changed(
        config_map("settings", ""),
        &format!("metadata: {{labels: {{a: {password}}}}}"),
    );
    site.run("install", &[secret(password), labelled], "")
        .failure()
        .logs("Invalid value")
        .never_says("Ec77");

    let job = |argument: &str| {
        let pod = format!(
            "{{restartPolicy: Never, containers: [{{name: main, image: a, args: [{argument}]}}]}}"
        );
        object(
            "batch/v1/Job",
            "migrate",
            &format!("spec: {{template: {{spec: {pod}}}}}"),
        )
    };
    site.run("install", &[job("first")], "").success();
    site.run("upgrade", &[job("inline-Ec78")], "")
        .failure()
        .logs("immutable")
        .never_says("Ec78");
}

#[test]
fn a_dry_run_keeps_no_secret_value_on_disk() {
    let (site, widgets) = (
        Site::new().with(|mixin| mixin.env("CNAB_REVISION", "one")),
        Widgets::new(),
    );
    let crd = widgets.crd_with(
        "Namespaced",
        "{type: object, properties: {token: {type: string, default: disk-Ds64}}}",
    );
    site.run("install", &[secret("disk-Ds64"), crd], "dryRun: true")
        .success();
    let files = std::fs::read_dir(site.mixin.folder("cache").join("runs-v1")).unwrap();
    let kept: String = files
        .map(|file| std::fs::read_to_string(file.unwrap().path()).unwrap())
        .collect();
    assert!(
        kept.contains(&widgets.group) && !kept.contains("Ds64"),
        "{kept}"
    );
}

fn pod_with(container: &str) -> Value {
    let container = format!("{{name: main, image: a, {container}}}");
    let template = format!("spec: {{template: {{spec: {{containers: [{container}]}}}}}}");
    changed(deployment("web", "a"), &template)
}

#[test]
fn what_a_secret_replaces_is_masked_in_the_other_fields_and_objects_too() {
    let site = Site::new();
    let first = [
        config_map("early", "old-key: former-Fm31"),
        config_map("settings", "password: former-Fm31"),
        pod_with("args: [former-Fm31, -v, '--token=former-Fm32', -q]"),
    ];
    site.run("install", &first, "").success();
    let second = [
        config_map("early", "new-key: something"),
        config_map("settings", "password: current-Cr33"),
        pod_with("args: [-v, -q, '--token=current-Cr33']"),
        secret("current-Cr33"),
    ];
    let shown = everything_shown(&site, &second);
    assert!(shown.contains(r#"- data.old-key: "***""#), "{shown}");
    for part in ["Fm31", "Fm32", "Cr33"] {
        assert!(!shown.contains(part), "`{part}` in {shown}");
    }
}

#[test]
fn a_variable_that_moves_into_a_secret_was_one_before() {
    let site = Site::new();
    let first = [
        config_map("settings", "copy: inline-In41"),
        pod_with("env: [{name: PASSWORD, value: inline-In41}]"),
    ];
    site.run("install", &first, "").success();
    let second = [
        config_map("settings", ""),
        pod_with("env: [{name: PASSWORD, valueFrom: {secretKeyRef: {name: db, key: a}}}]"),
    ];
    let shown = everything_shown(&site, &second);
    assert!(shown.contains(r#"env[PASSWORD].value: "***""#), "{shown}");
    assert!(!shown.contains("In41"), "{shown}");
}

#[test]
fn a_secret_that_spans_lines_is_masked_in_a_multi_line_value_and_so_is_what_it_replaces() {
    let site = Site::new();
    let file = |key: &str, level: &str| {
        let text = format!("[keys]\n{key}\n[log]\nlevel = {level}\n");
        config_map("settings", &format!("file: {}", json!(text)))
    };
    site.run("install", &[file("Ol51\nOl52\nOl53", "info")], "")
        .success();
    let key = "Nw54\nNw55";
    let shown = everything_shown(&site, &[secret(key), file(key, "debug")]);
    for line in [
        "- 2: ***\n",
        "+ 2: ***\n",
        "- 6: level = info\n",
        "+ 5: level = debug\n",
    ] {
        assert!(shown.contains(line), "no `{line}` in {shown}");
    }
    assert!(!shown.contains("Ol5") && !shown.contains("Nw5"), "{shown}");
}

#[test]
fn an_output_read_from_a_secret_is_masked_in_later_steps() {
    let site = Site::new();
    site.run(
        "install",
        &[secret("out-Op12-value"), settings("plain")],
        "",
    )
    .success();
    site.write(&[settings("${PASSWORD}")]);
    let read = "{name: password, resourceType: secret, resourceName: database, jsonPath: '{.data.password}', \
                base64Decode: true}";
    let apply = "{manifests: [app.yaml], variables: {PASSWORD: '${ bundle.outputs.password }'}}";
    let steps = payload("install", &[&format!("outputs: [{read}]"), apply]);
    site.mixin.write(
        "porter.yaml",
        format!("schemaVersion: 1.0.1\nname: shop\nmixins: [kubernetes]\n{steps}"),
    );
    site.mixin
        .run(&["plan", "-f", "porter.yaml"], "")
        .success()
        .prints("app:***@db")
        .never_says("Op12");
}

#[test]
fn a_value_is_masked_as_go_quotes_it_and_as_the_password_of_a_url() {
    let site = Site::new();
    let labelled = |value: &str| {
        changed(
            config_map("settings", ""),
            &format!("metadata: {{labels: {{a: {}}}}}", json!(value)),
        )
    };
    for (stored, used) in [
        ("Gq33\u{a0}two\u{1}!", "Gq33\u{a0}two\u{1}!"),
        ("postgres://app:Gq33 word@db/shop", "Gq33 word"),
    ] {
        site.run("install", &[secret(stored), labelled(used)], "")
            .failure()
            .logs("Invalid value")
            .never_says("Gq33");
    }
    let long = "{manifests: [app.yaml], variables: {PIN: 123456789012345678901234}}";
    site.mixin
        .step("install", long)
        .failure()
        .logs("put it in quotes")
        .never_says("1234567890");
}

#[test]
fn the_live_value_of_a_secret_that_the_selector_leaves_out_is_masked() {
    let site = Site::new();
    let chosen = |password| changed(settings(password), "metadata: {labels: {part: web}}");
    site.run(
        "install",
        &[secret("old-Us90-value"), chosen("old-Us90-value")],
        "",
    )
    .success();
    let plan = site.plan(
        "upgrade",
        &[secret("another"), chosen("x")],
        "selector: part=web",
    );
    plan.success().prints("data.url").never_says("Us90");
}

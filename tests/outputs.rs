//! Outputs: kubectl's bytes, from the right place, and never in a log.

use crate::support::*;
use serde_json::json;
use std::os::unix::fs::PermissionsExt;

fn output(name: &str, object: &str, json_path: &str, more: &str) -> String {
    let (kind, object) = object.split_once('/').unwrap();
    format!(
        "{{name: {name}, resourceType: {kind}, resourceName: {object}, jsonPath: {}, {more}}}",
        json!(json_path)
    )
}

#[test]
fn outputs_are_byte_for_byte_what_kubectl_prints() {
    let site = Site::new();
    let paths = [
        "{.data.text}",
        "{.data}",
        r"{.data.tls\.crt}",
        "{.data.root-password}",
        r#"{range .data.*}x{"\n"}{end}"#,
        "'{.kind}'",
        "metadata.name",
        "{.data.absent}",
    ];
    let outputs: Vec<String> = paths
        .iter()
        .enumerate()
        .map(|(index, path)| output(&format!("o{index}"), "cm/a", path, ""))
        .collect();
    let data = r#"text: "<é> \n", tls.crt: b, root-password: c"#;
    let outcome = site
        .run(
            "install",
            &[config_map("a", data)],
            &format!("outputs: [{}]", outputs.join(", ")),
        )
        .success();
    outcome
        .logs("the output `o7` is empty")
        .logs("`outputs[6].jsonPath` has no braces");
    for (index, path) in paths.iter().enumerate() {
        let expected = site.cluster.kubectl(&[
            "get",
            "cm",
            "a",
            "-n",
            &site.namespace,
            &format!("-o=jsonpath={path}"),
        ]);
        assert_eq!(site.mixin.output(&format!("o{index}")), expected, "{path}");
    }
    assert_eq!(
        site.mixin.folder("outputs").read_dir().unwrap().count(),
        paths.len()
    );
}

#[test]
fn an_applied_object_is_read_where_it_went_and_any_other_in_the_steps_namespace_first() {
    let (site, other) = (Site::new(), Site::new());
    site.run(
        "install",
        &[
            config_map("mine", "from: home"),
            config_map("theirs", "from: home"),
        ],
        "",
    )
    .success();
    let outputs = [
        output("a", "configmaps/mine", "{.data.from}", ""),
        output("b", "cm/theirs", "{.data.from}", ""),
        output(
            "c",
            "cm/mine",
            "{.data.from}",
            &format!("namespace: {}", site.namespace),
        ),
    ];
    let fields = format!(
        "namespace: {}, outputs: [{}]",
        other.namespace,
        outputs.join(", ")
    );
    site.run("install", &[config_map("mine", "from: step")], &fields)
        .success();
    assert_eq!(
        ["a", "b", "c"].map(|name| site.mixin.output(name)),
        ["step", "home", "home"]
    );

    let read = |object: &str, json_path: &str, more: &str| {
        let outputs = output("d", object, json_path, more);
        site.mixin.step(
            "status",
            format!(
                "{{namespace: {}, timeout: 1, outputs: [{outputs}]}}",
                other.namespace
            ),
        )
    };
    read("cm/mine", "{.data.from}", "")
        .success()
        .never_says("warning");
    assert_eq!(site.mixin.output("d"), "step");
    read("cm/theirs", "{.data.from}", "")
        .success()
        .logs("read in the kubeconfig's namespace");
    read("cm/theirs", "{.data.from}", "wait: true")
        .success()
        .logs("read in the kubeconfig's namespace");
    assert_eq!(site.mixin.output("d"), "home");
    read("cm/neither", "{.data.from}", "wait: true")
        .failure()
        .logs("timed out");
    read("cm/neither", "{.data.from}", "")
        .failure()
        .logs(&other.namespace);
}

#[test]
fn a_secret_is_decoded_on_request_and_never_shown() {
    let site = Site::new();
    site.run(
        "install",
        &[object(
            "v1/Secret",
            "db",
            "stringData: {password: hunter2-hunter2}, metadata: {finalizers: [a.io/b]}",
        )],
        "",
    )
    .success();
    let step = |outputs: String| {
        site.mixin
            .step("status", format!("outputs: [{outputs}]"))
            .never_says("hunter2")
            .never_says("aHVudGVy")
    };
    let path = "{.data.password}";
    step(
        output("raw", "secret/db", path, "")
            + ","
            + &output(
                "plain",
                "secret/db",
                path,
                "base64Decode: true, path: out/password",
            ),
    )
    .success();
    assert_eq!(
        (
            site.mixin.output("raw").as_str(),
            site.mixin.output("plain").as_str()
        ),
        ("aHVudGVyMi1odW50ZXIy", "hunter2-hunter2")
    );
    assert_eq!(
        site.mixin
            .path("out/password")
            .metadata()
            .unwrap()
            .permissions()
            .mode()
            & 0o777,
        0o600
    );

    step(output("a", "secret/db", "{.metadata.finalizers[3]}", ""))
        .failure()
        .logs("out of bounds");
    step(output("a", "secret/db", "{.data[?(@.a==\"b\")]}", ""))
        .failure()
        .logs("does not fit");
    step(output("a", "secret/db", "{.data}", "base64Decode: true"))
        .failure()
        .logs("not base64");
    step(output("a", "secret/absent", path, ""))
        .failure()
        .logs("not found");
}

#[test]
fn an_output_can_wait_for_its_object_and_its_value() {
    let site = Site::new();
    let outputs = format!(
        "outputs: [{}]",
        output("late", "cm/late", "{.data.a}", "wait: true")
    );
    let mut step = site.spawn("install", &[config_map("first", "")], &outputs);
    step.wait_until_it_says("1 created");
    site.cluster.create(&changed(
        config_map("late", ""),
        &format!("metadata: {{namespace: {}}}", site.namespace),
    ));
    step.wait_until_it_says("waiting for `{.data.a}` of cm/late");
    site.patch("configmap/late", json!({"data": {"a": "here"}}));
    step.wait().success();
    assert_eq!(site.mixin.output("late"), "here");
    let never = format!(
        "{{timeout: 1, outputs: [{}]}}",
        output("never", "cm/late", "{.data.b}", "wait: true")
    );
    site.mixin
        .step("install", never)
        .failure()
        .logs("timed out after 1s");
}

#[test]
fn a_json_path_that_cannot_be_parsed_stops_the_step_before_it_writes() {
    let site = Site::new();
    let outputs = format!("outputs: [{}]", output("a", "cm/a", "{.data[", ""));
    site.run("install", &[config_map("a", "")], &outputs)
        .failure()
        .logs("cannot be parsed");
    assert!(site.get("configmap/a").is_none());
}

#[test]
fn a_name_that_looks_like_a_flag_stays_a_name() {
    let site = Site::new();
    site.mixin
        .step(
            "install",
            format!(
                "outputs: [{}]",
                output("a", "sa/--all-namespaces", "{.kind}", "")
            ),
        )
        .failure()
        .logs("not found");
}

#[test]
fn the_change_report_is_an_output_too() {
    let site = Site::new();
    site.run("install", &[config_map("a", "k: old")], "")
        .success();
    site.run(
        "upgrade",
        &[config_map("a", "k: new")],
        "outputs: [{name: changes, report: changes}]",
    )
    .success();
    let report: serde_json::Value = serde_json::from_str(&site.mixin.output("changes")).unwrap();
    assert_eq!(report["changes"][0]["diff"], r#"~ data.k: "old" -> "new""#);
}

//! Manifests read as kubectl reads them.

mod kustomizations;
mod parsing;
mod urls;
mod variables;

use std::fs;
use std::os::unix::fs::symlink;

use serde_json::{Value, json};

use crate::support::{
    Cluster, Mixin, Outcome, Response, Running, SERVER_VERSION, Server, Site, eventually,
    kubectl_path, payload, project_path, shared_data,
};

fn config_map(name: &str) -> String {
    format!("apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: {name}}}\n")
}

fn json_config_map(name: &str) -> String {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}}).to_string()
}

fn render_as(mixin: &Mixin, step: &Value, format: &[&str]) -> Outcome {
    mixin.write_bytes("../step", payload("install", &[&step.to_string()]));
    mixin.run(&[&["render", "-f", "../step"], format].concat(), "")
}

fn render(mixin: &Mixin, step: Value) -> Outcome {
    render_as(mixin, &step, &["-o", "json"])
}

#[track_caller]
fn items(rendered: Outcome) -> Vec<Value> {
    rendered.success().json()["items"]
        .as_array()
        .unwrap()
        .clone()
}

fn names(objects: &[Value]) -> Vec<&str> {
    objects
        .iter()
        .map(|object| object["metadata"]["name"].as_str().unwrap())
        .collect()
}

/// Has kubectl read `entries` and print them, each with a label that `read_by_kubectl` takes off again.
fn kubectl_reads(mixin: &Mixin, entries: &[&str]) -> Outcome {
    let mut command = mixin.command(kubectl_path(SERVER_VERSION));
    command.args(["label", "--local", "read=1", "--output=json"]);
    Running::start(
        command.args(entries.iter().map(|entry| format!("--filename={entry}"))),
        "",
    )
    .wait()
}

#[track_caller]
fn read_by_kubectl(mixin: &Mixin, entries: &[&str]) -> Vec<Value> {
    let printed = kubectl_reads(mixin, entries).success().stdout;
    serde_json::Deserializer::from_str(&printed)
        .into_iter()
        .map(|object| comparable(object.unwrap()))
        .collect()
}

/// Go prints the float 1e19 with all its digits, which reads here as an integer.
fn restore_large_floats(value: &mut Value) {
    match value {
        Value::Number(number) if !number.is_i64() => *value = number.as_f64().into(),
        Value::Array(items) => items.iter_mut().for_each(restore_large_floats),
        Value::Object(map) => map.values_mut().for_each(restore_large_floats),
        _ => {}
    }
}

/// Leaves out the label above, and the namespace that `render` may fill in.
fn comparable(mut object: Value) -> Value {
    restore_large_floats(&mut object);
    let metadata = object["metadata"].as_object_mut().unwrap();
    let mut labels = metadata
        .remove("labels")
        .and_then(|labels| labels.as_object().cloned())
        .unwrap_or_default();
    labels.remove("read");
    metadata.insert("labels".into(), labels.into());
    metadata.retain(|key, value| key != "namespace" || value != "default");
    object
}

#[track_caller]
fn assert_same_objects(ours: Vec<Value>, theirs: Vec<Value>) {
    let sorted = |objects: Vec<Value>| {
        let mut objects: Vec<Value> = objects.into_iter().map(comparable).collect();
        objects.sort_by_key(|object| {
            (
                object["kind"].to_string(),
                object["metadata"]["name"].to_string(),
            )
        });
        objects
    };
    let (ours, theirs) = (sorted(ours), sorted(theirs));
    assert_eq!(names(&ours), names(&theirs));
    for (ours, theirs) in ours.iter().zip(&theirs) {
        assert!(
            ours == theirs,
            "the mixin read\n{ours}\nand kubectl\n{theirs}"
        );
    }
}

/// Both read `entry` to these objects, in this order.
#[track_caller]
fn assert_both_read(mixin: &Mixin, entry: &str, expected: &[&str]) {
    let (ours, theirs) = (
        items(render(mixin, json!({"manifests": [entry]}))),
        read_by_kubectl(mixin, &[entry]),
    );
    assert_eq!(names(&ours), expected, "{entry}");
    assert_eq!(names(&theirs), expected, "{entry}");
    assert_same_objects(ours, theirs);
}

#[track_caller]
fn assert_both_refuse(mixin: &Mixin, entry: &str, message: &str) {
    render(mixin, json!({"manifests": [entry]}))
        .failure()
        .logs(message);
    kubectl_reads(mixin, &[entry]).failure();
}

#[test]
fn a_folder_gives_its_own_manifests_in_byte_order() {
    let mixin = Mixin::offline();
    for (file, name) in [
        ("a.yml", "a"),
        ("B.json", "b"),
        ("2.yaml", "two"),
        ("10.yaml", "ten"),
        (".h.yaml", "h"),
    ] {
        mixin.write(&format!("my app/{file}"), config_map(name));
    }
    for file in [
        "upper.YAML",
        "notes.txt",
        "sub/deep.yaml",
        "folder.yaml/deep.yaml",
    ] {
        mixin.write(&format!("my app/{file}"), config_map("other"));
    }
    symlink(
        mixin.write("elsewhere", config_map("linked")),
        mixin.path("my app/link.yaml"),
    )
    .unwrap();
    symlink(mixin.path("my app"), mixin.path("alias")).unwrap();
    let expected = ["h", "ten", "two", "b", "a", "linked"];
    assert_both_read(&mixin, "my app", &expected);
    assert_both_read(&mixin, "alias/", &expected);
    assert_both_read(&mixin, "my app/notes.txt", &["other"]);
    // kubectl needs the slash.
    assert_eq!(
        names(&items(render(&mixin, json!({"manifests": ["alias"]})))),
        expected
    );
}

#[test]
fn globs_match_as_in_kubectl() {
    let mixin = Mixin::offline();
    for (file, name) in [
        ("a.yaml", "a"),
        (".h.yaml", "h"),
        ("b1.yaml", "b1"),
        ("b[1].yaml", "literal"),
        ("x/c.yaml", "c"),
        ("x/z/d.yaml", "d"),
    ] {
        mixin.write(&format!("m/{file}"), config_map(name));
    }
    assert_both_read(&mixin, "m/*.yaml", &["h", "a", "b1", "literal"]);
    assert_both_read(&mixin, "m/**/*.yaml", &["c"]);
    assert_both_read(&mixin, "m/*", &["h", "a", "b1", "literal", "c"]);
    assert_both_read(&mixin, "m/.*", &["h"]);
    assert_both_read(&mixin, "./m/?", &["c"]);
    assert_both_read(&mixin, "m/b[1].yaml", &["literal"]);
    assert_both_read(&mixin, "m/b[0-9].yaml", &["b1"]);
    assert_both_read(&mixin, "m/[^b.]*.yaml", &["a"]);
    assert_both_read(&mixin, "m/[!a].yaml", &["a"]);
    assert_both_read(&mixin, r"m/b\[*", &["literal"]);
    assert_both_refuse(&mixin, "m/*.json", "`m/*.json` matches no file");
    assert_both_refuse(&mixin, "m/[a.yaml", "matches no file");
    assert_both_refuse(&mixin, "m/[a", "matches no file");
}

#[test]
fn a_comma_separates_paths_unless_it_is_quoted_or_in_a_real_name() {
    let mixin = Mixin::offline();
    for (file, name) in [("a", "a"), ("b", "b"), ("c,d", "cd")] {
        mixin.write(file, config_map(name));
    }
    assert_both_read(&mixin, "b,a", &["b", "a"]);
    assert_both_read(&mixin, "a,\"c,d\"", &["a", "cd"]);
    assert_eq!(
        names(&items(render(&mixin, json!({"manifests": ["c,d"]})))),
        ["cd"]
    );
}

#[test]
fn lists_json_and_streams_are_read() {
    let mixin = Mixin::offline();
    let (a, b) = (json_config_map("a"), json_config_map("b"));
    for text in [
        format!("apiVersion: v1\nkind: List\nitems: [{a}, {b}]"),
        "apiVersion: v1\nkind: ConfigMapList\nitems: [metadata: {name: a}, metadata: {name: b}]"
            .into(),
        format!(r#"{{"apiVersion": "v1", "kind": "List", "items": [{a}, {b}]}}"#),
        format!("{a}{b}"),
        format!("\n {a}\n\n{b}\n"),
        format!("{a}\n---\n{b}"),
        format!("{{apiVersion: v1, kind: ConfigMap, metadata: {{name: a}}}}\n---\n{b}"),
        format!("---\n# only a comment\n---\nnull\n--- # comment\n{a}\n---\n---\n{b}\n---\n"),
        format!(
            "{a}\n{}",
            b.replacen(
                '{',
                r#"{"v": [1.0, 1e3, 0.1234567890123456789, "\ud83d\ude00\/"], "v2": 1, "v2": 2, "#,
                1
            )
        ),
    ] {
        mixin.write_bytes("f.yaml", text);
        assert_both_read(&mixin, "f.yaml", &["a", "b"]);
    }
}

#[test]
fn what_is_no_stream_of_objects_is_refused_with_its_line() {
    let mixin = Mixin::offline();
    let a = json_config_map("a");
    for (text, message) in [
        (
            format!(
                "kind: List\napiVersion: v1\nitems:\n- {{kind: List, apiVersion: v1, items: [{a}]}}"
            ),
            "f:4: a list inside",
        ),
        (format!("[{a}]"), "f:1: a list is not a Kubernetes object"),
        (format!("--- {a}"), "f:1: only a comment may follow `---`"),
        (
            format!("{a}\n---\napiVersion: v1\nmetadata: {{name: b}}"),
            "f:3: the object has no `kind`",
        ),
        (format!("{a}\n{a}\n---\n{a}"), "f:3: invalid JSON"),
    ] {
        mixin.write_bytes("f", text);
        assert_both_refuse(&mixin, "f", message);
    }
}

#[test]
fn files_are_read_however_they_were_saved() {
    let mixin = Mixin::offline();
    let text = config_map("a") + "data:\n  a: |\n    größe 😀\n    two\n";
    let marked = format!("\u{FEFF}{}", text.replace('\n', "\r\n"));
    let utf16 = |text: &str, order: fn(u16) -> [u8; 2]| {
        text.encode_utf16().flat_map(order).collect::<Vec<_>>()
    };
    for bytes in [
        marked.clone().into_bytes(),
        utf16(&marked, u16::to_le_bytes),
        utf16(&marked, u16::to_be_bytes),
    ] {
        mixin.write_bytes("é f.yaml", bytes);
        assert_both_read(&mixin, "é f.yaml", &["a"]);
    }
    mixin.write_bytes("f.yaml", utf16(&text, u16::to_le_bytes));
    assert_both_refuse(&mixin, "f.yaml", "UTF-16 without a byte order mark");

    mixin.write_bytes(
        "f.yaml",
        [config_map("a").as_bytes(), b"# caf\xE9\n"].concat(),
    );
    assert_both_read(&mixin, "f.yaml", &["a"]);
    mixin.write_bytes(
        "f.yaml",
        [config_map("a").as_bytes(), b"data: {a: caf\xE9}\n"].concat(),
    );
    render(&mixin, json!({"manifests": ["f.yaml"]}))
        .failure()
        .logs("f.yaml:4: a byte here is not UTF-8");
}

#[test]
fn no_way_of_saving_a_file_gets_its_objects_pruned() {
    let site = Site::new();
    let (a, b) = (config_map("a"), config_map("b"));
    site.mixin
        .write("app/kustomization.yaml", "resources: [f.yaml]");
    let upgrade = |text: &str, source: &str| {
        site.mixin.write_bytes("app/f.yaml", text);
        site.mixin
            .step("upgrade", format!("{{applySet: s, {source}}}"))
    };
    let good = format!("{a}---\n{b}");
    upgrade(&good, "manifests: [app/f.yaml]").success();
    for source in ["manifests: [app/f.yaml]", "kustomize: [app]"] {
        upgrade(&format!("{a}...\n{b}"), source)
            .success()
            .prints("2 unchanged");
        upgrade(&good.replace('\n', "\r"), source)
            .success()
            .prints("2 unchanged");
        upgrade(&format!("{b}{a}"), source)
            .failure()
            .logs("f.yaml:5");
        let flow =
            |name| format!("{{apiVersion: v1, kind: ConfigMap, metadata: {{name: {name}}}}}\n");
        upgrade(&(flow("a") + &flow("b")), source)
            .failure()
            .logs("f.yaml:2");
    }
    assert!(site.get("configmap/b").is_some());
}

#[test]
fn a_recursive_step_reads_subfolders_at_any_depth() {
    let mixin = Mixin::offline();
    for (file, name) in [
        ("a.yaml", "a"),
        ("b/c.yaml", "c"),
        ("b/d/e.json", "e"),
        ("f.yaml", "f"),
        ("b/notes", "no"),
    ] {
        mixin.write(&format!("app/{file}"), config_map(name));
    }
    symlink("..", mixin.path("app/b/loop")).unwrap();
    let read = |recursive: Value| {
        items(render(
            &mixin,
            json!({"manifests": ["app"], "recursive": recursive}),
        ))
    };
    assert_eq!(names(&read(true.into())), ["a", "c", "e", "f"]);
    assert_eq!(names(&read(false.into())), ["a", "f"]);
    assert_eq!(names(&read(Value::Null)), ["a", "f"]);
}

#[test]
fn the_problems_of_all_entries_are_reported_together() {
    let mixin = Mixin::offline();
    mixin.write("bare/notes.txt", "");
    mixin.write(
        "generated.yaml",
        "apiVersion: batch/v1\nkind: Job\nmetadata: {generateName: a-}",
    );
    mixin.write("nameless.yaml", "apiVersion: v1\nkind: ConfigMap");
    let manifests = [
        "missing.yaml",
        "bare",
        "-",
        "generated.yaml",
        "nameless.yaml",
        "s3://me:hunter2@bucket/a?hunter2",
    ];
    render(
        &mixin,
        json!({"manifests": manifests, "kustomize": ["absent", "nameless.yaml"]}),
    )
    .failure()
    .logs("`missing.yaml` does not exist")
    .logs("`bare` holds no `.yaml`")
    .logs("`-` cannot be a manifest")
    .logs("generated.yaml:1: the Job has only `metadata.generateName`")
    .logs("nameless.yaml:1: the ConfigMap has no `metadata.name`")
    .logs("`s3://bucket/a` is neither a file nor a URL")
    .logs("the kustomization `absent` does not exist")
    .logs("`nameless.yaml` is a file")
    .never_says("hunter2");
}

#[test]
fn a_file_without_objects_fails_an_install_but_not_an_uninstall() {
    let mixin = Mixin::on(Cluster::shared());
    for text in ["# nothing yet\n", "apiVersion: v1\nkind: List\nitems: []\n"] {
        mixin.write("empty.yaml", text);
        mixin
            .step("install", "manifests: [empty.yaml]")
            .failure()
            .logs("empty.yaml");
        mixin.step("uninstall", "manifests: [empty.yaml]").success();
    }
}

#[test]
fn the_last_applied_annotation_is_kubectls_to_the_byte() {
    let cluster = Cluster::shared();
    let mixin = Mixin::on(cluster);
    let manifest = r#"
        apiVersion: v1
        kind: ConfigMap
        metadata: {name: a, labels: {unset: null}, annotations: {blank: null}}
        data: {text: "<a href='x'>&\b\f\x01\x7f\L é 😀"}
        numbers: [1e21, 1e-7, 1e20, 1.0, -0.0, 0644, 18446744073709551615, 0.1234567890123456789]
    "#;
    let (file, namespace) = (mixin.write("a.yaml", manifest), cluster.namespace());
    let take_annotations = || {
        let annotations = cluster.kubectl(&[
            "get",
            "-n",
            &namespace,
            "configmap/a",
            "-o",
            "jsonpath={.metadata.annotations}",
        ]);
        cluster.kubectl(&["delete", "-n", &namespace, "configmap/a"]);
        annotations
    };
    cluster.kubectl(&[
        "apply",
        "-n",
        &namespace,
        "--validate=false",
        "-f",
        file.to_str().unwrap(),
    ]);
    let theirs = take_annotations();
    mixin
        .step(
            "install",
            format!("{{manifests: [a.yaml], namespace: {namespace}, validate: false}}"),
        )
        .success();
    assert_eq!(take_annotations(), theirs);
}

//! What a plan shows, and how.

use super::*;

fn plan(site: &Site, objects: &[Value], flags: &[&str]) -> Outcome {
    site.write(objects);
    let step = payload("upgrade", &["manifests: [app.yaml]"]);
    site.mixin.run(&[&["plan"], flags].concat(), step).success()
}

#[test]
fn unchanged_objects_are_counted_and_listed_only_when_asked_for() {
    let (site, objects) = (Site::new(), [config_map("same", "")]);
    site.run("install", &objects, "").success();
    assert_eq!(
        plan(&site, &objects, &[]).stdout,
        "Plan: 1 object: 1 unchanged\n"
    );
    plan(&site, &objects, &["--show-unchanged"]).prints("unchanged configmap/same");
}

#[test]
fn every_changed_line_of_a_multi_line_value_is_shown() {
    let site = Site::new();
    let file = |level: &str, auth: bool| {
        let options: String = (1..=40).map(|n| format!("option_{n} = x\n")).collect();
        let text = format!("log = {level}\n{options}auth_required = {auth}\n");
        [config_map("conf", &format!("app.conf: {}", json!(text)))]
    };
    site.run("install", &file("info", true), "").success();
    let text = plan(&site, &file("debug", false), &[]).stdout;
    let lines: Vec<&str> = text.lines().skip(1).map(str::trim).collect();
    let expected = [
        r#"~ data["app.conf"]:"#,
        "- 1: log = info",
        "+ 1: log = debug",
        "- 42: auth_required = true",
        "+ 42: auth_required = false",
        "Plan: 1 object: 1 to update",
    ];
    assert_eq!(lines, expected);
}

#[test]
fn crds_come_last_with_their_schemas_summed_up_and_what_they_share_shown_once() {
    let (site, kinds) = (Site::new(), [(); 3].map(|()| Widgets::new()));
    let release = |version: &str, fields: &str| {
        let schema = format!("{{type: object, properties: {{{fields}}}}}");
        let stamp = format!("metadata: {{annotations: {{generator: {version}}}}}");
        let crd = |kind: &Widgets| changed(kind.crd_with("Namespaced", &schema), &stamp);
        let mut objects: Vec<Value> = kinds.iter().map(crd).collect();
        objects.push(deployment("web", version));
        objects
    };
    let first = release("v1", "size: {type: integer}, shape: {type: string}");
    site.run("install", &first, "").success();
    let second = release(
        "v2",
        "size: {type: integer, maximum: 9}, colour: {type: string}",
    );

    let brief = plan(&site, &second, &[])
        .prints("~ schema of v1 (3 differences): adds spec.colour; changes spec.size\n")
        .prints("- schema: removes spec.shape\n")
        .prints("each of these 3 CRDs:\n            ~ metadata.annotations.generator: \"v1\" -> \"v2\"\n")
        .logs("`--full` shows");
    assert!(
        brief.stdout.starts_with("update    deployment.apps/web"),
        "{brief}"
    );
    assert_eq!(brief.stdout.lines().count(), 14, "{brief}");
    for flags in [&["--full"][..], &["-o", "json"]] {
        plan(&site, &second, flags)
            .prints("properties.size.maximum: 9")
            .never_says("`--full` shows");
    }
}

#[test]
fn both_reports_have_the_warnings_and_what_is_kept() {
    let site = Site::new();
    let claim = "spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}";
    let first = [
        config_map("a", ""),
        object("v1/PersistentVolumeClaim", "data", claim),
    ];
    site.run("install", &first, "applySet: shop").success();
    let twice = [config_map("a", "k: first"), config_map("a", "k: second")];
    let fields = "applySet: shop, outputs: [{name: done, report: changes}]";
    let planned = site.plan("upgrade", &twice, fields).success().json();
    site.run("upgrade", &twice, fields).success();
    let done: Value = serde_json::from_str(&site.mixin.output("done")).unwrap();
    for report in [planned, done] {
        let message = "configmap/a is given twice: app.yaml:4 wins over app.yaml:2";
        assert_eq!(
            report["warnings"],
            json!([{"message": message, "hints": []}])
        );
        assert_eq!(report["kept"][0]["name"], "data");
        assert!(
            report["kept"][0]["reason"]
                .as_str()
                .unwrap()
                .contains("may hold data")
        );
    }
    let hinted = site.plan("upgrade", &twice[1..], "").success().json();
    assert_eq!(
        hinted["warnings"][0]["hints"],
        json!(["if that is not meant, run it again with the `applySet`"])
    );
}

#[test]
fn a_terminal_gets_colour_unless_no_color_is_set() {
    let site = Site::new();
    site.write(&[config_map("new", "")]);
    site.mixin
        .write("steps.yaml", payload("install", &["manifests: [app.yaml]"]));
    let plan = |site: &Site| {
        site.mixin
            .spawn_on_terminal("plan -f steps.yaml")
            .wait()
            .success()
    };
    plan(&site).prints("\x1b[32mcreate    configmap/new");
    let site = site.with(|mixin| mixin.env("NO_COLOR", "1"));
    plan(&site)
        .prints("create    configmap/new")
        .never_says("\x1b[32m")
        .never_says("\x1b[1m");
}

#[test]
fn a_terminal_gets_a_bar_with_the_objects_done_of_all() {
    let site = Site::new();
    site.write(&[
        config_map("a", ""),
        config_map("b", ""),
        deployment("never-ready", "a"),
    ]);
    let step = "{manifests: [app.yaml], waitFor: ready, timeout: 2m}";
    site.mixin.write("steps.yaml", payload("install", &[step]));
    let mut run = site.mixin.spawn_on_terminal("install -f steps.yaml");
    run.wait_until_it_says("=>      ] 2/3 waiting for deployment.apps/never-ready");
    run.signal(Signal::TERM);
    run.wait();
}

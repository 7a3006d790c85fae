//! Variables arrive as they were given, or the step fails.

use super::*;
use crate::support::object;

fn secret(fields: &str) -> String {
    format!("apiVersion: v1\nkind: Secret\nmetadata: {{name: s}}\n{fields}\n")
}

#[test]
fn an_empty_variable_is_empty_text_and_a_fraction_needs_quotes() {
    let site = Site::new();
    site.mixin
        .write("s.yaml", config_map("a") + "data: {v: \"${V}\"}");
    let install = |value: &str| {
        site.mixin.step(
            "install",
            format!("{{manifests: [s.yaml], variables: {{V: {value}}}}}"),
        )
    };
    for (written, stored) in [
        ("", ""),
        ("'1.10'", "1.10"),
        ("0123", "0123"),
        ("0x1F", "0x1F"),
        ("True", "True"),
    ] {
        install(written).success();
        assert_eq!(site.live("configmap/a")["data"]["v"], stored);
    }
    for written in ["1.10", "1.1", "1e3"] {
        install(written)
            .failure()
            .logs("`variables.V` was read as a number");
    }
}

#[test]
fn a_misspelt_variable_is_an_error_but_a_spare_one_is_not() {
    let mixin = Mixin::offline();
    mixin.write(
        "a.yaml",
        config_map("a")
            + "# ${DB_HOTS} ${SPARES}\ndata: {url: 'db://${DB_HOST}', run: 'cd ${HOME}'}",
    );
    let with = |variables: Value| {
        render(
            &mixin,
            json!({"manifests": ["a.yaml"], "variables": variables}),
        )
    };
    for misspelt in ["DB_HOTS", "db-host", "DBHOSTS"] {
        with(json!({misspelt: "hunter2"}))
            .failure()
            .logs(misspelt)
            .logs("`${DB_HOST}` in `a.yaml`")
            .never_says("hunter2");
    }
    with(json!({"DB_HOST": "a", "DB_HOTS": "b", "SPARE": "c"})).success();
}

#[test]
fn a_misspelt_variable_of_a_template_does_not_fall_back_to_its_default() {
    let mixin = Mixin::offline();
    let labels = "{a: '${REGION:=north}'}";
    mixin.write(
        "c.yaml",
        format!("{{apiVersion: cluster.x-k8s.io/v1beta2, kind: Cluster, metadata: {{name: a, labels: {labels}}}}}"),
    );
    mixin.write("a.yaml", config_map("a") + "data: {run: 'echo ${REGIONS}'}");
    let cluster =
        |variables: Value| json!([{"name": "a", "template": "c.yaml", "variables": variables}]);
    render(
        &mixin,
        json!({"clusters": cluster(json!({"REGOIN": "south"}))}),
    )
    .failure()
    .logs("`${REGION}`");
    let shared = json!({"clusters": cluster(json!({})), "manifests": ["a.yaml"], "variables": {"REGION": "south"}});
    render(&mixin, shared).success().prints("south");
}

#[test]
fn a_placeholder_never_becomes_a_secrets_value() {
    let site = Site::new();
    let step = "{manifests: [s.yaml], variables: {OTHER: a}}";
    for fields in [
        "stringData: {p: '${PW}'}",
        "stringData:\n  p: |\n    ${ PW }",
        "data: {p: '${PW}'}",
        "data: {p: JHtQV30=}",
    ] {
        site.mixin.write_bytes("s.yaml", secret(fields));
        site.mixin
            .step("install", step)
            .failure()
            .logs("s.yaml:1: the Secret `s`");
    }
    site.mixin.write(
        "k/kustomization.yaml",
        "secretGenerator: [{name: s, literals: ['p=${PW}']}]",
    );
    site.mixin
        .step("install", "{kustomize: [k], variables: {OTHER: a}}")
        .failure()
        .logs("give `PW`");
    assert!(site.get("secret/s").is_none());
    site.mixin.step("uninstall", step).success();

    site.mixin.write(
        "s.yaml",
        secret("stringData: {p: '${PW}', script: 'echo ${HOME}'}"),
    );
    site.mixin
        .step("install", "{manifests: [s.yaml], variables: {PW: '${X}'}}")
        .success();
    assert_eq!(site.live("secret/s")["data"]["p"], "JHtYfQ==");
    site.mixin.step("install", "manifests: [s.yaml]").success();
}

#[test]
fn one_of_porters_templates_in_a_manifest_is_refused() {
    let mixin = Mixin::offline();
    mixin.write(
        "a.yaml",
        config_map("a") + "data: {a: 'x:${ bundle.parameters.tag }'}",
    );
    render(&mixin, json!({"manifests": ["a.yaml"]}))
        .failure()
        .logs("a.yaml:1: `${ bundle.parameters.tag }` has no value");
}

#[test]
fn generators_give_what_kustomize_gives_for_the_values_themselves() {
    let mixin = Mixin::offline();
    let lay_out = |folder: &str, value: &str| {
        let sources = format!("literals: ['a={value}'], envs: [b.env], files: [c.txt]");
        let generators = format!(
            "configMapGenerator: [{{name: c, {sources}}}]\nsecretGenerator: [{{name: s, {sources}}}]"
        );
        mixin.write(
            &format!("{folder}/kustomization.yaml"),
            format!("resources: [pod.yaml]\n{generators}"),
        );
        mixin.write_bytes(&format!("{folder}/b.env"), format!("b={value}\n"));
        mixin.write_bytes(&format!("{folder}/c.txt"), format!("c: \"{value}\"\n"));
        let spec = "{containers: [{envFrom: [{configMapRef: {name: c}}, {secretRef: {name: s}}]}]}";
        mixin.write(
            &format!("{folder}/pod.yaml"),
            format!("apiVersion: v1\nkind: Pod\nmetadata: {{name: p}}\nspec: {spec}"),
        );
    };
    lay_out("open", "${V}");
    for value in [
        "info",
        "",
        "1.10",
        "<é> & more",
        &"a".repeat(51),
        &"long".repeat(40),
    ] {
        lay_out("filled", value);
        let ours = items(render(
            &mixin,
            json!({"kustomize": ["open"], "variables": {"V": value}}),
        ));
        assert_eq!(
            ours,
            items(render(&mixin, json!({"kustomize": ["filled"]}))),
            "{value}"
        );
    }
}

#[test]
fn quotes_decide_a_variables_type_in_bases_and_patches() {
    let mixin = Mixin::offline();
    let head = "apiVersion: a.test/v1\nkind: App\nmetadata:\n  name:";
    mixin.write("shared/base/kustomization.yaml", "resources: [app.yaml]");
    let spec = "{tag: \"${TAG}\", quoted: ['${N}', \"${N}.${N}\", \"${ON}\"]}\nbare: ${N}\nblock: >-\n  ${N}\n";
    mixin.write_bytes(
        "shared/base/app.yaml",
        format!("{head} \"${{N}}\"\nspec: {spec}"),
    );
    mixin.write_bytes(
        "prod/patch.yaml",
        format!("{head} ${{N}}\nfile: '${{N}}'\n"),
    );
    mixin.write(
        "prod/kustomization.yaml",
        r#"
        resources: [../shared/base]
        patches:
        - path: patch.yaml
        - target: {kind: App}
          patch: |-
            - {op: add, path: /inline, value: "${N}"}
            - op: add
              path: /flag
              value: ${ON}
    "#,
    );
    let step = json!({"kustomize": ["prod"], "variables": {"TAG": "1.10", "N": "3", "ON": "true"}});
    let expected = json!({
        "apiVersion": "a.test/v1", "kind": "App", "metadata": {"name": "3"},
        "spec": {"tag": "1.10", "quoted": ["3", "3.3", "true"]},
        "bare": 3, "block": "3", "file": "3", "inline": "3", "flag": true,
    });
    assert_eq!(items(render(&mixin, step.clone())), [expected]);
    fs::remove_file(mixin.path("prod/patch.yaml")).unwrap();
    render(&mixin, step)
        .failure()
        .logs("prod/patch.yaml")
        .never_says("kubernetes-mixin-");
}

#[test]
fn no_spelling_of_a_placeholder_becomes_a_secrets_value() {
    let mixin = Mixin::offline();
    let render = |field: &str, value: &str, step: &str| {
        let secret = object(
            "v1/Secret",
            "database",
            &format!("{field}: {{password: {}}}", serde_json::json!(value)),
        );
        mixin.write("app.yaml", secret.to_string());
        mixin.run(
            &["render"],
            payload("install", &[&format!("{{manifests: [app.yaml], {step}}}")]),
        )
    };
    for template in [
        "${ bundle.dependencies.db.outputs.password }",
        "{{ bundle.parameters.password }}",
        "${ bundle.parameters.password }\n",
    ] {
        render("stringData", template, "")
            .failure()
            .logs("Porter fills in only `porter.yaml`");
    }
    // `${ bundle.parameters.p }`, as a generator encodes it.
    render("data", "JHsgYnVuZGxlLnBhcmFtZXRlcnMucCB9", "")
        .failure()
        .logs("Porter fills in only `porter.yaml`");
    render("stringData", "${PASSWORD}", "variables: null")
        .failure()
        .logs("would hold the placeholder");
    render(
        "stringData",
        "${PASSWORD:?needed}",
        "variables: {PASSWORD: given}",
    )
    .success()
    .prints("password: given");
}

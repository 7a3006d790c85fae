//! Where a bundle's values and its cluster come from.

use super::*;

/// A `./porter.yaml` with these declarations, whose one ConfigMap holds `text`.
fn bundle(mixin: &Mixin, declarations: &str, text: &str) {
    mixin.write("a.yaml", config_map("a", "text: '${TEXT}'").to_string());
    let step = format!("{{manifests: [a.yaml], variables: {{TEXT: '{text}'}}}}");
    let head = "schemaVersion: 1.0.1\nname: shop\nmixins: [kubernetes]";
    mixin.write(
        "porter.yaml",
        format!("{head}\n{declarations}\ninstall: [{{kubernetes: {step}}}]"),
    );
}

fn render(mixin: &Mixin, arguments: &[&str]) -> Outcome {
    mixin.run(&[&["render"], arguments].concat(), "")
}

#[test]
fn the_working_folders_bundle_is_used_only_when_there_is_no_other_input() {
    let mixin = Mixin::offline();
    bundle(&mixin, "", "found");
    render(&mixin, &[])
        .success()
        .logs("Using ./porter.yaml")
        .prints("text: found");
    render(&mixin, &["-f", "-"]).failure().logs("has no steps");
    mixin
        .run(&["render"], "install: []")
        .success()
        .never_says("found");
}

#[test]
fn images_are_read_from_the_bundle_and_files_are_no_action() {
    let mixin = Mixin::offline();
    let declarations = "files: [{url: 'http://127.0.0.1:1/a', destination: a}]\n\
        images: {web: {repository: acme/web, digest: 'sha256:aa'}, db: {repository: db, tag: v1}}";
    let web =
        "${ bundle.images.web.repository }${ bundle.images.web.tag }@${ bundle.images.web.digest }";
    bundle(&mixin, declarations, web);
    render(&mixin, &[]).success().prints("acme/web@sha256:aa");
    render(&mixin, &["--action", "files"])
        .failure()
        .logs("it has `install`\n");
    bundle(&mixin, declarations, "${ bundle.images.db.digest }");
    render(&mixin, &[])
        .failure()
        .logs("--set bundle.images.db.digest=");
}

#[test]
fn a_value_must_fit_its_parameter() {
    let mixin = Mixin::offline();
    let declarations = "parameters: [{name: size, enum: [small, large], default: small}, \
        {name: count, type: integer, minimum: 1, default: 1}, {name: app, type: object, default: {}}]";
    bundle(
        &mixin,
        declarations,
        "${ bundle.parameters.size } ${ bundle.parameters.count }",
    );
    for (given, error) in [
        ("size=huge", "`size` must be one of `small`, `large`"),
        ("count=many", "`count` takes a value of type `integer`"),
        ("count=0", "minimum of 1"),
        ("app=[]", "`app` is not valid"),
    ] {
        render(&mixin, &["--param", given]).failure().logs(error);
    }
    render(&mixin, &["--param", "size=large", "--param", "count=2"])
        .success()
        .prints("large 2");
}

#[test]
fn a_parameter_set_gives_values_that_a_param_overrides() {
    let mixin = Mixin::offline().env("FROM_SHELL", "second");
    let text = "${ bundle.parameters.a } ${ bundle.parameters.b } ${ bundle.parameters.c } ${ bundle.parameters.d }";
    bundle(
        &mixin,
        "parameters: [{name: a}, {name: b}, {name: c}, {name: d}]",
        text,
    );
    mixin.write_bytes("c.txt", "third");
    mixin.write(
        "set.yaml",
        "
        schemaType: ParameterSet
        parameters:
          - {name: a, source: {value: first}}
          - {name: b, source: {env: FROM_SHELL}}
          - {name: c, source: {path: c.txt}}
          - {name: d, source: {secret: vault-key}}
        ",
    );
    render(&mixin, &["--parameter-set", "set.yaml"])
        .failure()
        .logs("give `--param d=VALUE`");
    render(
        &mixin,
        &["--parameter-set", "set.yaml", "--param", "d=fourth"],
    )
    .success()
    .prints("first second third fourth");
}

#[test]
fn a_sensitive_objects_fields_are_masked_when_they_come_from_a_parameter_set() {
    let mixin = Mixin::offline();
    let declarations = "parameters: [{name: db, type: object, sensitive: true}]";
    bundle(&mixin, declarations, "${ bundle.parameters.db.password }");
    let source = json!({"value": json!({"password": "field-Fd61"}).to_string()});
    let set = json!({"parameters": [{"name": "db", "source": source}]});
    mixin.write("set.json", set.to_string());
    let plan = mixin.run(&["plan", "-o", "json", "--parameter-set", "set.json"], "");
    assert_eq!(
        plan.success().never_says("Fd61").json()["changes"][0]["object"]["data"]["text"],
        "***"
    );
}

#[test]
fn kubeconfig_and_context_aim_the_steps_that_name_no_cluster() {
    let (cluster, mixin) = (Cluster::shared(), Mixin::offline());
    let namespace = cluster.namespace();
    let own = cluster.kubeconfig_with_token(&cluster.token(), &namespace);
    mixin.write_bytes("typed-here", std::fs::read(&own).unwrap());
    mixin.write("bundle/a.yaml", config_map("a", "").to_string());
    let plan = |fields: &str, context: &str| {
        let step = format!("{{kubernetes: {{manifests: [a.yaml], {fields}}}}}");
        mixin.write(
            "bundle/porter.yaml",
            format!("{{mixins: [kubernetes], install: [{step}]}}"),
        );
        let target = ["--kubeconfig", "typed-here", "--context", context];
        mixin
            .run(
                &[&["plan", "-f", "bundle/porter.yaml"], &target[..]].concat(),
                "",
            )
            .success()
    };
    let reached = format!("create    configmap/a in {namespace}\n");
    for fields in ["", "local: 'No'"] {
        plan(fields, "test").prints(&reached);
    }
    plan("", "elsewhere")
        .logs("no cluster was reached")
        .logs("elsewhere");
    plan("context: test", "elsewhere").prints(&reached);
    plan(&format!("kubeConfig: {}", json!(own)), "elsewhere").prints(&reached);
}

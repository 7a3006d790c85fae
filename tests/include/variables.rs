//! `variablesFrom`, and variables that are maps or lists.

use super::*;

const THING: &str = "apiVersion: v1\nkind: Pod\nmetadata: {name: a}\n";

#[test]
fn later_files_win_and_the_steps_own_variables_win_over_all() {
    let mixin = Mixin::offline();
    let data = "all: '${A} ${B} ${C} ${D} ${E} ${F}.'";
    mixin.write("a.yaml", config_map("a", data).to_string());
    mixin.write(
        "base.yaml",
        "{A: 0.5, B: base, C: base, D: 1.10, E: True, F: }",
    );
    mixin.write_bytes("prod.yaml", "\u{FEFF}B: prod\r\nC: prod\r\n");
    mixin.write("none.yaml", "# As the base.");
    let files = "[base.yaml, '${ bundle.parameters.stage }.yaml', /cnab/app/none.yaml]";
    let step = format!("manifests: [a.yaml], variablesFrom: {files}, variables: {{C: own}}");
    bundle_with(&mixin, "parameters: [{name: stage, default: prod}]", &step);
    assert_eq!(
        rendered(&mixin, &[])[0]["data"]["all"],
        "0.5 prod own 1.10 True ."
    );

    let render = |stage: &str| mixin.run(&["render", "--param", stage], "").failure();
    render("stage=test").logs("`variablesFrom`: `test.yaml` does not exist");
    mixin.write_bytes("base.yaml", "");
    render("stage=prod").logs("`base.yaml` is empty");
    mixin.write("base.yaml", "PASSWORD=hunter2");
    render("stage=prod")
        .logs("`base.yaml` is not a YAML map")
        .never_says("hunter2");
    mixin
        .run(&["lint"], "")
        .failure()
        .prints("is not a YAML map");
}

#[test]
fn a_map_or_a_list_fills_a_whole_value_of_yaml_json_and_a_kustomization() {
    let mixin = Mixin::offline();
    mixin.write("values.yaml", "PORTS: [{containerPort: 80, name: '1'}]");
    mixin.write(
        "k/a.yaml",
        format!("{THING}spec:\n  nodeSelector: ${{ON}}\n  ports: ${{PORTS}}\n  more: ${{MORE}}"),
    );
    mixin.write("k/kustomization.yaml", "resources: [a.yaml]");
    let spec = "spec: {nodeSelector: '${ON}', ports: '${PORTS}', more: '${MORE}'}";
    mixin.write("a.json", object("v1/Pod", "a", spec).to_string());
    let declarations =
        "parameters: [{name: on, type: object, default: {disk: ssd}}, {name: n, default: '3'}]";
    bundle_with(&mixin, declarations, "include: deploy.yaml");
    for source in [
        "manifests: [k/a.yaml]",
        "manifests: [a.json]",
        "kustomize: [k]",
    ] {
        let step = "
            - kubernetes:
                SOURCE
                variablesFrom: values.yaml
                variables:
                  ON: ${ bundle.parameters.on }
                  MORE:
                    count: ${ bundle.parameters.n }
                    none: []
        ";
        mixin.write("deploy.yaml", step.replace("SOURCE", source));
        let spec = json!({
            "nodeSelector": {"disk": "ssd"},
            "ports": [{"containerPort": 80, "name": "1"}],
            "more": {"count": 3, "none": []},
        });
        assert_eq!(rendered(&mixin, &[])[0]["spec"], spec, "{source}");
    }
}

#[test]
fn a_map_is_refused_in_a_text_and_as_a_key() {
    let mixin = Mixin::offline();
    bundle_with(
        &mixin,
        "",
        "manifests: [a.yaml], variables: {ON: {disk: ssd}}",
    );
    for spec in ["spec: on ${ON}", "spec:\n  ${ON}: a"] {
        mixin.write("a.yaml", format!("{THING}{spec}"));
        let outcome = mixin.run(&["render"], "").failure();
        outcome.logs("a.yaml:").logs("`ON` is a map or a list");
    }
}

#[test]
fn quotes_around_a_template_hold_only_where_they_stand() {
    let mixin = Mixin::offline();
    mixin.write(
        "a.yaml",
        format!("{THING}spec:\n  nodeSelector: ${{ON}}\n  more: ${{MORE}}"),
    );
    let declarations =
        "parameters: [{name: on, type: object, default: {disk: ssd}}, {name: n, default: '3'}]";
    bundle_with(&mixin, declarations, "include: deploy.yaml");
    let step = "
        # Not '${ bundle.parameters.on }'.
        - kubernetes:
            manifests: [a.yaml]
            variables:
              ON: ${ bundle.parameters.on }
              MORE:
                count: ${ bundle.parameters.n }
                label: '${ bundle.parameters.n }'
    ";
    mixin.write("deploy.yaml", step);
    let spec = json!({"nodeSelector": {"disk": "ssd"}, "more": {"count": 3, "label": "3"}});
    assert_eq!(rendered(&mixin, &[])[0]["spec"], spec);
}

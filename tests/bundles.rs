//! `-f porter.yaml`: a bundle's steps with no image built.

mod linting;
mod options;

use crate::support::*;
use serde_json::json;

const BUNDLE: &str = r#"
    schemaVersion: 1.0.1
    name: shop
    version: 1.2.3
    custom: {look: {colour: blue}}
    mixins:
      - exec
      - kubernetes@^1: {dynamicDownload: {disabled: true}}
    parameters:
      - {name: replicas, type: integer, default: 1}
      - {name: files, type: array, default: [/cnab/app/manifests/first.yaml]}
      - {name: context, type: string, default: ""}
    install: &steps
      - exec: {description: Say hello, command: ./hello}
      - kubernetes:
          description: Première étape
          manifests: ${ bundle.parameters.files }
          context: ${ bundle.parameters.context }
          variables:
            TEXT: "${ bundle.name } ${bundle.version} ${ bundle.custom.look.colour } ${ bundle.parameters.replicas }"
          outputs:
            - {name: text, resourceType: cm, resourceName: first, jsonPath: "{.data.text}"}
      - kubernetes:
          manifests: [manifests/second.yaml]
          variables:
            TEXT: ${ bundle.outputs.text } ${ bundle.credentials.token }
    upgrade: *steps
    uninstall:
      - kubernetes: {manifests: [/cnab/app/manifests]}
"#;

fn lay_out(mixin: &Mixin) {
    mixin.write("my bundle/porter.yaml", BUNDLE);
    for name in ["first", "second"] {
        mixin.write(
            &format!("my bundle/manifests/{name}.yaml"),
            format!("apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {name}\ndata:\n  text: \"${{TEXT}}\"\n"),
        );
    }
}

fn run(mixin: &Mixin, arguments: &[&str]) -> Outcome {
    mixin.run(
        &[
            arguments,
            &[
                "-f",
                "my bundle/porter.yaml",
                "--set",
                "bundle.credentials.token=t",
            ],
        ]
        .concat(),
        "",
    )
}

#[test]
fn a_real_porter_yaml_is_planned_and_run_with_its_own_configuration() {
    let site = Site::new().with(|mixin| mixin.kubectl("1.31.4"));
    lay_out(&site.mixin);
    let plan = run(
        &site.mixin,
        &[
            "plan",
            "--action",
            "upgrade",
            "--param",
            "replicas=3",
            "-o",
            "json",
        ],
    )
    .success();
    assert_eq!(
        plan.logs("skipping the `exec` step of `upgrade`: Say hello")
            .json()["changes"][1]["object"]["data"]["text"],
        "shop 1.2.3 blue 3 t"
    );
    assert_eq!(site.mixin.try_output("text"), None);

    run(&site.mixin, &["install"]).success();
    assert_eq!(
        site.live("configmap/second")["data"],
        json!({"text": "shop 1.2.3 blue 1 t"})
    );
    run(&site.mixin, &["uninstall"])
        .success()
        .prints("2 deleted");
    assert!(site.mixin.mirror_requests().is_empty());
}

#[test]
fn what_is_left_open_or_misspelt_is_named() {
    let mixin = Mixin::offline();
    lay_out(&mixin);
    mixin
        .run(&["render", "-f", "my bundle/porter.yaml"], "")
        .failure()
        .logs("`--set bundle.credentials.token=VALUE`");
    run(&mixin, &["render", "--param", "replica=2"])
        .failure()
        .logs("did you mean `replicas`?");
    run(&mixin, &["render", "--action", "status"])
        .failure()
        .logs("it has `install`, `uninstall`, `upgrade`");
}

#[test]
fn a_porter_yaml_reads_the_same_however_it_was_saved() {
    let mixin = Mixin::offline();
    lay_out(&mixin);
    let (text, expected) = (
        dedent(BUNDLE),
        run(&mixin, &["render"])
            .success()
            .prints("shop 1.2.3 blue 1 t")
            .stdout,
    );
    let utf16 = |bytes: fn(u16) -> [u8; 2]| {
        format!("\u{feff}{text}")
            .encode_utf16()
            .flat_map(bytes)
            .collect::<Vec<u8>>()
    };
    let old_braces = text
        .replace("schemaVersion: 1.0.1\n", "")
        .replace("${ bundle.parameters.files }", "[manifests/first.yaml]");
    let old_braces = regex::Regex::new(r"(?m): (\$\{.*)$")
        .unwrap()
        .replace_all(&old_braces, ": \"$1\"");
    let old_braces = regex::Regex::new(r"\$\{([^}]*)\}")
        .unwrap()
        .replace_all(&old_braces, "{{$1}}");
    for saved in [
        format!("\u{feff}{text}").into_bytes(),
        text.replace('\n', "  \r\n").into_bytes(),
        utf16(u16::to_le_bytes),
        utf16(u16::to_be_bytes),
        old_braces.as_bytes().to_vec(),
    ] {
        mixin.write_bytes("my bundle/porter.yaml", saved);
        assert_eq!(run(&mixin, &["render"]).success().stdout, expected);
    }
}

#[test]
fn a_credential_that_is_given_sets_its_variable() {
    let mixin = Mixin::offline();
    mixin.write(
        "cluster.yaml",
        "{apiVersion: cluster.x-k8s.io/v1beta2, kind: Cluster, metadata: {name: a, labels: {key: '${KEY}'}}}",
    );
    mixin.write(
        "porter.yaml",
        "
        mixins: [kubernetes]
        credentials: [{name: key, env: KEY}]
        install: [{kubernetes: {clusters: [{name: a, template: cluster.yaml}]}}]
    ",
    );
    mixin
        .run(&["render", "-f", "porter.yaml"], "")
        .failure()
        .logs("KEY");
    mixin
        .run(
            &[
                "render",
                "-f",
                "porter.yaml",
                "--set",
                "bundle.credentials.key=given",
            ],
            "",
        )
        .success()
        .prints("key: given");
}

#[test]
fn lint_fails_on_errors_for_an_author_but_not_for_porter() {
    let mixin = Mixin::offline();
    mixin.write("a", "");
    for (field, code) in [("dryrun: true", 1), ("typo: true", 0)] {
        let bundle = format!(
            "{{mixins: [kubernetes], install: [{{kubernetes: {{manifests: [a], {field}}}}}]}}"
        );
        mixin.write("porter.yaml", &bundle);
        mixin
            .run(&["lint", "-f", "porter.yaml"], "")
            .exits_with(code)
            .prints("unknown key");
        mixin
            .run(&["lint"], &bundle)
            .success()
            .prints("unknown key");
    }
}

#[test]
fn a_field_of_an_object_parameter_is_filled_in() {
    let mixin = Mixin::offline();
    mixin.write("a.yaml", config_map("a", "").to_string());
    mixin.write(
        "porter.yaml",
        "
        schemaVersion: 1.0.1
        mixins: [kubernetes]
        parameters: [{name: app, type: object, default: {namespace: shop}}]
        install: [{kubernetes: {manifests: [a.yaml], namespace: '${ bundle.parameters.app.namespace }'}}]
    ",
    );
    mixin
        .run(&["render", "-f", "porter.yaml"], "")
        .success()
        .prints("namespace: shop");
    mixin
        .run(
            &[
                "render",
                "-f",
                "porter.yaml",
                "--param",
                r#"app={"namespace": "b"}"#,
            ],
            "",
        )
        .prints("namespace: b");
}

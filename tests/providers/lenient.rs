//! Releases that clusterctl installs, and server-side apply alone would not.

use super::fixture::Management;

#[test]
fn a_release_may_repeat_a_variable_and_have_fields_of_a_newer_kubernetes() {
    let it = Management::start();
    let release = |version, container: &str| {
        let worker = format!(
            "{{apiVersion: apps/v1, kind: Deployment, metadata: {{name: worker}}, spec: {{selector: {{matchLabels: {{a: b}}}}, \
             template: {{metadata: {{labels: {{a: b}}}}, spec: {{containers: [{{name: main, image: a, {container}}}]}}}}}}}}"
        );
        it.repository
            .release("infrastructure-foo", version, &worker);
        format!("providers: ['infrastructure-foo:{version}']")
    };
    let variables = || {
        it.field(
            "deployment/worker",
            "foo-system",
            "/spec/template/spec/containers/0/env",
        )
    };
    for (version, container, expected) in [
        (
            "v1.1.0",
            "env: [{name: A, value: a}, {name: A}]",
            r#"[{"name":"A","value":"a"},{"name":"A"}]"#,
        ),
        (
            "v1.2.0",
            "env: [{name: B}], ofANewerKubernetes: true",
            r#"[{"name":"B"}]"#,
        ),
        ("v1.3.0", "", ""),
    ] {
        let step = release(version, container);
        it.without_writes(|| it.run("upgrade", &format!("{step}, dryRun: true")))
            .success();
        it.run("upgrade", &step).success();
        assert_eq!(variables(), expected);
        it.without_writes(|| it.run("upgrade", &step)).success();
    }
}

//! The Dockerfile lines.

mod buildah;
mod shell;

use serde_json::{Value, json};

use crate::support::{Mixin, Outcome};

/// `build`, as Porter calls it.
fn build(config: &Value) -> Outcome {
    Mixin::offline().run(
        &["build"],
        json!({"config": config, "actions": {"install": []}}).to_string(),
    )
}

/// The instructions of a Dockerfile, each on one line.
fn instructions(dockerfile: &str) -> Vec<String> {
    dockerfile
        .replace("\\\n", "")
        .lines()
        .map(str::to_owned)
        .collect()
}

/// The configuration that the lines carry to run time.
fn carried(config: &Value) -> Value {
    let [run, env] = instructions(&build(config).success().stdout)
        .try_into()
        .unwrap();
    assert!(run.starts_with("RUN "), "{run}");
    let quoted = env
        .strip_prefix("ENV KUBERNETES_MIXIN_CONFIG='")
        .and_then(|rest| rest.strip_suffix('\''))
        .unwrap();
    assert!(!quoted.contains(['\'', '$', '\\', '`']), "{env}");
    serde_json::from_str(quoted).unwrap()
}

#[test]
fn a_bare_mixin_gets_a_pinned_kubectl_from_the_official_host() {
    let lines = Mixin::offline()
        .run(&["build"], "actions: {install: []}")
        .success();
    lines.prints("mirror='https://dl.k8s.io'; client='v1.34.3';");
}

#[test]
fn the_configuration_is_carried_to_run_time() {
    let config = json!({
        "clientVersion": "1.30.5",
        "extraClientVersions": ["1.31", "latest"],
        "mirror": "http://127.0.0.1:1/k8s",
        "dynamicDownload": {"versionMatch": "exact", "useBackwardsCompatible": false, "disabled": true},
    });
    assert_eq!(carried(&config), config);
}

#[test]
fn nothing_in_the_configuration_breaks_out_of_its_line() {
    let config = json!({"clientVersion": "1.30.5\n", "mirror": "http://127.0.0.1:1/a b/'\"$HOME`id`;$(id)\n"});
    assert_eq!(
        carried(&config)["mirror"],
        "http://127.0.0.1:1/a%20b/%27%22%24HOME%60id%60%3B%24%28id%29"
    );
    carried(&json!({"clientVersion": "\n", "mirror": "\n"}));
}

#[test]
fn a_bad_value_fails_the_build_by_its_field_and_prints_no_lines() {
    for (config, field, cause) in [
        (json!({"clientVersion": 1.3}), "clientVersion", "quot"),
        (
            json!({"clientVersion": "v1.30.5\nRUN id"}),
            "clientVersion",
            "not a",
        ),
        (
            json!({"clientVersion": "${ bundle.custom.kubectl }"}),
            "clientVersion",
            "does not render",
        ),
        (
            json!({"extraClientVersions": ["1.31", "1.32; id"]}),
            "extraClientVersions[1]",
            "not a version",
        ),
        (
            json!({"mirror": "http://127.0.0.1:1/\nRUN id"}),
            "mirror",
            "not an HTTP",
        ),
        (
            json!({"mirror": "http://me:hunter2@127.0.0.1:1"}),
            "mirror",
            "build secret",
        ),
        (
            json!({"dynamicDownload": {"versionMatch": "major"}}),
            "versionMatch",
            "exact",
        ),
    ] {
        assert_eq!(
            build(&config)
                .failure()
                .logs(field)
                .logs(cause)
                .never_says("hunter2")
                .stdout,
            ""
        );
    }
}

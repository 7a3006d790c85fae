//! What Porter asks of the mixin on the author's machine.

use std::fs;

use serde_json::{Value, json};
use tempfile::TempDir;

use super::client::{MIXIN, Porter, with_porter};
use super::image::write;
use crate::release::{VERSION, index};
use crate::support::{Response, Server, peer, project_path, yaml};

#[track_caller]
fn assert_has_this_mixin(porter: &Porter) {
    let listed = porter
        .run(&["mixins", "list", "-o", "json"])
        .success()
        .json();
    let [only] = listed.as_array().unwrap().as_slice() else {
        panic!("{listed}")
    };
    assert_eq!(
        (&only["name"], &only["version"]),
        (&json!("kubernetes"), &json!(VERSION))
    );
    let runtime = porter
        .home()
        .join("mixins/kubernetes/runtimes/kubernetes-runtime");
    assert!(fs::read(runtime).unwrap() == fs::read(MIXIN).unwrap());
}

#[test]
fn porter_installs_a_release_by_its_url_and_by_its_feed() {
    with_porter(|porter| {
        let release = TempDir::new().unwrap();
        fs::copy(
            MIXIN,
            write(
                release.path(),
                &format!("{VERSION}/kubernetes-linux-amd64"),
                "",
            ),
        )
        .unwrap();
        let folder = release.path().to_owned();
        let host = Server::http(move |request| {
            fs::read(folder.join(&request.path()[1..]))
                .map_or_else(|_| Response::not_found(), Response::ok)
        });
        let (url, feed) = (host.url(), format!("{}/atom.xml", host.url()));
        index(release.path(), &url).success();
        for origin in [["--url", &url], ["--feed-url", &feed]] {
            for version in [&["--version", VERSION][..], &[]] {
                porter
                    .run(&[&["mixin", "install", "kubernetes"], &origin[..], version].concat())
                    .success();
                assert_has_this_mixin(&porter);
                porter.run(&["mixin", "uninstall", "kubernetes"]).success();
            }
        }
    });
}

#[test]
fn self_install_takes_the_go_mixins_place() {
    let Some(go_mixin) = peer("go-mixin") else {
        return;
    };
    with_porter(|porter| {
        porter.add_mixin("kubernetes", &go_mixin);
        let porter = porter.with_mixin();
        assert_has_this_mixin(&porter);
        assert!(
            fs::read(porter.home().join("backups/kubernetes-1/kubernetes")).unwrap()
                == fs::read(go_mixin).unwrap()
        );
    });
}

fn examples() -> Vec<String> {
    let folders = fs::read_dir(project_path("examples")).unwrap().flatten();
    let bundles = folders.filter(|folder| folder.path().join("porter.yaml").exists());
    bundles
        .map(|folder| folder.file_name().into_string().unwrap())
        .collect()
}

#[test]
fn the_merged_schema_accepts_the_examples_and_refuses_mistakes() {
    let Some(exec) = peer("exec-mixin") else {
        return;
    };
    with_porter(|porter| {
        porter.add_mixin("exec", &exec);
        let schema = porter.with_mixin().run(&["schema"]).success().stdout;
        // For parameters and outputs, Porter links to a copy of JSON Schema's own that has one more type.
        let link = "https://porter.sh/schema/json-schema.json";
        let mut schema = yaml(&schema.replace(link, "#/definitions/linked"));
        schema["definitions"]["linked"] = json!({"anyOf": [
            {"$ref": "http://json-schema.org/draft-07/schema#"},
            {"required": ["type"], "properties": {"type": {"const": "file"}}},
        ]});
        let validator = jsonschema::validator_for(&schema).unwrap();
        let example = |name: &str| {
            yaml(
                &fs::read_to_string(project_path(&format!("examples/{name}/porter.yaml"))).unwrap(),
            )
        };
        for name in examples() {
            let errors: Vec<String> = validator
                .iter_errors(&example(&name))
                .map(|error| error.to_string())
                .collect();
            assert!(errors.is_empty(), "{name}: {errors:#?}");
        }
        for (place, mistake) in [
            (
                "/mixins/0/kubernetes",
                json!({"dynamicDownload": {"versionMatch": "major"}}),
            ),
            ("/install/0/kubernetes", json!({"manifest": ["a.yaml"]})),
            ("/upgrade/0/kubernetes", json!({"wait": "perhaps"})),
            ("/dry-run/0/kubernetes", json!({"waitFor": "done"})),
            (
                "/uninstall/0/kubernetes",
                json!({"ifUnreachable": "ignore"}),
            ),
        ] {
            let mut bundle = example("shop");
            *bundle.pointer_mut(place).unwrap() = mistake;
            assert!(!validator.is_valid(&bundle), "{place}");
        }
    });
}

#[test]
fn the_examples_have_nothing_for_lint_to_find() {
    let Some(exec) = peer("exec-mixin") else {
        return;
    };
    with_porter(|porter| {
        porter.add_mixin("exec", &exec);
        let porter = porter.with_mixin();
        for name in examples() {
            porter.copy_example(&name);
            let findings = porter.run(&["lint", "-o", "json"]).success();
            assert!(
                ["", "[]", "null"].contains(&findings.stdout.trim()),
                "{name}: {findings}"
            );
        }
    });
}

#[test]
fn porter_shows_errors_and_warnings_and_only_errors_stop_a_build() {
    with_porter(|porter| {
        let porter = porter.with_mixin();
        let bundle = |upgrade: &str| {
            porter.write_bundle(&format!(
                "
                mixins: [kubernetes@^1]
                install:
                  - kubernetes: {{description: Old, manifests: [app.yaml], surpress-output: true}}
                upgrade:
                  - kubernetes: {{description: Fine, manifests: [app.yaml]}}
                  - kubernetes: {{description: New, manifests: [app.yaml], {upgrade}}}
                uninstall:
                  - kubernetes: {{manifests: [app.yaml]}}"
            ));
        };
        bundle("dryrun: true");
        let findings = porter.run(&["lint", "-o", "json"]).success().json();
        let brief = |found: &Value| {
            json!([
                found["Level"],
                found["Location"]["Action"],
                found["Location"]["StepNumber"]
            ])
        };
        let found: Value = findings.as_array().unwrap().iter().map(brief).collect();
        assert_eq!(
            found,
            json!([[2, "install", 1], [0, "upgrade", 2]]),
            "{findings}"
        );
        porter
            .run(&["lint"])
            .prints("warning(kubernetes-201)")
            .prints("error(kubernetes-200)")
            .prints("`dryRun`");
        porter
            .run(&["build", "--force"])
            .failure()
            .logs("lint errors");

        bundle("dryRun: true");
        assert!(porter.generate().contains("ENV KUBERNETES_MIXIN_CONFIG="));
    });
}

#[test]
fn a_bad_configuration_stops_a_build_that_skips_lint() {
    with_porter(|porter| {
        let porter = porter.with_mixin();
        porter.write_bundle(
            "
            mixins:
              - kubernetes: {clientVersion: 1.30}
            install: [{kubernetes: {manifests: [app.yaml]}}]
            uninstall: [{kubernetes: {manifests: [app.yaml]}}]",
        );
        porter
            .run(&["build", "--force", "--no-lint"])
            .failure()
            .logs("clientVersion")
            .logs("quot");
        assert!(!porter.sandbox.path(".cnab/Dockerfile").exists());
    });
}

use serde_json::{Value, json};

use super::*;
use crate::capi::provider::testing::{self, Clusterctl, failure, release_in, values, variables};
use crate::capi::provider::{Provider, Release, Vendor};
use crate::capi::variables::{Rendered, Variables};
use crate::object::{Fields, Object};
use crate::yaml;

fn cluster(entry: Value) -> anyhow::Result<CheckedEntry> {
    serde_json::from_value::<ClusterEntry>(entry)
        .unwrap()
        .check()
}

async fn demo(repository: impl AsRef<std::path::Path>) -> Release {
    release_in(repository, &Provider::parse("infrastructure-demo").unwrap()).await
}

async fn render(
    release: &Release,
    given: &[(&str, &str)],
    has_class: bool,
) -> anyhow::Result<(Rendered, usize)> {
    let variables = cluster(json!({"name": "prod"}))?.variables(&variables(given), "team")?;
    let template = Template::from_release(release, Some("topology")).await?;
    let rendered = template
        .render_with_classes(Some(release), &variables, "team", async |_| Ok(has_class))
        .await?;
    Ok((rendered.0, rendered.1.len()))
}

const COMPLETE: &[(&str, &str)] = &[("KUBERNETES_VERSION", "v1.34.3"), ("DEMO_REGION", "north")];

#[test]
async fn a_class_comes_first_unless_the_cluster_has_it() {
    let release = demo(testing::testdata()).await;
    let names = |(it, _): (Rendered, _)| {
        it.objects
            .iter()
            .map(|it| it.id().qualified())
            .collect::<Vec<_>>()
    };
    let both = [
        "clusterclass.cluster.x-k8s.io/small in team",
        "cluster.cluster.x-k8s.io/prod in team",
    ];
    assert_eq!(
        names(render(&release, COMPLETE, false).await.unwrap()),
        both
    );
    assert_eq!(
        names(render(&release, &COMPLETE[..1], true).await.unwrap()),
        both[1..]
    );
    assert_eq!(
        render(&release, &[COMPLETE[0], ("DEMO_CLASS", "../other")], false)
            .await
            .unwrap()
            .1,
        1
    );
}

#[test]
async fn the_missing_variables_of_a_template_and_its_class_are_reported_together() {
    let error = failure(render(&demo(testing::testdata()).await, &[], false).await);
    assert!(
        error.contains("needs `KUBERNETES_VERSION`") && error.contains("needs `DEMO_REGION`"),
        "{error}"
    );
}

#[test]
async fn an_unknown_flavor_lists_those_that_exist() {
    let error =
        failure(Template::from_release(&demo(testing::testdata()).await, Some("big")).await);
    assert!(
        error.ends_with("has no `cluster-template-big.yaml`\nhint: its flavors are `topology`"),
        "{error}"
    );
}

#[test]
async fn a_vendored_flavor_brings_the_classes_that_a_variable_may_name() {
    let (folder, mut vendor) = (tempfile::tempdir().unwrap(), Vendor::default());
    let (release, other) = (
        demo(testing::testdata()).await,
        variables(&[("DEMO_CLASS", "other")]),
    );
    Template::vendor_flavor(&release, Some("topology"), &other, &mut vendor)
        .await
        .unwrap();
    vendor.write(folder.path()).unwrap();
    assert_eq!(
        render(&demo(folder.path()).await, COMPLETE, false)
            .await
            .unwrap()
            .0
            .objects
            .len(),
        2
    );
}

#[test]
fn a_stored_count_wins_over_the_default_and_a_field_over_all() {
    let stored = values(&[
        ("WORKER_MACHINE_COUNT", "5"),
        ("KUBERNETES_VERSION", "v1.30.0"),
    ]);
    let entry = json!({"name": "a", "kubernetesVersion": "v1.34.3", "variables": {"KUBERNETES_VERSION": "v1.0.0"}});
    let variables = cluster(entry)
        .unwrap()
        .variables(&Variables::default().falling_back_to(&stored), "b")
        .unwrap();
    let names = [
        "WORKER_MACHINE_COUNT",
        "CONTROL_PLANE_MACHINE_COUNT",
        "KUBERNETES_VERSION",
        "NAMESPACE",
    ];
    assert_eq!(
        names.map(|name| variables.get(name).unwrap()),
        ["5", "1", "v1.34.3", "b"]
    );
}

#[test]
fn bad_entries_and_built_in_variables_are_refused() {
    for (entry, expected) in [
        (json!({"name": "Prod"}), "cluster name"),
        (
            json!({"name": "a", "flavor": "x", "template": "y"}),
            "keep one",
        ),
        (json!({"name": "a", "flavor": "../x"}), "not a flavor"),
        (
            json!({"name": "a", "kubernetesVersion": "1.34"}),
            "`kubernetesVersion`",
        ),
        (
            json!({"name": "a", "controlPlaneMachineCount": 0}),
            "at least 1",
        ),
        (
            json!({"name": "a", "variables": {"WORKER_MACHINE_COUNT": "-1"}}),
            "`WORKER_MACHINE_COUNT`",
        ),
    ] {
        let error = failure(
            cluster(entry).and_then(|cluster| cluster.variables(&Variables::default(), "b")),
        );
        assert!(error.contains(expected), "{error}");
    }
}

#[test]
async fn every_real_template_renders_as_clusterctl_renders_it() {
    let (Some(data), Some(clusterctl)) = (testing::shared_data(), Clusterctl::find()) else {
        return;
    };
    let repository = data.join("providers");
    let entry = json!({"name": "prod", "kubernetesVersion": "v1.34.3", "workerMachineCount": 2});
    let flags = [
        "generate",
        "cluster",
        "prod",
        "-n=team",
        "--kubernetes-version=v1.34.3",
        "--worker-machine-count=2",
    ];
    let mut compared = 0;
    for (label, version) in testing::releases_in(&repository) {
        let folder = repository.join(&label).join(&version);
        for file in testing::names_in(&folder) {
            let Some(flavor) = file.strip_prefix("cluster-template") else {
                continue;
            };
            let flavor = flavor.trim_end_matches(".yaml").strip_prefix('-');
            let release = release_in(
                &repository,
                &Provider::parse(&format!("{label}:{version}")).unwrap(),
            )
            .await;
            let template = Template::from_release(&release, flavor).await.unwrap();
            let mut given = values(&[("CLUSTER_CLASS_NAME", "template")]);
            let built_in = cluster(entry.clone())
                .unwrap()
                .variables(&Variables::default(), "team")
                .unwrap();
            let classes = template
                .classes(Some(&release), &built_in.overridden_by(&given), "team")
                .await
                .unwrap();
            let class_files: Vec<_> = classes
                .iter()
                .map(|(_, file)| file.as_ref().unwrap())
                .collect();
            for variable in class_files
                .iter()
                .chain([&&template])
                .flat_map(|file| file.text.variables())
            {
                if variable.default.is_none() && built_in.get(&variable.name).is_none() {
                    given
                        .entry(variable.name.clone())
                        .or_insert(variable.name.to_lowercase());
                }
            }
            let variables = built_in.overridden_by(&given);
            let ours = template
                .render_with_classes(Some(&release), &variables, "team", async |_| Ok(false))
                .await;

            // With no cluster to ask about a class, clusterctl renders one file at a time.
            let files = class_files
                .iter()
                .map(|class| class.text.source().into())
                .chain([folder.join(&file)]);
            let theirs = files.flat_map(|path| {
                let from = format!("--from={}", path.display());
                let output = clusterctl
                    .run(&[&flags[..], &[&from]].concat(), &given)
                    .unwrap();
                yaml::parse_objects(&output, "clusterctl").unwrap()
            });
            let value = |object: Object| object.value;
            let ours = ours.unwrap().0.objects.into_iter().map(value).collect();
            testing::assert_same(
                &format!("{label} {version} {file}"),
                ours,
                theirs.map(value).collect(),
            );
            compared += 1;
        }
    }
    assert!(compared >= 34, "{compared}");
}

//! A seeded campaign of faults. Whatever strikes a run, one more run ends as a run with no fault does.
//!
//! `TEST_FAULT_RUNS` is the number of runs per subject, and `TEST_FAULT_SEED` picks another campaign.

mod campaign;
mod saboteur;
mod shop;

use crate::fitting::releases::{Releases, binary_path, kubectl_claiming};
use crate::pivot::stage::{self, Stage};
use crate::providers::fixture::Management;
use crate::support::*;
use campaign::{Trial, campaign, finish};
use regex::Regex;
use saboteur::{Kind, Saboteur};
use serde_json::{Value, json};

const SECRET: &str = "hunter2-hunter2";

fn of_kinds(cluster: &Cluster, kinds: &[&str], namespace: &str, round: &str) -> Value {
    let objects = kinds
        .iter()
        .flat_map(|kind| cluster.list(kind, namespace))
        .map(|mut object| {
            object.as_object_mut().unwrap().remove("status");
            // It has a digest of the round's own objects.
            object["metadata"]["annotations"]
                .as_object_mut()
                .map(|all| all.remove("kubernetes.porter.sh/provider"));
            comparable(&object)
        });
    let text = objects
        .collect::<Value>()
        .to_string()
        .replace(round, "ROUND");
    // A set's record says until when it remembers its former span.
    let time = Regex::new(r#"(until\\":)\d+"#).unwrap();
    serde_json::from_str(&time.replace_all(&text, "${1}0")).unwrap()
}

/// Each round creates, patches, merges and replaces, and drops what the round before had alone.
fn application(round: &str) -> String {
    let labelled = |object: Value| {
        changed(
            object,
            &format!("metadata: {{labels: {{app: shop, round: {round}}}}}"),
        )
    };
    let objects = [
        deployment("web", round),
        merged_deployment("worker", round),
        object(
            "v1/Secret",
            "db",
            &format!("stringData: {{password: {SECRET}}}"),
        ),
        config_map("settings", &format!("round: {round}")),
        config_map(&format!("only-{round}"), ""),
        object(
            "v1/Service",
            &format!("only-{round}"),
            "spec: {clusterIP: None}",
        ),
    ];
    objects
        .map(|object| format!("---\n{}\n", labelled(object)))
        .concat()
}

const APPLICATION_KINDS: [&str; 4] = ["deployments.apps", "secrets", "configmaps", "services"];

#[test]
fn downloading_survives() {
    let cluster = Cluster::shared();
    let namespace = cluster.namespace();
    campaign("download", &Kind::ON_DOWNLOADS, |round, saboteur| {
        let binary = [kubectl_claiming("v1.34.3"), vec![b'\n'; 500_000]].concat();
        let mirror =
            saboteur.mirror(Releases::default().with_sha256(&binary_path("v1.34.3"), binary));
        let mixin = Mixin::on(cluster)
            .kubectl("1.31.4")
            .mirror(&mirror)
            .config(r#"{"dynamicDownload": {"versionMatch": "exact"}}"#);
        let name = format!("round-{round:04}");
        mixin.write(
            "app.yaml",
            object(
                "v1/Secret",
                &name,
                &format!("stringData: {{password: {SECRET}}}"),
            )
            .to_string(),
        );
        let step = format!("{{namespace: {namespace}, manifests: [app.yaml]}}");
        let namespace = namespace.clone();
        let state = move |last: &Outcome| {
            let _ = &mirror;
            json!([
                cluster.get(&format!("secret/{name}"), &namespace).unwrap()["data"],
                last.stderr.contains("Using kubectl v1.34.3")
            ])
        };
        Trial::new(mixin, step, Vec::new(), state)
    });
}

#[test]
fn applying_survives() {
    let cluster = &Cluster::start();
    let namespace = &cluster.namespace();
    campaign("apply", &Kind::ON_CLUSTERS, |round, saboteur| {
        let (name, mixin) = (
            format!("round-{round:04}"),
            Mixin::offline().kubeconfig(saboteur.way_to(cluster)),
        );
        let frozen = changed(
            config_map("frozen", &format!("round: {name}")),
            "immutable: true",
        );
        mixin.write("app.yaml", format!("{}---\n{frozen}", application(&name)));
        for kind in ["configmap", "service"] {
            cluster.delete(&cluster.path(
                &format!("{kind}/only-round-{:04}", round.saturating_sub(1)),
                namespace,
            ));
        }
        let step = format!("{{namespace: {namespace}, manifests: [app.yaml], force: true}}");
        Trial::new(mixin, step, vec![cluster], move |_: &Outcome| {
            of_kinds(cluster, &APPLICATION_KINDS, namespace, &name)
        })
    });
}

#[test]
fn pruning_survives() {
    let cluster = &Cluster::start();
    let namespaces = &[cluster.namespace(), cluster.namespace()];
    campaign("prune", &Kind::ON_CLUSTERS, |round, saboteur| {
        let (name, mixin) = (
            format!("round-{round:04}"),
            Mixin::offline().kubeconfig(saboteur.way_to(cluster)),
        );
        mixin.write("app.yaml", application(&name));
        // The earlier version spans another namespace, so that the set's record has to narrow.
        let far = changed(
            config_map("far", ""),
            &format!("metadata: {{namespace: {}}}", namespaces[1]),
        );
        let before = Mixin::on(cluster)
            .kubeconfig(cluster.kubeconfig_with_token(&cluster.token(), &namespaces[0]));
        before.write("app.yaml", format!("{}---\n{far}", application("earlier")));
        before
            .step("upgrade", "{manifests: [app.yaml], applySet: shop}")
            .success();
        let step = format!(
            "{{namespace: {}, manifests: [app.yaml], applySet: shop}}",
            namespaces[0]
        );
        let state = move |_: &Outcome| {
            namespaces
                .iter()
                .map(|namespace| of_kinds(cluster, &APPLICATION_KINDS, namespace, &name))
                .collect()
        };
        Trial::new(mixin, step, vec![cluster], state)
    });
}

#[test]
fn upgrading_a_provider_survives() {
    let it = &Management::start();
    it.run(
        "install",
        "providers: [infrastructure-foo], variables: {EXP_FOO: true}",
    )
    .success();
    // Nothing may talk to the API server while it restarts.
    it.pods_start
        .store(false, std::sync::atomic::Ordering::SeqCst);
    campaign("provider upgrade", &Kind::ON_CLUSTERS, |round, saboteur| {
        let version = format!("v1.{}.0", round + 1000);
        let dropped_next_time = config_map(&format!("only-{version}"), "");
        let secret = object(
            "v1/Secret",
            "credentials",
            "stringData: {password: '${PASSWORD:=none}'}",
        );
        it.repository.release(
            "infrastructure-foo",
            &version,
            &format!("{dropped_next_time}\n---\n{secret}\n"),
        );
        let mixin = it
            .repository
            .confine(Mixin::offline().kubeconfig(saboteur.way_to(&it.cluster)));
        let variables = if round == 0 {
            format!("variables: {{PASSWORD: {SECRET}}}")
        } else {
            String::new()
        };
        let step = it.repository.step(&format!(
            "providers: ['infrastructure-foo:{version}'], wait: false, {variables}"
        ));
        let kinds = [
            &APPLICATION_KINDS[..],
            &[crate::providers::fixture::INVENTORY],
        ]
        .concat();
        Trial::new(mixin, step, vec![&it.cluster], move |_: &Outcome| {
            of_kinds(&it.cluster, &kinds, "foo-system", &version)
        })
    });
}

#[test]
fn moving_survives() {
    campaign("move", &Kind::ON_CLUSTERS, |_, saboteur| {
        let stage = Stage::alone();
        stage.add_class();
        stage.add_cluster("a", stage::of_class());
        stage.add_cluster("b", json!({"paused": true}));
        let mixin = Mixin::offline().kubeconfig(saboteur.way_to(stage.source));
        let (step, clusters) = (
            stage.step_to(&saboteur.way_to(stage.target), ""),
            vec![stage.source, stage.target],
        );
        Trial::new(mixin, step, clusters, move |_: &Outcome| {
            json!([stage.names(stage.source), stage.essence(stage.target)])
        })
    });
}

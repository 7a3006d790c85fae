//! What is refused before the source is touched.

use super::stage::*;
use crate::support::*;
use serde_json::json;

#[track_caller]
fn refused(stage: &Stage, step: String) -> Outcome {
    let marks = [stage.source.mark(), stage.target.mark()];
    let outcome = Mixin::on(stage.source)
        .step("install", step)
        .failure()
        .logs("hint:");
    for mark in marks {
        let writes: Vec<String> = mark
            .writes_in(&stage.namespace)
            .iter()
            .map(Write::to_string)
            .collect();
        assert!(
            writes
                .iter()
                .all(|write| write.starts_with("create namespaces")),
            "{writes:?}"
        );
    }
    outcome
}

#[test]
fn the_source_under_another_address_is_no_target() {
    let stage = Stage::new();
    stage.add_cluster("a", json!({}));
    let alias = FaultProxy::under_prefix(stage.source, "/k8s/clusters/c-1", |_| Fault::Pass);
    refused(&stage, stage.step_to(&alias.kubeconfig(), "")).logs("are the same cluster");
}

#[test]
fn missing_and_older_providers_and_missing_kinds_are_reported_together() {
    let stage = Stage::alone();
    let cluster = stage.add_cluster("a", json!({}));
    stage.create_target_namespace();
    let install = |side, name: &str, version| {
        let fields =
            json!({"providerName": name, "type": "InfrastructureProvider", "version": version});
        stage.add_to(
            side,
            &format!("Provider/infrastructure-{name}"),
            &[],
            fields,
        );
    };
    ["absent", "older", "newer"]
        .iter()
        .for_each(|name| install(stage.source, name, "v1.9.0"));
    install(stage.target, "older", "v1.8.9");
    install(stage.target, "newer", "v1.10.0");
    install_kind(stage.source, INFRA, "Rarity", "rarities", "Namespaced");
    let metadata = json!({"name": "a", "namespace": stage.namespace, "ownerReferences": [reference_to(&cluster)]});
    stage.source.create(
        &json!({"apiVersion": format!("{INFRA}/v1beta2"), "kind": "Rarity", "metadata": metadata}),
    );

    (refused(&stage, stage.step("")).logs("lacks the provider infrastructure-absent v1.9.0"))
        .logs("infrastructure-older v1.8.9")
        .logs("does not serve infrastructure.cluster.x-k8s.io/v1beta2 Rarity")
        .never_says("newer v1");
}

#[test]
fn a_namesake_on_the_target_is_never_overwritten() {
    let stage = Stage::new();
    stage.add_class();
    stage.add_cluster("a", of_class());
    stage.create_target_namespace();
    stage.add_to(stage.target, "Cluster/a", &[], json!({"spec": of_class()}));
    stage.add_to(
        stage.target,
        "BoxTemplate/small",
        &[],
        json!({"spec": {"size": 9}}),
    );
    let place = &stage.namespace;
    refused(&stage, stage.step(""))
        .logs(&format!("/a in {place} exists there"))
        .logs(&format!("/small in {place} differs"));
}

#[test]
fn a_cluster_that_is_absent_or_cannot_become_movable_is_named() {
    let stage = Stage::new();
    stage.add("Cluster/young", &[], json!({}));
    stage.add("Cluster/frozen", &[], json!({"spec": {"paused": true}}));
    stage.add_cluster("dying", json!({}));
    stage.source.delete(&stage.path("Cluster/dying")).success();

    refused(&stage, stage.step("clusters: [typo]")).logs("no Cluster `typo`");
    refused(&stage, stage.step("clusters: [young]") + "timeout: 1")
        .logs("young has no provisioned infrastructure");
    refused(&stage, stage.step("clusters: [frozen]")).logs("will not change while");
    refused(&stage, stage.step("clusters: [dying]")).logs("dying is being deleted");
}

#[test]
fn a_record_of_a_newer_format_is_not_guessed_at() {
    let stage = Stage::new();
    stage.add_cluster("a", json!({}));
    stage.add(
        "ConfigMap/porter-move-in-progress",
        &[],
        json!({"data": {"move": r#"{"formatVersion": 2}"#}}),
    );
    refused(&stage, stage.step("")).logs("has format 2");
}

#[test]
fn a_plan_is_refused_where_its_move_is() {
    let stage = Stage::new();
    stage.add("Cluster/frozen", &[], json!({"spec": {"paused": true}}));
    stage.add_cluster("arriving", json!({"paused": true}));
    let mark = json!({"metadata": {"annotations": {"porter.sh/arriving": "import"}}});
    stage.change("Cluster/arriving", mark);
    for (name, reason) in [
        ("frozen", "will not change while"),
        ("arriving", "has not finished"),
    ] {
        for more in ["dryRun: true", ""] {
            refused(&stage, stage.step(&format!("clusters: [{name}]")) + more).logs(reason);
        }
    }
}

#[test]
fn the_operators_providers_count_on_either_side() {
    let stage = Stage::alone();
    stage.add_cluster("a", json!({}));
    stage.create_target_namespace();
    let (group, plural) = ("operator.cluster.x-k8s.io", "infrastructureproviders");
    let declared = format!(
        "/apis/{group}/v1beta2/namespaces/{}/{plural}",
        stage.namespace
    );
    let declare = |side: &Cluster, name: &str, version: &str| {
        let provider = json!({
            "apiVersion": format!("{group}/v1beta2"), "kind": "InfrastructureProvider",
            "metadata": {"name": name}, "spec": {"version": version},
        });
        side.post(&declared, &provider).success();
    };
    for side in [stage.source, stage.target] {
        install_kind(side, group, "InfrastructureProvider", plural, "Namespaced");
        // The operator's real CRDs lack this label, so its objects do not travel.
        side.kubectl(&[
            "label",
            &format!("crd/{plural}.{group}"),
            "clusterctl.cluster.x-k8s.io-",
        ]);
    }
    let record =
        json!({"providerName": "one", "type": "InfrastructureProvider", "version": "v1.0.0"});
    stage.add_to(stage.source, "Provider/infrastructure-one", &[], record);
    declare(stage.target, "one", "v1.0.0");
    declare(stage.source, "two", "v2.0.0");
    let refusal = refused(&stage, stage.step(""));
    declare(stage.target, "two", "v2.1.0");
    let moved = Mixin::on(stage.source).step("install", stage.step(""));
    for side in [stage.source, stage.target] {
        side.delete(&declared).success();
    }
    refusal
        .logs("lacks the provider infrastructure-two v2.0.0")
        .never_says("infrastructure-one");
    moved.success();
}

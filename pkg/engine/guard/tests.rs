use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::node::Node;
use super::verdict::{Case, Decision, Fallout, Gap, Intent};
use crate::engine::membership::{PART_OF, sharing_label};
use crate::engine::rules::Rules;
use crate::object::annotations::{KEEP, PRUNABLE};
use crate::object::{Fields, FieldsMut};

struct Clusters;

impl Rules for Clusters {
    fn protection(&self, object: &Value) -> Option<String> {
        self.is_deleted_first(object)
            .then(|| "it owns machines".into())
    }

    fn is_deleted_first(&self, object: &Value) -> bool {
        object.kind() == "Cluster"
    }
}

/// Its uid is its name.
fn live(api_version: &str, kind: &str, namespace: &str, name: &str) -> Value {
    json!({"apiVersion": api_version, "kind": kind, "metadata": {"namespace": namespace, "name": name, "uid": name}})
}

fn claim(name: &str) -> Value {
    live("v1", "PersistentVolumeClaim", "shop", name)
}

fn widget(name: &str) -> Value {
    live("example.test/v1", "Widget", "shop", name)
}

fn namespace() -> Value {
    live("v1", "Namespace", "", "shop")
}

fn crd() -> Value {
    let mut crd = live(
        "apiextensions.k8s.io/v1",
        "CustomResourceDefinition",
        "",
        "widgets.example.test",
    );
    crd["spec"] = json!({"group": "example.test", "names": {"kind": "Widget"}});
    crd
}

fn client() -> Value {
    live("cluster.x-k8s.io/v1beta2", "Cluster", "shop", "prod")
}

fn stateful_set(when_deleted: &str) -> Value {
    let mut set = live("apps/v1", "StatefulSet", "shop", "db");
    set["spec"] = json!({
        "persistentVolumeClaimRetentionPolicy": {"whenDeleted": when_deleted},
        "volumeClaimTemplates": [{"metadata": {"name": "data"}}],
    });
    set
}

fn owned(mut object: Value, owners: &[&Value]) -> Value {
    let reference = |owner: &&Value| json!({"apiVersion": owner.api_version(), "kind": owner.kind(), "name": owner.name(), "uid": owner.uid(), "controller": true});
    object.set_metadata(
        "ownerReferences",
        owners.iter().map(reference).collect::<Value>(),
    );
    object
}

fn labelled(mut object: Value, key: &str, value: &str) -> Value {
    object.set_label(key, value);
    object
}

fn annotated(mut object: Value, key: &str, value: &str) -> Value {
    object.set_annotation(key, value);
    object
}

fn forbidden(kind: &str, is_precious: bool) -> Gap {
    Gap {
        group: String::new(),
        kind: kind.into(),
        is_namespaced: true,
        is_precious,
        is_forbidden: true,
        except: BTreeSet::new(),
        name: kind.to_lowercase() + "s",
        cause: "this account may not".into(),
    }
}

/// On behalf of the set `ours`.
fn decide(intent: Intent, doomed: &[&Value], around: &[&Value], gaps: Vec<Gap>) -> Vec<Decision> {
    let nodes = doomed
        .iter()
        .chain(around)
        .map(|live| Node::of(live, &Clusters))
        .collect();
    Case {
        nodes,
        intents: vec![intent; doomed.len()],
        gaps,
        set: Some("ours"),
        ..Case::default()
    }
    .decide()
}

/// `goes with NAMES`, or the reason.
fn outcome(intent: Intent, doomed: &Value, around: &[&Value]) -> String {
    match decide(intent, &[doomed], around, Vec::new()).remove(0) {
        Decision::Goes(fallout) => {
            let names: Vec<&str> = fallout.along.iter().map(|id| id.name.as_str()).collect();
            format!("goes with {names:?}")
        }
        Decision::Kept(reason) | Decision::Undecided(reason) => reason,
    }
}

#[test]
fn dependents_are_named_at_any_depth() {
    let parent = widget("parent");
    let child = owned(widget("child"), &[&parent]);
    let grandchild = owned(widget("grandchild"), &[&child]);
    let around = [&child, &grandchild, &widget("stranger")];
    assert_eq!(
        outcome(Intent::Prune, &parent, &around),
        r#"goes with ["child", "grandchild"]"#
    );
}

#[test]
fn a_claim_or_a_cluster_keeps_its_owners_from_pruning_and_force() {
    let parent = widget("parent");
    let child = owned(widget("child"), &[&parent]);
    for intent in [Intent::Prune, Intent::Replace, Intent::Sweep] {
        let data = owned(claim("data"), &[&child]);
        assert_eq!(
            outcome(intent, &parent, &[&child, &data]),
            "persistentvolumeclaim/data would go with it"
        );
        let prod = owned(client(), &[&child]);
        assert_eq!(
            outcome(intent, &parent, &[&child, &prod]),
            "cluster.cluster.x-k8s.io/prod would go with it"
        );
    }
}

#[test]
fn a_dependent_goes_only_with_its_last_owner() {
    let (one, other) = (widget("one"), widget("other"));
    let data = owned(claim("data"), &[&one, &other]);
    assert_eq!(
        outcome(Intent::Prune, &one, &[&other, &data]),
        "goes with []"
    );
    let both = decide(Intent::Prune, &[&one, &other], &[&data], Vec::new());
    assert!(
        both.iter()
            .any(|verdict| matches!(verdict, Decision::Kept(_))),
        "{both:?}"
    );
}

#[test]
fn owners_in_a_circle_end_the_search() {
    let one = owned(widget("one"), &[&widget("other")]);
    let other = owned(widget("other"), &[&one]);
    assert_eq!(
        outcome(Intent::Prune, &one, &[&other]),
        r#"goes with ["other"]"#
    );
}

#[test]
fn claims_follow_their_stateful_sets_retention_policy() {
    let around = [&claim("data-db-0"), &claim("data-db-backup")];
    assert_eq!(
        outcome(Intent::Replace, &stateful_set("Retain"), &around),
        "goes with []"
    );
    assert_eq!(
        outcome(Intent::Replace, &stateful_set("Delete"), &around),
        "persistentvolumeclaim/data-db-0 would go with it"
    );
    assert_eq!(
        outcome(Intent::Uninstall, &stateful_set("Delete"), &around),
        r#"goes with ["data-db-0"]"#
    );
}

#[test]
fn a_prunable_claim_takes_its_volume_but_force_never_takes_it() {
    let scratch = annotated(claim("scratch"), PRUNABLE, "true");
    let mut volume = live("v1", "PersistentVolume", "", "disk");
    volume["spec"] =
        json!({"persistentVolumeReclaimPolicy": "Delete", "claimRef": {"uid": "scratch"}});
    assert_eq!(
        outcome(Intent::Prune, &scratch, &[&volume]),
        r#"goes with ["disk"]"#
    );
    assert_eq!(
        outcome(Intent::Replace, &scratch, &[&volume]),
        "everything in it would go too"
    );
}

#[test]
fn a_pods_ephemeral_claim_holds_nothing_back() {
    let pod = live("v1", "Pod", "shop", "worker");
    let scratch = owned(claim("worker-scratch"), &[&pod]);
    assert_eq!(
        outcome(Intent::Prune, &pod, &[&scratch]),
        r#"goes with ["worker-scratch"]"#
    );
}

#[test]
fn an_uninstall_keeps_a_holder_of_another_sets_member_or_a_cluster() {
    let theirs = labelled(widget("theirs"), PART_OF, "other");
    for holder in [namespace(), crd()] {
        let reason = outcome(Intent::Uninstall, &holder, &[&theirs]);
        assert!(
            reason.ends_with("would go with it, and belongs to the set `other`"),
            "{reason}"
        );
        assert_eq!(
            outcome(Intent::Uninstall, &holder, &[&widget("loose")]),
            r#"goes with ["loose"]"#
        );
    }
    assert!(
        outcome(Intent::Uninstall, &namespace(), &[&client()]).contains("/prod would go with it")
    );
    let together = decide(
        Intent::Uninstall,
        &[&namespace(), &client()],
        &[],
        Vec::new(),
    );
    assert_eq!(together, vec![Decision::Goes(Fallout::default()); 2]);
}

#[test]
fn a_shared_holder_goes_with_its_last_set() {
    let ours = labelled(crd(), PART_OF, "ours");
    let shared = labelled(ours.clone(), &sharing_label("other"), "");
    assert_eq!(
        outcome(Intent::Uninstall, &shared, &[]),
        "it belongs to the set `other`"
    );
    assert_eq!(outcome(Intent::Uninstall, &ours, &[]), "goes with []");
}

#[test]
fn what_is_kept_keeps_what_holds_it() {
    let kept = annotated(widget("kept"), KEEP, "true");
    let verdicts = decide(
        Intent::Uninstall,
        &[&namespace(), &crd(), &kept],
        &[],
        Vec::new(),
    );
    assert!(
        verdicts
            .iter()
            .all(|verdict| matches!(verdict, Decision::Kept(_))),
        "{verdicts:?}"
    );
}

#[test]
fn an_account_that_cannot_list_claims_prunes_nothing_that_may_own_one() {
    let blind = |intent, doomed: &Value| {
        decide(
            intent,
            &[doomed],
            &[],
            vec![forbidden("PersistentVolumeClaim", true)],
        )
        .remove(0)
    };
    assert!(matches!(
        blind(Intent::Prune, &widget("db")),
        Decision::Undecided(_)
    ));
    assert!(matches!(
        blind(Intent::Prune, &stateful_set("Delete")),
        Decision::Undecided(_)
    ));
    let mut scaled_away = stateful_set("Retain");
    scaled_away["spec"]["persistentVolumeClaimRetentionPolicy"]["whenScaled"] = "Delete".into();
    assert!(matches!(
        blind(Intent::Prune, &scaled_away),
        Decision::Undecided(_)
    ));
    for built_in in [
        stateful_set("Retain"),
        live("v1", "Service", "shop", "old"),
        live("v1", "ConfigMap", "shop", "old"),
    ] {
        let alone = Fallout {
            orphans: true,
            ..Fallout::default()
        };
        assert_eq!(blind(Intent::Prune, &built_in), Decision::Goes(alone));
    }
    assert_eq!(
        blind(Intent::Uninstall, &namespace()),
        Decision::Goes(Fallout {
            unseen: vec!["persistentvolumeclaims".into()],
            ..Fallout::default()
        })
    );
}

#[test]
fn a_claim_whose_owner_cannot_be_listed_may_be_anyones() {
    let data = owned(claim("data"), &[&live("v1", "Secret", "shop", "unseen")]);
    let verdicts = decide(
        Intent::Prune,
        &[&widget("db")],
        &[&data],
        vec![forbidden("Secret", false)],
    );
    assert!(
        matches!(verdicts[0], Decision::Undecided(_)),
        "{verdicts:?}"
    );
}

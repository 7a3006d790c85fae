use proptest::prelude::*;
use serde_json::{Value, json};

use super::*;
use crate::client::{ApiResource, ObjectRef};
use crate::engine::item::Known;
use crate::object::{Fields, FieldsMut, Object, Origin, builtin};
use crate::testing::seeded;

/// `kind` is as in `apps/v1/Deployment`. Whatever has a namespace is in `shop`.
fn item(kind: &str, name: &str, mut value: Value) -> Item {
    let (api_version, kind) = kind.rsplit_once('/').unwrap();
    json_patch::merge(
        &mut value,
        &json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}}),
    );
    let namespaced = !builtin::is_cluster_scoped(value.group(), kind);
    if namespaced {
        value.set_metadata("namespace", "shop");
    }
    Item {
        handle: ObjectRef::new(
            ApiResource::guessed(api_version, kind, namespaced),
            "shop",
            name,
        ),
        object: Object::new(value, Origin::generated("test")),
        known: Known::Served,
        judged_by: None,
    }
}

fn plain(kind: &str, name: &str) -> Item {
    item(kind, name, json!({}))
}

fn deployment(name: &str, spec: Value) -> Item {
    let template = json!({"metadata": {"labels": {"app": name}}, "spec": spec});
    item(
        "apps/v1/Deployment",
        name,
        json!({"spec": {"template": template}}),
    )
}

fn crd() -> Item {
    let spec = json!({"group": "a.test", "names": {"kind": "Widget"}});
    item(
        "apiextensions.k8s.io/v1/CustomResourceDefinition",
        "crd",
        json!({"spec": spec}),
    )
}

/// Served by the Service `service`.
fn webhook(group: &str, resource: &str) -> Item {
    let webhook = json!({
        "clientConfig": {"service": {"namespace": "shop", "name": "service"}},
        "rules": [{"apiGroups": [group], "resources": [resource]}],
    });
    item(
        "admissionregistration.k8s.io/v1/ValidatingWebhookConfiguration",
        "hook",
        json!({"webhooks": [webhook]}),
    )
}

fn depending(mut item: Item, on: &str) -> Item {
    item.object.value.set_annotation(DEPENDS_ON, on);
    item
}

fn names(items: &[Item], stages: &[Vec<usize>]) -> String {
    let stage = |stage: &Vec<usize>| {
        Vec::from_iter(stage.iter().map(|at| items[*at].object.name())).join(" ")
    };
    Vec::from_iter(stages.iter().map(stage)).join(" | ")
}

fn applied(items: &[Item]) -> String {
    names(items, &for_apply(items).unwrap().stages)
}

#[test]
fn kinds_go_by_rank_whatever_is_written() {
    let items = [
        deployment("web", json!({})),
        plain("rbac.authorization.k8s.io/v1/RoleBinding", "binding"),
        plain("v1/ConfigMap", "settings"),
        plain("v1/Service", "service"),
        plain("v1/LimitRange", "limits"),
        plain("v1/Namespace", "shop"),
    ];
    assert_eq!(
        applied(&items),
        "shop | limits | settings service | binding | web"
    );
}

#[test]
fn a_workload_needs_what_it_names_and_no_namesake_of_another_kind() {
    let items = [
        deployment(
            "web",
            json!({"volumes": [{"name": "a", "configMap": {"name": "app"}}]}),
        ),
        plain("v1/Secret", "app"),
        plain("v1/ConfigMap", "app"),
    ];
    assert_eq!(for_apply(&items).unwrap().needs[0], [2]);
}

#[test]
fn a_workload_follows_the_custom_resources_before_it_unless_those_precede_their_crd() {
    let (widget, web) = (
        plain("a.test/v1/Widget", "widget"),
        deployment("web", json!({})),
    );
    assert_eq!(
        applied(&[crd(), widget.clone(), web.clone()]),
        "crd | widget | web"
    );
    assert_eq!(applied(&[widget, crd(), web]), "crd | web | widget");
}

#[test]
fn a_webhook_follows_its_server_and_objects_stay_on_their_side_of_it() {
    let items = [
        plain("v1/ConfigMap", "before"),
        webhook("", "configmaps"),
        plain("v1/ConfigMap", "after"),
        plain("v1/Secret", "unseen"),
        item(
            "v1/Service",
            "service",
            json!({"spec": {"selector": {"app": "server"}}}),
        ),
        deployment("server", json!({})),
    ];
    assert_eq!(
        applied(&items),
        "before unseen service | server | hook | after"
    );
}

#[test]
fn custom_resources_of_the_batch_pass_through_its_webhook() {
    let items = [
        crd(),
        plain("a.test/v1/Widget", "widget"),
        webhook("a.test", "widgets"),
    ];
    assert_eq!(applied(&items), "crd | hook | widget");
}

#[test]
fn a_wait_holds_up_only_what_declares_it() {
    let items = [
        depending(
            plain("v1/ConfigMap", "late"),
            "apps/namespaces/shop/Deployment/db",
        ),
        depending(plain("v1/ConfigMap", "outer"), "/Namespace/other"),
        deployment("db", json!({})),
        plain("a.test/v1/Widget", "free"),
    ];
    let order = for_apply(&items).unwrap();
    assert_eq!(names(&items, &order.stages), "db | free | late outer");
    assert_eq!(order.awaits[0], [items[2].handle.id.clone()]);
    assert_eq!(
        order.outside,
        [(1, ObjectId::new("", "Namespace", "", "other"))]
    );
}

#[test]
fn a_cycle_and_an_unreadable_dependency_are_refused() {
    let on = |name, other| depending(plain("v1/ConfigMap", name), other);
    let refusal = |items: &[Item]| for_apply(items).err().unwrap().to_string();
    let cycle = [
        on("a", "/namespaces/shop/ConfigMap/b"),
        on("b", "/namespaces/shop/ConfigMap/a"),
    ];
    assert!(refusal(&cycle).contains("configmap/a (test) -> configmap/b (test) -> configmap/a"));
    assert!(refusal(&[on("a", "ConfigMap/b")]).contains("cannot be read at `ConfigMap/b`"));
}

struct WidgetsFirst;

impl Rules for WidgetsFirst {
    fn is_deleted_first(&self, object: &Value) -> bool {
        object.kind() == "Widget"
    }
}

#[test]
fn deletion_reverses_ranks_and_declared_dependencies() {
    let items = [
        plain("a.test/v1/Widget", "first"),
        plain("a.test/v1/Gadget", "gadget"),
        crd(),
        deployment("db", json!({})),
        depending(
            plain("v1/ConfigMap", "late"),
            "apps/namespaces/shop/Deployment/db",
        ),
    ];
    let stages = for_delete(&items, &WidgetsFirst).unwrap();
    assert_eq!(names(&items, &stages), "first | late | gadget | db | crd");
}

fn mixed_batch() -> Vec<Item> {
    vec![
        plain("v1/Namespace", "shop"),
        crd(),
        plain("a.test/v1/Widget", "widget"),
        webhook("*", "*"),
        item(
            "v1/Service",
            "service",
            json!({"spec": {"selector": {"app": "server"}}}),
        ),
        deployment("server", json!({"serviceAccountName": "account"})),
        plain("v1/ServiceAccount", "account"),
        depending(
            plain("v1/Secret", "late"),
            "a.test/namespaces/shop/Widget/widget",
        ),
        deployment("web", json!({"imagePullSecrets": [{"name": "late"}]})),
    ]
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn in_any_written_order_each_item_comes_once_and_after_all_it_needs(
        positions in Just(Vec::from_iter(0..mixed_batch().len())).prop_shuffle(),
    ) {
        let batch = mixed_batch();
        let items = Vec::from_iter(positions.iter().map(|at| batch[*at].clone()));
        let order = for_apply(&items).unwrap();
        let stage_of = |at: &usize| order.stages.iter().position(|stage| stage.contains(at)).unwrap();
        prop_assert_eq!(order.stages.concat().len(), items.len());
        for (at, needs) in order.needs.iter().enumerate() {
            prop_assert!(needs.iter().all(|need| stage_of(need) < stage_of(&at)));
        }
    }
}

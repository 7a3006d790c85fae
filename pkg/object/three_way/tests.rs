use proptest::prelude::*;
use serde_json::json;

use super::*;
use crate::object::CLIENT_SIDE_MANAGER;
use crate::object::last_applied::annotated;
use crate::testing::seeded;

fn pod(spec: Value) -> Value {
    json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "a"}, "spec": spec})
}

/// `theirs` is the field set of another writer, from `spec` down.
fn merged(was: Value, wanted: Value, found: Value, theirs: Value) -> Merged {
    let mut live = annotated(&pod(was)).unwrap();
    live["spec"] = found;
    live["metadata"]["managedFields"] = json!([
        {"manager": CLIENT_SIDE_MANAGER, "operation": "Update", "fieldsV1": {"f:spec": {"f:other": {}}}},
        {"manager": "other", "operation": "Update", "fieldsV1": {"f:spec": theirs}},
    ]);
    merge(&annotated(&pod(wanted)).unwrap(), &live, true, &[])
}

#[test]
fn a_dropped_field_stays_only_if_another_has_changed_it() {
    let theirs = json!({"f:changed": {}, "f:adopted": {}});
    let result = merged(
        json!({"changed": 1, "adopted": 1}),
        json!({}),
        json!({"changed": 2, "adopted": 1}),
        theirs,
    );
    assert_eq!(
        (&result.object["spec"], result.kept),
        (&json!({"changed": 2}), vec![".spec.changed".to_owned()])
    );
}

#[test]
fn a_null_erases_once() {
    let (wanted, found) = (
        json!({"old": null, "new": null}),
        json!({"old": 1, "new": 1}),
    );
    assert_eq!(
        merged(json!({"old": null}), wanted, found, json!({})).object["spec"],
        json!({"old": 1})
    );
}

#[test]
fn an_ordinary_edit_is_left_to_kubectl() {
    let with = |names: &[&str]| json!({"containers": Value::from_iter(names.iter().map(|name| json!({"name": name})))});
    let result = merged(
        with(&["a", "b"]),
        with(&["c", "a"]),
        with(&["first", "a", "next", "b"]),
        json!({}),
    );
    assert_eq!(
        (&result.object["spec"], result.departs),
        (&with(&["first", "c", "a", "next"]), false)
    );
}

/// Four variables with three names.
fn repeating_spec() -> impl Strategy<Value = Value> {
    let variable =
        ("[ABC]", "[012]").prop_map(|(name, value)| json!({"name": name, "value": value}));
    prop::collection::vec(variable, 4)
        .prop_map(|env| json!({"containers": [{"name": "a", "env": env}]}))
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn whatever_repeats_a_list_ends_as_the_manifest_says_and_stays_so(
        was in repeating_spec(),
        wanted in repeating_spec(),
        found in repeating_spec(),
    ) {
        let first = merged(was, wanted.clone(), found, json!({}));
        let listed = wanted.items("/containers/0/env");
        let mut env = first.object.items("/spec/containers/0/env").to_vec();
        env.retain(|variable| listed.iter().any(|other| other["name"] == variable["name"]));
        assert_eq!(env, listed);
        assert!(first.departs && !lacks_items(&wanted, &first.object["spec"]));
        let second = merge(&annotated(&pod(wanted)).unwrap(), &first.object, true, &[]);
        assert_eq!(patch_between(&first.object, &second.object), json!({}));
    }
}

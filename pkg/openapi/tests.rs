use serde_json::{Value, json};

use super::*;

fn object(properties: Value) -> Value {
    json!({"type": "object", "properties": properties})
}

#[test]
fn defaults_fill_absent_fields_and_forbidden_nulls_only() {
    let schema = object(json!({
        "absent": {"type": "object", "default": {}, "properties": {"inner": {"default": 1}}},
        "noParent": object(json!({"inner": {"default": 1}})),
        "nulled": {"default": "a"},
        "nullable": {"default": "a", "nullable": true},
        "dropped": {"type": "string"},
        "list": {"items": object(json!({"port": {"default": 80}}))},
        "map": {"additionalProperties": object(json!({"on": {"default": true}}))},
    }));
    let mut value = json!({"nulled": null, "nullable": null, "dropped": null, "list": [{}, {"port": 0}], "map": {"a": {}}});
    apply_defaults(&schema, &mut value);
    let expected = json!({
        "absent": {"inner": 1}, "nulled": "a", "nullable": null,
        "list": [{"port": 80}, {"port": 0}], "map": {"a": {"on": true}},
    });
    assert_eq!(value, expected);
}

#[test]
fn pruning_spares_preserved_fields_and_the_identity_of_resources() {
    let schema = object(json!({"spec": object(json!({
        "free": {"x-kubernetes-preserve-unknown-fields": true, "properties": {"strict": object(json!({}))}},
        "embedded": {"x-kubernetes-embedded-resource": true},
        "list": {"items": object(json!({"a": {}}))},
    }))}));
    let mut value = json!({"kind": "K", "metadata": {"name": "n"}, "spec": {
        "kind": "K", "free": {"any": {"thing": 1}, "strict": {"x": 1}},
        "embedded": {"kind": "K", "x": 1}, "list": [{"a": 1, "b": 2}],
    }});
    let mut removed = prune_unknown(&schema, &mut value, true);
    removed.sort();
    assert_eq!(
        removed,
        [
            "spec.embedded.x",
            "spec.free.strict.x",
            "spec.kind",
            "spec.list[0].b"
        ]
    );
    assert_eq!(value["metadata"]["name"], "n");
    assert_eq!(
        value["spec"]["free"],
        json!({"any": {"thing": 1}, "strict": {}})
    );
}

#[test]
fn each_constraint_accepts_and_refuses_by_path() {
    let keyed = json!({"type": "array", "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["k"]});
    for (schema, good, bad) in [
        (
            json!({"type": "string", "nullable": true}),
            json!(null),
            json!(1),
        ),
        (
            json!({"x-kubernetes-int-or-string": true}),
            json!("5%"),
            json!(true),
        ),
        (
            json!({"type": "integer", "minimum": 1, "exclusiveMinimum": true}),
            json!(2),
            json!(1),
        ),
        (
            json!({"type": "integer", "format": "int32"}),
            json!(2),
            json!(1_u64 << 40),
        ),
        (
            json!({"type": "string", "pattern": "^a+$"}),
            json!("aa"),
            json!("hunter2"),
        ),
        (
            json!({"type": "string", "format": "cidr"}),
            json!("10.0.0.0/8"),
            json!("10.0.0.0/33"),
        ),
        (
            json!({"type": "string", "format": "byte"}),
            json!("YQ=="),
            json!("hunter2"),
        ),
        (
            json!({"type": "string", "format": "date"}),
            json!("2024-02-29"),
            json!("2023-02-29"),
        ),
        (
            json!({"type": "object", "required": ["a"]}),
            json!({"a": 1}),
            json!({}),
        ),
        (
            json!({"items": {"type": "string", "nullable": true}}),
            json!([null, "a"]),
            json!([null, 1]),
        ),
        (
            json!({"type": "array", "x-kubernetes-list-type": "set"}),
            json!([1, 2]),
            json!([1, 1]),
        ),
        (
            keyed,
            json!([{"k": 1}, {"k": 2}]),
            json!([{"k": 1}, {"k": 1, "v": 2}]),
        ),
        (
            json!({"x-kubernetes-validations": [{"rule": "self > 1"}]}),
            json!(2),
            json!(1),
        ),
    ] {
        let schema = object(json!({"field": schema}));
        assert_eq!(
            validate(&schema, &json!({"field": good}), None),
            [""; 0],
            "{schema}"
        );
        let problems = validate(&schema, &json!({"field": bad}), None);
        assert!(
            matches!(&problems[..], [one] if one.starts_with("field") && !one.contains("hunter2")),
            "{problems:?}"
        );
    }
}

#[test]
fn transition_rules_follow_list_keys_and_unchanged_fields_are_forgiven() {
    let fixed = json!({"x-kubernetes-validations": [{"rule": "self == oldSelf", "message": "is immutable"}]});
    let schema = object(json!({
        "short": {"maxLength": 1},
        "list": {"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["k"], "items": object(json!({"v": fixed}))},
    }));
    let old = json!({"short": "long", "list": [{"k": "a", "v": 1}, {"k": "b", "v": 2}]});
    let new = json!({"short": "long", "list": [{"k": "c", "v": 0}, {"k": "a", "v": 1}, {"k": "b", "v": 3}]});
    assert_eq!(
        validate(&schema, &new, Some(&old)),
        ["list[2].v: is immutable"]
    );
}

#[test]
fn rules_see_fields_by_plain_and_by_escaped_names() {
    for rule in [
        "has(self.namespace)",
        "has(self.__namespace__)",
        "has(self.a_b)",
    ] {
        let schema = json!({"properties": {"namespace": {}, "a_b": {}}, "x-kubernetes-validations": [{"rule": rule}]});
        assert_eq!(
            validate(&schema, &json!({"namespace": "n", "a_b": 1}), None),
            [""; 0]
        );
        assert_eq!(
            validate(&schema, &json!({}), None),
            [format!("failed rule: {rule}")]
        );
    }
}

#[test]
fn what_cannot_be_evaluated_here_refuses_nothing() {
    for rule in [
        "unknownFunction(self)",
        "self ==",
        "",
        "((",
        "self.?a.orValue(1) == 1",
        "'\\x",
        "1 / 0 == 1",
    ] {
        let schema = json!({"pattern": "(?P<a", "x-kubernetes-validations": [{"rule": rule}]});
        assert_eq!(validate(&schema, &json!("a"), None), [""; 0], "{rule}");
    }
}

use super::*;
use crate::object::to_go_json;

fn awkward_value() -> impl Strategy<Value = Value> {
    let float = (-0.5..0.5, -30..30)
        .prop_map(|(digits, exponent)| scalar::from_float(digits * 10f64.powi(exponent)));
    let scalar = prop_oneof![
        1 => any::<Option<bool>>().prop_map(Value::from),
        1 => any::<i64>().prop_map(Value::from),
        1 => float,
        4 => awkward_text().prop_map(Value::from),
    ];
    scalar.prop_recursive(3, 20, 4, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
            prop::collection::vec((awkward_text(), inner), 0..4).prop_map(Value::from_iter),
        ]
    })
}

proptest! {
    #![proptest_config(seeded(2000))]

    #[test]
    fn what_is_written_reads_back_the_same(value in awkward_value()) {
        let value = json!({"v": value});
        for text in [to_yaml(&value), to_go_json(&value)] {
            prop_assert_eq!(&parse_value(&text, "f").unwrap(), &value, "{}", text);
        }
    }
}

#[test]
fn a_key_may_be_longer_than_a_reader_looks_for_its_colon() {
    let value =
        json!({"k".repeat(2000): {"a": [1]}, "l".repeat(2000): [{"m".repeat(2000): "a\nb"}]});
    assert_eq!(parse_value(&to_yaml(&value), "f").unwrap(), value);
}

#[test]
fn what_any_reader_of_yaml_1_1_would_misread_is_quoted() {
    for text in [
        "y",
        "No",
        "on",
        "~",
        "0644",
        "0o7",
        "0b1",
        "1_000",
        "1:30",
        "12e345",
        "2024-01-01",
        "<<",
        ".inf",
    ] {
        let written = to_yaml(&json!({text: text})).replace('\'', "\"");
        assert_eq!(written, format!("\"{text}\": \"{text}\"\n"));
    }
}

#[test]
fn yaml_is_laid_out_as_kubectl_lays_it_out() {
    let value = json!({"b": [{"c": "yes", "d": []}, "--flag=1", "100m"], "a": {"script": "x\n\ny\n", "at": "1:30"}});
    let expected = "a:\n  at: \"1:30\"\n  script: |\n    x\n\n    y\nb:\n- c: \"yes\"\n  d: []\n- \
                    --flag=1\n- 100m\n";
    assert_eq!(to_yaml(&value), expected);
}

#[test]
fn json_is_written_as_go_writes_it() {
    let value = parse_value(
        r#"{z: [1e21, 1e-7, 1e20, 1.0, 18446744073709551615], a: "<&>\b\f\x01\Lé"}"#,
        "f",
    )
    .unwrap();
    let expected = r#"{"a":"\u003c\u0026\u003e\b\f\u0001\u2028é","z":[1e+21,1e-7,100000000000000000000,1,18446744073709552000]}"#;
    assert_eq!(to_go_json(&value), expected);
}

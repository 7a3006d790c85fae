use serde_json::{Value, json};

use super::*;
use crate::testing::samples;

/// The expected results are what Go 1.26 with sprig 3.3.0 gives; null stands for an error.
const CASES: &str = include_str!("../../../../testdata/topology/templates.json");

#[test]
fn templates_give_what_go_and_sprig_give() {
    let file: Value = serde_json::from_str(CASES).unwrap();
    let wrong: Vec<_> = (file["cases"].as_object().unwrap().iter())
        .map(|(source, expected)| (source, expected, render(source, &file["data"])))
        .filter(|(_, expected, result)| result.as_deref().ok() != expected.as_str())
        .map(|(source, expected, result)| format!("{source}: {result:?}, not {expected}"))
        .collect();
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn every_function_is_tested_and_documented() {
    let manual = include_str!("../../../../docs/topology.md");
    for (name, _) in sprig::functions() {
        assert!(CASES.contains(&format!("{name} ")), "no case for {name}");
        assert!(
            manual.contains(&format!("`{name}`")),
            "{name} is not in the manual"
        );
    }
}

#[test]
fn an_unsupported_function_is_named_even_where_it_would_not_run() {
    for source in [
        "{{ if false }}{{ (set . 1 2).a }}{{ end }}",
        r#"{{ define "a" }}{{ 1 | set }}{{ end }}"#,
    ] {
        assert!(
            render(source, &json!({}))
                .unwrap_err()
                .to_string()
                .contains("`set` is not supported"),
            "{source}"
        );
    }
}

#[test]
fn runaway_templates_are_refused() {
    for source in [
        r#"{{ repeat 999999999999 "a" }}"#,
        "{{ until 999999999999 }}",
        "{{ range 999999999999 }}{{ end }}",
        r#"{{ range 9999 }}{{ repeat 9999 "a" }}{{ end }}"#,
        r#"{{ $a := "a" }}{{ range 99 }}{{ $a = cat $a $a }}{{ end }}"#,
        r#"{{ join (repeat 1000000 "x") (until 1000000) }}"#,
        r#"{{ regexReplaceAll "x" (repeat 1000000 "x") (repeat 1000000 "y") }}"#,
        r#"{{ regexReplaceAll "x+" (repeat 1000000 "x") (repeat 500000 "$0") }}"#,
        r#"{{ printf (repeat 200000 "%[1]s") (repeat 1000000 "x") }}"#,
        r#"{{ printf (repeat 200000 "%999999s") }}"#,
        "{{ $a := list 1 }}{{ range 99 }}{{ $a = list $a $a }}{{ end }}{{ $a }}",
        "{{ $a := list 1 }}{{ range 99999 }}{{ $a = list $a }}{{ end }}{{ toJson $a }}",
    ] {
        assert!(render(source, &json!({})).is_err(), "{source}");
    }
    for function in ["print", "println", "html", "js", "urlquery"] {
        let source =
            "{{ $a := 1 }}{{ range 99 }}{{ $a = CALL $a $a }}{{ end }}".replace("CALL", function);
        assert!(
            render(&source, &json!({})).is_err() && render_strictly(&source, &json!({})).is_err(),
            "{source}"
        );
    }
}

#[test]
fn no_arguments_make_a_function_panic() {
    let pool = json!([null, true, 1.5, "", "é,ü", "(", ">=1.x", "v1.2.3-a", "%v %[9]d %", [], [1, "a"], {"a": {}}]);
    let mut pool: Vec<_> = pool.as_array().unwrap().iter().map(to_go).collect();
    pool.extend([0, 1, -1, i64::MIN, i64::MAX].map(GoValue::Int));
    let calls = samples(proptest::collection::vec(0..pool.len(), 0..4), 600);
    for (_, function) in sprig::functions() {
        for positions in &calls {
            let arguments: Vec<_> = positions.iter().map(|at| pool[*at].clone()).collect();
            assert_eq!(function(&arguments).is_ok(), function(&arguments).is_ok());
        }
    }
}

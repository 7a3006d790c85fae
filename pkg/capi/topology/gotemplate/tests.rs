use serde_json::{Value, json};

use super::values::{Value as GoValue, to_go};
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
fn every_function_is_tested() {
    for (name, _) in builtins::functions().chain(sprig::functions()) {
        assert!(CASES.contains(&format!("{name} ")), "no case for {name}");
    }
}

#[test]
fn an_unsupported_function_is_named_even_where_it_would_not_run() {
    for source in [
        "{{ if false }}{{ (genCA . 1 2).a }}{{ end }}",
        r#"{{ define "a" }}{{ 1 | genCA }}{{ end }}"#,
    ] {
        assert!(
            render(source, &json!({}))
                .unwrap_err()
                .to_string()
                .contains("`genCA` is not supported"),
            "{source}"
        );
    }
}

#[test]
fn runaway_templates_are_refused() {
    for source in [
        r#"{{ repeat 999999999999 "a" }}"#,
        "{{ until 999999999999 }}",
        "{{ seq 999999999999 }}",
        r#"{{ printf "%.65535e" 1.5 }}"#,
        &format!("{{{{if 0}}}}{}{{{{end}}}}", "{{else if 0}}".repeat(20_000)),
        r#"{{ define "a" }}{{ template "a" }}{{ end }}{{ template "a" }}"#,
        r#"{{ $a := dict }}{{ set $a "a" $a }}"#,
        r#"{{ $a := dict }}{{ $_ := set $a "a" $a }}{{ merge $a $a }}"#,
        r#"{{ range 999 }}{{ $_ := set (dict) "a" (repeat 1000000 "x") }}{{ end }}"#,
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
fn a_template_that_never_ends_is_stopped() {
    for source in [
        "{{ range 999999999999 }}{{ end }}",
        r#"{{ define "a" }}{{ if lt . 60 }}{{ template "a" add1 . }}{{ template "a" add1 . }}{{ end }}{{ end }}{{ template "a" 0 }}"#,
        r#"{{ $a := dict }}{{ range 999999999999 }}{{ $b := dict }}{{ $_ := set $a "a" $b }}{{ $a = $b }}{{ end }}"#,
    ] {
        let program = Program::parse(source, Flavour::Patch).unwrap();
        let error = evaluate::run(&program, &json!({}), Duration::from_millis(200)).unwrap_err();
        assert!(
            error.to_string().contains("longer than the limit"),
            "{error}"
        );
    }
}

#[test]
fn a_loop_of_400_by_400_is_within_the_limits() {
    let source = "{{ $n := 0 }}{{ range until 400 }}{{ range until 400 }}{{ $n = add1 $n }}{{ end }}{{ end }}{{ $n }}";
    assert_eq!(render(source, &json!({})).unwrap(), "160000");
}

#[test]
fn a_naming_template_has_neither_sprig_nor_missing_keys() {
    let name = |source| render_strictly(source, &json!({"name": "prod"})).ok();
    assert_eq!(name("{{ slice .name 1 3 }}").unwrap(), "ro");
    assert_eq!(
        [name("{{ .other }}"), name("{{ upper .name }}")],
        [None, None]
    );
}

#[test]
fn no_arguments_make_a_function_panic() {
    let pool = json!([null, true, 1.5, "", "é,ü", "(", ">=1.x", "v1.2.3-a", "%v %[9]d %", [], [1, "a"], {"a": {}}]);
    let (pool, integers) = (pool.as_array().unwrap(), [0, 1, -1, 5, i64::MIN, i64::MAX]);
    // Each is made anew, since some functions change a map.
    let argument = |at: &usize| match pool.get(*at) {
        Some(value) => to_go(value),
        None => GoValue::Int(integers[at - pool.len()]),
    };
    let calls = samples(
        proptest::collection::vec(0..pool.len() + integers.len(), 0..4),
        600,
    );
    for (_, function) in builtins::functions().chain(sprig::functions()) {
        for positions in &calls {
            let arguments: Vec<_> = positions.iter().map(argument).collect();
            assert_eq!(function(&arguments).is_ok(), function(&arguments).is_ok());
        }
    }
}

#[test]
fn a_long_chain_of_keys_is_followed_to_its_end() {
    let source = r#"{{ $a := dict "b" 1 }}{{ $_ := set $a "a" $a }}{{ $aCHAIN.b }}"#;
    let source = source.replace("CHAIN", &".a".repeat(100_000));
    assert_eq!(render(&source, &json!({})).unwrap(), "1");
}

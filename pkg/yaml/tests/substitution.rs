use super::*;

fn substituted(body: &str, pairs: &[(&str, &str)]) -> Value {
    Reader::new(Some(&variables(pairs)))
        .read(&format!("{HEAD}{body}"), "f.yaml")
        .unwrap()[0]["v"]
        .clone()
}

#[test]
fn an_unquoted_variable_never_loses_its_spelling() {
    for text in [
        "1.10",
        "1.0",
        "0123",
        "1e3",
        "0x1F",
        "1_000",
        "+1",
        "12345678901234567890123",
        ".inf",
    ] {
        assert_eq!(substituted("v: ${A}", &[("A", text)]), text);
    }
    assert_eq!(
        substituted("v: {a: ${A}, mode: ${B}}", &[("A", "-1.5"), ("B", "0644")]),
        json!({"a": -1.5, "mode": 420})
    );
}

#[test]
fn only_references_to_given_names_are_substituted() {
    let given = [
        ("A", "x"),
        ("EMPTY", ""),
        ("my-name", "z"),
        ("LOOP", "${A}"),
    ];
    for (written, expected) in [
        ("${A} ${ A } ${A}${A} ${my-name}", "x x xx z"),
        ("${A:-d} ${A:=d} ${A=d}", "x x x"),
        (
            "${EMPTY:-d} ${EMPTY:=d} <${EMPTY=d}${EMPTY:-}> ${EMPTY:-${A}}",
            "d d <> x",
        ),
        (
            "$A $(A) ${B} ${B:-d} ${a} ${A%.*} ${A $$ ${}",
            "$A $(A) ${B} ${B:-d} ${a} ${A%.*} ${A $$ ${}",
        ),
        ("$${A} ${B:-${A}} ${LOOP}", "$x ${B:-x} ${A}"),
    ] {
        assert_eq!(substituted(&format!("v: '{written}'"), &given), expected);
    }
    assert_eq!(
        parse_objects(&format!("{HEAD}v: ${{A:-d}}"), "f").unwrap()[0]["v"],
        "${A:-d}"
    );
}

#[test]
fn an_unquoted_variable_may_be_a_number_or_a_boolean_and_nothing_else() {
    let given = [
        ("N", "3"),
        ("B", "true"),
        ("EMPTY", ""),
        ("NULL", "null"),
        ("LIST", "[1]"),
    ];
    let body = r#"v: [${N}, "${N}", '${N}', !!str ${N}, ${N}0, ${N}Gi, ${B}, ${EMPTY}, ${NULL}, ${LIST}, {${B}: ${EMPTY:-5}}]"#;
    assert_eq!(
        substituted(body, &given),
        json!([3, "3", "3", "3", 30, "3Gi", true, "", "null", "[1]", {"true": 5}])
    );
}

const YAML_USES: &str =
    "v:\n  a: x${V}\n  b: \"${V}\"\n  c: ['${V}', x${V}]\n  d: |\n    ${V}\n  k${V}: 1 # ${V}\n";
const JSON_USES: &str = r#"{"apiVersion": "v1", "kind": "A", "v": {"k${V}": ["${V}"]}}"#;

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn no_value_changes_the_structure_or_the_lines(value in awkward_text()) {
        let variables = variables(&[("V", &value)]);
        let text = format!("{JSON_USES}\n---\n{HEAD}{YAML_USES}---\n{HEAD}");
        let objects = Reader::new(Some(&variables)).read(&text, "f").unwrap();
        let (prefixed, key) = (format!("x{value}"), format!("k{value}"));
        assert_eq!(objects[0]["v"], json!({&key: [value]}));
        let expected = json!({"a": prefixed, "b": value, "c": [value, prefixed], "d": format!("{value}\n"), key: 1});
        assert_eq!(objects[1]["v"], expected);
        assert_eq!(objects[2].origin.line, 14);
    }
}

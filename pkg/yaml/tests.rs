//! What needs no kubectl. `tests/manifests.rs` compares with the real one.

use std::collections::BTreeMap;

use fastrand::Rng;
use serde_json::{Value, json};

use super::limits::{FILE_BYTES, NESTING, OBJECTS};
use super::*;
use crate::object::{Object, Selector, to_go_json};

const AWKWARD: &str = include_str!("../../testdata/manifests/awkward.txt");
const HEAD: &str = "apiVersion: v1\nkind: Thing\nmetadata: {name: a}\n";

fn refusal(text: &str) -> String {
    parse_objects(text, "f.yaml")
        .map(|objects| objects.len())
        .unwrap_err()
        .to_string()
}

fn lines(text: &str) -> Vec<usize> {
    parse_objects(text, "f.yaml")
        .unwrap()
        .iter()
        .map(|object| object.origin.line)
        .collect()
}

fn variables(pairs: &[(&str, &str)]) -> BTreeMap<String, String> {
    pairs
        .iter()
        .map(|(name, value)| (name.to_string(), value.to_string()))
        .collect()
}

fn substituted(body: &str, pairs: &[(&str, &str)]) -> Value {
    Reader::new(Some(&variables(pairs)))
        .read(&format!("{HEAD}{body}"), "f.yaml")
        .unwrap()[0]["v"]
        .clone()
}

fn random_text(random: &mut Rng) -> String {
    let pieces: Vec<&str> = "a|é|😀| |\n|\n|\t|\r|:|#|-|---|...|'|\"|\\|<<|[|}|,|&|*|!|?|>|%|1|0x|.|e|_|y|null|\0|\u{85}|\u{2028}|\u{FEFF}|\u{7f}|${A}"
        .split('|')
        .chain(["|"])
        .collect();
    (0..random.usize(..6))
        .map(|_| pieces[random.usize(..pieces.len())])
        .collect()
}

fn random_value(random: &mut Rng, depth: usize) -> Value {
    match random.usize(..if depth == 0 { 6 } else { 10 }) {
        0 => [Value::Null, json!(true), json!(false)][random.usize(..3)].clone(),
        1 => random.i64(..).into(),
        2 => scalar::from_float((random.f64() - 0.5) * 10f64.powi(random.i32(-30..30))),
        3..6 => random_text(random).into(),
        6 | 7 => (0..random.usize(..4))
            .map(|_| random_value(random, depth - 1))
            .collect(),
        _ => (0..random.usize(..4))
            .map(|_| (random_text(random), random_value(random, depth - 1)))
            .collect(),
    }
}

#[test]
fn what_is_written_reads_back_the_same() {
    let mut random = Rng::with_seed(1);
    let long_key =
        json!({"k".repeat(2000): {"a": [1]}, "l".repeat(2000): [{"m".repeat(2000): "a\nb"}]});
    for value in (0..5000)
        .map(|_| random_value(&mut random, 3))
        .chain([long_key])
    {
        let text = to_yaml(&value);
        assert_eq!(parse_value(&text, "f").unwrap(), value, "{text}");
        let value = json!({"v": value});
        assert_eq!(parse_value(&to_go_json(&value), "f").unwrap(), value);
    }
}

#[test]
fn mutated_input_is_read_or_refused_with_its_file() {
    let mut random = Rng::with_seed(2);
    let mut cases: Vec<String> = AWKWARD
        .split("====\n")
        .map(|case| format!("{HEAD}{case}"))
        .collect();
    cases.extend(std::iter::repeat_n(
        r#"{"kind":"List","items":[{"kind":"A","apiVersion":"v1","a":"\"${A}"}]} {}"#.into(),
        9,
    ));
    let variables = variables(&[("A", "é\n"), ("NAME", "")]);
    for _ in 0..10_000 {
        let mut text = cases[random.usize(..cases.len())].clone();
        for _ in 0..random.usize(1..4) {
            let start = text.floor_char_boundary(random.usize(..=text.len()));
            let end = text.floor_char_boundary(start + random.usize(..4));
            text.replace_range(start..end, &random_text(&mut random));
        }
        if let Err(error) = Reader::new(Some(&variables)).read(&text, "f.yaml") {
            assert!(error.to_string().starts_with("f.yaml:"), "{error}");
            assert!(!error.to_string().contains("limit"), "{text:?}: {error}");
        }
    }
}

#[test]
fn yaml_is_laid_out_as_kubectl_lays_it_out() {
    let value = json!({"b": [{"c": "yes", "d": []}, "--flag=1", "100m"], "a": {"script": "x\n\ny\n", "at": "1:30"}});
    let expected = "a:\n  at: \"1:30\"\n  script: |\n    x\n\n    y\nb:\n- c: \"yes\"\n  d: []\n- --flag=1\n- 100m\n";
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

#[test]
fn each_object_knows_its_line() {
    assert_eq!(lines(&format!("# note\n{HEAD}---\n---\n\n{HEAD}")), [2, 8]);
    assert_eq!(
        lines(&format!("{HEAD}---\n{HEAD}").replace('\n', "\r\n")),
        [1, 5]
    );
    assert_eq!(
        lines("apiVersion: v1\nkind: AList\nitems:\n- a: [1]\n  b: 2\n\n- a: 1\n"),
        [4, 7]
    );
    let object = r#"{"apiVersion": "v1", "kind": "A", "b": [{}]}"#;
    assert_eq!(
        lines(&format!(
            "\n{object}\n\n{{\"kind\": \"List\", \"items\": [\n{object},\n{object}]}}"
        )),
        [2, 5, 6]
    );
    assert_eq!(lines(&format!("{object}\n---\n{object}")), [1, 3]);
}

#[test]
fn errors_give_the_line_in_the_file_and_never_the_content() {
    for (body, expected) in [
        ("a: hunter2: b", "f.yaml:8: invalid YAML"),
        ("a: \"hunter2\\q\"", "f.yaml:8: invalid YAML"),
        ("a: *hunter2", "f.yaml:8: invalid YAML"),
        (
            "a: !!int hunter2",
            "f.yaml:8: the value does not fit its tag",
        ),
        (
            "a: !!binary hunter2!",
            "f.yaml:8: a `!!binary` value is not base64",
        ),
        ("a: {{ hunter2 }}", "render it first"),
        ("a:\n\tb: hunter2", "indent with spaces"),
        ("```", "Markdown fence"),
        ("---\na:\u{A0}hunter2\nb: 1", "no-break space"),
        ("---\n// hunter2\nb: 1", "starts no comment"),
        ("--- hunter2", "f.yaml:8: only a comment may follow"),
        (
            "---\nhunter2",
            "f.yaml:9: a string is not a Kubernetes object",
        ),
        (
            "metadata: {labels: {a: [hunter2]}}",
            "f.yaml:5: `metadata.labels.a` must be a string, not a list",
        ),
        (
            "metadata: {annotations: hunter2}",
            "f.yaml:5: `metadata.annotations` must be a map",
        ),
        (
            "metadata: {namespace: 12}",
            "f.yaml:5: `metadata.namespace` must be a string, not a number",
        ),
        ("kind:", "f.yaml:5: the object has no `kind`"),
    ] {
        let message = refusal(&format!("{HEAD}---\n{HEAD}{body}"));
        assert!(
            message.contains(expected) && !message.contains("hunter2"),
            "{body}: {message}"
        );
    }
    let object = r#"{"apiVersion": "v1", "kind": "A"}"#;
    let message = refusal(&format!("{object}\n{object}\n{{\n\"a\": hunter2}}"));
    assert_eq!(message, "f.yaml:4: invalid JSON: expected value");
}

#[test]
fn a_single_value_is_null_when_absent_and_refused_when_there_are_two() {
    assert_eq!(parse_value("# nothing\n", "f").unwrap(), Value::Null);
    assert!(
        parse_value("a: 1\n---\nb: 2\n", "f")
            .unwrap_err()
            .to_string()
            .starts_with("f:3: a second document")
    );
}

fn read_bytes(bytes: &[u8]) -> anyhow::Result<Vec<Object>> {
    parse_objects(&decode(bytes, "f.yaml")?, "f.yaml")
}

#[test]
fn bytes_that_are_not_text_are_refused_with_the_cause() {
    for (bytes, cause) in [
        (&b"a\0:\0"[..], "UTF-16 without a byte order mark"),
        (b"\0a\0:", "UTF-16 without a byte order mark"),
        (b"\xFF\xFEa\0b", "not UTF-8"),
        (b"\xFF\xFE\0\0a\0\0\0", "UTF-32"),
        (b"\x1F\x8B\x08\0", "unpack"),
        (b"abc\0", "NUL"),
    ] {
        let message = read_bytes(bytes).unwrap_err().to_string();
        assert!(
            message.contains(cause) && message.starts_with("f.yaml:1: "),
            "{message}"
        );
    }
}

#[test]
fn a_bad_byte_is_refused_at_its_line_unless_it_is_in_a_comment() {
    let with = |body: &[u8]| read_bytes(&[b"# Gr\xFC\xDFe\n", HEAD.as_bytes(), body].concat());
    for (body, line) in [
        (&b"v: \xFC"[..], 5),
        (b"\xFC: v", 5),
        (b"v: [a, 'b # \xFC']", 5),
        (b"v: |\n  a\n  # \xFC\n", 7),
        (b"v: \"a\n  \xE2\x82\"", 6),
        (b"v:\n\xA0\xA0- a: b: c", 6),
    ] {
        let message = with(body).unwrap_err().to_string();
        assert!(
            message.starts_with(&format!("f.yaml:{line}: a byte here is not UTF-8")),
            "{message}"
        );
    }
    assert_eq!(
        with(b"v: | # \xFC\n  a\n--- # \xFC\n").unwrap()[0]["v"],
        "a\n"
    );
    assert!(
        read_bytes(b"{\n\"a\": \"\xFC\"}")
            .unwrap_err()
            .to_string()
            .starts_with("f.yaml:2: a byte here")
    );
    assert_eq!(
        read_bytes(format!("{HEAD}v: \u{FFFD}").as_bytes()).unwrap()[0]["v"],
        "\u{FFFD}"
    );
}

#[test]
fn every_document_is_read_whatever_ends_its_lines_or_the_one_before() {
    for between in [
        "---\n",
        "...\n",
        "... # end\n---\n",
        "...\n%YAML 1.1\n---\n",
    ] {
        for end in ["\n", "\r\n", "\r"] {
            let text = format!("{HEAD}v: |\n  a\n  ...\n{between}{HEAD}...").replace('\n', end);
            let objects = read_bytes(text.as_bytes()).unwrap();
            assert_eq!(objects[0]["v"], "a\n...\n");
            assert_eq!(objects[1].origin.line, 7 + between.lines().count());
        }
    }
}

#[test]
fn objects_that_run_together_are_refused() {
    let flow = "{apiVersion: v1, kind: A}\n";
    let item = HEAD.replace('\n', "\n  ");
    for (text, line) in [
        (format!("{HEAD}\n{HEAD}"), 6),
        (format!("{HEAD}# no line end{HEAD}"), 6),
        (format!("{flow}{flow}"), 2),
        (format!("  {item}\n{HEAD}"), 5),
        (format!("kind: List\nitems:\n- {item}{item}"), 7),
    ] {
        let message = refusal(&text);
        assert!(
            message.starts_with(&format!("f.yaml:{line}: ")) && message.contains("`---`"),
            "{text}: {message}"
        );
    }
    assert_eq!(
        lines(&format!(
            "{HEAD}kind: Thing\nv: {{<<: {{kind: A, metadata: 1}}, kind: B, metadata: 2}}"
        )),
        [1]
    );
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
fn settings_keep_the_spelling_of_what_may_be_text() {
    let text = "{a: 0x1F, b: 1.10, c: True, d: 7, variables: {<<: {e: +1}, f: True, g: 0123}}";
    let variables = json!({"e": "+1", "f": "True", "g": "0123"});
    assert_eq!(
        parse_steps(text, "f").unwrap(),
        json!({"a": "0x1F", "b": 1.1, "c": true, "d": 7, "variables": variables})
    );
    assert_eq!(parse_settings(text, "f").unwrap()["b"], "1.10");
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

#[test]
fn no_value_changes_the_structure_or_the_lines() {
    let mut random = Rng::with_seed(3);
    let body = "v:\n  a: x${V}\n  b: \"${V}\"\n  c: ['${V}', x${V}]\n  d: |\n    ${V}\n  k${V}: 1 # ${V}\n";
    let json = r#"{"apiVersion": "v1", "kind": "A", "v": {"k${V}": ["${V}"]}}"#;
    for _ in 0..500 {
        let value = random_text(&mut random);
        let variables = variables(&[("V", &value)]);
        let objects = Reader::new(Some(&variables))
            .read(&format!("{json}\n---\n{HEAD}{body}---\n{HEAD}"), "f")
            .unwrap();
        let (prefixed, key) = (format!("x{value}"), format!("k{value}"));
        assert_eq!(objects[0]["v"], json!({&key: [value]}));
        let expected = json!({"a": prefixed, "b": value, "c": [value, prefixed], "d": format!("{value}\n"), key: 1});
        assert_eq!(objects[1]["v"], expected);
        assert_eq!(objects[2].origin.line, 14);
    }
}

#[test]
fn nesting_is_read_up_to_the_limit_and_refused_beyond() {
    let nested = |depth: usize| format!("{}{}", "[".repeat(depth), "]".repeat(depth));
    for wrap in [
        |inner: &str| format!("v: {inner}"),
        |inner: &str| format!("{{\"v\": {inner}}}"),
    ] {
        assert!(parse_value(&wrap(&nested(NESTING - 1)), "f").is_ok());
        for depth in [NESTING, 100_000] {
            assert!(
                refusal(&wrap(&nested(depth)))
                    .starts_with("f.yaml:1: maps and lists are nested deeper")
            );
        }
    }
    assert!(refusal(&"- ".repeat(100_000)).contains("nested deeper"));
    let chain: String = (1..200)
        .map(|level| format!("a{level}: &a{level} [*a{}]\n", level - 1))
        .collect();
    assert!(refusal(&format!("a0: &a0 []\n{chain}")).contains("nested deeper"));
}

#[test]
fn aliases_that_multiply_are_refused() {
    let level = |level: usize| {
        format!(
            "a{level}: &a{level} [{}]\n",
            format!("*a{}, ", level - 1).repeat(10)
        )
    };
    let message = refusal(&format!(
        "a0: &a0 [x]\n{}",
        (1..30).map(level).collect::<String>()
    ));
    assert!(
        message.starts_with("f.yaml:") && message.contains("aliases expand"),
        "{message}"
    );
}

#[test]
fn too_many_objects_or_bytes_are_refused() {
    let list = format!(
        r#"{{"apiVersion":"v1","kind":"AList","items":[{}{{}}]}}"#,
        "{},".repeat(OBJECTS)
    );
    assert!(refusal(&list).starts_with("f.yaml:1: more than the limit of 100000 objects"));
    let maps = format!(r#"{{"v":[{}{{}}]}}"#, "{},".repeat(1_000_000));
    assert!(refusal(&maps).starts_with("f.yaml:1: the objects need more than the limit"));
    let file = tempfile::NamedTempFile::new().unwrap();
    file.as_file().set_len(FILE_BYTES as u64 * 100).unwrap();
    assert!(
        read_text(file.path())
            .unwrap_err()
            .to_string()
            .contains("larger than the limit of 64 MiB")
    );
}

#[test]
fn selectors_match_as_kubectl_matches() {
    let object =
        json!({"metadata": {"labels": {"app": "web", "n": "5", "empty": "", "a.io/in": "x"}}});
    let matches = |text| Selector::parse(text).unwrap().matches(&object);
    for text in [
        "",
        "app",
        "!db",
        " app = web , n>4,n<6",
        "app==web",
        "db!=x",
        "empty=",
        "empty in ()",
        "a.io/in in(x,y),db notin (a)",
    ] {
        assert!(matches(text), "{text}");
    }
    for text in [
        "db",
        "!app",
        "app=db",
        "app!=web",
        "db=",
        "n>5",
        "app>1",
        "app in (a, b)",
        "app notin (web)",
    ] {
        assert!(!matches(text), "{text}");
    }
    for text in [
        ",", "a,", "=a", "a b", "a=b=c", "a in b", "a in (b", "!a=b", "a>x", "a>-1", "-a", "A/b",
        "a/b/c", "a=é",
    ] {
        assert!(Selector::parse(text).is_err(), "{text}");
    }
}

#[test]
fn a_label_selector_means_what_its_text_form_means() {
    let expression =
        |operator, values: &[&str]| json!({"key": "b", "operator": operator, "values": values});
    let expressions = [
        ("In", &["1", "2"][..]),
        ("NotIn", &["3"]),
        ("Exists", &[]),
        ("DoesNotExist", &[]),
    ];
    let selector = json!({"matchLabels": {"a": "x"}, "matchExpressions": expressions.map(|(op, of)| expression(op, of))});
    assert_eq!(
        Selector::from_label_selector(&selector).unwrap(),
        Selector::parse("a=x,b in (1,2),b!=3,b,!b").unwrap()
    );
    assert!(
        Selector::from_label_selector(&json!({"matchExpressions": [expression("in", &[])]}))
            .is_err()
    );
}

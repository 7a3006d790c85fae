use super::*;

const AWKWARD: &str = include_str!("../../../testdata/manifests/awkward.txt");
const JSON: &str = r#"{"kind":"List","items":[{"kind":"A","apiVersion":"v1","a":"\"${A}"}]} {}"#;

/// A text of the corpus, with a few bytes replaced here and there.
fn mutated() -> impl Strategy<Value = String> {
    let cases: Vec<String> = AWKWARD
        .split("====\n")
        .map(|case| format!("{HEAD}{case}"))
        .collect();
    let original = prop_oneof![9 => prop::sample::select(cases), 1 => Just(JSON.to_owned())];
    let edit = (any::<prop::sample::Index>(), 0..4_usize, awkward_text());
    (original, prop::collection::vec(edit, 1..4)).prop_map(|(mut text, edits)| {
        for (place, length, replacement) in edits {
            let start = text.floor_char_boundary(place.index(text.len() + 1));
            let end = text.floor_char_boundary(start + length);
            text.replace_range(start..end, &replacement);
        }
        text
    })
}

proptest! {
    #![proptest_config(seeded(5000))]

    #[test]
    fn mutated_input_is_read_or_refused_with_its_line(text in mutated()) {
        let variables = variables(&[("A", "é\n"), ("NAME", "")]);
        if let Err(error) = Reader::new(Some(&variables)).read(&text, "f.yaml") {
            prop_assert!(&*error.origin.source == "f.yaml" && error.origin.line > 0, "{}", error);
            prop_assert!(!error.problem.message.contains("the limit"), "{}", error);
        }
    }
}

#[test]
fn an_error_has_its_line_and_its_hint_as_fields() {
    let error = parse_objects(&format!("{HEAD}a:\n\tb: 1"), "f.yaml").unwrap_err();
    assert_eq!(error.origin.line, 5);
    assert_eq!(error.problem.hints, ["indent with spaces, not tabs"]);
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

use super::*;

fn lines(text: &str) -> Vec<usize> {
    parse_objects(text, "f.yaml")
        .unwrap()
        .iter()
        .map(|object| object.origin.line)
        .collect()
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
fn a_single_value_is_null_when_absent_and_refused_when_there_are_two() {
    assert_eq!(parse_value("# nothing\n", "f").unwrap(), Value::Null);
    assert!(
        parse_value("a: 1\n---\nb: 2\n", "f")
            .unwrap_err()
            .to_string()
            .starts_with("f:3: a second document")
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
fn settings_keep_the_spelling_of_what_may_be_text() {
    let text = "{a: 0x1F, b: 1.10, c: True, d: 7, variables: {<<: {e: +1}, f: True, g: 0123}}";
    let variables = json!({"e": "+1", "f": "True", "g": "0123"});
    assert_eq!(
        parse_steps(text, "f").unwrap(),
        json!({"a": "0x1F", "b": 1.1, "c": true, "d": 7, "variables": variables})
    );
    assert_eq!(parse_settings(text, "f").unwrap()["b"], "1.10");
}

use super::*;
use crate::yaml::limits::{FILE_BYTES, NESTING, OBJECTS};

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

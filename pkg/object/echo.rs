//! Cuts the objects that the server echoes in its errors. They are long, and may hold any value.

/// From apimachinery's `field.Error`, and from structured-merge-diff's type errors.
const LEADS: [(&str, &str); 3] = [
    ("Invalid value: ", "Invalid value"),
    ("Duplicate value: ", "Duplicate value"),
    ("got &value.valueUnstructured", "got another type"),
];
/// Pod validation follows this with a diff of the two specs.
const POD_UPDATE: &str = "pod updates may not change fields other than";

pub fn cut(message: &str) -> String {
    let mut rest = match message
        .find(POD_UPDATE)
        .and_then(|start| Some(start + message[start..].find('\n')?))
    {
        Some(line_end) => &message[..line_end],
        None => message,
    };
    let mut kept = String::new();
    while let Some((start, lead, short)) = LEADS
        .iter()
        .filter_map(|(lead, short)| Some((rest.find(lead)?, lead, short)))
        .min()
    {
        let value = &rest[start + lead.len()..];
        let length = composite_length(value);
        kept.push_str(&rest[..start]);
        kept.push_str(if length.is_some() { short } else { lead });
        rest = &value[length.unwrap_or(0)..];
    }
    kept + rest
}

/// The length of the map, list or struct that `text` starts with: as JSON, in Go's syntax, or either in quotes.
fn composite_length(text: &str) -> Option<usize> {
    if text.starts_with("\"{") || text.starts_with("\"map[") {
        return Some(quoted_length(text));
    }
    let is_in_type = |c: char| c.is_ascii_alphanumeric() || "&*._".contains(c);
    if !text.trim_start_matches(is_in_type).starts_with(['{', '[']) {
        return None;
    }
    let (mut depth, mut at) = (0_usize, 0);
    while let Some(c) = text[at..].chars().next() {
        match c {
            '{' | '[' | '(' => depth += 1,
            '}' | ']' | ')' if depth > 0 => depth -= 1,
            // A type such as `map[string]interface {}` goes on after its brackets.
            ' ' if depth == 0 && text[at..].starts_with(" {}") => {}
            _ if depth == 0 && !is_in_type(c) => break,
            _ => {}
        }
        at += if c == '"' {
            quoted_length(&text[at..])
        } else {
            c.len_utf8()
        };
    }
    Some(at)
}

/// Up to and with the closing quote, or all of `text` if there is none.
fn quoted_length(text: &str) -> usize {
    let mut is_escaped = true;
    let closes = |c: char| {
        let closes = c == '"' && !is_escaped;
        is_escaped = c == '\\' && !is_escaped;
        closes
    };
    text.find(closes).map_or(text.len(), |end| end + 1)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::{jumble, seeded};

    #[test]
    fn a_composite_is_cut_and_a_scalar_stays() {
        for value in [
            r#"{"a":[{"b":"}\""}]}"#,
            r#"core.PodTemplateSpec{Name:"}", Time:time.Date(1), P:(*v1.X)(nil)}"#,
            r#"[]core.EnvVar{core.EnvVar{Value:"x"}}"#,
            r#"map[string]interface {}{"a":"x"}"#,
            r#""{\"a\":\"x\"}""#,
        ] {
            assert_eq!(
                cut(&format!("[a: Invalid value: {value}: immutable]")),
                "[a: Invalid value: immutable]"
            );
        }
        for text in [
            r#"a: Invalid value: "x{y}": bad"#,
            "a: Invalid value: -1: bad",
            "a: Invalid value: null: bad",
        ] {
            assert_eq!(cut(text), text);
        }
    }

    const PIECES: [&str; 13] = [
        "Invalid value: ",
        "{",
        "}",
        "[",
        "]",
        "\"",
        "\\",
        "é",
        "map",
        " {}",
        ": ",
        "\n",
        POD_UPDATE,
    ];

    proptest! {
        #![proptest_config(seeded(2000))]

        #[test]
        fn any_text_is_cut_without_a_panic_and_never_grows(text in jumble(&PIECES, 0..=12)) {
            prop_assert!(cut(&text).len() <= text.len());
        }
    }
}

//! Values to text.

use serde_json::{Map, Value};

use super::encoding::BAD_BYTE;
use super::scalar::Scalar;
use crate::object::{write_json, write_quoted};

/// YAML readers look no further than 1024 characters for a key's colon.
const LONGEST_SIMPLE_KEY: usize = 1000;

/// One document that kubectl reads back to the same value. Keys are sorted; it ends in a newline.
pub fn to_yaml(value: &Value) -> String {
    let mut out = String::new();
    write_yaml(value, 0, &mut out);
    out
}

fn sorted(map: &Map<String, Value>) -> Vec<(&String, &Value)> {
    let mut entries: Vec<_> = map.iter().collect();
    entries.sort_by_key(|(key, _)| *key);
    entries
}

/// Writes from the cursor to the end of a line. Further lines are indented by `indent`.
fn write_yaml(value: &Value, indent: usize, out: &mut String) {
    let pad = |width, out: &mut String| out.extend(std::iter::repeat_n(' ', width));
    match value {
        Value::Array(items) if !items.is_empty() => {
            for (index, item) in items.iter().enumerate() {
                pad(if index == 0 { 0 } else { indent }, out);
                out.push_str("- ");
                write_yaml(item, indent + 2, out);
            }
        }
        Value::Object(map) if !map.is_empty() => {
            for (index, (key, item)) in sorted(map).into_iter().enumerate() {
                pad(if index == 0 { 0 } else { indent }, out);
                let start = out.len();
                write_inline(key, out);
                if out.len() - start > LONGEST_SIMPLE_KEY {
                    out.insert_str(start, "? ");
                    out.push('\n');
                    pad(indent, out);
                }
                let (inner, own_line) = match item {
                    Value::Array(items) => (indent, !items.is_empty()),
                    Value::Object(map) => (indent + 2, !map.is_empty()),
                    _ => (indent + 2, false),
                };
                out.push_str(if own_line { ":\n" } else { ": " });
                pad(if own_line { inner } else { 0 }, out);
                write_yaml(item, inner, out);
            }
        }
        Value::String(text) if suits_block(text) => {
            out.push_str(if text.ends_with('\n') { "|\n" } else { "|-\n" });
            for line in text.lines() {
                pad(if line.is_empty() { 0 } else { indent.max(2) }, out);
                out.push_str(line);
                out.push('\n');
            }
        }
        Value::String(text) => {
            write_inline(text, out);
            out.push('\n');
        }
        _ => {
            write_json(value, out);
            out.push('\n');
        }
    }
}

fn write_inline(text: &str, out: &mut String) {
    if suits_plain(text) {
        out.push_str(text)
    } else {
        write_quoted(text, is_unprintable, out)
    }
}

/// What YAML forbids, or takes for a line break.
fn is_unprintable(character: char) -> bool {
    character.is_control()
        || matches!(
            character,
            '\u{2028}' | '\u{2029}' | '\u{FEFF}' | BAD_BYTE | '\u{FFFE}' | '\u{FFFF}'
        )
}

fn suits_block(text: &str) -> bool {
    text.contains('\n')
        && !text.starts_with([' ', '\t', '\n'])
        && !text.ends_with("\n\n")
        && !text.split('\n').any(|line| line.ends_with([' ', '\t']))
        && !text
            .contains(|character| is_unprintable(character) && !matches!(character, '\n' | '\t'))
}

fn suits_plain(text: &str) -> bool {
    let start = text
        .strip_prefix("--")
        .or_else(|| text.strip_prefix('-'))
        .unwrap_or(text);
    // kubectl reads `1:30`, `2024-01-01` and `12e345` as text, but other tools do not.
    let numeric_elsewhere = start.starts_with(|c: char| c.is_ascii_digit())
        && text
            .chars()
            .all(|c| c.is_ascii_hexdigit() || "_:.+- TZtxo".contains(c));
    start.starts_with(|c: char| c.is_alphanumeric() || matches!(c, '/' | '_' | '$' | '('))
        && !numeric_elsewhere
        && !text.ends_with([' ', ':'])
        && !text.contains(": ")
        && !text.contains(" #")
        && !text.contains(is_unprintable)
        && Scalar::other_than_text(text).is_none()
}

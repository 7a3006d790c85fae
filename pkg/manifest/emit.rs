//! Values to text.

use serde_json::{Map, Number, Value};

use super::encoding::BAD_BYTE;
use super::scalar::Scalar;

/// YAML readers look no further than 1024 characters for a key's colon.
const LONGEST_SIMPLE_KEY: usize = 1000;

/// Compact JSON as Go writes it, and so as kubectl writes the last-applied annotation, less its final newline.
pub fn to_go_json(value: &Value) -> String {
    let mut out = String::new();
    write_json(value, &mut out);
    out
}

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

fn write_json(value: &Value, out: &mut String) {
    let write_string =
        |text, out: &mut _| write_quoted(text, |c| matches!(c, '<' | '>' | '&' | '\u{2028}' | '\u{2029}'), out);
    match value {
        Value::Null | Value::Bool(_) => out.push_str(&value.to_string()),
        Value::Number(number) => out.push_str(&go_number(number)),
        Value::String(text) => write_string(text, out),
        Value::Array(items) => {
            out.push('[');
            for (index, item) in items.iter().enumerate() {
                out.push_str(if index == 0 { "" } else { "," });
                write_json(item, out);
            }
            out.push(']');
        }
        Value::Object(map) => {
            out.push('{');
            for (index, (key, item)) in sorted(map).into_iter().enumerate() {
                out.push_str(if index == 0 { "" } else { "," });
                write_string(key, out);
                out.push(':');
                write_json(item, out);
            }
            out.push('}');
        }
    }
}

fn go_number(number: &Number) -> String {
    match number.as_f64().filter(|_| !number.is_i64()) {
        None => number.to_string(),
        Some(float) if float.abs() >= 1e21 => format!("{float:e}").replace('e', "e+"),
        Some(float) if float != 0.0 && float.abs() < 1e-6 => format!("{float:e}"),
        Some(float) => float.to_string(),
    }
}

/// Double quotes, with the escapes that JSON and YAML share.
fn write_quoted(text: &str, also_escape: impl Fn(char) -> bool, out: &mut String) {
    out.push('"');
    for character in text.chars() {
        match character {
            '"' => out.push_str("\\\""),
            '\\' => out.push_str("\\\\"),
            '\n' => out.push_str("\\n"),
            '\r' => out.push_str("\\r"),
            '\t' => out.push_str("\\t"),
            '\u{8}' => out.push_str("\\b"),
            '\u{c}' => out.push_str("\\f"),
            _ if character < ' ' || also_escape(character) => out.push_str(&format!("\\u{:04x}", u32::from(character))),
            _ => out.push(character),
        }
    }
    out.push('"');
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
    if suits_plain(text) { out.push_str(text) } else { write_quoted(text, is_unprintable, out) }
}

/// What YAML forbids, or takes for a line break.
fn is_unprintable(character: char) -> bool {
    character.is_control()
        || matches!(character, '\u{2028}' | '\u{2029}' | '\u{FEFF}' | BAD_BYTE | '\u{FFFE}' | '\u{FFFF}')
}

fn suits_block(text: &str) -> bool {
    text.contains('\n')
        && !text.starts_with([' ', '\t', '\n'])
        && !text.ends_with("\n\n")
        && !text.split('\n').any(|line| line.ends_with([' ', '\t']))
        && !text.contains(|character| is_unprintable(character) && !matches!(character, '\n' | '\t'))
}

fn suits_plain(text: &str) -> bool {
    let start = text.strip_prefix("--").or_else(|| text.strip_prefix('-')).unwrap_or(text);
    // kubectl reads `1:30`, `2024-01-01` and `12e345` as text, but other tools do not.
    let numeric_elsewhere = start.starts_with(|c: char| c.is_ascii_digit())
        && text.chars().all(|c| c.is_ascii_hexdigit() || "_:.+- TZtxo".contains(c));
    start.starts_with(|c: char| c.is_alphanumeric() || matches!(c, '/' | '_' | '$' | '('))
        && !numeric_elsewhere
        && !text.ends_with([' ', ':'])
        && !text.contains(": ")
        && !text.contains(" #")
        && !text.contains(is_unprintable)
        && Scalar::other_than_text(text).is_none()
}

//! JSON as Go writes it.

use serde_json::{Number, Value};

/// Compact JSON as Go writes it, and so as kubectl writes the last-applied annotation, less its final newline.
pub fn to_go_json(value: &Value) -> String {
    let mut out = String::new();
    write_json(value, &mut out);
    out
}

pub fn write_json(value: &Value, out: &mut String) {
    let write_string = |text, out: &mut _| {
        write_quoted(
            text,
            |c| matches!(c, '<' | '>' | '&' | '\u{2028}' | '\u{2029}'),
            out,
        )
    };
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
            for (index, (key, item)) in map.iter().enumerate() {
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
pub fn write_quoted(text: &str, also_escape: impl Fn(char) -> bool, out: &mut String) {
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
            _ if character < ' ' || also_escape(character) => {
                out.push_str(&format!("\\u{:04x}", u32::from(character)))
            }
            _ => out.push(character),
        }
    }
    out.push('"');
}

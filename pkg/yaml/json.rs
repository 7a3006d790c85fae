//! One JSON document to a value. YAML would do, but for streams, long keys and a few escapes.

use anyhow::{Result, anyhow};
use serde::de::IgnoredAny;
use serde_json::{Deserializer, Value};

use super::error::LineError;
use super::limits::{Budget, LIST_COST, MAP_COST, VALUE_COST, check_nesting};
use super::parsed::ParsedDocument;
use super::scalar::from_float;

/// The JSON value that `text` starts with. `text` starts at `first_line` of its file.
pub fn first_value(text: &str, first_line: usize) -> Result<&str, LineError> {
    let mut stream = Deserializer::from_str(text).into_iter::<IgnoredAny>();
    stream
        .next()
        .transpose()
        .map_err(|error| explain(&error, first_line))?;
    Ok(text.get(..stream.byte_offset()).unwrap_or(text))
}

pub fn parse(text: &str, line: usize, budget: &mut Budget) -> Result<ParsedDocument, LineError> {
    let item_lines = survey(text, line, budget)?;
    let mut value = serde_json::from_str(text).map_err(|error| explain(&error, line))?;
    normalize_numbers(&mut value);
    Ok(ParsedDocument {
        value,
        line,
        item_lines,
    })
}

fn explain(error: &serde_json::Error, first_line: usize) -> LineError {
    let message = error.to_string();
    let reason = message.split(" at line ").next().unwrap_or_default();
    LineError {
        line: first_line + error.line().saturating_sub(1),
        cause: anyhow!("invalid JSON: {reason}"),
    }
}

/// Checks the limits before anything is built, and finds the line of each of the top-level `items`.
fn survey(text: &str, mut line: usize, budget: &mut Budget) -> Result<Vec<usize>, LineError> {
    let (mut depth, mut item_lines) = (0usize, Vec::new());
    let (mut in_string, mut escaped, mut in_items) = (false, false, false);
    budget
        .allocate(text.len())
        .map_err(|cause| LineError { line, cause })?;
    for (offset, byte) in text.bytes().enumerate() {
        let mut cost = 0;
        match byte {
            _ if escaped => escaped = false,
            b'\\' => escaped = true,
            b'"' => {
                if !in_string && depth == 1 {
                    in_items = text
                        .get(offset..)
                        .is_some_and(|rest| rest.starts_with("\"items\""));
                }
                in_string = !in_string;
            }
            _ if in_string => {}
            b'\n' => line += 1,
            b',' | b':' => cost = VALUE_COST,
            b'{' | b'[' => {
                if in_items && depth == 2 {
                    item_lines.push(line);
                }
                depth += 1;
                cost = if byte == b'{' { MAP_COST } else { LIST_COST };
            }
            b'}' | b']' => depth = depth.saturating_sub(1),
            _ => {}
        }
        if cost > 0 {
            check_nesting(depth)
                .and_then(|()| budget.allocate(cost))
                .map_err(|cause| LineError { line, cause })?;
        }
    }
    Ok(item_lines)
}

/// kubectl holds a number as an `i64` or else an `f64`.
fn normalize_numbers(value: &mut Value) {
    match value {
        Value::Number(number) if !number.is_i64() => {
            *value = number.as_f64().map_or(Value::Null, from_float)
        }
        Value::Array(items) => items.iter_mut().for_each(normalize_numbers),
        Value::Object(map) => map.values_mut().for_each(normalize_numbers),
        _ => {}
    }
}

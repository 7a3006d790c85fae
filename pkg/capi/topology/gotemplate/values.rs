//! Values as Go's templates hold and print them.

use std::sync::Arc;

use gotmpl::Value as GoValue;
use serde_json::Value;

/// Go's `%v`. The library prints a million as `1000000`, where Go prints `1e+06`.
pub fn print(value: &GoValue) -> String {
    match value {
        GoValue::Float(number)
            if number.is_finite() && *number != 0.0 && !(1e-4..1e6).contains(&number.abs()) =>
        {
            let scientific = format!("{number:e}");
            let (digits, exponent) = scientific.split_once('e').unwrap_or_default();
            format!(
                "{digits}e{:+03}",
                exponent.parse::<i32>().unwrap_or_default()
            )
        }
        GoValue::List(items) => format!(
            "[{}]",
            items.iter().map(print).collect::<Vec<_>>().join(" ")
        ),
        // What `semver` returns prints as a version.
        GoValue::Map(map)
            if map.contains_key("Prerelease")
                && let Some(version) = map.get("String") =>
        {
            print(version)
        }
        GoValue::Map(map) => {
            let entries: Vec<_> = map
                .iter()
                .map(|(key, value)| format!("{key}:{}", print(value)))
                .collect();
            format!("map[{}]", entries.join(" "))
        }
        other => other.to_string(),
    }
}

/// Variables reach the controller's templates through JSON, so every number is a float.
pub fn to_go(value: &Value) -> GoValue {
    match value {
        Value::Null => GoValue::Nil,
        Value::Bool(flag) => GoValue::Bool(*flag),
        Value::Number(number) => GoValue::Float(number.as_f64().unwrap_or_default()),
        Value::String(text) => text.as_str().into(),
        Value::Array(items) => GoValue::List(items.iter().map(to_go).collect()),
        Value::Object(map) => GoValue::Map(Arc::new(
            map.iter()
                .map(|(key, value)| (key.as_str().into(), to_go(value)))
                .collect(),
        )),
    }
}

pub fn to_json(value: &GoValue) -> Value {
    match value {
        GoValue::Bool(flag) => (*flag).into(),
        GoValue::Int(number) => (*number).into(),
        GoValue::Uint(number) => (*number).into(),
        GoValue::Float(number) if number.fract() == 0.0 && number.abs() < 9e18 => {
            (*number as i64).into()
        }
        GoValue::Float(number) => (*number).into(),
        GoValue::String(text) => text.as_ref().into(),
        GoValue::List(items) => items.iter().map(to_json).collect(),
        GoValue::Map(map) => map
            .iter()
            .map(|(key, value)| (key.to_string(), to_json(value)))
            .collect(),
        _ => Value::Null,
    }
}

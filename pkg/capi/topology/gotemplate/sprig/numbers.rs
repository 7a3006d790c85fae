//! Conversions and arithmetic.

use anyhow::{Context, Result, ensure};
use gotmpl::Value;

use super::Function;
use super::arguments::{count, list_of, texts, values};
use crate::capi::topology::gotemplate::within_limit;

pub const FUNCTIONS: &[(&str, Function)] = &[
    ("int", |a| {
        values(a).and_then(|[value]| integer(value)).map(Value::Int)
    }),
    ("int64", |a| {
        values(a).and_then(|[value]| integer(value)).map(Value::Int)
    }),
    ("atoi", |a| {
        texts(a).map(|[text]| Value::Int(text.parse().unwrap_or_default()))
    }),
    ("float64", |a| {
        values(a).map(|[value]| Value::Float(float(value)))
    }),
    ("floor", |a| {
        values(a).map(|[value]| Value::Float(float(value).floor()))
    }),
    ("ceil", |a| {
        values(a).map(|[value]| Value::Float(float(value).ceil()))
    }),
    ("add", |a| fold(a, i64::checked_add)),
    ("add1", |a| {
        values(a).and_then(|[value]| fold(&[value.clone(), Value::Int(1)], i64::checked_add))
    }),
    ("sub", |a| fold(values::<2>(a)?, i64::checked_sub)),
    ("mul", |a| fold(a, i64::checked_mul)),
    ("div", |a| fold(values::<2>(a)?, i64::checked_div)),
    ("mod", |a| fold(values::<2>(a)?, i64::checked_rem)),
    ("max", |a| fold(a, |left, right| Some(left.max(right)))),
    ("min", |a| fold(a, |left, right| Some(left.min(right)))),
    ("until", until),
];

fn float(value: &Value) -> f64 {
    match value {
        Value::Bool(flag) => f64::from(*flag),
        Value::String(text) => text.parse().unwrap_or_default(),
        other => other.as_float().unwrap_or_default(),
    }
}

pub fn integer(value: &Value) -> Result<i64> {
    match value {
        Value::Int(number) => Ok(*number),
        Value::String(text) => {
            let whole = text
                .split_once('.')
                .filter(|(_, rest)| rest.bytes().all(|digit| digit == b'0'));
            let whole = whole.map_or(&**text, |(whole, _)| whole);
            let digits = whole.trim_start_matches(['-', '+']);
            ensure!(
                digits.len() < 2 || !digits.starts_with('0'),
                "a number with a leading zero is not supported"
            );
            Ok(whole.parse().unwrap_or_default())
        }
        other => Ok(float(other) as i64),
    }
}

fn fold(arguments: &[Value], operation: fn(i64, i64) -> Option<i64>) -> Result<Value> {
    let (first, rest) = arguments.split_first().context("no argument")?;
    let step =
        |total, next| operation(total, integer(next)?).context("overflow, or division by zero");
    rest.iter().try_fold(integer(first)?, step).map(Value::Int)
}

fn until(arguments: &[Value]) -> Result<Value> {
    let end = values(arguments).and_then(|[end]| count(end))?;
    within_limit(end.unsigned_abs() as usize)?;
    Ok(list_of(
        (0..end.abs()).map(|step| Value::Int(step * end.signum())),
    ))
}

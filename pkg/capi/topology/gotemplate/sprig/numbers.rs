//! Conversions and arithmetic.

use anyhow::{Context, Result};

use super::Function;
use super::arguments::{Value, count, list_of, print, texts, values};
use crate::capi::topology::gotemplate::size::within_limit;

pub const FUNCTIONS: &[(&str, Function)] = &[
    ("int", |a| {
        values(a).map(|[value]| Value::Int(integer(value)))
    }),
    ("int64", |a| {
        values(a).map(|[value]| Value::Int64(integer(value)))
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
    ("toDecimal", |a| {
        values(a)
            .map(|[octal]| Value::Int64(i64::from_str_radix(&print(octal), 8).unwrap_or_default()))
    }),
    ("add", |a| {
        fold(&[&[Value::Int(0)], a].concat(), i64::checked_add)
    }),
    ("add1", |a| {
        values(a).and_then(|[value]| fold(&[value.clone(), Value::Int(1)], i64::checked_add))
    }),
    ("sub", |a| fold(values::<2>(a)?, i64::checked_sub)),
    ("mul", |a| fold(a, i64::checked_mul)),
    ("div", |a| fold(values::<2>(a)?, i64::checked_div)),
    ("mod", |a| fold(values::<2>(a)?, i64::checked_rem)),
    ("max", |a| fold(a, |left, right| Some(left.max(right)))),
    ("min", |a| fold(a, |left, right| Some(left.min(right)))),
    ("until", |a| {
        let end = values(a).and_then(|[end]| count(end))?;
        Ok(list_of(steps(0, end, end.signum())?.map(Value::Int)))
    }),
    ("untilStep", |a| {
        let [start, end, step] = values(a)?;
        Ok(list_of(
            steps(count(start)?, count(end)?, count(step)?)?.map(Value::Int),
        ))
    }),
    ("seq", sequence),
];

pub fn float(value: &Value) -> f64 {
    match value {
        Value::Bool(flag) => f64::from(*flag),
        Value::String(text) => text.parse().unwrap_or_default(),
        Value::Float(number) => *number,
        other => other.as_integer().unwrap_or_default() as f64,
    }
}

pub fn integer(value: &Value) -> i64 {
    match value {
        Value::Int(number) | Value::Int64(number) => *number,
        Value::String(text) => parse_integer(text).unwrap_or_default(),
        other => float(other) as i64,
    }
}

/// As Go writes one, so `010` is eight. A fraction is dropped.
fn parse_integer(text: &str) -> Option<i64> {
    let whole = match text.split_once('.') {
        Some((whole, fraction)) if fraction.bytes().all(|digit| digit.is_ascii_digit()) => whole,
        _ => text,
    };
    if whole.starts_with('_') || whole.ends_with('_') || whole.contains("__") {
        return None;
    }
    let digits = whole
        .strip_prefix(['-', '+'])
        .unwrap_or(whole)
        .to_lowercase();
    let (radix, digits) = match digits.split_at_checked(2) {
        Some(("0x", digits)) => (16, digits),
        Some(("0o", digits)) => (8, digits),
        Some(("0b", digits)) => (2, digits),
        _ if digits.starts_with('0') => (8, digits.as_str()),
        _ => (10, digits.as_str()),
    };
    let sign = if whole.starts_with('-') { "-" } else { "+" };
    i64::from_str_radix(&format!("{sign}{}", digits.replace('_', "")), radix).ok()
}

fn fold(arguments: &[Value], operation: fn(i64, i64) -> Option<i64>) -> Result<Value> {
    let (first, rest) = arguments.split_first().context("no argument")?;
    let step =
        |total, next| operation(total, integer(next)).context("overflow, or division by zero");
    rest.iter().try_fold(integer(first), step).map(Value::Int64)
}

/// Up to `end` but without it. There are none if `step` leads away from it.
fn steps(start: i64, end: i64, step: i64) -> Result<impl Iterator<Item = i64>> {
    let mut number = 0;
    if step != 0 && end.cmp(&start) == step.cmp(&0) {
        number = start.abs_diff(end).div_ceil(step.unsigned_abs());
    }
    within_limit(number.try_into().unwrap_or(usize::MAX))?;
    Ok((0..number as i64).map(move |index| start.wrapping_add(index.wrapping_mul(step))))
}

/// As the shell's `seq`, but it also counts down unasked.
fn sequence(arguments: &[Value]) -> Result<Value> {
    let numbers: Vec<_> = arguments.iter().map(count).collect::<Result<_>>()?;
    let (start, step, end) = match numbers[..] {
        [end] => (1, None, end),
        [start, end] => (start, None, end),
        [start, step, end] => (start, Some(step), end),
        _ => return Ok("".into()),
    };
    let direction = if end < start { -1 } else { 1 };
    let all = steps(
        start,
        end.saturating_add(direction),
        step.unwrap_or(direction),
    )?;
    let texts: Vec<_> = all.map(|number| number.to_string()).collect();
    Ok(texts.join(" ").into())
}

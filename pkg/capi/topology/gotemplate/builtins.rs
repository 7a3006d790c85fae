//! The functions that Go's templates have without sprig.

use std::cmp::Ordering;

use anyhow::{Context, Result, bail, ensure};

use super::sprig::arguments::{text, values};
use super::sprig::{Function, formatting};
use super::values::Value;

const FUNCTIONS: &[(&str, Function)] = &[
    ("not", |a| {
        values(a).map(|[value]| Value::Bool(!value.is_truthy()))
    }),
    ("eq", |a| is_any(a).map(Value::Bool)),
    ("ne", |a| Ok(Value::Bool(!is_any(values::<2>(a)?)?))),
    ("lt", |a| Ok(Value::Bool(order(a)?.is_lt()))),
    ("le", |a| Ok(Value::Bool(order(a)?.is_le()))),
    ("gt", |a| Ok(Value::Bool(order(a)?.is_gt()))),
    ("ge", |a| Ok(Value::Bool(order(a)?.is_ge()))),
    ("len", length),
    ("index", |a| {
        let (whole, keys) = a.split_first().context("no argument")?;
        keys.iter()
            .try_fold(whole.clone(), |part, key| item(&part, key))
    }),
    ("slice", slice),
    ("call", |_| bail!("no value of a class is a function")),
];

pub fn functions() -> impl Iterator<Item = (&'static str, Function)> {
    FUNCTIONS.iter().chain(formatting::OF_GO).copied()
}

/// Whether the first is equal to any of the others.
fn is_any(arguments: &[Value]) -> Result<bool> {
    let (first, others) = arguments.split_first().context("no argument")?;
    ensure!(!others.is_empty(), "nothing to compare with");
    for other in others {
        let is_equal = match (first, other) {
            (Value::Nil, _) | (_, Value::Nil) | (Value::Bool(_), Value::Bool(_)) => first == other,
            (Value::Version(left), Value::Version(right)) if left.is_pointer => {
                std::rc::Rc::ptr_eq(left, right)
            }
            (Value::Version(left), Value::Version(right)) => left == right,
            _ => compare(first, other)?.is_eq(),
        };
        if is_equal {
            return Ok(true);
        }
    }
    Ok(false)
}

fn order(arguments: &[Value]) -> Result<Ordering> {
    values(arguments).and_then(|[left, right]| compare(left, right))
}

fn compare(left: &Value, right: &Value) -> Result<Ordering> {
    let order = match (left, right) {
        (Value::Float(left), Value::Float(right)) => left.partial_cmp(right),
        (Value::String(left), Value::String(right)) => left.partial_cmp(right),
        _ => (left.as_integer().zip(right.as_integer())).map(|(left, right)| left.cmp(&right)),
    };
    order.with_context(|| format!("cannot compare {} with {}", left.kind(), right.kind()))
}

fn length(arguments: &[Value]) -> Result<Value> {
    let [value] = values(arguments)?;
    let length = value
        .len()
        .with_context(|| format!("a {} has no length", value.kind()))?;
    Ok(Value::Int(length as i64))
}

fn position(value: &Value) -> Result<usize> {
    let number = value
        .as_integer()
        .with_context(|| format!("expected an int, got {}", value.kind()))?;
    number.try_into().context("out of range")
}

fn item(whole: &Value, key: &Value) -> Result<Value> {
    let found = match whole {
        Value::Map(map) => Some(map.borrow().get(text(key)?).cloned().unwrap_or(Value::Nil)),
        Value::List(items) => items.get(position(key)?).cloned(),
        Value::String(text) => {
            let byte = text.as_bytes().get(position(key)?);
            byte.map(|byte| Value::Uint((*byte).into()))
        }
        other => bail!("a {} has no items", other.kind()),
    };
    found.context("out of range")
}

/// Only a naming template has this one, where all that can be cut is text. sprig puts its own in its place.
fn slice(arguments: &[Value]) -> Result<Value> {
    let (whole, bounds) = arguments.split_first().context("no argument")?;
    let whole = text(whole)?;
    let part = match bounds {
        [] => Some(whole),
        [start] => whole.get(position(start)?..),
        [start, end] => whole.get(position(start)?..position(end)?),
        _ => bail!("takes a start and an end"),
    };
    Ok(part.context("out of range")?.into())
}

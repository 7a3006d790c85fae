//! Checking a function's arguments as Go's reflection would.

use anyhow::{Context, Result, bail};

pub use crate::capi::topology::gotemplate::values::{Dict, Value, print};

pub type Function = fn(&[Value]) -> Result<Value>;

pub fn values<const N: usize>(arguments: &[Value]) -> Result<&[Value; N]> {
    arguments
        .try_into()
        .ok()
        .with_context(|| format!("takes {N} arguments, not {}", arguments.len()))
}

pub fn texts<const N: usize>(arguments: &[Value]) -> Result<[&str; N]> {
    let mut texts = [""; N];
    for (slot, value) in texts.iter_mut().zip(values::<N>(arguments)?) {
        *slot = text(value)?;
    }
    Ok(texts)
}

pub fn text(value: &Value) -> Result<&str> {
    value
        .as_str()
        .with_context(|| format!("expected a string, got {}", value.kind()))
}

/// A parameter of type `int`, which neither a variable's float nor the `int64` of arithmetic satisfies.
pub fn count(value: &Value) -> Result<i64> {
    match value {
        Value::Int(number) => Ok(*number),
        other => bail!("expected an int, got {}", other.kind()),
    }
}

pub fn list(value: &Value) -> Result<&[Value]> {
    match value {
        Value::List(items) => Ok(items),
        other => bail!("expected a list, got {}", other.kind()),
    }
}

pub fn list_of(items: impl IntoIterator<Item = impl Into<Value>>) -> Value {
    Value::List(items.into_iter().map(Into::into).collect())
}

pub fn printed(values: &[Value]) -> impl Iterator<Item = String> {
    values
        .iter()
        .filter(|value| **value != Value::Nil)
        .map(print)
}

//! Defaults, conditions and types.

use anyhow::{Context, Result, bail};

use super::Function;
use super::arguments::{Value, text, texts, values};

pub const FUNCTIONS: &[(&str, Function)] = &[
    ("default", |a| {
        a.iter()
            .take(2)
            .rfind(|value| value.is_truthy())
            .or(a.first())
            .cloned()
            .context("no argument")
    }),
    ("empty", |a| {
        values(a).map(|[value]| Value::Bool(!value.is_truthy()))
    }),
    ("coalesce", |a| {
        Ok(a.iter()
            .find(|value| value.is_truthy())
            .cloned()
            .unwrap_or(Value::Nil))
    }),
    ("all", |a| Ok(Value::Bool(a.iter().all(Value::is_truthy)))),
    ("any", |a| Ok(Value::Bool(a.iter().any(Value::is_truthy)))),
    ("ternary", ternary),
    ("fail", |a| {
        texts(a).and_then(|[message]| bail!("{message}"))
    }),
    ("kindIs", |a| {
        values(a).and_then(|[kind, value]| Ok(Value::Bool(text(kind)? == value.kind())))
    }),
    ("kindOf", |a| values(a).map(|[value]| value.kind().into())),
    ("typeOf", |a| {
        values(a).map(|[value]| value.type_name().into())
    }),
    ("typeIs", |a| {
        values(a).and_then(|[name, value]| Ok(Value::Bool(text(name)? == value.type_name())))
    }),
    ("typeIsLike", |a| {
        let [name, value] = values(a)?;
        let (name, own) = (text(name)?, value.type_name());
        Ok(Value::Bool(
            own == name || own.strip_prefix('*') == Some(name),
        ))
    }),
    ("deepEqual", |a| {
        values(a).map(|[left, right]| Value::Bool(left == right))
    }),
];

fn ternary(arguments: &[Value]) -> Result<Value> {
    match values(arguments)? {
        [yes, _, Value::Bool(true)] => Ok(yes.clone()),
        [_, no, Value::Bool(false)] => Ok(no.clone()),
        [_, _, other] => bail!("expected a bool, got {}", other.kind()),
    }
}

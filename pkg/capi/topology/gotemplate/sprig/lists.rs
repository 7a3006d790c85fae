//! Lists.

use anyhow::{Context, Result, ensure};

use super::Function;
use super::arguments::{Value, count, list, list_of, values};
use super::numbers::integer;

pub const FUNCTIONS: &[(&str, Function)] = &[
    ("list", |a| Ok(a.to_vec().into())),
    ("first", |a| {
        only_list(a).map(|items| items.first().cloned().unwrap_or(Value::Nil))
    }),
    ("last", |a| {
        only_list(a).map(|items| items.last().cloned().unwrap_or(Value::Nil))
    }),
    ("rest", |a| {
        only_list(a).map(|items| list_of(items.iter().skip(1).cloned()))
    }),
    ("initial", |a| {
        only_list(a).map(|items| list_of(items.iter().rev().skip(1).rev().cloned()))
    }),
    ("reverse", |a| {
        only_list(a).map(|items| list_of(items.iter().rev().cloned()))
    }),
    ("compact", |a| {
        only_list(a).map(|items| list_of(items.iter().filter(|item| item.is_truthy()).cloned()))
    }),
    ("slice", slice),
    ("uniq", |a| only_list(a).map(unique)),
    ("append", |a| {
        values(a).and_then(|[items, item]| Ok(list_of(list(items)?.iter().chain([item]).cloned())))
    }),
    ("prepend", |a| {
        values(a)
            .and_then(|[items, item]| Ok(list_of([item].into_iter().chain(list(items)?).cloned())))
    }),
    ("concat", |a| {
        Ok(a.iter()
            .map(list)
            .collect::<Result<Vec<_>>>()?
            .concat()
            .into())
    }),
    ("has", |a| {
        values(a).and_then(|[item, items]| {
            Ok(Value::Bool(
                *items != Value::Nil && list(items)?.contains(item),
            ))
        })
    }),
    ("without", |a| {
        let (items, unwanted) = a.split_first().context("no argument")?;
        Ok(list_of(
            list(items)?
                .iter()
                .filter(|item| !unwanted.contains(item))
                .cloned(),
        ))
    }),
    ("chunk", chunk),
];

fn only_list(arguments: &[Value]) -> Result<&[Value]> {
    values(arguments).and_then(|[items]| list(items))
}

fn chunk(arguments: &[Value]) -> Result<Value> {
    let [size, items] = values(arguments)?;
    let size = count(size)?;
    ensure!(size > 0, "the size must be positive");
    Ok(list_of(
        list(items)?.chunks(size as usize).map(<[_]>::to_vec),
    ))
}

/// Takes the place of Go's own, which would also slice a string.
fn slice(arguments: &[Value]) -> Result<Value> {
    let (items, bounds) = arguments.split_first().context("no argument")?;
    let items = list(items)?;
    let bound = |index: usize, fallback| {
        bounds
            .get(index)
            .map_or(Ok(fallback), |bound| Ok(usize::try_from(integer(bound))?))
    };
    let range: Result<_> = bound(0, 0).and_then(|start| Ok(start..bound(1, items.len())?));
    Ok(if items.is_empty() {
        Value::Nil
    } else {
        items.get(range?).context("out of range")?.to_vec().into()
    })
}

fn unique(items: &[Value]) -> Value {
    let mut seen = std::collections::HashSet::new();
    list_of(
        items
            .iter()
            .filter(|item| seen.insert(format!("{item:?}")))
            .cloned(),
    )
}

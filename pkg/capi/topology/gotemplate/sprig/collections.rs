//! Lists and maps.

use std::sync::Arc;

use anyhow::{Context, Result, bail};
use gotmpl::Value;

use super::Function;
use super::arguments::{Dict, kind_of, list, list_of, text, values};
use super::numbers::integer;
use crate::capi::topology::gotemplate::values::print;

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
    ("dict", |a| {
        Ok(a.chunks(2).filter_map(entry).collect::<Dict>().into())
    }),
    ("get", |a| {
        values(a)
            .and_then(|[map, key]| Ok(dict(map)?.get(text(key)?).cloned().unwrap_or("".into())))
    }),
    ("hasKey", |a| {
        values(a).and_then(|[map, key]| Ok(Value::Bool(dict(map)?.contains_key(text(key)?))))
    }),
    ("keys", |a| {
        Ok(list_of(
            a.iter()
                .map(dict)
                .collect::<Result<Vec<_>>>()?
                .into_iter()
                .flat_map(Dict::keys)
                .cloned(),
        ))
    }),
    ("pick", |a| select(a, true)),
    ("omit", |a| select(a, false)),
    ("dig", dig),
];

fn only_list(arguments: &[Value]) -> Result<&[Value]> {
    values(arguments).and_then(|[items]| list(items))
}

fn dict(value: &Value) -> Result<&Dict> {
    static EMPTY: Dict = Dict::new();
    match value {
        Value::Map(map) => Ok(map),
        Value::Nil => Ok(&EMPTY),
        other => bail!("expected a map, got {}", kind_of(other)),
    }
}

/// Takes the place of Go's own, which would also slice a string.
fn slice(arguments: &[Value]) -> Result<Value> {
    let (items, bounds) = arguments.split_first().context("no argument")?;
    let items = list(items)?;
    let bound = |index: usize, fallback| {
        bounds
            .get(index)
            .map_or(Ok(fallback), |bound| Ok(usize::try_from(integer(bound)?)?))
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

fn entry(pair: &[Value]) -> Option<(Arc<str>, Value)> {
    Some((
        print(pair.first()?).into(),
        pair.get(1).cloned().unwrap_or("".into()),
    ))
}

fn select(arguments: &[Value], wanted: bool) -> Result<Value> {
    let (map, keys) = arguments.split_first().context("no argument")?;
    let mut map = dict(map)?.clone();
    map.retain(|key, _| keys.contains(&key.clone().into()) == wanted);
    Ok(map.into())
}

fn dig(arguments: &[Value]) -> Result<Value> {
    let [keys @ .., fallback, map] = arguments else {
        bail!("takes keys, a default and a map")
    };
    let mut found = map;
    for key in keys {
        match dict(found)?.get(text(key)?) {
            Some(next) => found = next,
            None => return Ok(fallback.clone()),
        }
    }
    Ok(found.clone())
}

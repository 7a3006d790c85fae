//! Maps. `set`, `unset` and the merges change their first argument, and give it back.

use std::rc::Rc;

use anyhow::{Context, Result, bail, ensure};

use super::Function;
use super::arguments::{Dict, Value, list_of, print, text, values};
use crate::capi::topology::gotemplate::values::SharedDict;
use crate::yaml::limits::NESTING;

pub const FUNCTIONS: &[(&str, Function)] = &[
    ("dict", |a| {
        Ok(a.chunks(2).filter_map(entry).collect::<Dict>().into())
    }),
    ("get", |a| {
        let [map, key] = values(a)?;
        Ok(look_up(map, key)?.unwrap_or("".into()))
    }),
    ("hasKey", |a| {
        let [map, key] = values(a)?;
        Ok(Value::Bool(look_up(map, key)?.is_some()))
    }),
    ("keys", keys),
    ("values", |a| {
        let [map] = values(a)?;
        Ok(list_of(dict(map)?.borrow().values().cloned()))
    }),
    ("pluck", pluck),
    ("pick", |a| select(a, true)),
    ("omit", |a| select(a, false)),
    ("dig", dig),
    ("set", |a| {
        let [map, key, value] = values(a)?;
        ensure!(*map != Value::Nil, "the map does not exist");
        dict(map)?
            .borrow_mut()
            .insert(text(key)?.into(), value.clone());
        Ok(map.clone())
    }),
    ("unset", |a| {
        let [map, key] = values(a)?;
        let map = dict(map)?;
        map.borrow_mut().remove(text(key)?);
        Ok(Value::Map(map))
    }),
    ("merge", |a| merge_all(a, false)),
    ("mergeOverwrite", |a| merge_all(a, true)),
    ("deepCopy", |a| {
        let [value] = values(a)?;
        ensure!(*value != Value::Nil, "there is nothing to copy");
        Ok(deep_copy(value))
    }),
];

pub fn dict(value: &Value) -> Result<SharedDict> {
    match value {
        Value::Map(map) => Ok(map.clone()),
        Value::Nil => Ok(SharedDict::default()),
        other => bail!("expected a map, got {}", other.kind()),
    }
}

fn look_up(map: &Value, key: &Value) -> Result<Option<Value>> {
    Ok(dict(map)?.borrow().get(text(key)?).cloned())
}

fn entry(pair: &[Value]) -> Option<(Rc<str>, Value)> {
    Some((
        print(pair.first()?).into(),
        pair.get(1).cloned().unwrap_or("".into()),
    ))
}

fn keys(maps: &[Value]) -> Result<Value> {
    let mut keys = Vec::new();
    for map in maps {
        keys.extend(dict(map)?.borrow().keys().cloned().map(Value::String));
    }
    Ok(keys.into())
}

fn pluck(arguments: &[Value]) -> Result<Value> {
    let (key, maps) = arguments.split_first().context("no argument")?;
    text(key)?;
    let mut found = Vec::new();
    for map in maps {
        found.extend(look_up(map, key)?);
    }
    Ok(found.into())
}

fn select(arguments: &[Value], wanted: bool) -> Result<Value> {
    let (map, keys) = arguments.split_first().context("no argument")?;
    let keys: Vec<_> = keys.iter().map(text).collect::<Result<_>>()?;
    let mut map = dict(map)?.borrow().clone();
    map.retain(|key, _| keys.contains(&key.as_ref()) == wanted);
    Ok(map.into())
}

fn dig(arguments: &[Value]) -> Result<Value> {
    let [keys @ .., fallback, map] = arguments else {
        bail!("takes keys, a default and a map")
    };
    ensure!(!keys.is_empty(), "takes a key");
    let mut found = map.clone();
    for key in keys {
        ensure!(found != Value::Nil, "expected a map, got nothing");
        match look_up(&found, key)? {
            Some(next) => found = next,
            None => return Ok(fallback.clone()),
        }
    }
    Ok(found)
}

fn merge_all(arguments: &[Value], overwrites: bool) -> Result<Value> {
    let (target, sources) = arguments.split_first().context("no argument")?;
    let target = dict(target)?;
    for source in sources {
        merge(&target, &dict(source)?, overwrites, 0)?;
    }
    Ok(Value::Map(target))
}

/// Without `overwrites`, only what is empty in `target` gives way, and `false` and `0` are empty.
fn merge(target: &SharedDict, source: &SharedDict, overwrites: bool, depth: usize) -> Result<()> {
    ensure!(depth <= NESTING, "a map holds itself");
    let entries = source.borrow().clone();
    for (key, new) in entries {
        let old = target.borrow().get(&key).cloned().unwrap_or(Value::Nil);
        match (&old, &new) {
            (Value::Map(inner), Value::Map(added)) if old.is_truthy() || new.is_truthy() => {
                merge(inner, added, overwrites, depth + 1)?;
            }
            _ if overwrites || (!old.is_truthy() && new != Value::Nil) => {
                target.borrow_mut().insert(key, new);
            }
            _ => {}
        }
    }
    Ok(())
}

fn deep_copy(value: &Value) -> Value {
    match value {
        Value::List(items) => list_of(items.iter().map(deep_copy)),
        Value::Map(map) => {
            let mut copy = map.borrow().clone();
            copy.values_mut().for_each(|it| *it = deep_copy(it));
            copy.into()
        }
        other => other.clone(),
    }
}

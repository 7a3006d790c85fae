//! Functions on text.

use std::collections::HashSet;

use anyhow::{Context, Result};

use super::Function;
use super::arguments::{Dict, Value, count, list, list_of, print, printed, text, texts, values};
use crate::capi::topology::gotemplate::size::within_limit;

pub const FUNCTIONS: &[(&str, Function)] = &[
    ("upper", |a| {
        texts(a).map(|[text]| text.to_uppercase().into())
    }),
    ("lower", |a| {
        texts(a).map(|[text]| text.to_lowercase().into())
    }),
    ("title", |a| texts(a).map(|[text]| title(text).into())),
    ("trim", |a| texts(a).map(|[text]| text.trim().into())),
    ("trimAll", |a| {
        let [cut, text] = texts(a)?;
        let cut: HashSet<char> = cut.chars().collect();
        Ok(text.trim_matches(|c| cut.contains(&c)).into())
    }),
    ("trimPrefix", |a| {
        texts(a).map(|[prefix, text]| text.strip_prefix(prefix).unwrap_or(text).into())
    }),
    ("trimSuffix", |a| {
        texts(a).map(|[suffix, text]| text.strip_suffix(suffix).unwrap_or(text).into())
    }),
    ("nospace", |a| {
        texts(a).map(|[text]| text.replace(char::is_whitespace, "").into())
    }),
    ("contains", |a| {
        texts(a).map(|[part, text]| Value::Bool(text.contains(part)))
    }),
    ("hasPrefix", |a| {
        texts(a).map(|[prefix, text]| Value::Bool(text.starts_with(prefix)))
    }),
    ("hasSuffix", |a| {
        texts(a).map(|[suffix, text]| Value::Bool(text.ends_with(suffix)))
    }),
    ("replace", replace),
    ("repeat", repeat),
    ("trunc", trunc),
    ("substr", substr),
    ("indent", |a| indent(a).map(Value::from)),
    ("nindent", |a| {
        indent(a).map(|text| format!("\n{text}").into())
    }),
    ("squote", |a| {
        Ok(printed(a)
            .map(|text| format!("'{text}'"))
            .collect::<Vec<_>>()
            .join(" ")
            .into())
    }),
    ("cat", |a| {
        Ok(printed(a).collect::<Vec<_>>().join(" ").into())
    }),
    ("toString", |a| values(a).map(|[value]| print(value).into())),
    ("toStrings", |a| {
        values(a).map(|[list]| list_of(strings(list)))
    }),
    ("join", join),
    ("splitList", |a| {
        texts(a).map(|[separator, text]| list_of(split(separator, text)))
    }),
    ("split", |a| {
        texts(a).map(|[separator, text]| numbered(split(separator, text)))
    }),
    ("splitn", split_at_most),
    ("sortAlpha", |a| {
        values(a).map(|[list]| match list {
            Value::List(_) => list_of(sorted(strings(list))),
            other => list_of([print(other)]),
        })
    }),
];

fn strings(value: &Value) -> Vec<String> {
    printed(list(value).unwrap_or(std::slice::from_ref(value))).collect()
}

fn join(arguments: &[Value]) -> Result<Value> {
    let [glue, list] = values(arguments)?;
    let (glue, parts) = (text(glue)?, strings(list));
    within_limit(glue.len().saturating_mul(parts.len()))?;
    Ok(parts.join(glue).into())
}

fn sorted(mut texts: Vec<String>) -> Vec<String> {
    texts.sort();
    texts
}

fn title(text: &str) -> String {
    let starts_word =
        |before: char| before.is_whitespace() || (before.is_ascii_punctuation() && before != '_');
    let pairs = [' '].into_iter().chain(text.chars()).zip(text.chars());
    pairs
        .map(|(before, c)| {
            if starts_word(before) {
                c.to_uppercase().to_string()
            } else {
                c.to_string()
            }
        })
        .collect()
}

fn replace(arguments: &[Value]) -> Result<Value> {
    let [old, new, text] = texts(arguments)?;
    within_limit(text.matches(old).count().saturating_mul(new.len()))?;
    Ok(text.replace(old, new).into())
}

fn repeated(text: &str, times: &Value) -> Result<String> {
    let times = usize::try_from(count(times)?).context("the count is negative")?;
    within_limit(text.len().saturating_mul(times))?;
    Ok(text.repeat(times))
}

fn repeat(arguments: &[Value]) -> Result<Value> {
    let [times, value] = values(arguments)?;
    Ok(repeated(text(value)?, times)?.into())
}

fn indent(arguments: &[Value]) -> Result<String> {
    let [width, value] = values(arguments)?;
    let margin = repeated(" ", width)?;
    let indented = replace(&["\n".into(), format!("\n{margin}").into(), value.clone()])?;
    Ok(margin + text(&indented)?)
}

fn bytes(text: &str, start: i64, end: i64) -> Result<Value> {
    let range = start.max(0) as usize..(end.max(0) as usize).min(text.len());
    Ok(text
        .get(range)
        .context("the range is reversed or cuts through a character")?
        .into())
}

fn trunc(arguments: &[Value]) -> Result<Value> {
    let [length, value] = values(arguments)?;
    let (length, text) = (count(length)?, text(value)?);
    if length < 0 {
        bytes(text, text.len() as i64 + length, i64::MAX)
    } else {
        bytes(text, 0, length)
    }
}

fn substr(arguments: &[Value]) -> Result<Value> {
    let [start, end, value] = values(arguments)?;
    let end = count(end)?;
    bytes(
        text(value)?,
        count(start)?,
        if end < 0 { i64::MAX } else { end },
    )
}

fn split<'a>(separator: &str, text: &'a str) -> Vec<&'a str> {
    text.split(separator)
        .filter(|part| !separator.is_empty() || !part.is_empty())
        .collect()
}

fn split_at_most(arguments: &[Value]) -> Result<Value> {
    let [separator, most, whole] = values(arguments)?;
    let (separator, whole) = (text(separator)?, text(whole)?);
    let mut parts = split(separator, whole);
    let rest;
    match usize::try_from(count(most)?) {
        Ok(0) => parts.clear(),
        Ok(most) if most < parts.len() => {
            rest = parts.split_off(most - 1).join(separator);
            parts.push(&rest);
        }
        _ => {}
    }
    Ok(numbered(parts))
}

fn numbered(parts: Vec<&str>) -> Value {
    parts
        .into_iter()
        .enumerate()
        .map(|(index, part)| (format!("_{index}").into(), part.into()))
        .collect::<Dict>()
        .into()
}

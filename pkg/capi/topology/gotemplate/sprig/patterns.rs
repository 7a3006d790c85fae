//! Regular expressions.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use regex::{NoExpand, Regex};

use super::Function;
use super::arguments::{Value, count, list_of, text, texts, values};
use super::re2::compile;
use crate::capi::topology::gotemplate::size::within_limit;

/// A replacement searches three times, within a template's ten seconds.
const SEARCH_LIMIT: Duration = Duration::from_secs(3);

pub const FUNCTIONS: &[(&str, Function)] = &[
    ("regexMatch", |a| {
        let [pattern, text] = texts(a)?;
        match compile(pattern) {
            Err(regex::Error::Syntax(_)) => Ok(Value::Bool(false)),
            regex => Ok(Value::Bool(regex?.is_match(text))),
        }
    }),
    ("regexQuoteMeta", |a| {
        texts(a).map(|[text]| quoted(text).into())
    }),
    ("mustRegexMatch", |a| {
        texts(a).and_then(|[pattern, text]| Ok(Value::Bool(compile(pattern)?.is_match(text))))
    }),
    ("regexFind", |a| {
        texts(a).and_then(|[p, text]| Ok(compile(p)?.find(text).map_or("", |m| m.as_str()).into()))
    }),
    ("regexFindAll", |a| {
        at_most(a, |regex, text, n| {
            list_of(regex.find_iter(text).take(n).map(|m| m.as_str()))
        })
    }),
    ("regexSplit", |a| {
        at_most(a, |regex, text, n| list_of(regex.splitn(text, n)))
    }),
    ("regexReplaceAll", |a| {
        replace(a, |regex, text, new| regex.replace_all(text, new).into())
    }),
    ("regexReplaceAllLiteral", |a| {
        replace(a, |regex, text, new| {
            regex.replace_all(text, NoExpand(new)).into()
        })
    }),
];

/// Finding one match after another can take the square of the text's length.
fn regex_for_all(pattern: &str, text: &str) -> Result<Regex> {
    let (regex, started) = (compile(pattern)?, Instant::now());
    for _ in regex.find_iter(text) {
        ensure!(
            started.elapsed() < SEARCH_LIMIT,
            "the search takes longer than {}s",
            SEARCH_LIMIT.as_secs()
        );
    }
    Ok(regex)
}

/// Go escapes fewer signs than the `regex` crate.
fn quoted(text: &str) -> String {
    let mut quoted = String::new();
    for character in text.chars() {
        if r"\.+*?()|[]{}^$".contains(character) {
            quoted.push('\\');
        }
        quoted.push(character);
    }
    quoted
}

fn at_most(arguments: &[Value], search: fn(&Regex, &str, usize) -> Value) -> Result<Value> {
    let [pattern, value, most] = values(arguments)?;
    let value = text(value)?;
    Ok(search(
        &regex_for_all(text(pattern)?, value)?,
        value,
        usize::try_from(count(most)?).unwrap_or(value.len() + 2),
    ))
}

fn replace(arguments: &[Value], replace_all: fn(&Regex, &str, &str) -> String) -> Result<Value> {
    let [pattern, text, new] = texts(arguments)?;
    let (regex, groups) = (regex_for_all(pattern, text)?, new.matches('$').count());
    within_limit(
        regex
            .find_iter(text)
            .map(|found| new.len() + groups * found.len())
            .sum(),
    )?;
    Ok(replace_all(&regex, text, new).into())
}

//! Regular expressions.

use anyhow::Result;
use regex::{NoExpand, Regex};

use super::Function;
use super::arguments::{Value, count, list_of, text, texts, values};
use crate::capi::topology::gotemplate::size::within_limit;

pub const FUNCTIONS: &[(&str, Function)] = &[
    ("regexMatch", |a| {
        let [pattern, text] = texts(a)?;
        Ok(Value::Bool(
            regex(pattern).is_ok_and(|it| it.is_match(text)),
        ))
    }),
    ("regexQuoteMeta", |a| {
        texts(a).map(|[text]| quoted(text).into())
    }),
    ("mustRegexMatch", |a| {
        texts(a).and_then(|[pattern, text]| Ok(Value::Bool(regex(pattern)?.is_match(text))))
    }),
    ("regexFind", |a| {
        texts(a).and_then(|[p, text]| Ok(regex(p)?.find(text).map_or("", |m| m.as_str()).into()))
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

/// Go's `\d`, `\w` and `\s` are ASCII only.
fn regex(pattern: &str) -> Result<Regex> {
    let mut ascii = String::new();
    let mut characters = pattern.chars();
    while let Some(character) = characters.next() {
        match (
            character,
            (character == '\\').then(|| characters.next()).flatten(),
        ) {
            (_, Some('d')) => ascii += "[0-9]",
            (_, Some('D')) => ascii += "[^0-9]",
            (_, Some('w')) => ascii += "[0-9A-Za-z_]",
            (_, Some('W')) => ascii += "[^0-9A-Za-z_]",
            (_, Some('s')) => ascii += r"[\t\n\f\r ]",
            (_, Some('S')) => ascii += r"[^\t\n\f\r ]",
            (_, Some(bracket @ ('<' | '>'))) => ascii.push(bracket),
            (character, escaped) => ascii.extend([character].into_iter().chain(escaped)),
        }
    }
    Ok(Regex::new(&ascii)?)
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
        &regex(text(pattern)?)?,
        value,
        usize::try_from(count(most)?).unwrap_or(value.len() + 2),
    ))
}

fn replace(arguments: &[Value], replace_all: fn(&Regex, &str, &str) -> String) -> Result<Value> {
    let [pattern, text, new] = texts(arguments)?;
    let (regex, groups) = (regex(pattern)?, new.matches('$').count());
    within_limit(
        regex
            .find_iter(text)
            .map(|found| new.len() + groups * found.len())
            .sum(),
    )?;
    Ok(replace_all(&regex, text, new).into())
}

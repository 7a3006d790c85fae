//! What each operator of a reference makes of a value.

use regex::Regex;

use super::grammar::{Occurrence, Operator};

/// Bounds what nested replacements can grow a text to.
pub const LONGEST_RESULT: usize = 64 << 20;
pub const TOO_LONG: &str = "the result is larger than 64 MiB";

pub fn apply(
    operator: Operator,
    value: &str,
    arguments: &[String],
) -> Result<String, &'static str> {
    Ok(match (operator, arguments) {
        (Operator::Default, _) if value.is_empty() => arguments.concat(),
        (Operator::Length, _) => value.len().to_string(),
        (Operator::Case { upper, all }, _) => change_case(value, upper, all),
        (Operator::Substring, [start, length @ ..]) => substring(value, start, length.first())?,
        (
            Operator::Strip {
                suffix: false,
                longest,
            },
            [pattern],
        ) => strip_prefix(value, pattern, longest).into(),
        // clusterctl mirrors the pattern too, so a `[…]` class works in prefixes only.
        (
            Operator::Strip {
                suffix: true,
                longest,
            },
            [pattern],
        ) => mirrored(strip_prefix(&mirrored(value), &mirrored(pattern), longest)),
        (Operator::Replace(occurrence), [old, new @ ..]) => {
            replace(value, occurrence, old, new.first())?
        }
        _ => value.into(),
    })
}

fn change_case(value: &str, upper: bool, all: bool) -> String {
    let change = |c: char| {
        let changed: Vec<char> = if upper {
            c.to_uppercase().collect()
        } else {
            c.to_lowercase().collect()
        };
        if let [single] = changed[..] {
            single
        } else {
            c
        }
    };
    value
        .chars()
        .enumerate()
        .map(|(index, c)| if all || index == 0 { change(c) } else { c })
        .collect()
}

/// Counts bytes. A bound that is not a number leaves the value whole.
fn substring(value: &str, start: &str, length: Option<&String>) -> Result<String, &'static str> {
    let (Ok(start), Ok(length)) = (
        start.parse::<isize>(),
        length.map(|text| text.parse::<isize>()).transpose(),
    ) else {
        return Ok(value.into());
    };
    let start = usize::try_from(start).unwrap_or_else(|_| value.len().saturating_add_signed(start));
    let length = length
        .map_or(Ok(usize::MAX), usize::try_from)
        .map_err(|_| "the substring's length is negative")?;
    String::from_utf8(value.bytes().skip(start).take(length).collect())
        .map_err(|_| "the substring splits a character")
}

fn replace(
    value: &str,
    occurrence: Occurrence,
    old: &str,
    new: Option<&String>,
) -> Result<String, &'static str> {
    let text = new.map_or("", String::as_str);
    let replaced = match occurrence {
        Occurrence::First => Some(value.replacen(old, text, 1)),
        Occurrence::All
            if value.matches(old).count().saturating_mul(text.len()) > LONGEST_RESULT =>
        {
            return Err(TOO_LONG);
        }
        Occurrence::All => Some(value.replace(old, text)),
        Occurrence::Prefix => new
            .and(value.strip_prefix(old))
            .map(|rest| format!("{text}{rest}")),
        Occurrence::Suffix => new
            .and(value.strip_suffix(old))
            .map(|rest| format!("{rest}{text}")),
    };
    Ok(replaced.unwrap_or_else(|| value.into()))
}

fn mirrored(text: &str) -> String {
    text.chars().rev().collect()
}

/// An empty prefix never counts as a match, and a malformed pattern matches nothing.
fn strip_prefix<'a>(value: &'a str, pattern: &str, longest: bool) -> &'a str {
    let Some(pattern) = glob(pattern) else {
        return value;
    };
    let mut matches = (1..=value.len()).filter_map(|end| value.split_at_checked(end));
    let matching = |(prefix, _): &(&str, &str)| pattern.is_match(prefix);
    if longest {
        matches.rfind(matching)
    } else {
        matches.find(matching)
    }
    .map_or(value, |(_, rest)| rest)
}

fn glob(pattern: &str) -> Option<Regex> {
    let literal = |c: char| format!("\\x{{{:x}}}", u32::from(c));
    let mut regex = String::new();
    let mut in_class = false;
    let mut chars = pattern.chars().peekable();
    while let Some(c) = chars.next() {
        match (c, in_class) {
            ('\\', _) => regex += &literal(chars.next()?),
            ('*', false) => regex += ".*",
            ('?', false) => regex += ".",
            ('[', false) => {
                in_class = true;
                regex.push('[');
                regex.extend(chars.next_if_eq(&'^'));
            }
            (']', true) => {
                in_class = false;
                regex.push(']');
            }
            ('-', true) => regex.push('-'),
            _ => regex += &literal(c),
        }
    }
    Regex::new(&format!("(?s)^{regex}$")).ok()
}

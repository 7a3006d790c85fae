//! Go's regular expressions, respelled for the `regex` crate where the two read a sign differently.

use std::sync::LazyLock;

use regex::{Error, Regex, RegexBuilder};

/// Go's `\d`, `\w` and `\s` are ASCII only.
const CLASSES: [(&str, &str); 6] = [
    (r"\d", "[0-9]"),
    (r"\D", "[^0-9]"),
    (r"\w", "[0-9A-Za-z_]"),
    (r"\W", "[^0-9A-Za-z_]"),
    (r"\s", r"[\t\n\f\r ]"),
    (r"\S", r"[^\t\n\f\r ]"),
];

fn at_start(pattern: &str) -> Regex {
    Regex::new(&format!("^(?s:{pattern})")).expect("a fixed pattern")
}

static SIGN: LazyLock<Regex> =
    LazyLock::new(|| at_start(r"\\[pPx]\{[^}]*\}|\\[pP].|\\x..|\\[0-7]{1,3}|\\.|."));
static COUNT: LazyLock<Regex> =
    LazyLock::new(|| at_start(r"\{(0|[1-9][0-9]*)(,(0|[1-9][0-9]*)?)?\}"));
static NAMED_CLASS: LazyLock<Regex> = LazyLock::new(|| at_start(r"\[:\^?[a-z]+:\]"));

pub fn compile(mut rest: &str) -> Result<Regex, Error> {
    let mut respelled = String::new();
    while let Some(sign) = take(&mut rest, &COUNT).or_else(|| take(&mut rest, &SIGN)) {
        match sign {
            "[" => respelled += &bracketed(&mut rest),
            "{" => respelled += r"\{",
            r"\b" | r"\B" => respelled += &format!("(?-u:{sign})"),
            r"\Q" => {
                let literal;
                (literal, rest) = rest.split_once(r"\E").unwrap_or((rest, ""));
                respelled += &regex::escape(literal);
            }
            sign => respelled += anywhere(sign),
        }
    }
    RegexBuilder::new(&respelled).octal(true).build()
}

fn take<'a>(rest: &mut &'a str, pattern: &Regex) -> Option<&'a str> {
    let taken;
    (taken, *rest) = rest.split_at(pattern.find(rest)?.end());
    Some(taken)
}

/// What holds inside brackets as well as outside.
fn anywhere(sign: &str) -> &str {
    match CLASSES.iter().find(|(name, _)| *name == sign) {
        Some((_, class)) => class,
        None if matches!(sign, r"\<" | r"\>") => &sign[1..],
        None => sign,
    }
}

/// From after `[`. Go has no nested classes, and no `&&`, `--` or `~~`.
fn bracketed(rest: &mut &str) -> String {
    let mut class = String::from("[");
    if let Some(members) = rest.strip_prefix('^') {
        (*rest, class) = (members, "[^".into());
    }
    let (start, mut is_range_end) = (class.len(), false);
    while let Some(sign) = take(rest, &NAMED_CLASS).or_else(|| take(rest, &SIGN)) {
        if sign == "]" && class.len() > start {
            return class + "]";
        }
        let member = match sign.chars().count() {
            1 => regex::escape(sign),
            _ => anywhere(sign).to_owned(),
        };
        let is_many = ["[", r"\p", r"\P"].iter().any(|it| member.starts_with(it));
        class += &member;
        is_range_end =
            !is_range_end && !is_many && rest.starts_with('-') && !rest.starts_with("-]");
        if is_range_end {
            class.push('-');
            *rest = &rest[1..];
        }
    }
    class
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{jumble, samples};

    #[test]
    fn quoted_text_matches_itself_whatever_it_holds() {
        let pieces = [
            "[",
            "]",
            "{",
            "}",
            "1",
            ",",
            "-",
            "&",
            "~",
            "^",
            r"\",
            "é",
            "(",
            "[:alpha:]",
        ];
        for text in samples(jumble(&pieces, 1..=6), 300) {
            let _ = compile(&text);
            assert!(
                compile(&format!(r"^\Q{text}\E$")).unwrap().is_match(&text),
                "{text}"
            );
        }
    }
}

//! Text as words: their case, and shortening and wrapping it.

use anyhow::{Context, Result};

use super::Function;
use super::arguments::{Value, count, text, texts, values};
use crate::capi::topology::gotemplate::size::within_limit;

const ELLIPSIS: &str = "...";
const CUT: &str = "the cut goes through a character";

pub const FUNCTIONS: &[(&str, Function)] = &[
    ("untitle", |a| texts(a).map(|[text]| untitle(text).into())),
    ("swapcase", |a| {
        texts(a).map(|[text]| text.chars().map(swapped).collect::<String>().into())
    }),
    ("initials", |a| {
        let [text] = texts(a)?;
        let initials = text
            .split_whitespace()
            .filter_map(|word| word.chars().next());
        Ok(initials.collect::<String>().into())
    }),
    ("snakecase", |a| {
        texts(a).map(|[text]| joined_by('_', text).into())
    }),
    ("kebabcase", |a| {
        texts(a).map(|[text]| joined_by('-', text).into())
    }),
    ("camelcase", |a| {
        texts(a).map(|[text]| pascal_case(text).into())
    }),
    ("plural", |a| {
        let [one, many, number] = values(a)?;
        let (one, many) = (text(one)?, text(many)?);
        Ok(if count(number)? == 1 { one } else { many }.into())
    }),
    ("abbrev", |a| {
        let [width, whole] = values(a)?;
        abbreviated(text(whole)?, 0, count(width)?).map(Value::from)
    }),
    ("abbrevboth", |a| {
        let [start, width, whole] = values(a)?;
        abbreviated(text(whole)?, count(start)?, count(width)?).map(Value::from)
    }),
    ("wrap", |a| {
        let [width, whole] = values(a)?;
        wrapped(text(whole)?, count(width)?, "\n", false)
    }),
    ("wrapWith", |a| {
        let [width, line_end, whole] = values(a)?;
        wrapped(text(whole)?, count(width)?, text(line_end)?, true)
    }),
];

fn untitle(text: &str) -> String {
    let lowered = |word: &str| {
        let mut characters = word.chars();
        let first = characters.next().into_iter().flat_map(char::to_lowercase);
        first.chain(characters).collect::<String>()
    };
    text.split_inclusive(char::is_whitespace)
        .map(lowered)
        .collect()
}

fn swapped(character: char) -> String {
    if character.is_uppercase() {
        character.to_lowercase().to_string()
    } else {
        character.to_uppercase().to_string()
    }
}

#[derive(Clone, Copy, PartialEq)]
enum WordKind {
    Capitalised,
    Lower,
    Number,
    Connector,
    Punctuation,
    Other,
}

fn kind_of(character: char) -> WordKind {
    match character {
        c if c == '_' || c == '-' || c.is_whitespace() => WordKind::Connector,
        c if c.is_uppercase() => WordKind::Capitalised,
        c if c.is_lowercase() => WordKind::Lower,
        c if c.is_numeric() => WordKind::Number,
        c if c.is_ascii_punctuation() && !"$+<=>^`|~".contains(c) => WordKind::Punctuation,
        _ => WordKind::Other,
    }
}

/// `HTTPServer2x` has `HTTP`, `Server`, `2` and `x`.
fn words(text: &str) -> Vec<(WordKind, String)> {
    use WordKind::{Capitalised, Lower, Punctuation};
    let mut words: Vec<(WordKind, String)> = Vec::new();
    let (mut characters, mut before) = (text.chars().peekable(), None);
    while let Some(character) = characters.next() {
        let (mut kind, after) = (kind_of(character), characters.peek().copied().map(kind_of));
        if before == Some(Punctuation) && matches!(character, '_' | '-') {
            kind = Punctuation;
        }
        let goes_on = match (before, kind) {
            (Some(Capitalised), Capitalised) => after != Some(Lower),
            (Some(Capitalised), Lower) => true,
            _ => before == Some(kind),
        };
        match words.last_mut() {
            Some((_, word)) if goes_on => word.push(character),
            _ => words.push((kind, character.into())),
        }
        before = Some(kind);
    }
    words
}

/// A number goes with the lower-case letters after it, as in `http_2xx`, or else with the word before it.
fn joined_by(connector: char, text: &str) -> String {
    use WordKind::{Connector, Lower, Number, Punctuation};
    let (words, mut joined, mut is_in_number) = (words(text), String::new(), false);
    for (index, (kind, word)) in words.iter().enumerate() {
        let before = index.checked_sub(1).map(|index| words[index].0);
        let is_apart = match (before, kind) {
            (None | Some(Connector | Punctuation), _) | (_, Connector | Punctuation) => false,
            (_, Number | Lower) if is_in_number => false,
            (_, Number) => words.get(index + 1).is_some_and(|(next, _)| *next == Lower),
            _ => true,
        };
        is_in_number = *kind == Number || (is_in_number && *kind == Lower);
        if is_apart {
            joined.push(connector);
        }
        match kind {
            Connector => joined.extend(word.chars().map(|_| connector)),
            _ => joined += &word.to_lowercase(),
        }
    }
    joined
}

/// One connector between two words goes. Others stay.
fn pascal_case(text: &str) -> String {
    let is_connector = |character| kind_of(character) == WordKind::Connector;
    let (mut joined, mut has_begun) = (String::new(), false);
    for part in text.split_inclusive(is_connector) {
        let Some(first) = part.chars().next().filter(|first| !is_connector(*first)) else {
            joined += part;
            continue;
        };
        if std::mem::replace(&mut has_begun, true) {
            joined.pop();
        }
        let capitals = part.len() - part.trim_start_matches(char::is_uppercase).len();
        let (front, rest) = part.split_at(capitals.max(first.len_utf8()));
        joined.extend(first.to_uppercase());
        joined += &(front[first.len_utf8()..].to_lowercase() + rest);
    }
    joined
}

/// At most `width` bytes that take in the one at `start`, with an ellipsis for what is left out.
fn abbreviated(text: &str, start: i64, width: i64) -> Result<String> {
    if width < 4 || (start > 0 && width < 7) || text.len() as i64 <= width {
        return Ok(text.into());
    }
    let room = width as usize - ELLIPSIS.len();
    let start = (start.max(0) as usize).min(text.len() - room);
    if start <= 4 {
        return Ok(format!("{}{ELLIPSIS}", text.get(..room).context(CUT)?));
    }
    let rest = abbreviated(text.get(start..).context(CUT)?, 0, room as i64)?;
    Ok(format!("{ELLIPSIS}{rest}"))
}

fn wrapped(text: &str, width: i64, line_end: &str, cuts_words: bool) -> Result<Value> {
    let width = width.max(1) as usize;
    let (mut rest, mut lines) = (text, Vec::new());
    while rest.len() > width {
        if let Some(after) = rest.strip_prefix(' ') {
            rest = after;
            continue;
        }
        let mut within = rest.bytes().take(width + 1);
        let (end, next) = match within.rposition(|byte| byte == b' ') {
            Some(space) => (space, space + 1),
            None if cuts_words => (width, width),
            None => match rest.find(' ') {
                Some(space) => (space, space + 1),
                None => break,
            },
        };
        lines.push(rest.get(..end).context(CUT)?);
        rest = &rest[next..];
    }
    lines.push(rest);
    within_limit(lines.len().saturating_mul(line_end.len()))?;
    Ok(lines
        .join(if line_end.is_empty() { "\n" } else { line_end })
        .into())
}

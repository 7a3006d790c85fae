//! A changed field as text. It is masked first, and only then escaped and cut.

use std::ops::Range;

use serde_json::Value;

use super::fields::FieldChange;
use super::hunks::{self, Hunk, Line};
use super::replaced::{self, differing};
use crate::object::mask;
use crate::words::counted;

const WIDEST_VALUE: usize = 100;
/// The characters that are shown on either side of a difference in a long value.
const CONTEXT: usize = 20;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Verbosity {
    /// Long values are cut, and a CRD's schema is summed up.
    #[default]
    Brief,
    Full,
}

pub fn lines(change: &FieldChange, verbosity: Verbosity) -> Vec<String> {
    let (path, before, after) = match change {
        FieldChange::Field {
            path,
            before,
            after,
        } => (mask::key(path), before, after),
        FieldChange::Reordered { path } => {
            return vec![format!("~ {}: reordered", mask::key(path))];
        }
        FieldChange::OnlyRecords => {
            return vec!["~ only annotations that record the configuration".into()];
        }
    };
    let sign = match (before, after) {
        (Value::Null, _) => '+',
        (_, Value::Null) => '-',
        _ => '~',
    };
    let is_multi_line = |text: &str| text.trim_end().contains('\n');
    match text_of(before).zip(text_of(after)) {
        Some((old, new)) if is_multi_line(old) || is_multi_line(new) => {
            let mut lines = vec![format!("{sign} {path}:")];
            for hunk in hunks::between(old, new) {
                lines.extend(hunk_lines(hunk, verbosity));
            }
            lines
        }
        _ => vec![format!(
            "{sign} {path}: {}",
            values(before, after, verbosity)
        )],
    }
}

fn text_of(value: &Value) -> Option<&str> {
    if value.is_null() {
        return Some("");
    }
    value.as_str()
}

fn values(before: &Value, after: &Value, verbosity: Verbosity) -> String {
    let (mut before, mut after) = (before.clone(), after.clone());
    replaced::hide_in_values(&mut before, &mut after);
    let (old, new) = (before.to_string(), after.to_string());
    match (before, after) {
        (Value::Null, _) => excerpt(&new, 0..new.len(), verbosity),
        (_, Value::Null) => excerpt(&old, 0..old.len(), verbosity),
        _ => {
            let (in_old, in_new) = differing(&old, &new);
            let (old, new) = (
                excerpt(&old, in_old, verbosity),
                excerpt(&new, in_new, verbosity),
            );
            format!("{old} -> {new}")
        }
    }
}

fn hunk_lines(mut hunk: Hunk, verbosity: Verbosity) -> Vec<String> {
    replaced::hide_in_hunk(&mut hunk);
    let mut lines = Vec::new();
    let sides = [
        ('-', &hunk.removed, &hunk.added),
        ('+', &hunk.added, &hunk.removed),
    ];
    for (sign, own, others) in sides {
        for (index, line) in own.iter().enumerate() {
            let text = printable(line);
            let other = others.get(index);
            let (changed, _) = differing(&text, &other.map(printable).unwrap_or_default());
            let lacks_only_the_end = other.is_some_and(|it| it.text == format!("{}\n", line.text));
            let note = if lacks_only_the_end {
                " (no line end)"
            } else {
                ""
            };
            let text = excerpt(&text, changed, verbosity);
            lines.push(format!("    {sign} {}: {text}{note}", line.number));
        }
    }
    lines
}

/// A control character would be obeyed by a terminal rather than shown.
fn printable(line: &Line) -> String {
    let mut text = String::new();
    for character in line.text.strip_suffix('\n').unwrap_or(&line.text).chars() {
        if character.is_control() && character != '\t' {
            text.extend(character.escape_default());
        } else {
            text.push(character);
        }
    }
    text
}

/// A long text from just before its `changed` part. It says how much of that part it leaves out.
fn excerpt(text: &str, changed: Range<usize>, verbosity: Verbosity) -> String {
    let length = text.chars().count();
    if verbosity == Verbosity::Full || length <= WIDEST_VALUE {
        return text.into();
    }
    let [first, last] = [changed.start, changed.end].map(|at| text[..at].chars().count());
    let start = first.saturating_sub(CONTEXT);
    let end = length.min(start + WIDEST_VALUE).min(last + CONTEXT);
    let shown: String = text.chars().take(end).skip(start).collect();
    let lead = if start > 0 { "..." } else { "" };
    if end < last {
        return format!(
            "{lead}{shown}... ({})",
            counted(last - end, "more character")
        );
    }
    let trail = if end < length { "..." } else { "" };
    format!("{lead}{shown}{trail}")
}

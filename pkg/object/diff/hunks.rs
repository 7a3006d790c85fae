//! The lines in which two texts differ. They are compared as they are, and given out masked.

use std::time::{Duration, Instant};

use similar::{Algorithm, DiffTag};

use crate::object::secrets::{self, MASK};

/// After this long, the rest of two large texts is lined up coarsely.
const PATIENCE: Duration = Duration::from_secs(1);

/// A secret that spans lines makes them one.
#[derive(Clone)]
pub struct Line {
    pub number: usize,
    /// Masked, and with its line end.
    pub text: String,
    pub has_secret: bool,
}

/// Lines that give way to others. Either side may be empty.
pub struct Hunk {
    pub removed: Vec<Line>,
    pub added: Vec<Line>,
}

pub fn between(before: &str, after: &str) -> Vec<Hunk> {
    let ((old_raw, old), (new_raw, new)) = (split(before), split(after));
    let deadline = Some(Instant::now() + PATIENCE);
    let mut hunks = Vec::new();
    for operation in
        similar::capture_diff_slices_deadline(Algorithm::Myers, &old_raw, &new_raw, deadline)
    {
        let (tag, removed, added) = operation.as_tag_tuple();
        if tag != DiffTag::Equal {
            hunks.push(Hunk {
                removed: old[removed].to_vec(),
                added: new[added].to_vec(),
            });
        }
    }
    hunks
}

/// Each line as it is, and as it may be shown. Secrets are found in the whole text, before it is split.
fn split(text: &str) -> (Vec<&str>, Vec<Line>) {
    let mut spans = secrets::known().spans(text, 1).into_iter().peekable();
    let end_of_line = |from: usize| {
        text[from..]
            .find('\n')
            .map_or(text.len(), |at| from + at + 1)
    };
    let (mut raw, mut lines) = (Vec::new(), Vec::new());
    let (mut start, mut number) = (0, 1);
    while start < text.len() {
        let (mut shown, mut copied, mut end) = (String::new(), start, end_of_line(start));
        while let Some(span) = spans.next_if(|span| span.start < end) {
            shown += &text[copied..span.start];
            shown += MASK;
            copied = span.end;
            if copied >= end {
                end = end_of_line(copied);
            }
        }
        raw.push(&text[start..end]);
        lines.push(Line {
            number,
            text: shown + &text[copied..end],
            has_secret: copied > start,
        });
        number += text[start..end].matches('\n').count();
        start = end;
    }
    (raw, lines)
}

//! Changes to parts of a text.

use std::ops::Range;

use serde_json::Value;

use crate::yaml::ScalarSpan;

pub struct Splice {
    pub range: Range<usize>,
    pub text: String,
}

impl Splice {
    pub fn shifted(self, by: usize) -> Self {
        Self {
            range: self.range.start + by..self.range.end + by,
            ..self
        }
    }
}

/// `splices` are in order, and do not overlap.
pub fn spliced(text: &str, splices: &[Splice]) -> String {
    let (mut result, mut done) = (String::new(), 0);
    for splice in splices {
        result += &text[done..splice.range.start];
        result += &splice.text;
        done = splice.range.end;
    }
    result + &text[done..]
}

/// Changes to a scalar's value, as changes to the document that has it.
pub fn in_document(document: &str, scalar: &ScalarSpan, splices: Vec<Splice>) -> Vec<Splice> {
    let written = &document[scalar.range.clone()];
    // What is new must need no escape, and a plain scalar cannot hold an IPv6 address.
    let fits = |splice: &Splice| {
        scalar.is_block
            || !(splice.text.contains(['"', '\'', '\\', '\n'])
                || (scalar.is_plain && splice.text.contains('[')))
    };
    let located = splices.iter().map(|splice| {
        if !fits(splice) {
            return None;
        }
        Some(Splice {
            range: locate(&scalar.value, splice.range.clone(), written)?,
            text: splice.text.clone(),
        })
    });
    let inside = located.collect::<Option<Vec<_>>>().unwrap_or_else(|| {
        let value = spliced(&scalar.value, &splices);
        vec![respelled(&value, written, scalar.is_block)]
    });
    let shifted = inside.into_iter().map(|it| it.shifted(scalar.range.start));
    shifted.collect()
}

/// Indentation, quotes and escapes move a word, but it stays the same in the order of its like.
fn locate(value: &str, range: Range<usize>, written: &str) -> Option<Range<usize>> {
    let word = &value[range.clone()];
    let starts = |text: &str| Vec::from_iter(text.match_indices(word).map(|(start, _)| start));
    let (in_value, in_written) = (starts(value), starts(written));
    if in_value.len() != in_written.len() {
        return None;
    }
    let start = in_written[in_value.binary_search(&range.start).ok()?];
    Some(start..start + word.len())
}

/// The whole scalar anew, for a value that is wrapped or escaped in the middle of a word.
fn respelled(value: &str, written: &str, is_block: bool) -> Splice {
    if !is_block {
        return Splice {
            range: 0..written.len(),
            text: Value::from(value).to_string(),
        };
    }
    let content = written.trim();
    let start = written.len() - written.trim_start().len();
    let last_line = content.lines().next_back().unwrap_or_default();
    let indentation = &last_line[..last_line.len() - last_line.trim_start().len()];
    Splice {
        range: start..start + content.len(),
        text: value.trim().replace('\n', &format!("\n{indentation}")),
    }
}

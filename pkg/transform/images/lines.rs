//! The values in a text that is no YAML: arguments, scripts, settings and templates. Prose and comments have none.

use std::ops::Range;

use super::mention::is_image_key;

pub struct LineValue<'a> {
    pub range: Range<usize>,
    /// Absent where the value stands alone, or in a list.
    pub key: Option<&'a str>,
}

pub fn values(text: &str) -> Vec<LineValue<'_>> {
    let (mut found, mut start) = (Vec::new(), 0);
    let is_template = text.contains("{{");
    for line in text.split_inclusive('\n') {
        if !line.trim_start().starts_with("//") {
            for LineValue { range, key } in values_in(line, is_template) {
                let range = start + range.start..start + range.end;
                found.push(LineValue { range, key });
            }
        }
        start += line.len();
    }
    found
}

/// `is_template` says that the line may be YAML, although the whole is not.
fn values_in(line: &str, is_template: bool) -> Vec<LineValue<'_>> {
    let words = words(line);
    let word = |index: usize| &line[words[index].clone()];
    let is_one_phrase = !line.trim().contains(char::is_whitespace);
    let first = (0..words.len()).find(|index| !["-", "export"].contains(&word(*index)));
    let mut found: Vec<LineValue> = Vec::new();
    for (index, range) in words.iter().enumerate() {
        let rest = &line[range.end..];
        // A key, or a part of something longer.
        if rest.starts_with('=') {
            continue;
        }
        let Some(before) = index.checked_sub(1) else {
            if is_one_phrase {
                let range = range.clone();
                found.push(LineValue { range, key: None });
            }
            continue;
        };
        let (key, gap) = (word(before), &line[words[before].end..range.start]);
        let (is_first, is_last) = (Some(before) == first, index + 1 == words.len());
        let key = match gap.trim_matches(|c: char| c.is_whitespace() || "\"'\\".contains(c)) {
            "=" if is_name(key) && (is_first || is_one_phrase || is_flag_or_variable(key)) => {
                // `image=web` selects by a label.
                if key == "image" && !line[range.clone()].contains([':', '/']) {
                    continue;
                }
                Some(key)
            }
            "," => match found.last() {
                Some(last) if last.range == words[before] => last.key,
                _ => continue,
            },
            "" if key == "-" && is_template && is_last && before == 0 => None,
            "" if key.starts_with("--") && is_image_key(key) => Some(key),
            "" if key.ends_with(':') && is_last => {
                // The colon after a key in quotes is a word of its own.
                let at = before.saturating_sub(usize::from(key == ":"));
                let key = word(at).trim_end_matches(':');
                let says_image = is_image_key(key) && !key.starts_with(char::is_uppercase);
                if Some(at) != first || !(is_template || says_image) {
                    continue;
                }
                Some(key)
            }
            _ => continue,
        };
        let range = range.clone();
        found.push(LineValue { range, key });
    }
    found
}

/// Up to a comment.
fn words(line: &str) -> Vec<Range<usize>> {
    let is_gap = |c: char| c.is_whitespace() || "\"'\\=,;\u{FEFF}".contains(c);
    let (mut words, mut start) = (Vec::new(), 0);
    for piece in line.split_inclusive(is_gap) {
        let word = piece.trim_end_matches(is_gap);
        if word.starts_with('#') {
            break;
        }
        if !word.is_empty() {
            words.push(start..start + word.len());
        }
        start += piece.len();
    }
    words
}

fn is_name(key: &str) -> bool {
    key.chars()
        .all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
}

fn is_flag_or_variable(key: &str) -> bool {
    key.starts_with('-') || !key.contains(char::is_lowercase)
}

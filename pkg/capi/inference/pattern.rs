//! A rendered text with markers in it, as a pattern for a live one.

use std::collections::BTreeSet;

use regex::Regex;

/// For the variable in question. Like `ANY`, it is valid wherever a word is.
pub const OWN: &str = "marker-of-an-omitted-variable";
/// For another variable, whose value does not matter.
pub const ANY: &str = "marker-of-another-variable";

/// What may stand for `OWN` in `live`: more than one value where that is ambiguous. If the texts differ elsewhere, the
/// lines that have the marker are looked for alone.
pub fn captures(marked: &str, live: &str) -> BTreeSet<String> {
    let whole = captures_in(marked, live);
    if !whole.is_empty() {
        return whole;
    }
    let lines = marked
        .lines()
        .filter(|line| line.contains(OWN) && is_distinctive(line));
    lines
        .flat_map(|line| {
            live.lines()
                .flat_map(move |candidate| captures_in(line, candidate))
        })
        .collect()
}

/// Whether `live` is `rendered`, or at least has the lines in which that differs from `marked`.
pub fn agrees(rendered: &str, marked: &str, live: &str) -> bool {
    let matches = |pattern: &str, text: &str| {
        compile(pattern, "").is_some_and(|pattern| pattern.is_match(text))
    };
    let is_there = |line: &&str| {
        is_distinctive(line) && live.lines().any(|candidate| matches(line, candidate))
    };
    let own: Vec<&str> = rendered
        .lines()
        .filter(|line| marked.lines().all(|other| other != *line))
        .collect();
    matches(rendered, live) || (!own.is_empty() && own.iter().all(is_there))
}

fn captures_in(marked: &str, live: &str) -> BTreeSet<String> {
    let capture = |laziness| {
        Some(
            compile(marked, laziness)?
                .captures(live)?
                .get(1)?
                .as_str()
                .to_owned(),
        )
    };
    ["", "?"].into_iter().filter_map(capture).collect()
}

/// A value of several lines would need the indentation that its author gave it, so `OWN` matches within one.
fn compile(marked: &str, laziness: &str) -> Option<Regex> {
    let (own, any) = (format!("(.*{laziness})"), format!("(?s:.*{laziness})"));
    let pattern = regex::escape(marked)
        .replace(&regex::escape(OWN), &own)
        .replace(&regex::escape(ANY), &any);
    Regex::new(&format!("^{pattern}$")).ok()
}

/// A line of nothing but markers would match any other.
fn is_distinctive(line: &str) -> bool {
    !line.replace(OWN, "").replace(ANY, "").trim().is_empty()
}

//! What a secret takes the place of was one too, though nothing else may tell so any more.

use std::ops::Range;

use serde_json::Value;

use super::fields::FieldChange;
use super::hunks::{self, Hunk, Line};
use crate::object::mask;
use crate::object::secrets::{self, MASK};

/// Learns the values that secrets replace in one object.
pub fn learn(changes: &[FieldChange]) {
    let mut texts = Vec::new();
    for change in changes {
        if let FieldChange::Field { before, after, .. } = change {
            texts.push((text_of(before), text_of(after)));
        }
    }
    if texts.iter().all(|(_, new)| secrets::mask(new) == *new) {
        return;
    }
    let all_hunks = || -> Vec<Hunk> {
        let per_field = texts.iter().map(|(old, new)| hunks::between(old, new));
        per_field.flatten().collect()
    };
    learn_by_lead(&all_hunks());
    // What has just been learnt is masked by now, which leaves less to guess.
    for mut hunk in all_hunks() {
        for former in hide_in_hunk(&mut hunk) {
            learn_unmasked(&former);
        }
    }
}

fn text_of(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Number(number) => number.to_string(),
        _ => String::new(),
    }
}

/// Finds the former value of a setting such as `--password=`, even if it has moved to another line or field.
fn learn_by_lead(hunks: &[Hunk]) {
    let added = hunks.iter().flat_map(|hunk| &hunk.added);
    for new in added.filter(|line| line.has_secret) {
        let Some((lead, rest)) = new.text.trim().split_once(MASK) else {
            continue;
        };
        if !lead
            .trim_end_matches([' ', '"', '\''])
            .ends_with(['=', ':'])
        {
            continue;
        }
        for old in hunks.iter().flat_map(|hunk| &hunk.removed) {
            let Some(tail) = old.text.trim().strip_prefix(lead) else {
                continue;
            };
            let up_to_delimiter = || Some(tail.split_once(rest.chars().next()?)?.0);
            if let Some(former) = tail.strip_suffix(rest).or_else(up_to_delimiter) {
                learn_unmasked(former);
            }
        }
    }
}

fn learn_unmasked(former: &str) {
    if !former.contains(MASK) {
        secrets::known().learn(former);
    }
}

/// Masks the two values of a changed field so that they still differ.
pub fn hide_in_values(before: &mut Value, after: &mut Value) {
    let unmasked = after.clone();
    mask::mask_known(before);
    mask::mask_known(after);
    let has_secret = *after != unmasked;
    if has_secret && before.is_number() {
        *before = MASK.into();
    }
    let (Value::String(old), Value::String(new)) = (before, after) else {
        return;
    };
    if has_secret {
        hide(old, new);
    }
    if old == new {
        old.push_str(" (before)");
        new.push_str(" (after)");
    }
}

/// Masks what the secrets among the added lines replace, and gives those parts.
pub fn hide_in_hunk(Hunk { removed, added }: &mut Hunk) -> Vec<String> {
    let mut hidden = Vec::new();
    if removed.len() == added.len() {
        for (old, new) in removed.iter_mut().zip(added.iter()) {
            if new.has_secret {
                hidden.extend(hide(&mut old.text, &new.text));
            }
        }
    } else if let Some(number) = removed.first().map(|line| line.number)
        && added.iter().any(|line| line.has_secret)
    {
        // The lines cannot be paired, so any of them may be the one that is replaced.
        let joined = |lines: &[Line]| -> String { lines.iter().map(|it| &*it.text).collect() };
        let mut old = joined(removed);
        hidden.extend(hide(&mut old, &joined(added)));
        if !hidden.is_empty() {
            *removed = vec![Line {
                number,
                text: old,
                has_secret: true,
            }];
        }
    }
    hidden
}

/// Masks all of `old` that differs from `new`, if `new` has more masks there, and gives that part.
pub fn hide(old: &mut String, new: &str) -> Option<String> {
    let (in_old, in_new) = differing(old, new);
    let stars = |text: &str| text.matches('*').count();
    let former = old[in_old.clone()].to_owned();
    if former.is_empty() || stars(&new[in_new]) <= stars(&former) {
        return None;
    }
    old.replace_range(in_old, MASK);
    Some(former)
}

/// In each text, what lies between the start and the end that they share.
pub fn differing(old: &str, new: &str) -> (Range<usize>, Range<usize>) {
    let shared = |pairs: &mut dyn Iterator<Item = (char, char)>| -> usize {
        pairs
            .take_while(|(a, b)| a == b)
            .map(|(a, _)| a.len_utf8())
            .sum()
    };
    let start = shared(&mut old.chars().zip(new.chars()));
    let end = shared(&mut old[start..].chars().rev().zip(new[start..].chars().rev()));
    (start..old.len() - end, start..new.len() - end)
}

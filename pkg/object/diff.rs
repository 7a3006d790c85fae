//! A short, field-level account of how two states of an object differ.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;
use similar::{Algorithm, DiffTag};

use super::builtin;
use super::last_applied::LAST_APPLIED;
use super::mask;
use super::{Fields, FieldsMut};

/// What the server writes by itself.
const NOISE: [&str; 6] = [
    "creationTimestamp",
    "generation",
    "managedFields",
    "resourceVersion",
    "selfLink",
    "uid",
];
const MOST_LINES: usize = 40;
const WIDEST_VALUE: usize = 100;
const CONTEXT: usize = 20;

pub fn is_same(before: &Value, after: &Value) -> bool {
    let same_but = |before: &Value, after: &Value, ignored: &[&str]| {
        keys(before, after)
            .into_iter()
            .all(|key| ignored.contains(&key) || before[key] == after[key])
    };
    same_but(before, after, &["metadata", "status"])
        && same_but(&before["metadata"], &after["metadata"], &NOISE)
        && !has_written_status(before, after)
}

/// With no status subresource, the status is a field like any other, and a change to it raises the generation.
fn has_written_status(before: &Value, after: &Value) -> bool {
    before["status"] != after["status"]
        && before["metadata"]["generation"] != after["metadata"]["generation"]
        && before["spec"] == after["spec"]
        && !builtin::is_group(after.group())
}

/// The fields that differ. They become text as late as possible, when the most secret values are known.
#[derive(Clone, Debug, Default)]
pub struct Diff(Vec<FieldChange>);

#[derive(Clone, Debug)]
enum FieldChange {
    /// Null stands for absent.
    Field {
        path: String,
        before: Value,
        after: Value,
    },
    Reordered {
        path: String,
    },
    OnlyRecords,
}

impl Diff {
    pub fn between(before: &Value, after: &Value) -> Self {
        let (mut before, mut after) = (before.clone(), after.clone());
        mask::mask_both(&mut before, &mut after);
        let shows_status = has_written_status(&before, &after);
        for state in [&mut before, &mut after] {
            state
                .map_at(&[])
                .retain(|key, _| key != "status" || shows_status);
            state.remove_at(&["metadata", "annotations", LAST_APPLIED]);
            state.map_at(&["metadata", "annotations"]);
            state
                .map_at(&["metadata"])
                .retain(|key, _| !NOISE.contains(&key.as_str()));
        }
        let mut entries = Vec::new();
        walk("", &before, &after, &mut entries);
        if entries.is_empty() {
            entries.push(FieldChange::OnlyRecords);
        }
        Self(entries)
    }

    pub fn reaches_beyond_metadata(&self) -> bool {
        self.0.iter().any(|entry| match entry {
            FieldChange::Field { path, .. } | FieldChange::Reordered { path } => {
                !path.starts_with("metadata.")
            }
            FieldChange::OnlyRecords => false,
        })
    }

    /// The paths of the values that are given anew.
    pub fn written_paths(&self) -> impl Iterator<Item = &str> {
        self.0.iter().filter_map(|entry| match entry {
            FieldChange::Field { path, after, .. } if !after.is_null() => Some(path.as_str()),
            _ => None,
        })
    }

    /// A line per field, masked.
    pub fn lines(&self) -> impl Iterator<Item = String> {
        let mut lines: Vec<String> = self
            .0
            .iter()
            .take(MOST_LINES)
            .map(FieldChange::line)
            .collect();
        if self.0.len() > MOST_LINES {
            lines.push(format!("... and {} more", self.0.len() - MOST_LINES));
        }
        lines.into_iter()
    }
}

impl FieldChange {
    fn line(&self) -> String {
        let (path, mut before, mut after) = match self {
            Self::Field {
                path,
                before,
                after,
            } => (mask::key(path), before.clone(), after.clone()),
            Self::Reordered { path } => return format!("~ {}: reordered", mask::key(path)),
            Self::OnlyRecords => return "~ only annotations that record the configuration".into(),
        };
        mask::mask_change(&mut before, &mut after);
        let (old, new) = (before.to_string(), after.to_string());
        match (before, after) {
            (Value::Null, _) => format!("+ {path}: {}", excerpt(&new, 0)),
            (_, Value::Null) => format!("- {path}: {}", excerpt(&old, 0)),
            _ => {
                let shared = old
                    .chars()
                    .zip(new.chars())
                    .take_while(|(a, b)| a == b)
                    .count();
                let skip = if old.len().max(new.len()) > WIDEST_VALUE {
                    shared.saturating_sub(CONTEXT)
                } else {
                    0
                };
                format!(
                    "~ {path}: {} -> {}",
                    excerpt(&old, skip),
                    excerpt(&new, skip)
                )
            }
        }
    }
}

fn keys<'a>(before: &'a Value, after: &'a Value) -> BTreeSet<&'a str> {
    [before, after]
        .into_iter()
        .filter_map(Value::as_object)
        .flat_map(|map| map.keys())
        .map(String::as_str)
        .collect()
}

fn walk(path: &str, before: &Value, after: &Value, entries: &mut Vec<FieldChange>) {
    match (before, after) {
        _ if before == after => {}
        (Value::Object(_) | Value::Null, Value::Object(_) | Value::Null)
            if !keys(before, after).is_empty() =>
        {
            for key in keys(before, after) {
                let is_plain = key
                    .chars()
                    .all(|c| c.is_alphanumeric() || c == '-' || c == '_');
                let step = if is_plain {
                    format!("{path}.{key}")
                } else {
                    format!("{path}[{key:?}]")
                };
                walk(
                    step.trim_start_matches('.'),
                    &before[key],
                    &after[key],
                    entries,
                );
            }
        }
        (Value::Array(old), Value::Array(new)) => walk_lists(path, old, new, entries),
        _ => entries.push(FieldChange::Field {
            path: path.into(),
            before: before.clone(),
            after: after.clone(),
        }),
    }
}

fn walk_lists(path: &str, old: &[Value], new: &[Value], entries: &mut Vec<FieldChange>) {
    fn by_name(items: &[Value]) -> Option<BTreeMap<&str, &Value>> {
        let named: BTreeMap<&str, &Value> = items
            .iter()
            .map(|item| (item.text("/name"), item))
            .collect();
        (named.len() == items.len() && !named.contains_key("")).then_some(named)
    }
    let Some((old_named, new_named)) = by_name(old).zip(by_name(new)) else {
        return walk_sequences(path, old, new, entries);
    };
    let entries_before = entries.len();
    for name in old_named
        .keys()
        .chain(new_named.keys())
        .collect::<BTreeSet<_>>()
    {
        let [old, new] =
            [&old_named, &new_named].map(|named| named.get(name).copied().unwrap_or(&Value::Null));
        walk(&format!("{path}[{name}]"), old, new, entries);
    }
    if entries.len() == entries_before {
        entries.push(FieldChange::Reordered { path: path.into() });
    }
}

/// Items without names are lined up, so that one which comes or goes does not change all those after it.
fn walk_sequences(path: &str, old: &[Value], new: &[Value], entries: &mut Vec<FieldChange>) {
    for operation in similar::capture_diff_slices(Algorithm::Myers, old, new) {
        let (tag, mut removed, mut added) = operation.as_tag_tuple();
        if tag == DiffTag::Equal {
            continue;
        }
        loop {
            let (from, to) = (removed.next(), added.next());
            let Some(index) = to.or(from) else { break };
            let before = from.map_or(&Value::Null, |from| &old[from]);
            let after = to.map_or(&Value::Null, |to| &new[to]);
            walk(&format!("{path}[{index}]"), before, after, entries);
        }
    }
}

fn excerpt(text: &str, skip: usize) -> String {
    let mut characters = text.chars().skip(skip);
    let shown: String = characters.by_ref().take(WIDEST_VALUE).collect();
    let ellipsis = |is_cut: bool| if is_cut { "..." } else { "" };
    format!(
        "{}{shown}{}",
        ellipsis(skip > 0),
        ellipsis(characters.next().is_some())
    )
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn describe(before: &Value, after: &Value) -> String {
        Diff::between(before, after)
            .lines()
            .collect::<Vec<_>>()
            .join("\n")
    }

    #[test]
    fn fields_are_named_and_server_noise_is_left_out() {
        let state = |version: &str, labels: Value, containers: Value| json!({"metadata": {"resourceVersion": version, "labels": labels}, "spec": {"containers": containers}, "status": version});
        let before = state(
            "1",
            json!({"a.io/b": "c"}),
            json!([{"name": "web", "image": "a"}]),
        );
        let after = state(
            "2",
            json!(null),
            json!([{"name": "log"}, {"name": "web", "image": "b"}]),
        );
        assert_eq!(
            describe(&before, &after),
            "- metadata.labels[\"a.io/b\"]: \"c\"\n+ spec.containers[log].name: \"log\"\n~ spec.containers[web].image: \"a\" -> \"b\""
        );
        assert!(is_same(
            &state("1", json!({}), json!([])),
            &state("2", json!({}), json!([]))
        ));
    }

    #[test]
    fn an_item_that_comes_or_goes_leaves_the_others_unchanged() {
        let args = |args: &[&str]| json!({"args": args});
        assert_eq!(
            describe(&args(&["b", "c"]), &args(&["a", "b", "c"])),
            r#"+ args[0]: "a""#
        );
        assert_eq!(
            describe(&args(&["a", "b", "c"]), &args(&["a", "c"])),
            r#"- args[1]: "b""#
        );
        assert_eq!(
            describe(&args(&["a", "b"]), &args(&["x", "b"])),
            r#"~ args[0]: "a" -> "x""#
        );
    }

    #[test]
    fn named_items_in_another_order_are_one_line() {
        let env = |names: [&str; 2]| json!({"env": names.map(|name| json!({"name": name}))});
        assert_eq!(
            describe(&env(["a", "b"]), &env(["b", "a"])),
            "~ env: reordered"
        );
    }

    #[test]
    fn a_long_diff_is_cut_and_counted() {
        let many = json!({"data": Value::from_iter((0..45).map(|key| (key.to_string(), 1)))});
        let text = describe(&json!({}), &many);
        assert_eq!(
            (text.lines().count(), text.lines().last()),
            (41, Some("... and 5 more"))
        );
    }

    #[test]
    fn a_status_counts_only_where_it_is_written_like_any_field() {
        let state = |generation: u8, status: &str| json!({"apiVersion": "a.test/v1", "metadata": {"generation": generation}, "status": status});
        assert!(is_same(&state(1, "a"), &state(1, "b")));
        assert!(!is_same(&state(1, "a"), &state(2, "b")));
        assert_eq!(
            describe(&state(1, "a"), &state(2, "b")),
            r#"~ status: "a" -> "b""#
        );
    }

    #[test]
    fn a_long_value_is_shown_where_it_differs() {
        let state = |word: &str| json!({"data": format!("{}{word}", "é".repeat(500))});
        assert!(describe(&state("old"), &state("new")).ends_with("éénew\""));
    }
}

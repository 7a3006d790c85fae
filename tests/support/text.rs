//! Names and YAML for tests.

use serde_json::Value;
use std::sync::atomic::{AtomicU32, Ordering};

/// `prefix-N`, different at each call, for objects in the shared cluster.
pub fn unique(prefix: &str) -> String {
    static NEXT: AtomicU32 = AtomicU32::new(1);
    format!("{prefix}-{:04}", NEXT.fetch_add(1, Ordering::Relaxed))
}

/// Takes the test's own indentation off a literal that starts with a line break. Other text stays as it is.
pub fn dedent(text: &str) -> String {
    let Some(text) = text.strip_prefix('\n') else {
        return text.to_owned();
    };
    let indentation = |line: &str| line.len() - line.trim_start_matches(' ').len();
    let common = text
        .lines()
        .filter(|line| !line.trim().is_empty())
        .map(indentation)
        .min()
        .unwrap_or(0);
    text.trim_end_matches(' ')
        .split_inclusive('\n')
        .map(|line| &line[common.min(indentation(line))..])
        .collect()
}

/// One YAML document as a value.
#[track_caller]
pub fn yaml(text: &str) -> Value {
    serde_yaml::from_str(&dedent(text)).unwrap_or_else(|error| panic!("{error} in:\n{text}"))
}

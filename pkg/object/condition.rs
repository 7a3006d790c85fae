//! The conditions in an object's status.

use serde_json::Value;

use super::Fields;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Condition<'a> {
    pub type_: &'a str,
    /// `True`, `False` or `Unknown`, though some controllers differ in case.
    pub status: &'a str,
    pub reason: &'a str,
    pub message: &'a str,
    pub observed_generation: Option<i64>,
}

impl<'a> Condition<'a> {
    pub fn all_of(object: &'a Value) -> impl Iterator<Item = Self> {
        Self::all_in(&object["status"])
    }

    /// Those under the `conditions` of any part of a status.
    pub fn all_in(status: &'a Value) -> impl Iterator<Item = Self> {
        status.items("/conditions").iter().map(Self::read)
    }

    pub fn find(object: &'a Value, type_: &str) -> Option<Self> {
        Self::all_of(object).find(|condition| condition.type_ == type_)
    }

    fn read(entry: &'a Value) -> Self {
        let text = |field| entry[field].as_str().unwrap_or_default();
        Self {
            type_: text("type"),
            status: match ["status", "state", "phase"]
                .iter()
                .find_map(|key| entry.get(key))
            {
                // Some controllers write a boolean, or give the field another name.
                Some(Value::Bool(true)) => "True",
                Some(Value::Bool(false)) => "False",
                other => other.and_then(Value::as_str).unwrap_or_default(),
            },
            reason: text("reason"),
            message: text("message"),
            observed_generation: entry["observedGeneration"].as_i64(),
        }
    }

    pub fn is_true(&self) -> bool {
        self.status == "True"
    }

    pub fn is_false(&self) -> bool {
        self.status == "False"
    }

    /// Whether it is from before the latest change to `object`.
    pub fn is_stale(&self, object: &Value) -> bool {
        let latest = object["metadata"]["generation"].as_i64();
        matches!((self.observed_generation, latest), (Some(seen), Some(latest)) if seen < latest)
    }
}

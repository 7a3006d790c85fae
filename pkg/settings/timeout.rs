//! How long a wait may take.

use std::borrow::Cow;
use std::fmt;
use std::time::{Duration, Instant};

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::Error;
use serde::{Deserialize, Deserializer};
use serde_json::Value;

/// Seconds, or a duration such as `10m`. Zero is no bound.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Timeout(Duration);

impl Timeout {
    pub const NONE: Self = Self(Duration::ZERO);

    pub const fn seconds(seconds: u64) -> Self {
        Self(Duration::from_secs(seconds))
    }

    pub const fn minutes(minutes: u64) -> Self {
        Self::seconds(minutes * 60)
    }

    pub fn as_seconds(self) -> u64 {
        self.0.as_secs()
    }

    /// Starts the clock.
    pub fn start(self) -> Deadline {
        let end = match self {
            Self::NONE => None,
            Self(length) => Instant::now().checked_add(length),
        };
        Deadline { end }
    }

    pub fn parse(text: &str) -> Option<Self> {
        match text.trim().parse::<i64>() {
            // kubectl takes a negative timeout as no bound.
            Ok(seconds) => Some(Self::seconds(seconds.max(0).unsigned_abs())),
            Err(_) => humantime::parse_duration(text.trim()).ok().map(Self),
        }
    }
}

impl fmt::Display for Timeout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        humantime::format_duration(self.0).fmt(f)
    }
}

impl<'de> Deserialize<'de> for Timeout {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = match Value::deserialize(deserializer)? {
            Value::String(text) => text,
            other => other.to_string(),
        };
        Self::parse(&text).ok_or_else(|| {
            D::Error::custom(format!(
                "`{text}` is not a duration; write seconds (`30`) or units (`10m`, `1h30m`)"
            ))
        })
    }
}

impl JsonSchema for Timeout {
    fn schema_name() -> Cow<'static, str> {
        "Timeout".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"anyOf": [{"type": "integer"}, {"type": "string", "format": "timeout"}]})
    }
}

/// A running [`Timeout`].
#[derive(Clone, Copy, Debug)]
pub struct Deadline {
    end: Option<Instant>,
}

impl Deadline {
    pub fn has_passed(&self) -> bool {
        self.end.is_some_and(|end| Instant::now() >= end)
    }

    /// The result of `work`, or `None` when time runs out first.
    pub async fn within<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        match self.end {
            Some(end) => tokio::time::timeout_at(end.into(), work).await.ok(),
            None => Some(work.await),
        }
    }

    /// `pause`, or what is left of the time if that is less. `None` once it is up.
    pub fn shorten(&self, pause: Duration) -> Option<Duration> {
        let Some(end) = self.end else {
            return Some(pause);
        };
        Some(pause.min(end.checked_duration_since(Instant::now())?))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bare_number_is_seconds_and_zero_or_less_is_no_bound() {
        assert_eq!(Timeout::parse("30"), Some(Timeout::seconds(30)));
        assert_eq!(Timeout::parse("1h30m"), Some(Timeout::minutes(90)));
        assert_eq!(Timeout::parse("-1"), Some(Timeout::NONE));
        assert_eq!(Timeout::parse("soon"), None);
        assert!(!Timeout::NONE.start().has_passed());
        assert!(!Timeout::seconds(u64::MAX).start().has_passed());
    }
}

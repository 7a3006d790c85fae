//! Lengths of time.

use super::Function;
use super::arguments::{Value, values};

const DAY: u64 = 86_400;
const UNITS: [(u64, &str); 6] = [
    (365 * DAY, "y"),
    (30 * DAY, "mo"),
    (DAY, "d"),
    (3600, "h"),
    (60, "m"),
    (1, "s"),
];

pub const FUNCTIONS: &[(&str, Function)] = &[
    ("duration", |a| {
        values(a).map(|[seconds]| spelt(seconds).into())
    }),
    ("durationRound", |a| {
        values(a).map(|[length]| in_largest_unit(length).into())
    }),
];

/// sprig takes only text or an `int64`. Anything else, a variable's number too, is no time.
fn spelt(seconds: &Value) -> String {
    let signed = match seconds {
        Value::String(text) => text.parse().unwrap_or_default(),
        Value::Int64(seconds) => *seconds,
        _ => 0,
    };
    let (sign, total) = (if signed < 0 { "-" } else { "" }, signed.unsigned_abs());
    match (total / 3600, total / 60 % 60, total % 60) {
        (0, 0, seconds) => format!("{sign}{seconds}s"),
        (0, minutes, seconds) => format!("{sign}{minutes}m{seconds}s"),
        (hours, minutes, seconds) => format!("{sign}{hours}h{minutes}m{seconds}s"),
    }
}

fn in_largest_unit(length: &Value) -> String {
    let seconds = match length {
        Value::String(text) => seconds_in(text).unwrap_or_default(),
        Value::Int64(nanoseconds) => nanoseconds.unsigned_abs() as f64 / 1e9,
        _ => 0.0,
    };
    match UNITS.iter().find(|(unit, _)| seconds > *unit as f64) {
        Some((unit, name)) => format!("{}{name}", seconds as u64 / unit),
        None => "0s".into(),
    }
}

/// Go's form, such as `1h30m`, less its sign.
fn seconds_in(text: &str) -> Option<f64> {
    let is_numeric = |c: char| c.is_ascii_digit() || c == '.';
    let (mut rest, mut total) = (text.strip_prefix(['-', '+']).unwrap_or(text), 0.0);
    while !rest.is_empty() {
        let (number, after) = rest.split_at(rest.find(|c| !is_numeric(c))?);
        let unit;
        (unit, rest) = after.split_at(after.find(is_numeric).unwrap_or(after.len()));
        total += number.parse::<f64>().ok()?
            * match unit {
                "h" => 3600.0,
                "m" => 60.0,
                "s" => 1.0,
                "ms" => 1e-3,
                "us" | "µs" | "μs" => 1e-6,
                "ns" => 1e-9,
                _ => return None,
            };
    }
    Some(total)
}

//! What a list of conditions says.

use serde_json::Value;

use super::verdict::Readiness::{self, Failed, Ready, Unknown, Waiting};
use super::vocabulary::{Tone, is_among, tone_of_condition, tone_of_state, words_of};
use crate::object::Fields;

/// The conditions that sum up an object, the most telling first.
const OVERALL: [&str; 4] = ["Ready", "Available", "Programmed", "Accepted"];
/// `Ready` can stay true of what runs while these tell that the latest change did not take.
const BESIDE_READY: &str = "accepted available healthy programmed reconciled synced valid";

/// Ready once the condition has this status for the object's present generation. Case does not matter.
pub fn condition_verdict(object: &Value, name: &str, status: &str) -> Readiness {
    let conditions = object.items("/status/conditions");
    match conditions.iter().find(|found| is_type(found, name)) {
        None => Waiting(format!("it has no {name} condition yet")),
        Some(found) if is_stale(object, found) || is_stale(object, &object["status"]) => {
            outdated(name)
        }
        Some(found) if found.text("/status").eq_ignore_ascii_case(status) => Ready,
        Some(found) => Waiting(describe(found)),
    }
}

/// Whether `report`, a status or a condition, is from before the latest change to `object`.
pub fn is_stale(object: &Value, report: &Value) -> bool {
    let seen = &report["observedGeneration"];
    let seen = seen.as_i64().or_else(|| seen.as_str()?.parse().ok());
    let latest = object["metadata"]["generation"].as_i64();
    seen.zip(latest).is_some_and(|(seen, latest)| seen < latest)
}

/// The condition, if it is true of the present generation.
pub fn holds<'a>(object: &'a Value, name: &str) -> Option<&'a Value> {
    let condition = object.condition(name)?;
    (condition["status"] == "True" && !is_stale(object, condition)).then_some(condition)
}

/// Such as `Ready is False: NoQuota: the region is full`.
pub fn describe(condition: &Value) -> String {
    let mut text = format!("{} is {}", condition.text("/type"), status_of(condition));
    for detail in [condition.text("/reason"), condition.text("/message")] {
        if !detail.is_empty() {
            text = format!("{text}: {detail}");
        }
    }
    text
}

pub fn overall(conditions: &[Value]) -> Option<&Value> {
    let named = |name| conditions.iter().find(|found| is_type(found, name));
    OVERALL.into_iter().find_map(named)
}

pub fn says_ready(conditions: &[Value]) -> bool {
    overall(conditions).is_some_and(|found| is_type(found, "Ready") && is_true(found))
}

pub fn are_all_stale(object: &Value, conditions: &[Value]) -> bool {
    let dated = conditions
        .iter()
        .filter(|found| !found["observedGeneration"].is_null());
    let mut dated = dated.peekable();
    dated.peek().is_some() && dated.all(|found| is_stale(object, found))
}

/// `conditions` are the object's own, or those of one of its parts.
pub fn sign_of_all(object: &Value, conditions: &[Value]) -> Readiness {
    let summary = match overall(conditions) {
        Some(found) if is_stale(object, found) => outdated(found.text("/type")),
        Some(found) if is_true(found) => Ready,
        Some(found) => Waiting(describe(found)),
        None if are_all_stale(object, conditions) => {
            Waiting("its conditions are from before the latest change".into())
        }
        None => Unknown,
    };
    let is_ready = says_ready(conditions);
    let current = conditions.iter().filter(|found| !is_stale(object, found));
    let counted = current.filter(|found| !is_ready || outweighs_ready(found));
    summary.and(Readiness::of_all(counted.map(sign)))
}

fn sign(condition: &Value) -> Readiness {
    let name = condition.text("/type");
    let reason = tone_of_state(condition.text("/reason"));
    let held = || Waiting(describe(condition));
    let ends_with = |text: &str, list| {
        words_of(text)
            .last()
            .is_some_and(|word| is_among(word, list))
    };
    match (tone_of_condition(name), is_true(condition)) {
        (Tone::Bad, true) if ["Stalled", "Failed"].contains(&name) => Failed(describe(condition)),
        (Tone::Bad, true) => held(),
        // As on a Deployment, where `Progressing` stays true once all is done.
        (Tone::Busy, true) if reason == Tone::Good && ends_with(name, "progressing") => Unknown,
        (Tone::Busy, true) => held(),
        (Tone::Good, true)
            if reason == Tone::Bad
                && ends_with(condition.text("/reason"), "error failed failure") =>
        {
            held()
        }
        (Tone::Good, true) => Ready,
        // What is idle or has finished is neither active nor running.
        (Tone::Good, false) if ends_with(name, "active running") && reason != Tone::Bad => Unknown,
        (Tone::Good, false)
            if ends_with(
                condition.text("/reason"),
                "disabled needed required skipped",
            ) =>
        {
            Unknown
        }
        (Tone::Good, false) if condition["severity"] == "Info" => Unknown,
        (Tone::Good, false) => held(),
        (Tone::Busy, false) if reason == Tone::Bad => held(),
        (Tone::Neutral, false)
            if ends_with(condition.text("/reason"), "error failed failure")
                && reason == Tone::Bad =>
        {
            held()
        }
        (Tone::Busy | Tone::Bad | Tone::Neutral, _) => Unknown,
    }
}

/// Beside a true `Ready`, most conditions are details, and some are left from earlier states.
fn outweighs_ready(condition: &Value) -> bool {
    let name = condition.text("/type");
    let words = words_of(name);
    match (tone_of_condition(name), words.as_slice()) {
        (Tone::Good, [word]) => is_among(word, BESIDE_READY),
        (Tone::Busy, [word]) => word != "progressing",
        (Tone::Bad, [.., last]) => last != "ready",
        _ => false,
    }
}

fn outdated(name: &str) -> Readiness {
    Waiting(format!(
        "its {name} condition is from before the latest change"
    ))
}

fn is_type(condition: &Value, name: &str) -> bool {
    condition.text("/type").eq_ignore_ascii_case(name)
}

fn is_true(condition: &Value) -> bool {
    let status = status_of(condition);
    status.eq_ignore_ascii_case("true") || tone_of_state(status) == Tone::Good
}

/// Some controllers write a boolean, or give the field another name.
fn status_of(condition: &Value) -> &str {
    let status = ["status", "state", "phase"]
        .iter()
        .find_map(|key| condition.get(key));
    match status {
        Some(Value::Bool(true)) => "True",
        Some(Value::Bool(false)) => "False",
        Some(Value::String(text)) if !text.is_empty() => text,
        _ => "Unknown",
    }
}

//! What a list of conditions says.

use serde_json::Value;

use super::verdict::Readiness::{self, Failed, Ready, Unknown, Waiting};
use super::vocabulary::{Tone, is_among, tone_of_condition, tone_of_state, words_of};
use crate::object::Condition;

/// The conditions that sum up an object, the most telling first.
const OVERALL: [&str; 4] = ["Ready", "Available", "Programmed", "Accepted"];
/// `Ready` can stay true of what runs while these tell that the latest change did not take.
const BESIDE_READY: &str = "accepted available healthy programmed reconciled synced valid";

/// Ready once the condition has this status for the object's present generation. Case does not matter.
pub fn condition_verdict(object: &Value, name: &str, status: &str) -> Readiness {
    match Condition::all_of(object).find(|found| is_type(*found, name)) {
        None => Waiting(format!("it has no {name} condition yet")),
        Some(found) if found.is_stale(object) || has_stale_status(object) => outdated(name),
        Some(found) if found.status.eq_ignore_ascii_case(status) => Ready,
        Some(found) => Waiting(describe(found)),
    }
}

/// Whether the status is from before the latest change to `object`. Some controllers write the number as text.
pub fn has_stale_status(object: &Value) -> bool {
    let seen = &object["status"]["observedGeneration"];
    let seen = seen.as_i64().or_else(|| seen.as_str()?.parse().ok());
    let latest = object["metadata"]["generation"].as_i64();
    seen.zip(latest).is_some_and(|(seen, latest)| seen < latest)
}

/// The condition, if it is true of the present generation.
pub fn holds<'a>(object: &'a Value, name: &str) -> Option<Condition<'a>> {
    Condition::find(object, name).filter(|found| found.is_true() && !found.is_stale(object))
}

/// Such as `Ready is False: NoQuota: the region is full`.
pub fn describe(condition: Condition) -> String {
    let mut text = format!("{} is {}", condition.type_, condition.status);
    for detail in [condition.reason, condition.message] {
        if !detail.is_empty() {
            text = format!("{text}: {detail}");
        }
    }
    text
}

/// Here and below, `part` is a status or a part of one.
pub fn overall(part: &Value) -> Option<Condition<'_>> {
    let named = |name| Condition::all_in(part).find(|found| is_type(*found, name));
    OVERALL.into_iter().find_map(named)
}

pub fn says_ready(part: &Value) -> bool {
    overall(part).is_some_and(|found| is_type(found, "Ready") && is_true(found))
}

pub fn are_all_stale(object: &Value, part: &Value) -> bool {
    let dated = Condition::all_in(part).filter(|found| found.observed_generation.is_some());
    let mut dated = dated.peekable();
    dated.peek().is_some() && dated.all(|found| found.is_stale(object))
}

pub fn sign_of_all(object: &Value, part: &Value) -> Readiness {
    let summary = match overall(part) {
        Some(found) if found.is_stale(object) => outdated(found.type_),
        Some(found) if is_true(found) => Ready,
        Some(found) => Waiting(describe(found)),
        None if are_all_stale(object, part) => {
            Waiting("its conditions are from before the latest change".into())
        }
        None => Unknown,
    };
    let is_ready = says_ready(part);
    let current = Condition::all_in(part).filter(|found| !found.is_stale(object));
    let counted = current.filter(|found| !is_ready || outweighs_ready(*found));
    summary.and(Readiness::of_all(counted.map(sign)))
}

fn sign(condition: Condition) -> Readiness {
    let name = condition.type_;
    let reason = tone_of_state(condition.reason);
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
            if reason == Tone::Bad && ends_with(condition.reason, "error failed failure") =>
        {
            held()
        }
        (Tone::Good, true) => Ready,
        // What is idle or has finished is neither active nor running.
        (Tone::Good, false) if ends_with(name, "active running") && reason != Tone::Bad => Unknown,
        (Tone::Good, false) if ends_with(condition.reason, "disabled needed required skipped") => {
            Unknown
        }

        (Tone::Good, false) => held(),
        (Tone::Busy, false) if reason == Tone::Bad => held(),
        (Tone::Neutral, false)
            if ends_with(condition.reason, "error failed failure") && reason == Tone::Bad =>
        {
            held()
        }
        (Tone::Busy | Tone::Bad | Tone::Neutral, _) => Unknown,
    }
}

/// Beside a true `Ready`, most conditions are details, and some are left from earlier states.
fn outweighs_ready(condition: Condition) -> bool {
    let name = condition.type_;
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

fn is_type(condition: Condition, name: &str) -> bool {
    condition.type_.eq_ignore_ascii_case(name)
}

fn is_true(condition: Condition) -> bool {
    condition.status.eq_ignore_ascii_case("true") || tone_of_state(condition.status) == Tone::Good
}

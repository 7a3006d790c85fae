//! The rules for a status of any shape. One sign against holds the object back; else one in favour makes it ready.

use serde_json::Value;

use super::verdict::Readiness::{self, Failed, Ready, Unknown, Waiting};
use super::vocabulary::{Tone, is_among, tone_of_state, words_of};
use super::{conditions, counts};
use crate::object::Fields;

/// The last word of a field that holds a state.
const STATES: &str = "compliance compliant condition health phase result state status";
/// The words of a flag that is true when all is well.
const FLAGS: &str = "available healthy initialized provisioned ready reconciled succeeded success \
                     successful synced valid";
/// A field with one of these words is not about the present.
const ELSEWHEN: &str = "desired expected history initial last next old previous requested target";

pub fn verdict(object: &Value) -> Readiness {
    let status = &object["status"];

    if status["phase"] == "Failed" && conditions::overall(status).is_none() {
        return Failed(with_message("its phase is Failed".into(), status));
    }
    let mut sign = conditions::sign_of_all(object, status)
        .and(of_fields("", status))
        .and(counts::sign(object));
    // A controller that says `Ready` has summed up the parts itself.
    if conditions::says_ready(status) {
        return sign;
    }
    sign = sign.and(of_errors("", status));
    for (key, part) in present_fields(status) {
        sign = sign.and(match part {
            Value::Array(entries) if key != "conditions" => of_entries(object, key, entries),
            Value::Object(_) => only_against(of_part(object, key, part)),
            _ => Unknown,
        });
    }
    if sign == Unknown {
        of_details(object)
    } else {
        sign
    }
}

/// The states and flags of a status, or of the part of one at `path`.
fn of_fields(path: &str, part: &Value) -> Readiness {
    Readiness::of_all(present_fields(part).map(|(key, value)| {
        let words = words_of(key);
        let is_state = words.last().is_some_and(|word| is_among(word, STATES));
        let is_flag = words
            .iter()
            .find(|word| *word != "is")
            .is_some_and(|word| is_among(word, FLAGS));
        let held = |value: &str| Waiting(with_message(format!("its {path}{key} is {value}"), part));
        match value {
            Value::Bool(true) if is_flag => Ready,
            Value::Bool(false) if is_flag => held("false"),
            Value::String(text) if is_flag && text.eq_ignore_ascii_case("true") => Ready,
            Value::String(text) if is_flag && text.eq_ignore_ascii_case("false") => held(text),
            Value::String(text) if is_state => match tone_of_state(text) {
                Tone::Good => Ready,
                Tone::Busy | Tone::Bad => held(text),
                Tone::Neutral => Unknown,
            },
            Value::String(text) => counts::sign_of_fraction(key, text),
            _ => Unknown,
        }
    }))
}

/// Fields such as `error`, `validationErrors` and `failureMessage`.
fn of_errors(path: &str, part: &Value) -> Readiness {
    Readiness::of_all(present_fields(part).map(|(key, value)| {
        let mut words = words_of(key);
        words.retain(|word| !is_among(word, "message msg reason"));
        let is_error = words
            .last()
            .is_some_and(|word| is_among(word, "error errors failure"));
        let first = value.get(0).unwrap_or(value);
        match first.as_str().or(first["message"].as_str()) {
            Some(text) if is_error && !text.is_empty() => {
                Waiting(format!("its {path}{key} says: {text}"))
            }
            _ => Unknown,
        }
    }))
}

fn of_part(object: &Value, key: &str, part: &Value) -> Readiness {
    let path = format!("{key}.");
    let fields = of_fields(&path, part).and(of_errors(&path, part));
    of_conditions_in(object, key, part).and(fields)
}

/// A part's failure need not be the object's end.
fn of_conditions_in(object: &Value, key: &str, part: &Value) -> Readiness {
    match conditions::sign_of_all(object, part) {
        Waiting(reason) | Failed(reason) => Waiting(format!("in its {key}, {reason}")),
        sign => sign,
    }
}

/// Entries with conditions of their own, such as a route's parents. One that its controller has given up stays for
/// ever, so those of earlier generations count only while there are no others.
fn of_entries(object: &Value, key: &str, entries: &[Value]) -> Readiness {
    let is_stale = |entry: &Value| conditions::are_all_stale(object, entry);
    let has_current = !entries.iter().all(is_stale);
    let counted = entries
        .iter()
        .filter(|entry| !has_current || !is_stale(entry));
    Readiness::of_all(counted.map(|entry| {
        if entry["controllerName"].is_string() && entry.items("/conditions").is_empty() {
            return Waiting(format!("one of its {key} has no conditions yet"));
        }
        of_conditions_in(object, key, entry)
    }))
}

/// With nothing else to go by: the states of its parts, of their members and of the entries of its lists.
fn of_details(object: &Value) -> Readiness {
    let mut sign = Unknown;
    for (key, part) in present_fields(&object["status"]) {
        if key == "conditions" && part.is_array() {
            continue;
        }
        let members = present_fields(part).map(|(_, member)| member);
        for detail in members.chain(part.items("")).chain([part]) {
            sign = sign.and(of_part(object, key, detail));
        }
    }
    sign
}

/// That one part is well says little of the whole.
fn only_against(sign: Readiness) -> Readiness {
    if sign == Ready { Unknown } else { sign }
}

fn present_fields(part: &Value) -> impl Iterator<Item = (&str, &Value)> {
    let is_present = |key: &str| !words_of(key).iter().any(|word| is_among(word, ELSEWHEN));
    let fields = part.as_object().into_iter().flatten();
    fields
        .map(|(key, value)| (key.as_str(), value))
        .filter(move |(key, _)| is_present(key))
}

fn with_message(text: String, part: &Value) -> String {
    let messages =
        ["/message", "/error/message", "/reason", "/description"].map(|pointer| part.text(pointer));
    match messages.iter().find(|message| !message.is_empty()) {
        Some(message) => format!("{text}: {message}"),
        None => text,
    }
}

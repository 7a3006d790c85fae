//! What the counts in a custom resource's status say.

use serde_json::Value;

use super::verdict::Readiness::{self, Ready, Unknown, Waiting};
use super::vocabulary::{is_among, words_of};

const UNITS: &str = "instances machines members nodes number pods replicas";
const REACHED: &str = "available healthy ready updated";
const WANTED: &str = "desired expected";

pub fn sign(object: &Value) -> Readiness {
    let status = &object["status"];
    let mut sign = Unknown;
    for (key, value) in status.as_object().into_iter().flatten() {
        let words = words_of(key);
        let has = |list| words.iter().any(|word| is_among(word, list));
        let (Some(have), Some(unit)) = (
            value.as_i64(),
            words.iter().find(|word| is_among(word, UNITS)),
        ) else {
            continue;
        };
        if has("unavailable unready unhealthy") && have > 0 {
            sign = sign.and(Waiting(format!("its {key} is {have}")));
        }
        let is_by_design = has("updated") && updates_only_some(object);
        if !has(REACHED) || has(WANTED) || has("min max not") || is_by_design {
            continue;
        }
        sign = sign.and(match wanted(object, unit) {
            Some(wanted) if have < wanted => Waiting(format!("its {key} is {have} of {wanted}")),
            Some(_) => Ready,
            None => Unknown,
        });
    }
    sign.and(rollout(object))
}

/// Such as `1/3` in a field about replicas.
pub fn sign_of_fraction(key: &str, text: &str) -> Readiness {
    let is_count = words_of(key)
        .iter()
        .any(|word| is_among(word, UNITS) || is_among(word, REACHED));
    let numbers = text
        .split_once('/')
        .map(|(have, wanted)| (have.parse::<u32>(), wanted.parse::<u32>()));
    match numbers {
        Some((Ok(have), Ok(wanted))) if is_count && have < wanted => {
            Waiting(format!("its {key} is {text}"))
        }
        Some((Ok(_), Ok(_))) if is_count => Ready,
        _ => Unknown,
    }
}

/// What the status says is wanted comes first, since an autoscaler may overrule the spec.
fn wanted(object: &Value, unit: &str) -> Option<i64> {
    let is_wanted = |key: &str| match words_of(key).as_slice() {
        [first, second, rest @ ..] => {
            is_among(first, WANTED) && second == unit && rest.iter().all(|word| word == "scheduled")
        }
        _ => false,
    };
    let mut fields = object["status"].as_object().into_iter().flatten();
    let stated = fields
        .find(|(key, _)| is_wanted(key))
        .and_then(|(_, count)| count.as_i64());
    stated
        .or(object["spec"][unit].as_i64())
        .or(object["status"][unit].as_i64())
}

/// For kinds that count as a Deployment does, which leaves out a count of zero.
fn rollout(object: &Value) -> Readiness {
    let count = |key: &str| object["status"][key].as_i64();
    let (Some(all), Some(updated)) = (count("replicas"), count("updatedReplicas")) else {
        return Unknown;
    };
    if all > 0
        && count("readyReplicas")
            .or(count("availableReplicas"))
            .is_none()
    {
        Waiting(format!("0 of {all} replicas ready"))
    } else if all > updated && !updates_only_some(object) {
        Waiting(format!("{updated} of {all} replicas updated"))
    } else {
        Unknown
    }
}

fn updates_only_some(object: &Value) -> bool {
    let strategy = &object["spec"]["updateStrategy"];
    let partitions = [
        &strategy["partition"],
        &strategy["rollingUpdate"]["partition"],
    ];
    strategy["type"] == "OnDelete" || partitions.iter().any(|it| !it.is_null() && **it != 0)
}

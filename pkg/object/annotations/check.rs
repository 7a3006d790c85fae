//! Refuses an annotation that would silently do nothing, such as a misspelt `keep`.

use serde_json::Value;

use super::meaning::{
    GENERATE, HELM_POLICY, KEEP, PRUNABLE, UPDATE, UpdatePolicy, keys_to_generate, says,
};
use crate::error::Problem;
use crate::object::{Fields, PodSpec};
use crate::settings::nearest;

const PREFIX: &str = "kubernetes.porter.sh";
const FOR_USERS: [&str; 4] = ["keep", "prunable", "update", "generate"];
/// What the mixin writes itself. A manifest that was exported from a cluster has these too.
const FOR_THE_MIXIN: &[&str] = &[
    "anchored",
    "checksum",
    "claims-v1",
    "entry",
    "former-span",
    "installation",
    "installation-id",
    "operator-version",
    "provider",
    "reconcile",
    "revision",
];

pub fn check(object: &Value) -> Result<(), Problem> {
    let annotations = object["metadata"]["annotations"].as_object();
    for (key, value) in annotations.into_iter().flatten() {
        check_key(key)?;
        check_value(key, value.text("").trim())?;
    }
    check_places(object)?;
    check_update(object)?;
    check_generate(object)
}

fn check_key(key: &str) -> Result<(), Problem> {
    let (prefix, name) = key.rsplit_once('/').unwrap_or(("", key));
    if key == HELM_POLICY
        || (prefix == PREFIX && (FOR_USERS.contains(&name) || FOR_THE_MIXIN.contains(&name)))
    {
        return Ok(());
    }
    let is_meant_for_us =
        nearest(prefix, [PREFIX]).is_some() || prefix.split('.').any(|part| part == "porter");
    let policies = UpdatePolicy::WORDS.map(|(word, _)| word);
    let hint = match (nearest(name, FOR_USERS), nearest(name, policies)) {
        (Some(known), _) if is_meant_for_us => format!("did you mean `{PREFIX}/{known}`?"),
        (_, Some(word)) if is_meant_for_us => format!("did you mean `{UPDATE}: {word}`?"),
        _ if prefix == PREFIX => format!("use {}", choice(&FOR_USERS)),
        _ if nearest(key, [HELM_POLICY]).is_some() => format!("did you mean `{HELM_POLICY}`?"),
        _ => return Ok(()),
    };
    Err(Problem::new(format!("unknown annotation `{key}`")).hint(hint))
}

/// An empty value says nothing, so that a variable can switch an annotation off.
fn check_value(key: &str, text: &str) -> Result<(), Problem> {
    let words: &[&str] = match key {
        KEEP | PRUNABLE => &["true", "false"],
        UPDATE => &UpdatePolicy::WORDS.map(|(word, _)| word),
        // Charts have other values, which Helm passes over too.
        HELM_POLICY if nearest(text, ["keep"]).is_some() => &["keep"],
        _ => return Ok(()),
    };
    if text.is_empty() || words.iter().any(|word| text.eq_ignore_ascii_case(word)) {
        return Ok(());
    }
    Err(
        Problem::new(format!("the annotation `{key}` cannot be `{text}`"))
            .hint(format!("write {}", choice(words))),
    )
}

fn check_places(object: &Value) -> Result<(), Problem> {
    let template = match object.kind() {
        "Pod" => None,
        _ => PodSpec::of(object),
    };
    for key in [KEEP, PRUNABLE, UPDATE, GENERATE] {
        let is_on_pods = [UPDATE, GENERATE].contains(&key)
            && template.is_some_and(|pod| pod.template.annotation(key).is_some());
        let place = if !object["metadata"]["labels"][key].is_null() {
            "as a label"
        } else if is_on_pods {
            "in the pod template"
        } else {
            continue;
        };
        if object.annotation(key).is_none() {
            return Err(Problem::new(format!("`{key}` does nothing {place}"))
                .hint("move it to the object's own `metadata.annotations`"));
        }
    }
    Ok(())
}

fn check_update(object: &Value) -> Result<(), Problem> {
    let policy = UpdatePolicy::of(object);
    if matches!(policy, Some(UpdatePolicy::Replace | UpdatePolicy::Rerun))
        && says(object, KEEP, "true")
    {
        let message = format!("`{UPDATE}` would delete it, which `{KEEP}` forbids");
        return Err(Problem::new(message).hint("remove one of them"));
    }
    if policy != Some(UpdatePolicy::Rerun) || object.is("batch", "Job") {
        return Ok(());
    }
    if !object.is("", "Pod") {
        return Err(Problem::new("only a Job or a Pod can be rerun")
            .hint("the step's `restartOnChange` rolls other workloads"));
    }
    if !["Never", "OnFailure"].contains(&object.text("/spec/restartPolicy")) {
        return Err(Problem::new("it never ends, so it cannot be rerun")
            .hint("give it `restartPolicy: Never` or `OnFailure`"));
    }
    Ok(())
}

fn check_generate(object: &Value) -> Result<(), Problem> {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
    for key in keys_to_generate(object) {
        if !object.is_secret() {
            return Err(Problem::new(format!("`{GENERATE}` is only for a Secret"))
                .hint("generate the value in a Secret, and refer to that"));
        }
        if key.len() > 253 || key == "." || key.starts_with("..") || !key.chars().all(is_allowed) {
            let message = format!("`{GENERATE}` names `{key}`, which is not a valid key");
            return Err(Problem::new(message)
                .hint("use letters, digits, `-`, `_` and `.`, with commas between the keys"));
        }
    }
    Ok(())
}

fn choice(words: &[&str]) -> String {
    format!("`{}`", words.join("` or `"))
}

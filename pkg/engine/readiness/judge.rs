//! Which rules an object is judged by.

use std::sync::LazyLock;

use anyhow::Result;
use serde_json::Value;

use super::conditions::{self, condition_verdict, describe, has_stale_status};
use super::ready_when::{ReadyRule, ReadyWhen};
use super::verdict::Readiness::{self, Failed, Ready, Unknown, Waiting};
use super::{general, pod, workloads};
use crate::object::{Condition, Fields, builtin};

/// A test shows that the file can be read, and that each entry compiles.
pub(super) static WELL_KNOWN: LazyLock<Vec<ReadyWhen>> =
    LazyLock::new(|| serde_yaml::from_str(include_str!("kinds.yaml")).unwrap_or_default());

pub fn verdict(object: &Value) -> Readiness {
    well_known(object).unwrap_or_else(|| without_kind_rules(object))
}

/// A rule is not asked about a status from before the latest change. The status's own words explain its answer.
pub fn by_rule(rule: &ReadyRule, object: &Value) -> Result<Readiness> {
    if let Some(waiting) = in_transit(object) {
        return Ok(waiting);
    }
    let explained = |answer: String| match general::verdict(object).reason() {
        Some(reason) => format!("{reason}; {answer}"),
        None => answer,
    };
    Ok(match rule.verdict(object)? {
        Waiting(answer) => Waiting(explained(answer)),
        Failed(answer) => Failed(explained(answer)),
        verdict => verdict,
    })
}

pub fn has_no_status(object: &Value) -> bool {
    match &object["status"] {
        Value::Object(fields) => fields.is_empty(),
        other => other.is_null(),
    }
}

fn well_known(object: &Value) -> Option<Readiness> {
    static RULES: LazyLock<Vec<Option<ReadyRule>>> = LazyLock::new(|| {
        WELL_KNOWN
            .iter()
            .map(|entry| ReadyRule::compile(&entry.kind, entry).ok())
            .collect()
    });
    // Most steps have none of these kinds, and need not compile any.
    let name = format!("{}.{}", object.kind(), object.group());
    let index = WELL_KNOWN.iter().position(|entry| entry.kind == name)?;

    if conditions::overall(&object["status"]).is_some_and(|found| found.is_stale(object)) {
        return None;
    }
    by_rule(RULES.get(index)?.as_ref()?, object).ok()
}

pub(super) fn without_kind_rules(object: &Value) -> Readiness {
    if let Some(waiting) = in_transit(object) {
        waiting
    } else if builtin::is_group(object.group()) {
        built_in(object)
    } else if has_no_status(object) {
        Ready
    } else {
        general::verdict(object)
    }
}

fn in_transit(object: &Value) -> Option<Readiness> {
    if object.is_terminating() {
        Some(Waiting("it is being deleted".into()))
    } else if has_stale_status(object) {
        Some(Waiting(
            "its controller has not seen the latest change".into(),
        ))
    } else {
        None
    }
}

fn built_in(object: &Value) -> Readiness {
    if let Some(verdict) = workloads::verdict(object) {
        return verdict;
    }
    match (object.group(), object.kind()) {
        ("", "Pod") => pod::verdict(object),
        ("", "PersistentVolumeClaim") => match object.text("/status/phase") {
            "Bound" => Ready,
            "Lost" => Failed("its volume is lost".into()),
            _ => Waiting("it is not bound".into()),
        },
        ("", "Service")
            if object["spec"]["type"] == "LoadBalancer"
                && object.items("/status/loadBalancer/ingress").is_empty() =>
        {
            Waiting("its load balancer has no address".into())
        }
        ("apiextensions.k8s.io", "CustomResourceDefinition") => {
            match Condition::find(object, "NamesAccepted") {
                Some(names) if names.is_false() => Failed(describe(names)),
                _ => condition_verdict(object, "Established", "True"),
            }
        }
        ("apiregistration.k8s.io", "APIService") => condition_verdict(object, "Available", "True"),
        ("", "Node") if Condition::find(object, "Ready").is_some() => {
            condition_verdict(object, "Ready", "True")
        }
        ("", "PersistentVolume") => general::verdict(object),
        // An autoscaler that lacks metrics is not well, but what it scales may be.
        ("autoscaling", _) if general::verdict(object).reason().is_some() => Unknown,
        _ => Ready,
    }
}

//! Steps for the commands that only look at them, where some templates have no value.

use std::collections::BTreeMap;

use anyhow::{Result, bail};
use serde_json::{Map, Value};

use super::fields::StepFields;
use super::script::Script;
use crate::error::Problem;
use crate::manifest;
use crate::settings::has_template;

/// The steps of a script, reduced to `sources` and to what says where their files are. A template that has no value
/// is an error there, and is dropped elsewhere.
pub fn readable_steps(script: &Script, sources: &[&str]) -> Result<Vec<StepFields>> {
    let read = |index: usize| -> Result<StepFields> {
        let Value::Object(mut fields) = script.fields(index, &BTreeMap::new()) else {
            return Ok(StepFields::default());
        };
        let open = open_variables(&fields);
        reduce(&mut fields, sources);
        let may_stay_open =
            |key: &str| ["kubeConfig", "context", "kustomize", "recursive"].contains(&key);
        for (key, value) in fields.iter().filter(|(key, _)| !may_stay_open(key)) {
            // A path is in the bundle whatever its name, but an entry that starts with a template may be a URL.
            let matters = |text: &str| {
                key != "manifests" || manifest::is_url(text) || text.starts_with(['$', '{'])
            };
            if let Some(reference) = open_reference(value, &matters) {
                bail!(
                    Problem::new(format!(
                        "`{}` step {}: `{key}` needs a value for `{reference}`",
                        script.action,
                        index + 1
                    ))
                    .hint("give it with `--param` or `--set`")
                );
            }
        }
        let mut step = script.typed(index, &fields.into())?;
        // In a run, these win over what `variablesFrom` gives.
        if let Some(variables) = &mut step.variables {
            variables.retain(|name, _| !open.contains(name));
        }
        Ok(step)
    };
    (0..script.step_count()).map(read).collect()
}

/// The names of the step's own variables that have a template with no value.
fn open_variables(fields: &Map<String, Value>) -> Vec<String> {
    let variables = fields.get("variables").and_then(Value::as_object);
    let mut names = Vec::new();
    for (name, value) in variables.into_iter().flatten() {
        if open_reference(value, &|_| true).is_some() {
            names.push(name.clone());
        }
    }
    names
}

fn reduce(fields: &mut Map<String, Value>, sources: &[&str]) {
    const CONTEXT: [&str; 7] = [
        "variablesFrom",
        "clusterctlConfig",
        "certManager",
        "repository",
        "variables",
        "kubeConfig",
        "context",
    ];
    const LOCATING: [&str; 8] = [
        "name",
        "version",
        "url",
        "sha256",
        "provider",
        "flavor",
        "template",
        "variables",
    ];
    let is_open = |value: &Value| value.as_str().is_some_and(has_template);
    let close_variables = |fields: &mut Map<String, Value>| match fields.get_mut("variables") {
        Some(Value::Object(variables)) => {
            variables.retain(|_, value| open_reference(value, &|_| true).is_none())
        }
        _ => _ = fields.remove("variables"),
    };
    let is_source = |key: &str| {
        sources.contains(&key)
            || (key == "operator" && sources.contains(&"providers"))
            || (["kustomize", "recursive"].contains(&key) && sources.contains(&"manifests"))
    };
    if sources.contains(&"clusters") {
        lift_cluster_manifests(fields);
    }
    fields.retain(|key, value| {
        is_source(key)
            || (CONTEXT.contains(&key.as_str()) && !(key == "repository" && is_open(value)))
    });
    if !["providers", "clusters"]
        .iter()
        .any(|key| fields.contains_key(*key))
    {
        fields.retain(|key, _| key != "clusterctlConfig" && key != "certManager");
    }
    if !sources.iter().any(|key| fields.contains_key(*key)) && !fields.contains_key("kustomize") {
        fields.retain(|key, _| key != "variables" && key != "variablesFrom");
    }
    close_variables(fields);
    if let Some(images) = fields.get_mut("images") {
        close_images(images);
    }
    for key in ["providers", "clusters"] {
        let entries = fields
            .get_mut(key)
            .and_then(Value::as_array_mut)
            .into_iter()
            .flatten();
        for (index, entry) in entries.filter_map(Value::as_object_mut).enumerate() {
            close_variables(entry);
            // These only tell entries apart.
            let identity = if key == "clusters" {
                "name"
            } else {
                "namespace"
            };
            if let Some(value) = entry.get_mut(identity).filter(|value| is_open(value)) {
                *value = format!("entry-{index}").into();
            }
            entry.retain(|field, value| LOCATING.contains(&field.as_str()) || !is_open(value));
        }
    }
}

/// To a command that only looks, it is all the same which cluster gets a manifest.
fn lift_cluster_manifests(fields: &mut Map<String, Value>) {
    let listed = |entries: Option<Value>| match entries {
        Some(Value::Array(entries)) => entries,
        one => Vec::from_iter(one),
    };
    let mut lifted = Vec::new();
    let clusters = fields.get_mut("clusters").and_then(Value::as_array_mut);
    for entry in clusters
        .into_iter()
        .flatten()
        .filter_map(Value::as_object_mut)
    {
        entry.remove("selfManaged");
        lifted.extend(listed(entry.remove("manifests")));
    }
    if !lifted.is_empty() {
        let all = [listed(fields.remove("manifests")), lifted].concat();
        fields.insert("manifests".into(), all.into());
    }
}

/// An override that only a parameter gives is the installer's, not the bundle's.
fn close_images(images: &mut Value) {
    match images {
        Value::Object(fields) => fields.values_mut().for_each(close_images),
        Value::String(text) if has_template(text) => *images = Value::Null,
        _ => {}
    }
}

/// The first template in a text that `matters`. The text around it is left out, since a URL may hold credentials.
fn open_reference<'a>(value: &'a Value, matters: &dyn Fn(&str) -> bool) -> Option<&'a str> {
    match value {
        Value::String(text) if matters(text) => {
            let rest = &text[text.find("${").or(text.find("{{"))?..];
            Some(
                rest.split('}')
                    .next()?
                    .trim_start_matches(['$', '{'])
                    .trim(),
            )
        }
        Value::Array(items) => items.iter().find_map(|item| open_reference(item, matters)),
        Value::Object(fields) => fields
            .values()
            .find_map(|field| open_reference(field, matters)),
        _ => None,
    }
}

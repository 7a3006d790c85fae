//! Placeholders that would reach the cluster in place of the values that they stand for.

use anyhow::{Result, bail};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::Value;

use super::Run;
use super::providers::Origins;
use crate::error::Problem;
use crate::object::{Fields, Object};
use crate::porter::Step;
use crate::yaml::{Usage, whole_reference};

/// What only Porter's templates start with.
const PORTERS: [&str; 5] = [
    "bundle.parameters.",
    "bundle.credentials.",
    "bundle.outputs.",
    "bundle.custom.",
    "bundle.images.",
];

/// For objects that are about to be applied.
pub fn check(step: &Step, objects: &[Object], usage: &Usage) -> Result<()> {
    for object in objects {
        if let Some(reference) = porters_template(object) {
            bail!(Problem::new(format!("{}: `${{ {reference} }}` has no value, since Porter fills in only `porter.yaml`", object.origin)).hint(format!("write `${{NAME}}` here, and `NAME: \"${{ {reference} }}\"` in the step's `variables`")));
        }
        if step.variables.is_some() && object.is("", "Secret") {
            check_secret(object, usage)?;
        }
    }
    Ok(())
}

/// For a step whose providers and clusters have been rendered. `fields` is the step as written.
pub async fn check_spelling(run: &Run<'_>, origins: &Origins, fields: &Value) -> Result<()> {
    if !run.step.has_templates() || run.action().is_uninstall() {
        return Ok(());
    }
    let entries = fields
        .items("/providers")
        .iter()
        .chain(fields.items("/clusters"));
    let of_entries = entries
        .filter_map(|entry| entry["variables"].as_object())
        .flat_map(|variables| variables.keys());
    let of_step = run
        .step
        .variables
        .iter()
        .flat_map(|variables| variables.keys());
    origins
        .catalog()
        .await?
        .variables
        .usage()
        .check_spelling(of_step.chain(of_entries))
}

fn check_secret(secret: &Object, usage: &Usage) -> Result<()> {
    let origin = &secret.origin;
    for field in ["stringData", "data"] {
        for (key, value) in secret[field].as_object().into_iter().flatten() {
            let decoded = BASE64_STANDARD
                .decode(value.text(""))
                .ok()
                .filter(|_| field == "data");
            let text = decoded
                .as_deref()
                .map_or(value.text("").into(), String::from_utf8_lossy);
            let Some(name) = whole_reference(&text) else {
                continue;
            };
            if usage.open.contains_key(name) {
                bail!(Problem::new(format!("{origin}: the Secret `{}` would hold the placeholder `${{{name}}}` as its `{key}`", secret.name())).hint(format!("give `{name}` in the step's `variables`")));
            }
            // What is not open came from a variable, unless base64 has hidden it in a file.
            if decoded.is_some() && origin.line > 0 {
                bail!(Problem::new(format!("{origin}: the Secret `{}` has a placeholder in base64 as its `{key}`, where none is filled in", secret.name())).hint("write it under `stringData`"));
            }
        }
    }
    Ok(())
}

/// Text of several lines is passed over: it may be a `porter.yaml` in a ConfigMap.
fn porters_template(value: &Value) -> Option<&str> {
    match value {
        Value::String(text) if !text.contains('\n') => {
            let mut references = text
                .split("${")
                .skip(1)
                .filter_map(|rest| Some(rest.split_once('}')?.0.trim()));
            references.find(|reference| PORTERS.iter().any(|start| reference.starts_with(start)))
        }
        Value::Array(items) => items.iter().find_map(porters_template),
        Value::Object(map) => map.values().find_map(porters_template),
        _ => None,
    }
}

//! Placeholders that would reach the cluster in place of the values that they stand for.

use anyhow::{Result, bail};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::Value;

use crate::error::Problem;
use crate::object::{Fields, Object};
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
pub fn check(objects: &[Object], usage: &Usage, has_variables: bool) -> Result<()> {
    for object in objects {
        if let Some(reference) = porters_template(object) {
            bail!(Problem::new(format!("{}: `${{ {reference} }}` has no value, since Porter fills in only `porter.yaml`", object.origin)).hint(format!("write `${{NAME}}` here, and `NAME: \"${{ {reference} }}\"` in the step's `variables`")));
        }
        if has_variables && object.is("", "Secret") {
            check_secret(object, usage)?;
        }
    }
    Ok(())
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

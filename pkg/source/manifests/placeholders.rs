//! Placeholders that would reach the cluster in place of the values that they stand for.

use std::sync::LazyLock;

use anyhow::{Result, bail};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use regex::Regex;
use serde_json::Value;

use crate::error::Problem;
use crate::object::secret;
use crate::object::{Fields, Object};
use crate::yaml::{Usage, whole_reference};

/// One of Porter's templates, in either pair of braces.
static PORTERS: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let values = r"(?:parameters|credentials|outputs|custom|images|dependencies)\.[\w.-]+";
    let facts = "name|version|description|installerImage";
    Regex::new(&format!(
        r"(?:\$\{{|\{{\{{)\s*(bundle\.(?:{values}|{facts}))\s*\}}"
    ))
    .ok()
});

/// For objects that are about to be applied.
pub fn check(objects: &[Object], usage: &Usage, has_variables: bool) -> Result<()> {
    for object in objects {
        if let Some(reference) = porters_template(object) {
            bail!(
                Problem::new(format!(
                    "{}: `${{ {reference} }}` has no value, since Porter fills in only \
                     `porter.yaml`",
                    object.origin
                ))
                .hint(format!(
                    "write `${{NAME}}` here, and `NAME: \"${{ {reference} }}\"` in the step's \
                     `variables`"
                ))
            );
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
            let (text, is_encoded) = match BASE64_STANDARD.decode(value.text("")) {
                Ok(bytes) if field == "data" => {
                    (String::from_utf8_lossy(&bytes).into_owned(), true)
                }
                _ => (value.text("").to_owned(), false),
            };
            let Some(name) = whole_reference(&text) else {
                continue;
            };
            if usage.open.contains_key(name) {
                bail!(
                    Problem::new(format!(
                        "{origin}: the Secret `{}` would hold the placeholder `${{{name}}}` as \
                         its `{key}`",
                        secret.name()
                    ))
                    .hint(format!("give `{name}` in the step's `variables`"))
                );
            }
            // What is not open came from a variable, unless base64 has hidden it in a file.
            if is_encoded && origin.line > 0 {
                bail!(
                    Problem::new(format!(
                        "{origin}: the Secret `{}` has a placeholder in base64 as its `{key}`, \
                         where none is filled in",
                        secret.name()
                    ))
                    .hint("write it under `stringData`")
                );
            }
        }
    }
    Ok(())
}

fn porters_template(object: &Value) -> Option<String> {
    let mut decoded = Vec::new();
    if object.is_secret() {
        let keys = object["data"]
            .as_object()
            .into_iter()
            .flat_map(|data| data.keys());
        decoded.extend(keys.filter_map(|key| String::from_utf8(secret::value(object, key)?).ok()));
    }
    template_in(object).or_else(|| template_in(&decoded.into()))
}

/// Text of several lines is passed over: it may be a `porter.yaml` in a ConfigMap.
fn template_in(value: &Value) -> Option<String> {
    match value {
        Value::String(text) if !text.trim().contains('\n') => {
            Some(PORTERS.as_ref()?.captures(text)?[1].to_owned())
        }
        Value::Array(items) => items.iter().find_map(template_in),
        Value::Object(map) => map.values().find_map(template_in),
        _ => None,
    }
}

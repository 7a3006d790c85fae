//! How Porter reads a `porter.yaml`: its actions, parameters, templates and paths.

use std::path::{Component, PathBuf};

use anyhow::Result;
use regex::Regex;
use serde_json::Value;

use crate::object::Fields;

/// Where the bundle's folder is in its image.
const BUNDLE_DIR: &str = "/cnab/app";
const NOT_ACTIONS: [&str; 8] = [
    "required",
    "files",
    "mixins",
    "parameters",
    "credentials",
    "outputs",
    "state",
    "maintainers",
];

pub fn is_action(key: &str, value: &Value) -> bool {
    value.is_array() && !NOT_ACTIONS.contains(&key)
}

/// Whether a template gives the path of the parameter or credential, not its value.
pub fn is_file_parameter(declared: &Value) -> bool {
    !declared.text("/path").is_empty() && declared["env"].is_null()
}

/// Finds a bundle's templates. Its first group is the reference.
pub fn template(document: &Value) -> Result<Regex> {
    let uses_braces =
        !document.is_null() && ["", "1.0.0-alpha.1"].contains(&document.text("/schemaVersion"));
    let template = if uses_braces {
        r"\{\{\{?\s*([\w.\-]+)\s*\}?\}\}"
    } else {
        r"\$\{\s*([\w.\-]+)\s*\}"
    };
    Ok(Regex::new(template)?)
}

/// Whether the values of a parameter with this schema are maps or lists.
pub fn is_collection(schema: &Value) -> bool {
    schema["type"] == "object" || schema["type"] == "array"
}

/// The variable in which Porter passes a parameter that names none.
pub fn variable_of(parameter: &str) -> String {
    parameter.to_uppercase().replace(['-', '.'], "_")
}

pub fn local_path(text: &str) -> String {
    let path = text.strip_prefix("file://").unwrap_or(text);
    match path.strip_prefix(BUNDLE_DIR) {
        Some(rest) if rest.is_empty() || rest.starts_with('/') => format!(".{rest}"),
        _ => text.into(),
    }
}

/// For comparing paths that may be spelled differently.
pub fn plain_path(text: &str) -> PathBuf {
    let path = PathBuf::from(local_path(text));
    let parts = path.components();
    parts.filter(|part| *part != Component::CurDir).collect()
}

pub fn text_of(value: &Value) -> Option<String> {
    match value {
        Value::Null => None,
        Value::String(text) => Some(text.clone()),
        other => Some(other.to_string()),
    }
}

//! A whole `porter.yaml`, with its templates filled in as Porter would, for running steps with no image built.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use regex::{Captures, Regex};
use serde_json::Value;

use super::Input;
use crate::error::Problem;
use crate::object::Fields;
use crate::settings::nearest;

/// Where the bundle's folder is in its image.
const BUNDLE_DIR: &str = "/cnab/app";
/// The fields of an entry of `images` that are empty if left out. A digest is not: `porter build` looks it up.
const IMAGE_FIELDS: [&str; 5] = ["description", "imageType", "repository", "mediaType", "tag"];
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
    let uses_braces = ["", "1.0.0-alpha.1"].contains(&document.text("/schemaVersion"));
    let template = if uses_braces {
        r"\{\{\{?\s*([\w.\-]+)\s*\}?\}\}"
    } else {
        r"\$\{\s*([\w.\-]+)\s*\}"
    };
    Ok(Regex::new(template)?)
}

pub struct Bundle {
    folder: PathBuf,
    /// The variables that Porter would set for parameters and credentials, each with whether the user gave its value.
    variables: Vec<(String, String, bool)>,
    /// By reference, such as `bundle.parameters.replicas`.
    values: BTreeMap<String, String>,
    template: Regex,
    text: String,
}

/// What the process must take on before it runs a bundle's steps.
pub struct BundleEnvironment {
    /// The working folder.
    pub folder: PathBuf,
    /// Each can be set.
    pub variables: Vec<(String, OsString)>,
}

impl Bundle {
    pub fn environment(&self) -> Result<BundleEnvironment> {
        let mut variables: BTreeMap<String, OsString> = BTreeMap::new();
        for (name, value, is_passed) in &self.variables {
            let is_valid = !name.is_empty() && !name.contains(['=', '\0']) && !value.contains('\0');
            if is_valid && (*is_passed || std::env::var_os(name).is_none()) {
                variables.insert(name.clone(), value.into());
            }
        }
        // These are relative to where the command was typed.
        for name in [
            "KUBECONFIG",
            "KUBERNETES_MIXIN_CACHE",
            "KUBERNETES_MIXIN_OUTPUTS",
            "SSL_CERT_FILE",
        ] {
            if let Some(paths) = variables.remove(name).or_else(|| std::env::var_os(name)) {
                let anchored =
                    std::env::split_paths(&paths).filter_map(|path| std::path::absolute(path).ok());
                variables.insert(name.into(), std::env::join_paths(anchored)?);
            }
        }
        Ok(BundleEnvironment {
            folder: self.folder.clone(),
            variables: variables.into_iter().collect(),
        })
    }

    pub fn new(
        input: &Input,
        parameters: &[(String, String)],
        references: &[(String, String)],
    ) -> Result<Self> {
        let document = &input.value;
        let file = std::path::absolute(input.file.as_deref().unwrap_or(Path::new("porter.yaml")))?;
        let declared = document.items("/parameters");
        let names = || declared.iter().map(|parameter| parameter.text("/name"));
        if let Some((name, _)) = parameters
            .iter()
            .find(|(name, _)| !names().any(|declared| declared == name))
        {
            let hint = nearest(name, names()).map_or(
                "`--set PATH=VALUE` gives any other reference".into(),
                |near| format!("did you mean `{near}`?"),
            );
            bail!(Problem::new(format!("`{}` has no parameter `{name}`", input.name)).hint(hint));
        }
        let mut values = BTreeMap::new();
        for key in ["name", "version", "description", "custom", "images"] {
            flatten(format!("bundle.{key}"), &document[key], &mut values);
        }
        for (alias, _) in document["images"].as_object().into_iter().flatten() {
            for field in IMAGE_FIELDS {
                values
                    .entry(format!("bundle.images.{alias}.{field}"))
                    .or_default();
            }
        }
        let mut variables = Vec::new();
        for parameter in declared {
            let (name, path) = (parameter.text("/name"), parameter.text("/path"));
            let passed = parameters
                .iter()
                .rfind(|(given, _)| given == name)
                .map(|(_, value)| value.clone());
            let is_passed = passed.is_some();
            let is_file = is_file_parameter(parameter);
            let value = match passed {
                Some(local) if is_file => Some(std::path::absolute(local)?.display().to_string()),
                None if is_file => Some(path.to_owned()),
                passed => passed.or_else(|| text_of(&parameter["default"])),
            };
            let Some(value) = value else { continue };
            if !is_file {
                let derived = || name.to_uppercase().replace(['-', '.'], "_");
                variables.push((
                    parameter["env"].as_str().map_or_else(derived, Into::into),
                    value.clone(),
                    is_passed,
                ));
            }
            if parameter["type"] == "object" {
                flatten(
                    format!("bundle.parameters.{name}"),
                    &serde_json::from_str(&value).unwrap_or_default(),
                    &mut values,
                );
            }
            values.insert(format!("bundle.parameters.{name}"), value);
        }
        values.extend(references.iter().cloned());
        for credential in document.items("/credentials") {
            let value = values.get(&format!("bundle.credentials.{}", credential.text("/name")));
            variables.extend(
                credential["env"]
                    .as_str()
                    .zip(value)
                    .map(|(name, value)| (name.into(), value.clone(), true)),
            );
        }
        let folder = file
            .parent()
            .context("the bundle has no folder")?
            .to_owned();
        Ok(Self {
            folder,
            variables,
            values,
            template: template(document)?,
            text: input.text.clone(),
        })
    }

    /// Fills in a step. A reference with no value stays as written, and is added to `open`.
    pub fn render(
        &self,
        value: &Value,
        outputs: &BTreeMap<String, String>,
        open: &mut BTreeSet<String>,
    ) -> Value {
        self.render_field(value, true, outputs, open)
    }

    fn render_field(
        &self,
        value: &Value,
        may_be_path: bool,
        outputs: &BTreeMap<String, String>,
        open: &mut BTreeSet<String>,
    ) -> Value {
        match value {
            Value::Array(items) => items
                .iter()
                .map(|item| self.render_field(item, may_be_path, outputs, open))
                .collect(),
            Value::Object(fields) => {
                let is_text = |key: &str| ["variables", "description", "value"].contains(&key);
                let render = |(key, field): (&String, &Value)| {
                    (
                        key.clone(),
                        self.render_field(field, may_be_path && !is_text(key), outputs, open),
                    )
                };
                Value::Object(fields.iter().map(render).collect())
            }
            Value::String(written) => {
                let fill = |found: &Captures| {
                    let reference = &found[1];
                    let from_environment = || std::env::var(reference.strip_prefix("env.")?).ok();
                    let from_step = || {
                        outputs
                            .get(reference.strip_prefix("bundle.outputs.")?)
                            .cloned()
                    };
                    self.values
                        .get(reference)
                        .cloned()
                        .or_else(from_step)
                        .or_else(from_environment)
                        .unwrap_or_else(|| {
                            open.insert(reference.to_owned());
                            found[0].to_owned()
                        })
                };
                let text = self.template.replace_all(written, fill);
                // Porter fills in the text of the YAML, where nothing at all is null.
                let is_quoted = || {
                    ['"', '\'']
                        .iter()
                        .any(|quote| self.text.contains(&format!("{quote}{written}{quote}")))
                };
                if let Ok(parsed @ (Value::Array(_) | Value::Object(_))) =
                    serde_json::from_str(&text)
                    && may_be_path
                    && text != *written
                    && !is_quoted()
                {
                    return with_local_paths(parsed);
                }
                match text.as_ref() {
                    "" if !is_quoted() => Value::Null,
                    _ if may_be_path => with_local_paths(text.into()),
                    _ => text.into(),
                }
            }
            other => other.clone(),
        }
    }
}

/// Paths in the image become paths in the bundle's folder, which is the working folder.
fn with_local_paths(value: Value) -> Value {
    match value {
        Value::Array(items) => items.into_iter().map(with_local_paths).collect(),
        Value::String(text) => local_path(&text).into(),
        other => other,
    }
}

pub fn local_path(text: &str) -> String {
    let path = text.strip_prefix("file://").unwrap_or(text);
    match path.strip_prefix(BUNDLE_DIR) {
        Some(rest) if rest.is_empty() || rest.starts_with('/') => format!(".{rest}"),
        _ => text.into(),
    }
}

pub fn text_of(value: &Value) -> Option<String> {
    match value {
        Value::Null => None,
        Value::String(text) => Some(text.clone()),
        other => Some(other.to_string()),
    }
}

fn flatten(path: String, value: &Value, values: &mut BTreeMap<String, String>) {
    for (key, inner) in value.as_object().into_iter().flatten() {
        flatten(format!("{path}.{key}"), inner, values);
    }
    values.extend(text_of(value).map(|text| (path, text)));
}

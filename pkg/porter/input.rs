//! A YAML document from Porter or from the author.

use std::io::{IsTerminal, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;

use super::NAME;
use crate::error::Problem;
use crate::event;
use crate::object::Fields;
use crate::yaml::{self, limits};

const DEFAULT_FILE: &str = "porter.yaml";
const STANDARD_INPUT: &str = "standard input";

pub struct Input {
    pub(super) name: String,
    pub(super) file: Option<PathBuf>,
    pub(super) text: String,
    pub(super) value: Value,
}

impl Input {
    /// Reads `file`, of which `-` is standard input. With none, that is read too, and if it gives nothing, the
    /// `porter.yaml` of the working folder.
    pub fn read(file: Option<&Path>) -> Result<Self> {
        if let Some(path) = file.filter(|path| *path != Path::new("-")) {
            return Self::parse(yaml::read_text(path)?, Some(path));
        }
        let piped = read_standard_input()?;
        if file.is_none() && piped.as_ref().is_none_or(|text| text.is_empty()) {
            let path = Self::default_file().with_context(|| {
                Problem::new(format!(
                    "this folder has no `{DEFAULT_FILE}`, and standard input has no steps"
                ))
                .hint("go to the bundle's folder, or name its file with `-f`")
            })?;
            event::note(format_args!("Using ./{DEFAULT_FILE}"));
            return Self::read(Some(path));
        }
        let text = piped.with_context(|| {
            Problem::new("there is no input").hint("pipe it in, or give `-f porter.yaml`")
        })?;
        Self::parse(text, None)
    }

    /// Steps that a command has put together, as Porter would send them.
    pub fn generated(name: &str, payload: Value) -> Self {
        Self {
            name: name.into(),
            file: None,
            text: payload.to_string(),
            value: payload,
        }
    }

    /// The working folder's `porter.yaml`, if it has one.
    pub fn default_file() -> Option<&'static Path> {
        Some(Path::new(DEFAULT_FILE)).filter(|path| path.is_file())
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn is_file(&self) -> bool {
        self.file.is_some()
    }

    /// Where the relative paths of its steps start.
    pub(super) fn folder(&self) -> Result<PathBuf> {
        let bundle = match &self.file {
            Some(file) if is_bundle(&self.value) => file,
            _ => Path::new(DEFAULT_FILE),
        };
        Ok(std::path::absolute(bundle)?.with_file_name(""))
    }

    fn parse(text: String, file: Option<&Path>) -> Result<Self> {
        let name = file.map_or(STANDARD_INPUT.into(), |path| path.display().to_string());
        let value = yaml::parse_steps(&text, &name)?;
        ensure!(
            value.is_object() || value.is_null(),
            Problem::new(format!("`{name}` is not a YAML map"))
                .hint("give a `porter.yaml`, or `install: [{kubernetes: …}]`")
        );
        Ok(Self {
            name,
            file: file.map(Path::to_owned),
            text,
            value,
        })
    }

    /// The mixin's configuration, from a `porter.yaml` or from what Porter sends to `build` and `lint`.
    pub(super) fn config(&self) -> &Value {
        if is_bundle(&self.value) {
            mixin_config(&self.value)
        } else {
            &self.value["config"]
        }
    }
}

/// The text of a file that a step names. A relative path starts at `folder`.
pub fn read_named(folder: &Path, name: &str) -> Result<String> {
    let path = folder.join(name);
    if !path.is_file() {
        let verdict = if path.exists() {
            "is not a file"
        } else {
            "does not exist"
        };
        let start = std::path::absolute(folder.join("."))?;
        bail!(
            Problem::new(format!("`{}` {verdict}", crate::manifest::printable(name))).hint(
                format!(
                    "name a file of the bundle; relative paths start at `{}`",
                    start.display()
                )
            )
        );
    }
    yaml::read_text(&path)
}

/// Nothing is read from a terminal.
fn read_standard_input() -> Result<Option<String>> {
    if std::io::stdin().is_terminal() {
        return Ok(None);
    }
    let mut bytes = Vec::new();
    std::io::stdin()
        .take(limits::SETTINGS_BYTES as u64 + 2)
        .read_to_end(&mut bytes)
        .context("cannot read standard input")?;
    yaml::check_settings_size(bytes.len(), STANDARD_INPUT)?;
    Ok(Some(yaml::decode(&bytes, STANDARD_INPUT)?))
}

pub fn is_bundle(document: &Value) -> bool {
    document.get("mixins").is_some()
}

/// What is nested under this mixin's entry, whose key may carry a version constraint.
pub fn mixin_config(document: &Value) -> &Value {
    let mut entries = document
        .items("/mixins")
        .iter()
        .filter_map(Value::as_object)
        .flatten();
    entries
        .find(|(key, _)| key.split('@').next() == Some(NAME))
        .map_or(&Value::Null, |(_, config)| config)
}

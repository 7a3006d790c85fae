//! A YAML document from Porter or from the author.

use std::io::{IsTerminal, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::NAME;
use crate::error::Problem;
use crate::object::Fields;
use crate::yaml::{self, limits};

pub struct Input {
    pub(super) name: String,
    pub(super) file: Option<PathBuf>,
    pub(super) text: String,
    pub(super) value: Value,
}

impl Input {
    /// Reads `file`, or standard input when there is none or it is `-`.
    pub fn read(file: Option<&Path>) -> Result<Self> {
        let file = file.filter(|path| *path != Path::new("-"));
        let name = file.map_or("standard input".into(), |path| path.display().to_string());
        let text = match file {
            Some(path) => yaml::read_text(path)?,
            None => {
                ensure!(
                    !std::io::stdin().is_terminal(),
                    Problem::new("there is no input").hint("pipe it in, or give `-f porter.yaml`")
                );
                let mut bytes = Vec::new();
                std::io::stdin()
                    .take(limits::SETTINGS_BYTES as u64 + 2)
                    .read_to_end(&mut bytes)
                    .context("cannot read standard input")?;
                yaml::check_settings_size(bytes.len(), &name)?;
                yaml::decode(&bytes, &name)?
            }
        };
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

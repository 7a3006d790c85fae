//! `variablesFrom`: YAML files of variables.

use std::path::Path;

use anyhow::{Context, Result, bail};
use serde_json::Value;

use super::fields::StepFields;
use super::input::read_named;
use crate::error::Problem;
use crate::settings::{Templates, has_template};
use crate::yaml::{self, GivenVariables};

/// Adds the files' variables to the step's own, which win. Of the files, the later one wins. Relative paths start at
/// `folder`.
pub fn merge(step: &mut StepFields, folder: &Path, templates: Templates) -> Result<()> {
    if step.variables_from.is_empty() {
        return Ok(());
    }
    let mut variables = GivenVariables::new();
    for entry in &step.variables_from {
        let is_open = templates == Templates::Unrendered && has_template(entry);
        if !entry.is_empty() && !is_open {
            variables.extend(read(folder, entry)?);
        }
    }
    variables.extend(step.variables.take().unwrap_or_default());
    step.variables = Some(variables);
    Ok(())
}

pub fn read(folder: &Path, entry: &str) -> Result<GivenVariables> {
    let text = read_named(folder, entry).context("`variablesFrom`")?;
    let parse = || match yaml::parse_variables(&text, entry)? {
        // A failed redirection leaves that, and another file's values would hold in its place.
        Value::Null if text.trim().is_empty() => bail!(
            Problem::new(format!("`{entry}` is empty"))
                .hint("restore the file; if it is to give no variables, put a comment in it")
        ),
        Value::Null => Ok(GivenVariables::new()),
        Value::Object(map) => Ok(map
            .into_iter()
            .map(|(name, value)| (name, value.into()))
            .collect()),
        _ => bail!(
            Problem::new(format!("`{entry}` is not a YAML map"))
                .hint("write each variable as `NAME: value`")
        ),
    };
    parse().context("`variablesFrom`")
}

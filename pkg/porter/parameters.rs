//! Values for a bundle's parameters: from a parameter set, and checked as Porter checks them.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;

use super::bundle::{is_file_parameter, text_of};
use super::input::Input;
use super::invocation::Selection;
use crate::error::Problem;
use crate::object::Fields;
use crate::yaml;

/// A parameter's keys that are Porter's own. The others are its JSON Schema.
const NOT_SCHEMA: [&str; 6] = ["name", "sensitive", "source", "applyTo", "env", "path"];

/// `selection`, with the values of its parameter sets among its parameters. The last value of a name wins, and is
/// checked.
pub fn settle(input: &Input, selection: &Selection) -> Result<Selection> {
    let mut parameters = Vec::new();
    for file in &selection.parameter_sets {
        let values = read_set(file, input, selection);
        parameters.extend(values.with_context(|| format!("`{}`", file.display()))?);
    }
    parameters.extend_from_slice(&selection.parameters);
    for declared in input.value.items("/parameters") {
        let given = parameters
            .iter()
            .rfind(|(name, _)| declared["name"] == *name);
        if let Some((_, value)) = given
            && !is_file_parameter(declared)
        {
            check(declared, value)?;
        }
    }
    Ok(Selection {
        parameters,
        ..selection.clone()
    })
}

/// `selection`, and one more for each other value in the `enum` of a parameter that it leaves open.
pub fn choices(input: &Input, selection: &Selection) -> Result<Vec<Selection>> {
    let mut usual = Selection {
        parameter_sets: Vec::new(),
        ..settle(input, selection)?
    };
    let mut others = Vec::new();
    for declared in input.value.items("/parameters") {
        let name = declared.text("/name");
        if usual.parameters.iter().any(|(given, _)| given == name) {
            continue;
        }
        let values = declared.items("/enum").iter();
        let values = values
            .filter(|value| **value != declared["default"])
            .filter_map(text_of);
        let mut values = values.map(|value| (name.to_owned(), value));
        if declared["default"].is_null() {
            usual.parameters.extend(values.next());
        }
        others.extend(values);
    }
    let mut all = vec![usual.clone()];
    for other in others {
        let mut selection = usual.clone();
        selection.parameters.push(other);
        all.push(selection);
    }
    Ok(all)
}

fn read_set(file: &Path, input: &Input, selection: &Selection) -> Result<Vec<(String, String)>> {
    let set = yaml::parse_steps(&yaml::read_text(file)?, &file.display().to_string())?;
    ensure!(
        set["parameters"].is_array(),
        Problem::new("it has no list of `parameters`")
            .hint("`porter parameters show NAME -o yaml` prints a parameter set")
    );
    let mut values = Vec::new();
    for entry in set.items("/parameters") {
        let name = entry.text("/name");
        if selection.parameters.iter().any(|(given, _)| given == name) {
            continue;
        }
        let mut declared = input.value.items("/parameters").iter();
        let is_file = declared.any(|one| one["name"] == name && is_file_parameter(one));
        values.push((name.to_owned(), resolve(name, &entry["source"], is_file)?));
    }
    Ok(values)
}

fn resolve(name: &str, source: &Value, is_file: bool) -> Result<String> {
    if let Some(value) = text_of(&source["value"]) {
        return Ok(value);
    }
    if let Some(variable) = source["env"].as_str() {
        return std::env::var(variable)
            .ok()
            .with_context(|| format!("`{name}` comes from `{variable}`, which is not set"));
    }
    match source["path"].as_str() {
        Some(path) if is_file => Ok(path.into()),
        Some(path) => std::fs::read_to_string(path)
            .with_context(|| format!("`{name}` comes from `{path}`, which cannot be read")),
        None => bail!(
            Problem::new(format!(
                "the `source` of `{name}` is not `value`, `env` or `path`"
            ))
            .hint(format!(
                "only Porter runs commands and reads secret stores; give `--param {name}=VALUE`"
            ))
        ),
    }
}

/// Refuses what the parameter's `type`, `enum` or bounds rule out. The value is not quoted, as it may be sensitive.
fn check(parameter: &Value, text: &str) -> Result<()> {
    let (name, kind) = (parameter.text("/name"), parameter.text("/type"));
    let value = match kind {
        "file" => return Ok(()),
        "" | "string" => Some(text.into()),
        "boolean" => text.to_lowercase().parse::<bool>().ok().map(Value::from),
        "integer" => text.parse::<i64>().ok().map(Value::from),
        _ => serde_json::from_str(text).ok(),
    };
    let value: Value =
        value.with_context(|| format!("the parameter `{name}` takes a value of type `{kind}`"))?;
    let mut schema = parameter.as_object().cloned().unwrap_or_default();
    schema.retain(|key, _| !NOT_SCHEMA.contains(&key.as_str()));
    // A schema that is itself wrong is for `porter build` to report.
    let Ok(validator) = jsonschema::draft7::new(&schema.into()) else {
        return Ok(());
    };
    let Err(error) = validator.validate(&value) else {
        return Ok(());
    };
    let choices = parameter.items("/enum");
    if !choices.is_empty() && !choices.contains(&value) {
        let choices: Vec<String> = choices.iter().filter_map(text_of).collect();
        bail!(
            "the parameter `{name}` must be one of `{}`",
            choices.join("`, `")
        );
    }
    bail!("the parameter `{name}` is not valid: {}", error.masked())
}

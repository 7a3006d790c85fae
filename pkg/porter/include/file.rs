//! A file of steps.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use regex::Regex;
use serde_json::Value;

use crate::error::Problem;
use crate::porter::input::read_named;
use crate::porter::listed::{IncludedFile, Written};
use crate::porter::version::NAME;
use crate::yaml;

pub fn read(folder: &Path, name: &str, template: &Regex) -> Result<Vec<Written>> {
    let text = read_named(folder, name).context("`include`")?;
    let entries = match yaml::parse_steps(&text, name)? {
        Value::Array(entries) if !entries.is_empty() => entries,
        _ => bail!(
            Problem::new(format!("`{name}` is not a list of steps")).hint(format!(
                "start each step with `- {NAME}:`, as under an action in porter.yaml"
            ))
        ),
    };
    let file = Arc::new(IncludedFile {
        name: name.into(),
        text,
    });
    let step = |(entry, number): (Value, usize)| {
        let fields =
            fields_of(entry, template).with_context(|| format!("{name}: step {number}"))?;
        Ok(Written {
            fields,
            file: Some(file.clone()),
            number,
        })
    };
    entries.into_iter().zip(1..).map(step).collect()
}

fn fields_of(mut entry: Value, template: &Regex) -> Result<Value> {
    let has_one_key = entry.as_object().is_some_and(|entry| entry.len() == 1);
    ensure!(
        has_one_key && entry[NAME].is_object(),
        Problem::new(format!("it must have the one key `{NAME}`"))
            .hint("indent the step's fields under it; other mixins' steps belong in porter.yaml")
    );
    if let Some(key) = key_with_template(&entry, template) {
        bail!(
            Problem::new(format!("the key `{key}` has a template"))
                .hint("only values are filled in; write the key out")
        );
    }
    Ok(entry[NAME].take())
}

fn key_with_template<'a>(value: &'a Value, template: &Regex) -> Option<&'a str> {
    match value {
        Value::Array(items) => items
            .iter()
            .find_map(|item| key_with_template(item, template)),
        Value::Object(fields) => fields.iter().find_map(|(key, field)| {
            if template.is_match(key) {
                Some(key.as_str())
            } else {
                key_with_template(field, template)
            }
        }),
        _ => None,
    }
}

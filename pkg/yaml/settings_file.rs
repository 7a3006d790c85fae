//! The YAML of settings: steps, `porter.yaml` and `clusterctl.yaml`. Their owners read YAML 1.2, where `no` is text.

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::documents;
use super::limits::{Budget, MIB, SETTINGS_BYTES};
use super::variables::Placeholders;
use crate::error::Problem;

/// A number that would lose its spelling, such as `1.10` or `0x1F`, is text.
pub fn parse_settings(text: &str, name: &str) -> Result<Value> {
    parse(text, name, &|value, _| value.is_number())
}

/// As [`parse_settings`], but a fraction stays a number for its field to refuse, since Porter passes `1.10` on as `1.1`.
pub fn parse_steps(text: &str, name: &str) -> Result<Value> {
    parse(text, name, &|value, parent| {
        (value.is_number() && !value.is_f64()) || (value.is_boolean() && parent == "variables")
    })
}

/// A map of variables, each of which keeps its spelling.
pub fn parse_variables(text: &str, name: &str) -> Result<Value> {
    parse(text, name, &|value, parent| {
        value.is_number() || (value.is_boolean() && parent.is_empty())
    })
}

/// Takes a scalar, and the key of the map that it is in.
type KeepsSpelling<'a> = &'a dyn Fn(&Value, &str) -> bool;

fn parse(text: &str, name: &str, keeps_spelling: KeepsSpelling) -> Result<Value> {
    check_settings_size(text.len(), name)?;
    // The reader of manifests bounds what aliases expand to, and is better at naming a fault.
    let written = documents::read(
        text,
        name,
        &Placeholders::keeping_spelling(),
        &mut Budget::default(),
    )?;
    let parse = || -> Result<Value> {
        let mut value: serde_yaml::Value =
            serde_yaml::from_str(text).map_err(without_long_number)?;
        value.apply_merge()?;
        Ok(serde_json::to_value(value)?)
    };
    let mut value = parse().with_context(|| format!("`{name}` is not valid YAML"))?;
    if let Some(document) = written.first() {
        respell(&mut value, &document.value, ["", ""], keeps_spelling);
    }
    Ok(value)
}

/// serde quotes a number that it cannot hold, which may be a password.
fn without_long_number(error: serde_yaml::Error) -> anyhow::Error {
    let place = match error.location() {
        Some(place) if error.to_string().contains("128, expected") => place,
        _ => return error.into(),
    };
    let message = format!("the number at line {} is too long", place.line());
    Problem::new(message).hint("put it in quotes").into()
}

fn respell(
    value: &mut Value,
    written: &Value,
    [parent, key]: [&str; 2],
    keeps_spelling: KeepsSpelling,
) {
    match value {
        Value::Array(items) => {
            for (index, item) in items.iter_mut().enumerate() {
                respell(item, &written[index], [key, ""], keeps_spelling);
            }
        }
        Value::Object(map) => {
            for (inner, item) in map {
                respell(item, &written[inner], [key, inner], keeps_spelling);
            }
        }
        _ if keeps_spelling(value, parent) => {
            let (Some(spelling), usual) = (written.as_str(), value.to_string()) else {
                return;
            };
            // The two readers let different keys win a merge.
            if spelling != usual
                && serde_yaml::from_str::<Value>(spelling).is_ok_and(|read| read == *value)
            {
                *value = spelling.into();
            }
        }
        _ => {}
    }
}

pub fn check_settings_size(bytes: usize, name: &str) -> Result<()> {
    ensure!(
        bytes <= SETTINGS_BYTES,
        Problem::new(format!(
            "`{name}` is larger than the limit of {} MiB for steps and settings",
            SETTINGS_BYTES / MIB
        ))
        .hint("keep large values in files")
    );
    Ok(())
}

//! Variables that Porter has retyped. It reads a template without quotes as YAML once that is filled in, so a password
//! of `0123` arrives as `83` and a version of `2.0` as `2`. The text itself is still in the environment.

use regex::Regex;
use serde_json::Value;

use super::bundle::is_collection;
use super::bundle_json;
use crate::object::Fields;
use crate::yaml;

/// In the working folder of a bundle's image.
const MANIFEST: &str = "porter.yaml";
const BARE_TEMPLATE: &str = r#"([\w.-]+)["']?:[ \t]+\$\{\s*bundle\.(parameters|credentials)\.([\w.-]+)\s*\}[ \t]*(?:[\n,}#]|$)"#;

/// Gives the `variables` of a step from Porter their spelling back.
pub fn restore(step: &mut Value) {
    let bundle = bundle_json();
    if bundle.is_null() {
        return;
    }
    let (Ok(text), Ok(template)) = (
        yaml::read_text(MANIFEST.as_ref()),
        Regex::new(BARE_TEMPLATE),
    ) else {
        return;
    };
    for (_, [variable, section, name]) in template.captures_iter(&text).map(|found| found.extract())
    {
        let declared = &bundle[section][name];
        if is_collection(&bundle["definitions"][declared.text("/definition")]) {
            continue;
        }
        let place = if section == "parameters" {
            &declared["destination"]
        } else {
            declared
        };
        if let Ok(spelling) = std::env::var(place.text("/env")) {
            respell(step, variable, &spelling);
        }
    }
}

fn respell(value: &mut Value, variable: &str, spelling: &str) {
    if let Some(given) = value
        .get_mut("variables")
        .and_then(|variables| variables.get_mut(variable))
        && reads_as(spelling, given)
    {
        *given = spelling.into();
    }
    for key in ["providers", "clusters"] {
        for entry in value
            .get_mut(key)
            .and_then(Value::as_array_mut)
            .into_iter()
            .flatten()
        {
            respell(entry, variable, spelling);
        }
    }
}

/// Another step may fill a variable of the same name from elsewhere.
fn reads_as(spelling: &str, given: &Value) -> bool {
    let Ok(read) = yaml::parse_value(&format!("v: {spelling}"), "") else {
        return false;
    };
    match (&read["v"], given) {
        (Value::Number(read), Value::Number(given)) => read.as_f64() == given.as_f64(),
        (read, given) => read == given,
    }
}

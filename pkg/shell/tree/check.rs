//! Reads a `spec` as an entry of `clusters`, and names the line of each fault.

use anyhow::{Result, bail};
use serde_json::{Map, Value, json};

use super::path::{ClusterFolder, Inside};
use super::spec::text_of;
use crate::capi::template::ClusterEntry;
use crate::capi::variables::{Values, learn_secrets_among};
use crate::error::Problem;
use crate::settings::{self, Templates};
use crate::yaml;

pub const LARGEST_SPEC: usize = 256 * 1024;
const MOST_FAULTS: usize = 10;

/// The keys that lead to a field, and what is wrong with it.
type SpecFault = (Vec<String>, Problem);

/// The entry, with the name, namespace and provider of its folder where it has none.
pub fn entry_of(text: &str, folder: &ClusterFolder) -> Result<Value> {
    let file = folder.at(Inside::Spec).to_string();
    let mut entry = match yaml::parse_steps(text, &file)? {
        // As it is copied out of a porter.yaml.
        Value::Array(mut list) if list.len() == 1 => list.remove(0),
        entry => entry,
    };
    let Some(fields) = entry.as_object_mut() else {
        let message = format!("{file}:1: this is not a map of one cluster's fields");
        bail!(Problem::new(message).hint("write it as an entry of a step's `clusters`"));
    };
    let variables = fields
        .get("variables")
        .and_then(Value::as_object)
        .cloned()
        .unwrap_or_default();
    learn_secrets_among(&Values::from_iter(
        variables
            .iter()
            .map(|(name, value)| (name.clone(), text_of(value))),
    ));

    let mut faults: Vec<SpecFault> = Vec::new();
    for (key, own) in [
        ("name", &folder.id.name),
        ("namespace", &folder.id.namespace),
    ] {
        if fields
            .insert(key.into(), own.as_str().into())
            .is_some_and(|given| text_of(&given) != *own)
        {
            let problem = Problem::new(format!("`{key}` must be `{own}` in this folder"));
            faults.push((
                vec![key.into()],
                problem.hint("`config NAME@NAMESPACE` starts another cluster"),
            ));
        }
    }
    if let Some(label) = folder.provider_label() {
        fields.entry("provider").or_insert(label.into());
    }
    for (name, value) in &variables {
        // A step would take it as empty text, and make a cluster with no region.
        if value.is_null() {
            let problem = Problem::new(format!("the variable `{name}` has no value"));
            faults.push((
                vec!["variables".into(), name.clone()],
                problem.hint("fill in each variable; `\"\"` is empty text"),
            ));
        }
    }
    if let Some(problem) = problem_in(&fields.clone().into()) {
        let located = faults_by_field(fields, &variables);
        faults.extend(if located.is_empty() {
            vec![(vec!["template".into()], problem)]
        } else {
            located
        });
    }
    if faults.is_empty() {
        return Ok(entry);
    }
    bail!(report(faults, text, &file))
}

fn problem_in(entry: &Value) -> Option<Problem> {
    let reading = settings::read::<ClusterEntry>(entry, Templates::Rendered);
    let unknown = reading.unknown.iter().map(ToString::to_string);
    match reading.problems.into_iter().chain(unknown).next() {
        Some(message) => Some(Problem::new(message)),
        None => reading.value?.check().err().as_ref().map(Problem::of),
    }
}

/// A field that fails on its own is the one at fault.
fn faults_by_field(fields: &Map<String, Value>, variables: &Map<String, Value>) -> Vec<SpecFault> {
    let mut alone = Vec::new();
    for (key, value) in fields {
        if key != "variables" || variables.is_empty() {
            alone.push((vec![key.clone()], value.clone()));
        }
    }
    for (name, value) in variables {
        if !value.is_string() {
            alone.push((vec!["variables".into(), name.clone()], json!({name: value})));
        }
    }
    let fault = |(keys, value): (Vec<String>, Value)| {
        let problem = problem_in(&json!({"name": "any", &keys[0]: value}))?;
        Some((keys, problem))
    };
    alone
        .into_iter()
        .filter_map(fault)
        .take(MOST_FAULTS)
        .collect()
}

fn report(faults: Vec<SpecFault>, text: &str, file: &str) -> Problem {
    let faults = faults.into_iter().take(MOST_FAULTS);
    let mut faults = Vec::from_iter(faults.map(|(keys, problem)| (line_of(&keys, text), problem)));
    faults.sort_by_key(|(line, _)| *line);
    let lines = faults
        .iter()
        .map(|(line, problem)| format!("{file}:{line}: {}", problem.message));
    let mut all = Problem::new(Vec::from_iter(lines).join("\n"));
    all.hints
        .extend(faults.into_iter().flat_map(|(_, problem)| problem.hints));
    all.hints.dedup();
    all
}

/// Of the last of `keys` that is found, each after the one before it.
fn line_of(keys: &[String], text: &str) -> usize {
    let mut index = 0;
    for key in keys {
        let has_key = |line: &str| {
            let code = line.split('#').next().unwrap_or_default();
            let mut items = code
                .split(['{', ','])
                .filter_map(|item| item.split_once(':'));
            items.any(|(written, _)| written.trim_matches([' ', '-', '"', '\'']) == key)
        };
        index += text.lines().skip(index).position(has_key).unwrap_or(0);
    }
    index + 1
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::shell::tree::spec::field;
    use crate::testing::{jumble, seeded};

    fn folder() -> ClusterFolder {
        ClusterFolder::parse("aws", "test", "default").unwrap()
    }

    #[test]
    fn each_fault_is_told_with_its_line() {
        let text = "# flavor: a\nname: other\nworkerCount: 2\nworkerMachineCount: many\nvariables:\n  A: b\n  REGION:\n";
        let message = Problem::of(&entry_of(text, &folder()).unwrap_err()).message;
        let places = Vec::from_iter(message.lines().map(|line| line.split(": ").next().unwrap()));
        assert_eq!(
            places,
            [2, 3, 4, 7].map(|line| format!("/aws/test/spec:{line}")),
            "{message}"
        );
    }

    #[test]
    fn an_entry_that_is_copied_with_its_dash_is_read() {
        let entry = entry_of("- name: test\n  flavor: eks\n", &folder()).unwrap();
        let whole = json!({"name": "test", "namespace": "default", "provider": "infrastructure-aws", "flavor": "eks"});
        assert_eq!(entry, whole);
    }

    proptest! {
        #![proptest_config(seeded(200))]

        #[test]
        fn a_stored_value_comes_back_as_it_was(
            value in jumble(&["1", "0", ".", "e", "x", "o", "_", "no", "~", "*", " ", "\n", "#", ": ", "'", "\"", "[", "é"], 0..=4),
        ) {
            let entry = entry_of(&field("variables", json!({"A": value})), &folder()).unwrap();
            prop_assert_eq!(text_of(&entry["variables"]["A"]), value);
        }

        #[test]
        fn any_text_is_an_entry_or_an_error_that_names_the_file(
            text in jumble(&["name", "variables", "flavor", "template", ": ", "\n", "  ", "- ", "{", "}", "1", "a", "~"], 0..=12),
        ) {
            if let Err(error) = entry_of(&text, &folder()) {
                let message = Problem::of(&error).message;
                prop_assert!(message.contains("/aws/test/spec"), "{}", message);
            }
        }
    }
}

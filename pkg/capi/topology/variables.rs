//! A class's variables: their definitions, and a Cluster's values once defaulted and validated.

use std::collections::BTreeMap;

use anyhow::{Result, bail, ensure};
use serde_json::{Map, Value, json};

use super::blueprint::{Blueprint, Group};
use super::fields::Dotted;
use crate::openapi;
use crate::settings;

/// The origin of the variables that the class itself defines; the others have a patch's name.
pub const INLINE: &str = "inline";

pub type VariableValues = Map<String, Value>;

#[derive(Default)]
pub struct Definitions(BTreeMap<String, Definition>);

struct Definition {
    required: bool,
    schema: Value,
    origins: Vec<String>,
}

/// A Cluster's values, and the overrides of each of its groups.
pub struct TopologyVariables {
    pub cluster: VariableValues,
    pub overrides: Vec<VariableValues>,
}

impl Definitions {
    pub fn add(&mut self, origin: &str, variables: &[Value]) -> Result<()> {
        for variable in variables {
            let name = variable.text_at("name");
            ensure!(
                name != "builtin",
                "`builtin` is reserved and cannot be defined by `{origin}`"
            );
            let (required, schema) = (
                variable["required"] == true,
                variable.at("schema.openAPIV3Schema"),
            );
            let new = || Definition {
                required,
                schema: schema.clone(),
                origins: Vec::new(),
            };
            let known = self.0.entry(name.into()).or_insert_with(new);
            if known.required != required || known.schema != *schema {
                bail!(
                    "`{origin}` and `{}` define the variable `{name}` differently",
                    known.origins.join("`, `")
                );
            }
            known.origins.push(origin.into());
        }
        Ok(())
    }

    /// The values that a patch from `origin` may see.
    pub fn visible_to(&self, origin: &str, values: &VariableValues) -> VariableValues {
        let is_visible = |name| {
            self.0
                .get(name)
                .is_some_and(|known: &Definition| known.origins.iter().any(|o| o == origin))
        };
        values
            .iter()
            .filter(|(name, _)| is_visible(*name))
            .map(|(name, value)| (name.clone(), value.clone()))
            .collect()
    }

    /// `before` is the Cluster as it is stored, for rules that compare with `oldSelf`.
    pub fn resolve(&self, plan: &Blueprint, before: &Value) -> Result<TopologyVariables> {
        let mut problems = Vec::new();
        let path = "spec.topology.variables";
        let mut given = plan.cluster.list_at(path).to_vec();
        for (name, definition) in &self.0 {
            if !given
                .iter()
                .any(|variable| variable["name"] == name.as_str())
            {
                match definition.schema.get("default") {
                    Some(default) => given.push(json!({"name": name, "value": default})),
                    None if definition.required => {
                        problems.push(format!("{path}: `{name}` is required"))
                    }
                    None => {}
                }
            }
        }
        let cluster = self.check(path, &given, before.list_at(path), &mut problems);
        let overrides = (plan.groups.iter())
            .map(|group| {
                let (place, old) = earlier_entry(before, group);
                let path = "variables.overrides";
                self.check(
                    &format!("{place}.{path}"),
                    group.topology.list_at(path),
                    old.list_at(path),
                    &mut problems,
                )
            })
            .collect();
        ensure!(
            problems.is_empty(),
            "its variables are not valid:\n  {}",
            problems.join("\n  ")
        );
        Ok(TopologyVariables { cluster, overrides })
    }

    fn check(
        &self,
        path: &str,
        given: &[Value],
        old: &[Value],
        problems: &mut Vec<String>,
    ) -> VariableValues {
        let mut values = VariableValues::new();
        for variable in given {
            let name = variable.text_at("name");
            let Some(Definition { schema, .. }) = self.0.get(name) else {
                let nearest = settings::nearest(name, self.0.keys().map(String::as_str));
                let advice = nearest
                    .map(|known| format!("; did you mean `{known}`?"))
                    .unwrap_or_default();
                problems.push(format!(
                    "{path}: the class defines no variable `{name}`{advice}"
                ));
                continue;
            };
            // As a field of an object, so that every path starts with the variable's name.
            let schema = json!({"type": "object", "properties": {name: schema}});
            let mut value = json!({name: variable["value"]});
            let old = old
                .iter()
                .find(|old| old["name"] == name)
                .map(|old| json!({name: old["value"]}));
            openapi::apply_defaults(&schema, &mut value);
            let unknown = openapi::prune_unknown(&schema, &mut value, false);
            let mut found: Vec<_> = unknown
                .into_iter()
                .map(|field| format!("{field}: unknown field"))
                .collect();
            // An unchanged value gets no forgiveness here, since it is the class that may have changed.
            found.extend(openapi::validate(&schema, &value, None));
            if found.is_empty() && old.is_some() {
                found = openapi::validate(&schema, &value, old.as_ref());
            }
            problems.extend(
                found
                    .into_iter()
                    .map(|problem| format!("{path}: {problem}")),
            );
            if values.insert(name.into(), value[name].clone()).is_some() {
                problems.push(format!("{path}: `{name}` is given twice"));
            }
        }
        values
    }
}

/// Where a group is written in a Cluster, and what `cluster` has there.
fn earlier_entry<'a>(cluster: &'a Value, group: &Group) -> (String, &'a Value) {
    if !group.role.is_workers() {
        let path = format!("spec.topology.{}", group.role.key());
        return (path.clone(), cluster.at(&path));
    }
    let list = format!("spec.topology.workers.{}s", group.role.key());
    let entry = cluster
        .list_at(&list)
        .iter()
        .find(|entry| entry["name"] == group.name.as_str());
    (
        format!("{list}[{}]", group.name),
        entry.unwrap_or(&Value::Null),
    )
}

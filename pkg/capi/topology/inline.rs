//! Turning an inline patch into JSON patch operations.

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, json};

use super::blueprint::Group;
use super::fields::Dotted;
use super::gotemplate;
use crate::object::Fields;
use crate::yaml;

pub fn selects(selector: &Value, group: &Group, template: &Value) -> bool {
    if selector.api_version() != template.api_version() || selector.kind() != template.kind() {
        return false;
    }
    let (resources, key) = (&selector["matchResources"], group.role.key());
    let class = group.topology.text_at("class");
    let names = resources[format!("{key}Class")].list_at("names");
    resources[key] == true
        || names.iter().filter_map(Value::as_str).any(|name| {
            name == class
                || name
                    .strip_prefix('*')
                    .is_some_and(|end| class.ends_with(end))
                || name
                    .strip_suffix('*')
                    .is_some_and(|start| class.starts_with(start))
        })
}

fn is_enabled(condition: &str, variables: &Value) -> Result<bool> {
    Ok(condition.is_empty() || evaluate(condition, variables).context("`enabledIf`")? == true)
}

pub fn operations(patch: &Value, definitions: &[&Value], variables: &Value) -> Result<Vec<Value>> {
    if !is_enabled(patch.text_at("enabledIf"), variables)? {
        return Ok(Vec::new());
    }
    let written = definitions
        .iter()
        .flat_map(|definition| definition.list_at("jsonPatches"));
    written
        .map(|one| operation(one, variables).with_context(|| format!("`{}`", one.text_at("path"))))
        .collect()
}

fn operation(written: &Value, variables: &Value) -> Result<Value> {
    let (op, path) = (written.text_at("op"), written.text_at("path"));
    ensure!(
        matches!(op, "add" | "replace" | "remove"),
        "`op` must be `add`, `replace` or `remove`, not `{op}`"
    );
    ensure!(
        path == "/spec" || path.starts_with("/spec/"),
        "a path must start with `/spec`"
    );
    for position in path
        .split('/')
        .filter(|segment| segment.parse::<i64>().is_ok())
    {
        ensure!(
            op == "add" && position == "0",
            "a list can only be added to, at position `0` or `-`"
        );
    }
    let from = &written["valueFrom"];
    let value = match (
        written.get("value"),
        from["variable"].as_str(),
        from["template"].as_str(),
    ) {
        _ if op == "remove" => Value::Null,
        (Some(value), None, None) => value.clone(),
        (None, Some(name), None) => look_up(variables, name)
            .with_context(|| format!("the variable `{name}` has no value"))?
            .clone(),
        (None, None, Some(template)) => evaluate(template, variables)?,
        _ => bail!("give exactly one of `value`, `valueFrom.variable` and `valueFrom.template`"),
    };
    Ok(json!({"op": op, "path": path, "value": value}))
}

fn evaluate(template: &str, variables: &Value) -> Result<Value> {
    let documents = yaml::parse_documents(
        &gotemplate::render(template, variables)?,
        "the template's result",
    )?;
    Ok(documents
        .into_iter()
        .next()
        .map(|document| document.value)
        .unwrap_or_default())
}

/// Follows a path such as `a.b[0].c`.
fn look_up<'a>(variables: &'a Value, path: &str) -> Option<&'a Value> {
    path.split('.')
        .try_fold(variables, |value, segment| match segment.split_once('[') {
            Some((key, index)) => value
                .get(key)?
                .get(index.strip_suffix(']')?.parse::<usize>().ok()?),
            None => value.get(segment),
        })
}

//! `schema`: what editors check `porter.yaml` against.

use serde_json::{Map, Value, json};

use super::{NAME, StepFields};
use crate::kubectl::Config;
use crate::object::FieldsMut;
use crate::settings::schema_of;

const TEMPLATE: &str = r"\$\{|\{\{";

pub fn schema() -> Value {
    let wrapped = |inner: Value| json!({"type": "object", "properties": {NAME: inner}, "required": [NAME], "additionalProperties": false});
    let (mut step, mut config) = (schema_of::<StepFields>(), schema_of::<Config>());
    for_editors(&mut step, true);
    for_editors(&mut config, false);
    let mut definitions = Map::from_iter([
        ("config".to_owned(), wrapped(config)),
        ("step".to_owned(), step),
    ]);
    let mut actions = Map::new();
    for action in ["install", "upgrade", "uninstall", "invoke"] {
        definitions.insert(
            format!("{action}Step"),
            wrapped(json!({"$ref": "#/definitions/step"})),
        );
        actions.insert(
            action.into(),
            json!({"type": "array", "items": {"$ref": format!("#/definitions/{action}Step")}}),
        );
    }
    let custom_action = actions.remove("invoke");
    json!({
        "$schema": "http://json-schema.org/draft-07/schema#",
        "definitions": definitions,
        "type": "object",
        "properties": actions,
        "additionalProperties": custom_action,
    })
}

/// Forbids unknown keys, and allows what a step is read with: a template anywhere, and any scalar as text.
fn for_editors(schema: &mut Value, in_step: bool) {
    let Value::Object(keywords) = schema else {
        return;
    };
    keywords.retain(|keyword, _| !["format", "title"].contains(&keyword.as_str()));
    if keywords.contains_key("properties") {
        keywords.insert("additionalProperties".into(), false.into());
    }
    for (keyword, value) in keywords.iter_mut() {
        match (keyword.as_str(), value) {
            ("properties", Value::Object(fields)) => {
                fields.values_mut().for_each(|field| loosen(field, in_step))
            }
            ("items" | "additionalProperties", inner) => loosen(inner, in_step),
            ("anyOf" | "oneOf" | "allOf", Value::Array(forms)) => {
                forms.iter_mut().for_each(|form| for_editors(form, in_step))
            }
            _ => {}
        }
    }
}

fn loosen(field: &mut Value, in_step: bool) {
    for_editors(field, in_step);
    let has_type = |name: &str| {
        field["type"] == name
            || field["type"]
                .as_array()
                .is_some_and(|types| types.contains(&name.into()))
    };
    if !in_step || !field.is_object() {
        return;
    }
    if has_type("string") && field.get("enum").is_none() && field.get("pattern").is_none() {
        let mut types = vec!["string", "number", "boolean", "null"];
        types.extend(
            ["array", "object"]
                .into_iter()
                .filter(|name| has_type(name)),
        );
        field.map_at(&[]).insert("type".into(), json!(types));
        return;
    }
    let pattern = match (has_type("boolean"), has_type("integer")) {
        (true, _) => format!("{TEMPLATE}|^(true|false)$"),
        (_, true) => format!("{TEMPLATE}|^-?[0-9]+$"),
        _ => TEMPLATE.to_owned(),
    };
    let description = field.remove_at(&["description"]);
    *field = json!({"anyOf": [field.take(), {"type": "string", "pattern": pattern}]});
    field
        .map_at(&[])
        .extend(description.map(|text| ("description".to_owned(), text)));
}

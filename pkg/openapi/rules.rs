//! The CEL rules in `x-kubernetes-validations`.

use kube_cel::{ErrorKind, Validator};
use serde_json::{Map, Value, json};

use super::node::{SchemaNode, join, problem, warn_unchecked};
use crate::object::{Fields, FieldsMut};

const RULES: &str = "x-kubernetes-validations";

thread_local! {
    static VALIDATOR: Validator = Validator::new();
}

/// Runs the rules one at a time, because the library's own walk pairs list items with their past by position.
pub(super) fn check(root: &SchemaNode) -> Vec<String> {
    let mut problems = Vec::new();
    root.visit(&mut |node| {
        for rule in node.schema[RULES].items("") {
            let source = rule.text("/rule");
            if node.is_unchanged() && !source.contains("oldSelf") {
                continue;
            }
            let mut schema = shape(node.schema, source.contains("__"));
            schema.map_at(&[]).insert(RULES.into(), json!([rule]));
            let Err(errors) =
                VALIDATOR.with(|validator| validator.validate(&schema, node.value, node.old))
            else {
                continue;
            };
            for error in errors {
                if error.kind == ErrorKind::ValidationFailure {
                    problems.push(problem(&join(&node.path, &error.field_path), error.message));
                } else {
                    warn_unchecked("CEL rule", source);
                }
            }
        }
    });
    problems
}

/// What the library needs of a schema to give values their CEL types.
///
/// The API server lets a rule write `self.namespace` and `self.a_b`, while the library knows a struct's fields
/// only by escaped names. So structs pass for maps, unless the rule uses escapes.
fn shape(schema: &Value, escaped: bool) -> Value {
    let mut kept = Map::new();
    for (keyword, content) in schema.as_object().into_iter().flatten() {
        let content = match (keyword.as_str(), content) {
            ("properties", Value::Object(properties)) => properties
                .iter()
                .map(|(key, property)| (key.clone(), shape(property, escaped)))
                .collect(),
            ("items" | "additionalProperties", Value::Object(_)) => shape(content, escaped),
            ("format" | "x-kubernetes-int-or-string" | "x-kubernetes-embedded-resource", _) => {
                content.clone()
            }
            _ => continue,
        };
        kept.insert(keyword.clone(), content);
    }
    if !escaped {
        kept.entry("additionalProperties").or_insert(true.into());
    }
    kept.into()
}

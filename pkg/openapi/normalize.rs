//! What the API server does to a custom resource before it validates it.

use serde_json::Value;

use super::node::{field_schema, join};

/// Fills in defaults. A null where none is allowed counts as absent.
pub fn apply_defaults(schema: &Value, value: &mut Value) {
    if value.is_null()
        && schema["nullable"] != true
        && let Some(default) = schema.get("default")
    {
        *value = default.clone();
    }
    match value {
        Value::Object(map) => {
            for (key, property) in schema["properties"].as_object().into_iter().flatten() {
                if !property["default"].is_null() && !map.contains_key(key) {
                    map.insert(key.clone(), property["default"].clone());
                }
            }
            map.retain(|key, field| {
                field_schema(schema, key).is_none_or(|schema| {
                    apply_defaults(schema, field);
                    !field.is_null() || schema["nullable"] == true
                })
            });
        }
        Value::Array(items) => items
            .iter_mut()
            .for_each(|item| apply_defaults(&schema["items"], item)),
        _ => {}
    }
}

/// Removes the fields that the schema does not know, and returns their paths.
/// A resource keeps its `apiVersion`, `kind` and `metadata` whatever the schema says.
pub fn prune_unknown(schema: &Value, value: &mut Value, is_resource: bool) -> Vec<String> {
    let mut removed = Vec::new();
    prune(
        schema,
        value,
        SchemaPlace {
            path: "",
            is_resource,
            preserved: false,
        },
        &mut removed,
    );
    removed
}

#[derive(Clone, Copy)]
struct SchemaPlace<'a> {
    path: &'a str,
    is_resource: bool,
    /// Inside a list that preserves unknown fields.
    preserved: bool,
}

fn prune(schema: &Value, value: &mut Value, place: SchemaPlace, removed: &mut Vec<String>) {
    let preserved = place.preserved || schema["x-kubernetes-preserve-unknown-fields"] == true;
    let is_resource = place.is_resource || schema["x-kubernetes-embedded-resource"] == true;
    match value {
        Value::Object(map) => map.retain(|key, field| {
            if is_resource && matches!(key.as_str(), "apiVersion" | "kind" | "metadata") {
                return true;
            }
            let path = join(place.path, key);
            match field_schema(schema, key) {
                Some(schema) => {
                    prune(
                        schema,
                        field,
                        SchemaPlace {
                            path: &path,
                            is_resource: false,
                            preserved: false,
                        },
                        removed,
                    );
                }
                None if preserved || schema["additionalProperties"] == true => {}
                None => {
                    removed.push(path);
                    return false;
                }
            }
            true
        }),
        Value::Array(items) => {
            for (index, item) in items.iter_mut().enumerate() {
                let path = format!("{}[{index}]", place.path);
                prune(
                    &schema["items"],
                    item,
                    SchemaPlace {
                        path: &path,
                        is_resource: false,
                        preserved,
                    },
                    removed,
                );
            }
        }
        _ => {}
    }
}

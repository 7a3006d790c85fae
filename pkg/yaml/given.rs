//! The variables that a step gives.

use std::borrow::Cow;
use std::collections::BTreeMap;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::Deserialize;
use serde_json::Value;

/// By name.
pub type GivenVariables = BTreeMap<String, GivenValue>;

#[derive(Clone, Debug, Deserialize)]
#[serde(from = "Value")]
pub enum GivenValue {
    Text(String),
    /// A map or a list.
    Collection(Value),
}

impl GivenValue {
    pub fn is_empty_text(&self) -> bool {
        matches!(self, Self::Text(text) if text.is_empty())
    }
}

impl From<Value> for GivenValue {
    fn from(value: Value) -> Self {
        match value {
            Value::Array(_) | Value::Object(_) => Self::Collection(value),
            Value::String(text) => Self::Text(text),
            Value::Null => Self::Text(String::new()),
            Value::Bool(_) | Value::Number(_) => Self::Text(value.to_string()),
        }
    }
}

impl JsonSchema for GivenValue {
    fn schema_name() -> Cow<'static, str> {
        "GivenValue".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": ["string", "array", "object"]})
    }
}

/// For texts that take their values before they are parsed. A map or a list is JSON, which YAML reads on one line.
pub fn as_texts(variables: &GivenVariables) -> BTreeMap<String, String> {
    let text = |value: &GivenValue| match value {
        GivenValue::Text(text) => text.clone(),
        GivenValue::Collection(collection) => collection.to_string(),
    };
    variables
        .iter()
        .map(|(name, value)| (name.clone(), text(value)))
        .collect()
}

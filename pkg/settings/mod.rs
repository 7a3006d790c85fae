//! Reads settings as Porter really sends them.
//!
//! Quoting decides a value's type in `porter.yaml`, so `"true"`, `"30"` and a numeric namespace all arrive. The
//! input is first fitted to the schema of its own type, which lets every module keep plain types.

mod fit;
mod timeout;

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde::de::DeserializeOwned;
use serde_json::Value;

pub use fit::{Templates, UnknownKey, has_template, nearest};
pub use timeout::{Deadline, Timeout};

/// What was made of some settings. `value` is absent when there are `problems`, or when a required field
/// holds a template.
pub struct Reading<T> {
    pub value: Option<T>,
    pub problems: Vec<String>,
    pub unknown: Vec<UnknownKey>,
}

/// An unset parameter arrives as empty text.
pub fn given(field: &Option<String>) -> Option<&str> {
    field.as_deref().filter(|text| !text.is_empty())
}

/// The same for a field as written, which is null where its template had no quotes.
pub fn is_unset(field: &Value) -> bool {
    field.is_null() || field == ""
}

/// A list as written, for which one value can stand.
pub fn entries(field: &Value) -> &[Value] {
    field
        .as_array()
        .map_or(std::slice::from_ref(field), Vec::as_slice)
}

/// A self-contained draft-07 schema.
pub fn schema_of<T: JsonSchema>() -> Value {
    let settings = SchemaSettings::draft07().with(|settings| {
        settings.inline_subschemas = true;
        settings.meta_schema = None;
    });
    settings
        .into_generator()
        .into_root_schema_for::<T>()
        .to_value()
}

pub fn read<T: JsonSchema + DeserializeOwned>(input: &Value, templates: Templates) -> Reading<T> {
    let empty = Value::Object(serde_json::Map::new());
    let fitted = fit::fit(
        &schema_of::<T>(),
        if input.is_null() { &empty } else { input },
        "",
        templates,
    );
    let mut reading = Reading {
        value: None,
        problems: fitted.problems,
        unknown: fitted.unknown,
    };
    if reading.problems.is_empty() {
        match serde_path_to_error::deserialize(fitted.value) {
            Ok(value) => reading.value = Some(value),
            Err(error) if fitted.skipped_template || has_template(&error.to_string()) => {}
            Err(error) => reading
                .problems
                .push(format!("`{}`: {}", error.path(), error.inner())),
        }
    }
    reading
}

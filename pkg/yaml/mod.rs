//! YAML and JSON to objects and back, with variables.

mod builder;
mod dialect;
mod documents;
mod encoding;
mod error;
mod events;
mod given;
mod json;
mod kustomized;
pub mod limits;
mod objects;
mod outline;
mod parsed;
mod scalar;
mod settings_file;
#[cfg(test)]
mod tests;
mod variables;
mod write;

pub use documents::{parse_documents, parse_value};
pub use encoding::{BAD_BYTE, decode, read_text};
pub use error::YamlError;
pub use given::{GivenVariables, as_texts};
pub use kustomized::mark_quoted;
pub use objects::{Reader, parse_objects};
pub use outline::{Outline, ScalarSpan};
pub use settings_file::{check_settings_size, parse_settings, parse_steps, parse_variables};
pub use variables::{Usage, whole_reference};
pub use write::to_yaml;

//! YAML and JSON to objects, variables and masking.

mod dialect;
mod documents;
mod echo;
mod emit;
mod encoding;
mod json;
mod kustomized;
pub mod limits;
pub mod mask;
pub mod names;
mod object;
mod objects;
mod scalar;
mod selector;
mod settings_file;
#[cfg(test)]
mod tests;
mod variables;
mod yaml;

pub use documents::{parse_documents, parse_value};
pub use emit::{to_go_json, to_yaml};
pub use encoding::{BAD_BYTE, decode, read_text};
pub use kustomized::mark_quoted;
pub use object::{Fields, FieldsMut, Object, ObjectId, Origin, group_of};
pub use objects::{Reader, parse_objects};
pub use selector::Selector;
pub use settings_file::{check_settings_size, parse_settings, parse_steps};
pub use variables::{Usage, whole_reference};

//! clusterctl's variables: substituted in the raw text, before it is read as YAML.

mod grammar;
mod layers;
mod missing;
mod operators;
mod sensitive;
#[cfg(test)]
mod tests;
mod text;

pub use layers::{Values, Variables, environment};
pub use missing::MissingVariables;
pub use sensitive::{is_credential, is_sensitive, learn_secrets_among};
pub use text::{Rendered, Text, Variable};

//! clusterctl's variables: substituted in the raw text, before it is read as YAML.

mod grammar;
mod layers;
mod missing;
mod operators;
#[cfg(test)]
mod tests;
mod text;

pub use layers::{Values, Variables, environment};
pub use missing::MissingVariables;
pub use text::{Rendered, Text, Variable};

//! Cluster templates.

mod class;
mod file;
mod settings;
#[cfg(test)]
mod tests;

pub use class::ClassRef;
pub use file::Template;
pub use settings::{Cluster, ClusterEntry, TemplateSource};

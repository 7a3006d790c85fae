//! Cluster templates.

mod class;
mod file;
mod present;
mod settings;
mod source;
#[cfg(test)]
mod tests;

pub use class::ClassRef;
pub use file::Template;
pub use settings::{
    BUILT_IN, CheckedEntry, ClusterEntry, KUBERNETES_VERSION, TemplateSource, WORKER_MACHINE_COUNT,
    default_counts,
};
pub use source::TemplateFinder;

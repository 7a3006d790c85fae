//! Everything that people see: events and results as text or JSON. Nothing else prints.

mod catalog;
mod changes;
mod colour;
mod console;
mod format;
mod lint;
mod plan;
mod render;
mod results;
mod shell;
mod status;
mod tables;

pub use crate::object::diff::Verbosity;
pub use catalog::show_catalog;
pub use console::{Console, check_output, data, error};
pub use format::Format;
pub use lint::show_lint;
pub use plan::PlanStyle;
pub use render::show_rendered;
pub use results::{
    show_image_block, show_images, show_plan, show_providers, show_status, show_variables,
};
pub(crate) use shell::{
    PlanTranscript, WarningsOnly, health_name, show_described, show_names, status_file,
};

//! Runs steps: connections, sources, an interpreter, waits and outputs. Also the commands that only look at steps.

pub mod catalog;
mod class_roll;
mod connections;
mod init;
mod json_path;
mod kubeconfig;
mod listing;
mod object_output;
mod outputs;
mod passthrough;
mod report;
mod run;
mod run_state;
mod runner;
mod sets;
mod status;
mod status_report;
mod step;
mod topology;
mod variables;
mod vendor;
mod wait_for;

pub use catalog::Lookup;
pub use init::Init;
pub use listing::providers_json;
pub use passthrough::kubectl;
pub use report::Outcome;
pub use run::Purpose;
pub use runner::Session;
pub use status_report::Statuses;
pub use variables::{VariableRow, list_variables};
pub use vendor::vendor;

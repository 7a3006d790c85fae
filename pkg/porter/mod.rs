//! The mixin contract: steps as typed and as meant, `build`, `lint`, `schema` and `version`.

mod build;
mod bundle;
mod bundle_context;
mod check;
mod config;
mod entries;
mod fields;
mod findings;
mod idle;
mod input;
mod invocation;
mod lint;
mod meaning;
mod parameters;
mod schema;
mod script;
mod self_install;
mod spelling;
mod stages;
mod step;
mod survey;
mod version;

pub use build::build;
pub use bundle::BundleEnvironment;
pub(crate) use fields::{Report, StepFields};
pub use input::Input;
pub use invocation::Selection;
pub(crate) use invocation::bundle_json;
pub use lint::{Lint, lint, lint_json};
pub use schema::schema;
pub use script::Script;
pub use self_install::self_install;
pub(crate) use step::{
    ClusterSetup, Goal, NamedObject, ObjectField, ObjectWait, OutputSource, SelfManaged, Step,
    StepOutput,
};
pub(crate) use survey::readable_steps;
pub use version::{NAME, VERSION, version, version_json};

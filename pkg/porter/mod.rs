//! The mixin contract: steps as typed and as meant, `build`, `lint`, `schema` and `version`.

mod build;
mod bundle;
mod bundle_context;
mod check;
mod config;
mod emptied;
mod entries;
mod fields;
mod findings;
mod idle;
mod images;
mod include;
mod input;
mod invocation;
mod lint;
mod listed;
mod meaning;
mod parameters;
mod running;
mod schema;
mod script;
mod self_install;
mod spelling;
mod stages;
mod step;
mod survey;
mod template_values;
mod unbuilt;
mod variable_files;
mod version;

pub use build::build;
pub(crate) use fields::{Report, StepFields};
pub use images::Declarations;
pub use input::Input;
pub use invocation::Selection;
pub(crate) use invocation::bundle_json;
pub use lint::{Lint, lint, lint_json};
pub use parameters::choices;
pub(crate) use running::{applies_to, hand_over, named_outputs_folder};
pub use schema::schema;
pub use script::Script;
pub use self_install::self_install;
pub(crate) use step::{
    ClusterSetup, Goal, NamedObject, ObjectField, ObjectWait, OutputSource, SelfManaged, Step,
    StepOutput,
};
pub(crate) use survey::readable_steps;
pub use unbuilt::BundleEnvironment;
pub use version::{NAME, VERSION, version, version_json};

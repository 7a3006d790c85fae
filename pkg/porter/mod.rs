//! The mixin contract: payloads, `build`, `lint`, `schema` and `version`.

mod build;
mod bundle;
mod check;
mod idle;
mod input;
mod invocation;
mod lint;
mod schema;
mod script;
mod self_install;
mod spelling;
mod step;
mod version;

pub use input::Input;
pub(crate) use invocation::{Invocation, bundle_json};
pub use lint::{has_errors, lint};
pub use schema::schema;
pub use script::{Script, Selection};
pub use self_install::self_install;
pub(crate) use step::{ActionName, IfUnreachable, Output, OutputSource, Report, Step, WaitTarget};
pub use version::{VERSION, version, version_json};

use anyhow::{Result, bail};
use serde_json::Value;

use crate::event;
use crate::kubectl::{Config, Release, Version};
use crate::settings::{self, Templates};

/// The mixin's name, which is also the key of its steps.
pub const NAME: &str = "kubernetes";
const OLDEST_KUBECTL: Version = Version::new(1, 20, 0);

/// The Dockerfile lines for Porter's `build` payload.
pub fn build(input: &Input) -> Result<String> {
    build::dockerfile_lines(&usable_config(input.config())?)
}

/// The configuration with its errors and warnings. An unknown key is an error unless all else is what the Go
/// mixin knew, which ignored such keys.
fn read_config(value: &Value) -> (Config, check::Findings) {
    let reading = settings::read::<Config>(value, Templates::Rendered);
    let mut findings = check::Findings {
        errors: reading.problems,
        warnings: Vec::new(),
    };
    if !findings.errors.is_empty() && settings::has_template(&value.to_string()) {
        findings.errors.push(
            "Porter does not render templates under `mixins`; write the values themselves".into(),
        );
    }
    let uses_new_field = ["extraClientVersions", "mirror", "dynamicDownload"]
        .iter()
        .any(|key| !value[key].is_null());
    for unknown in reading.unknown {
        // A misspelt `dynamicDownload` would let requests leave that the author forbade.
        let is_error = uses_new_field || unknown.suggestion.as_deref() == Some("dynamicDownload");
        findings.add(is_error, unknown.to_string());
    }
    findings.errors.extend(
        reading
            .value
            .iter()
            .filter_map(|config| config.check().err())
            .map(|error| format!("{error:#}")),
    );
    let config = reading.value.unwrap_or_default();
    if matches!(config.client_release(), Ok(Release::Exact { version, .. }) if version < OLDEST_KUBECTL)
    {
        findings.warnings.push(format!(
            "`clientVersion` is older than {OLDEST_KUBECTL}, the oldest kubectl that steps are tested with"
        ));
    }
    (config, findings)
}

fn usable_config(value: &Value) -> Result<Config> {
    let (config, findings) = read_config(value);
    findings
        .warnings
        .iter()
        .for_each(|warning| event::warn(format_args!("the mixin's configuration: {warning}")));
    if !findings.errors.is_empty() {
        bail!(
            "the configuration under `mixins` is not valid:\n  {}",
            findings.errors.join("\n  ")
        );
    }
    Ok(config)
}

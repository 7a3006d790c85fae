//! The mixin's configuration under `mixins`.

use anyhow::{Result, bail};
use serde_json::Value;

use super::findings::Findings;
use crate::event;
use crate::kubectl::{Config, KubectlRelease, KubernetesVersion};
use crate::settings::{self, Templates};

const OLDEST_KUBECTL: KubernetesVersion = KubernetesVersion::new(1, 20, 0);

/// The configuration with its errors and warnings. An unknown key is an error unless all else is what the Go
/// mixin knew, which ignored such keys.
pub fn read_config(value: &Value) -> (Config, Findings) {
    let reading = settings::read::<Config>(value, Templates::Rendered);
    let mut findings = Findings {
        errors: reading.problems,
        warnings: Vec::new(),
    };
    if !findings.errors.is_empty() && settings::has_template(&value.to_string()) {
        findings.errors.push(
            "Porter does not render templates under `mixins`; write the values themselves".into(),
        );
    }
    let uses_new_field = [
        "extraClientVersions",
        "mirror",
        "dynamicDownload",
        "localCluster",
    ]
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
    if matches!(config.client_release(), Ok(KubectlRelease::Exact { version, .. }) if version < OLDEST_KUBECTL)
    {
        findings.warnings.push(format!(
            "`clientVersion` is older than {OLDEST_KUBECTL}, the oldest kubectl that steps are tested with"
        ));
    }
    (config, findings)
}

pub fn usable_config(value: &Value) -> Result<Config> {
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

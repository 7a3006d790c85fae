//! The YAML of settings: steps, `porter.yaml` and `clusterctl.yaml`. Their owners read YAML 1.2, where `no` is text.

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::limits::{MIB, SETTINGS_BYTES};
use super::parse_documents;

pub fn parse_settings(text: &str, name: &str) -> Result<Value> {
    check_settings_size(text.len(), name)?;
    // The reader of manifests bounds what aliases expand to, and is better at naming a fault.
    parse_documents(text, name)?;
    let parse = || -> Result<Value> {
        let mut value: serde_yaml::Value = serde_yaml::from_str(text)?;
        value.apply_merge()?;
        Ok(serde_json::to_value(value)?)
    };
    parse().with_context(|| format!("`{name}` is not valid YAML"))
}

pub fn check_settings_size(bytes: usize, name: &str) -> Result<()> {
    ensure!(
        bytes <= SETTINGS_BYTES,
        "`{name}` is larger than the limit of {} MiB for steps and settings\nhint: keep large values in files",
        SETTINGS_BYTES / MIB
    );
    Ok(())
}

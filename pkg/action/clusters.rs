//! A step's `clusters`, `kubeConfigOf`, and the `variables` command.

use anyhow::{Result, bail, ensure};
use serde_json::Value;

use super::providers::{Origins, Providers};
use super::{Format, Run};
use crate::engine::Handle;
use crate::porter::Script;

/// A step's clusters, rendered and checked.
pub struct Clusters;

impl Clusters {
    /// Writes nothing. Called for every step, before its providers are installed.
    pub async fn prepare(run: &Run<'_>, _origins: &Origins, _providers: &Providers) -> Result<Self> {
        ensure!(run.step.clusters.is_empty(), "`clusters` is not supported yet");
        Ok(Self)
    }

    /// What will be applied, for outputs and `waitFor` to find.
    pub fn handles(&self) -> Vec<Handle> {
        Vec::new()
    }

    /// What `render` prints, in order.
    pub fn objects(&self, _run: &Run) -> Result<Vec<Value>> {
        Ok(Vec::new())
    }

    /// Creates or upgrades; on uninstall, deletes. In a dry run, plans.
    pub async fn carry_out(&self, _run: &Run<'_>) -> Result<()> {
        Ok(())
    }

    /// For `waitFor: ready`.
    pub async fn wait_ready(&self, _run: &Run<'_>) -> Result<()> {
        Ok(())
    }
}

/// Empty in a dry run whose cluster is only planned.
pub async fn kubeconfig_of(_run: &Run<'_>, _cluster: &str, _namespace: Option<&str>) -> Result<Vec<u8>> {
    bail!("`kubeConfigOf` is not supported yet")
}

/// The `variables` command.
pub async fn list_variables(_scripts: &[Script], _format: Format) -> Result<()> {
    bail!("`variables` is not supported yet")
}

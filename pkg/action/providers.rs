//! A step's `providers`, and the `providers` and `vendor` commands.

use std::path::Path;

use anyhow::{Result, bail, ensure};
use serde_json::Value;

use super::{Format, Run};
use crate::engine::Handle;
use crate::kubectl::Target;
use crate::porter::{Script, Step};

/// Where a step's files come from: its `repository` and `clusterctlConfig`. Opened before the cluster is reached.
pub struct Origins;

impl Origins {
    pub async fn open(step: &Step) -> Result<Self> {
        ensure!(step.repository.is_none(), "`repository` is not supported yet");
        Ok(Self)
    }

    /// The vendored copy of a manifest URL.
    pub fn local_copy(&self, _url: &str) -> Result<Option<Vec<u8>>> {
        Ok(None)
    }
}

/// A step's providers, fetched, rendered and checked.
pub struct Providers;

impl Providers {
    /// Writes nothing. Called for every step, with or without providers.
    pub async fn prepare(run: &Run<'_>, _origins: &Origins) -> Result<Self> {
        ensure!(run.step.providers.is_empty(), "`providers` is not supported yet");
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

    /// Installs or upgrades; on uninstall, removes. In a dry run, plans.
    pub async fn carry_out(&self, _run: &Run<'_>) -> Result<()> {
        Ok(())
    }
}

/// The value of `report: providers`.
pub async fn report(_run: &Run<'_>) -> Result<Vec<u8>> {
    bail!("`report: providers` is not supported yet")
}

/// The `providers` command. `scripts` is empty without `-f`.
pub async fn list_providers(
    _scripts: &[Script],
    _context: Option<String>,
    _kubeconfig: Option<&Path>,
    _format: Format,
) -> Result<()> {
    bail!("`providers` is not supported yet")
}

pub async fn vendor(_scripts: &[Script], _to: &Path) -> Result<()> {
    bail!("`vendor` is not supported yet")
}

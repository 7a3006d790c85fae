//! A step's `providers`, and the `providers` and `vendor` commands.

mod origins;

use std::path::Path;

use anyhow::{Result, bail, ensure};
use serde_json::Value;

pub use origins::Origins;

use super::{Format, Run};
use crate::capi::provider::Release;
use crate::engine::Handle;
use crate::porter::Script;

/// A step's providers, fetched, rendered and checked.
pub struct Providers {
    releases: Vec<Release>,
}

impl Providers {
    /// Writes nothing. Called for every step, with or without providers.
    pub async fn prepare(run: &Run<'_>, _origins: &Origins) -> Result<Self> {
        ensure!(run.step.providers.is_empty(), "`providers` is not supported yet");
        Ok(Self { releases: Vec::new() })
    }

    /// The release of each provider that the step installs, in install order. None on uninstall.
    pub fn releases(&self) -> &[Release] {
        &self.releases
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

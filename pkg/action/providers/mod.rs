//! A step's `providers`, and the `providers` and `vendor` commands.

mod listing;
mod origins;
mod vendor;

use anyhow::Result;
use serde_json::Value;

pub use listing::list_providers;
pub(super) use listing::report;
pub use origins::Origins;
pub use vendor::vendor;

use super::Run;
use crate::capi::provider::{InstallSettings, Installation, ProviderEntry, Release, Removal, RemovalSettings};
use crate::console;
use crate::engine::Handle;

/// A step's providers, fetched, rendered and checked.
pub enum Providers {
    None,
    Install(Box<Installation>),
    Remove(Removal),
}

impl Providers {
    /// Writes nothing. Called for every step, with or without providers.
    pub(super) async fn prepare(run: &Run<'_>, origins: &Origins) -> Result<Self> {
        let Run { engine, step, .. } = run;
        let providers = ProviderEntry::check_all(&step.providers)?;
        if providers.is_empty() {
            Ok(Self::None)
        } else if !run.action().is_uninstall() {
            let waits_for_controllers = step.wait != Some(false) || step.waits_for_ready();
            let settings = InstallSettings { providers, allow: &step.allow, waits_for_controllers };
            Ok(Self::Install(Box::new(Installation::prepare(engine, origins.catalog().await?, settings).await?)))
        } else if run.cluster().is_some() {
            let (deletes_crds, deletes_namespaces) =
                (step.delete_crds == Some(true), step.delete_namespaces == Some(true));
            let settings = RemovalSettings { providers, deletes_crds, deletes_namespaces };
            Ok(Self::Remove(Removal::prepare(engine, settings).await?))
        } else {
            console::warn("leaving out the providers: only the cluster can tell what removing them would delete");
            Ok(Self::None)
        }
    }

    /// The release of each provider that the step installs, in install order. None on uninstall.
    pub fn releases(&self) -> &[Release] {
        if let Self::Install(installation) = self { &installation.releases } else { &[] }
    }

    /// What will be applied, for outputs and `waitFor` to find.
    pub fn handles(&self) -> Vec<Handle> {
        if let Self::Install(installation) = self { installation.handles() } else { Vec::new() }
    }

    /// What `render` prints, in order.
    pub(super) fn objects(&self) -> Result<Vec<Value>> {
        let Self::Install(installation) = self else { return Ok(Vec::new()) };
        Ok(installation.objects()?.into_iter().map(|object| object.value.clone()).collect())
    }

    /// On uninstall, fails while Clusters other than the step's own `handles` depend on the providers.
    pub(super) async fn check_removal(&self, run: &Run<'_>, handles: &[Handle]) -> Result<()> {
        let (Self::Remove(removal), Some(cluster)) = (self, run.cluster()) else { return Ok(()) };
        removal.check_dependents(&run.engine, cluster, handles).await
    }

    /// Installs or upgrades; on uninstall, removes. In a dry run, plans.
    pub(super) async fn carry_out(&self, run: &Run<'_>) -> Result<()> {
        match (self, run.cluster()) {
            (Self::Install(installation), _) => installation.carry_out(&run.engine).await,
            (Self::Remove(removal), Some(cluster)) => removal.carry_out(&run.engine, cluster).await,
            _ => Ok(()),
        }
    }
}

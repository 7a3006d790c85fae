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
use crate::capi::provider::{
    InstallSettings, ProviderEntry, ProviderInstall, ProviderRemoval, Release, RemovalSettings,
};
use crate::client::ObjectRef;
use crate::event;

/// A step's providers, fetched, rendered and checked.
pub enum Providers {
    None,
    Install(Box<ProviderInstall>),
    Remove(ProviderRemoval),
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
            let settings = InstallSettings {
                providers,
                allow: &step.allow,
                waits_for_controllers,
            };
            Ok(Self::Install(Box::new(
                ProviderInstall::prepare(engine, origins.catalog().await?, settings).await?,
            )))
        } else if run.client().is_some() {
            let (deletes_crds, deletes_namespaces) = (
                step.delete_crds == Some(true),
                step.delete_namespaces == Some(true),
            );
            let settings = RemovalSettings {
                providers,
                deletes_crds,
                deletes_namespaces,
            };
            Ok(Self::Remove(
                ProviderRemoval::prepare(engine, settings).await?,
            ))
        } else {
            event::warn(
                "leaving out the providers: only the cluster can tell what removing them would delete",
            );
            Ok(Self::None)
        }
    }

    /// The release of each provider that the step installs, in install order. None on uninstall.
    pub fn releases(&self) -> &[Release] {
        if let Self::Install(installation) = self {
            &installation.releases
        } else {
            &[]
        }
    }

    /// What will be applied, for outputs and `waitFor` to find.
    pub fn handles(&self) -> Vec<ObjectRef> {
        if let Self::Install(installation) = self {
            installation.handles()
        } else {
            Vec::new()
        }
    }

    /// What `render` prints, in order.
    pub(super) fn objects(&self) -> Result<Vec<Value>> {
        let Self::Install(installation) = self else {
            return Ok(Vec::new());
        };
        Ok(installation
            .objects()?
            .into_iter()
            .map(|object| object.value.clone())
            .collect())
    }

    /// On uninstall, fails while Clusters other than the step's own `handles` depend on the providers.
    pub(super) async fn check_removal(&self, run: &Run<'_>, handles: &[ObjectRef]) -> Result<()> {
        let (Self::Remove(removal), Some(cluster)) = (self, run.client()) else {
            return Ok(());
        };
        removal
            .check_dependents(&run.engine, cluster, handles)
            .await
    }

    /// Installs or upgrades; on uninstall, removes. In a dry run, plans.
    pub(super) async fn execute(&self, run: &Run<'_>) -> Result<()> {
        match (self, run.client()) {
            (Self::Install(installation), _) => installation.execute(&run.engine).await,
            (Self::Remove(removal), Some(cluster)) => removal.execute(&run.engine, cluster).await,
            _ => Ok(()),
        }
    }
}

//! What is installed, and what it could be upgraded to.

use std::collections::BTreeMap;

use anyhow::Result;
use futures::future::join_all;
use serde::Serialize;

use super::operator;
use crate::capi::provider::inventory::Installed;
use crate::capi::provider::{Contract, Label, OPERATOR, Releases, Version};
use crate::client::Client;
use crate::error::Problem;
use crate::event;

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ProviderStatus {
    pub name: String,
    #[serde(rename = "type")]
    pub kind: &'static str,
    pub namespace: String,
    pub version: Option<String>,
    pub contract: Option<&'static str>,
    pub watch_namespace: Option<String>,
    pub managed_by: Option<&'static str>,
    /// By contract, the newest stable version that is newer than the installed one.
    pub upgrades: BTreeMap<&'static str, String>,
    /// The newest pre-release, if it is newer than all of those.
    pub prerelease: Option<String>,
    /// Why its releases could not be read.
    pub error: Option<String>,
}

/// A provider whose releases cannot be read is still listed, with a warning.
pub async fn statuses(
    client: Option<&Client>,
    installed: &[Installed],
    releases_of: impl AsyncFn(&Installed) -> Result<Releases>,
) -> Result<Vec<ProviderStatus>> {
    let operated = match client {
        Some(client) => operator::read(client).await?,
        None => Vec::new(),
    };
    let describe = async |one: &Installed| {
        let mut status = ProviderStatus {
            contract: one.contract.map(Contract::as_str),
            watch_namespace: one.watch_namespace.clone(),
            managed_by: one.is_operated.then_some(OPERATOR),
            ..ProviderStatus::new(&one.label, &one.namespace, Some(&one.version))
        };
        // Only its own spec says where the releases of someone else's declaration are.
        let mut foreign = operated.iter().filter(|it| !it.is_declared_by_mixin());
        if foreign.any(|it| it.label == one.label) {
            return status;
        }
        if let Err(error) = async { status.look_ahead(one, &releases_of(one).await?).await }.await {
            event::warn(format_args!(
                "cannot tell what {} could be upgraded to: {error:#}",
                one.label
            ));
            status.error = Some(Problem::of(&error).message);
        }
        status
    };
    let mut all = join_all(installed.iter().map(describe)).await;
    let unversioned = operated.iter().filter(|one| one.version.is_none());
    all.extend(unversioned.map(|one| ProviderStatus {
        managed_by: Some(OPERATOR),
        ..ProviderStatus::new(&one.label, &one.namespace, None)
    }));
    all.sort_by_key(|status| status.managed_by.is_some());
    Ok(all)
}

impl ProviderStatus {
    fn new(label: &Label, namespace: &str, version: Option<&Version>) -> Self {
        let (name, kind) = (label.to_string(), label.kind().as_str());
        Self {
            name,
            kind,
            namespace: namespace.into(),
            version: version.map(Version::to_string),
            ..Self::default()
        }
    }

    async fn look_ahead(&mut self, installed: &Installed, releases: &Releases) -> Result<()> {
        if self.contract.is_none() {
            self.contract = releases
                .find(&installed.version)
                .await
                .unwrap_or_default()
                .map(|release| release.contract.as_str());
        }
        let Some(versions) = releases.versions().await? else {
            anyhow::bail!("its repository does not list its versions");
        };
        let newer = versions
            .into_iter()
            .filter(|version| *version > installed.version);
        let (mut previews, stable): (Vec<Version>, Vec<Version>) =
            newer.partition(Version::is_prerelease);
        for contract in Contract::ALL {
            if let Some(release) = releases.newest(&stable, |kept| kept == contract).await? {
                previews.retain(|preview| *preview > release.version);
                self.upgrades
                    .insert(contract.as_str(), release.version.to_string());
            }
        }
        self.prerelease = releases
            .newest(&previews, |_| true)
            .await?
            .map(|release| release.version.to_string());
        Ok(())
    }
}

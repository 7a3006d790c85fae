//! The `providers` command and `report: providers`.

use anyhow::Result;
use serde_json::json;

use super::connections::Connections;
use super::run::StepRun;
use crate::capi::provider::inventory::Installed;
use crate::capi::provider::{
    CatalogSettings, Provider, ProviderEntry, ProviderStatus, operator, statuses,
};
use crate::client::Client;
use crate::kubectl::Target;
use crate::porter::{Script, readable_steps};
use crate::source::{Origins, Work};

/// The providers that one step names, and where it looks for releases.
struct NamedBy {
    providers: Vec<Provider>,
    origins: Origins,
}

/// The value of `report: providers`.
pub async fn report(run: &StepRun<'_>) -> Result<Vec<u8>> {
    let providers = match &run.step.work {
        Work::Deploy(deploy) | Work::Status(deploy) => deploy
            .providers
            .as_ref()
            .map(|install| install.providers.clone()),
        Work::Remove(remove) => remove
            .providers
            .as_ref()
            .map(|removal| removal.providers.clone()),
        _ => None,
    };
    let step = NamedBy {
        providers: providers.unwrap_or_default(),
        origins: Origins::new(run.step.catalog.clone()),
    };
    let all = look_up(
        run.view.client,
        &operator::all_known(run.view).await?,
        &[step],
    )
    .await?;
    Ok(providers_json(&all).into_bytes())
}

pub async fn list(
    connections: &Connections,
    target: &Target,
    scripts: &[Script],
) -> Result<Vec<ProviderStatus>> {
    let mut steps = Vec::new();
    for script in scripts
        .iter()
        .filter(|script| !script.action.is_uninstall())
    {
        for step in readable_steps(script, &["providers"])? {
            if !step.providers.is_empty() {
                let providers = step
                    .providers
                    .iter()
                    .flat_map(ProviderEntry::check)
                    .collect();
                steps.push(NamedBy {
                    providers,
                    origins: Origins::new(step.catalog_settings()),
                });
            }
        }
    }
    let client = connections.get(target, None).await?;
    look_up(
        Some(&client),
        &operator::all_installed(&client).await?,
        &steps,
    )
    .await
}

/// A provider's releases are where the first step that names it says, or else where the first step would look.
async fn look_up(
    client: Option<&Client>,
    installed: &[Installed],
    steps: &[NamedBy],
) -> Result<Vec<ProviderStatus>> {
    let known_places = Origins::new(CatalogSettings::default());
    let releases_of = async |one: &Installed| {
        for step in steps {
            if let Some(entry) = step.providers.iter().find(|entry| entry.label == one.label) {
                return step.origins.catalog().await?.releases(entry).await;
            }
        }
        let origins = steps.first().map_or(&known_places, |step| &step.origins);
        origins
            .catalog()
            .await?
            .releases(&Provider::new(one.label.clone(), None))
            .await
    };
    statuses(client, installed, releases_of).await
}

pub fn providers_json(all: &[ProviderStatus]) -> String {
    format!("{:#}\n", json!({"providers": all}))
}

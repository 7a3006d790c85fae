//! The `providers` command and `report: providers`.

use std::path::Path;

use anyhow::Result;
use serde_json::json;

use super::Origins;
use super::origins::readable_steps;
use crate::capi::provider::inventory::{self, Installed};
use crate::capi::provider::{Provider, ProviderStatus, statuses};
use crate::client::{self, Client};
use crate::event;
use crate::kubectl::{Config, Target};
use crate::porter::{Script, Step};
use crate::session::{Format, Run};
use crate::ui;

const HEADINGS: [&str; 6] = [
    "NAME",
    "NAMESPACE",
    "TYPE",
    "VERSION",
    "CONTRACT",
    "UPGRADES",
];

/// The value of `report: providers`.
pub(in crate::session) async fn report(run: &Run<'_>) -> Result<Vec<u8>> {
    let installed = inventory::known(&run.engine).await?;
    Ok(
        to_json(&look_up(run.client(), &installed, std::slice::from_ref(run.step)).await?)
            .into_bytes(),
    )
}

/// The `providers` command. `scripts` is empty without `-f`.
pub async fn list_providers(
    scripts: &[Script],
    context: Option<String>,
    kubeconfig: Option<&Path>,
    format: Format,
) -> Result<()> {
    let mut steps = Vec::new();
    for script in scripts
        .iter()
        .filter(|script| !script.action.is_uninstall())
    {
        steps.extend(
            readable_steps(script, &["providers"])?
                .into_iter()
                .filter(|step| !step.providers.is_empty()),
        );
    }
    let config = scripts
        .first()
        .map_or_else(Config::from_environment, |script| Ok(script.config.clone()))?;
    let target = Target {
        context,
        kubeconfig: kubeconfig.map(Into::into),
    };
    let cluster = client::connect(&config, &target, None).await?;
    let all = look_up(Some(&cluster), &inventory::read(&cluster).await?, &steps).await?;
    match format {
        Format::Json => ui::data(to_json(&all))?,
        Format::Text if all.is_empty() => event::note("no providers are installed"),
        Format::Text => ui::data(to_table(&all))?,
    }
    Ok(())
}

/// A provider's releases are where the first step that names it says, or else where the first step would look.
async fn look_up(
    cluster: Option<&Client>,
    installed: &[Installed],
    steps: &[Step],
) -> Result<Vec<ProviderStatus>> {
    let origins: Vec<Origins> = steps.iter().map(Origins::of).collect();
    let known_places = Origins::of(&Step::default());
    statuses(cluster, installed, async |one: &Installed| {
        let named = steps.iter().zip(&origins).find_map(|(step, origins)| {
            let mut entries = step.providers.iter().filter_map(|entry| entry.check().ok());
            Some((entries.find(|entry| entry.label == one.label)?, origins))
        });
        let unnamed = || {
            (
                Provider::new(one.label.clone(), None),
                origins.first().unwrap_or(&known_places),
            )
        };
        let (entry, origins) = named.unwrap_or_else(unnamed);
        origins.catalog().await?.releases(&entry).await
    })
    .await
}

fn to_json(all: &[ProviderStatus]) -> String {
    format!("{:#}\n", json!({"providers": all}))
}

fn to_table(all: &[ProviderStatus]) -> String {
    let row = |status: &ProviderStatus| {
        let upgrades = status
            .upgrades
            .iter()
            .map(|(contract, version)| format!("{version} ({contract})"));
        let upgrades: Vec<_> = upgrades
            .chain(
                status
                    .prerelease
                    .iter()
                    .map(|it| format!("{it} (pre-release)")),
            )
            .collect();
        let outlook = match status.managed_by {
            Some(manager) => format!("managed by {manager}"),
            None if status.error.is_some() => "unknown".into(),
            None if upgrades.is_empty() => "up to date".into(),
            None => upgrades.join(", "),
        };
        let (version, contract) = (
            status.version.as_deref().unwrap_or("-"),
            status.contract.unwrap_or("-"),
        );
        [
            &status.name,
            &status.namespace,
            status.kind,
            version,
            contract,
            &outlook,
        ]
        .map(String::from)
    };
    let rows: Vec<[String; 6]> = [HEADINGS.map(String::from)]
        .into_iter()
        .chain(all.iter().map(row))
        .collect();
    let width = |column: usize| {
        rows.iter()
            .map(|row| row[column].len())
            .max()
            .unwrap_or_default()
    };
    let line = |row: &[String; 6]| {
        let cells: String = row
            .iter()
            .enumerate()
            .map(|(column, cell)| ui::padded(cell, width(column)) + "  ")
            .collect();
        format!("{}\n", cells.trim_end())
    };
    rows.iter().map(line).collect()
}

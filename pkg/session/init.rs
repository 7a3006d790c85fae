//! The `init` command, as an ordinary step.

use anyhow::{Context, Result};
use serde_json::json;

use super::catalog::Lookup;
use super::connections::Connections;
use crate::capi::provider::inventory::{self, Installed};
use crate::capi::provider::{Label, Provider};
use crate::kubectl::Target;
use crate::porter::{Input, NAME, Script, Selection};

#[derive(Clone, Default)]
pub struct Init {
    /// `NAME[:VERSION]` of an infrastructure provider, or any provider's label in place of the name.
    pub providers: Vec<String>,
    pub is_local: bool,
    pub avoids_operator: bool,
    pub target: Target,
    pub lookup: Lookup,
}

pub async fn script(connections: &Connections, settings: &Init) -> Result<Script> {
    let providers = named(settings).context("`--providers`")?;
    let client = connections.get(&settings.target, None).await?;
    let installed = inventory::read(&client).await?;
    let entries = Vec::from_iter(providers.iter().map(|one| entry(one, &installed)));
    let step = json!({
        "description": "A management cluster",
        "providers": entries,
        "repository": settings.lookup.repository,
        "clusterctlConfig": settings.lookup.clusterctl_config,
    });
    let selection = Selection {
        target: settings.target.clone(),
        ..Selection::default()
    };
    let payload = json!({"install": [{NAME: step}]});
    Script::load(&Input::generated("init", payload), &selection)
}

fn named(settings: &Init) -> Result<Vec<Provider>> {
    let mut providers = Vec::new();
    for name in &settings.providers {
        providers.extend(Provider::parse_short(name)?);
    }
    if providers.is_empty() {
        providers.push(Provider::new(Label::core(), None));
    }
    Ok(providers)
}

/// An installed provider keeps its version unless one is named, so that repeating the command upgrades nothing.
fn entry(provider: &Provider, installed: &[Installed]) -> String {
    let label = &provider.label;
    let running = installed.iter().find(|one| one.label == *label);
    match provider.version.as_ref().or(running.map(|it| &it.version)) {
        Some(version) => format!("{label}:{version}"),
        None => label.to_string(),
    }
}

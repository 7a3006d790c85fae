//! The `init` command, as an ordinary step.

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::catalog::Lookup;
use super::connections::Connections;
use crate::capi::local::{LocalCluster, LocalNode, NodeState};
use crate::capi::provider::inventory::Installed;
use crate::capi::provider::{Label, OPERATOR, Provider, operator};
use crate::client;
use crate::event;
use crate::kubectl::Target;
use crate::porter::{Input, NAME, Script, Selection};

const DOCKER_PROVIDER: &str = "infrastructure-docker";
const DOCKER_SOCKET: &str = "/var/run/docker.sock";

#[derive(Clone, Default)]
pub struct Init {
    /// `NAME[:VERSION]` of an infrastructure provider, or any provider's label in place of the name.
    pub providers: Vec<String>,
    pub is_local: bool,
    /// For a local cluster that is new.
    pub node_image: Option<String>,
    pub avoids_operator: bool,
    pub target: Target,
    pub lookup: Lookup,
}

/// `install` runs a script. Gives the way to the cluster.
pub async fn run(
    connections: &Connections,
    settings: &Init,
    install: impl AsyncFn(&Script) -> Result<()>,
) -> Result<Target> {
    let providers = named(settings).context("`--providers`")?;
    let installed_on = async |target: &Target| {
        operator::all_installed(&**connections.get(target, None).await?).await
    };
    if !settings.is_local && !client::has_no_kubeconfig(&settings.target) {
        let target = &settings.target;
        let step = step(settings, &providers, &installed_on(target).await?);
        install(&script(step, target)?).await?;
        return Ok(target.clone());
    }

    let mut node = json!({"nodeImage": settings.node_image});
    // That provider makes its machines on the host's Docker.
    if providers
        .iter()
        .any(|it| it.label.to_string() == DOCKER_PROVIDER)
    {
        node["extraMounts"] = json!([{"hostPath": DOCKER_SOCKET}]);
    }
    let start = json!({"description": "The local cluster", "local": node});
    let start = script(start, &Target::default())?;
    let local = LocalCluster::of(
        start.invocation.installation.as_deref(),
        LocalNode::default(),
    );
    let mut installed = Vec::new();
    if local.state().await? != NodeState::Absent {
        install(&start).await?;
        installed = installed_on(&local.target().await?).await?;
    }
    let mut step = step(settings, &providers, &installed);
    step["local"] = node;
    install(&script(step, &Target::default())?).await?;
    event::note(format_args!(
        "to use {local}, add it to your kubeconfig with `kind export kubeconfig --name {}`",
        local.name
    ));
    local.target().await
}

fn step(settings: &Init, providers: &[Provider], installed: &[Installed]) -> Value {
    let has_others = installed.iter().any(|one| !one.is_operated);
    if has_others && !settings.avoids_operator {
        event::note(format_args!(
            "going without {OPERATOR}, as the cluster's providers do"
        ));
    }
    json!({
        "description": "A management cluster",
        "providers": Vec::from_iter(providers.iter().map(|one| entry(one, installed))),
        "operator": !has_others && !settings.avoids_operator,
        "repository": settings.lookup.repository,
        "clusterctlConfig": settings.lookup.clusterctl_config,
    })
}

fn script(step: Value, target: &Target) -> Result<Script> {
    let selection = Selection {
        target: target.clone(),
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

//! The releases that a step installs: those that it names, and those that come with the first one on a cluster.

use anyhow::{Context, Result, bail};
use futures::future::try_join_all;

use super::implied::implied;
use super::management_cluster::ManagementCluster;
use super::operator;
use crate::capi::provider::{
    Catalog, Contract, InstallSettings, Label, OPERATOR, Provider, Release,
};
use crate::engine::ClusterView;
use crate::error::Problem;
use crate::event;

/// In install order.
pub async fn for_step(
    view: ClusterView<'_>,
    catalog: &Catalog,
    management_cluster: &ManagementCluster,
    settings: &InstallSettings,
) -> Result<Vec<Release>> {
    let mut releases = named_and_implied(view, catalog, management_cluster, settings).await?;
    let Some(core) = releases
        .first()
        .filter(|it| it.provider.label.is_core())
        .cloned()
    else {
        return Ok(releases);
    };
    for one in &management_cluster.installed {
        let is_ours = settings.operator.is_some() || !one.is_operated;
        if !one.is_added || !is_ours || settings.names(&one.label) || one.version >= core.version {
            continue;
        }
        let entry = Provider {
            namespace: Some(one.namespace.clone()),
            ..Provider::new(one.label.clone(), None)
        };
        let release = companion(catalog, &entry, Some(&core), None).await;
        let release = release
            .with_context(|| format!("{one} came with the core provider, and follows it"))?;
        if release.version > one.version {
            releases.retain(|other| other.provider.label != one.label);
            releases.push(release);
        }
    }
    releases.sort_by_key(|release| release.provider.label.kind());
    Ok(releases)
}

async fn named_and_implied(
    view: ClusterView<'_>,
    catalog: &Catalog,
    management_cluster: &ManagementCluster,
    settings: &InstallSettings,
) -> Result<Vec<Release>> {
    let named = settings.providers.clone();
    let mut added = if management_cluster.is_initialized() {
        Vec::new()
    } else {
        implied(&named)
    };
    let mut named = if settings.operator.is_some() {
        operator::entries(management_cluster, named)?
    } else {
        check_none_needs_operator(management_cluster, &named)?;
        management_cluster.leave_operated(named)
    };
    named.retain(|provider| !provider.label.is_none());
    // A step that was cut short may have recorded some of them already.
    if let Some(core) = management_cluster
        .installed
        .iter()
        .find(|one| one.lacks_companions && added.contains(&one.label))
        && !named.iter().any(|entry| entry.label.is_core())
    {
        named.insert(
            0,
            Provider::new(core.label.clone(), Some(core.version.clone())),
        );
    }
    added.retain(|label| management_cluster.instances_of(label).next().is_none());
    added.retain(|label| {
        !management_cluster
            .operated
            .iter()
            .any(|one| one.label == *label)
    });
    match choose_with_implied(catalog, &named, &added, management_cluster.core_contract).await {
        Ok(releases) => {
            let extra = releases
                .iter()
                .filter(|release| added.contains(&release.provider.label));
            if let extra @ [_, ..] = &extra.map(Release::to_string).collect::<Vec<_>>()[..] {
                event::note(format_args!(
                    "adding {}, as the cluster has no core provider",
                    extra.join(", ")
                ));
            }
            Ok(releases)
        }
        // The cluster that could not be asked may well have them.
        Err(error) if view.client.is_none() && !added.is_empty() => {
            let releases = catalog
                .choose(&named, management_cluster.core_contract)
                .await?;
            let reason = Problem::of(&error).message;
            event::warn(format_args!("showing only the named providers: {}", reason));
            Ok(releases)
        }
        Err(error) => Err(error),
    }
}

/// Leaving such a provider alone would pass for the upgrade that the step asks for.
fn check_none_needs_operator(cluster: &ManagementCluster, named: &[Provider]) -> Result<()> {
    for Provider { label, version, .. } in named {
        if let (Some(operated), Some(version)) = (cluster.operated_as(label), version)
            && operated.is_declared_by_mixin()
            && operated.version.as_ref() != Some(version)
        {
            bail!(
                Problem::new(format!(
                    "{label} cannot go to {version} in this step: {OPERATOR} manages it"
                ))
                .hint("set `operator: true`")
            );
        }
    }
    Ok(())
}

/// The releases of `named` and `implied`, in install order.
pub async fn choose_with_implied(
    catalog: &Catalog,
    named: &[Provider],
    implied: &[Label],
    installed_core: Option<Contract>,
) -> Result<Vec<Release>> {
    let why = |label: &Label| {
        let opt_out = format!("; name `{}` to go without", Label::none_of(label.kind()));
        format!(
            "a cluster with no core provider also gets {label}{}",
            if label.is_core() { "" } else { &opt_out }
        )
    };
    let mut releases = Vec::new();
    if let Some(label) = implied.iter().find(|label| label.is_core()) {
        releases = catalog
            .choose(&[Provider::new(label.clone(), None)], None)
            .await
            .with_context(|| why(label))?;
    }
    let contract = releases
        .first()
        .map(|core| core.contract)
        .or(installed_core);
    releases.extend(catalog.choose(named, contract).await?);

    let core = releases
        .iter()
        .find(|release| release.provider.label.is_core());
    let choose = async |label: &Label| {
        companion(catalog, &Provider::new(label.clone(), None), core, contract).await
    };
    let companions = implied.iter().filter(|label| !label.is_core());
    let companions =
        try_join_all(companions.map(async |label| choose(label).await.with_context(|| why(label))));
    let companions = companions.await?;
    releases.extend(companions);
    releases.sort_by_key(|release| release.provider.label.kind());
    Ok(releases)
}

/// kubeadm's providers are released together with core, so they take its version where they have it.
async fn companion(
    catalog: &Catalog,
    entry: &Provider,
    core: Option<&Release>,
    installed_core: Option<Contract>,
) -> Result<Release> {
    let all = catalog.releases(entry).await?;
    if let Some(core) = core
        && all.pinned().is_none()
        && !all.repository.passes_over(&core.version).await?
        && let Ok(Some(release)) = all.find(&core.version).await
    {
        return Ok(release);
    }
    all.choose(core.map(|core| core.contract).or(installed_core))
        .await
}

//! A step's `clusters`.

mod moved;

use std::collections::BTreeSet;

use anyhow::{Context, Result, bail};
use futures::future::{join_all, try_join_all};
use tokio::sync::OnceCell;

use super::context::StepContext;
use super::settings::{Deploy, Remove};
use crate::capi::lifecycle::{self, ClusterRemoval, Desired, Rollout, Surroundings};
use crate::capi::provider::Release;
use crate::capi::template::{CheckedEntry, TemplateFinder};
use crate::capi::variables::MissingVariables;
use crate::client::ObjectRef;
use crate::error::Problem;
use crate::event;
use crate::object::ObjectId;
use crate::transform::Provenance;

/// `releases` and `manifests` are what the step brings before its clusters. The missing variables of all clusters are
/// reported together.
pub async fn deploy<'a>(
    step: StepContext<'a>,
    settings: &Deploy,
    releases: &[Release],
    manifests: &[ObjectRef],
) -> Result<Option<Rollout<'a>>> {
    let entries = still_here(step, &settings.clusters).await?;
    if entries.is_empty() {
        return Ok(None);
    }
    let (view, catalog) = (step.view, step.origins.catalog().await?);
    let own = settings
        .providers
        .iter()
        .flat_map(|install| &install.providers);
    let named = own.chain(step.named_providers).cloned().collect();
    let templates = TemplateFinder {
        catalog,
        view: Some(view),
        chosen: releases,
        named,
        installed: OnceCell::new(),
    };
    let around = Surroundings {
        view,
        templates: &templates,
        variables: &catalog.variables,
    };
    let open = async |(id, entry): &(ObjectId, &CheckedEntry)| {
        let opened = templates.open(entry, &id.namespace).await;
        opened.with_context(|| format!("cluster `{}`", id.name))
    };
    let opened = try_join_all(entries.iter().map(open)).await?;
    let mut classes = Vec::new();
    for ((id, entry), (template, _)) in entries.iter().zip(&opened) {
        let given = entry.given(&catalog.variables);
        for name in template.bare_classes(&given.overridden_by(&entry.identity(&id.namespace))) {
            classes.push(ObjectId::new(
                &id.group,
                "ClusterClass",
                &id.namespace,
                &name,
            ));
        }
    }
    // When rendering, an object may have no namespace yet.
    let is_brought = |wanted: &ObjectId| {
        classes.contains(wanted)
            || manifests.iter().any(|ObjectRef { id, .. }| {
                let namespace = if id.namespace.is_empty() {
                    step.namespace_or_default()
                } else {
                    &id.namespace
                };
                *wanted == ObjectId::new(&id.group, &id.kind, namespace, &id.name)
            })
    };
    let results = entries.iter().zip(opened).map(|((id, entry), opened)| {
        Desired::work_out(&around, entry, id.clone(), opened, &is_brought)
    });
    let (mut all, mut missing) = (Vec::new(), MissingVariables::default());
    for ((id, _), result) in entries.iter().zip(join_all(results).await) {
        // A plan keeps no variables, since many are credentials.
        if view.planned.creates(id)
            && result
                .as_ref()
                .is_err_and(|error| error.is::<MissingVariables>())
        {
            event::warn(format_args!(
                "{} is only planned, so this step's change to it is not known",
                id.qualified()
            ));
            continue;
        }
        all.extend(
            missing
                .note(result)
                .with_context(|| format!("cluster `{}`", id.name))?,
        );
    }
    missing.finish()?;
    Ok(Some(
        Rollout::prepare(step.resolver(Provenance::Clusters), Desired::join(all)?).await?,
    ))
}

pub async fn remove(step: StepContext<'_>, settings: &Remove) -> Result<Option<ClusterRemoval>> {
    let entries = still_here(step, &settings.clusters).await?;
    if entries.is_empty() {
        return Ok(None);
    }
    let ids = BTreeSet::from_iter(entries.into_iter().map(|(id, _)| id));
    Ok(Some(
        ClusterRemoval::prepare(step.view, Vec::from_iter(ids)).await?,
    ))
}

/// Refuses the Clusters among a step's manifests that have moved away, or whose deletion could not finish.
pub async fn check_manifests(step: StepContext<'_>, manifests: &[ObjectRef]) -> Result<()> {
    let Some(management) = step.view.client else {
        return Ok(());
    };

    let check = async |cluster: &ObjectRef| {
        moved::refuse(step, &cluster.id).await?;
        if step.action.is_uninstall()
            && let Some(live) = cluster.read(management).await?
        {
            lifecycle::check_deletable(management, &live).await?;
        }
        Ok(())
    };
    try_join_all(manifests.iter().filter(is_cluster).map(check))
        .await
        .map(drop)
}

/// The entries, with their ids, that no move has taken away.
async fn still_here<'e>(
    step: StepContext<'_>,
    entries: &'e [CheckedEntry],
) -> Result<Vec<(ObjectId, &'e CheckedEntry)>> {
    let mut ids: Vec<ObjectId> = Vec::new();
    for entry in entries {
        let id = lifecycle::cluster_id(
            entry
                .namespace
                .as_deref()
                .unwrap_or(step.namespace_or_default()),
            &entry.name,
        );
        ids.push(id);
    }
    let skipped = try_join_all(ids.iter().map(|id| moved::is_skipped(step, id))).await?;
    let mut here = Vec::new();
    for (entry, is_skipped) in ids.into_iter().zip(entries).zip(skipped) {
        if !is_skipped {
            here.push(entry);
        }
    }
    Ok(here)
}

/// For manifests that go both to a bootstrap cluster and to the cluster that it makes.
pub fn check_none_among(manifests: &[ObjectRef]) -> Result<()> {
    match manifests.iter().find(is_cluster) {
        Some(cluster) => bail!(
            Problem::new(format!(
                "the manifests have {}, which both the bootstrap cluster and the `selfManaged` one would create",
                cluster.id.qualified()
            ))
            .hint("give it a later step, whose `kubeConfig` is the `selfManaged` cluster's")
        ),
        None => Ok(()),
    }
}

fn is_cluster(ObjectRef { id, .. }: &&ObjectRef) -> bool {
    *id == lifecycle::cluster_id(&id.namespace, &id.name)
}

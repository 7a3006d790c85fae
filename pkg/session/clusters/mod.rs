//! A step's `clusters`, `kubeConfigOf`, and the `variables` command.

mod kubeconfig;
mod moved;
mod variables;

use anyhow::{Context, Result, ensure};
use futures::future::{join_all, try_join_all};
use serde_json::Value;
use tokio::sync::OnceCell;

pub use kubeconfig::kubeconfig_of;
pub use variables::list_variables;

use super::providers::{Origins, Providers};
use super::{Run, load};
use crate::capi::lifecycle::{self, ClusterRemoval, Desired, Role, Rollout, Surroundings};
use crate::capi::provider::{MissingVariables, Provider, ProviderEntry};
use crate::capi::template::{self, ClusterEntry, TemplateFinder};
use crate::client::ObjectRef;
use crate::engine::Action;
use crate::error::Problem;
use crate::event;
use crate::object::{Fields, ObjectId};
use crate::porter::{Script, Step};
use crate::settings;

/// A step's clusters, rendered and checked.
pub enum Clusters {
    None,
    Rollout(Rollout),
    ClusterRemoval(ClusterRemoval),
}

impl Clusters {
    /// Writes nothing. Called for every step, before its providers are installed.
    pub async fn prepare(run: &Run<'_>, origins: &Origins, providers: &Providers) -> Result<Self> {
        let mut entries = entries(run)?;
        let moved = try_join_all(entries.iter().map(|(id, _)| moved::is_skipped(run, id))).await?;
        let mut moved = moved.into_iter();
        entries.retain(|_| moved.next() == Some(false));
        if entries.is_empty() {
            Ok(Self::None)
        } else if run.action().is_uninstall() {
            ClusterRemoval::prepare(run.engine, entries.into_iter().map(|(id, _)| id).collect())
                .await
                .map(Self::ClusterRemoval)
        } else {
            Rollout::prepare(
                run.engine,
                work_out(run, origins, providers, &entries).await?,
            )
            .await
            .map(Self::Rollout)
        }
    }

    /// What will be applied, for outputs and `waitFor` to find; on uninstall, the Clusters that will go.
    pub fn handles(&self) -> Vec<ObjectRef> {
        match self {
            Self::None => Vec::new(),
            Self::Rollout(rollout) => rollout.batch().handles(),
            Self::ClusterRemoval(removal) => removal.handles(),
        }
    }

    /// What `render` prints, in order.
    pub fn objects(&self) -> Result<Vec<Value>> {
        Ok(match self {
            Self::None => Vec::new(),
            Self::Rollout(rollout) => rollout
                .batch()
                .in_apply_order()?
                .iter()
                .map(|it| it.value.clone())
                .collect(),
            Self::ClusterRemoval(removal) => removal.outlines(),
        })
    }

    /// Creates or upgrades; on uninstall, deletes. In a dry run, plans.
    pub async fn execute(&self, run: &Run<'_>) -> Result<()> {
        match self {
            Self::None => Ok(()),
            Self::Rollout(rollout) => rollout.execute(run.engine).await,
            Self::ClusterRemoval(removal) => removal.execute(run.engine).await,
        }
    }

    /// For `waitFor: ready`. Covers the Clusters of the step's manifests too.
    pub async fn wait_ready(&self, run: &Run<'_>) -> Result<()> {
        let Some(management) = run.client() else {
            return Ok(());
        };
        let timeout = run.step.timeout.unwrap_or(lifecycle::TIMEOUT);
        try_join_all(
            applied_clusters(run)
                .iter()
                .map(|id| lifecycle::wait_ready(management, id, timeout)),
        )
        .await?;
        Ok(())
    }
}

/// Refuses the Clusters among a step's manifests that have moved away, or whose deletion could not finish.
pub async fn check_manifests(run: &Run<'_>, handles: &[ObjectRef]) -> Result<()> {
    let Some(management) = run.client() else {
        return Ok(());
    };
    let clusters = handles
        .iter()
        .filter(|it| it.id == lifecycle::cluster_id(&it.id.namespace, &it.id.name));
    let check = async |handle: &ObjectRef| {
        moved::refuse(run, &handle.id).await?;
        if run.action().is_uninstall()
            && let Some(live) = handle.read(management).await?
        {
            lifecycle::check_deletable(management, &handle.resource, &live).await?;
        }
        Ok(())
    };
    try_join_all(clusters.map(check)).await.map(drop)
}

fn entries(run: &Run) -> Result<Vec<(ObjectId, template::CheckedEntry)>> {
    let mut entries: Vec<(ObjectId, template::CheckedEntry)> = Vec::new();
    for entry in ClusterEntry::check_all(&run.step.clusters)? {
        let id = lifecycle::cluster_id(
            entry.namespace.as_deref().unwrap_or(run.namespace()),
            &entry.name,
        );
        ensure!(
            entries.iter().all(|(other, _)| *other != id),
            Problem::new(format!("`clusters` names {} twice", id.qualified()))
                .hint("give each cluster its own `name`")
        );
        entries.push((id, entry));
    }
    Ok(entries)
}

/// From whichever source.
fn applied_clusters(run: &Run) -> Vec<ObjectId> {
    let changes = run.engine.journal.changes();
    let applied = changes
        .iter()
        .filter(|change| change.action != Action::Delete && !run.step.pivots());
    applied
        .filter(|change| Role::of(&change.object) == Some(Role::Cluster))
        .map(|change| change.id.clone())
        .collect()
}

/// The missing variables of all clusters are reported together.
async fn work_out(
    run: &Run<'_>,
    origins: &Origins,
    providers: &Providers,
    entries: &[(ObjectId, template::CheckedEntry)],
) -> Result<Vec<Desired>> {
    let catalog = origins.catalog().await?;
    let templates = TemplateFinder {
        catalog,
        engine: Some(run.engine),
        chosen: providers.releases(),
        named: named_providers(run.step, std::slice::from_ref(run.session.script)),
        installed: OnceCell::new(),
    };
    let around = Surroundings {
        engine: run.engine,
        templates: &templates,
        variables: &catalog.variables,
    };
    let manifests = OnceCell::new();
    let is_in_manifests = async |id: &ObjectId| {
        let objects = manifests
            .get_or_try_init(|| load::load(run.step, run.action(), origins))
            .await?;
        let objects = &objects.objects;
        Ok(objects.iter().any(|object| {
            let namespace = Some(object.namespace())
                .filter(|own| !own.is_empty())
                .unwrap_or(run.namespace());
            object.is(&id.group, &id.kind) && object.name() == id.name && namespace == id.namespace
        }))
    };
    let results = entries
        .iter()
        .map(|(id, entry)| Desired::work_out(&around, entry, id.clone(), &is_in_manifests));
    let (mut all, mut missing) = (Vec::new(), MissingVariables::default());
    for ((id, _), result) in entries.iter().zip(join_all(results).await) {
        // A plan keeps no variables, since many are credentials.
        if run.engine.planned.creates(id)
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
    Ok(all)
}

/// Those of `step`, then those of the other steps, as far as they can be read yet.
fn named_providers(step: &Step, scripts: &[Script]) -> Vec<Provider> {
    let others = scripts.iter().flat_map(|script| {
        let read = |index| {
            script.step(
                index,
                &script.fields(index, &Default::default()),
                settings::Templates::Unrendered,
            )
        };
        (0..script.len())
            .flat_map(read)
            .flat_map(|step| step.providers)
    });
    step.providers
        .iter()
        .cloned()
        .chain(others)
        .flat_map(|entry| ProviderEntry::check(&entry))
        .collect()
}

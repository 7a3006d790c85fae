//! A step's sources, in the order in which they act.

use anyhow::Result;

use super::context::StepContext;
use super::manifests::{self, LoadedManifests};
use super::settings::{Deploy, Remove, Work};
use super::{clusters, namespace, pivot};
use crate::capi::provider::{ProviderInstall, ProviderRemoval};
use crate::client::ObjectRef;
use crate::engine::{self, Mode, Operation};
use crate::event;
use crate::transform::Provenance;

/// All that a step is to do.
#[derive(Default)]
pub struct Plan<'a> {
    pub operations: Vec<Operation<'a>>,
    /// The objects of its manifests, which `waitFor: ready` covers.
    pub manifests: Vec<ObjectRef>,
    /// All that it applies or deletes by name, for outputs and waits to find.
    pub objects: Vec<ObjectRef>,
    /// The id of its ApplySet.
    pub set_id: Option<String>,
}

pub async fn plan<'a>(
    step: StepContext<'a>,
    work: &'a Work,
    loaded: LoadedManifests,
) -> Result<Plan<'a>> {
    let operation = match work {
        Work::Deploy(settings) => return deploy(step, settings, loaded).await,
        Work::Remove(settings) => return remove(step, settings, loaded).await,
        Work::Status(settings) if step.view.mode == Mode::Inspect => {
            return deploy(step, settings, loaded).await;
        }
        Work::Nothing | Work::Status(_) => None,
        Work::Move(settings) => pivot::plan_move(step, settings),
        Work::Export(settings) => pivot::plan_export(step, settings),
        Work::Import(settings) => pivot::plan_import(step, settings)?,
    };
    Ok(Plan {
        operations: Vec::from_iter(operation),
        ..Plan::default()
    })
}

async fn deploy<'a>(
    step: StepContext<'a>,
    settings: &'a Deploy,
    loaded: LoadedManifests,
) -> Result<Plan<'a>> {
    let mut providers = None;
    if let Some(settings) = &settings.providers {
        let catalog = step.origins.catalog().await?;
        providers = Some(
            ProviderInstall::prepare(step.resolver(Provenance::Providers), catalog, settings)
                .await?,
        );
    }
    let manifests = manifests::deploy(step, settings, loaded).await?;
    if settings.is_on_bootstrap {
        clusters::check_none_among(&manifests.objects)?;
    }
    let releases = providers
        .as_ref()
        .map_or(&[][..], |providers| &providers.releases);
    let clusters = clusters::deploy(step, settings, releases, &manifests.objects).await?;
    if settings.has_templates() {
        step.origins
            .catalog()
            .await?
            .variables
            .usage()
            .check_spelling(&settings.variable_names)?;
    }
    clusters::check_manifests(step, &manifests.objects).await?;

    let mut plan = Plan {
        manifests: manifests.objects.clone(),
        objects: manifests.objects,
        ..Plan::default()
    };
    plan.set_id = manifests.set_id;
    if settings.creates_namespace {
        plan.operations
            .extend(namespace::create(step, &plan.manifests).await?);
    }
    if let Some(providers) = providers {
        plan.objects.extend(providers.handles());
        plan.operations.extend(providers.operations());
    }
    plan.operations.push(manifests.operation);
    if let Some(clusters) = clusters {
        plan.objects.extend(clusters.handles());
        plan.operations.extend(clusters.operations());
    }
    Ok(plan)
}

async fn remove<'a>(
    step: StepContext<'a>,
    settings: &'a Remove,
    loaded: LoadedManifests,
) -> Result<Plan<'a>> {
    let providers = match (&settings.providers, step.view.client) {
        (Some(settings), Some(client)) => Some((
            ProviderRemoval::prepare(step.view, settings.clone()).await?,
            client,
        )),
        (Some(_), None) => {
            event::warn(
                "leaving out the providers: only the cluster can tell what removing them would delete",
            );
            None
        }
        (None, _) => None,
    };
    let manifests = manifests::remove(step, settings, loaded).await?;
    let clusters = clusters::remove(step, settings).await?;
    clusters::check_manifests(step, &manifests.objects).await?;

    let mut plan = Plan {
        objects: manifests.objects,
        set_id: manifests.set_id,
        ..Plan::default()
    };
    if let Some(clusters) = clusters {
        plan.objects.extend(clusters.handles());
        // The clusters go first, and cannot be brought back if the set then refuses.
        if let Operation::DeleteSet { set, selector, .. } = &manifests.operation
            && step.view.client.is_some()
        {
            engine::check_unnamed_members(step.view, set, &plan.objects, *selector).await?;
        }
        plan.operations
            .extend(clusters.operations(step.view, step.options)?);
    }
    plan.operations.push(manifests.operation);
    if let Some((providers, client)) = providers {
        providers
            .check_dependents(step.view, client, &plan.objects)
            .await?;
        plan.operations
            .extend(providers.operations(step.resolver(Provenance::Providers), client));
    }
    Ok(plan)
}

//! A step's `move`, `export` or `import`.

use std::path::Path;

use anyhow::{Context, Result};

use super::Run;
use crate::capi::pivot::{self, Export, Import, Move, Scope};
use crate::capi::provider::inventory;
use crate::client::{self, Client, ConnectError, Writer};
use crate::engine::Action;
use crate::error::Problem;
use crate::event;
use crate::kubectl::Target;
use crate::object::Fields;
use crate::settings::{Timeout, given};

const TIMEOUT: Timeout = Timeout::minutes(30);

pub async fn execute(run: &Run<'_>, writer: Option<&Writer>) -> Result<()> {
    match (&run.step.move_clusters, &run.step.export, &run.step.import) {
        (Some(settings), ..) => move_clusters(run, writer, settings).await,
        (_, Some(settings), _) => export(run, writer, settings).await,
        (.., Some(settings)) => import(run, writer, settings).await,
        _ => Ok(()),
    }
}

/// `None` in a dry run that reached no cluster.
fn scope<'a>(run: &Run<'a>, clusters: Option<&'a [String]>) -> Option<Scope<'a>> {
    let timeout = run.step.timeout.unwrap_or(TIMEOUT);
    Some(Scope {
        source: run.client()?,
        namespace: run.namespace(),
        clusters,
        timeout,
    })
}

async fn move_clusters<'a>(
    run: &Run<'a>,
    writer: Option<&Writer>,
    settings: &'a Move,
) -> Result<()> {
    let Some(scope) = scope(run, settings.clusters.as_deref()) else {
        event::warn("what would move is not known without the source");
        return Ok(());
    };
    // A context alone is one of the step's own kubeconfig.
    let kubeconfig = given(&settings.to.kube_config)
        .map(Into::into)
        .or(run.step.target().kubeconfig);
    let target = run.session.locate(Target {
        kubeconfig,
        context: given(&settings.to.context).map(Into::into),
    });
    let target = match client::connect(run.session.config(), &target, run.step.timeout).await {
        Err(error @ ConnectError::Unreachable { .. }) if run.is_dry_run() => {
            let reason = error.reason();
            event::warn(format_args!(
                "the target was not reached, so this plan is an approximation: {reason}"
            ));
            None
        }
        connection => Some(connection.context("`move.to`")?),
    };
    if let Some(target) = &target {
        event::note(format_args!("Moving to: {}", target.context.describe()));
    }
    match (writer, &target) {
        (Some(source), Some(target)) => {
            pivot::move_clusters(scope, source, target, run.engine.journal).await
        }
        _ => {
            let asked = target
                .as_deref()
                .filter(|target| !awaits_providers(run, target));
            pivot::plan_move(scope, asked, run.engine.planned, run.engine.journal).await?;
            target.iter().for_each(|target| note_arrivals(run, target));
            Ok(())
        }
    }
}

/// Lets later steps of a dry run on `target` know of the Clusters that would be there by then.
fn note_arrivals(run: &Run, target: &Client) {
    let (state, key) = (&run.session.state, target.key());
    let changes = run.engine.journal.changes();
    let arrivals = changes
        .iter()
        .filter(|change| change.action == Action::Create && change.id.kind == "Cluster");
    arrivals.for_each(|change| state.planned(&key).note_creation(change.id.clone()));
    state.save_planned(&key);
}

/// Whether earlier steps of this dry run would install or upgrade providers, so that `cluster` cannot be asked yet.
fn awaits_providers(run: &Run, cluster: &Client) -> bool {
    let planned = run.session.state.planned(&cluster.key());
    let awaits = !planned.crds().is_empty()
        || planned.any_created(|id| id.group == inventory::resource().group());
    if awaits {
        event::warn("the target's providers are only planned, so this plan is an approximation");
    }
    awaits
}

async fn export<'a>(run: &Run<'a>, writer: Option<&Writer>, settings: &'a Export) -> Result<()> {
    let is_planned = |_: &Scope| {
        run.engine
            .planned
            .any_created(|id| id.kind == "Cluster" && id.namespace == run.namespace())
    };
    let Some(scope) = scope(run, settings.clusters.as_deref())
        .filter(|scope| !(run.is_dry_run() && is_planned(scope)))
    else {
        event::warn("what would be exported is not known until the clusters exist");
        return Ok(());
    };
    let (path, journal) = (Path::new(&settings.path), run.engine.journal);
    match writer {
        Some(source) => pivot::export(scope, source, path, journal).await?,
        None => pivot::plan_export(scope, path, journal).await?,
    }
    event::warn(format_args!(
        "`{}` holds Secrets in the clear, and goes with the bundle's container unless it is a bundle output or state",
        settings.path
    ));
    Ok(())
}

async fn import(run: &Run<'_>, writer: Option<&Writer>, settings: &Import) -> Result<()> {
    let path = Path::new(&settings.path);
    if run.is_dry_run() && !path.exists() {
        event::warn(format_args!(
            "`{}` does not exist yet, so what would be imported is not known",
            settings.path
        ));
        return Ok(());
    }
    let objects = pivot::read_export(path)?;
    if let Some(namespace) = run.step.namespace() {
        anyhow::ensure!(objects.iter().any(|object| object.namespace() == namespace), Problem::new(format!("`{}` holds nothing of namespace `{namespace}`, and an import keeps each object's own", settings.path)).hint("remove the step's `namespace`"));
    }
    event::warn(
        "the management cluster that this export came from must no longer be active, or two will manage the same machines",
    );
    if let Some(target) = writer {
        return pivot::import(target, objects, run.engine.journal).await;
    }
    let target = run.client().filter(|target| !awaits_providers(run, target));
    pivot::plan_import(target, objects, run.engine.journal).await
}

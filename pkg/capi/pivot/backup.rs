//! The order of an export, and of an import.

use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use futures::future::try_join_all;

use super::copy::{self, Copier};
use super::graph::{Collection, Graph, GraphNode};
use super::lock::Fence;
use super::move_set::MoveSet;
use super::report::{name_left_behind, record_arrivals};
use super::survey::MoveSource;
use super::{Scope, files, listed, movable, pause, quiet, target};
use crate::client::{ApiResource, Client, Writer};
use crate::engine::Journal;
use crate::error::Problem;
use crate::event;
use crate::object::{Action, Change};
use crate::object::{Fields, Object};
use crate::words::counted;

/// The same for every import, so that one finishes another.
const IMPORT_ID: &str = "import";

async fn check_export<'a>(scope: Scope<'a>, path: &Path) -> Result<(MoveSource<'a>, MoveSet)> {
    let Scope {
        source, namespace, ..
    } = scope;
    files::check_destination(path)?;
    let fence = Fence::NoMove(source, namespace);
    let (survey, ()) = futures::try_join!(MoveSource::require(scope), fence.check())?;
    let move_set = movable::read(&survey).await?;
    for name in scope.clusters.into_iter().flatten() {
        ensure!(
            move_set.clusters().any(|cluster| cluster.name() == name),
            Problem::new(format!(
                "there is no Cluster `{name}` in namespace `{namespace}`"
            ))
            .hint("check `export.clusters` and `namespace`")
        );
    }
    ensure!(
        !move_set.members.is_empty(),
        Problem::new(format!(
            "there is nothing to export in namespace `{namespace}`"
        ))
        .hint("check the step's `namespace`")
    );
    target::check_has_arrived(&move_set)?;
    Ok((survey, move_set))
}

pub async fn plan_export(scope: Scope<'_>, path: &Path, journal: &Journal) -> Result<()> {
    let (_, move_set) = check_export(scope, path).await?;
    report_export(&move_set, "would export", path, journal).await;
    Ok(())
}

pub async fn export(
    scope: Scope<'_>,
    source: &Writer,
    path: &Path,
    journal: &Journal,
) -> Result<()> {
    let (survey, move_set) = check_export(scope, path).await?;
    let fence = Fence::NoMove(source, scope.namespace);
    let planned = movable::wait_until_provisioned(&survey, move_set).await?;
    let reading = async {
        pause::hold(source, planned.graph.each(&planned.leaving), fence).await?;
        quiet::wait(&survey).await
    };
    let read = reading.await;
    let held: Vec<GraphNode> = (planned
        .graph
        .each(&planned.leaving)
        .filter(|node| pause::can_pause(node)))
    .map(|node| GraphNode {
        place: node.place.clone(),
        object: pause::held(node),
    })
    .collect();
    // A move that has begun meanwhile relies on the pause, and restores it itself.
    let released = async {
        fence.check().await?;
        pause::release(source, held.iter(), fence).await
    }
    .await;
    released.map_err(|error| {
        anyhow!(
            Problem::new(format!("{error:#}"))
                .hint("run the same step again to restore the paused state")
        )
    })?;
    let move_set = read?;
    files::write(path, move_set.nodes().map(pause::exported))?;
    report_export(&move_set, "exported", path, journal).await;
    Ok(())
}

async fn report_export(move_set: &MoveSet, verb: &str, path: &Path, journal: &Journal) {
    name_left_behind(move_set, None).await;
    move_set
        .nodes()
        .for_each(|node| journal.record(Change::new(Action::Unchanged, pause::restored(node))));
    event::note(format_args!(
        "{verb} {} to `{}`",
        counted(move_set.members.len(), "object"),
        path.display()
    ));
}

/// With no `target`, this is an approximation.
pub async fn plan_import(
    target: Option<&Client>,
    objects: Vec<Object>,
    journal: &Journal,
) -> Result<()> {
    let Some(target) = target else {
        let move_set = MoveSet::whole(Graph::new(place(None, objects).await?));
        record_arrivals(&move_set, &Graph::default(), |_| false, journal);
        return Ok(());
    };
    let (move_set, earlier) = check_import(target, objects).await?;
    let absent = copy::absent_namespaces(target, &move_set).await?;
    let judged = copy::dry_run(target, IMPORT_ID, &move_set, &earlier, &absent).await?;
    record_arrivals(
        &move_set,
        &earlier,
        |index| judged.contains(&index),
        journal,
    );
    Ok(())
}

async fn check_import(target: &Client, objects: Vec<Object>) -> Result<(MoveSet, Graph)> {
    let mut move_set = MoveSet::whole(Graph::new(place(Some(target), objects).await?));
    let earlier = Graph::read(target, &move_set.places()).await?;
    spare_active_clusters(&mut move_set, &earlier);
    Ok((move_set, earlier))
}

pub async fn import(target: &Writer, objects: Vec<Object>, journal: &Journal) -> Result<()> {
    let (move_set, earlier) = check_import(target, objects).await?;
    copy::create_namespaces(target, &move_set).await?;
    copy::dry_run(target, IMPORT_ID, &move_set, &earlier, &Default::default()).await?;
    let copier = Copier {
        target,
        id: IMPORT_ID,
    };
    let places = move_set
        .graph
        .nodes
        .iter()
        .map(|node| node.place.clone())
        .collect();
    let importing = async {
        copier.copy(&move_set, &earlier).await?;
        let mut present = Graph::read(target, &places).await?.nodes;
        // Another export's interrupted import is not this one's to activate.
        present.retain(|node| move_set.graph.get(&node.id()).is_some());
        copier.activate(&Graph::new(present)).await
    };
    let hint = "an incomplete Cluster stays paused; run the same step again to finish the import";
    importing
        .await
        .map_err(|error| Problem::of(&error).hint(hint))?;
    record_arrivals(&move_set, &earlier, |_| true, journal);
    Ok(())
}

async fn place(target: Option<&Client>, objects: Vec<Object>) -> Result<Vec<GraphNode>> {
    let place = async |object: Object| {
        let (version, kind) = (object.api_version(), object.kind());
        let resource = match target {
            None => ApiResource::guessed(version, kind, !object.namespace().is_empty()),
            Some(target) => target.resource(version, kind).await?.with_context(|| {
                Problem::new(format!(
                    "{}: the cluster does not serve {version} {kind}",
                    object.origin
                ))
                .hint("install its provider in an earlier step")
            })?,
        };
        ensure!(
            resource.namespaced != object.namespace().is_empty(),
            Problem::new(format!(
                "{}: `metadata.namespace` does not fit the scope of {kind}",
                object.origin
            ))
            .hint("import an export as it was written")
        );
        let mut node = GraphNode {
            place: Collection::new(&resource, object.namespace()),
            object: object.value,
        };
        pause::imported(&mut node);
        Ok(node)
    };
    try_join_all(objects.into_iter().map(place)).await
}

/// A Cluster that already runs here has moved on since the export, and must not get its old Machines back.
fn spare_active_clusters(move_set: &mut MoveSet, present: &Graph) {
    let graph = &move_set.graph;
    let is_here = |node: &GraphNode| {
        present
            .get(&node.id())
            .is_some_and(|target_copy| target_copy.annotation(copy::MARK) != Some(IMPORT_ID))
    };
    let settled = graph.hierarchy(graph.select(|node| node.is_cluster() && is_here(node)));
    let arriving = graph.hierarchy(graph.select(|node| node.is_cluster() && !is_here(node)));
    let outdated =
        &(&settled - &arriving) & &graph.select(|node| present.get(&node.id()).is_none());
    if !outdated.is_empty() {
        let names: Vec<String> = graph
            .each(&outdated)
            .map(|node| node.id().qualified())
            .collect();
        event::warn(format_args!(
            "not importing these, since their Cluster is already here:{}",
            listed(&names)
        ));
    }
    move_set.members = &move_set.members - &outdated;
}

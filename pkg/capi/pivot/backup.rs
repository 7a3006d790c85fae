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
use crate::client::{ApiResource, Client};
use crate::engine::{Action, Change, Journal};
use crate::error::Problem;
use crate::event;
use crate::object::{Fields, Object};
use crate::words::counted;

/// The same for every import, so that one finishes another.
const IMPORT_ID: &str = "import";

pub async fn export(
    scope: Scope<'_>,
    path: &Path,
    is_dry_run: bool,
    journal: &Journal,
) -> Result<()> {
    let Scope {
        source, namespace, ..
    } = scope;
    files::check_destination(path)?;
    let fence = Fence::NoMove(source, namespace);
    let (survey, ()) = futures::try_join!(MoveSource::require(scope), fence.check())?;
    let mut move_set = movable::read(&survey).await?;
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
    if !is_dry_run {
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
        move_set = read?;
        files::write(path, move_set.nodes().map(pause::exported))?;
    }
    name_left_behind(&move_set, None).await;
    move_set
        .nodes()
        .for_each(|node| journal.record(Change::new(Action::Unchanged, pause::restored(node))));
    let verb = if is_dry_run {
        "would export"
    } else {
        "exported"
    };
    event::note(format_args!(
        "{verb} {} to `{}`",
        counted(move_set.members.len(), "object"),
        path.display()
    ));
    Ok(())
}

/// With no `target`, which only a dry run may lack, this is an approximation.
pub async fn import(
    target: Option<&Client>,
    objects: Vec<Object>,
    is_dry_run: bool,
    journal: &Journal,
) -> Result<()> {
    let mut move_set = MoveSet::whole(Graph::new(place(target, objects).await?));
    let Some(target) = target else {
        record_arrivals(&move_set, &Graph::default(), |_| false, journal);
        return Ok(());
    };
    let (copier, places) = (
        Copier {
            target,
            id: IMPORT_ID,
        },
        move_set.places(),
    );
    let earlier = Graph::read(target, &places).await?;
    spare_active_clusters(&mut move_set, &earlier, copier);
    if !is_dry_run {
        copy::create_namespaces(target, &move_set).await?;
    }
    let judged = copier
        .dry_run(
            &move_set,
            &earlier,
            &copy::absent_namespaces(target, &move_set).await?,
        )
        .await?;
    if !is_dry_run {
        let importing = async {
            copier.copy(&move_set, &earlier).await?;
            let mut present = Graph::read(target, &places).await?.nodes;
            // Another export's interrupted import is not this one's to activate.
            present.retain(|node| move_set.graph.get(&node.id()).is_some());
            copier.activate(&Graph::new(present)).await
        };
        let hint = "hint: an incomplete Cluster stays paused; run the same step again to finish the import";
        importing
            .await
            .map_err(|error| anyhow!("{error:#}\n{hint}"))?;
    }
    record_arrivals(
        &move_set,
        &earlier,
        |index| !is_dry_run || judged.contains(&index),
        journal,
    );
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
fn spare_active_clusters(move_set: &mut MoveSet, present: &Graph, copier: Copier) {
    let graph = &move_set.graph;
    let is_here = |node: &GraphNode| {
        present
            .get(&node.id())
            .is_some_and(|target_copy| !copier.made(target_copy))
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

//! An export: its checks, its plan and its run.

use std::path::Path;

use anyhow::{Result, ensure};

use super::graph::GraphNode;
use super::lock::Fence;
use super::move_set::MoveSet;
use super::source::{MoveSource, Scope};
use super::{files, movable, pause, quiet, report};
use crate::client::Writer;
use crate::engine::Journal;
use crate::error::Problem;
use crate::event;
use crate::object::{Action, Change, Fields};
use crate::words::counted;

pub async fn plan_export(scope: Scope<'_>, path: &Path, journal: &Journal) -> Result<()> {
    let (_, move_set) = check(scope, path).await?;
    report::warn_of_obstacles("export", &movable::obstacles(&move_set));
    announce(&move_set, "would export", path, journal).await;
    Ok(())
}

/// `source` writes to the cluster that `scope` reads, which is paused meanwhile.
pub async fn export(
    scope: Scope<'_>,
    source: &Writer,
    path: &Path,
    journal: &Journal,
) -> Result<()> {
    let (writer, fence) = (source, Fence::NoMove(scope.source, scope.namespace));
    let (source, checked) = check(scope, path).await?;
    let planned = movable::wait_until_provisioned(&source, checked).await?;
    let reading = async {
        pause::hold(writer, planned.graph.each(&planned.leaving), fence).await?;
        quiet::wait(&source).await
    };
    let read = reading.await;
    let released = release(writer, &planned, fence).await;
    let hint = "run the same step again to restore the paused state";
    released.map_err(|error| Problem::of(&error).hint(hint))?;
    let move_set = read?;
    files::write(path, move_set.nodes().map(pause::exported))?;
    announce(&move_set, "exported", path, journal).await;
    Ok(())
}

/// All that can be known before anything is written.
async fn check<'a>(scope: Scope<'a>, path: &Path) -> Result<(MoveSource<'a>, MoveSet)> {
    let namespace = scope.namespace;
    files::check_destination(path)?;
    let fence = Fence::NoMove(scope.source, namespace);
    let (source, ()) = futures::try_join!(MoveSource::require(scope), fence.check())?;
    let move_set = source.read().await?;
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
    movable::check_has_arrived(&move_set)?;
    movable::check_can_settle(&move_set)?;
    Ok((source, move_set))
}

async fn release(writer: &Writer, planned: &MoveSet, fence: Fence<'_>) -> Result<()> {
    let as_held = |node: &GraphNode| GraphNode {
        collection: node.collection.clone(),
        object: pause::held(node),
    };
    let leaving = planned.graph.each(&planned.leaving);
    let held: Vec<GraphNode> = leaving
        .filter(|node| pause::can_pause(node))
        .map(as_held)
        .collect();
    // A move that has begun meanwhile relies on the pause, and restores it itself.
    fence.check().await?;
    pause::release(writer, held.iter(), fence).await
}

async fn announce(move_set: &MoveSet, verb: &str, path: &Path, journal: &Journal) {
    report::warn_of_left_behind(move_set, None).await;
    for node in move_set.nodes() {
        journal.record(Change::new(Action::Unchanged, pause::restored(node)));
    }
    let objects = counted(move_set.members.len(), "object");
    event::note(format_args!("{verb} {objects} to `{}`", path.display()));
}

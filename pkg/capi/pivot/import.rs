//! An import: its checks, its plan and its run.

use std::collections::BTreeSet;

use anyhow::{Context, Result, ensure};
use futures::future::try_join_all;

use super::admission::MoveAdmission;
use super::copy::Copier;
use super::graph::{Collection, Graph, GraphNode, Members};
use super::move_set::MoveSet;
use super::report::record_arrivals;
use super::wording::listed;
use super::{marks, pause};
use crate::client::{ApiResource, Client, Writer};
use crate::engine::Journal;
use crate::error::Problem;
use crate::event;
use crate::object::{Fields, Object};

/// The same for every import, so that one finishes another.
const IMPORT_ID: &str = "import";

#[derive(Default)]
struct CheckedImport {
    move_set: MoveSet,
    /// Of the whole export, also of what is not imported.
    collections: BTreeSet<Collection>,
    /// The target's objects.
    earlier: Graph,
    admission: MoveAdmission,
}

/// With no `target`, this is an approximation.
pub async fn plan_import(
    target: Option<&Client>,
    objects: Vec<Object>,
    journal: &Journal,
) -> Result<()> {
    let CheckedImport {
        move_set,
        earlier,
        admission,
        ..
    } = check(target, objects).await?;
    record_arrivals(&move_set, &earlier, &admission.judged, journal);
    Ok(())
}

pub async fn import(target: &Writer, objects: Vec<Object>, journal: &Journal) -> Result<()> {
    let CheckedImport {
        move_set,
        collections,
        earlier,
        admission,
    } = check(Some(target), objects).await?;
    admission.complete(target, &move_set).await?;
    let copier = Copier {
        target,
        id: IMPORT_ID,
    };
    let importing = async {
        copier.copy(&move_set, &earlier).await?;
        let mut present = Graph::read(target, &collections).await?.nodes;
        // Another export's interrupted import is not this one's to activate.
        present.retain(|node| move_set.graph.get(&node.id()).is_some());
        copier.activate(&Graph::new(present)).await
    };
    let hint = "an incomplete Cluster stays paused; run the same step again to finish the import";
    importing
        .await
        .map_err(|error| Problem::of(&error).hint(hint))?;
    record_arrivals(&move_set, &earlier, &move_set.members, journal);
    Ok(())
}

/// All that can be known before anything is written.
async fn check(target: Option<&Client>, objects: Vec<Object>) -> Result<CheckedImport> {
    let mut move_set = MoveSet::whole(Graph::new(nodes_of(target, objects).await?));
    let Some(target) = target else {
        return Ok(CheckedImport {
            move_set,
            ..CheckedImport::default()
        });
    };
    let collections = move_set.collections();
    let earlier = Graph::read(target, &collections).await?;
    let outdated = outdated(&move_set.graph, &earlier);
    if !outdated.is_empty() {
        let names = listed(&move_set.graph.names(&outdated));
        event::warn(format_args!(
            "not importing these, since their Cluster is already here:{names}"
        ));
    }
    move_set.members = &move_set.members - &outdated;
    let admission = MoveAdmission::ask(target, &move_set, &earlier).await?;
    Ok(CheckedImport {
        move_set,
        collections,
        earlier,
        admission,
    })
}

async fn nodes_of(target: Option<&Client>, objects: Vec<Object>) -> Result<Vec<GraphNode>> {
    let node_of = async |object: Object| {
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
            collection: Collection::new(&resource, object.namespace()),
            object: object.value,
        };
        pause::imported(&mut node);
        Ok(node)
    };
    try_join_all(objects.into_iter().map(node_of)).await
}

/// A Cluster that already runs here has moved on since the export, and must not get its old Machines back.
fn outdated(export: &Graph, present: &Graph) -> Members {
    let is_here = |node: &GraphNode| {
        let target_copy = present.get(&node.id());
        target_copy.is_some_and(|it| it.annotation(marks::ARRIVING) != Some(IMPORT_ID))
    };
    let settled = export.hierarchy(export.select(|node| node.is_cluster() && is_here(node)));
    let arriving = export.hierarchy(export.select(|node| node.is_cluster() && !is_here(node)));
    let absent = export.select(|node| present.get(&node.id()).is_none());
    &(&settled - &arriving) & &absent
}

//! The order of an export, and of an import.

use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use futures::future::try_join_all;

use super::cargo::Cargo;
use super::copy::{self, Copier};
use super::graph::{Graph, Node, Place};
use super::ledger::Fence;
use super::report::{name_left_behind, record_arrivals};
use super::survey::Survey;
use super::{Scope, files, listed, movable, pause, quiet, target};
use crate::cluster::{Cluster, Resource};
use crate::console::{self, counted};
use crate::engine::{Action, Change, Journal};
use crate::manifest::{Fields, Object};

/// The same for every import, so that one finishes another.
const IMPORT_ID: &str = "import";

pub async fn export(scope: Scope<'_>, path: &Path, is_dry_run: bool, journal: &Journal) -> Result<()> {
    let Scope { source, namespace, .. } = scope;
    files::check_destination(path)?;
    let fence = Fence::NoMove(source, namespace);
    let (survey, ()) = futures::try_join!(Survey::require(scope), fence.check())?;
    let mut cargo = movable::read(&survey).await?;
    for name in scope.clusters.into_iter().flatten() {
        ensure!(
            cargo.clusters().any(|cluster| cluster.name() == name),
            "there is no Cluster `{name}` in namespace `{namespace}`\nhint: check `export.clusters` and `namespace`"
        );
    }
    ensure!(
        !cargo.members.is_empty(),
        "there is nothing to export in namespace `{namespace}`\nhint: check the step's `namespace`"
    );
    target::check_has_arrived(&cargo)?;
    if !is_dry_run {
        let planned = movable::wait_until_provisioned(&survey, cargo).await?;
        let reading = async {
            pause::hold(source, planned.graph.each(&planned.leaving), fence).await?;
            quiet::wait(&survey).await
        };
        let read = reading.await;
        let held: Vec<Node> = (planned.graph.each(&planned.leaving).filter(|node| pause::can_pause(node)))
            .map(|node| Node { place: node.place.clone(), object: pause::held(node) })
            .collect();
        // A move that has begun meanwhile relies on the pause, and restores it itself.
        let released = async {
            fence.check().await?;
            pause::release(source, held.iter(), fence).await
        }
        .await;
        released.map_err(|error| anyhow!("{error:#}\nhint: run the same step again to restore the paused state"))?;
        cargo = read?;
        files::write(path, cargo.nodes().map(pause::exported))?;
    }
    name_left_behind(&cargo, None).await;
    cargo.nodes().for_each(|node| journal.record(Change::new(Action::Unchanged, pause::restored(node))));
    let verb = if is_dry_run { "would export" } else { "exported" };
    console::info(format_args!("{verb} {} to `{}`", counted(cargo.members.len(), "object"), path.display()));
    Ok(())
}

/// With no `target`, which only a dry run may lack, this is an approximation.
pub async fn import(target: Option<&Cluster>, objects: Vec<Object>, is_dry_run: bool, journal: &Journal) -> Result<()> {
    let mut cargo = Cargo::whole(Graph::new(place(target, objects).await?));
    let Some(target) = target else {
        record_arrivals(&cargo, &Graph::default(), |_| false, journal);
        return Ok(());
    };
    let (copier, places) = (Copier { target, id: IMPORT_ID }, cargo.places());
    let earlier = Graph::read(target, &places).await?;
    spare_active_clusters(&mut cargo, &earlier, copier);
    if !is_dry_run {
        copy::create_namespaces(target, &cargo).await?;
    }
    let judged = copier.rehearse(&cargo, &earlier, &copy::absent_namespaces(target, &cargo).await?).await?;
    if !is_dry_run {
        let importing = async {
            copier.copy(&cargo, &earlier).await?;
            let mut present = Graph::read(target, &places).await?.nodes;
            // Another export's interrupted import is not this one's to activate.
            present.retain(|node| cargo.graph.get(&node.id()).is_some());
            copier.activate(&Graph::new(present)).await
        };
        let hint = "hint: an incomplete Cluster stays paused; run the same step again to finish the import";
        importing.await.map_err(|error| anyhow!("{error:#}\n{hint}"))?;
    }
    record_arrivals(&cargo, &earlier, |index| !is_dry_run || judged.contains(&index), journal);
    Ok(())
}

async fn place(target: Option<&Cluster>, objects: Vec<Object>) -> Result<Vec<Node>> {
    let place = async |object: Object| {
        let (version, kind) = (object.api_version(), object.kind());
        let resource = match target {
            None => Resource::guessed(version, kind, !object.namespace().is_empty()),
            Some(target) => target.resource(version, kind).await?.with_context(|| {
                format!(
                    "{}: the cluster does not serve {version} {kind}\nhint: install its provider in an earlier step",
                    object.origin
                )
            })?,
        };
        ensure!(
            resource.namespaced != object.namespace().is_empty(),
            "{}: `metadata.namespace` does not fit the scope of {kind}\nhint: import an export as it was written",
            object.origin
        );
        let mut node = Node { place: Place::new(&resource, object.namespace()), object: object.value };
        pause::imported(&mut node);
        Ok(node)
    };
    try_join_all(objects.into_iter().map(place)).await
}

/// A Cluster that already runs here has moved on since the export, and must not get its old Machines back.
fn spare_active_clusters(cargo: &mut Cargo, present: &Graph, copier: Copier) {
    let graph = &cargo.graph;
    let is_here = |node: &Node| present.get(&node.id()).is_some_and(|twin| !copier.made(twin));
    let settled = graph.hierarchy(graph.select(|node| node.is_cluster() && is_here(node)));
    let arriving = graph.hierarchy(graph.select(|node| node.is_cluster() && !is_here(node)));
    let outdated = &(&settled - &arriving) & &graph.select(|node| present.get(&node.id()).is_none());
    if !outdated.is_empty() {
        let names: Vec<String> = graph.each(&outdated).map(|node| node.id().qualified()).collect();
        console::warn(format_args!("not importing these, since their Cluster is already here:{}", listed(&names)));
    }
    cargo.members = &cargo.members - &outdated;
}

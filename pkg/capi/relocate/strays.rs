//! Copies that no move accounts for: a run made them after another had taken over and undone its move, or they were
//! left when a move started afresh to another target.

use std::collections::HashSet;

use anyhow::Result;

use super::cargo::Cargo;
use super::copy::MARK;
use super::graph::{Graph, Members, Node};
use super::ledger::Ledger;
use super::survey::Survey;
use super::{pause, remove};
use crate::cluster::Cluster;
use crate::console::{self, counted};
use crate::manifest::{Fields, ObjectId};

/// An id for a move, by which its copies tell where they came from.
pub fn new_move_id(survey: &Survey) -> String {
    format!("{}{:016x}", origin(survey), fastrand::u64(..))
}

fn origin(survey: &Survey) -> String {
    format!("{}/{}/", survey.identity, survey.scope.namespace)
}

/// `present`, the target's objects, as it will be after [`sweep`].
pub async fn without(target: &Cluster, survey: &Survey<'_>, cargo: &Cargo, present: &Graph) -> Result<Graph> {
    let (graph, strays) = find(target, survey, cargo, present).await?.unwrap_or_default();
    let uids: HashSet<&str> = graph.each(&strays).map(Node::uid).collect();
    Ok(Graph::new(present.nodes.iter().filter(|node| !uids.contains(node.uid())).cloned().collect()))
}

/// For a holder that has no copies of its own yet. Gives the target's objects afterwards.
pub async fn sweep(target: &Cluster, survey: &Survey<'_>, cargo: &Cargo, ledger: &Ledger<'_>) -> Result<Graph> {
    let present = Graph::read(target, &ledger.entry.places).await?;
    let found = find(target, survey, cargo, &present).await?;
    // Only now is it certain that these are not a later holder's.
    ledger.confirm().await?;
    let Some((graph, strays)) = found else { return Ok(present) };
    console::info(format_args!("removing {} that an earlier run left on the target", counted(strays.len(), "object")));
    remove::Remover::new(target).remove(&graph, &strays).await?;
    Graph::read(target, &ledger.entry.places).await
}

/// `None` too when any of them is in use, or is the only one of its name: then they are for a person to judge.
async fn find(
    target: &Cluster,
    survey: &Survey<'_>,
    cargo: &Cargo,
    present: &Graph,
) -> Result<Option<(Graph, Members)>> {
    let origin = origin(survey);
    let is_stray = |node: &Node| node.annotation(MARK).is_some_and(|id| id.starts_with(&origin));
    if !present.nodes.iter().any(is_stray) {
        return Ok(None);
    }
    // They may own objects of kinds that the source has none of any more.
    let mut places = cargo.places();
    for place in survey.places(survey.scope.namespace) {
        if target.resource(&place.api_version, &place.kind).await?.is_some() {
            places.insert(place);
        }
    }
    let graph = Graph::read(target, &places).await?;
    let strays = graph.select(is_stray);
    let originals: HashSet<ObjectId> = cargo.nodes().filter(|node| !node.is_terminating()).map(Node::id).collect();
    let is_spare = |node: &Node| originals.contains(&node.id()) && (!node.is_cluster() || pause::is_paused(node));
    let are_spare = graph.each(&strays).all(is_spare);
    Ok(are_spare.then_some((graph, strays)))
}

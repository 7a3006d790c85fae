//! A Service that takes the node port of one that the same run prunes.
//!
//! It is applied with any free port, and gets its own once the other is gone. So nothing is pruned before the
//! whole apply has worked.

use std::collections::HashSet;

use anyhow::Result;
use serde_json::Value;

use super::search::{Search, Unselected};
use crate::client::States;
use crate::engine::apply::together::apply_together;
use crate::engine::batch::Batch;
use crate::engine::failures::Failures;
use crate::engine::interpreter::Interpreter;
use crate::engine::item::Item;
use crate::engine::view::ClusterView;
use crate::object::{Action, Change, Fields, FieldsMut};

/// A Service as written, with the ports that it has to wait for.
pub struct Heir {
    item: Item,
    /// Positions in `spec.ports`.
    postponed: Vec<usize>,
}

fn node_ports(service: &Value) -> impl Iterator<Item = (usize, u64)> {
    let ports = if service.is("", "Service") {
        service.items("/spec/ports")
    } else {
        &[]
    };
    ports
        .iter()
        .enumerate()
        .filter_map(|(position, port)| Some((position, port["nodePort"].as_u64()?)))
}

/// Takes the node ports that a Service to be pruned still holds out of the batch's Services.
pub async fn postpone(
    view: ClusterView<'_>,
    batch: &mut Batch,
    search: &Search,
    unselected: &Unselected,
) -> Result<Vec<Heir>> {
    if batch
        .objects()
        .all(|object| node_ports(object).next().is_none())
    {
        return Ok(Vec::new());
    }
    let mut dropped = search
        .only("Service")
        .prune_candidates(view, &batch.handles())
        .await?;
    dropped.retain(|(_, live)| !unselected.holds(live));
    let held: HashSet<u64> = dropped
        .iter()
        .flat_map(|(_, live)| node_ports(live))
        .map(|(_, port)| port)
        .collect();
    let mut heirs = Vec::new();
    for item in &mut batch.items {
        let taken = node_ports(&item.object).filter(|(_, port)| held.contains(port));
        let postponed: Vec<usize> = taken.map(|(position, _)| position).collect();
        if postponed.is_empty() {
            continue;
        }
        let heir = Heir {
            item: item.clone(),
            postponed,
        };
        for position in &heir.postponed {
            item.object.value["spec"]["ports"][*position].remove_at(&["nodePort"]);
        }
        heirs.push(heir);
    }
    Ok(heirs)
}

/// Gives the Services their ports. Each stays one change in the journal.
pub async fn hand_down(run: &impl Interpreter, heirs: Vec<Heir>) -> Result<()> {
    let journal = run.view().journal;
    if run.writer().is_none() {
        // The ports are still held, so the server cannot be asked.
        for heir in &heirs {
            let before = heir.item.handle.read(run.client()).await?;
            journal.amend(&heir.item.handle.id, |change| {
                *change =
                    Change::between(before.as_ref(), heir.with_ports(&change.object)).unverified();
            });
        }
        return Ok(());
    }
    let items: Vec<&Item> = heirs.iter().map(|heir| &heir.item).collect();
    let mut failures = Failures::default();
    for (item, outcome) in items
        .iter()
        .zip(apply_together(run, &items, States::new(), || ()).await)
    {
        match outcome {
            Ok(second) => journal.amend(&item.handle.id, |first| match first.action {
                Action::Unchanged => *first = second,
                _ => first.object = second.object,
            }),
            Err(error) => failures.add(item, error.problem()),
        }
    }
    failures.into_result("could not be applied")
}

impl Heir {
    fn with_ports(&self, service: &Value) -> Value {
        let mut service = service.clone();
        for position in &self.postponed {
            let wanted = &self.item.object["spec"]["ports"][*position]["nodePort"];
            if let Some(port) = service.pointer_mut(&format!("/spec/ports/{position}")) {
                port.map_at(&[]).insert("nodePort".into(), wanted.clone());
            }
        }
        service
    }
}

//! A Service that takes the node port of one that the same run prunes.
//!
//! It is applied with any free port, and gets its own once the other is gone. So nothing is pruned before the
//! whole apply has worked.

use std::collections::HashSet;

use anyhow::Result;
use serde_json::Value;

use super::prune::{Search, Unselected};
use super::resolve::Item;
use super::{Batch, Change, Engine, Journal};
use crate::object::{Fields, FieldsMut};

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

impl Engine<'_> {
    /// Takes the node ports that a stray still holds out of the batch's Services.
    pub(super) async fn postpone_node_ports(
        &self,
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
        let mut prune_candidates = self
            .prune_candidates(batch, &search.only("Service"))
            .await?;
        prune_candidates.retain(|(_, live)| !unselected.holds(live));
        let held: HashSet<u64> = prune_candidates
            .iter()
            .flat_map(|(_, live)| node_ports(live))
            .map(|(_, port)| port)
            .collect();
        let mut heirs = Vec::new();
        for item in &mut batch.items {
            let postponed: Vec<usize> = node_ports(&item.object)
                .filter(|(_, port)| held.contains(port))
                .map(|(at, _)| at)
                .collect();
            if !postponed.is_empty() {
                let heir = Heir {
                    item: item.clone(),
                    postponed,
                };
                for position in &heir.postponed {
                    item.object.value["spec"]["ports"][*position].remove_at(&["nodePort"]);
                }
                heirs.push(heir);
            }
        }
        Ok(heirs)
    }

    /// Gives the Services their ports. Each stays one change in the journal.
    pub(super) async fn hand_down_node_ports(&self, heirs: Vec<Heir>) -> Result<()> {
        if heirs.is_empty() {
            return Ok(());
        }
        let aside = Journal::new(|_| {});
        if !self.options.dry_run {
            let batch = Batch {
                items: heirs.iter().map(|heir| heir.item.clone()).collect(),
                ..Batch::default()
            };
            Engine {
                journal: &aside,
                ..*self
            }
            .apply(&batch)
            .await?;
        }
        for Heir { item, postponed } in &heirs {
            let before = if self.options.dry_run {
                item.handle.read(self.connected()?).await?
            } else {
                None
            };
            self.journal.amend(&item.handle.id, |change| {
                let mut after = change.object.clone();
                for position in postponed {
                    let wanted = &item.object["spec"]["ports"][*position]["nodePort"];
                    if let Some(port) = after.pointer_mut(&format!("/spec/ports/{position}")) {
                        port.map_at(&[]).insert("nodePort".into(), wanted.clone());
                    }
                }
                if self.options.dry_run {
                    *change = Change::between(before.as_ref(), after).unverified();
                } else if change.action == super::Action::Unchanged {
                    *change = Change::between(Some(&change.object), after);
                } else {
                    change.object = after;
                }
            });
        }
        Ok(())
    }
}

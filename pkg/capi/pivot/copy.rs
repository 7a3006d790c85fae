//! Creating objects on the target, paused and marked as one move's own until it activates them.

use anyhow::{Context, Result, anyhow};
use serde_json::{Value, json};

use super::attempts::settle;
use super::creation::{self, Uids, labels_and_annotations};
use super::graph::{Graph, GraphNode};
use super::lock::Fence;
use super::marks::ARRIVING;
use super::move_set::MoveSet;
use super::{pause, record, write};
use crate::client::Writer;
use crate::event::Activity;
use crate::object::{Fields, FieldsMut};
use crate::words::counted;

#[derive(Clone, Copy)]
pub struct Copier<'a> {
    pub target: &'a Writer,
    pub id: &'a str,
}

impl Copier<'_> {
    pub fn made(&self, node: &GraphNode) -> bool {
        node.annotation(ARRIVING) == Some(self.id)
    }

    /// Creates the members that `present`, the target's objects, lacks.
    pub async fn copy(&self, move_set: &MoveSet, present: &Graph) -> Result<()> {
        let total = move_set.members.len();
        let activity =
            Activity::start(format_args!("copying {}", counted(total, "object"))).counting(total);
        let mut uids = Uids::new();
        let mut pairs: Vec<(&GraphNode, GraphNode)> = Vec::new();
        for wave in move_set.graph.waves(&move_set.members) {
            let arrive = async |index: usize| {
                let node = &move_set.graph.nodes[index];
                let target_copy = match present.get(&node.id()) {
                    Some(target_copy) => target_copy.clone(),
                    None => self.create(node, &uids).await?,
                };
                activity.advance(1);
                Ok((node, target_copy))
            };
            let arrived = settle(wave.into_iter().map(arrive)).await?;
            uids.extend(
                arrived.iter().map(|(node, target_copy)| {
                    (node.uid().to_owned(), target_copy.uid().to_owned())
                }),
            );
            pairs.extend(arrived);
        }
        settle(
            pairs
                .iter()
                .map(|(node, target_copy)| self.complete(node, target_copy, &uids)),
        )
        .await
        .map(drop)
    }

    async fn create(&self, node: &GraphNode, uids: &Uids) -> Result<GraphNode> {
        let creating = async {
            let object = match self
                .target
                .write(&creation::request(node, self.id, uids))
                .await
            {
                // After a lost reply, this is the copy itself.
                Err(error) if error.is_already_exists() => {
                    let found = self
                        .target
                        .get(&node.collection.resource(), node.namespace(), node.name())
                        .await?;
                    found
                        .filter(|found| found.annotation(ARRIVING) == Some(self.id))
                        .ok_or(anyhow!(error))?
                }
                result => result?,
            };
            creation::check_metadata(node, &object)?;
            anyhow::Ok(GraphNode {
                collection: node.collection.clone(),
                object,
            })
        };
        creating
            .await
            .with_context(|| format!("cannot create {} on the target", node.id().qualified()))
    }

    /// What a creation cannot set: the fields' owners, and owners that did not exist yet.
    async fn complete(&self, node: &GraphNode, target_copy: &GraphNode, uids: &Uids) -> Result<()> {
        let is_ours = self.made(target_copy);
        let lacks = |owners: &[Value], owner: &Value| {
            owners.iter().all(|known| known["uid"] != owner["uid"])
        };
        let mut missing = creation::owners(node, uids);
        missing.retain(|owner| lacks(target_copy.owner_references(), owner));
        // An object that was there already must outlive its present owners; one with none is safe as it is.
        if !missing.is_empty() && (is_ours || !target_copy.owner_references().is_empty()) {
            let add = |owners: &mut Vec<Value>| {
                for owner in &missing {
                    let is_second_controller = owner["controller"] == true
                        && owners.iter().any(|known| known["controller"] == true);
                    if lacks(owners, owner) {
                        let mut owner = owner.clone();
                        if is_second_controller {
                            owner.remove_at(&["controller"]);
                        }
                        owners.push(owner);
                    }
                }
            };
            write::edit_owners(self.target, target_copy, add).await?;
        }
        let managers = creation::managed_fields(node, uids);
        if is_ours && !managers.is_empty() && !creation::is_owned_as(&target_copy.object, &managers)
        {
            let patched = write::patch(
                self.target,
                target_copy,
                json!({"metadata": {"managedFields": managers}}),
            )
            .await;
            patched.with_context(|| {
                format!(
                    "cannot set the field ownership of {}",
                    node.id().qualified()
                )
            })?;
        }
        Ok(())
    }

    /// What is wrong with `present`, which must hold each of `nodes` for good, and no active Cluster among them.
    pub fn faults<'a>(
        &self,
        nodes: impl Iterator<Item = &'a GraphNode>,
        present: &Graph,
    ) -> Vec<String> {
        let fault = |node: &GraphNode| {
            let fault = match present.get(&node.id()) {
                None => "is missing",
                Some(target_copy) if target_copy.is_terminating() => "is being deleted",
                Some(target_copy) if target_copy.is_cluster() && !self.made(target_copy) => {
                    "is not this move's copy"
                }
                Some(target_copy) if target_copy.is_cluster() && !pause::is_paused(target_copy) => {
                    "is not paused"
                }
                Some(_) => return None,
            };
            Some(format!("{} {fault}", node.id().qualified()))
        };
        nodes.filter_map(fault).collect()
    }

    /// Gives the copy the labels and annotations that its original got after it was `read`, up to its `last` state.
    pub async fn catch_up(&self, read: &GraphNode, last: &Value, present: &Graph) -> Result<()> {
        let Some(target_copy) = present
            .get(&read.id())
            .filter(|target_copy| self.made(target_copy))
        else {
            return Ok(());
        };
        let mut patch = json!({});
        for (field, key, value) in labels_and_annotations(last) {
            // A run that resumes has read the original later than it was copied.
            if read.object["metadata"][field][key] != *value
                || target_copy.object["metadata"][field][key].is_null()
            {
                patch
                    .map_at(&["metadata", field])
                    .insert(key.into(), value.clone());
            }
        }
        for (field, key, _) in labels_and_annotations(&read.object) {
            if last["metadata"][field][key].is_null() {
                patch
                    .map_at(&["metadata", field])
                    .insert(key.into(), Value::Null);
            }
        }
        if patch != json!({}) {
            let patched = write::patch(self.target, target_copy, patch).await;
            patched.with_context(|| {
                format!(
                    "cannot bring {} up to date on the target",
                    target_copy.id().qualified()
                )
            })?;
        }
        Ok(())
    }

    /// Takes the marks off and restores the paused state, Clusters last.
    pub async fn activate(&self, present: &Graph) -> Result<()> {
        let _activity = Activity::start("activating the target");
        let activate = async |node: &GraphNode| {
            if node.is_cluster() {
                record::clear(self.target, node.namespace(), node.name()).await?;
            }
            let unmark = |mut patch: Value| {
                patch
                    .map_at(&["metadata", "annotations"])
                    .insert(ARRIVING.into(), Value::Null);
                patch
            };
            let patched = if pause::can_pause(node) {
                // Once another run has activated it, a pause is someone else's.
                let restore = |live: &GraphNode| {
                    if pause::is_held(live) {
                        pause::restoring(live)
                    } else {
                        json!({})
                    }
                };
                write::edit(self.target, node, Fence::Open, |live| {
                    self.made(live).then(|| unmark(restore(live)))
                })
                .await
            } else {
                write::patch(self.target, node, unmark(json!({})))
                    .await
                    .map(drop)
                    .map_err(anyhow::Error::from)
            };
            patched
                .with_context(|| format!("cannot activate {} on the target", node.id().qualified()))
        };
        let copies = present.nodes.iter().filter(|node| self.made(node));
        let (clusters, others): (Vec<&GraphNode>, Vec<&GraphNode>) =
            copies.partition(|node| node.is_cluster());
        settle(others.into_iter().map(&activate)).await?;
        settle(clusters.into_iter().map(&activate)).await.map(drop)
    }
}

//! Creating objects on the target, paused and marked as one move's own until it activates them.

use std::collections::{BTreeSet, HashMap};

use anyhow::{Context, Result, anyhow, ensure};
use serde_json::{Value, json};

use super::graph::{Graph, GraphNode, Members};
use super::lock::Fence;
use super::move_set::MoveSet;
use super::write::{self, settle};
use super::{MANAGER, pause, record, remove};
use crate::client::{ApiResource, Client, Request, Writer};
use crate::error::Problem;
use crate::event::Activity;
use crate::object::{Fields, FieldsMut};
use crate::words::counted;

/// Holds the id of the move that made a copy.
pub const MARK: &str = "porter.sh/arriving";
/// Where Cluster API's conversion keeps the fields that the version being read lacks.
const CONVERSION_DATA: &str = "cluster.x-k8s.io/conversion-data";

/// The target's uids by the source's.
type Uids = HashMap<String, String>;

#[derive(Clone, Copy)]
pub struct Copier<'a> {
    pub target: &'a Writer,
    pub id: &'a str,
}

impl Copier<'_> {
    pub fn made(&self, node: &GraphNode) -> bool {
        node.annotation(MARK) == Some(self.id)
    }

    /// Creates the members that `present`, the target's objects, lacks.
    pub async fn copy(&self, move_set: &MoveSet, present: &Graph) -> Result<()> {
        let _activity = Activity::start(format_args!(
            "copying {}",
            counted(move_set.members.len(), "object")
        ));
        let mut uids = Uids::new();
        let mut pairs: Vec<(&GraphNode, GraphNode)> = Vec::new();
        for wave in move_set.graph.waves(&move_set.members) {
            let arrive = async |index: usize| {
                let node = &move_set.graph.nodes[index];
                match present.get(&node.id()) {
                    Some(target_copy) => Ok((node, target_copy.clone())),
                    None => Ok((node, self.create(node, &uids).await?)),
                }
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
            let object = match self.target.write(&creation(node, self.id, uids)).await {
                // After a lost reply, this is the copy itself.
                Err(error) if error.is_already_exists() => {
                    let found = self
                        .target
                        .get(&node.place.resource(), node.namespace(), node.name())
                        .await?;
                    found
                        .filter(|found| found.annotation(MARK) == Some(self.id))
                        .ok_or(anyhow!(error))?
                }
                result => result?,
            };
            check_metadata(node, &object)?;
            anyhow::Ok(GraphNode {
                place: node.place.clone(),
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
        let mut missing = owners(node, uids);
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
        let managers = managed_fields(node, uids);
        if is_ours && !managers.is_empty() {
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
                    .insert(MARK.into(), Value::Null);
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

fn creation(node: &GraphNode, move_id: &str, uids: &Uids) -> Request {
    let mut object = fresh(if node.is_cluster() {
        pause::held(node)
    } else {
        node.object.clone()
    });
    object.set_annotation(MARK, move_id);
    object.set_metadata("ownerReferences", owners(node, uids));
    // Strict, so that a field which the target's CRD lacks is an error and not a loss.
    Request::create(&node.place.resource(), object)
        .manager(MANAGER)
        .strict(true)
}

/// Has the target judge, without storing them, the new members that need no other. Gives those that it judged.
pub async fn dry_run(
    target: &Client,
    move_id: &str,
    move_set: &MoveSet,
    present: &Graph,
    absent_namespaces: &BTreeSet<String>,
) -> Result<Members> {
    let new: Members = move_set
        .graph
        .select(|node| present.get(&node.id()).is_none());
    let mut first = move_set
        .graph
        .waves(&(&new & &move_set.members))
        .into_iter()
        .next()
        .unwrap_or_default();
    first.retain(|&index| !absent_namespaces.contains(move_set.graph.nodes[index].namespace()));
    let dry_run = async |node: &GraphNode| {
        let reply = target.dry_run(&creation(node, move_id, &Uids::new())).await;
        reply.with_context(|| format!("the target would refuse {}", node.id().qualified()))
    };
    settle(move_set.graph.each(&first).map(dry_run)).await?;
    Ok(first)
}

/// Field, key and value of each that is neither a move's own nor tied to one API version.
fn labels_and_annotations(object: &Value) -> Vec<(&'static str, &str, &Value)> {
    let mut found = Vec::new();
    for field in ["labels", "annotations"] {
        for (key, value) in object["metadata"][field].as_object().into_iter().flatten() {
            if ![MARK, remove::DELETE_FOR_MOVE, pause::NOTE, CONVERSION_DATA]
                .contains(&key.as_str())
            {
                found.push((field, key.as_str(), value));
            }
        }
    }
    found
}

/// Controllers keep state there, which the target's admission may strip.
fn check_metadata(original: &GraphNode, copy: &Value) -> Result<()> {
    for (field, key, _) in labels_and_annotations(&original.object) {
        ensure!(
            !copy["metadata"][field][key].is_null(),
            Problem::new(format!("it loses `{key}` from its {field} there"))
                .hint("exempt it from the webhook or policy that removes that")
        );
    }
    Ok(())
}

/// The object without what its server, or a move, wrote into its metadata.
pub fn fresh(mut object: Value) -> Value {
    let kept = ["name", "namespace", "labels", "annotations", "finalizers"];
    object
        .map_at(&["metadata"])
        .retain(|field, _| kept.contains(&field.as_str()));
    for annotation in [MARK, remove::DELETE_FOR_MOVE] {
        object.remove_at(&["metadata", "annotations", annotation]);
    }
    object
}

/// An owner that the target lacks is dropped, or its garbage collector would delete the copy.
fn owners(node: &GraphNode, uids: &Uids) -> Vec<Value> {
    let remap = |owner: &Value| {
        let mut owner = owner.clone();
        let uid = uids.get(owner.text("/uid"))?;
        owner.map_at(&[]).insert("uid".into(), uid.as_str().into());
        Some(owner)
    };
    node.owner_references().iter().filter_map(remap).collect()
}

/// Owner references are keyed by uid in here too.
fn managed_fields(node: &GraphNode, uids: &Uids) -> Vec<Value> {
    let key = |uid: &str| format!("k:{}", json!({"uid": uid}));
    let mut entries = node.items("/metadata/managedFields").to_vec();
    entries.retain(|entry| entry["subresource"] != "status");
    let lists = entries
        .iter_mut()
        .filter_map(|entry| entry.pointer_mut("/fieldsV1/f:metadata/f:ownerReferences"));
    for list in lists.filter_map(Value::as_object_mut) {
        for uid in node
            .owner_references()
            .iter()
            .map(|owner| owner.text("/uid"))
        {
            if let (Some(fields), Some(new)) = (list.remove(&key(uid)), uids.get(uid)) {
                list.insert(key(new), fields);
            }
        }
    }
    entries
}

pub async fn absent_namespaces(target: &Client, move_set: &MoveSet) -> Result<BTreeSet<String>> {
    let names: BTreeSet<&str> = move_set
        .nodes()
        .map(GraphNode::namespace)
        .filter(|name| !name.is_empty())
        .collect();
    let absent = async |name: &str| match target.get(&ApiResource::namespaces(), "", name).await {
        // An account that is confined to a namespace has one.
        Err(error) if error.is_forbidden() => Ok(None),
        found => Ok(found?.is_none().then(|| name.to_owned())),
    };
    Ok(settle(names.into_iter().map(absent))
        .await?
        .into_iter()
        .flatten()
        .collect())
}

pub async fn create_namespaces(target: &Writer, move_set: &MoveSet) -> Result<()> {
    let create = async |name: String| {
        let namespace =
            json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}});
        match target
            .write(&Request::create(&ApiResource::namespaces(), namespace).manager(MANAGER))
            .await
        {
            Err(error) if !error.is_already_exists() => {
                Err(error).context(format!("cannot create namespace `{name}` on the target"))
            }
            _ => Ok(()),
        }
    };
    settle(
        absent_namespaces(target, move_set)
            .await?
            .into_iter()
            .map(create),
    )
    .await
    .map(drop)
}

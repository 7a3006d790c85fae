//! Pausing Clusters and ClusterClasses. The write that pauses one also notes on it what it was before, and the note
//! travels with its copy, so any later run can restore either side.

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::attempts::settle;
use super::graph::GraphNode;
use super::lock::Fence;
use super::marks::{PAUSE_MANAGER, PAUSED_BEFORE};
use super::write;
use crate::capi::api::PAUSED_ANNOTATION;
use crate::client::Writer;
use crate::object::{Fields, FieldsMut, ManagedFields};

pub fn can_pause(node: &GraphNode) -> bool {
    node.is_cluster() || node.is_class()
}

pub fn is_paused(node: &GraphNode) -> bool {
    if node.is_class() {
        node.annotation(PAUSED_ANNOTATION).is_some()
    } else {
        node.object["spec"]["paused"] == true
    }
}

/// Paused by a move, export or import that has not restored it yet.
pub fn is_held(node: &GraphNode) -> bool {
    is_paused(node) && note(node).is_some()
}

/// A controller that removes what it takes for a Cluster's only annotation removes them all, as Cluster API does once a
/// control plane is up. The server still knows who has paused it.
fn note(node: &GraphNode) -> Option<&str> {
    node.annotation(PAUSED_BEFORE).or_else(|| {
        let managers = ManagedFields::of(&node.object).managers_of(&["spec", "paused"]);
        managers.contains(&PAUSE_MANAGER).then_some("null")
    })
}

fn earlier_state(node: &GraphNode) -> Value {
    if is_held(node)
        && let Some(note) = note(node)
        && let Ok(noted) = serde_json::from_str(note)
    {
        return noted;
    }
    if node.is_class() {
        node.annotation(PAUSED_ANNOTATION).into()
    } else {
        node.object["spec"]["paused"].clone()
    }
}

fn patch_for(node: &GraphNode, state: Value, note: Option<String>) -> Value {
    if node.is_class() {
        json!({"metadata": {"annotations": {PAUSED_BEFORE: note, PAUSED_ANNOTATION: state}}})
    } else {
        json!({"metadata": {"annotations": {PAUSED_BEFORE: note}}, "spec": {"paused": state}})
    }
}

fn pausing(node: &GraphNode) -> Value {
    let state = if node.is_class() {
        json!(node.annotation(PAUSED_ANNOTATION).unwrap_or("true"))
    } else {
        json!(true)
    };
    patch_for(node, state, Some(earlier_state(node).to_string()))
}

pub fn restoring(node: &GraphNode) -> Value {
    patch_for(node, earlier_state(node), None)
}

/// The object as it is once paused.
pub fn held(node: &GraphNode) -> Value {
    let mut object = node.object.clone();
    json_patch::merge(&mut object, &pausing(node));
    object
}

/// The object as it is once restored.
pub fn restored(node: &GraphNode) -> Value {
    let mut object = node.object.clone();
    if is_held(node) {
        json_patch::merge(&mut object, &restoring(node));
    }
    object
}

/// Paused, as clusterctl must find it in an export. Only an object that is to stay paused needs the note.
pub fn exported(node: &GraphNode) -> Value {
    let mut object = node.object.clone();
    if can_pause(node) {
        match earlier_state(node) {
            Value::Null => _ = object.remove_at(&["metadata", "annotations", PAUSED_BEFORE]),
            state => object.set_annotation(PAUSED_BEFORE, &state.to_string()),
        }
    }
    object
}

/// In an export, a pause with no note is the export's own.
pub fn imported(node: &mut GraphNode) {
    if can_pause(node) && is_paused(node) && !is_held(node) {
        node.object.set_annotation(PAUSED_BEFORE, "null");
    }
}

pub async fn hold<'a>(
    writer: &Writer,
    nodes: impl Iterator<Item = &'a GraphNode>,
    fence: Fence<'_>,
) -> Result<()> {
    let hold = async |node: &GraphNode| {
        let paused = write::edit_as(PAUSE_MANAGER, writer, node, fence, |live| {
            (!is_held(live)).then(|| pausing(live))
        })
        .await;
        paused.with_context(|| format!("cannot pause {}", node.id().qualified()))
    };
    settle(nodes.filter(|node| can_pause(node)).map(hold))
        .await
        .map(drop)
}

/// Classes first, so that a Cluster wakes to a class that works.
pub async fn release<'a>(
    writer: &Writer,
    nodes: impl Iterator<Item = &'a GraphNode>,
    fence: Fence<'_>,
) -> Result<()> {
    let release = async |node: &GraphNode| {
        let restored = write::edit(writer, node, fence, |live| {
            is_held(live).then(|| restoring(live))
        })
        .await;
        restored.with_context(|| format!("cannot unpause {}", node.id().qualified()))
    };
    let held = nodes.filter(|node| can_pause(node));
    let (classes, clusters): (Vec<&GraphNode>, Vec<&GraphNode>) =
        held.partition(|node| node.is_class());
    let classes = settle(classes.into_iter().map(&release)).await;
    settle(clusters.into_iter().map(&release))
        .await
        .and(classes)
        .map(drop)
}

//! What the copy of an object is made of. No I/O.

use std::collections::HashMap;

use anyhow::{Result, ensure};
use serde_json::Value;

use super::graph::GraphNode;
use super::marks::{ARRIVING, DELETE_FOR_MOVE, MANAGER, PAUSED_BEFORE};
use super::pause;
use crate::client::Write;
use crate::error::Problem;
use crate::object::{Fields, FieldsMut, managed_fields_for_copy};

/// Where Cluster API's conversion keeps the fields that the version being read lacks.
const CONVERSION_DATA: &str = "cluster.x-k8s.io/conversion-data";

/// The target's uids by the source's.
pub type Uids = HashMap<String, String>;

/// A Cluster is created paused, and every copy with the mark of its move.
pub fn request(node: &GraphNode, move_id: &str, uids: &Uids) -> Write {
    let mut object = fresh(if node.is_cluster() {
        pause::held(node)
    } else {
        node.object.clone()
    });
    object.set_annotation(ARRIVING, move_id);
    object.set_metadata("ownerReferences", owners(node, uids));
    // An object with one writer then needs no second request for its fields' ownership.
    let manager = match &managed_fields(node, uids)[..] {
        [only] if only["operation"] == "Update" => only.text("/manager").to_owned(),
        _ => MANAGER.to_owned(),
    };
    // Strict, so that a field which the target's CRD lacks is an error and not a loss.
    Write::create(&node.collection.resource(), object)
        .unwarned()
        .manager(&manager)
        .strict(true)
}

/// Field, key and value of each that is neither a move's own nor tied to one API version.
pub fn labels_and_annotations(object: &Value) -> Vec<(&'static str, &str, &Value)> {
    let mut found = Vec::new();
    for field in ["labels", "annotations"] {
        for (key, value) in object["metadata"][field].as_object().into_iter().flatten() {
            if ![ARRIVING, DELETE_FOR_MOVE, PAUSED_BEFORE, CONVERSION_DATA].contains(&key.as_str())
            {
                found.push((field, key.as_str(), value));
            }
        }
    }
    found
}

/// Controllers keep state there, which the target's admission may strip.
pub fn check_metadata(original: &GraphNode, copy: &Value) -> Result<()> {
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
    for annotation in [ARRIVING, DELETE_FOR_MOVE] {
        object.remove_at(&["metadata", "annotations", annotation]);
    }
    object
}

/// An owner that the target lacks is dropped, or its garbage collector would delete the copy.
pub fn owners(node: &GraphNode, uids: &Uids) -> Vec<Value> {
    let remap = |owner: &Value| {
        let mut owner = owner.clone();
        let uid = uids.get(owner.text("/uid"))?;
        owner.map_at(&[]).insert("uid".into(), uid.as_str().into());
        Some(owner)
    };
    node.owner_references().iter().filter_map(remap).collect()
}

pub fn managed_fields(node: &GraphNode, uids: &Uids) -> Vec<Value> {
    managed_fields_for_copy(&node.object, |uid| uids.get(uid).map(String::as_str))
}

/// Whether the fields of `copy`, but for the move's mark, have the owners that [`managed_fields`] gave.
pub fn is_owned_as(copy: &Value, wanted: &[Value]) -> bool {
    let essence = |entry: &Value| {
        let mut entry = entry.clone();
        entry.remove_at(&["time"]);
        for key in [&format!("f:{ARRIVING}"), "."] {
            entry.remove_at(&["fieldsV1", "f:metadata", "f:annotations", key]);
        }
        entry.map_at(&["fieldsV1", "f:metadata", "f:annotations"]);
        entry
    };
    let present = copy.items("/metadata/managedFields").iter();
    present.map(essence).eq(wanted.iter().map(essence))
}

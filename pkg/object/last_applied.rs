//! The record that `kubectl apply` keeps of a manifest.

use serde_json::Value;

use super::{Fields, FieldsMut, to_go_json};

pub const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";
/// The server's limit on an object's annotations, keys included.
const ANNOTATION_BYTES: usize = 256 * 1024;

/// The manifest that was last applied, if `live` has a record that can be read.
pub fn record(live: &Value) -> Option<Value> {
    serde_json::from_str(live.annotation(LAST_APPLIED)?).ok()
}

/// The object with its last-applied annotation, or `None` when that would not fit.
pub fn annotated(object: &Value) -> Option<Value> {
    let mut object = object.clone();
    object
        .map_at(&["metadata", "annotations"])
        .remove(LAST_APPLIED);
    let record = to_go_json(&object) + "\n";
    object.set_annotation(LAST_APPLIED, &record);
    let annotations = object.map_at(&["metadata", "annotations"]);
    let size: usize = annotations
        .iter()
        .map(|(key, value)| key.len() + value.text("").len())
        .sum();
    (size <= ANNOTATION_BYTES).then_some(object)
}

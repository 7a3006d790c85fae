//! The names under which a move leaves its traces.

use serde_json::Value;

use crate::object::Fields;

pub const MANAGER: &str = "porter-move";
/// Writes only pauses, so a `spec.paused` that it owns is a move's or an export's own.
pub const PAUSE_MANAGER: &str = "porter-move-pause";
/// The ConfigMap that the source has while a move is under way.
pub const LOCK_NAME: &str = "porter-move-in-progress";
/// The type of the Secret that tells where a Cluster went.
pub const RECORD_TYPE: &str = "porter.sh/moved-cluster";
/// Holds the id of the move that made a copy.
pub const ARRIVING: &str = "porter.sh/arriving";
/// Holds the earlier value of `spec.paused`, or of a class's annotation, as JSON.
pub const PAUSED_BEFORE: &str = "porter.sh/paused-before";
/// Tells providers' webhooks that a deletion concerns no infrastructure.
pub const DELETE_FOR_MOVE: &str = "clusterctl.cluster.x-k8s.io/delete-for-move";

pub fn is_lock(object: &Value) -> bool {
    object.is("", "ConfigMap") && object.name() == LOCK_NAME
}

pub fn is_record(object: &Value) -> bool {
    object.is("", "Secret") && object["type"] == RECORD_TYPE
}

//! What the engine must know about Cluster API's kinds.

use serde_json::Value;

use super::topology;
use crate::engine::Rules;
use crate::manifest::ObjectId;

pub struct ClusterApiRules;

impl Rules for ClusterApiRules {
    fn judged_by(&self, object: &Value) -> Option<ObjectId> {
        topology::class_of(object)
    }
}

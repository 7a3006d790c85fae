//! What the engine must know about Cluster API's kinds.

use crate::engine::Rules;

pub struct ClusterApiRules;

impl Rules for ClusterApiRules {}

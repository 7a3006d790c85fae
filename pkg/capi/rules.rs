//! What the engine must know about Cluster API's kinds.

use serde_json::Value;

use super::lifecycle::{Role, readiness};
use super::provider;
use crate::engine::{Readiness, Rules};
use crate::object::references::class_of;
use crate::object::{Fields, ObjectId};

pub struct ClusterApiRules;

impl Rules for ClusterApiRules {
    fn readiness(&self, object: &Value) -> Option<Readiness> {
        provider::operator::verdict(object).or_else(|| readiness::verdict(object))
    }

    fn protection(&self, object: &Value) -> Option<String> {
        match Role::of(object)? {
            Role::Cluster | Role::ControlPlane | Role::Workers => Some("it owns machines".into()),
            Role::Machine => Some("it is a machine".into()),
            Role::Infrastructure => Some("it stands for a cluster's infrastructure".into()),
            Role::Class | Role::Template | Role::Setting => None,
        }
    }

    fn judged_by(&self, object: &Value) -> Option<ObjectId> {
        class_of(object)
    }

    fn judged_kind(&self, judge: &Value) -> Option<&'static str> {
        (Role::of(judge)? == Role::Class).then_some("Cluster")
    }

    fn is_private(&self, object: &Value) -> bool {
        provider::is_variable_store(object)
    }

    fn is_remembered(&self, object: &Value) -> bool {
        object.is(provider::inventory::resource().group(), "Provider")
            || provider::operator::is_provider(object)
    }

    fn is_deleted_first(&self, object: &Value) -> bool {
        Role::of(object) == Some(Role::Cluster)
    }
}

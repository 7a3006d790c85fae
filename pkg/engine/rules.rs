//! What the engine is told about kinds that it does not know.

use serde_json::Value;

use super::readiness::Readiness;
use crate::object::ObjectId;

pub trait Rules {
    /// `None` leaves the object to the general rules.
    fn readiness(&self, _object: &Value) -> Option<Readiness> {
        None
    }

    /// Why neither `force` nor pruning may delete this object, as a clause such as "it owns machines".
    fn protection(&self, _object: &Value) -> Option<String> {
        None
    }

    /// Another object by which admission judges this one. That one is applied first, and a plan that changes it
    /// cannot ask the server about this one.
    fn judged_by(&self, _object: &Value) -> Option<ObjectId> {
        None
    }

    /// The kind, in the judge's own group, of the objects that it may judge.
    fn judged_kind(&self, _judge: &Value) -> Option<&'static str> {
        None
    }

    /// Whether the object must be gone before anything else is deleted.
    fn is_deleted_first(&self, _object: &Value) -> bool {
        false
    }

    /// Whether the object only holds what the mixin stores for itself, so that `render` leaves it out.
    fn is_private(&self, _object: &Value) -> bool {
        false
    }

    /// Whether later steps of a preview must know the object whole.
    fn is_remembered(&self, _object: &Value) -> bool {
        false
    }
}

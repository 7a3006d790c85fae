//! What happened to an object, or would.

use serde::Serialize;
use serde_json::Value;

use super::annotations::UpdatePolicy;
use super::diff::{self, Diff};
use super::{Fields, FieldsMut, ObjectId, mask};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Action {
    Create,
    Update,
    Replace,
    /// A Job or Pod is created anew, as in every run.
    Rerun,
    Delete,
    Unchanged,
}

#[derive(Clone, Debug)]
pub struct Change {
    pub action: Action,
    pub id: ObjectId,
    /// The object afterwards; for a deletion, as it last was. **Not masked.**
    pub object: Value,
    /// Empty but for an update or replacement.
    pub diff: Diff,
    /// What the server deletes along with a deleted or replaced object, the irreplaceable first.
    pub along: Vec<ObjectId>,
    /// Whether the API server had its say.
    pub verified: bool,
    /// `Cluster/NAMESPACE/NAME` for what a managed topology would produce.
    pub derived_from: Option<String>,
}

impl Change {
    /// A creation, an update or no change, as the two states show.
    pub fn between(before: Option<&Value>, after: Value) -> Self {
        match before {
            None => Self::new(Action::Create, after),
            Some(before) if diff::is_same(before, &after) => Self::new(Action::Unchanged, after),
            Some(before) => {
                let mut change = Self {
                    diff: Diff::between(before, &after),
                    ..Self::new(Action::Update, after)
                };
                mask::mask_former_values(&mut change.object, before);
                change
            }
        }
    }

    pub fn new(action: Action, mut object: Value) -> Self {
        object.remove_at(&["metadata", "managedFields"]);
        mask::learn(&object);
        let (id, diff) = (object.id(), Diff::default());
        Self {
            action,
            id,
            object,
            diff,
            along: Vec::new(),
            verified: true,
            derived_from: None,
        }
    }

    /// Whether the cluster differs from what is wanted. What every run repeats is no sign of that.
    pub fn is_a_difference(&self) -> bool {
        match self.action {
            Action::Unchanged | Action::Rerun => false,
            Action::Create => !UpdatePolicy::Rerun.is_of(&self.object),
            Action::Update | Action::Replace | Action::Delete => true,
        }
    }

    pub fn unverified(self) -> Self {
        Self {
            verified: false,
            ..self
        }
    }
}

/// An object that was to be deleted, and stays.
#[derive(Clone, Debug)]
pub struct Kept {
    pub api_version: String,
    pub id: ObjectId,
    /// A clause, as in "it owns machines".
    pub reason: String,
}

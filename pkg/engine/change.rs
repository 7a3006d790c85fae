//! What happened to an object, or would.

use std::cell::{Ref, RefCell};
use std::fmt::Display;

use anyhow::{Result, bail};
use serde::Serialize;
use serde_json::Value;

use crate::event;
use crate::object::diff::{self, Diff};
use crate::object::{Fields, FieldsMut, ObjectId, Origin, mask};
use crate::words::counted;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Action {
    Create,
    Update,
    Replace,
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

/// The changes of one step, in order. They stay known when the step fails halfway.
pub struct Journal {
    changes: RefCell<Vec<Change>>,
    kept: RefCell<Vec<Kept>>,
    on_change: fn(&Change),
}

impl Journal {
    pub fn new(on_change: fn(&Change)) -> Self {
        Self {
            changes: RefCell::default(),
            kept: RefCell::default(),
            on_change,
        }
    }

    pub fn record(&self, change: Change) {
        (self.on_change)(&change);
        self.changes.borrow_mut().push(change);
    }

    /// Corrects the latest change to an object.
    pub fn amend(&self, id: &ObjectId, edit: impl FnOnce(&mut Change)) {
        if let Some(change) = self
            .changes
            .borrow_mut()
            .iter_mut()
            .rfind(|change| change.id == *id)
        {
            edit(change);
        }
    }

    pub fn keep(&self, live: &Value, reason: String) {
        event::warn(format_args!(
            "{} is kept, since {reason}",
            live.id().qualified()
        ));
        self.kept.borrow_mut().push(Kept {
            api_version: live.api_version().into(),
            id: live.id(),
            reason,
        });
    }

    pub fn kept(&self) -> Vec<Kept> {
        self.kept.borrow().clone()
    }

    /// Must not be held while anything is recorded.
    pub fn changes(&self) -> Ref<'_, Vec<Change>> {
        self.changes.borrow()
    }

    pub fn into_changes(self) -> Vec<Change> {
        self.changes.into_inner()
    }
}

/// Objects that failed, gathered to be reported together.
#[derive(Default)]
pub struct Failures(Vec<String>);

impl Failures {
    pub fn add(&mut self, origin: &Origin, id: &ObjectId, reason: impl Display) {
        let place = if origin.source.is_empty() {
            String::new()
        } else {
            format!("{origin}: ")
        };
        self.0
            .push(format!("{place}{}: {reason}", id.qualified()).replace('\n', "\n    "));
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// `what` follows the count, as in "2 objects `could not be applied`".
    pub fn into_result(self, what: &str) -> Result<()> {
        if self.is_empty() {
            return Ok(());
        }
        bail!(
            "{} {what}:\n  {}",
            counted(self.0.len(), "object"),
            self.0.join("\n  ")
        )
    }
}

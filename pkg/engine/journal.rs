//! The changes of one step, in order. They stay known when the step fails halfway.

use std::cell::{Ref, RefCell};

use serde_json::Value;

use crate::event::{self, Event};
use crate::object::{Change, Fields, Kept, ObjectId};

/// By default it announces no change, as suits those that are only planned.
#[derive(Default)]
pub struct Journal {
    changes: RefCell<Vec<Change>>,
    kept: RefCell<Vec<Kept>>,
    announces: bool,
    is_pruning: bool,
}

impl Journal {
    /// Makes an event of each change. `is_pruning` says that the step deletes only what it no longer has.
    pub fn announcing(is_pruning: bool) -> Self {
        Self {
            announces: true,
            is_pruning,
            ..Self::default()
        }
    }

    pub fn record(&self, change: Change) {
        if self.announces {
            event::emit(&Event::Changed {
                change: &change,
                is_pruning: self.is_pruning,
            });
        }
        self.changes.borrow_mut().push(change);
    }

    /// Corrects the latest change to an object.
    pub fn amend(&self, id: &ObjectId, edit: impl FnOnce(&mut Change)) {
        let mut changes = self.changes.borrow_mut();
        if let Some(change) = changes.iter_mut().rfind(|change| change.id == *id) {
            edit(change);
        }
    }

    /// For an object that was to be deleted. `reason` is a clause, as in "it owns machines".
    pub fn keep(&self, live: &Value, reason: impl Into<String>) {
        let kept = Kept {
            api_version: live.api_version().into(),
            id: live.id(),
            reason: reason.into(),
        };
        event::emit(&Event::Kept(&kept));
        self.kept.borrow_mut().push(kept);
    }

    pub fn kept(&self) -> Vec<Kept> {
        self.kept.borrow().clone()
    }

    /// Must not be held while anything is recorded.
    pub fn changes(&self) -> Ref<'_, Vec<Change>> {
        self.changes.borrow()
    }

    pub fn take_changes(&self) -> Vec<Change> {
        self.changes.take()
    }
}

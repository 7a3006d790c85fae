//! Checked objects, with the order in which they are applied or deleted.

use std::cell::Cell;
use std::ops::Range;
use std::pin::pin;
use std::time::{Duration, Instant};

use anyhow::Result;
use futures::future::{Either, ready, select};
use serde_json::Value;

use super::guard::{Survey, Territory, survey};
use super::item::{Item, Known};
use super::journal::Journal;
use super::order::{self, Order};
use super::rules::Rules;
use super::view::ClusterView;
use crate::client::{ApiResource, ObjectRef, States, read_all};
use crate::object::{Fields, Object, ObjectId, Origin};

/// What was read longer ago than this is read again before it is relied on.
pub(super) const FRESHNESS: Duration = Duration::from_secs(5);

/// A live object, with its kind.
pub type Found = (ApiResource, Value);

/// Objects to apply.
pub struct Batch {
    /// In the order written.
    pub(super) items: Vec<Item>,
    pub(super) order: Order,
    pub(super) superseded: Vec<Superseded>,
    /// Items that had to go ahead of the rest, and are in.
    pub(super) applied: Vec<ObjectId>,
    /// The live objects.
    pub(super) checked: ReadAhead<States>,
}

/// What a step's checks have read, so that its first write need not read it again.
pub(super) struct ReadAhead<T>(Cell<Option<(T, Instant)>>);

impl<T> Default for ReadAhead<T> {
    fn default() -> Self {
        Self(Cell::new(None))
    }
}

impl<T> ReadAhead<T> {
    pub fn set(&self, read: T, at: Instant) {
        self.0.set(Some((read, at)));
    }

    /// With the time of reading, unless it may be outdated.
    pub fn take(&self, journal: &Journal) -> Option<(T, Instant)> {
        let is_first_write = journal.changes().is_empty();
        self.0
            .take()
            .filter(|(_, at)| is_first_write && at.elapsed() < FRESHNESS)
    }
}

/// The earlier copy of an object that is given twice.
pub struct Superseded {
    pub item: Item,
    /// Of the copy that wins.
    pub position: usize,
    /// The positions of what is written between the two.
    pub stood_during: Range<usize>,
}

impl Batch {
    pub(super) fn new(items: Vec<Item>) -> Result<Self> {
        Ok(Self {
            order: order::for_apply(&items)?,
            items,
            superseded: Vec::new(),
            applied: Vec::new(),
            checked: ReadAhead::default(),
        })
    }

    pub fn is_empty(&self) -> bool {
        self.items.is_empty()
    }

    pub fn handles(&self) -> Vec<ObjectRef> {
        self.items.iter().map(|item| item.handle.clone()).collect()
    }

    pub fn objects(&self) -> impl Iterator<Item = &Object> {
        self.items.iter().map(|item| &item.object)
    }

    pub(super) fn ids(&self) -> impl Iterator<Item = ObjectId> {
        self.items.iter().map(|item| item.handle.id.clone())
    }

    pub(super) fn in_order(&self) -> impl Iterator<Item = &Item> {
        self.order
            .stages
            .iter()
            .flatten()
            .map(|position| &self.items[*position])
    }
}

/// Objects to delete, as far as the guard will let them go.
#[derive(Default)]
pub struct Deletion {
    pub(super) items: Vec<Item>,
    /// Positions in `items`.
    pub(super) stages: Vec<Vec<usize>>,
    pub(super) checked: ReadAhead<Outset>,
    /// The id of the step's set, where only these of its members are to go.
    pub set: Option<String>,
}

/// What the guard starts from.
pub(super) struct Outset {
    /// One for each item.
    pub states: Vec<Option<Value>>,
    pub surroundings: Survey,
}

impl Deletion {
    pub(super) fn new(items: Vec<Item>, rules: &dyn Rules) -> Result<Self> {
        Ok(Self {
            stages: order::for_delete(&items, rules)?,
            items,
            ..Self::default()
        })
    }

    /// Of those very objects, and no later ones of the same name.
    pub fn of_live(objects: impl IntoIterator<Item = Found>, rules: &dyn Rules) -> Result<Self> {
        Self::new(objects.into_iter().map(live_item).collect(), rules)
    }

    pub fn handles(&self) -> Vec<ObjectRef> {
        self.items.iter().map(|item| item.handle.clone()).collect()
    }

    /// Surveys while it reads, since what is to be deleted is usually there.
    pub(super) async fn read(&self, view: ClusterView<'_>) -> Result<Outset> {
        let handles = self.handles();
        let named = Territory::of(handles.iter().map(|handle| &handle.id));
        let reading = pin!(read_all(view.connected()?, &handles));
        let (states, surveying) = match select(reading, Box::pin(survey(view, &named))).await {
            Either::Left((states, surveying)) => (states?, Either::Left(surveying)),
            Either::Right((found, reading)) => (reading.await?, Either::Right(ready(found))),
        };
        let pairs = handles.iter().zip(&states);
        let present = pairs.filter(|(_, live)| live.is_some());
        let present = Territory::of(present.map(|(handle, _)| &handle.id));
        let surroundings = if present == named {
            surveying.await?
        } else {
            drop(surveying);
            Box::pin(survey(view, &present)).await?
        };
        Ok(Outset {
            states,
            surroundings,
        })
    }

    pub(super) fn in_order(&self) -> impl Iterator<Item = &Item> {
        self.stages
            .iter()
            .flatten()
            .map(|position| &self.items[*position])
    }
}

pub(super) fn live_item((resource, live): Found) -> Item {
    Item {
        handle: ObjectRef {
            resource,
            id: live.id(),
        },
        object: Object::new(live, Origin::default()),
        known: Known::Served,
        judged_by: None,
    }
}

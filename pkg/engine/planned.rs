//! What earlier steps of a dry run would have made: CRDs whole, and other objects by name.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use serde_json::{Value, json};

use super::{Action, Change};
use crate::client::ApiResource;
use crate::object::{Fields, ObjectId, mask};

/// A real run starts each step with an empty one.
#[derive(Default)]
pub struct Planned {
    created: RefCell<BTreeSet<ObjectId>>,
    updated: RefCell<BTreeSet<ObjectId>>,
    deleted: RefCell<BTreeSet<ObjectId>>,
    /// Objects that leave a set, with its id.
    released: RefCell<BTreeSet<(ObjectId, String)>>,
    /// New or changed CRDs, by group and kind.
    crds: RefCell<BTreeMap<(String, String), Rc<Value>>>,
    remembered: RefCell<BTreeMap<ObjectId, Value>>,
    /// Kinds whose CRDs are in batches that have been resolved but not yet applied.
    expected: RefCell<Vec<ApiResource>>,
}

impl Planned {
    pub(super) fn expect(&self, resources: impl Iterator<Item = ApiResource>) {
        self.expected.borrow_mut().extend(resources);
    }

    pub(super) fn note(&self, desired: &Value, change: &Change) {
        match change.action {
            Action::Create => self.note_creation(change.id.clone()),
            Action::Update | Action::Replace => {
                _ = self.updated.borrow_mut().insert(change.id.clone())
            }
            Action::Delete => self
                .deleted
                .borrow_mut()
                .extend([&change.id].into_iter().chain(&change.along).cloned()),
            Action::Unchanged => {}
        }
        let changes_spec = change.action == Action::Create || change.diff.reaches_beyond_metadata();
        if desired.is_crd() && changes_spec {
            self.add_crd(desired.clone());
        }
    }

    fn add_crd(&self, crd: Value) {
        let key = (
            crd.text("/spec/group").to_owned(),
            crd.text("/spec/names/kind").to_owned(),
        );
        self.crds.borrow_mut().insert(key, Rc::new(crd));
    }

    pub fn note_creation(&self, id: ObjectId) {
        self.created.borrow_mut().insert(id);
    }

    pub(super) fn note_deletion(&self, id: ObjectId) {
        self.deleted.borrow_mut().insert(id);
    }

    pub(super) fn note_release(&self, id: ObjectId, set: &str) {
        self.released.borrow_mut().insert((id, set.into()));
    }

    pub(super) fn releases(&self, id: &ObjectId, set: &str) -> bool {
        self.released.borrow().contains(&(id.clone(), set.into()))
    }

    pub fn creates(&self, id: &ObjectId) -> bool {
        self.created.borrow().contains(id)
    }

    pub fn changes(&self, id: &ObjectId) -> bool {
        self.creates(id) || self.updated.borrow().contains(id)
    }

    pub fn deletes(&self, id: &ObjectId) -> bool {
        self.deleted.borrow().contains(id)
    }

    pub fn any_updated(&self, matches: impl Fn(&ObjectId) -> bool) -> bool {
        self.updated.borrow().iter().any(matches)
    }

    pub fn any_created(&self, matches: impl Fn(&ObjectId) -> bool) -> bool {
        self.created.borrow().iter().any(matches)
    }

    /// The planned CRD of an object's kind, if the plan creates or changes it.
    pub fn crd_for(&self, object: &Value) -> Option<Rc<Value>> {
        self.crds
            .borrow()
            .get(&(object.group().to_owned(), object.kind().to_owned()))
            .cloned()
    }

    pub fn crds(&self) -> Vec<Rc<Value>> {
        self.crds.borrow().values().cloned().collect()
    }

    pub fn resources(&self) -> Vec<ApiResource> {
        let planned = self
            .crds()
            .into_iter()
            .flat_map(|crd| ApiResource::served_by(&crd));
        self.expected
            .borrow()
            .iter()
            .cloned()
            .chain(planned)
            .collect()
    }

    /// Keeps an object whole for later steps. A Secret is never kept.
    pub fn remember(&self, object: &Value) {
        if !mask::is_secret(object) {
            self.remembered
                .borrow_mut()
                .insert(object.id(), object.clone());
        }
    }

    pub fn remembered(&self) -> Vec<Value> {
        self.remembered.borrow().values().cloned().collect()
    }

    /// With secret values masked, since it is kept on disk.
    pub fn to_json(&self) -> Value {
        let parts = |id: &ObjectId| json!([id.group, id.kind, id.namespace, id.name]);
        let list = |ids: &BTreeSet<ObjectId>| -> Value { ids.iter().map(parts).collect() };
        let released: Value = self
            .released
            .borrow()
            .iter()
            .map(|(id, set)| json!([parts(id), set]))
            .collect();
        json!({
            "created": list(&self.created.borrow()),
            "updated": list(&self.updated.borrow()),
            "deleted": list(&self.deleted.borrow()),
            "released": released,
            "crds": self.crds().iter().map(|crd| mask::masked(crd)).collect::<Value>(),
            "objects": self.remembered().iter().map(mask::masked).collect::<Value>(),
        })
    }

    pub fn from_json(stored: &Value) -> Self {
        let id = |parts: &Value| {
            ObjectId::new(
                parts.text("/0"),
                parts.text("/1"),
                parts.text("/2"),
                parts.text("/3"),
            )
        };
        let ids = |pointer: &str| RefCell::new(stored.items(pointer).iter().map(id).collect());
        let planned = Self {
            created: ids("/created"),
            updated: ids("/updated"),
            deleted: ids("/deleted"),
            ..Self::default()
        };
        stored
            .items("/released")
            .iter()
            .for_each(|entry| planned.note_release(id(&entry[0]), entry.text("/1")));
        stored
            .items("/crds")
            .iter()
            .for_each(|crd| planned.add_crd(crd.clone()));
        stored
            .items("/objects")
            .iter()
            .for_each(|object| planned.remember(object));
        planned
    }
}

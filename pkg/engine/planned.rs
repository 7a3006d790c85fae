//! What earlier steps of a preview would have made: CRDs whole, and other objects by name.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use serde_json::{Value, json};

use super::rules::Rules;
use crate::client::ApiResource;
use crate::object::{Action, Change, Crd, Fields, ObjectId, mask};

/// A real run starts each step with an empty one.
#[derive(Default)]
pub struct Planned(Mutex<Effects>);

#[derive(Default)]
struct Effects {
    created: BTreeSet<ObjectId>,
    updated: BTreeSet<ObjectId>,
    deleted: BTreeSet<ObjectId>,
    /// Objects that leave a set, with its id.
    released: BTreeSet<(ObjectId, String)>,
    /// New or changed CRDs, by group and kind.
    crds: BTreeMap<(String, String), Arc<Value>>,
    /// The names of the CRDs that a step waits for. Something else is to make them.
    awaited_crds: BTreeSet<String>,
    remembered: BTreeMap<ObjectId, Value>,
    /// Kinds whose CRDs are in batches that have been resolved but not yet applied.
    expected: Vec<ApiResource>,
}

impl Planned {
    fn effects(&self) -> MutexGuard<'_, Effects> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn expect(&self, resources: impl Iterator<Item = ApiResource>) {
        self.effects().expected.extend(resources);
    }

    pub(super) fn note(&self, desired: &Value, change: &Change, rules: &dyn Rules) {
        if change.action != Action::Delete && rules.is_remembered(desired) {
            self.remember(desired);
        }
        match change.action {
            Action::Create => self.note_creation(change.id.clone()),
            Action::Update | Action::Replace | Action::Rerun => {
                _ = self.effects().updated.insert(change.id.clone())
            }
            Action::Delete => self
                .effects()
                .deleted
                .extend([&change.id].into_iter().chain(&change.along).cloned()),
            Action::Unchanged => {}
        }
        let changes_spec = change.action == Action::Create || change.diff.reaches_beyond_metadata();
        if desired.is_crd() && changes_spec {
            self.add_crd(desired.clone());
        }
    }

    /// Also for one that a controller is to apply.
    pub fn add_crd(&self, crd: Value) {
        let (group, kind) = Crd::new(&crd).group_kind();
        let key = (group.to_owned(), kind.to_owned());
        self.effects().crds.insert(key, Arc::new(crd));
    }

    pub fn note_creation(&self, id: ObjectId) {
        let mut effects = self.effects();
        effects.deleted.remove(&id);
        effects.created.insert(id);
    }

    pub fn note_awaited_crd(&self, name: &str) {
        self.effects().awaited_crds.insert(name.into());
    }

    /// The plurals of the CRDs in `group` that earlier steps wait for.
    pub(super) fn awaited_plurals(&self, group: &str) -> Vec<String> {
        let effects = self.effects();
        let names = effects
            .awaited_crds
            .iter()
            .filter_map(|name| name.split_once('.'));
        let in_group = names.filter(|(_, own)| *own == group);
        in_group.map(|(plural, _)| plural.to_owned()).collect()
    }

    /// Drops what was planned for objects that a real step has since dealt with. True if there was any.
    pub fn forget(&self, changes: &[Change]) -> bool {
        let mut effects = self.effects();
        let mut was_planned = false;
        for id in changes
            .iter()
            .flat_map(|change| change.along.iter().chain([&change.id]))
        {
            was_planned |= effects.created.remove(id);
            was_planned |= effects.updated.remove(id);
            was_planned |= effects.deleted.remove(id);
            was_planned |= effects.remembered.remove(id).is_some();
            was_planned |= effects
                .crds
                .extract_if(.., |_, crd| crd.id() == *id)
                .count()
                > 0;
            was_planned |= effects
                .released
                .extract_if(.., |(one, _)| one == id)
                .count()
                > 0;
        }
        was_planned
    }

    pub(super) fn note_deletion(&self, id: ObjectId) {
        self.effects().deleted.insert(id);
    }

    pub(super) fn note_release(&self, id: ObjectId, set: &str) {
        self.effects().released.insert((id, set.into()));
    }

    pub(super) fn releases(&self, id: &ObjectId, set: &str) -> bool {
        self.effects().released.contains(&(id.clone(), set.into()))
    }

    pub fn creates(&self, id: &ObjectId) -> bool {
        self.effects().created.contains(id)
    }

    pub fn changes(&self, id: &ObjectId) -> bool {
        let effects = self.effects();
        effects.created.contains(id) || effects.updated.contains(id)
    }

    pub fn deletes(&self, id: &ObjectId) -> bool {
        self.effects().deleted.contains(id)
    }

    pub fn any_updated(&self, matches: impl Fn(&ObjectId) -> bool) -> bool {
        self.effects().updated.iter().any(matches)
    }

    pub fn any_deleted(&self, matches: impl Fn(&ObjectId) -> bool) -> bool {
        self.effects().deleted.iter().any(matches)
    }

    pub fn any_created(&self, matches: impl Fn(&ObjectId) -> bool) -> bool {
        self.effects().created.iter().any(matches)
    }

    /// The planned CRD of an object's kind, if the plan creates or changes it.
    pub fn crd_for(&self, object: &Value) -> Option<Arc<Value>> {
        self.effects()
            .crds
            .get(&(object.group().to_owned(), object.kind().to_owned()))
            .cloned()
    }

    pub fn crds(&self) -> Vec<Arc<Value>> {
        self.effects().crds.values().cloned().collect()
    }

    pub fn resources(&self) -> Vec<ApiResource> {
        let effects = self.effects();
        let planned = effects
            .crds
            .values()
            .flat_map(|crd| ApiResource::served_by(crd));
        effects.expected.iter().cloned().chain(planned).collect()
    }

    pub fn adds_kinds_to(&self, group: &str) -> bool {
        self.resources().iter().any(|kind| kind.group() == group)
    }

    /// Keeps an object whole for later steps. A Secret is never kept.
    pub fn remember(&self, object: &Value) {
        if !object.is_secret() {
            self.effects()
                .remembered
                .insert(object.id(), object.clone());
        }
    }

    pub fn remembered(&self) -> Vec<Value> {
        self.effects().remembered.values().cloned().collect()
    }

    /// With secret values masked, since it is kept on disk.
    pub fn to_json(&self) -> Value {
        let effects = self.effects();
        let parts = |id: &ObjectId| json!([id.group, id.kind, id.namespace, id.name]);
        let list = |ids: &BTreeSet<ObjectId>| -> Value { ids.iter().map(parts).collect() };
        let released = effects
            .released
            .iter()
            .map(|(id, set)| json!([parts(id), set]));
        json!({
            "created": list(&effects.created),
            "updated": list(&effects.updated),
            "deleted": list(&effects.deleted),
            "released": released.collect::<Value>(),
            "awaitedCrds": effects.awaited_crds,
            "crds": effects.crds.values().map(|crd| mask::masked(crd)).collect::<Value>(),
            "objects": effects.remembered.values().map(mask::masked).collect::<Value>(),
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
        let ids = |pointer: &str| stored.items(pointer).iter().map(id).collect();
        let planned = Self(Mutex::new(Effects {
            created: ids("/created"),
            updated: ids("/updated"),
            deleted: ids("/deleted"),
            ..Effects::default()
        }));
        stored
            .items("/released")
            .iter()
            .for_each(|entry| planned.note_release(id(&entry[0]), entry.text("/1")));
        for name in stored.items("/awaitedCrds") {
            planned.note_awaited_crd(name.text(""));
        }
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

//! What each object cannot do without, wherever it is written.

use std::cell::RefCell;
use std::collections::HashMap;

use anyhow::{Result, bail};
use serde_json::Value;

use super::rank::{Rank, pods_of};
use crate::engine::item::Item;
use crate::error::Problem;
use crate::object::references::Reference;
use crate::object::{Crd, Fields, ObjectId};

pub const DEPENDS_ON: &str = "config.kubernetes.io/depends-on";
const DEPENDS_ON_FORMS: &str =
    "write `GROUP/namespaces/NAMESPACE/KIND/NAME`, or `GROUP/KIND/NAME` at cluster scope";

pub fn declared(item: &Item) -> Result<Vec<ObjectId>> {
    let annotation = item.object.annotation(DEPENDS_ON).unwrap_or_default();
    let mut ids = Vec::new();
    for reference in annotation.split(',').map(str::trim) {
        match reference.split('/').collect::<Vec<_>>()[..] {
            [""] => {}
            [group, kind, name] if !kind.is_empty() && !name.is_empty() => {
                ids.push(ObjectId::new(group, kind, "", name))
            }
            [group, "namespaces", namespace, kind, name] if !name.is_empty() => {
                ids.push(ObjectId::new(group, kind, namespace, name))
            }
            _ => {
                let origin = &item.object.origin;
                let message = format!("{origin}: `{DEPENDS_ON}` cannot be read at `{reference}`");
                bail!(Problem::new(message).hint(DEPENDS_ON_FORMS));
            }
        }
    }
    Ok(ids)
}

/// Finds items by what others know of them.
pub struct BatchIndex<'a> {
    items: &'a [Item],
    by_id: HashMap<&'a ObjectId, usize>,
    crds: HashMap<(&'a str, &'a str), usize>,

    /// The workloads that each Service selects, as far as anything has asked.
    selected: RefCell<HashMap<usize, Vec<usize>>>,
}

impl<'a> BatchIndex<'a> {
    pub fn new(items: &'a [Item]) -> Self {
        let mut index = Self {
            items,
            by_id: HashMap::new(),
            crds: HashMap::new(),

            selected: RefCell::default(),
        };
        for (position, Item { object, handle, .. }) in items.iter().enumerate() {
            index.by_id.insert(&handle.id, position);
            if let Some(crd) = Crd::of(object) {
                index.crds.insert(crd.group_kind(), position);
            }
        }
        index
    }

    pub fn find(&self, id: &ObjectId) -> Option<usize> {
        // When rendering, objects may have no namespace yet.
        let unplaced = || {
            self.by_id.get(&ObjectId {
                namespace: String::new(),
                ..id.clone()
            })
        };
        self.by_id.get(id).or_else(unplaced).copied()
    }

    pub fn crd_of(&self, object: &Value) -> Option<usize> {
        self.crds.get(&(object.group(), object.kind())).copied()
    }

    /// The policy that a binding puts into force.
    pub fn policy_of(&self, binding: &Value) -> Option<usize> {
        let kind = binding.kind().strip_suffix("Binding")?;
        self.find(&ObjectId::new(
            binding.group(),
            kind,
            "",
            binding.text("/spec/policyName"),
        ))
    }

    /// What the object needs without saying so.
    pub fn implied(&self, item: &Item) -> Vec<usize> {
        let object = &item.object;
        let mut needs: Vec<usize> = self
            .find(&ObjectId::new("", "Namespace", "", object.namespace()))
            .into_iter()
            .collect();
        needs.extend(item.judged_by.as_ref().and_then(|id| self.find(id)));
        if let Some(crd) = self.crd_of(object) {
            needs.push(crd);
            needs.extend(self.behind(Crd::new(&self.items[crd].object).conversion_service()));
        }
        if let Some(pod) = pods_of(object) {
            let references = Reference::of_pods(object, pod);
            let ids = references.iter().filter_map(Reference::id);
            needs.extend(ids.filter_map(|id| self.by_id.get(&id)));
        }
        if Rank::of(object) == Rank::Admission {
            needs.extend(self.policy_of(object));
            needs.extend(self.behind(object.pointer("/spec/service")));
            for webhook in object.items("/webhooks") {
                needs.extend(self.behind(webhook.pointer("/clientConfig/service")));
            }
        }
        needs.sort_unstable();
        needs.dedup();
        needs
    }

    /// The Service that `reference` names, and the workloads that it selects.
    fn behind(&self, reference: Option<&Value>) -> Vec<usize> {
        let id = reference.map(|service| {
            ObjectId::new(
                "",
                "Service",
                service.text("/namespace"),
                service.text("/name"),
            )
        });
        let Some(position) = id.and_then(|id| self.find(&id)) else {
            return Vec::new();
        };
        let service = &self.items[position].object;
        let selector = service["spec"]["selector"]
            .as_object()
            .filter(|selector| !selector.is_empty());
        let is_selected = |item: &Item| {
            item.object.namespace() == service.namespace()
                && pods_of(&item.object)
                    .zip(selector)
                    .is_some_and(|(pod, selector)| {
                        selector
                            .iter()
                            .all(|(key, value)| pod.template.label(key) == value.as_str())
                    })
        };
        let find = || {
            (0..self.items.len())
                .filter(|index| is_selected(&self.items[*index]))
                .chain([position])
                .collect()
        };
        self.selected
            .borrow_mut()
            .entry(position)
            .or_insert_with(find)
            .clone()
    }
}

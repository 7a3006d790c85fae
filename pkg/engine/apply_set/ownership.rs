//! Whose a set is: finding an installation's own, and keeping out of others'.

use std::collections::BTreeSet;
use std::time::Instant;

use anyhow::{Result, bail};
use serde_json::Value;

use super::record::{self, SetParent, SetRecord};
use crate::client::{Client, States, read_all, read_states};
use crate::engine::batch::{Batch, Deletion};
use crate::engine::failures::Failures;
use crate::engine::item::Item;
use crate::engine::membership::{self, ID, INSTALLATION, PART_OF, describe_set};
use crate::engine::view::{ClusterView, Mode};
use crate::error::Problem;
use crate::event;
use crate::object::annotations::UpdatePolicy;
use crate::object::{Fields, FieldsMut, Object};
use crate::words::counted;

/// Who runs a step.
#[derive(Clone, Default)]
pub struct Installation {
    /// `NAME`, or `NAMESPACE/NAME` with Porter's namespace.
    pub name: Option<String>,
    /// False when `name` is only the bundle's, which all its users have in common.
    pub is_named: bool,
    /// Porter's.
    pub id: Option<String>,
}

impl Installation {
    /// Whether a record elsewhere is this installation's; `None` when nothing tells.
    fn owns(&self, record: &SetRecord) -> Option<bool> {
        let is_namesake = record.installation == self.name;
        let is_other_id = record
            .installation_id
            .as_ref()
            .zip(self.id.as_ref())
            .is_some_and(|(a, b)| a != b);
        match record.is_anchored {
            None => None,
            _ if !is_namesake || is_other_id => Some(false),
            Some(false) => Some(true),
            _ if self.is_named => Some(true),
            // Each user of the bundle may have one, in a namespace of their own.
            _ if self.name.is_some() => None,
            _ => Some(false),
        }
    }

    /// A preview that is given no name acts as the owner.
    fn acts_as(&self, owner: Option<&str>, mode: Mode) -> bool {
        owner.is_none()
            || owner == self.name.as_deref()
            || (mode != Mode::Execute && !self.is_named)
    }

    /// Refuses a record that another installation owns.
    pub(super) fn check_owns(
        &self,
        parent: &SetParent,
        record: &SetRecord,
        mode: Mode,
    ) -> Result<()> {
        let Some(owner) = record.installation.as_deref() else {
            return Ok(());
        };
        if self.acts_as(Some(owner), mode) {
            return Ok(());
        }
        let (name, namespace) = (parent.name(), parent.namespace());
        let runner = self
            .name
            .as_ref()
            .map_or("this run names none".into(), |own| {
                format!("this is `{own}`")
            });
        let mut problem = Problem::new(format!(
            "the set `{name}` in {namespace} belongs to the installation `{owner}`, and {runner}; \
             nothing was changed"
        ))
        .hint(format!(
            "give each installation its own `applySet` or `namespace`; outside Porter, \
             `--installation {owner}` acts as the owner"
        ));
        if let Some(own) = &self.name {
            let handover = format!(
                "to hand the set over, set the annotation `{INSTALLATION}` of that Secret to \
                 `{own}`"
            );
            problem = problem.hint(handover);
        }
        bail!(problem)
    }
}

/// The namespace of the record that a step with no `namespace` means, if that is not the kubeconfig's.
pub async fn find_set(
    view: ClusterView<'_>,
    name: &str,
    objects: &[Object],
    who: &Installation,
    is_uninstall: bool,
) -> Result<Option<String>> {
    let Some((client, default)) = view.client.zip(view.default_namespace) else {
        return Ok(None);
    };
    let here = SetParent::new(name, default).read(client).await?;
    if here.is_stored() && who.acts_as(here.installation.as_deref(), view.mode)
        || !(is_uninstall || who.is_named)
    {
        return Ok(None);
    }
    let named = objects
        .iter()
        .map(|object| object.namespace())
        .filter(|name| !name.is_empty())
        .collect();
    let mut records = record::find_all(client, &named).await?;
    records.retain(|secret| {
        secret.name() == name && secret.namespace() != default && record::is_ours(secret)
    });
    let (mut own, mut doubtful) = (Vec::new(), Vec::new());
    for secret in &records {
        let record = SetRecord::of(secret);
        match who.owns(&record) {
            // With another default namespace, an install makes other objects.
            Some(true) if is_uninstall || record.is_anchored == Some(false) => own.push(secret),
            None if are_all_members(client, objects, secret).await? => own.push(secret),
            None if is_uninstall => doubtful.push(secret),
            Some(true) => event::warn(
                Problem::new(format!(
                    "this starts a set in {default}, beside {}",
                    describe_set(secret)
                ))
                .hint("to go on with that one, give its namespace as the step's `namespace`"),
            ),
            _ => {}
        }
    }
    match (&own[..], &doubtful[..]) {
        ([], []) => Ok(None),
        ([only], _) => {
            event::note(format_args!("using {}", describe_set(only)));
            Ok(Some(only.namespace().into()))
        }
        ([], candidates) | (candidates, _) => {
            let places: Vec<&str> = candidates.iter().map(|secret| secret.namespace()).collect();
            bail!(
                Problem::new(format!(
                    "there is no set `{name}` of this installation in {default}, but one in {} \
                     may be it; nothing was changed",
                    places.join(" or ")
                ))
                .hint(
                    "if so, make that the kubeconfig's namespace, or give it as the step's \
                     `namespace`"
                )
            )
        }
    }
}

/// Whether the very objects of the step, whatever the default namespace, are in the set of `record`.
async fn are_all_members(client: &Client, objects: &[Object], record: &Value) -> Result<bool> {
    let mut has_proof = false;
    for object in objects
        .iter()
        .filter(|object| !membership::is_shareable(object))
    {
        let Some(resource) = client
            .preferred_resource(object.group(), object.kind())
            .await?
        else {
            continue;
        };
        if resource.namespaced && object.namespace().is_empty() {
            return Ok(false);
        }
        let live = client
            .get(&resource, object.namespace(), object.name())
            .await?;
        if live.is_none_or(|live| live.label(PART_OF) != record.label(ID)) {
            return Ok(false);
        }
        has_proof = true;
    }
    Ok(has_proof)
}

/// Refuses objects that are another set's. With no `set`, only those of another installation are refused.
pub(super) async fn check_members(
    view: ClusterView<'_>,
    items: &[Item],
    states: &States,
    set: Option<&str>,
    who: &Installation,
) -> Result<()> {
    let mut foreign = Vec::new();
    for item in items {
        let Some(Some(live)) = states.get(&item.handle.id) else {
            continue;
        };
        // The guard keeps what several sets share.
        let is_shared = membership::sets_of(live).len() > 1
            || item.object.label(PART_OF).is_some() && membership::is_shareable(live);
        if !is_shared && !view.planned.deletes(&item.handle.id) {
            let others = sets_having(view, live)
                .into_iter()
                .filter(|id| Some(id.as_str()) != set);
            foreign.extend(others.map(|id| (item, id)));
        }
    }
    if foreign.is_empty() {
        return Ok(());
    }
    let mut homes: BTreeSet<&str> = foreign
        .iter()
        .map(|(item, _)| item.object.namespace())
        .collect();
    homes.extend(view.default_namespace);
    homes.remove("");
    let records = record::find_all(view.connected()?, &homes).await?;
    let mut failures = Failures::default();
    for (item, id) in foreign {
        let record = records.iter().find(|secret| secret.label(ID) == Some(&id));
        let installation = record.and_then(|secret| secret.annotation(INSTALLATION));
        if set.is_some() || !who.acts_as(installation, view.mode) {
            let owner = record.map_or_else(|| format!("the set `{id}`"), describe_set);
            let hint = format!("drop it from that set first, or remove its `{PART_OF}` label");
            failures.add(
                item,
                Problem::new(format!("it belongs to {owner}")).hint(hint),
            );
        }
    }
    failures.into_result("cannot be taken from another set, so nothing was changed")
}

/// Fails on an object that cannot be read.
pub(super) async fn read_members(client: &Client, items: &[Item]) -> Result<States> {
    let handles: Vec<_> = items.iter().map(|item| item.handle.clone()).collect();
    let states = read_all(client, &handles).await?;
    Ok(handles
        .into_iter()
        .map(|handle| handle.id)
        .zip(states)
        .collect())
}

/// For an apply with no `applySet`, which takes objects out of their set. A Namespace or CRD stays in its own.
pub async fn respect_sets(
    view: ClusterView<'_>,
    batch: &mut Batch,
    who: &Installation,
) -> Result<()> {
    let Some(client) = view.client else {
        return Ok(());
    };
    let states = read_states(client, batch.items.iter().map(|item| &item.handle)).await;
    let read_at = Instant::now();
    let mut leaving = 0;
    for item in &mut batch.items {
        let Some(Some(live)) = states.get(&item.handle.id) else {
            continue;
        };
        match live.label(PART_OF) {
            Some(set) if membership::is_shareable(live) => {
                item.object.value.set_label(PART_OF, set)
            }
            Some(_) if UpdatePolicy::CreateOnly.is_of(&item.object) => {}
            Some(_) if item.object.label(PART_OF).is_none() => leaving += 1,
            _ => {}
        }
    }
    check_members(view, &batch.items, &states, None, who).await?;
    if leaving > 0 {
        let message = format!(
            "this step has no `applySet`, so it takes {} out of a set",
            counted(leaving, "object")
        );
        event::warn(
            Problem::new(message).hint("if that is not meant, run it again with the `applySet`"),
        );
    }
    batch.checked.set(states, read_at);
    Ok(())
}

/// For an uninstall with no `applySet`.
pub async fn check_not_others(
    view: ClusterView<'_>,
    named: &Deletion,
    who: &Installation,
) -> Result<()> {
    if view.client.is_none() {
        return Ok(());
    }
    let mut present = named.read(view).await?;
    let read_at = Instant::now();
    let ids = || named.items.iter().map(|item| item.handle.id.clone());
    let mut states: States = ids().zip(present.states).collect();
    check_members(view, &named.items, &states, None, who).await?;
    present.states = ids().map(|id| states.remove(&id).flatten()).collect();
    named.checked.set(present, read_at);
    Ok(())
}

/// The sets that have `live`, once the earlier steps of a preview are done.
pub(super) fn sets_having(view: ClusterView<'_>, live: &Value) -> Vec<String> {
    let mut sets = membership::sets_of(live);
    sets.retain(|set| !view.planned.releases(&live.id(), set));
    sets
}

//! Whose a set is: finding an installation's own, and keeping out of others'.

use std::collections::BTreeSet;

use anyhow::{Result, bail};
use serde_json::Value;

use super::change::Failures;
use super::membership::{self, ID, PART_OF};
use super::set_record::{self, INSTALLATION, SetParent, SetRecord};
use super::{Batch, Engine};
use crate::client::Client;
use crate::client::read_all;
use crate::error::Problem;
use crate::event;
use crate::object::{Fields, Object};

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
}

impl Engine<'_> {
    /// A dry run that is given no name acts as the owner.
    fn acts_as(&self, who: &Installation, owner: Option<&str>) -> bool {
        owner.is_none() || owner == who.name.as_deref() || (self.options.dry_run && !who.is_named)
    }

    /// Refuses a record that another installation owns.
    pub(super) fn check_owner(
        &self,
        place: &SetParent,
        record: &SetRecord,
        who: &Installation,
    ) -> Result<()> {
        let Some(owner) = record.installation.as_deref() else {
            return Ok(());
        };
        if self.acts_as(who, Some(owner)) {
            return Ok(());
        }
        let (name, namespace) = (place.name(), place.namespace());
        let (runner, handover) = match &who.name {
            Some(own) => (
                format!("this is `{own}`"),
                format!(
                    "\nhint: to hand the set over, set the annotation `{INSTALLATION}` of that Secret to `{own}`"
                ),
            ),
            None => ("this run names none".into(), String::new()),
        };
        bail!(Problem::new(format!("the set `{name}` in {namespace} belongs to the installation `{owner}`, and {runner}; nothing was changed")).hint(format!("give each installation its own `applySet` or `namespace`; outside Porter, `--installation {owner}` \
             acts as the owner{handover}")))
    }

    /// The namespace of the record that a step with no `namespace` means, if that is not the kubeconfig's.
    pub async fn find_set(
        &self,
        name: &str,
        objects: &[Object],
        who: &Installation,
        is_uninstall: bool,
    ) -> Result<Option<String>> {
        let Some((client, default)) = self.client.zip(self.default_namespace) else {
            return Ok(None);
        };
        let here = SetParent::new(name, default).read(client).await?;
        if here.is_stored() && self.acts_as(who, here.installation.as_deref())
            || !(is_uninstall || who.is_named)
        {
            return Ok(None);
        }
        let named = objects
            .iter()
            .map(|object| object.namespace())
            .filter(|name| !name.is_empty())
            .collect();
        let mut records = set_record::find_all(client, &named).await?;
        records.retain(|secret| {
            secret.name() == name && secret.namespace() != default && set_record::is_ours(secret)
        });
        let (mut own, mut doubtful) = (Vec::new(), Vec::new());
        for secret in &records {
            let record = SetRecord::of(secret);
            match who.owns(&record) {
                // With another default namespace, an install makes other objects.
                Some(true) if is_uninstall || record.is_anchored == Some(false) => own.push(secret),
                None if self.are_all_members(client, objects, secret).await? => own.push(secret),
                None if is_uninstall => doubtful.push(secret),
                _ => {}
            }
        }
        match (&own[..], &doubtful[..]) {
            ([], []) => Ok(None),
            ([only], _) => {
                event::note(format_args!("using {}", set_record::describe(only)));
                Ok(Some(only.namespace().into()))
            }
            ([], candidates) | (candidates, _) => {
                let places: Vec<&str> =
                    candidates.iter().map(|secret| secret.namespace()).collect();
                bail!(Problem::new(format!("there is no set `{name}` of this installation in {default}, but one in {} may be it; nothing was \
                     changed", places.join(" or "))).hint("if so, make that the kubeconfig's namespace, or give it as the step's `namespace`"))
            }
        }
    }

    /// Whether the very objects of the step, whatever the default namespace, are in the set of `record`.
    async fn are_all_members(
        &self,
        client: &Client,
        objects: &[Object],
        record: &Value,
    ) -> Result<bool> {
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
    /// Gives the live objects, in the batch's order.
    pub(super) async fn check_members(
        &self,
        batch: &Batch,
        set: Option<&str>,
        who: &Installation,
    ) -> Result<Vec<Option<Value>>> {
        let client = self.connected()?;
        let states = read_all(client, &batch.handles()).await?;
        let mut foreign = Vec::new();
        for (item, live) in batch.items.iter().zip(&states) {
            let Some(live) = live
                .as_ref()
                .filter(|_| !self.planned.deletes(&item.handle.id))
            else {
                continue;
            };
            if set.is_none() || !membership::is_shareable(live) {
                let others = self
                    .sets_having(live)
                    .into_iter()
                    .filter(|id| Some(id.as_str()) != set);
                foreign.extend(others.map(|id| (item, id, membership::sets_of(live).len() > 1)));
            }
        }
        // The guard keeps what several sets share.
        foreign.retain(|(_, _, is_shared)| !is_shared);
        if foreign.is_empty() {
            return Ok(states);
        }
        let homes = foreign
            .iter()
            .map(|(item, ..)| item.handle.id.namespace.as_str())
            .chain(self.default_namespace);
        let records = set_record::find_all(
            client,
            &homes.filter(|it| !it.is_empty()).collect::<BTreeSet<_>>(),
        )
        .await?;
        let mut failures = Failures::default();
        for (item, id, _) in foreign {
            let record = records.iter().find(|secret| secret.label(ID) == Some(&id));
            if set.is_some()
                || !self.acts_as(
                    who,
                    record.and_then(|secret| secret.annotation(INSTALLATION)),
                )
            {
                let owner = record.map_or_else(|| format!("the set `{id}`"), set_record::describe);
                let hint = format!("drop it from that set first, or remove its `{PART_OF}` label");
                failures.add(
                    &item.object.origin,
                    &item.handle.id,
                    format!("it belongs to {owner}\nhint: {hint}"),
                );
            }
        }
        failures.into_result("cannot be taken from another set, so nothing was changed")?;
        Ok(states)
    }

    /// For an uninstall with no `applySet`. Writes nothing.
    pub async fn check_not_others(&self, batch: &Batch, who: &Installation) -> Result<()> {
        if self.client.is_none() {
            return Ok(());
        }
        self.check_members(batch, None, who).await.map(drop)
    }

    /// The sets that have `live`, once the earlier steps of a dry run are done.
    pub(super) fn sets_having(&self, live: &Value) -> Vec<String> {
        let mut sets = membership::sets_of(live);
        sets.retain(|set| !self.planned.releases(&live.id(), set));
        sets
    }
}

//! `applySet`: a Kubernetes ApplySet, whose record says where its members may be.
//!
//! The record is widened before anything is applied and narrowed after everything is pruned, so at any moment
//! it covers every member.

use std::collections::BTreeSet;

use anyhow::{Context, Result, bail, ensure};
use base64::Engine as _;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::change::Failures;
use super::delete::holds_data;
use super::states::read_states;
use super::{Batch, Engine, Handle, KUBECTL_MANAGER, compare};
use crate::cluster::{Request, Resource};
use crate::manifest::{Fields, FieldsMut, ObjectId, Selector};

const ID: &str = "applyset.kubernetes.io/id";
const PART_OF: &str = "applyset.kubernetes.io/part-of";
const TOOLING: &str = "applyset.kubernetes.io/tooling";
const KINDS: &str = "applyset.kubernetes.io/contains-group-kinds";
const NAMESPACES: &str = "applyset.kubernetes.io/additional-namespaces";
/// With the version of the record's format.
const TOOL: &str = "porter-kubernetes/v1";
const MANAGER: &str = "porter-kubernetes-applyset";
const PRUNABLE: &str = "kubernetes.porter.sh/prunable";

pub struct ApplySet {
    record: Handle,
    id: String,
}

/// The kinds (`Kind.group`) and namespaces that a set spans.
#[derive(Clone, Default, PartialEq)]
struct Span {
    kinds: BTreeSet<String>,
    namespaces: BTreeSet<String>,
}

impl ApplySet {
    pub fn new(name: &str, namespace: &str) -> Self {
        let digest = Sha256::digest(format!("{name}.{namespace}.Secret."));
        let id = format!("applyset-{}-v1", BASE64_URL_SAFE_NO_PAD.encode(digest));
        Self { record: Handle::new(Resource::secrets(), namespace, name), id }
    }

    pub fn id(&self) -> &str {
        &self.id
    }

    /// Makes the batch's objects members.
    pub fn label(&self, batch: &mut Batch) -> Result<()> {
        let mut failures = Failures::default();
        for item in &mut batch.items {
            if item.handle.id == self.record.id {
                failures.add(&item.object.origin, &item.handle.id, "the set's record has this name; rename the set");
            } else if item.object.label(PART_OF).is_some_and(|id| id != self.id) {
                failures.add(
                    &item.object.origin,
                    &item.handle.id,
                    format!("it is labelled for another set; remove `{PART_OF}`"),
                );
            }
            item.object.value.set_label(PART_OF, &self.id);
        }
        batch.superseded.iter_mut().for_each(|copy| copy.item.object.value.set_label(PART_OF, &self.id));
        failures.into_result("cannot join the set, so nothing was changed")
    }

    fn span_of(&self, batch: &Batch) -> Span {
        let kind = |id: &ObjectId| format!("{}.{}", id.kind, id.group).trim_end_matches('.').to_owned();
        let ids = || batch.items.iter().map(|item| &item.handle.id);
        let namespaces =
            ids().map(|id| id.namespace.clone()).filter(|name| !name.is_empty() && *name != self.record.id.namespace);
        Span { kinds: ids().map(kind).collect(), namespaces: namespaces.collect() }
    }
}

impl Engine<'_> {
    /// Refuses a record that is not this set's, and objects that belong to another set. Writes nothing.
    pub async fn check_set(&self, set: &ApplySet, batch: &Batch) -> Result<()> {
        let Some(cluster) = self.cluster else { return Ok(()) };
        self.read_span(set).await?;
        let mut states = read_states(cluster, batch.items.iter().map(|item| &item.handle)).await;
        let mut failures = Failures::default();
        for item in &batch.items {
            let live = match states.remove(&item.handle.id) {
                Some(live) => live,
                None => item.handle.read(cluster).await?,
            };
            if let Some(other) = live.as_ref().and_then(|live| live.label(PART_OF)).filter(|id| *id != set.id) {
                let hint = format!("drop it from that set first, or remove its `{PART_OF}` label");
                failures.add(
                    &item.object.origin,
                    &item.handle.id,
                    format!("it belongs to the set `{other}`\nhint: {hint}"),
                );
            }
        }
        failures.into_result("are not this set's, so nothing was changed")
    }

    /// Applies a labelled batch, then prunes the members that it no longer has.
    pub async fn apply_set(&self, set: &ApplySet, mut batch: Batch) -> Result<()> {
        if self.cluster.is_none() {
            return self.apply(&batch).await;
        }
        let (recorded, wanted) = (self.read_span(set).await?, set.span_of(&batch));
        let mut widened = recorded.clone().unwrap_or_default();
        widened.kinds.extend(wanted.kinds.iter().cloned());
        widened.namespaces.extend(wanted.namespaces.iter().cloned());

        // The record cannot be written before its namespace exists.
        let home = ObjectId::new("", "Namespace", "", &set.record.id.namespace);
        let first = batch.items.iter().filter(|item| recorded.is_none() && item.handle.id == home);
        let first = Batch { items: first.cloned().collect(), ..Batch::default() };
        self.apply(&first).await?;
        batch.applied.extend(first.items.into_iter().map(|item| item.handle.id));
        if recorded.as_ref() != Some(&widened) {
            self.write_span(set, &widened).await?;
        }
        self.apply(&batch).await?;
        let staying = batch.items.iter().map(|item| item.handle.id.clone()).chain([set.record.id.clone()]).collect();
        let dropped = self.without_kept(self.members_outside(set, &widened, &batch).await?, staying).await?;
        self.delete(&Batch::of_live(dropped)).await?;
        if wanted != widened {
            self.write_span(set, &wanted).await?;
        }
        Ok(())
    }

    /// Deletes the batch, every other member, and last the record.
    pub async fn delete_set(&self, set: &ApplySet, mut batch: Batch, selector: Option<&str>) -> Result<()> {
        let span = if self.cluster.is_some() { self.read_span(set).await? } else { None };
        let Some(span) = span else { return self.delete(&batch).await };
        let members = self.members_outside(set, &span, &batch).await?;
        if let Some((_, unlisted)) = members.iter().find(|(_, live)| self.rules.is_deleted_first(live)) {
            bail!(
                "the set holds {}, which needs the other members and is deleted only by name\nhint: list it in this step's `manifests`",
                unlisted.id().qualified()
            );
        }
        if let Some(selector) = selector.map(Selector::parse).transpose()?
            && let Some((_, spared)) = members.iter().find(|(_, live)| !selector.matches(live))
        {
            bail!(
                "the set holds {}, which `selector` does not match\nhint: remove `selector` to delete the whole set, or `applySet` to delete only what matches",
                spared.id().qualified()
            );
        }
        // Nothing can be kept in a Namespace that the step deletes by name.
        let named: BTreeSet<&str> =
            batch.objects().filter(|object| object.is("", "Namespace")).map(|object| object.name()).collect();
        let (mut others, elsewhere): (Vec<_>, _) =
            members.into_iter().partition(|(_, live)| named.contains(live.namespace()));
        others.extend(self.without_kept(elsewhere, Vec::new()).await?);
        batch.items.extend(Batch::of_live(others).items);
        self.delete(&batch).await?;
        match self.connected()?.send(&Request::delete(set.record.path(), None).dry_run(self.options.dry_run)).await {
            Err(error) if !error.is_not_found() => Err(error).context("cannot delete the set's record"),
            _ => Ok(()),
        }
    }

    async fn members_outside(&self, set: &ApplySet, span: &Span, batch: &Batch) -> Result<Vec<(Resource, Value)>> {
        let cluster = self.connected()?;
        let mut places = Vec::new();
        for name in &span.kinds {
            let (kind, group) = name.split_once('.').unwrap_or((name, ""));
            // A kind whose CRD is gone has no members left.
            match cluster.preferred_resource(group, kind).await? {
                Some(resource) if resource.namespaced => {
                    let namespaces = span.namespaces.iter().chain([&set.record.id.namespace]);
                    places.extend(namespaces.map(|namespace| (resource.clone(), namespace.clone())));
                }
                resource => places.extend(resource.map(|resource| (resource, String::new()))),
            }
        }
        let mut members = self.strays(batch, places, &format!("{PART_OF}={}", set.id)).await?;
        members.retain(|(_, live)| was_labelled_by_apply(live));
        Ok(members)
    }

    /// Those of `members` that may be deleted while the objects `staying` do. The others leave the set.
    async fn without_kept(
        &self,
        mut members: Vec<(Resource, Value)>,
        mut staying: Vec<ObjectId>,
    ) -> Result<Vec<(Resource, Value)>> {
        // What holds other objects comes last, when it is known which of those stay.
        members.sort_by_key(|(_, live)| (live.is("", "Namespace"), live.is_crd()));
        let (mut dropped, mut releases) = (Vec::new(), Vec::new());
        for (resource, live) in members {
            let holds = |id: &ObjectId| match live.kind() {
                "Namespace" => id.namespace == live.name(),
                _ => live.is_crd() && id.group == live.text("/spec/group") && id.kind == live.text("/spec/names/kind"),
            };
            let reason = match holds_data(&live) {
                true if live.annotation(PRUNABLE) != Some("true") => {
                    Some(format!("it may hold data; the annotation `{PRUNABLE}: \"true\"` lets such an object go"))
                }
                true => staying.iter().find(|id| holds(id)).map(|id| format!("{id} would go with it")),
                false => None,
            };
            if !self.is_kept(&live, reason) {
                dropped.push((resource, live));
                continue;
            }
            staying.push(live.id());
            let release = json!({"metadata": {"labels": {PART_OF: null}}});
            let request = Request::merge_patch(resource.path(live.namespace(), live.name()), release).manager(MANAGER);
            // A kept Namespace or CRD must have left the set before what it guards does, or a rerun would prune it.
            releases.push(request);
        }
        for request in releases.iter().rev().filter(|_| !self.options.dry_run) {
            self.connected()?.send(request).await?;
        }
        Ok(dropped)
    }

    async fn read_span(&self, set: &ApplySet) -> Result<Option<Span>> {
        let record = set.record.read(self.connected()?).await.context("cannot read the set's record")?;
        let Some(record) = record else { return Ok(None) };
        let name = set.record.id.qualified();
        ensure!(
            record.label(ID) == Some(&set.id),
            "{name} exists and is not the record of an ApplySet\nhint: give `applySet` another name"
        );
        if record.annotation(TOOLING) != Some(TOOL) {
            let tool = record.annotation(TOOLING).unwrap_or("another tool");
            bail!("{name} records a set that is managed by {tool}\nhint: give `applySet` another name");
        }
        let list = |key: &str| {
            record
                .annotation(key)
                .unwrap_or_default()
                .split(',')
                .filter(|word| !word.is_empty())
                .map(Into::into)
                .collect()
        };
        Ok(Some(Span { kinds: list(KINDS), namespaces: list(NAMESPACES) }))
    }

    async fn write_span(&self, set: &ApplySet, span: &Span) -> Result<()> {
        if self.options.dry_run {
            return Ok(());
        }
        let list = |words: &BTreeSet<String>| words.iter().map(String::as_str).collect::<Vec<_>>().join(",");
        let record = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {
            "name": set.record.id.name,
            "namespace": set.record.id.namespace,
            "labels": {ID: set.id},
            "annotations": {TOOLING: TOOL, KINDS: list(&span.kinds), NAMESPACES: list(&span.namespaces)},
        }});
        let request = Request::apply(&set.record.resource, record, MANAGER).forced(true);
        self.connected()?.send(&request).await.context("cannot write the set's record").map(drop)
    }
}

/// False for a copy that some controller made of a member, labels and all.
fn was_labelled_by_apply(live: &Value) -> bool {
    let label = format!("f:{PART_OF}");
    let mut owners = live
        .items("/metadata/managedFields")
        .iter()
        .filter(|entry| entry["fieldsV1"]["f:metadata"]["f:labels"].get(&label).is_some())
        .peekable();
    owners.peek().is_none() || owners.any(|entry| [compare::MANAGER, KUBECTL_MANAGER].contains(&entry.text("/manager")))
}

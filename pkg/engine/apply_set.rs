//! `applySet`: a Kubernetes ApplySet, whose record says where its members may be.
//!
//! The record is widened before anything is applied and narrowed after everything is pruned, so at any moment
//! it covers every member.

use anyhow::{Result, bail, ensure};
use serde_json::Value;

use super::change::Failures;
use super::delete::Spared;
use super::guard::{Intent, Interests};
use super::membership::{self, PART_OF};
use super::prune::{Found, Search, Unselected};
use super::set_record::{MANAGER, SetParent, SetRecord, Span};
use super::{Batch, Engine, Installation};
use crate::client::{ApiError, Request};
use crate::error::Problem;
use crate::object::{Fields, FieldsMut, ObjectId, Selector};

/// How often a write to the record may lose to another run's.
const RECORD_TRIES: usize = 10;

pub struct ApplySet {
    place: SetParent,
    installation: Installation,
    /// Whether the step or its objects take the record's namespace.
    is_anchored: bool,
    /// Namespaces and CRDs that another set had first, and that do not yet say that this one has them too.
    joining: Vec<String>,
}

impl ApplySet {
    pub fn new(name: &str, namespace: &str, installation: Installation, is_anchored: bool) -> Self {
        Self {
            place: SetParent::new(name, namespace),
            installation,
            is_anchored,
            joining: Vec::new(),
        }
    }

    pub fn id(&self) -> &str {
        &self.place.id
    }

    fn label(&self, batch: &mut Batch) -> Result<()> {
        let mut failures = Failures::default();
        for item in &mut batch.items {
            let (origin, id) = (&item.object.origin, &item.handle.id);
            if *id == self.place.handle.id {
                failures.add(origin, id, "the set's record has this name; rename the set");
            } else if item.object.label(PART_OF).is_some_and(|id| id != self.id()) {
                failures.add(
                    origin,
                    id,
                    format!("it is labelled for another set; remove `{PART_OF}`"),
                );
            }
            item.object.value.set_label(PART_OF, self.id());
        }
        batch
            .superseded
            .iter_mut()
            .for_each(|copy| copy.item.object.value.set_label(PART_OF, self.id()));
        failures.into_result("cannot join the set, so nothing was changed")
    }

    fn span_of<'a>(&self, ids: impl IntoIterator<Item = &'a ObjectId>) -> Span {
        Span::of(ids, self.place.namespace())
    }

    fn sign(&self, record: &mut SetRecord) {
        if record.installation.is_none() || self.installation.id.is_some() {
            record.installation.clone_from(&self.installation.name);
            record.installation_id.clone_from(&self.installation.id);
        }
        // A run with no name has nothing to add to a record that it need not write.
        if !record.is_stored() || record.is_anchored.is_some() || self.installation.name.is_some() {
            record.is_anchored = Some(self.is_anchored);
        }
    }

    fn overlap(&self) -> String {
        format!(
            "another run changed the set `{}` meanwhile\nhint: let it end, then run this again",
            self.place.name()
        )
    }
}

impl Engine<'_> {
    /// Labels the batch's objects as members. Refuses a record or objects that are another's. Writes nothing.
    pub async fn join_set(&self, set: &mut ApplySet, batch: &mut Batch) -> Result<()> {
        set.label(batch)?;
        if self.client.is_none() {
            return Ok(());
        }
        self.read_record(set).await?;
        let states = self
            .check_members(batch, Some(set.id()), &set.installation)
            .await?;
        for (item, live) in batch.items.iter_mut().zip(states) {
            let Some(live) = live.filter(membership::is_shareable) else {
                continue;
            };
            let sets = self.sets_having(&live);
            if let Some(first) = live
                .label(PART_OF)
                .filter(|id| *id != set.id() && sets.iter().any(|it| it == id))
            {
                item.object.value.set_label(PART_OF, first);
                if !sets.iter().any(|id| id == set.id()) {
                    set.joining.push(item.handle.path());
                }
            }
        }
        Ok(())
    }

    /// Applies a batch that has joined the set, then prunes the members that it no longer has.
    pub async fn apply_set(
        &self,
        set: &ApplySet,
        mut batch: Batch,
        unselected: &Unselected,
    ) -> Result<()> {
        if self.client.is_none() {
            return self.apply(&batch).await;
        }
        let recorded = self.read_record(set).await?;
        let mut wanted: Vec<ObjectId> = batch
            .items
            .iter()
            .map(|item| item.handle.id.clone())
            .collect();
        let span = set.span_of(&wanted);

        // The record cannot be written before its namespace exists.
        let home = ObjectId::new("", "Namespace", "", set.place.namespace());
        let first = batch
            .items
            .iter()
            .filter(|item| !recorded.is_stored() && item.handle.id == home);
        let first = Batch {
            items: first.cloned().collect(),
            ..Batch::default()
        };
        self.apply(&first).await?;
        batch
            .applied
            .extend(first.items.into_iter().map(|item| item.handle.id));
        let widen = |record: &mut SetRecord| {
            record.span = record.span.with(&span);
            set.sign(record);
        };
        let widened = self.update_record(set, recorded, widen).await?;
        for path in set.joining.iter().filter(|_| !self.options.dry_run) {
            let patch = serde_json::json!({"metadata": {"labels": {membership::sharing_label(set.id()): ""}}});
            self.connected()?
                .send(&Request::merge_patch(path, patch).manager(MANAGER))
                .await?;
        }

        let search = self.search_for_members(set, &widened).await?;
        wanted.push(set.place.handle.id.clone());
        wanted.extend(unselected.ids());
        let heirs = self
            .postpone_node_ports(&mut batch, &search, unselected)
            .await?;
        let applied = self.apply_before_pruning(&batch, &search).await;
        let mut current = widened.clone();
        if !self.options.dry_run {
            current = self.read_record(set).await?;
            let is_undisturbed = current.span.covers(&span) && widened.span.covers(&current.span);
            if !is_undisturbed || !current.is_stored() {
                self.update_record(set, current, widen).await?;
                return applied.and(Err(anyhow::anyhow!(set.overlap())));
            }
        }
        applied?;

        let (passed_over, prune_candidates): (Vec<Found>, Vec<Found>) = self
            .prune_candidates(&batch, &search)
            .await?
            .into_iter()
            .partition(|(_, live)| unselected.holds(live));
        let interests = Interests {
            set: Some(set.id()),
            wanted: &wanted,
        };
        let (cleared, spared) = self
            .clear(
                Batch::of_live(prune_candidates),
                |_| Intent::Prune,
                interests,
            )
            .await?;
        let (undecided, leaving): (Vec<Spared>, Vec<Spared>) =
            spared.into_iter().partition(|it| it.is_undecided);
        self.release(set, &leaving).await?;
        self.delete_cleared(&cleared).await?;
        self.hand_down_node_ports(heirs).await?;

        let staying: Vec<ObjectId> = passed_over
            .iter()
            .map(|(_, live)| live)
            .chain(undecided.iter().map(|it| &it.live))
            .map(Fields::id)
            .collect();
        let (searched, needed) = (current.span.clone(), span.with(&set.span_of(&staying)));
        // What another run has added since is for that run to narrow.
        let narrow = |record: &mut SetRecord| {
            if record.is_stored() && searched.covers(&record.span) {
                record.narrow(needed.clone());
            }
        };
        self.update_record(set, current, narrow).await.map(drop)
    }

    /// The members that applying `batch` would prune. Writes nothing.
    pub async fn dropped_members(&self, set: &ApplySet, batch: &Batch) -> Result<Vec<Found>> {
        self.prune_candidates(
            batch,
            &self
                .search_for_members(set, &self.read_record(set).await?)
                .await?,
        )
        .await
    }

    /// Deletes the batch, every other member, and last the record.
    pub async fn delete_set(
        &self,
        set: &ApplySet,
        mut batch: Batch,
        selector: Option<&str>,
    ) -> Result<()> {
        let Some(client) = self.client else {
            return self.delete(&batch).await;
        };
        let record = self.read_record(set).await?;
        let members = self
            .prune_candidates(&batch, &self.search_for_members(set, &record).await?)
            .await?;
        self.check_unnamed(&members, selector)?;
        let named = batch.items.len();
        batch.items.extend(Batch::of_live(members).items);
        let intent = |position: usize| {
            if position < named {
                Intent::Uninstall
            } else {
                Intent::Sweep
            }
        };
        let interests = Interests {
            set: Some(set.id()),
            wanted: &[],
        };
        let (cleared, spared) = self.clear(batch, intent, interests).await?;
        self.release(set, &spared).await?;
        self.delete_cleared(&cleared).await?;
        if !record.is_stored() {
            return Ok(());
        }
        ensure!(
            set.place
                .delete(client, &record, self.options.dry_run)
                .await?,
            set.overlap()
        );
        if self.options.dry_run {
            self.planned.note_deletion(set.place.handle.id.clone());
            return Ok(());
        }
        // A run that needed no wider record has left no trace in it.
        let late = match self
            .prune_candidates(
                &Batch::default(),
                &self.search_for_members(set, &record).await?,
            )
            .await
        {
            // The account's rights may have gone with the set.
            Err(error)
                if error
                    .downcast_ref()
                    .is_some_and(|it: &ApiError| matches!(it.code, 401 | 403)) =>
            {
                return Ok(());
            }
            late => late?,
        };
        if late.iter().any(|(_, live)| !live.is_terminating()) {
            self.update_record(set, SetRecord::default(), |anew| {
                *anew = record.clone().unstored()
            })
            .await?;
            bail!(set.overlap());
        }
        Ok(())
    }

    /// Refuses an uninstall that cannot have meant the members that it does not name.
    fn check_unnamed(&self, members: &[Found], selector: Option<&str>) -> Result<()> {
        if let Some((_, unlisted)) = members
            .iter()
            .find(|(_, live)| self.rules.is_deleted_first(live))
        {
            bail!(
                Problem::new(format!(
                    "the set holds {}, which needs the other members and is deleted only by name",
                    unlisted.id().qualified()
                ))
                .hint("list it in this step's `manifests`")
            );
        }
        if let Some(selector) = selector.map(Selector::parse).transpose()?
            && let Some((_, spared)) = members.iter().find(|(_, live)| !selector.matches(live))
        {
            bail!(Problem::new(format!("the set holds {}, which `selector` does not match", spared.id().qualified())).hint("remove `selector` to delete the whole set, or `applySet` to delete only what matches"));
        }
        Ok(())
    }

    async fn search_for_members(&self, set: &ApplySet, record: &SetRecord) -> Result<Search> {
        let (client, reach) = (self.connected()?, record.reach());
        let mut search = Search::new(is_member);
        for name in &reach.kinds {
            let (kind, group) = name.split_once('.').unwrap_or((name, ""));
            let is_former = !record.span.kinds.contains(name);
            let resource = if is_former {
                client.preferred_resource_if_answering(group, kind).await
            } else {
                client.preferred_resource(group, kind).await?
            };
            // A kind whose CRD is gone has no members left.
            let Some(resource) = resource else { continue };
            let selector = format!("{PART_OF}={}", set.id());
            if resource.namespaced {
                search.add(&resource, set.place.namespace(), &selector, is_former);
                for namespace in &reach.namespaces {
                    search.add(
                        &resource,
                        namespace,
                        &selector,
                        is_former || !record.span.namespaces.contains(namespace),
                    );
                }
            } else {
                search.add(&resource, "", &selector, is_former);
            }
            if membership::is_shareable(
                &serde_json::json!({"apiVersion": resource.api_version, "kind": kind}),
            ) {
                search.add(
                    &resource,
                    "",
                    &membership::sharing_label(set.id()),
                    is_former,
                );
            }
        }
        Ok(search)
    }

    /// What is kept leaves the set.
    async fn release(&self, set: &ApplySet, spared: &[Spared]) -> Result<()> {
        // What holds others leaves first, or a rerun would prune it once they are no longer members.
        let (holders, others): (Vec<&Spared>, Vec<&Spared>) = spared
            .iter()
            .partition(|it| membership::is_shareable(&it.live));
        for Spared { handle, live, .. } in holders.into_iter().chain(others) {
            if self.options.dry_run {
                self.planned.note_release(handle.id.clone(), set.id());
            } else if membership::sets_of(live).iter().any(|id| id == set.id()) {
                let request =
                    Request::merge_patch(handle.path(), membership::release(live, set.id()))
                        .manager(MANAGER);
                match self.connected()?.send(&request).await {
                    Err(error) if !error.is_not_found() => return Err(error.into()),
                    _ => {}
                }
            }
        }
        Ok(())
    }

    async fn read_record(&self, set: &ApplySet) -> Result<SetRecord> {
        let record = set.place.read(self.connected()?).await?;
        self.check_owner(&set.place, &record, &set.installation)?;
        Ok(record)
    }

    /// Stores what `edit` makes of the latest record, unless that changes nothing.
    async fn update_record(
        &self,
        set: &ApplySet,
        mut known: SetRecord,
        edit: impl Fn(&mut SetRecord),
    ) -> Result<SetRecord> {
        for _ in 0..RECORD_TRIES {
            let mut edited = known.clone();
            edit(&mut edited);
            if edited == known || self.options.dry_run {
                return Ok(edited);
            }
            match set.place.write(self.connected()?, &edited).await? {
                Some(stored) => return Ok(stored),
                None => known = self.read_record(set).await?,
            }
        }
        bail!(set.overlap())
    }
}

fn is_member(live: &Value) -> bool {
    membership::is_shareable(live) || membership::was_labelled_by_apply(live)
}

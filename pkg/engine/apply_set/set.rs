//! A step's set, and all that can be told about it without writing.

use std::collections::BTreeSet;
use std::time::Instant;

use anyhow::Result;
use serde_json::{Value, json};

use super::ownership::{self, Installation};
use super::record::{SetParent, SetRecord, Span};
use crate::client::{ObjectRef, States};
use crate::engine::batch::{Batch, Deletion};
use crate::engine::failures::Failures;
use crate::engine::item::Item;
use crate::engine::membership::{self, PART_OF};
use crate::engine::prune::Search;
use crate::engine::view::ClusterView;
use crate::error::Problem;
use crate::object::{Fields, FieldsMut, ObjectId};

pub struct ApplySet {
    pub(super) parent: SetParent,
    installation: Installation,
    /// Whether the step or its objects take the record's namespace.
    is_anchored: bool,
    /// Namespaces and CRDs that another set had first, and that do not yet say that this one has them too.
    pub(super) joining: Vec<String>,
}

impl ApplySet {
    pub fn new(name: &str, namespace: &str, installation: Installation, is_anchored: bool) -> Self {
        Self {
            parent: SetParent::new(name, namespace),
            installation,
            is_anchored,
            joining: Vec::new(),
        }
    }

    pub fn id(&self) -> &str {
        &self.parent.id
    }

    pub fn record(&self) -> &ObjectRef {
        &self.parent.handle
    }

    /// The kinds of its members, as `Kind.group`. Absent when it has no record.
    pub async fn recorded_kinds(&self, view: ClusterView<'_>) -> Result<Option<BTreeSet<String>>> {
        let record = self.read_record(view).await?;
        Ok(record.is_stored().then_some(record.span.kinds))
    }

    /// Labels the batch's objects as members. Refuses a record or objects that are another's.
    pub async fn admit(&mut self, view: ClusterView<'_>, batch: &mut Batch) -> Result<()> {
        for copy in &mut batch.superseded {
            copy.item.object.value.set_label(PART_OF, self.id());
        }
        let states = self.claim(view, &mut batch.items).await?;
        for item in &mut batch.items {
            let Some(Some(live)) = states.get(&item.handle.id) else {
                continue;
            };
            if !membership::is_shareable(live) {
                continue;
            }
            let sets = ownership::sets_having(view, live);
            let has = |set: &str| sets.iter().any(|id| id == set);
            if let Some(first) = live.label(PART_OF)
                && first != self.id()
                && has(first)
            {
                item.object.value.set_label(PART_OF, first);
                if !has(self.id()) {
                    self.joining.push(item.handle.path());
                }
            }
        }
        batch.checked.set(states, Instant::now());
        Ok(())
    }

    /// The same checks, for what an uninstall names.
    pub async fn check_deletion(&self, view: ClusterView<'_>, named: &mut Deletion) -> Result<()> {
        self.claim(view, &mut named.items).await.map(drop)
    }

    /// Gives the live objects, if there is a cluster.
    async fn claim(&self, view: ClusterView<'_>, items: &mut [Item]) -> Result<States> {
        let mut failures = Failures::default();
        for item in items.iter_mut() {
            if item.handle.id == self.parent.handle.id {
                failures.add(item, "the set's record has this name; rename the set");
            } else if item.object.label(PART_OF).is_some_and(|id| id != self.id()) {
                failures.add(
                    item,
                    format!("it is labelled for another set; remove `{PART_OF}`"),
                );
            }
            item.object.value.set_label(PART_OF, self.id());
        }
        failures.into_result("cannot join the set, so nothing was changed")?;
        let Some(client) = view.client else {
            return Ok(States::new());
        };
        self.read_record(view).await?;
        let states = ownership::read_members(client, items).await?;
        ownership::check_members(view, items, &states, Some(self.id()), &self.installation).await?;
        Ok(states)
    }

    pub(super) async fn read_record(&self, view: ClusterView<'_>) -> Result<SetRecord> {
        let record = self.parent.read(view.connected()?).await?;
        self.installation
            .check_owns(&self.parent, &record, view.mode)?;
        Ok(record)
    }

    /// For the members that the set has now.
    pub async fn search(&self, view: ClusterView<'_>) -> Result<Search> {
        self.search_within(view, &self.read_record(view).await?)
            .await
    }

    pub(super) async fn search_within(
        &self,
        view: ClusterView<'_>,
        record: &SetRecord,
    ) -> Result<Search> {
        let (client, reach) = (view.connected()?, record.reach());
        let selector = format!("{PART_OF}={}", self.id());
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
            if resource.namespaced {
                search.add(&resource, self.parent.namespace(), &selector, is_former);
                for namespace in &reach.namespaces {
                    let is_former = is_former || !record.span.namespaces.contains(namespace);
                    search.add(&resource, namespace, &selector, is_former);
                }
            } else {
                search.add(&resource, "", &selector, is_former);
            }
            if membership::is_shareable(&json!({"apiVersion": resource.api_version, "kind": kind}))
            {
                search.add(
                    &resource,
                    "",
                    &membership::sharing_label(self.id()),
                    is_former,
                );
            }
        }
        Ok(search)
    }

    pub(super) fn span_of<'a>(&self, ids: impl IntoIterator<Item = &'a ObjectId>) -> Span {
        Span::of(ids, self.parent.namespace())
    }

    pub(super) fn sign(&self, record: &mut SetRecord) {
        if record.installation.is_none() || self.installation.id.is_some() {
            record.installation.clone_from(&self.installation.name);
            record.installation_id.clone_from(&self.installation.id);
        }
        // A run with no name has nothing to add to a record that it need not write.
        if !record.is_stored() || record.is_anchored.is_some() || self.installation.name.is_some() {
            record.is_anchored = Some(self.is_anchored);
        }
    }

    pub(super) fn overlap(&self) -> Problem {
        Problem::new(format!(
            "another run changed the set `{}` meanwhile",
            self.parent.name()
        ))
        .hint("let it end, then run this again")
    }
}

fn is_member(live: &Value) -> bool {
    membership::is_shareable(live) || membership::was_labelled_by_apply(live)
}

//! From objects as written to a checked batch: every kind known, every namespace settled, each object once.

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;
use std::time::Duration;

use anyhow::Result;
use futures::future::try_join_all;
use serde_json::Value;

use super::change::Failures;
use super::{Engine, order};
use crate::client::{ApiError, ApiResource, Client, ObjectRef};
use crate::event;
use crate::object::builtin;
use crate::object::placeholders;
use crate::object::{Fields, FieldsMut, Object, ObjectId, group_of, mask};

/// Discovery lags a moment behind a CRD that the step before has just created.
const DISCOVERY_PAUSES: [Duration; 2] = [Duration::from_millis(300), Duration::from_millis(1200)];

/// How a kind is known.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Known {
    Served,
    /// From a CRD that is about to be applied, or is only planned.
    FromCrd,
    /// An APIService in the batch is to serve its group, or nobody could be asked.
    Guessed,
}

#[derive(Clone)]
pub struct Item {
    pub object: Object,
    pub handle: ObjectRef,
    pub known: Known,
    pub judged_by: Option<ObjectId>,
}

/// Checked objects, in the order written.
#[derive(Default)]
pub struct Batch {
    pub(super) items: Vec<Item>,
    pub(super) superseded: Vec<Superseded>,
    /// Items that had to go ahead of the rest, and are in.
    pub(super) applied: Vec<ObjectId>,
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
    pub fn handles(&self) -> Vec<ObjectRef> {
        self.items.iter().map(|item| item.handle.clone()).collect()
    }

    pub fn objects(&self) -> impl Iterator<Item = &Object> {
        self.items.iter().map(|item| &item.object)
    }

    pub fn in_apply_order(&self) -> Result<Vec<&Object>> {
        let order = order::for_apply(&self.items)?;
        Ok(order
            .stages
            .iter()
            .flatten()
            .map(|index| &self.items[*index].object)
            .collect())
    }

    pub fn in_delete_order(&self, engine: &Engine) -> Result<Vec<&Object>> {
        let stages = order::for_delete(&self.items, engine.rules)?;
        Ok(stages
            .iter()
            .flatten()
            .map(|index| &self.items[*index].object)
            .collect())
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Purpose {
    Apply,
    Delete,
}

impl Engine<'_> {
    /// Checks objects that are to be applied. `namespace` is as `kubectl -n`: objects that name another are refused.
    /// Their CRDs count as known for batches that are resolved later.
    pub async fn resolve(&self, objects: Vec<Object>, namespace: Option<&str>) -> Result<Batch> {
        let batch = self.resolve_for(Purpose::Apply, objects, namespace).await?;
        let order = order::for_apply(&batch.items)?;
        self.check_outside_dependencies(&batch, &order).await?;
        self.planned.expect(
            batch
                .objects()
                .filter(|object| object.is_crd())
                .flat_map(|crd| ApiResource::served_by(crd)),
        );
        Ok(batch)
    }

    /// Checks objects that are to be deleted. Those of a kind that no longer exists are left out.
    pub async fn resolve_for_delete(
        &self,
        objects: Vec<Object>,
        namespace: Option<&str>,
    ) -> Result<Batch> {
        let batch = self
            .resolve_for(Purpose::Delete, objects, namespace)
            .await?;
        order::for_delete(&batch.items, self.rules)?;
        Ok(batch)
    }

    async fn resolve_for(
        &self,
        purpose: Purpose,
        objects: Vec<Object>,
        namespace: Option<&str>,
    ) -> Result<Batch> {
        objects.iter().for_each(|object| mask::learn(object));
        let kinds = self.look_up_kinds(purpose, &objects).await?;
        let mut failures = Failures::default();
        let mut items: Vec<Item> = Vec::new();
        let mut positions: HashMap<ObjectId, usize> = HashMap::new();
        let (mut unserved, mut superseded) = (BTreeSet::new(), Vec::new());
        for mut object in objects {
            placeholders::drop_from(&mut object.value);
            let key = (object.api_version().to_owned(), object.kind().to_owned());
            let placed = match kinds.get(&key) {
                _ if object.name().is_empty() => Err(no_name(&object)),
                Some(Ok(kind)) => self
                    .place(&mut object.value, &kind.0, namespace)
                    .map(|()| kind.clone()),
                Some(Err(reason)) => Err(reason.clone()),
                None => {
                    if unserved.insert(key) {
                        let (origin, kind, version) =
                            (&object.origin, object.kind(), object.api_version());
                        event::warn(format_args!(
                            "{origin}: the cluster has no kind `{kind}` ({version}), so there is nothing of it to delete"
                        ));
                    }
                    continue;
                }
            };
            match placed {
                Err(reason) => failures.add(&object.origin, &object.id(), reason),
                Ok((resource, known)) => {
                    let judged_by = self.rules.judged_by(&object);
                    let item = Item {
                        handle: ObjectRef {
                            resource,
                            id: object.id(),
                        },
                        object,
                        known,
                        judged_by,
                    };
                    let position = *positions
                        .entry(item.handle.id.clone())
                        .or_insert(items.len());
                    if position == items.len() {
                        items.push(item);
                        continue;
                    }
                    // Applying one after the other leaves just the later one, but would write on every run.
                    let earlier = std::mem::replace(&mut items[position], item);
                    if purpose == Purpose::Apply
                        && earlier.object.value != items[position].object.value
                    {
                        let (id, first, last) = (
                            &earlier.handle.id,
                            &earlier.object.origin,
                            &items[position].object.origin,
                        );
                        event::warn(format_args!(
                            "{id} is given twice: {last} wins over {first}"
                        ));
                        superseded.push(Superseded {
                            item: earlier,
                            position,
                            stood_during: position + 1..items.len(),
                        });
                    }
                }
            }
        }
        failures.into_result("cannot be used, so nothing was changed")?;
        Ok(Batch {
            items,
            superseded,
            applied: Vec::new(),
        })
    }

    fn place(
        &self,
        object: &mut Value,
        resource: &ApiResource,
        given: Option<&str>,
    ) -> Result<(), String> {
        match (object.namespace(), given) {
            _ if !resource.namespaced => _ = object.remove_at(&["metadata", "namespace"]),
            ("", _) => given
                .or(self.default_namespace)
                .into_iter()
                .for_each(|name| object.set_metadata("namespace", name)),
            (own, Some(given)) if own != given => {
                return Err(format!(
                    "its namespace `{own}` does not match the step's, `{given}`\nhint: remove one of them, or make them agree"
                ));
            }
            _ => {}
        }
        Ok(())
    }

    /// By API version and kind. A kind that is left out has nothing to delete.
    async fn look_up_kinds(
        &self,
        purpose: Purpose,
        objects: &[Object],
    ) -> Result<HashMap<(String, String), Result<(ApiResource, Known), String>>> {
        let own_crds = objects
            .iter()
            .filter(|object| object.is_crd())
            .flat_map(|crd| ApiResource::served_by(crd));
        let defined: Vec<ApiResource> = own_crds.chain(self.planned.resources()).collect();
        let aggregated: BTreeSet<&str> = objects
            .iter()
            .filter(|object| object.is("apiregistration.k8s.io", "APIService"))
            .map(|service| service.text("/spec/group"))
            .collect();
        let wanted: BTreeSet<(&str, &str)> = objects
            .iter()
            .map(|object| (object.api_version(), object.kind()))
            .collect();
        let look_up = async |(api_version, kind): (&str, &str)| {
            let group = group_of(api_version);
            let from_crd = defined
                .iter()
                .find(|resource| resource.api_version == api_version && resource.kind == kind);
            let guess = || {
                ApiResource::guessed(api_version, kind, !builtin::is_cluster_scoped(group, kind))
            };
            let found = match (self.client, from_crd) {
                (Some(client), _) if purpose == Purpose::Delete => {
                    served_in_any_version(client, api_version, kind)
                        .await?
                        .map(|resource| Ok((resource, Known::Served)))
                }
                (_, Some(resource)) => Some(Ok((resource.clone(), Known::FromCrd))),
                (None, None) => {
                    if !builtin::is_kind(group, kind) && self.options.dry_run {
                        event::warn(format_args!(
                            "the kind `{kind}` ({api_version}) is not known; taking it to be namespaced"
                        ));
                    }
                    Some(Ok((guess(), Known::Guessed)))
                }
                (Some(client), None) if aggregated.contains(group) && !builtin::is_group(group) => {
                    let served = client.resource_if_answering(api_version, kind).await;
                    Some(Ok(served.map_or_else(
                        || (guess(), Known::Guessed),
                        |resource| (resource, Known::Served),
                    )))
                }
                (Some(client), None) => {
                    Some(match served_soon(client, api_version, kind).await? {
                        Some(resource) => Ok((resource, Known::Served)),
                        None => {
                            let reason = self
                                .explain_unknown(client, api_version, kind, &defined)
                                .await?;
                            if self.options.dry_run && !self.options.validate {
                                event::warn(reason.clone());
                                Ok((guess(), Known::Guessed))
                            } else {
                                Err(reason)
                            }
                        }
                    })
                }
            };
            anyhow::Ok(found.map(|found| ((api_version.to_owned(), kind.to_owned()), found)))
        };
        Ok(try_join_all(wanted.into_iter().map(look_up))
            .await?
            .into_iter()
            .flatten()
            .collect())
    }

    async fn explain_unknown(
        &self,
        client: &Client,
        api_version: &str,
        kind: &str,
        defined: &[ApiResource],
    ) -> Result<String> {
        let group = group_of(api_version);
        let other = defined
            .iter()
            .find(|resource| resource.group() == group && resource.kind == kind)
            .cloned();
        let hint = match other.or(client.preferred_resource(group, kind).await?) {
            Some(other) => format!("use `apiVersion: {}`", other.api_version),
            None => "check its spelling, or add its CRD to this step or an earlier one".into(),
        };
        let state = if self.options.dry_run {
            "neither served by the cluster nor planned"
        } else {
            "not served by the cluster"
        };
        Ok(format!(
            "the kind `{kind}` in version `{api_version}` is {state}\nhint: {hint}"
        ))
    }
}

fn no_name(object: &Value) -> String {
    if object.text("/metadata/generateName").is_empty() {
        "it has no `metadata.name`".into()
    } else {
        "`generateName` cannot be applied or deleted\nhint: give it a `metadata.name`".into()
    }
}

async fn served_soon(
    client: &Client,
    api_version: &str,
    kind: &str,
) -> Result<Option<ApiResource>, ApiError> {
    let mut pauses = DISCOVERY_PAUSES
        .into_iter()
        .filter(|_| !builtin::is_group(group_of(api_version)));
    loop {
        match (client.resource(api_version, kind).await?, pauses.next()) {
            (None, Some(pause)) => tokio::time::sleep(pause).await,
            (found, _) => return Ok(found),
        }
        client.forget_discovery();
    }
}

/// An object outlives the version that it was written in.
async fn served_in_any_version(
    client: &Client,
    api_version: &str,
    kind: &str,
) -> Result<Option<ApiResource>, ApiError> {
    let mut found = client.resource(api_version, kind).await?;
    let groups = match group_of(api_version) {
        "extensions" => &["extensions", "apps", "networking.k8s.io", "policy"][..],
        group => &[group],
    };
    for group in groups {
        if found.is_none() {
            found = client.preferred_resource(group, kind).await?;
        }
    }
    Ok(found)
}

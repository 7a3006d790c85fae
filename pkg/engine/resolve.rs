//! From objects as written to a checked batch: every kind known, every namespace settled, each object once.

use std::collections::{BTreeSet, HashMap};

use anyhow::Result;
use serde_json::Value;

use super::batch::{Batch, Deletion, Superseded};
use super::failures::Failures;
use super::item::Item;
use super::kinds::{self, Lookups};
use super::options::Options;
use super::restart;
use super::view::ClusterView;
use crate::client::{ApiResource, ObjectRef};
use crate::error::Problem;
use crate::event;
use crate::object::{Fields, FieldsMut, Object, ObjectId, annotations, generated, mask};

const UNUSABLE: &str = "cannot be used, so nothing was changed";

/// Checks objects that are to be applied. `namespace` is as `kubectl -n`: objects that name another are refused.
/// Their CRDs count as known for batches that are resolved later.
pub async fn resolve(
    view: ClusterView<'_>,
    objects: Vec<Object>,
    namespace: Option<&str>,
    options: Options,
) -> Result<Batch> {
    objects.iter().for_each(|object| mask::learn(object));
    let kinds = kinds::for_apply(view, &objects, options).await?;
    let (mut items, superseded) = deduplicate(place_all(view, objects, &kinds, namespace)?);
    for item in &mut items {
        generated::drop_blanks(&mut item.object.value);
    }
    if options.restart_on_change {
        restart::stamp(view, &mut items, options).await?;
    }
    for Superseded { item, position, .. } in &superseded {
        let (first, last) = (&item.object.origin, &items[*position].object.origin);
        event::warn(format_args!(
            "{} is given twice: {last} wins over {first}",
            item.handle.id
        ));
    }
    let batch = Batch {
        superseded,
        ..Batch::new(items)?
    };
    check_outside_dependencies(view, &batch).await?;
    let crds = batch.objects().filter(|object| object.is_crd());
    view.planned
        .expect(crds.flat_map(|crd| ApiResource::served_by(crd)));
    Ok(batch)
}

/// Checks objects that are to be deleted. Those of a kind that no longer exists are left out.
pub async fn resolve_for_delete(
    view: ClusterView<'_>,
    objects: Vec<Object>,
    namespace: Option<&str>,
) -> Result<Deletion> {
    objects.iter().for_each(|object| mask::learn(object));
    let kinds = kinds::for_delete(view, &objects).await?;
    let (items, _) = deduplicate(place_all(view, objects, &kinds, namespace)?);
    Deletion::new(items, view.rules)
}

fn place_all(
    view: ClusterView<'_>,
    objects: Vec<Object>,
    kinds: &Lookups,
    given: Option<&str>,
) -> Result<Vec<Item>> {
    let (mut items, mut failures, mut unserved) =
        (Vec::new(), Failures::default(), BTreeSet::new());
    for mut object in objects {
        let key = (object.api_version().to_owned(), object.kind().to_owned());
        let placed = match kinds.get(&key) {
            _ if object.name().is_empty() => Err(no_name(&object)),
            Some(Ok(kind)) => place(&mut object.value, &kind.0, given, view.default_namespace)
                .and_then(|()| annotations::check(&object))
                .map(|()| kind.clone()),
            Some(Err(problem)) => Err(problem.clone()),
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
            Ok((resource, known)) => items.push(Item {
                handle: ObjectRef {
                    resource,
                    id: object.id(),
                },
                judged_by: view.rules.judged_by(&object),
                object,
                known,
            }),
            Err(problem) => failures.add_at(&object.origin, &object.id(), problem),
        }
    }
    failures.into_result(UNUSABLE)?;
    Ok(items)
}

fn place(
    object: &mut Value,
    resource: &ApiResource,
    given: Option<&str>,
    default: Option<&str>,
) -> Result<(), Problem> {
    match (object.namespace(), given) {
        _ if !resource.namespaced => _ = object.remove_at(&["metadata", "namespace"]),
        ("", _) => {
            if let Some(name) = given.or(default) {
                object.set_metadata("namespace", name);
            }
        }
        (own, Some(given)) if own != given => {
            let message = format!("its namespace `{own}` does not match the step's, `{given}`");
            return Err(Problem::new(message).hint("remove one of them, or make them agree"));
        }
        _ => {}
    }
    Ok(())
}

fn no_name(object: &Value) -> Problem {
    if object.text("/metadata/generateName").is_empty() {
        return Problem::new("it has no `metadata.name`");
    }
    Problem::new("`generateName` cannot be applied or deleted").hint("give it a `metadata.name`")
}

/// Applying one copy after the other leaves just the later one, but would write on every run.
fn deduplicate(written: Vec<Item>) -> (Vec<Item>, Vec<Superseded>) {
    let (mut items, mut superseded) = (Vec::<Item>::new(), Vec::new());
    let mut positions: HashMap<ObjectId, usize> = HashMap::new();
    for item in written {
        let position = *positions
            .entry(item.handle.id.clone())
            .or_insert(items.len());
        if position == items.len() {
            items.push(item);
            continue;
        }
        let earlier = std::mem::replace(&mut items[position], item);
        if earlier.object.value != items[position].object.value {
            superseded.push(Superseded {
                item: earlier,
                position,
                stood_during: position + 1..items.len(),
            });
        }
    }
    (items, superseded)
}

/// A declared dependency that is neither in the batch nor in the cluster is a mistake, not something to wait for.
async fn check_outside_dependencies(view: ClusterView<'_>, batch: &Batch) -> Result<()> {
    let Some(client) = view.client else {
        return Ok(());
    };
    let mut failures = Failures::default();
    for (position, id) in &batch.order.outside {
        if view.planned.creates(id) {
            continue;
        }
        let exists = match kinds::locate(client, id).await? {
            Some(handle) => handle.read(client).await?.is_some(),
            None => false,
        };
        if !exists {
            let need = id.qualified();
            let reason =
                format!("it depends on {need}, which is neither in this step nor in the cluster");
            failures.add(&batch.items[*position], reason);
        }
    }
    failures.into_result(UNUSABLE)
}

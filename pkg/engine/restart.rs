//! `restartOnChange`: a pod template gets a checksum of the ConfigMaps and Secrets that its pods use.
//!
//! A checksum of secret values would let anyone who sees it test guesses. So an object that holds any has a random
//! revision, which changes in the same write as its values, and only that goes into the checksum.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::item::Item;
use super::options::Options;
use super::order::Rank;
use super::preview::Estimator;
use super::view::{ClusterView, Mode};
use crate::client::{ObjectRef, read_all};
use crate::object::annotations::UpdatePolicy;
use crate::object::references::Reference;
use crate::object::{Fields, FieldsMut, ObjectId, PodSpec, generated, mask, secret};

const CHECKSUM: &str = "kubernetes.porter.sh/checksum";
const REVISION: &str = "kubernetes.porter.sh/revision";

pub async fn stamp(view: ClusterView<'_>, items: &mut [Item], options: Options) -> Result<()> {
    let uses: Vec<_> = items.iter().map(|it| configuration(&it.object)).collect();
    let all: BTreeSet<&ObjectId> = uses.iter().flatten().collect();
    let mut used: Vec<&mut Item> = items.iter_mut().collect();
    used.retain(|item| all.contains(&item.handle.id));
    let handles: Vec<ObjectRef> = used.iter().map(|item| item.handle.clone()).collect();
    let states = match view.client {
        Some(client) => read_all(client, &handles).await?,
        None => vec![None; handles.len()],
    };
    states.iter().flatten().for_each(mask::learn);
    let mut versions = BTreeMap::new();
    for (item, live) in used.into_iter().zip(states) {
        let version = version(view, options, item, live.as_ref())?;
        versions.insert(item.handle.id.clone(), version);
    }
    for (item, ids) in items.iter_mut().zip(uses) {
        let version = |id: &ObjectId| Some(json!([id.kind, id.name, versions.get(id)?]));
        let own: Vec<Value> = ids.iter().filter_map(version).collect();
        if !own.is_empty()
            && let Some(pod) = PodSpec::of(&item.object)
        {
            let path = [pod.template_path(), &["metadata", "annotations"]].concat();
            let annotations = item.object.value.map_at(&path);
            annotations.insert(CHECKSUM.into(), digest(&own.into()).into());
        }
    }
    Ok(())
}

/// What the pods of a workload read, if a change to its template rolls them.
fn configuration(object: &Value) -> BTreeSet<ObjectId> {
    let Some(pod) = PodSpec::run_by(object) else {
        return BTreeSet::new();
    };
    let rolls = match object.kind() {
        _ if Rank::of(object) == Rank::Custom => {
            pod.template["metadata"].is_object() && pod.containers().next().is_some()
        }
        kind => ["Deployment", "StatefulSet", "DaemonSet"].contains(&kind),
    };
    if !rolls {
        return BTreeSet::new();
    }
    let mut spec = pod.spec.clone();
    // Only the kubelet reads these, at each pull.
    spec.remove_at(&["imagePullSecrets"]);
    let references = Reference::of_pods(object, PodSpec { spec: &spec, ..pod });
    let mut ids: BTreeSet<ObjectId> = references.iter().filter_map(Reference::id).collect();
    ids.retain(|id| id.group.is_empty() && ["ConfigMap", "Secret"].contains(&id.kind.as_str()));
    ids
}

/// What stands for the object's values once it is applied. Gives the item its revision, if it needs one.
fn version(
    view: ClusterView<'_>,
    options: Options,
    item: &mut Item,
    live: Option<&Value>,
) -> Result<Value> {
    let is_create_only = UpdatePolicy::CreateOnly.is_of(&item.object);
    let written = match live {
        Some(untouched) if is_create_only => values(untouched),
        _ => values(&item.object),
    };
    let revision = live.and_then(|live| live.annotation(REVISION));
    let mut shown = written.clone();
    mask::mask_known(&mut shown);
    if !item.object.is_secret() && shown == written && revision.is_none() {
        return Ok(written);
    }
    let estimator = Estimator {
        planned: view.planned,
        options,
    };
    let revision = match (live, revision) {
        (Some(_), _) if is_create_only => return Ok(revision.into()),
        (Some(live), Some(revision)) if !changes(&estimator, item, live) => revision.to_owned(),
        // A plan and its run agree on this, as do two runs that race.
        (Some(live), _) => digest(&json!([live.uid(), live.resource_version()])),
        (None, _) if view.mode == Mode::Execute => {
            let number = getrandom::u64().context("the system gave no random numbers")?;
            digest(&number.into())
        }
        (None, _) => "new".into(),
    };
    item.object.value.set_annotation(REVISION, &revision);
    Ok(revision.into())
}

/// A generated value that somebody has set by hand counts too.
fn changes(estimator: &Estimator<'_>, item: &Item, live: &Value) -> bool {
    let keys = generated::keys(&item.object);
    values(&estimator.merged(item, Some(live))) != values(live)
        || !keys.iter().all(|key| generated::is_held(live, key))
}

fn values(object: &Value) -> Value {
    let mut values = BTreeMap::new();
    for field in ["data", "binaryData", "stringData"] {
        for (key, value) in object[field].as_object().into_iter().flatten() {
            match secret::value(object, key) {
                Some(bytes) if object.is_secret() => {
                    _ = values.insert(key, hex::encode(bytes).into())
                }
                _ if value.is_null() => {}
                _ => _ = values.insert(key, value.clone()),
            }
        }
    }
    json!(values)
}

fn digest(value: &Value) -> String {
    hex::encode(&Sha256::digest(value.to_string())[..16])
}

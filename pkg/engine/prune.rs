//! `prune` with a selector: at most what `kubectl apply --prune` would delete.

use std::collections::{BTreeSet, HashSet};

use anyhow::{Context, Result};
use futures::future::try_join_all;
use serde_json::Value;

use super::{Batch, Engine};
use crate::cluster::Resource;
use crate::console;
use crate::manifest::mask::LAST_APPLIED;
use crate::manifest::{Fields, ObjectId};

/// The kinds that kubectl prunes, by group.
const PRUNED: [(&str, &[&str]); 5] = [
    ("", &["ConfigMap", "Endpoints", "Namespace", "PersistentVolume", "PersistentVolumeClaim", "Pod"]),
    ("", &["ReplicationController", "Secret", "Service"]),
    ("apps", &["DaemonSet", "Deployment", "ReplicaSet", "StatefulSet"]),
    ("batch", &["CronJob", "Job"]),
    ("networking.k8s.io", &["Ingress"]),
];

impl Engine<'_> {
    /// Deletes what matches `selector`, was once applied, and is not in `batch`. A step that names its namespace
    /// prunes nothing outside it.
    pub async fn prune(&self, batch: &Batch, selector: &str, is_confined: bool) -> Result<()> {
        let Some(cluster) = self.cluster else { return Ok(()) };
        let namespaces: BTreeSet<&str> =
            batch.objects().map(|object| object.namespace()).filter(|name| !name.is_empty()).collect();
        let kinds = PRUNED.iter().flat_map(|(group, kinds)| kinds.iter().map(move |kind| (*group, *kind)));
        let mut places = Vec::new();
        for resource in try_join_all(kinds.map(|(group, kind)| cluster.preferred_resource(group, kind)))
            .await?
            .into_iter()
            .flatten()
        {
            if resource.namespaced {
                places.extend(namespaces.iter().map(|namespace| (resource.clone(), (*namespace).to_owned())));
            } else if !is_confined {
                places.push((resource, String::new()));
            }
        }
        let mut strays = self.strays(batch, places, selector).await?;
        strays.retain(|(_, live)| {
            let holds_this_step = live.is("", "Namespace") && namespaces.contains(live.name());
            live.annotation(LAST_APPLIED).is_some() && !holds_this_step && !self.is_kept(live, None)
        });
        self.delete(&Batch::of_live(strays)).await
    }

    /// The objects of some kinds and namespaces that match `selector` but are not in `batch`. What a controller
    /// made is left out: it only inherited the labels.
    pub(super) async fn strays(
        &self,
        batch: &Batch,
        places: Vec<(Resource, String)>,
        selector: &str,
    ) -> Result<Vec<(Resource, Value)>> {
        let cluster = self.connected()?;
        let wanted: HashSet<&ObjectId> = batch.items.iter().map(|item| &item.handle.id).collect();
        let is_stray = |live: &Value| {
            !wanted.contains(&live.id())
                && !live.items("/metadata/ownerReferences").iter().any(|owner| owner["controller"] == true)
        };
        let list = async |(resource, namespace): (Resource, String)| {
            let found =
                cluster.list(&resource, &namespace, selector).await.context("cannot look for objects to prune")?;
            anyhow::Ok(found.into_iter().filter(is_stray).map(|live| (resource.clone(), live)).collect::<Vec<_>>())
        };
        Ok(try_join_all(places.into_iter().map(list)).await?.into_iter().flatten().collect())
    }

    /// Says so when the rules, or else `reason`, keep an object from being pruned.
    pub(super) fn is_kept(&self, live: &Value, reason: Option<String>) -> bool {
        let reason = self.rules.protection(live).or(reason);
        reason
            .inspect(|reason| console::warn(format_args!("{} is kept, since {reason}", live.id().qualified())))
            .is_some()
    }
}

//! Creating and upgrading a step's clusters.

use std::collections::BTreeSet;

use anyhow::Result;
use futures::future::try_join_all;
use serde_json::json;

use super::inventory::ClusterInventory;
use super::{Desired, for_clusters, immutable};
use crate::client::{ApiResource, Client};
use crate::engine::{Batch, Engine};
use crate::object::{Fields, Object, ObjectId, Origin};

/// One batch for all of them, since they may share classes and add-ons.
#[derive(Default)]
pub struct Rollout {
    batch: Batch,
    clusters: Vec<Desired>,
}

impl Rollout {
    /// Checks, and writes nothing.
    pub async fn prepare(engine: Engine<'_>, clusters: Vec<Desired>) -> Result<Self> {
        let engine = for_clusters(engine);
        let batch = engine
            .resolve(
                clusters
                    .iter()
                    .flat_map(|cluster| cluster.objects.clone())
                    .collect(),
                None,
            )
            .await?;
        immutable::check(engine, &batch).await?;
        Ok(Self { batch, clusters })
    }

    pub fn batch(&self) -> &Batch {
        &self.batch
    }

    pub async fn execute(&self, engine: Engine<'_>) -> Result<()> {
        if self.clusters.is_empty() {
            return Ok(());
        }
        let engine = for_clusters(engine);
        self.create_namespaces(engine).await?;
        let Some(management) = engine.client.filter(|_| !engine.options.dry_run) else {
            return engine.apply(&self.batch).await;
        };
        let inventories = try_join_all(
            self.clusters
                .iter()
                .map(|cluster| self.announce(management, cluster)),
        )
        .await?;
        let applied = engine.apply(&self.batch).await;
        let settle = async |(cluster, before): (&Desired, ClusterInventory)| {
            let mut after = before
                .clone()
                .owned_by(super::read(management, &cluster.id).await?.as_ref());
            if applied.is_ok() {
                after.variables = cluster.variables.clone();
            }
            if after == before {
                Ok(())
            } else {
                after.write(management, &cluster.id).await
            }
        };
        let settled = try_join_all(self.clusters.iter().zip(inventories).map(settle)).await;
        applied.and(settled.map(drop))
    }

    /// Lists objects before they exist, so that an uninstall finds whatever an interrupted run made. An existing
    /// cluster's new variables are stored only once the server has taken them.
    async fn announce(&self, management: &Client, cluster: &Desired) -> Result<ClusterInventory> {
        let mut inventory = cluster.stored.clone().unwrap_or_default();
        let is_own = |id: &ObjectId| {
            let is_it =
                |object: &Object| object.is(&id.group, &id.kind) && object.name() == id.name;
            cluster
                .objects
                .iter()
                .any(|object| is_it(object) && ["", object.namespace()].contains(&&*id.namespace))
        };
        inventory.objects.extend(
            self.batch
                .objects()
                .map(|object| object.id())
                .filter(is_own),
        );
        if !cluster.exists {
            inventory = inventory.owned_by(None);
            inventory.variables = cluster.variables.clone();
        }
        if Some(&inventory) != cluster.stored.as_ref() {
            inventory.write(management, &cluster.id).await?;
        }
        Ok(inventory)
    }

    /// Not before now, since the step's manifests may have made them.
    async fn create_namespaces(&self, engine: Engine<'_>) -> Result<()> {
        let Some(management) = engine.client else {
            return Ok(());
        };
        let new = self.clusters.iter().filter(|cluster| !cluster.exists);
        let mut missing = Vec::new();
        for name in new
            .map(|cluster| cluster.id.namespace.as_str())
            .collect::<BTreeSet<_>>()
        {
            // An account that may not read Namespaces may not make one either.
            let is_missing = matches!(
                management.get(&ApiResource::namespaces(), "", name).await,
                Ok(None)
            );
            if is_missing
                && !engine
                    .planned
                    .creates(&ObjectId::new("", "Namespace", "", name))
            {
                let namespace =
                    json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}});
                missing.push(Object::new(namespace, Origin::generated("`clusters`")));
            }
        }
        engine.apply(&engine.resolve(missing, None).await?).await
    }
}

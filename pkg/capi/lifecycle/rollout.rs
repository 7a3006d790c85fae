//! Creating and upgrading a step's clusters.

use std::collections::BTreeSet;
use std::rc::Rc;

use anyhow::Result;
use futures::future::try_join_all;
use serde_json::json;

use super::desired::Desired;
use super::inventory::ClusterInventory;
use super::{for_clusters, immutable};
use crate::client::{ApiResource, Client, ObjectRef};
use crate::engine::{Batch, Mode, Operation, Store};
use crate::object::{Fields, Object, ObjectId, Origin};
use crate::transform::Resolver;

/// One batch for all of them, since they may share classes and add-ons.
pub struct Rollout<'a> {
    resolver: Resolver<'a>,
    batch: Batch,
    clusters: Vec<Announced>,
}

struct Announced {
    desired: Desired,
    /// Lists objects before they exist, so that an uninstall finds whatever an interrupted run made. An existing
    /// cluster's new variables are stored only once the server has taken them.
    inventory: ClusterInventory,
}

impl<'a> Rollout<'a> {
    pub async fn prepare(mut resolver: Resolver<'a>, clusters: Vec<Desired>) -> Result<Self> {
        resolver.options = for_clusters(resolver.options);
        let batch = resolver
            .batch(
                clusters
                    .iter()
                    .flat_map(|cluster| cluster.objects.clone())
                    .collect(),
            )
            .await?;
        if resolver.view.mode != Mode::Inspect {
            immutable::check(resolver.view, resolver.options, &batch).await?;
        }
        let clusters = clusters
            .into_iter()
            .map(|desired| Announced::new(desired, &batch))
            .collect();
        Ok(Self {
            resolver,
            batch,
            clusters,
        })
    }

    pub fn handles(&self) -> Vec<ObjectRef> {
        self.batch.handles()
    }

    pub fn operations(self) -> Vec<Operation<'a>> {
        let Self {
            resolver,
            batch,
            clusters,
        } = self;
        let apply = Operation::apply(batch, resolver.options);
        let Some(management) = resolver.view.client else {
            return vec![apply];
        };
        let clusters: Rc<[Announced]> = clusters.into();
        let settle =
            |has_worked| Operation::store(settle(management, clusters.clone(), has_worked));
        vec![
            Operation::later(create_namespaces(resolver, management, clusters.clone())),
            Operation::store(announce(clusters.clone())),
            Operation::Try {
                operations: vec![apply],
                on_failure: vec![settle(false)],
            },
            settle(true),
        ]
    }
}

impl Announced {
    fn new(desired: Desired, batch: &Batch) -> Self {
        let mut inventory = desired.stored.clone().unwrap_or_default();
        let is_own = |id: &ObjectId| {
            desired.objects.iter().any(|object| {
                let is_there = id.namespace.is_empty() || id.namespace == object.namespace();
                object.is(&id.group, &id.kind) && object.name() == id.name && is_there
            })
        };
        inventory
            .objects
            .extend(batch.objects().map(|object| object.id()).filter(is_own));
        if !desired.exists {
            inventory = inventory.owned_by(None);
            inventory.variables = desired.variables.clone();
            inventory.entry = Some(desired.entry.clone());
        }
        Self { desired, inventory }
    }
}

/// Not before their turn, since the step's manifests may make them.
async fn create_namespaces<'a>(
    resolver: Resolver<'a>,
    management: &Client,
    clusters: Rc<[Announced]>,
) -> Result<Vec<Operation<'a>>> {
    let new = clusters.iter().filter(|cluster| !cluster.desired.exists);
    let names: BTreeSet<&str> = new
        .map(|cluster| cluster.desired.id.namespace.as_str())
        .collect();
    let mut missing = Vec::new();
    for name in names {
        // An account that may not read Namespaces may not make one either.
        let is_missing = matches!(
            management.get(&ApiResource::namespaces(), "", name).await,
            Ok(None)
        );
        if is_missing
            && !resolver
                .view
                .planned
                .creates(&ObjectId::new("", "Namespace", "", name))
        {
            let namespace =
                json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}});
            missing.push(Object::new(namespace, Origin::generated("`clusters`")));
        }
    }
    Ok(vec![Operation::apply(
        resolver.batch(missing).await?,
        resolver.options,
    )])
}

async fn announce(clusters: Rc<[Announced]>) -> Result<Vec<Store>> {
    let mut stores = Vec::new();
    for Announced { desired, inventory } in clusters.iter() {
        if Some(inventory) != desired.stored.as_ref() {
            stores.push(inventory.store(&desired.id, desired.stored.as_ref())?);
        }
    }
    Ok(stores)
}

/// Ties each inventory to its Cluster, if there is one by now.
async fn settle(
    management: &Client,
    clusters: Rc<[Announced]>,
    has_worked: bool,
) -> Result<Vec<Store>> {
    let reads = clusters
        .iter()
        .map(|cluster| super::read(management, &cluster.desired.id));
    let mut stores = Vec::new();
    for (Announced { desired, inventory }, live) in clusters.iter().zip(try_join_all(reads).await?)
    {
        let mut settled = inventory.clone().owned_by(live.as_ref());
        if has_worked {
            settled.variables = desired.variables.clone();
            // That the record is missing is no reason to write.
            if settled.entry.is_some() || settled != *inventory {
                settled.entry = Some(desired.entry.clone());
            }
        }
        if settled != *inventory {
            stores.push(settled.store(&desired.id, Some(inventory))?);
        }
    }
    Ok(stores)
}

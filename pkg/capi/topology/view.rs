//! The management cluster as it would be: a dry run's objects laid over what is live.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};
use std::hash::Hash;
use std::rc::Rc;

use anyhow::{Context, Result};
use serde_json::Value;
use tokio::sync::OnceCell;

use super::fields::Dotted;
use super::labels::OWNED;
use crate::capi::api::RUNTIME_GROUP;
use crate::capi::api::{CLUSTER_NAME_LABEL, GROUP};
use crate::capi::contract::Contract;
use crate::client::{ApiResource, Client};
use crate::error::Problem;
use crate::object::{Crd, Fields, ObjectId, group_of};

/// An object of the dry run, as it would be.
#[derive(Clone, Debug)]
pub struct PlannedObject {
    pub object: Rc<Value>,
    pub fate: Fate,
}

impl PlannedObject {
    pub fn new(mut object: Value, fate: Fate) -> Self {
        // With no cluster to ask, every unknown kind was taken to be namespaced.
        if is_extension_config(&object) {
            object.take_at("metadata.namespace");
        }
        Self {
            object: Rc::new(object),
            fate,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fate {
    Unchanged,
    Changed,
    Deleted,
}

pub fn is_extension_config(object: &Value) -> bool {
    object.is(RUNTIME_GROUP, "ExtensionConfig")
}

/// Why a Cluster cannot be planned although nothing may be wrong with it: a later step may bring what is missing.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct NotYet(pub String);

/// Results that are worked out once, however many Clusters ask at the same time.
pub struct Memo<K, V>(RefCell<HashMap<K, Rc<Shared<V>>>>);

type Shared<V> = OnceCell<Result<V, Problem>>;

impl<K, V> Default for Memo<K, V> {
    fn default() -> Self {
        Self(RefCell::default())
    }
}

impl<K: Eq + Hash, V: Clone> Memo<K, V> {
    pub fn get(
        &self,
        key: K,
        work: impl Future<Output = Result<V>>,
    ) -> impl Future<Output = Result<V>> {
        let cell = Rc::clone(self.0.borrow_mut().entry(key).or_default());
        // Each layer below would hold a copy of it, and memos nest: enough to overflow the stack.
        let work = Box::pin(work);
        async move {
            let result = cell
                .get_or_init(|| async { work.await.map_err(|error| Problem::of(&error)) })
                .await;
            Ok(result.clone()?)
        }
    }
}

type ByCluster = HashMap<String, Vec<Value>>;

pub struct View<'a> {
    pub live: Option<&'a Client>,
    planned: BTreeMap<ObjectId, &'a PlannedObject>,
    crds: Vec<&'a Value>,
    shared: Memo<(String, ObjectId), Option<Rc<Value>>>,
    owned: Memo<(String, String), Rc<ByCluster>>,
}

impl<'a> View<'a> {
    /// Of two objects with one identity, the later counts.
    pub fn new(planned: impl Iterator<Item = &'a PlannedObject>, live: Option<&'a Client>) -> Self {
        let planned: BTreeMap<_, _> = planned
            .map(|planned| (planned.object.id(), planned))
            .collect();
        let changed = planned
            .values()
            .filter(|planned| planned.fate == Fate::Changed)
            .map(|planned| &*planned.object);
        let crds = changed.filter(|object| object.is_crd()).collect();
        Self {
            live,
            planned,
            crds,
            shared: Memo::default(),
            owned: Memo::default(),
        }
    }

    pub fn planned(&self, id: &ObjectId) -> Option<&'a PlannedObject> {
        self.planned.get(id).copied()
    }

    /// An object that many Clusters may share. An empty `api_version` is any.
    pub async fn get(&self, api_version: &str, id: &ObjectId) -> Result<Option<Rc<Value>>> {
        match self.planned(id) {
            Some(PlannedObject { fate: Fate::Deleted, .. }) => Ok(None),
            Some(PlannedObject { object, .. }) if api_version.is_empty() || object.api_version() == api_version => {
                Ok(Some(Rc::clone(object)))
            }
            Some(PlannedObject { object, fate: Fate::Changed }) => Err(NotYet(format!(
                "its class wants {id} as `{api_version}`, and only the API server can convert it from `{}`",
                object.api_version()
            ))
            .into()),
            _ => {
                let read = async { Ok(self.get_live(api_version, id).await?.map(Rc::new)) };
                self.shared.get((api_version.into(), id.clone()), read).await
            }
        }
    }

    pub async fn get_live(&self, api_version: &str, id: &ObjectId) -> Result<Option<Value>> {
        let Some((live, resource)) = self.served(api_version, &id.group, &id.kind).await? else {
            return Ok(None);
        };
        live.get(&resource, &id.namespace, &id.name)
            .await
            .with_context(|| format!("cannot read {}", id.qualified()))
    }

    pub async fn served(
        &self,
        api_version: &str,
        group: &str,
        kind: &str,
    ) -> Result<Option<(&'a Client, ApiResource)>> {
        let Some(live) = self.live else {
            return Ok(None);
        };
        let resource = match api_version {
            "" => live.preferred_resource(group, kind).await?,
            _ => live.resource(api_version, kind).await?,
        };
        Ok(resource.map(|resource| (live, resource)))
    }

    /// The objects of a kind in `namespace`, or in all of them when that is empty.
    pub async fn list(&self, group: &str, kind: &str, namespace: &str) -> Result<Vec<Value>> {
        let mut objects = match self.served("", group, kind).await? {
            Some((live, resource)) => live.list(&resource, namespace, "").await?,
            None => Vec::new(),
        };
        objects.retain(|object| self.planned(&object.id()).is_none());
        let planned = self
            .planned
            .values()
            .filter(|planned| planned.fate != Fate::Deleted)
            .map(|planned| &*planned.object);
        let wanted = |object: &&Value| {
            object.is(group, kind) && (namespace.is_empty() || object.namespace() == namespace)
        };
        objects.extend(planned.filter(wanted).cloned());
        Ok(objects)
    }

    /// The live objects of one of Cluster API's kinds that the controller has made for `cluster`.
    /// One list serves a whole namespace, since the server reads all of it even to select by label.
    pub async fn owned(&self, core: Contract, kind: &str, cluster: &Value) -> Result<Vec<Value>> {
        let list = async {
            let mut by_cluster = ByCluster::new();
            if let Some((live, resource)) = self.served(&core.api_version(), GROUP, kind).await? {
                for object in live.list(&resource, cluster.namespace(), OWNED).await? {
                    by_cluster
                        .entry(object.label(CLUSTER_NAME_LABEL).unwrap_or_default().into())
                        .or_default()
                        .push(object);
                }
            }
            Ok(Rc::new(by_cluster))
        };
        let by_cluster = self
            .owned
            .get((kind.into(), cluster.namespace().into()), list)
            .await?;
        Ok(by_cluster.get(cluster.name()).cloned().unwrap_or_default())
    }

    /// A CRD that the dry run creates or changes.
    pub fn planned_crd(&self, group: &str, kind: &str) -> Option<&'a Value> {
        self.crds
            .iter()
            .copied()
            .find(|crd| Crd::new(crd).group_kind() == (group, kind))
    }

    /// The version that the controller works in: the newest that the management cluster has, or will have.
    pub async fn core_version(&self, cluster: &Value) -> Result<Contract> {
        let newest = Contract::V1beta2.api_version();
        let has_newest = match (
            self.served("", GROUP, "Cluster").await?,
            self.planned_crd(GROUP, "Cluster"),
        ) {
            (Some(_), _) => self.served(&newest, GROUP, "Cluster").await?.is_some(),
            (None, Some(crd)) => ApiResource::served_by(crd)
                .iter()
                .any(|served| served.api_version == newest),
            (None, None) => cluster.api_version() == newest,
        };
        Ok(if has_newest {
            Contract::V1beta2
        } else {
            Contract::V1beta1
        })
    }

    /// The contract that a provider's kind follows, where its CRD can be read and says so.
    pub async fn contract(&self, api_version: &str, kind: &str) -> Option<Contract> {
        let group = group_of(api_version);
        if let Some(crd) = self.planned_crd(group, kind) {
            return Contract::declared_by(crd, api_version);
        }
        let (_, resource) = self.served(api_version, group, kind).await.ok()??;
        let crds = ApiResource::crds();
        let id = ObjectId::new(
            crds.group(),
            &crds.kind,
            "",
            &format!("{}.{group}", resource.plural),
        );
        Contract::declared_by(&*self.get(&crds.api_version, &id).await.ok()??, api_version)
    }
}

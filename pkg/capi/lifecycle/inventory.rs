//! What is stored beside a Cluster: its variables, and which objects came with it.
//!
//! It is a Secret that the Cluster owns, so any move, clusterctl's too, takes it along.

use std::collections::BTreeSet;

use anyhow::{Context, Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{CLUSTER_NAME_LABEL, MANAGER};
use crate::capi::variables::Values;
use crate::client::{ApiResource, Client, Write};
use crate::engine::Store;
use crate::error::Problem;
use crate::object::{Fields, FieldsMut, ObjectId, OwnerReference};

const TYPE: &str = "porter.sh/cluster";
const FORMAT: u64 = 1;

#[derive(Clone, Default, PartialEq)]
pub struct ClusterInventory {
    pub variables: Values,
    /// Every object that a template has brought, also those that a later one dropped.
    pub objects: BTreeSet<ObjectId>,
    /// The Cluster, as an owner reference. There is none before it is made or while it is deleted.
    owner: Option<Value>,
}

#[derive(Serialize, Deserialize)]
struct StoredInventory {
    format: u64,
    variables: Values,
    /// Group, kind, namespace and name.
    objects: Vec<[String; 4]>,
}

impl ClusterInventory {
    pub async fn read(management: &Client, cluster: &ObjectId) -> Result<Option<Self>> {
        let name = secret_name(cluster);
        let secret = management
            .get(&ApiResource::secrets(), &cluster.namespace, &name)
            .await;
        let inventory = secret
            .map_err(Into::into)
            .and_then(|secret| secret.as_ref().map(Self::parse).transpose());
        inventory.with_context(|| {
            format!(
                "cannot read what is stored in secret/{name} in {}",
                cluster.namespace
            )
        })
    }

    fn parse(secret: &Value) -> Result<Self> {
        ensure!(
            secret["type"] == TYPE,
            Problem::new(format!("its type is not `{TYPE}`"))
                .hint("rename that Secret, or the cluster")
        );
        let bytes = BASE64_STANDARD
            .decode(secret.text("/data/cluster"))
            .unwrap_or_default();
        let content: Value = serde_json::from_slice(&bytes).unwrap_or_default();
        ensure!(
            content["format"]
                .as_u64()
                .is_none_or(|format| format == FORMAT),
            Problem::new(format!(
                "it has the format {}, and this mixin knows {FORMAT}",
                content["format"]
            ))
            .hint("use a newer mixin")
        );
        // serde's own words could quote a value.
        let stored: StoredInventory = serde_json::from_value(content).ok().context(
            Problem::new("it is damaged")
                .hint("delete it, and give all of the cluster's variables once more"),
        )?;
        let objects = stored
            .objects
            .iter()
            .map(|[group, kind, space, name]| ObjectId::new(group, kind, space, name));
        let owner = OwnerReference::all_of(secret).find(|owner| owner.kind == "Cluster");
        let owner = owner.map(|owner| reference(owner.api_version, owner.name, owner.uid));
        Ok(Self {
            variables: stored.variables,
            objects: objects.collect(),
            owner,
        })
    }

    pub fn owned_by(self, cluster: Option<&Value>) -> Self {
        // A reference in another version still finds its Cluster, so that alone is no reason to write.
        let same = self
            .owner
            .filter(|owner| cluster.is_some_and(|cluster| owner["uid"] == cluster.uid()));
        let owner = same
            .or(cluster
                .map(|cluster| reference(cluster.api_version(), cluster.name(), cluster.uid())));
        Self { owner, ..self }
    }

    /// `before` is what is stored now.
    pub fn store(&self, cluster: &ObjectId, before: Option<&Self>) -> Result<Store> {
        let objects = self
            .objects
            .iter()
            .cloned()
            .map(|id| [id.group, id.kind, id.namespace, id.name]);
        let stored = StoredInventory {
            format: FORMAT,
            variables: self.variables.clone(),
            objects: objects.collect(),
        };
        let (secrets, name) = (ApiResource::secrets(), secret_name(cluster));
        let mut secret = json!({
            "apiVersion": "v1", "kind": "Secret", "type": TYPE,
            "metadata": {"name": name, "namespace": cluster.namespace, "labels": {CLUSTER_NAME_LABEL: cluster.name}},
            "data": {"cluster": BASE64_STANDARD.encode(serde_json::to_vec(&stored)?)},
        });
        if let Some(owner) = &self.owner {
            secret.set_metadata("ownerReferences", json!([owner]));
        }
        let mut requests = vec![Write::apply(&secrets, secret, MANAGER).forced(true)];
        // A move rewrites the reference under another manager, out of an apply's reach.
        if self.owner.is_none() && before.is_some_and(|before| before.owner.is_some()) {
            let patch = json!({"metadata": {"ownerReferences": null}});
            requests.push(Write::merge_patch(
                secrets.path(&cluster.namespace, &name),
                patch,
            ));
        }
        let failure = format!("cannot write secret/{name} in {}", cluster.namespace);
        Ok(Store {
            requests,
            failure,
            may_be_gone: false,
        })
    }

    pub fn deletion(cluster: &ObjectId) -> Store {
        let name = secret_name(cluster);
        let request = Write::delete(ApiResource::secrets().path(&cluster.namespace, &name), None);
        Store {
            requests: vec![request],
            failure: format!("cannot delete secret/{name}"),
            may_be_gone: true,
        }
    }
}

fn secret_name(cluster: &ObjectId) -> String {
    format!("{}-porter-cluster", cluster.name)
}

fn reference(api_version: &str, name: &str, uid: &str) -> Value {
    json!({"apiVersion": api_version, "kind": "Cluster", "name": name, "uid": uid})
}

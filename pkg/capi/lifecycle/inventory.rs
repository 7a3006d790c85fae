//! What is stored beside a Cluster: its variables, and which objects came with it.
//!
//! It is a Secret that the Cluster owns, so any move, clusterctl's too, takes it along.

use std::collections::BTreeSet;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::entry_record::{ENTRY_RECORD, EntryRecord};
use super::{CLUSTER_NAME_LABEL, MANAGER};
use crate::capi::stored::{RecordSlot, StoredRecord, UnreadableRecord, VersionMark};
use crate::capi::variables::{Values, is_sensitive, learn_secrets_among};
use crate::client::{ApiResource, Client, Write};
use crate::engine::Store;
use crate::error::Problem;
use crate::object::{Fields, FieldsMut, ObjectId, OwnerReference, secrets};

const TYPE: &str = "porter.sh/cluster";
const STORED: StoredRecord<StoredInventory> = StoredRecord::new(
    RecordSlot::SecretKey("cluster"),
    VersionMark::FirstField("format"),
    1,
);

#[derive(Clone, Default, PartialEq)]
pub struct ClusterInventory {
    pub variables: Values,
    /// Every object that a template has brought, also those that a later one dropped.
    pub objects: BTreeSet<ObjectId>,
    /// Absent until a run has reason to write the inventory.
    pub entry: Option<EntryRecord>,
    /// The Cluster, as an owner reference. There is none before it is made or while it is deleted.
    owner: Option<Value>,
}

#[derive(Serialize, Deserialize)]
struct StoredInventory {
    variables: Values,
    /// Group, kind, namespace and name.
    objects: Vec<[String; 4]>,
}

impl ClusterInventory {
    /// Where none is stored, any value may have gone into a Secret that came with the cluster.
    pub fn entry_record(&self) -> EntryRecord {
        if let Some(record) = &self.entry {
            return record.clone();
        }
        let has_secret = self.objects.iter().any(|id| id.kind == "Secret");
        let mut record = EntryRecord::default();
        for (name, value) in &self.variables {
            if is_sensitive(name, value, has_secret) {
                record.masked.insert(name.clone());
            }
        }
        record
    }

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

    /// The Secret that holds a cluster's inventory.
    pub fn holder(cluster: &ObjectId) -> ObjectId {
        ObjectId::new("", "Secret", &cluster.namespace, &secret_name(cluster))
    }

    pub fn parse(secret: &Value) -> Result<Self> {
        ensure!(
            secret["type"] == TYPE,
            Problem::new(format!("its type is not `{TYPE}`"))
                .hint("rename that Secret, or the cluster")
        );
        let stored = STORED.read(secret).map_err(unreadable)?;
        learn_secrets_among(&stored.variables);
        let entry = ENTRY_RECORD.read(secret).ok();
        let masked = entry.iter().flat_map(|entry| &entry.masked);
        for value in masked.filter_map(|name| stored.variables.get(name)) {
            secrets::known().learn(value);
        }
        let objects = stored
            .objects
            .iter()
            .map(|[group, kind, space, name]| ObjectId::new(group, kind, space, name));
        let owner = OwnerReference::all_of(secret).find(|owner| owner.kind == "Cluster");
        let owner = owner.map(|owner| reference(owner.api_version, owner.name, owner.uid));
        Ok(Self {
            variables: stored.variables,
            objects: objects.collect(),
            entry,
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
            variables: self.variables.clone(),
            objects: objects.collect(),
        };
        let (secrets, name) = (ApiResource::secrets(), secret_name(cluster));
        let mut secret = json!({
            "apiVersion": "v1", "kind": "Secret", "type": TYPE,
            "metadata": {"name": name, "namespace": cluster.namespace, "labels": {CLUSTER_NAME_LABEL: cluster.name}},
        });
        STORED.write(&stored, &mut secret)?;
        if let Some(entry) = &self.entry {
            ENTRY_RECORD.write(entry, &mut secret)?;
        }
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

fn unreadable(reason: UnreadableRecord) -> Problem {
    match reason {
        UnreadableRecord::OtherVersion(version) => {
            let known = STORED.version;
            Problem::new(format!(
                "it has the format {version}, and this mixin knows {known}"
            ))
            .hint("use a newer mixin")
        }
        UnreadableRecord::NoVersion | UnreadableRecord::Damaged => Problem::new("it is damaged")
            .hint("delete it, and give all of the cluster's variables once more"),
    }
}

fn secret_name(cluster: &ObjectId) -> String {
    format!("{}-porter-cluster", cluster.name)
}

fn reference(api_version: &str, name: &str, uid: &str) -> Value {
    json!({"apiVersion": api_version, "kind": "Cluster", "name": name, "uid": uid})
}

#[cfg(test)]
mod tests {
    use base64::prelude::*;

    use super::*;

    fn released() -> Value {
        let text = concat!(
            r#"{"format":1,"variables":{"API_TOKEN":"token-of-old","KUBERNETES_VERSION":"v1.33.91"},"#,
            r#""objects":[["cluster.x-k8s.io","Cluster","prod","a"]]}"#,
        );
        json!({"type": "porter.sh/cluster", "data": {"cluster": BASE64_STANDARD.encode(text)}})
    }

    #[test]
    fn the_inventory_of_v1_1_0_is_read_and_written_to_the_byte() {
        let cluster = ObjectId::new("cluster.x-k8s.io", "Cluster", "prod", "a");
        assert_eq!(
            ClusterInventory::parse(&released()).unwrap().objects,
            [cluster].into()
        );
        let mut written = json!({"type": TYPE});
        STORED
            .write(&STORED.read(&released()).unwrap(), &mut written)
            .unwrap();
        assert_eq!(written, released());
    }

    #[test]
    fn a_stored_credential_is_masked_once_it_is_read() {
        ClusterInventory::parse(&released()).unwrap();
        assert_eq!(
            crate::object::secrets::mask("token-of-old v1.33.91"),
            "*** v1.33.91"
        );
    }
}

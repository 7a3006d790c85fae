//! What a move leaves in the source for each Cluster: where it went, and its kubeconfig.
//!
//! It is a Secret with no owner and none of Cluster API's labels or suffixes, so neither the garbage collector
//! nor a later move takes it.

use anyhow::{Context, Result};
use base64::prelude::*;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{MANAGER, ledger};
use crate::cluster::{Cluster, Request, Resource};
use crate::manifest::Fields;

const SECRET_TYPE: &str = "porter.sh/moved-cluster";

pub struct Record {
    /// The server that the Cluster went to. Safe to print.
    pub target: String,
    /// False while the move is under way or interrupted: the Cluster is paused, and on either side or both.
    pub is_finished: bool,
    /// The Cluster's kubeconfig when it left; empty if it had none. **Never to be logged.**
    pub kubeconfig: Vec<u8>,
    pub(super) target_id: String,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Stored {
    move_id: String,
    target: String,
    target_id: String,
}

/// The name of the Secret that holds a Cluster's record.
pub fn secret_name(cluster_name: &str) -> String {
    format!("{cluster_name}.moved")
}

/// `None` when no move has taken the Cluster from here, or one has brought it back.
pub async fn read(source: &Cluster, namespace: &str, cluster_name: &str) -> Result<Option<Record>> {
    let Some(secret) = find(source, namespace, cluster_name).await? else { return Ok(None) };
    let bytes = |key: &str| BASE64_STANDARD.decode(secret["data"][key].as_str().unwrap_or_default());
    let stored: Stored = ledger::decode(&bytes("record")?, &secret)?;
    let under_way = ledger::read(source, namespace).await?;
    Ok(Some(Record {
        target: stored.target,
        is_finished: under_way.is_none_or(|ledger| ledger.entry.id != stored.move_id),
        kubeconfig: bytes("kubeconfig")?,
        target_id: stored.target_id,
    }))
}

pub(super) fn is_record(object: &Value) -> bool {
    object.is("", "Secret") && object["type"] == SECRET_TYPE
}

/// `kubeconfig` is in base64, as in the Cluster's own Secret.
pub(super) async fn write(
    source: &Cluster,
    namespace: &str,
    cluster_name: &str,
    entry: &ledger::Entry,
    kubeconfig: &str,
) -> Result<()> {
    let stored = Stored { move_id: entry.id.clone(), target: entry.target.clone(), target_id: entry.target_id.clone() };
    let secret = json!({
        "apiVersion": "v1", "kind": "Secret", "type": SECRET_TYPE,
        "metadata": {"name": secret_name(cluster_name), "namespace": namespace},
        "data": {"record": BASE64_STANDARD.encode(ledger::encode(&stored)?), "kubeconfig": kubeconfig},
    });
    let request = Request::apply(&Resource::secrets(), secret.clone(), MANAGER).forced(true);
    source.send(&request).await.with_context(|| format!("cannot write {}", secret.id().qualified()))?;
    Ok(())
}

pub(super) async fn clear(cluster: &Cluster, namespace: &str, cluster_name: &str) -> Result<()> {
    let Some(secret) = find(cluster, namespace, cluster_name).await? else { return Ok(()) };
    let request = Request::delete(Resource::secrets().path(namespace, secret.name()), Some(secret.uid()));
    match cluster.send(&request).await {
        Err(error) if !error.is_not_found() => Err(error).context(format!("cannot delete {}", secret.id().qualified())),
        _ => Ok(()),
    }
}

async fn find(cluster: &Cluster, namespace: &str, cluster_name: &str) -> Result<Option<Value>> {
    let secret = cluster.get(&Resource::secrets(), namespace, &secret_name(cluster_name)).await;
    Ok(secret.with_context(|| format!("cannot tell whether Cluster `{cluster_name}` was moved"))?.filter(is_record))
}

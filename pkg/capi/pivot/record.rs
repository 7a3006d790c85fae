//! What a move leaves in the source for each Cluster: where it went, and its kubeconfig.
//!
//! It is a Secret with no owner and none of Cluster API's labels or suffixes, so neither the garbage collector
//! nor a later move takes it.

use anyhow::{Context, Result, bail};
use base64::prelude::*;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::MANAGER;
use super::lock::{self, MoveLock};
use crate::client::{ApiResource, Client, Request, Writer};
use crate::error::Problem;
use crate::object::Fields;

const SECRET_TYPE: &str = "porter.sh/moved-cluster";

pub struct MovedCluster {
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
struct StoredMove {
    move_id: String,
    target: String,
    target_id: String,
}

/// The name of the Secret that holds a Cluster's record.
pub fn secret_name(cluster_name: &str) -> String {
    format!("{cluster_name}.moved")
}

/// `None` when no move has taken the Cluster from here, or one has brought it back.
pub async fn read(
    source: &Client,
    namespace: &str,
    cluster_name: &str,
) -> Result<Option<MovedCluster>> {
    let Some(secret) = find(source, namespace, cluster_name).await? else {
        return Ok(None);
    };
    let stored = stored_in(&secret)?;
    let under_way = lock::read(source, namespace).await?;
    Ok(Some(MovedCluster {
        target: stored.target,
        is_finished: under_way.is_none_or(|state| state.id != stored.move_id),
        kubeconfig: BASE64_STANDARD.decode(secret.text("/data/kubeconfig"))?,
        target_id: stored.target_id,
    }))
}

fn stored_in(secret: &Value) -> Result<StoredMove> {
    lock::decode(
        &BASE64_STANDARD.decode(secret.text("/data/record"))?,
        secret,
    )
}

fn is_of(secret: &Value, lock: &MoveLock) -> bool {
    stored_in(secret).is_ok_and(|stored| stored.move_id == lock.entry.id)
}

pub(super) fn is_record(object: &Value) -> bool {
    object.is("", "Secret") && object["type"] == SECRET_TYPE
}

/// `kubeconfig` is in base64, as in the Cluster's own Secret.
pub(super) async fn write(
    source: &Writer,
    namespace: &str,
    cluster_name: &str,
    lock: &MoveLock<'_>,
    kubeconfig: &str,
) -> Result<()> {
    const ATTEMPTS: usize = 3;
    let entry = &lock.entry;
    let stored = StoredMove {
        move_id: entry.id.clone(),
        target: entry.target.clone(),
        target_id: entry.target_id.clone(),
    };
    let secret = json!({
        "apiVersion": "v1", "kind": "Secret", "type": SECRET_TYPE,
        "metadata": {"name": secret_name(cluster_name), "namespace": namespace},
        "data": {"record": BASE64_STANDARD.encode(lock::encode(&stored)?), "kubeconfig": kubeconfig},
    });
    let name = secret.id().qualified();
    // Never an update: a run that has lost the move must not overwrite the holder's record.
    let request = Request::create(&ApiResource::secrets(), secret).manager(MANAGER);
    for _ in 0..ATTEMPTS {
        match source.write(&request).await {
            Err(error) if error.is_already_exists() => {}
            result => {
                return result
                    .map(drop)
                    .with_context(|| format!("cannot write {name}"));
            }
        }
        let Some(other) = find(source, namespace, cluster_name).await? else {
            continue;
        };
        if is_of(&other, lock) {
            return Ok(());
        }
        lock.confirm().await?;
        delete(source, &other).await?;
    }
    bail!(
        Problem::new(format!("{name} is in the way of the move's record"))
            .hint("give that Secret another name")
    )
}

/// For a move that is undone. Another move's record stays.
pub(super) async fn withdraw(
    source: &Writer,
    namespace: &str,
    cluster_name: &str,
    lock: &MoveLock<'_>,
) -> Result<()> {
    let Some(secret) = find(source, namespace, cluster_name)
        .await?
        .filter(|it| is_of(it, lock))
    else {
        return Ok(());
    };
    lock.confirm().await?;
    delete(source, &secret).await
}

/// For a Cluster that has come back.
pub(super) async fn clear(cluster: &Writer, namespace: &str, cluster_name: &str) -> Result<()> {
    let Some(secret) = find(cluster, namespace, cluster_name).await? else {
        return Ok(());
    };
    delete(cluster, &secret).await
}

async fn delete(cluster: &Writer, secret: &Value) -> Result<()> {
    let request = Request::delete(
        ApiResource::secrets().path(secret.namespace(), secret.name()),
        Some(secret.uid()),
    );
    match cluster.write(&request).await {
        Err(error) if !error.is_not_found() && !error.is_conflict() => {
            Err(error).context(format!("cannot delete {}", secret.id().qualified()))
        }
        _ => Ok(()),
    }
}

async fn find(cluster: &Client, namespace: &str, cluster_name: &str) -> Result<Option<Value>> {
    let secret = cluster
        .get(
            &ApiResource::secrets(),
            namespace,
            &secret_name(cluster_name),
        )
        .await;
    Ok(secret
        .with_context(|| format!("cannot tell whether Cluster `{cluster_name}` was moved"))?
        .filter(is_record))
}

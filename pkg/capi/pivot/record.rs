//! What a move leaves in the source for each Cluster: where it went, and its kubeconfig.
//!
//! It is a Secret with no owner and none of Cluster API's labels or suffixes, so neither the garbage collector
//! nor a later move takes it.

use std::ops::ControlFlow;

use anyhow::{Context, Result};
use base64::prelude::*;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::attempts::up_to;
use super::lock::{self, MoveLock};
use super::marks::{MANAGER, RECORD_TYPE, is_record};
use crate::capi::stored::{RecordSlot, StoredRecord};
use crate::client::{ApiResource, Client, Write, Writer};
use crate::error::Problem;
use crate::object::Fields;

const STORED: StoredRecord<StoredMove> = lock::move_format(RecordSlot::SecretKey("record"));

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
    let stored = lock::decode(&STORED, &secret)?;
    let under_way = lock::read(source, namespace).await?;
    Ok(Some(MovedCluster {
        target: stored.target,
        is_finished: under_way.is_none_or(|state| state.id != stored.move_id),
        kubeconfig: BASE64_STANDARD.decode(secret.text("/data/kubeconfig"))?,
        target_id: stored.target_id,
    }))
}

fn is_of(secret: &Value, lock: &MoveLock) -> bool {
    STORED
        .read(secret)
        .is_ok_and(|stored| stored.move_id == lock.state.id)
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
    let state = &lock.state;
    let stored = StoredMove {
        move_id: state.id.clone(),
        target: state.target.clone(),
        target_id: state.target_id.clone(),
    };
    let mut secret = json!({
        "apiVersion": "v1", "kind": "Secret", "type": RECORD_TYPE,
        "metadata": {"name": secret_name(cluster_name), "namespace": namespace},
        "data": {"kubeconfig": kubeconfig},
    });
    STORED.write(&stored, &mut secret)?;
    let name = secret.id().qualified();
    // Never an update: a run that has lost the move must not overwrite the holder's record.
    let request = Write::create(&ApiResource::secrets(), secret).manager(MANAGER);
    let attempt = async || {
        match source.write(&request).await {
            Ok(_) => return Ok(ControlFlow::Break(())),
            Err(error) if error.is_already_exists() => {}
            Err(error) => return Err(error).context(format!("cannot write {name}")),
        }
        if let Some(other) = find(source, namespace, cluster_name).await? {
            if is_of(&other, lock) {
                return Ok(ControlFlow::Break(()));
            }
            lock.confirm().await?;
            delete(source, &other).await?;
        }
        Ok(ControlFlow::Continue(()))
    };
    up_to(ATTEMPTS, attempt).await?.with_context(|| {
        Problem::new(format!("{name} is in the way of the move's record"))
            .hint("give that Secret another name")
    })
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
pub(super) async fn clear(target: &Writer, namespace: &str, cluster_name: &str) -> Result<()> {
    let Some(secret) = find(target, namespace, cluster_name).await? else {
        return Ok(());
    };
    delete(target, &secret).await
}

async fn delete(writer: &Writer, secret: &Value) -> Result<()> {
    let request = Write::delete(
        ApiResource::secrets().path(secret.namespace(), secret.name()),
        Some(secret.uid()),
    );
    match writer.write(&request).await {
        Err(error) if !error.is_not_found() && !error.is_conflict() => {
            Err(error).context(format!("cannot delete {}", secret.id().qualified()))
        }
        _ => Ok(()),
    }
}

async fn find(client: &Client, namespace: &str, cluster_name: &str) -> Result<Option<Value>> {
    let secret = client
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_record_of_v1_1_0_is_read_and_written_to_the_byte() {
        let text = r#"{"formatVersion":1,"moveId":"s/prod/01","target":"https://new.example","targetId":"t"}"#;
        let released = json!({"data": {"record": BASE64_STANDARD.encode(text)}});
        let stored = STORED.read(&released).unwrap();
        assert_eq!(stored.move_id, "s/prod/01");
        let mut written = json!({});
        STORED.write(&stored, &mut written).unwrap();
        assert_eq!(written, released);
    }
}

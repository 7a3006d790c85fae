//! What must be known when the node is not there, or does not answer. Each mark is an empty Docker volume.

use anyhow::Result;
use sha2::{Digest, Sha256};

use super::LocalCluster;
use super::programs::docker;
use crate::object::ObjectId;

/// Part of each mark's name.
const FORMAT: &str = "v1";

pub struct Mark {
    pub volume: String,
}

impl Mark {
    pub async fn is_set(&self) -> Result<bool> {
        Ok(volumes().await?.lines().any(|it| it == self.volume))
    }

    pub async fn set(&self) -> Result<()> {
        docker(&["volume", "create", &self.volume]).await.map(drop)
    }

    pub async fn remove(&self) -> Result<()> {
        remove(&self.volume).await
    }
}

impl LocalCluster {
    /// The node's creation has begun and not ended. It may work all the same.
    pub fn unfinished(&self) -> Mark {
        self.mark("unfinished")
    }

    /// An uninstall has deleted a step's clusters here, and none has been made since.
    pub fn cleared(&self) -> Mark {
        self.mark("cleared")
    }

    /// `cluster` has left to manage itself.
    pub fn departure(&self, cluster: &ObjectId) -> Mark {
        self.mark(&format!("moved.{}.{}", cluster.namespace, cluster.name))
    }

    /// The cluster that `kubeconfig` led to has been deleted. Porter gives that file to the rerun of a killed action.
    pub fn deletion(&self, cluster: &ObjectId, kubeconfig: &[u8]) -> Mark {
        let digest = hex::encode(&Sha256::digest(kubeconfig)[..8]);
        Mark {
            volume: self.deletions_of(cluster) + &digest,
        }
    }

    /// In place of those of its earlier namesakes.
    pub async fn note_deletion(&self, cluster: &ObjectId, kubeconfig: &[u8]) -> Result<()> {
        let (mark, prefix) = (
            self.deletion(cluster, kubeconfig),
            self.deletions_of(cluster),
        );
        mark.set().await?;
        for volume in volumes().await?.lines() {
            if volume.starts_with(&prefix) && volume != mark.volume {
                remove(volume).await?;
            }
        }
        Ok(())
    }

    /// No name has the `_`.
    fn deletions_of(&self, cluster: &ObjectId) -> String {
        let fact = format!("deleted.{}.{}_", cluster.namespace, cluster.name);
        self.mark(&fact).volume
    }

    fn mark(&self, fact: &str) -> Mark {
        Mark {
            volume: format!("{}.{FORMAT}.{fact}", self.name),
        }
    }
}

async fn volumes() -> Result<String> {
    docker(&["volume", "ls", "--quiet"]).await
}

async fn remove(volume: &str) -> Result<()> {
    docker(&["volume", "rm", "--force", volume]).await.map(drop)
}

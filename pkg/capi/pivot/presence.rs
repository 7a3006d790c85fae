//! What one management cluster knows of a Cluster that moves between it and another.

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::lock;
use super::marks::{ARRIVING, LOCK_NAME, MANAGER};
use super::record::{self, MovedCluster};
use crate::capi::api::CLUSTERS_CRD;
use crate::client::{ApiResource, Client, Write, Writer};
use crate::object::{Fields, ObjectId};

#[derive(Default)]
pub struct ClusterPresence {
    /// The Cluster is here, and is no copy of an unfinished move.
    pub is_here: bool,
    /// A move has copied it here, and not activated it.
    pub is_arriving: bool,
    /// A move of it from here is unfinished.
    pub is_leaving: bool,
    /// It came here to be deleted, and may be gone by now.
    pub is_doomed: bool,
    /// Null where there is not even a copy.
    pub live: Value,
    pub record: Option<MovedCluster>,
    /// The other Clusters, of all namespaces.
    pub others: Vec<ObjectId>,
}

impl ClusterPresence {
    pub async fn read(client: &Client, cluster: &ObjectId) -> Result<Self> {
        let Some(all) = clusters(client).await? else {
            return Ok(Self::default());
        };
        let (namespace, maps) = (&cluster.namespace, ApiResource::config_maps());
        let (lock, record, doom) = futures::try_join!(
            lock::read(client, namespace),
            record::read(client, namespace, &cluster.name),
            async { Ok(client.get(&maps, namespace, &doom_name(cluster)).await?) },
        )?;
        let (mut own, others): (Vec<_>, Vec<_>) =
            all.into_iter().partition(|it| it.id() == *cluster);
        let live = own.pop().unwrap_or_default();
        let is_arriving = live.annotation(ARRIVING).is_some();
        Ok(Self {
            is_here: !live.is_null() && !is_arriving,
            is_arriving,
            is_leaving: lock.is_some_and(|state| state.clusters.contains(&cluster.name)),
            is_doomed: doom.is_some(),
            live,
            record,
            others: others.iter().map(Fields::id).collect(),
        })
    }
}

/// What would be lost with a management cluster: its Clusters, and its moves, whose targets are still paused.
pub async fn holdings(client: &Client) -> Result<Vec<ObjectId>> {
    const ENOUGH: usize = 10;
    let (maps, named) = (
        ApiResource::config_maps(),
        format!("metadata.name={LOCK_NAME}"),
    );
    let mut held = clusters(client).await?.unwrap_or_default();
    held.extend(client.first_page(&maps, "", &named, ENOUGH).await?);
    Ok(held.iter().map(Fields::id).collect())
}

/// `None` where there is no Cluster API. The CRD is asked, since discovery lacks it while a server starts.
async fn clusters(client: &Client) -> Result<Option<Vec<Value>>> {
    let listing = async {
        let Some(crd) = client.get(&ApiResource::crds(), "", CLUSTERS_CRD).await? else {
            return Ok(None);
        };
        let resource = ApiResource::served_by(&crd).into_iter().next();
        let resource = resource.context("their CRD serves no version")?;
        anyhow::Ok(Some(client.list_unwarned(&resource, "").await?))
    };
    listing.await.context("cannot list the Clusters")
}

/// Once a Cluster is gone, only this tells a cluster that was deleted from one that does not answer.
pub async fn doom(writer: &Writer, cluster: &ObjectId) -> Result<()> {
    let mark = json!({
        "apiVersion": "v1", "kind": "ConfigMap",
        "metadata": {"name": doom_name(cluster), "namespace": cluster.namespace},
        "data": {"formatVersion": "1"},
    });
    let request = Write::apply(&ApiResource::config_maps(), mark, MANAGER);
    let written = writer.write(&request).await;
    written.with_context(|| format!("cannot write configmap/{}", doom_name(cluster)))?;
    Ok(())
}

pub async fn forget_doom(writer: &Writer, cluster: &ObjectId) -> Result<()> {
    let name = doom_name(cluster);
    let path = ApiResource::config_maps().path(&cluster.namespace, &name);
    match writer.write(&Write::delete(path, None)).await {
        Err(error) if !error.is_not_found() => {
            Err(error).context(format!("cannot delete configmap/{name}"))
        }
        _ => Ok(()),
    }
}

fn doom_name(cluster: &ObjectId) -> String {
    format!("{}.deleting", cluster.name)
}

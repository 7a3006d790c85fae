//! The CRDs and Namespaces that can go with a provider, since they hold nothing that stays.

use std::collections::BTreeSet;

use anyhow::Result;
use futures::future::join_all;
use serde_json::Value;

use super::installed_objects::{self, Found};
use crate::capi::provider::{CLUSTERCTL_LABEL, Label, Tool};
use crate::client::{ApiResource, Client};
use crate::engine::ClusterView;
use crate::object::{Fields, ObjectId};

/// The API server refuses to delete these.
const LASTING_NAMESPACES: [&str; 3] = ["default", "kube-system", "kube-public"];

/// Those of `names` that a provider or the operator was installed into, and that hold none of `tenants` or `clusters`.
pub async fn vacant(
    view: ClusterView<'_>,
    client: &Client,
    names: BTreeSet<String>,
    tenants: &[(&Label, &String)],
    clusters: &[Value],
) -> Result<Vec<Found>> {
    let mut vacated = Vec::new();
    for name in names {
        let Some(live) = client.get(&ApiResource::namespaces(), "", &name).await? else {
            continue;
        };
        let reason = if let Some((label, _)) = tenants.iter().find(|(_, home)| **home == name) {
            format!("{label} is still in it")
        } else if let Some(one) = clusters.iter().find(|one| one.namespace() == name) {
            format!("{} is in it", one.id())
        } else if LASTING_NAMESPACES.contains(&name.as_str())
            || (live.label(CLUSTERCTL_LABEL).is_none()
                && Tool::OPERATOR.version_of(&live).is_none())
        {
            "it is not a provider's own".into()
        } else {
            vacated.push((ApiResource::namespaces(), live));
            continue;
        };
        view.journal.keep(&live, reason);
    }
    Ok(vacated)
}

/// Deleting a CRD deletes its instances, so one that has any but those in `doomed`, or may have, stays.
pub async fn without_instances<'a>(
    view: ClusterView<'_>,
    client: &Client,
    crds: impl Iterator<Item = &'a Value>,
    doomed: &[ObjectId],
) -> Vec<Found> {
    let list = async |crd: &'a Value| (crd, installed_objects::instances(client, crd, "").await);
    let mut unused = Vec::new();
    for (crd, instances) in join_all(crds.map(list)).await {
        match instances {
            Ok(found) if found.iter().all(|one| doomed.contains(&one.id())) => {
                unused.push((ApiResource::crds(), crd.clone()));
            }
            Ok(_) => view.journal.keep(crd, "it has instances"),
            Err(error) => view
                .journal
                .keep(crd, format!("it may have instances: {error}")),
        }
    }
    unused
}

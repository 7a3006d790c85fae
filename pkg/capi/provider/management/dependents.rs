//! Which Clusters need a provider.

use std::collections::BTreeSet;

use anyhow::{Result, anyhow};
use futures::future::try_join_all;
use serde_json::Value;

use super::installed_objects;
use super::management_cluster::ManagementCluster;
use crate::capi::api::{CLUSTER_NAME_LABEL, CLUSTERS_CRD};
use crate::capi::provider::Label;
use crate::client::Client;
use crate::error::Problem;
use crate::object::references::Reference;
use crate::object::references::class_of;
use crate::object::{Crd, Fields, ObjectId};

/// The kinds besides Cluster that refer to providers' kinds.
const REFERRERS: [&str; 6] = [
    "clusterclasses",
    "machinedeployments",
    "machinesets",
    "machinepools",
    "machines",
    "ipaddressclaims.ipam",
];

pub async fn clusters(
    client: &Client,
    management_cluster: &ManagementCluster,
) -> Result<Vec<Value>> {
    list_all(
        client,
        management_cluster
            .crds
            .iter()
            .filter(|crd| crd.name() == CLUSTERS_CRD),
        "",
    )
    .await
}

/// Those of `clusters` that refer to one of the provider's kinds or have an object of one.
pub async fn of(
    client: &Client,
    management_cluster: &ManagementCluster,
    label: &Label,
    clusters: &[&Value],
) -> Result<BTreeSet<ObjectId>> {
    if label.is_core() || clusters.is_empty() {
        return Ok(clusters.iter().map(|one| one.id()).collect());
    }
    let crds = management_cluster.crds_of(label);
    let kinds: Vec<_> = crds.iter().map(|crd| Crd::new(crd).group_kind()).collect();
    let is_referrer = |crd: &&Value| {
        crd.name()
            .strip_suffix(".cluster.x-k8s.io")
            .is_some_and(|plural| REFERRERS.contains(&plural))
    };
    let (referrers, parts) = futures::try_join!(
        list_all(
            client,
            management_cluster.crds.iter().filter(is_referrer),
            ""
        ),
        list_all(client, crds.iter().copied(), CLUSTER_NAME_LABEL),
    )?;
    let links: Vec<&Value> = referrers
        .iter()
        .filter(|one| refers_to(one, &kinds))
        .chain(&parts)
        .collect();
    let depends = |one: &&&Value| {
        let class = class_of(one);
        let is_part = |link: &Value| {
            let name = link
                .label(CLUSTER_NAME_LABEL)
                .unwrap_or(link.text("/spec/clusterName"));
            name == one.name() && link.namespace() == one.namespace()
        };
        refers_to(one, &kinds)
            || links
                .iter()
                .any(|link| is_part(link) || class == Some(link.id()))
    };
    Ok(clusters
        .iter()
        .filter(depends)
        .map(|one| one.id())
        .collect())
}

async fn list_all<'a>(
    client: &Client,
    crds: impl Iterator<Item = &'a Value>,
    selector: &str,
) -> Result<Vec<Value>> {
    let list = async |crd: &Value| {
        installed_objects::instances(client, crd, selector)
            .await
            .map_err(|error| {
                anyhow!(
                    Problem::new(format!(
                        "cannot tell whether Clusters depend on the providers, since `{}` cannot \
                         be listed: {error}",
                        crd.name()
                    ))
                    .hint(
                        "if its webhook is down, run the `install` or `upgrade` step again to \
                         bring its controller back"
                    )
                )
            })
    };
    Ok(try_join_all(crds.map(list))
        .await?
        .into_iter()
        .flatten()
        .collect())
}

fn refers_to(object: &Value, kinds: &[(&str, &str)]) -> bool {
    let references = Reference::all_of(object);
    let mut ids = references.iter().filter_map(Reference::id);
    ids.any(|id| kinds.contains(&(&id.group, &id.kind)))
}

//! Whether the target can take what is to be moved.

use std::collections::BTreeSet;

use anyhow::{Context, Result, ensure};
use futures::future::try_join_all;

use super::graph::{Graph, Members};
use super::move_set::{MoveSet, content};
use super::source::MoveSource;
use super::wording::listed;
use super::{lock, marks};
use crate::capi::api::CLUSTERS_CRD;
use crate::capi::provider::inventory::Installed;
use crate::capi::provider::operator;
use crate::client::{ApiResource, Client};
use crate::error::Problem;
use crate::object::{Fields, ObjectId, covers};

const INSTALL_THERE: &str =
    "give the target the source's `providers`, at the same or newer versions, in an earlier step";

/// A management cluster that is not the source.
pub struct MoveTarget<'a> {
    pub client: &'a Client,
    /// As [`MoveSource::identity`].
    pub identity: String,
    providers: Vec<Installed>,
}

impl<'a> MoveTarget<'a> {
    pub async fn open(client: &'a Client, source: &MoveSource<'_>) -> Result<Self> {
        let crd = async { anyhow::Ok(client.get(&ApiResource::crds(), "", CLUSTERS_CRD).await?) };
        let (crd, providers) =
            futures::try_join!(crd, operator::all_visible(client)).context("on the target")?;
        let crd = crd.with_context(|| {
            Problem::new(format!(
                "the target has no Cluster API: it lacks the CRD `{CLUSTERS_CRD}`"
            ))
            .hint(INSTALL_THERE)
        })?;
        let target = Self {
            client,
            identity: crd.uid().into(),
            providers,
        };
        target.check_is_not(source)?;
        Ok(target)
    }

    /// The server, without credentials or query.
    pub fn address(&self) -> String {
        let address =
            |url: &url::Url| url.origin().ascii_serialization() + url.path().trim_end_matches('/');
        self.client
            .context
            .server
            .as_ref()
            .map_or("the cluster that the bundle ran in".into(), address)
    }

    fn check_is_not(&self, source: &MoveSource) -> Result<()> {
        ensure!(
            self.identity != source.identity,
            Problem::new(format!(
                "the source and the target, {}, are the same cluster",
                self.address()
            ))
            .hint(
                "the step's `kubeConfig` and `context` name the source, and `move.to` the target"
            )
        );
        Ok(())
    }

    /// Reports every missing provider and kind together.
    pub async fn check_can_serve(&self, source: &MoveSource<'_>, move_set: &MoveSet) -> Result<()> {
        let namespace = source.scope.namespace;
        let serving = |it: &&Installed| {
            it.watch_namespace
                .as_ref()
                .is_none_or(|watched| watched == namespace)
        };
        let shortfall = |wanted: &Installed| {
            let Installed { label, version, .. } = wanted;
            let found = self
                .providers
                .iter()
                .filter(serving)
                .filter(|it| it.label == *label)
                .map(|it| &it.version);
            match found.max() {
                None => Some(format!(
                    "it lacks the provider {label} {version}, or that does not watch `{namespace}`"
                )),
                Some(found) if found < version => Some(format!(
                    "it has {label} {found}, and the source has {version}"
                )),
                Some(_) => None,
            }
        };
        let mut problems: Vec<String> = source
            .providers
            .iter()
            .filter(serving)
            .filter_map(shortfall)
            .collect();
        let kinds: BTreeSet<ApiResource> = move_set
            .nodes()
            .map(|node| node.collection.resource())
            .collect();
        let served = try_join_all(
            kinds
                .iter()
                .map(|kind| self.client.resource(&kind.api_version, &kind.kind)),
        )
        .await?;
        let unserved = kinds
            .iter()
            .zip(served)
            .filter(|(_, served)| served.is_none());
        problems.extend(
            unserved
                .map(|(kind, _)| format!("it does not serve {} {}", kind.api_version, kind.kind)),
        );
        ensure!(
            problems.is_empty(),
            Problem::new(format!(
                "the target cannot take the clusters:{}",
                listed(&problems)
            ))
            .hint(INSTALL_THERE)
        );
        lock::check_no_move_from(self.client, namespace, "the target").await
    }

    /// Whether it has no namesake of `id`, or cannot tell.
    pub async fn lacks(&self, id: &ObjectId) -> bool {
        let found = async {
            let resource = self
                .client
                .preferred_resource(&id.group, &id.kind)
                .await
                .ok()??;
            self.client
                .get(&resource, &id.namespace, &id.name)
                .await
                .ok()?
        };
        found.await.is_none()
    }
}

/// Judges the members that `present`, the target's objects, has namesakes of. None is ever overwritten. Gives those
/// that differ harmlessly, which must stay in the source lest they be lost.
pub fn check_namesakes(move_set: &MoveSet, present: &Graph) -> Result<Members> {
    let graph = &move_set.graph;
    let clusters = move_set.cluster_members();
    let classes = move_set
        .clusters()
        .filter_map(|cluster| graph.position(&cluster.class()?));
    // Another version of one of these would change the clusters' machines.
    let defining = graph.hierarchy(clusters.iter().copied().chain(classes));
    let (mut conflicts, mut differing) = (Vec::new(), Members::new());
    for &index in &move_set.members {
        let node = &graph.nodes[index];
        let Some(target_copy) = present.get(&node.id()) else {
            continue;
        };
        let is_alike =
            content(node).all(|(field, value)| covers(value, &target_copy.object[field]));
        let conflict = match () {
            () if node.is_cluster() => "exists there",
            () if target_copy.is_terminating() => "is being deleted there",
            () if target_copy.annotation(marks::ARRIVING).is_some() => {
                "belongs to an unfinished move or import"
            }
            () if is_alike => continue,
            () if defining.contains(&index) => "differs there",
            () => {
                differing.insert(index);
                continue;
            }
        };
        conflicts.push(format!("{} {conflict}", node.id().qualified()));
    }
    ensure!(
        conflicts.is_empty(),
        Problem::new(format!(
            "the target has objects of the same names, and a move overwrites nothing:{}",
            listed(&conflicts)
        ))
        .hint("check that this is the right target; then make them alike, or remove them from it")
    );
    Ok(differing)
}

//! Whether the target can take what is to be moved.

use std::collections::BTreeSet;

use anyhow::{Context, Result, ensure};
use futures::future::try_join_all;

use super::cargo::{Cargo, content};
use super::graph::{Graph, Members, Node};
use super::survey::Survey;
use super::{copy, ledger, listed, pause};
use crate::capi::api::CLUSTERS_CRD;
use crate::capi::provider::inventory::{self, Installed};
use crate::cluster::{Cluster, Resource};
use crate::console;
use crate::engine::covers;
use crate::manifest::{Fields, ObjectId};

/// A management cluster that is not the source.
pub struct Target<'a> {
    pub cluster: &'a Cluster,
    /// As [`Survey::identity`].
    pub identity: String,
    providers: Vec<Installed>,
}

impl<'a> Target<'a> {
    pub async fn open(cluster: &'a Cluster) -> Result<Self> {
        let crd = async { anyhow::Ok(cluster.get(&Resource::crds(), "", CLUSTERS_CRD).await?) };
        let (crd, providers) = futures::try_join!(crd, inventory::read(cluster)).context("on the target")?;
        let crd = crd.with_context(|| {
            format!("the target has no Cluster API: it lacks the CRD `{CLUSTERS_CRD}`\n{INSTALL_THERE}")
        })?;
        Ok(Self { cluster, identity: crd.uid().into(), providers })
    }

    /// The server, without credentials or query.
    pub fn address(&self) -> String {
        let address = |url: &url::Url| url.origin().ascii_serialization() + url.path().trim_end_matches('/');
        self.cluster.context.server.as_ref().map_or("the cluster that the bundle ran in".into(), address)
    }

    pub fn check_is_not(&self, source: &Survey) -> Result<()> {
        ensure!(
            self.identity != source.identity,
            "the source and the target, {}, are the same cluster\n\
             hint: the step's `kubeConfig` and `context` name the source, and `move.to` the target",
            self.address()
        );
        Ok(())
    }

    /// Reports every missing provider and kind together.
    pub async fn check_can_serve(&self, source: &Survey<'_>, cargo: &Cargo) -> Result<()> {
        let namespace = source.scope.namespace;
        let serving = |it: &&Installed| it.watch_namespace.as_ref().is_none_or(|watched| watched == namespace);
        let shortfall = |wanted: &Installed| {
            let Installed { label, version, .. } = wanted;
            let found = self.providers.iter().filter(serving).filter(|it| it.label == *label).map(|it| &it.version);
            match found.max() {
                None => Some(format!("it lacks the provider {label} {version}, or that does not watch `{namespace}`")),
                Some(found) if found < version => Some(format!("it has {label} {found}, and the source has {version}")),
                Some(_) => None,
            }
        };
        let mut problems: Vec<String> = source.providers.iter().filter(serving).filter_map(shortfall).collect();
        let kinds: BTreeSet<Resource> = cargo.nodes().map(|node| node.place.resource()).collect();
        let served =
            try_join_all(kinds.iter().map(|kind| self.cluster.resource(&kind.api_version, &kind.kind))).await?;
        let unserved = kinds.iter().zip(served).filter(|(_, served)| served.is_none());
        problems.extend(unserved.map(|(kind, _)| format!("it does not serve {} {}", kind.api_version, kind.kind)));
        ensure!(problems.is_empty(), "the target cannot take the clusters:{}\n{INSTALL_THERE}", listed(&problems));
        ledger::check_no_move_from(self.cluster, namespace, "the target").await
    }

    /// Those of the objects left behind that the target has no namesake of.
    pub async fn lacks(&self, id: &ObjectId) -> bool {
        let found = async {
            let resource = self.cluster.preferred_resource(&id.group, &id.kind).await.ok()??;
            self.cluster.get(&resource, &id.namespace, &id.name).await.ok()?
        };
        found.await.is_none()
    }
}

const INSTALL_THERE: &str =
    "hint: give the target the source's `providers`, at the same or newer versions, in an earlier step";

/// A Cluster that is still arriving has its other half elsewhere.
pub fn check_has_arrived(cargo: &Cargo) -> Result<()> {
    let arriving = cargo.clusters().filter(|node| node.annotation(copy::MARK).is_some() && pause::is_paused(node));
    let arriving: Vec<String> = arriving.map(|node| node.id().qualified()).collect();
    ensure!(
        arriving.is_empty(),
        "a move or import into the source has not finished for:{}\nhint: run that again first",
        listed(&arriving)
    );
    Ok(())
}

/// Judges the members that `present`, the target's objects, has namesakes of. None is ever overwritten. Gives those
/// that differ harmlessly, which must stay in the source lest they be lost.
pub fn check_namesakes(cargo: &Cargo, present: &Graph) -> Result<Members> {
    let graph = &cargo.graph;
    let clusters = &graph.select(Node::is_cluster) & &cargo.members;
    let classes = cargo.clusters().filter_map(|cluster| graph.position(&cluster.class()?));
    // Another version of one of these would change the clusters' machines.
    let defining = graph.hierarchy(clusters.iter().copied().chain(classes));
    let (mut conflicts, mut differing) = (Vec::new(), Members::new());
    for &index in &cargo.members {
        let node = &graph.nodes[index];
        let Some(twin) = present.get(&node.id()) else { continue };
        let is_alike = content(node).all(|(field, value)| covers(value, &twin.object[field]));
        let conflict = match () {
            () if node.is_cluster() => "exists there",
            () if twin.is_terminating() => "is being deleted there",
            () if twin.annotation(copy::MARK).is_some() => "belongs to an unfinished move or import",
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
        "the target has objects of the same names, and a move overwrites nothing:{}\n\
         hint: check `move.to`; then make them alike, or remove them from the target",
        listed(&conflicts)
    );
    Ok(differing)
}

pub fn warn_of_differences(cargo: &Cargo, differing: &Members) {
    for node in cargo.graph.each(differing) {
        console::warn(format_args!("{} differs on the target; each side keeps its own", node.id().qualified()));
    }
}

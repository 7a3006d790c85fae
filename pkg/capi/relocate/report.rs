//! What a move, its plan, an export and an import tell the user.

use anyhow::{Result, bail, ensure};
use futures::future::join_all;

use super::cargo::Cargo;
use super::graph::Graph;
use super::target::Target;
use super::write::settle;
use super::{Scope, copy, pause, record};
use crate::console;
use crate::engine::{Action, Change, Journal};
use crate::manifest::Fields;

/// Each named Cluster that the source lacks must have gone to this target. True when any has.
pub async fn account_for_absent(scope: Scope<'_>, cargo: &Cargo, target: Option<&Target<'_>>) -> Result<bool> {
    let namespace = scope.namespace;
    let account = async |name: &String| {
        let Some(record) = record::read(scope.source, namespace, name).await? else {
            bail!(
                "there is no Cluster `{name}` in namespace `{namespace}` of the source\n\
                 hint: check `move.clusters`, and the step's `namespace`, `kubeConfig` and `context`"
            )
        };
        ensure!(
            target.is_none_or(|target| target.identity == record.target_id),
            "Cluster `{name}` was moved to another target, {}\nhint: move it on from there",
            record.target
        );
        console::info(format_args!("Cluster `{name}` has already moved to {}", record.target));
        Ok(())
    };
    let absent = scope.clusters.into_iter().flatten().filter(|name| cargo.clusters().all(|it| it.name() != *name));
    Ok(!settle(absent.map(account)).await?.is_empty())
}

/// Warns of what is left behind, unless the target has its own.
pub async fn name_left_behind(cargo: &Cargo, target: Option<&Target<'_>>) {
    let lacks = async |id| match target {
        Some(target) => target.lacks(id).await,
        None => true,
    };
    let lacking = join_all(cargo.left_behind.keys().map(lacks)).await;
    for ((id, reason), _) in cargo.left_behind.iter().zip(lacking).filter(|(_, is_lacking)| *is_lacking) {
        console::warn(format_args!("{} is left behind: {reason}", id.qualified()));
    }
}

/// `earlier` has the target's objects from before.
pub fn record_arrivals(cargo: &Cargo, earlier: &Graph, is_verified: impl Fn(usize) -> bool, journal: &Journal) {
    for index in cargo.graph.waves(&cargo.members).into_iter().flatten() {
        let node = &cargo.graph.nodes[index];
        journal.record(match earlier.get(&node.id()) {
            Some(twin) => Change::new(Action::Unchanged, twin.object.clone()),
            None => Change {
                verified: is_verified(index),
                ..Change::new(Action::Create, copy::fresh(pause::restored(node)))
            },
        });
    }
}

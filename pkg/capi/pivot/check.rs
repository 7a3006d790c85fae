//! All that can be known of a move before anything is written. Its plan and its run both start here.

use anyhow::{Context, Result, bail, ensure};

use super::admission::MoveAdmission;
use super::attempts::settle;
use super::bystanders::Bystanders;
use super::graph::{Graph, Members};
use super::lock::MoveState;
use super::move_set::MoveSet;
use super::source::{MoveSource, Scope};
use super::target::{self, MoveTarget};
use super::{movable, record, stale_copies};
use crate::error::Problem;
use crate::event;
use crate::object::Fields;

/// What would come before a planned move, and has not happened. A run has none.
#[derive(Clone, Copy, Default)]
pub struct EarlierWork {
    /// Earlier steps would create Clusters that are to move.
    pub clusters: bool,
    /// An interrupted move would be finished or undone, so neither side is as this move would find it.
    pub recovery: bool,
}

#[derive(Default)]
pub struct CheckedMove {
    pub move_set: MoveSet,
    /// Whether one of the named Clusters has moved already.
    pub has_gone: bool,
    /// What the move has to wait for.
    pub obstacles: Vec<String>,
    /// The target's objects, without the stale copies that the move replaces.
    pub present: Graph,
    /// The members whose namesakes on the target differ harmlessly.
    pub differing: Members,
    pub admission: MoveAdmission,
    pub bystanders: Bystanders,
}

/// With no `target`, only the source is checked.
pub async fn check_move(
    source: &MoveSource<'_>,
    target: Option<&MoveTarget<'_>>,
    earlier: EarlierWork,
) -> Result<CheckedMove> {
    let mut checked = CheckedMove {
        move_set: source.read().await?,
        ..CheckedMove::default()
    };
    if !earlier.clusters {
        checked.has_gone = account_for_absent(source.scope, &checked.move_set, target).await?;
    }
    if checked.move_set.members.is_empty() {
        return Ok(checked);
    }
    if !earlier.recovery {
        movable::check_has_arrived(&checked.move_set)?;
        if let Some(target) = target {
            checked.check_target(source, target).await?;
        }
        movable::check_can_settle(&checked.move_set)?;
    }
    checked.obstacles = movable::obstacles(&checked.move_set);
    let leaving = checked.move_set.uids(&checked.leaving());
    if !leaving.is_empty() {
        checked.bystanders = Bystanders::find(source, &leaving).await;
    }
    Ok(checked)
}

/// A move that was committed can be finished only towards its own target.
pub fn check_can_resume(
    interrupted: &MoveState,
    target: &MoveTarget<'_>,
    namespace: &str,
) -> Result<()> {
    let to = &interrupted.target;
    ensure!(
        interrupted.leaving.is_none() || interrupted.target_id == target.identity,
        Problem::new(format!(
            "an interrupted move has already taken objects from `{namespace}` to {to}"
        ))
        .hint("finish it first, with that target")
    );
    Ok(())
}

impl CheckedMove {
    /// The members to delete from the source.
    pub fn leaving(&self) -> Members {
        self.move_set.leaving_without(&self.differing)
    }

    async fn check_target(
        &mut self,
        source: &MoveSource<'_>,
        target: &MoveTarget<'_>,
    ) -> Result<()> {
        let move_set = &self.move_set;
        target.check_can_serve(source, move_set).await?;
        let found = Graph::read(target.client, &move_set.collections()).await;
        let found = found.context("on the target")?;
        self.present = stale_copies::without(target.client, source, move_set, &found).await?;
        self.differing = target::check_namesakes(move_set, &self.present)?;
        self.admission = MoveAdmission::ask(target.client, move_set, &found).await?;
        Ok(())
    }
}

/// Each named Cluster that the source lacks must have gone to this target. True when any has.
async fn account_for_absent(
    scope: Scope<'_>,
    move_set: &MoveSet,
    target: Option<&MoveTarget<'_>>,
) -> Result<bool> {
    let namespace = scope.namespace;
    let account = async |name: &String| {
        let Some(record) = record::read(scope.source, namespace, name).await? else {
            bail!(
                Problem::new(format!(
                    "there is no Cluster `{name}` in namespace `{namespace}` of the source"
                ))
                .hint(
                    "check `move.clusters`, and the step's `namespace`, `kubeConfig` and `context`"
                )
            )
        };
        ensure!(
            target.is_none_or(|target| target.identity == record.target_id),
            Problem::new(format!(
                "Cluster `{name}` was moved to another target, {}",
                record.target
            ))
            .hint("move it on from there")
        );
        event::note(format_args!(
            "Cluster `{name}` has already moved to {}",
            record.target
        ));
        Ok(())
    };
    let absent = scope
        .clusters
        .into_iter()
        .flatten()
        .filter(|name| move_set.clusters().all(|it| it.name() != *name));
    Ok(!settle(absent.map(account)).await?.is_empty())
}

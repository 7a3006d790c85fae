//! A step whose cluster is the installation's local one.

use std::ops::ControlFlow;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};

use super::outputs;
use super::route::{Route, StepTarget};
use super::turn::StepTurn;
use crate::capi::local::{LocalCluster, NodeState};
use crate::capi::pivot::presence;
use crate::client::ApiError;
use crate::engine::Mode;
use crate::error::Problem;
use crate::event::{self, Activity};
use crate::kubectl::Target;
use crate::object::ObjectId;
use crate::porter::Step;
use crate::retry;
use crate::settings::Timeout;
use crate::source::Work;

const START_TIMEOUT: Timeout = Timeout::minutes(3);
const START_PAUSE: Duration = Duration::from_secs(2);

pub async fn run(turn: StepTurn<'_>, local: &LocalCluster) -> Result<()> {
    let step = turn.step;
    let found = match find(turn, local).await {
        Err(error) if turn.mode() == Mode::Preview => {
            event::warn(Problem::of(&error).within("this plan is an approximation"));
            let route = Route::of(turn.script, step, &planned(local));
            return turn.run(step, &route).await;
        }
        found => found?,
    };
    let own = match found {
        Some(target) => StepTarget::at(target),
        None if turn.is_uninstall() => {
            ensure!(
                !deletes_clusters(turn) || step.skips_unreachable || has_no_clusters(local).await?,
                Problem::new(format!("this Docker host does not have {local}, so the step's clusters cannot be deleted"))
                    .hint("run this where the installation was installed; if they do not exist, give the step `ifUnreachable: skip`")
            );
            event::warn(format_args!(
                "this Docker host does not have {local}, so there is nothing to uninstall"
            ));
            sweep(turn, local).await?;
            return outputs::write_empty(turn.script, step);
        }
        None if may_create(turn) => create(turn, local, step).await?,
        None => bail!(
            Problem::new(format!("this Docker host does not have {local}"))
                .hint("run this where the installation was installed, or install it again")
        ),
    };
    if turn.mode() == Mode::Execute && matches!(step.work, Work::Deploy(_) | Work::Import(_)) {
        local.cleared().remove().await?;
    }
    turn.run(step, &Route::of(turn.script, step, &own)).await?;
    if deletes_clusters(turn) {
        local.cleared().set().await?;
    }
    if turn.is_uninstall() {
        remove_if_empty(turn, local, &own).await?;
    }
    Ok(())
}

/// For a step that may make Clusters. The Docker provider labels their machines as kind does its nodes, so kind would
/// delete them along with a namesake.
pub fn check_names(step: &Step, local: &LocalCluster) -> Result<()> {
    if let Work::Deploy(deploy) = &step.work {
        ensure!(
            deploy.clusters.iter().all(|it| it.name != local.name),
            Problem::new(format!("a cluster has the name of {local}"))
                .hint("give the cluster another `name`")
        );
    }
    Ok(())
}

/// Where there is no node: whether its clusters have been deleted, or none can have been made.
async fn has_no_clusters(local: &LocalCluster) -> Result<bool> {
    Ok(local.cleared().is_set().await? || local.unfinished().is_set().await?)
}

fn is_needed_later(turn: StepTurn<'_>) -> Result<bool> {
    let run = turn.script;
    Ok(run.state.local_steps() < run.script.local_step_count(&run.outputs.borrow())?)
}

fn deletes_clusters(turn: StepTurn<'_>) -> bool {
    turn.mode() == Mode::Execute
        && matches!(&turn.step.work, Work::Remove(remove) if !remove.clusters.is_empty())
}

/// Only an install starts afresh. On a new management cluster, this step or a later one would make the installation's
/// clusters a second time.
fn may_create(turn: StepTurn<'_>) -> bool {
    match &turn.step.work {
        Work::Deploy(_) | Work::Nothing => turn.is_install() && turn.mode() != Mode::Inspect,
        Work::Import(_) => turn.mode() != Mode::Inspect,
        Work::Move(_) | Work::Export(_) => turn.mode() == Mode::Preview,
        Work::Status(_) => turn.mode() == Mode::Preview,
        Work::Remove(_) => false,
    }
}

/// A real run starts one that has stopped, as it does when the host restarts.
pub async fn find(turn: StepTurn<'_>, local: &LocalCluster) -> Result<Option<Target>> {
    let is_real = turn.mode() == Mode::Execute;
    match local.state().await? {
        NodeState::Absent | NodeState::Remnant => return Ok(None),
        NodeState::Running => {}
        NodeState::Stopped if is_real => {
            event::note(format_args!("starting {local}"));
            local.start().await?;
        }
        NodeState::Stopped => bail!(
            Problem::new(format!("{local} has stopped"))
                .hint(format!("run `docker start {}`", local.container()))
        ),
    }
    if local.unfinished().is_set().await? {
        let is_unused = is_unused(turn, local).await.with_context(|| {
            Problem::new(format!(
                "cannot tell whether {local}, whose creation was interrupted, holds a Cluster"
            ))
            .hint(format!(
                "if it holds none, run `kind delete cluster --name {}`",
                local.name
            ))
        })?;
        if is_unused {
            return Ok(None);
        }
        if is_real {
            local.unfinished().remove().await?;
        }
    } else if is_real {
        await_ready(turn, local).await?;
    }
    event::note(format_args!("using {local}"));
    local.target().await.map(Some)
}

/// Someone may have put a Cluster on an unfinished one, so silence is no answer.
async fn is_unused(turn: StepTurn<'_>, local: &LocalCluster) -> Result<bool> {
    if !local.has_data().await? {
        return Ok(true);
    }
    await_ready(turn, local).await?;
    match presence::holdings(&*turn.connect(&local.target().await?).await?).await {
        // kubeadm gives the admin its rights only after the server is ready. Until then nobody can use it.
        Err(error) if error.downcast_ref().is_some_and(ApiError::is_forbidden) => Ok(true),
        held => Ok(held?.is_empty()),
    }
}

/// A node runs well before its API server is ready, whoever has started it.
async fn await_ready(turn: StepTurn<'_>, local: &LocalCluster) -> Result<()> {
    let _activity = Activity::start(format_args!("waiting for {local}"));
    let timeout = turn.step.options.timeout.unwrap_or(START_TIMEOUT);
    let check = async || {
        Ok(match local.check_ready().await {
            Ok(()) => ControlFlow::Break(()),
            Err(error) => ControlFlow::Continue(Problem::of(&error).message),
        })
    };
    let waiting = retry::poll_until(timeout.start(), retry::every(START_PAUSE), check);
    if let Err(reason) = waiting.await? {
        bail!(
            Problem::new(format!("{local} is not ready after {timeout}: {reason}")).hint(format!(
                "run this again, or raise the step's `timeout`; `kind export logs --name {}` collects the node's logs",
                local.name
            ))
        );
    }
    Ok(())
}

/// `first` is the step that it is for.
pub async fn create(turn: StepTurn<'_>, local: &LocalCluster, first: &Step) -> Result<StepTarget> {
    if turn.mode() != Mode::Execute {
        event::note(format_args!("stage: create {local}"));
        return Ok(planned(local));
    }
    turn.rehearse(first).await?;
    event::note(format_args!("stage: create {local}"));
    local.create().await?;
    turn.script.connections.forget();
    Ok(StepTarget::at(local.target().await?))
}

pub fn planned(local: &LocalCluster) -> StepTarget {
    StepTarget::planned(format!("kind-{}", local.name))
}

/// For an uninstall that has found none. A later step learns from the mark that no cluster was made.
pub async fn sweep(turn: StepTurn<'_>, local: &LocalCluster) -> Result<()> {
    if turn.mode() == Mode::Execute && !is_needed_later(turn)? {
        local.sweep().await?;
    }
    Ok(())
}

/// The only way to the deletion of one that was whole.
pub async fn remove_if_empty(
    turn: StepTurn<'_>,
    local: &LocalCluster,
    at: &StepTarget,
) -> Result<()> {
    if is_needed_later(turn)? {
        event::note(format_args!("keeping {local} for a later step"));
        return Ok(());
    }
    if turn.mode() != Mode::Execute {
        event::note(format_args!(
            "stage: delete {local}, if it holds no Cluster by then"
        ));
        return Ok(());
    }
    let held = presence::holdings(&*turn.connect(&at.target).await?).await?;
    if !held.is_empty() {
        let names: Vec<String> = held.iter().map(ObjectId::qualified).collect();
        event::warn(format_args!(
            "keeping {local}, which holds {}",
            names.join(", ")
        ));
        return Ok(());
    }
    event::note(format_args!("stage: delete {local}"));
    turn.script.connections.forget();
    local.delete().await
}

//! A step whose cluster is the installation's local one.

use std::ops::ControlFlow;
use std::time::Duration;

use anyhow::{Error, Result, bail, ensure};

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
                !deletes_clusters(turn) || step.skips_unreachable || local.was_cleared().await?,
                Problem::new(format!("this Docker host does not have {local}, so the step's clusters cannot be deleted"))
                    .hint("run this where the installation was installed; if they do not exist, give the step `ifUnreachable: skip`")
            );
            event::warn(format_args!(
                "this Docker host does not have {local}, so there is nothing to uninstall"
            ));
            if turn.mode() == Mode::Execute {
                local.sweep().await?;
            }
            return outputs::write_empty(turn.script, step);
        }
        None if may_create(turn) => create(turn, local, step).await?,
        None => bail!(
            Problem::new(format!("this Docker host does not have {local}"))
                .hint("run this where the installation was installed, or install it again")
        ),
    };
    turn.run(step, &Route::of(turn.script, step, &own)).await?;
    if deletes_clusters(turn) {
        local.note_cleared().await?;
    }
    if turn.is_uninstall() {
        remove_if_empty(turn, local, &own).await?;
    }
    Ok(())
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
    let target = match local.state().await? {
        NodeState::Absent => return Ok(None),
        NodeState::Unfinished => match in_use(turn, local).await? {
            Some(target) => target,
            None => return Ok(None),
        },
        state if turn.mode() == Mode::Execute => {
            if state == NodeState::Stopped {
                event::note(format_args!("starting {local}"));
                local.start().await?;
            }
            await_ready(turn, local).await?;
            local.target().await?
        }
        NodeState::Running => local.target().await?,
        NodeState::Stopped => bail!(
            Problem::new(format!("{local} has stopped"))
                .hint(format!("run `docker start {}`", local.container()))
        ),
    };
    event::note(format_args!("using {local}"));
    Ok(Some(target))
}

/// The way to an unfinished one, if someone has put a Cluster there since.
async fn in_use(turn: StepTurn<'_>, local: &LocalCluster) -> Result<Option<Target>> {
    let Ok(target) = local.target().await else {
        return Ok(None);
    };
    if event::silently(turn.connect(&target)).await.is_err() {
        return Ok(None);
    }
    let is_ready = await_ready(turn, local).await.is_ok();
    turn.script.connections.forget();
    let asking = async { presence::holdings(&*turn.connect(&target).await?).await };
    let is_refusal = |error: &Error| error.downcast_ref().is_some_and(ApiError::is_forbidden);
    match asking.await {
        Ok(held) if held.is_empty() => return Ok(None),
        // kubeadm gives the admin its rights only after the server is ready. Until then nobody can use it.
        Err(error) if !is_ready || is_refusal(&error) => return Ok(None),
        held => held?,
    };
    if turn.mode() == Mode::Execute {
        local.count_as_finished().await?;
    }
    Ok(Some(target))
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

/// The only way to the deletion of one that was whole.
pub async fn remove_if_empty(
    turn: StepTurn<'_>,
    local: &LocalCluster,
    at: &StepTarget,
) -> Result<()> {
    let mut steps = turn.script.script.ready_steps();
    if steps.any(|(index, later)| index > turn.index && later.local.is_some()) {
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

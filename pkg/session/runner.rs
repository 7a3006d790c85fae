//! The session, and its loop over steps.

use std::sync::Arc;

use anyhow::{Context, Result};

use super::connections::Connections;
use super::init::{self, Init};
use super::report::Outcome;
use super::route::{Route, StepTarget};
use super::run::{Purpose, ScriptRun};
use super::status_report::Statuses;
use super::turn::StepTurn;
use super::{listing, local, self_managed, sets};
use crate::capi::local::{LocalCluster, LocalNode};
use crate::capi::provider::ProviderStatus;
use crate::client::{self, ConnectError, SharedClient};
use crate::engine::Mode;
use crate::event::{self, Recorder, Reporter};
use crate::kubectl::{Config, Target};
use crate::porter::Script;
use crate::settings::Timeout;

/// Holds connections from one run to the next. It changes neither the environment nor the working folder.
pub struct Session {
    reporter: Arc<dyn Reporter>,
    connections: Arc<Connections>,
}

const _: () = {
    const fn is_shareable<T: Send + Sync>() {}
    is_shareable::<Session>();
};

impl Session {
    pub fn new(config: Config, reporter: Arc<dyn Reporter>) -> Self {
        Self {
            reporter,
            connections: Arc::new(Connections::new(config)),
        }
    }

    /// The same session, with its events going elsewhere.
    pub(crate) fn reporting_to(&self, reporter: Arc<dyn Reporter>) -> Self {
        Self {
            reporter,
            connections: self.connections.clone(),
        }
    }

    /// For reading a cluster outside any step.
    pub(crate) async fn connect(
        &self,
        target: &Target,
        timeout: Timeout,
    ) -> Result<SharedClient, ConnectError> {
        Ok(self.connections.get(target, Some(timeout)).await?.into())
    }

    /// Goes through the steps of an action, and stops at the first that fails.
    pub async fn run(&self, script: &Script, purpose: Purpose) -> Result<Outcome> {
        let run = ScriptRun::new(script, purpose, &self.connections);
        event::reporting(self.reporter.clone(), self.run_steps(&run)).await
    }

    /// Holds the steps of an action against their clusters. `script` must have been loaded for that.
    pub async fn status(&self, script: &Script) -> Result<Statuses> {
        let run = ScriptRun::new(script, Purpose::Status, &self.connections);
        event::reporting(self.reporter.clone(), self.run_steps(&run)).await?;
        let statuses = run.statuses.take();
        statuses.check_has_any()?;
        Ok(statuses)
    }

    /// A cluster's providers. `scripts` say where their releases are.
    pub async fn providers(
        &self,
        target: &Target,
        scripts: &[Script],
    ) -> Result<Vec<ProviderStatus>> {
        event::reporting(
            self.reporter.clone(),
            listing::list(&self.connections, target, scripts),
        )
        .await
    }

    /// Makes a management cluster, or adds providers to one. Gives the way to it, which for a local cluster lasts as
    /// long as the process.
    pub async fn init(&self, settings: &Init) -> Result<Target> {
        let install =
            async |script: &Script| Box::pin(self.run(script, Purpose::Act)).await.map(drop);
        let work = init::run(&self.connections, settings, install);
        event::reporting(self.reporter.clone(), work).await
    }

    async fn run_steps(&self, run: &ScriptRun<'_>) -> Result<Outcome> {
        let (script, purpose) = (run.script, run.purpose);
        if purpose != Purpose::Render {
            sets::check_each_has_one_step(script).await?;
        }
        let mut all = Outcome::default();
        for index in 0..script.step_count() {
            let step = script.step(index, &run.outputs.borrow())?;
            // In a preview, an output is empty where only a real run can tell it.
            if run.mode_of(&step) == Mode::Execute {
                script.check_aim(index, &run.outputs.borrow())?;
            }
            let name = step.description.as_deref().unwrap_or(&script.action.0);
            let title = format!("step {} of {}: {name}", index + 1, script.step_count());
            if !script.is_single_step() && purpose != Purpose::Render {
                event::note(&title);
            }
            let recorder = Recorder::before(self.reporter.clone());
            let turn = StepTurn {
                script: run,
                index,
                step: &step,
                recorder: &recorder,
            };
            let outcome = event::reporting(recorder.clone(), take(turn)).await;
            let outcome = if script.is_single_step() {
                outcome?
            } else {
                outcome.context(title)?
            };

            // A real run has reported each change, and many would take much memory.
            if purpose != Purpose::Act {
                all.add(outcome);
            }
        }
        Ok(all)
    }
}

/// Finds the step's cluster, and runs the step or its stages.
async fn take(turn: StepTurn<'_>) -> Result<Outcome> {
    let StepTurn { script, step, .. } = turn;
    let is_fallback = step.may_go_local && client::has_no_kubeconfig(&step.target);
    let node = step.local.clone().or(is_fallback.then(LocalNode::default));
    let local = node.map(|node| LocalCluster::of(script.installation.name.as_deref(), node));
    if let Some(local) = &local {
        local::check_names(step, local)?;
    }
    if step.local.is_some() && turn.mode() != Mode::Render {
        script.state.count_local_step();
    }
    let named = StepTarget::at(script.locate(step.target.clone()));
    match (&step.self_managed, &local) {
        (Some(stages), _) if turn.mode() == Mode::Render => {
            turn.run(&stages.management, &Route::to(&named)).await?
        }
        (Some(stages), local) => Box::pin(self_managed::run(turn, stages, local.as_ref())).await?,
        (None, Some(local)) if turn.mode() != Mode::Render => {
            Box::pin(local::run(turn, local)).await?
        }
        (None, _) => turn.run(step, &Route::of(script, step, &named)).await?,
    }
    let mut all = Outcome::default();
    for stage in script.stages.take() {
        all.add(stage);
    }
    Ok(all)
}

//! One step's turn, in which it runs as it is, or as a few ordinary steps: its stages.

use std::fmt::Display;
use std::sync::Arc;

use anyhow::{Context, Result};

use super::route::{Route, StepTarget};
use super::run::{Purpose, ScriptRun};
use super::step;
use crate::client::{ConnectError, SharedClient, Writer};
use crate::engine::Mode;
use crate::event::{self, Recorder};
use crate::kubectl::Target;
use crate::porter::Step;

#[derive(Clone, Copy)]
pub struct StepTurn<'a> {
    pub script: &'a ScriptRun<'a>,
    /// The step's position.
    pub index: usize,
    pub step: &'a Step,
    /// Gets the step's events.
    pub recorder: &'a Recorder,
}

impl StepTurn<'_> {
    pub fn mode(&self) -> Mode {
        self.script.mode_of(self.step)
    }

    pub fn is_uninstall(&self) -> bool {
        self.script.script.action.is_uninstall() && !self.step.is_status()
    }

    /// A `dry-run` action stands for an install where nothing exists yet.
    pub fn is_install(&self) -> bool {
        let action = &self.script.script.action;
        (action.is_install() || action.is_dry_run()) && !self.step.is_status()
    }

    pub async fn connect(&self, target: &Target) -> Result<SharedClient, ConnectError> {
        let timeout = self.step.options.timeout;
        Ok(self.script.connections.get(target, timeout).await?.into())
    }

    /// Only a real run has one.
    pub async fn writer(&self, target: &Target) -> Result<Option<Arc<Writer>>, ConnectError> {
        if self.mode() != Mode::Execute {
            return Ok(None);
        }
        let timeout = self.step.options.timeout;
        self.script.connections.get(target, timeout).await.map(Some)
    }

    pub async fn run(&self, step: &Step, route: &Route) -> Result<()> {
        step::run_and_keep(self.script, self.index, step, self.recorder, route, None).await
    }

    pub async fn stage(&self, title: impl Display, step: &Step, route: &Route) -> Result<()> {
        event::note(format_args!("stage: {title}"));
        let outcome = self.run(step, route).await;
        outcome.with_context(|| title.to_string())
    }

    /// Finds what is wrong with `step` before there is a cluster to run it on.
    pub async fn rehearse(&self, step: &Step) -> Result<()> {
        let script = ScriptRun::new(self.script.script, Purpose::Render, self.script.connections);
        let route = Route::to(&StepTarget::planned(""));
        let rendering = step::run_and_keep(&script, self.index, step, self.recorder, &route, None);
        event::silently(rendering).await
    }
}

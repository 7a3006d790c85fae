//! Runs steps: sources, engine, outputs.

mod clusters;
mod json_path;
mod load;
mod manifests;
mod outputs;
mod passthrough;
mod pivot;
mod placeholders;
mod providers;
mod render;
mod report;
mod run_state;
mod step;
mod topology;
mod wait_for;

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

pub use clusters::list_variables;
pub use passthrough::kubectl;
pub use providers::{list_providers, vendor};

use crate::client::Client;
use crate::engine::{Action, Change, Engine, Installation};
use crate::event;
use crate::kubectl::{Config, Target};
use crate::porter::{ActionName, Script, Step};
use crate::secrets;
use crate::settings::Templates;
use crate::ui;
use run_state::RunState;
use step::Outcome;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Format {
    Text,
    Json,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Mode {
    /// As the steps say, which may be a dry run.
    Act,
    /// Every step is a dry run, and no output leaves the process.
    Plan(Format),
    /// As a plan, but no cluster is asked.
    Render,
}

/// What the steps of one process share.
struct Session<'a> {
    script: &'a Script,
    mode: Mode,
    state: RunState,
    /// The outputs so far, for later steps of a `porter.yaml`.
    outputs: RefCell<BTreeMap<String, String>>,
    /// Where a plan keeps the files that outputs would have been written to.
    diverted: RefCell<BTreeMap<PathBuf, PathBuf>>,
}

/// One step under way.
struct Run<'a> {
    session: &'a Session<'a>,
    step: &'a Step,
    /// With the step's options.
    engine: Engine<'a>,
}

impl Session<'_> {
    fn config(&self) -> &Config {
        &self.script.config
    }

    fn installation(&self) -> Installation {
        let invocation = &self.script.invocation;
        Installation {
            name: invocation
                .installation
                .clone()
                .or(invocation.bundle.clone()),
            is_named: invocation.installation.is_some(),
            id: invocation.installation_id.clone(),
        }
    }

    /// `target`, with a kubeconfig that an earlier step of a plan gave found where it really is.
    fn locate(&self, target: Target) -> Target {
        let diverted = target.kubeconfig.as_ref().and_then(|path| {
            self.diverted
                .borrow()
                .get(&std::path::absolute(path).ok()?)
                .cloned()
        });
        Target {
            kubeconfig: diverted.or(target.kubeconfig),
            ..target
        }
    }
}

impl<'a> Run<'a> {
    fn action(&self) -> &'a ActionName {
        &self.session.script.action
    }

    /// Absent when rendering, and in a dry run that reached no cluster.
    fn client(&self) -> Option<&'a Client> {
        self.engine.client
    }

    fn is_dry_run(&self) -> bool {
        self.engine.options.dry_run
    }

    /// Whether a cluster that the step is about could not be asked: its own, or the target of its move.
    fn is_approximate(&self) -> bool {
        let is_blind_copy = |change: &Change| change.action == Action::Create && !change.verified;
        self.client().is_none()
            || (self.step.move_clusters.is_some()
                && self.engine.journal.changes().iter().any(is_blind_copy))
    }

    /// The step's namespace, else the kubeconfig's.
    fn namespace(&self) -> &'a str {
        self.step
            .namespace()
            .or(self.engine.default_namespace)
            .unwrap_or("default")
    }
}

/// Runs the steps of an action, stopping at the first that fails.
pub async fn run(script: &Script) -> Result<()> {
    run_steps(script, Mode::Act).await.map(drop)
}

/// Shows what the steps would change. True when anything would, or might for all that is known.
pub async fn plan(script: &Script, format: Format) -> Result<bool> {
    let outcome = run_steps(script, Mode::Plan(format)).await?;
    if format == Format::Json {
        ui::data(report::json(
            &outcome.changes,
            &outcome.kept,
            outcome.is_approximate,
        )?)?;
    } else if script.len() > 1 {
        ui::data(format!(
            "All steps: {}\n",
            report::plan_summary(&outcome.changes, outcome.is_approximate)
        ))?;
    }
    Ok(outcome.is_approximate
        || outcome
            .changes
            .iter()
            .any(|change| change.action != Action::Unchanged))
}

/// Prints the objects that the steps would send, or writes a file each into `folder`.
pub async fn render(script: &Script, format: Format, folder: Option<&Path>) -> Result<()> {
    render::write(
        &run_steps(script, Mode::Render).await?.rendered,
        format,
        folder,
    )
}

async fn run_steps(script: &Script, mode: Mode) -> Result<Outcome> {
    script
        .invocation
        .sensitive
        .iter()
        .for_each(|value| secrets::known().learn(value));
    let session = Session {
        script,
        mode,
        state: RunState::new(&script.action),
        outputs: RefCell::default(),
        diverted: RefCell::default(),
    };
    let mut all = Outcome::default();
    for index in 0..script.len() {
        let fields = script.fields(index, &session.outputs.borrow());
        let step = script.step(index, &fields, Templates::Rendered)?;
        let title = format!(
            "step {} of {}: {}",
            index + 1,
            script.len(),
            step.description.as_deref().unwrap_or(&script.action.0)
        );
        if !script.is_single_step() && mode != Mode::Render {
            event::note(&title);
        }
        let outcome = step::run(&session, &step, &fields).await;
        let outcome = if script.is_single_step() {
            outcome?
        } else {
            outcome.context(title)?
        };
        all.is_approximate |= outcome.is_approximate;
        if mode != Mode::Act {
            all.changes.extend(outcome.changes);
            all.kept.extend(outcome.kept);
            all.rendered.extend(outcome.rendered);
        }
    }
    Ok(all)
}

//! What is at hand while an action's steps run.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::path::PathBuf;

use super::connections::Connections;
use super::report::Outcome;
use super::run_state::RunState;
use super::status_report::Statuses;
use crate::client::ObjectRef;
use crate::engine::{ClusterView, Installation, Mode};
use crate::event::Recorder;
use crate::kubectl::Target;
use crate::object::{Action, Change, Fields, ObjectId};
use crate::porter::{NamedObject, Script, Step};
use crate::source::{ActionName, Work};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    /// As the steps say, which may be a dry run.
    Act,
    /// Every step is previewed, and no output leaves the process.
    Plan,
    /// Every step is inspected, and no output leaves the process.
    Status,
    /// No cluster is asked.
    Render,
}

/// What the steps of one action share.
pub struct ScriptRun<'a> {
    pub script: &'a Script,
    pub purpose: Purpose,
    pub connections: &'a Connections,
    pub installation: Installation,
    pub state: RunState,
    /// The outputs so far, for later steps of a `porter.yaml`.
    pub outputs: RefCell<BTreeMap<String, String>>,
    /// Where a plan keeps the files that outputs would have been written to.
    pub diverted: RefCell<BTreeMap<PathBuf, PathBuf>>,
    /// What `status` has found so far.
    pub statuses: RefCell<Statuses>,
    /// Of the stages that the present step has run so far.
    pub stages: RefCell<Vec<Outcome>>,
}

impl<'a> ScriptRun<'a> {
    pub fn new(script: &'a Script, purpose: Purpose, connections: &'a Connections) -> Self {
        let invocation = &script.invocation;
        let installation = Installation {
            name: invocation
                .installation
                .clone()
                .or(invocation.bundle.clone()),
            is_named: invocation.installation.is_some(),
            id: invocation.installation_id.clone(),
        };
        let (outputs, diverted) = Default::default();
        Self {
            script,
            purpose,
            connections,
            installation,
            state: RunState::new(&script.action),
            outputs,
            diverted,
            statuses: RefCell::default(),
            stages: RefCell::default(),
        }
    }

    pub fn mode_of(&self, step: &Step) -> Mode {
        match self.purpose {
            Purpose::Status => Mode::Inspect,
            Purpose::Act if step.is_status() && !step.is_dry_run => Mode::Inspect,
            Purpose::Act if !step.is_dry_run => Mode::Execute,
            Purpose::Act | Purpose::Plan => Mode::Preview,
            Purpose::Render => Mode::Render,
        }
    }

    /// `target`, with a kubeconfig that an earlier step of a plan gave found where it really is.
    pub fn locate(&self, mut target: Target) -> Target {
        if let Some(Ok(path)) = target.kubeconfig.as_ref().map(std::path::absolute)
            && let Some(diverted) = self.diverted.borrow().get(&path)
        {
            target.kubeconfig = Some(diverted.clone());
        }
        target
    }
}

/// A step whose operations are done.
pub struct StepRun<'a> {
    pub script: &'a ScriptRun<'a>,
    pub step: &'a Step,
    pub view: ClusterView<'a>,
    /// The step's, else the kubeconfig's.
    pub namespace: &'a str,
    /// All that it applied or deleted by name.
    pub objects: &'a [ObjectRef],
    pub recorder: &'a Recorder,
}

impl<'a> StepRun<'a> {
    pub fn action(&self) -> &'a ActionName {
        &self.script.script.action
    }

    pub fn is_real(&self) -> bool {
        self.script.purpose == Purpose::Act && self.view.mode != Mode::Preview
    }

    /// Whether a cluster that the step is about could not be asked: its own, or the target of its move.
    pub fn is_approximate(&self) -> bool {
        let is_blind_copy = |change: &Change| change.action == Action::Create && !change.verified;
        let is_move = matches!(self.step.work, Work::Move(_));
        self.view.client.is_none()
            || (is_move && self.view.journal.changes().iter().any(is_blind_copy))
    }

    /// Among objects of one type and name, the one in the step's namespace.
    pub fn find_applied(&self, wanted: &NamedObject) -> Option<&'a ObjectRef> {
        let is_it = |object: &&ObjectRef| {
            let is_there = wanted
                .namespace
                .as_ref()
                .is_none_or(|name| !object.resource.namespaced || object.id.namespace == *name);
            object.id.name == wanted.name
                && object.resource.answers_to(&wanted.resource_type)
                && is_there
        };
        self.objects
            .iter()
            .filter(is_it)
            .min_by_key(|object| object.id.namespace != self.namespace)
    }

    /// From whichever source.
    pub fn applied_clusters(&self) -> Vec<ObjectId> {
        if !matches!(self.step.work, Work::Deploy(_)) {
            return Vec::new();
        }
        let changes = self.view.journal.changes();
        let applied = changes
            .iter()
            .filter(|change| change.action != Action::Delete);
        let clusters = applied.filter(|change| self.view.rules.is_deleted_first(&change.object));
        clusters.map(|change| change.object.id()).collect()
    }
}

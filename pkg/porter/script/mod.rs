//! The steps of one action, from Porter's payload or from a whole `porter.yaml`.

mod load;
mod local_steps;
mod preflight;

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::check::{self, ReadStep, StepReader};
use super::fields::StepFields;
use super::invocation::Invocation;
use super::listed::{ListedStep, StepTemplates, is_local};
use super::step::Step;
use super::template_values::Outputs;
use super::unbuilt::{Bundle, BundleEnvironment};
use super::{emptied, include};
use crate::capi::provider::Provider;
use crate::error::Problem;
use crate::kubectl::{Config, Target};
use crate::object::Fields;
use crate::settings::{self, Templates};
use crate::source::ActionName;
use crate::transform::Relocation;

pub struct Script {
    pub(crate) action: ActionName,
    config: Config,
    pub(crate) invocation: Invocation,
    name: String,
    /// With each `include` replaced by its steps.
    steps: Vec<ListedStep>,
    templates: StepTemplates,
    /// What Porter has of outputs, for included steps.
    earlier_outputs: Outputs,
    /// Where relative paths start.
    folder: PathBuf,
    bundle: Option<Bundle>,
    /// For the steps that name no cluster of their own.
    target: Target,
    /// By position, the steps that wait for no earlier one's output.
    ready: BTreeMap<usize, Arc<Step>>,
    /// The providers of all steps, as far as they can be read before any has run.
    pub(crate) named_providers: Vec<Provider>,
    /// Where the bundle's images have been copied to.
    pub(crate) relocation: Option<Arc<Relocation>>,
}

impl Script {
    /// The names of the outputs of the steps before this one.
    fn promised(&self, index: usize) -> impl Iterator<Item = &str> {
        let outputs = self.steps[..index].iter().flat_map(ListedStep::outputs);
        outputs.map(|output| output.text("/name"))
    }

    fn place(&self, index: usize) -> String {
        let step = &self.steps[index].own;
        match step.place_in_file() {
            Some(place) => place,
            // Porter has just named its one step itself.
            None if self.is_single_step() => String::new(),
            None => format!("{}: `{}` step {}: ", self.name, self.action, step.number),
        }
    }

    fn reader(&self, index: usize, templates: Templates) -> StepReader<'_> {
        StepReader {
            action: &self.action,
            templates,
            is_included: self.steps[index].is_included(),
            folder: Some(&self.folder),
        }
    }

    /// Refuses a step whose namespace or cluster a template has left empty.
    pub(crate) fn check_aim(&self, index: usize, outputs: &Outputs) -> Result<()> {
        let (filled, known) = (self.fields(index, outputs), self.known(index, outputs));
        let checked = emptied::check(&self.steps[index], &filled, &self.templates, &known);
        checked.map_err(|error| Problem::of(&error).after(&self.place(index)).into())
    }

    fn rendered(&self, index: usize, outputs: &Outputs, open: &mut BTreeSet<String>) -> Value {
        let known = self.known(index, outputs);
        let mut step =
            self.steps[index].fields(|written| self.templates.fill(written, &known, open));
        self.aim(&mut step);
        step
    }

    /// The outputs that a step's templates get. `outputs` are those of the steps that have run.
    fn known(&self, index: usize, outputs: &Outputs) -> Outputs {
        let listed = &self.steps[index];
        let mut known = self.earlier_outputs.clone();
        for name in self.promised(index) {
            let earlier = known.remove(name).filter(|value| !value.is_empty());
            let Some(value) = outputs.get(name) else {
                continue;
            };
            // To Porter too, an empty output yields to the one that it has.
            let value = match earlier {
                _ if !value.is_empty() => value.clone(),
                Some(earlier) => earlier,
                None if listed.is_included() && self.action.is_uninstall() => {
                    include::UNAVAILABLE.into()
                }
                None => String::new(),
            };
            known.insert(name.to_owned(), value);
        }
        for (name, value) in outputs {
            known.entry(name.clone()).or_insert_with(|| value.clone());
        }
        known
    }

    /// A step with its own kubeconfig means another cluster, and gets no context either.
    fn aim(&self, step: &mut Value) {
        let lacks = |step: &Value, key: &str| settings::is_unset(&step[key]);
        if !step.is_object() || !lacks(step, "kubeConfig") || is_local(step) {
            return;
        }
        if let Some(path) = &self.target.kubeconfig {
            step["kubeConfig"] = path.to_string_lossy().into();
        }
        if let Some(context) = &self.target.context
            && lacks(step, "context")
        {
            step["context"] = context.as_str().into();
        }
    }

    /// What a whole `porter.yaml` would find in its image.
    pub fn environment(&self) -> Result<Option<BundleEnvironment>> {
        self.bundle.as_ref().map(Bundle::environment).transpose()
    }

    pub fn config(&self) -> &Config {
        &self.config
    }

    pub fn step_count(&self) -> usize {
        self.steps.len()
    }

    pub(crate) fn is_bundle(&self) -> bool {
        self.bundle.is_some()
    }

    pub(crate) fn is_single_step(&self) -> bool {
        matches!(&self.steps[..], [only] if !only.is_included()) && !self.is_bundle()
    }

    /// A step's fields with the outputs of earlier steps filled in.
    pub(crate) fn fields(&self, index: usize, outputs: &BTreeMap<String, String>) -> Value {
        self.rendered(index, outputs, &mut BTreeSet::new())
    }

    /// A step, with the outputs of earlier ones filled in.
    pub(crate) fn step(
        &self,
        index: usize,
        outputs: &BTreeMap<String, String>,
    ) -> Result<Arc<Step>> {
        if let Some(step) = self.ready.get(&index) {
            return Ok(step.clone());
        }
        Ok(Arc::new(
            self.read(index, &self.fields(index, outputs), Templates::Rendered)?
                .step,
        ))
    }

    /// The steps that can be read before any has run, with their positions.
    pub(crate) fn ready_steps(&self) -> impl Iterator<Item = (usize, &Step)> {
        self.ready.iter().map(|(index, step)| (*index, &**step))
    }

    /// Reads what [`Self::fields`] gave, in which templates may be open.
    pub(crate) fn typed(&self, index: usize, fields: &Value) -> Result<StepFields> {
        Ok(self.read(index, fields, Templates::Unrendered)?.fields)
    }

    fn read(&self, index: usize, fields: &Value, templates: Templates) -> Result<ReadStep> {
        let (step, findings) = check::read_step(fields, self.reader(index, templates));
        ensure!(
            findings.errors.is_empty(),
            "{}{}",
            self.place(index),
            findings.errors.join("\n")
        );
        step.with_context(|| {
            Problem::new(format!("{}a template has no value", self.place(index)))
                .hint("give it with `--param` or `--set`")
        })
    }
}

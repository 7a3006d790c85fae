//! The steps of one action, from Porter's payload or from a whole `porter.yaml`.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;

use super::check::{self, ReadStep, StepReader};
use super::config::usable_config;
use super::fields::StepFields;
use super::include::{self, Includer};
use super::input::Input;
use super::invocation::{Invocation, Selection};
use super::listed::{ListedStep, RELOCATIONS, StepTemplates, Written};
use super::step::Step;
use super::template_values::{Outputs, TemplateValues};
use super::unbuilt::{Bundle, BundleEnvironment};
use super::version::NAME;
use super::{bundle, emptied, images, parameters, running, spelling};
use crate::capi::provider::{Provider, ProviderEntry};
use crate::error::Problem;
use crate::event;
use crate::kubectl::{Config, Target};
use crate::object::{Fields, secrets};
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
    /// Checks every step, as far as it does not wait for an earlier one's output, before any is run.
    pub fn load(input: &Input, selection: &Selection) -> Result<Self> {
        let (selection, relocation) = images::relocate(input, selection)?;
        let mut script = Self::unchecked(input, &selection)?;
        script.relocation = relocation.map(Arc::new);
        script.check()?;
        Ok(script)
    }

    /// For commands that only look at steps: the selected action, or else every one. A reference with no value
    /// stays as written, and a step that cannot be read for that is an error of [`Self::typed`].
    pub fn survey(input: &Input, selection: &Selection) -> Result<Vec<Self>> {
        let actions = if selection.action.is_some() {
            selection.action.iter().map(String::as_str).collect()
        } else {
            actions(input)
        };
        let select = |action: &str| Selection {
            action: Some(action.to_owned()),
            ..selection.clone()
        };
        actions
            .into_iter()
            .map(|action| Self::unchecked(input, &select(action)))
            .collect()
    }

    fn unchecked(input: &Input, selection: &Selection) -> Result<Self> {
        let (name, is_bundle, actions) = (
            &input.name,
            super::input::is_bundle(&input.value),
            actions(input),
        );
        let has_own_steps = |action: &str| {
            input.value[action]
                .items("")
                .iter()
                .any(|step| step.get(NAME).is_some())
        };
        let action = match (&selection.action, actions.as_slice()) {
            (Some(action), _) => action.as_str(),
            (None, [only]) if !is_bundle => only,
            (None, _) if selection.is_status && has_own_steps("status") => "status",
            (None, _) => "install",
        };
        ensure!(
            !actions.is_empty(),
            Problem::new(format!("`{name}` has no steps")).hint(format!(
                "give a `porter.yaml`, or `{action}: [{{{NAME}: …}}]`"
            ))
        );
        ensure!(
            actions.contains(&action),
            Problem::new(format!("`{name}` has no action `{action}`"))
                .hint(format!("it has `{}`", actions.join("`, `")))
        );
        let mut steps = Vec::new();
        for (index, entry) in input.value[action].items("").iter().enumerate() {
            let mixin = entry.as_object().and_then(|entry| entry.iter().next());
            match (entry.get(NAME), mixin) {
                (Some(step), _) if entry.as_object().is_some_and(|entry| entry.len() == 1) => {
                    steps.push(step.clone())
                }
                (None, Some((mixin, step))) if is_bundle => {
                    event::note(format_args!(
                        "skipping the `{mixin}` step of `{action}`: {}",
                        step.text("/description")
                    ));
                }
                _ => bail!(
                    Problem::new(format!(
                        "`{name}`: `{action}[{index}]` must have the one key `{NAME}`"
                    ))
                    .hint("indent the step's fields under it")
                ),
            }
        }
        if selection.is_status {
            steps.retain_mut(turn_into_status);
        }
        let selection = &parameters::settle(input, selection)?;
        let invocation = Invocation::new(&input.value, selection);
        // From here on, a message may quote a step's values.
        for value in &invocation.sensitive {
            secrets::known().learn(value);
        }
        let (mut bundle, mut earlier_outputs) = (None, Outputs::new());
        let (config, values) = if is_bundle {
            let config = usable_config(input.config())?.with_environment_overrides();
            let (whole, values) = Bundle::new(input, selection)?;
            bundle = Some(whole);
            (config, values)
        } else {
            let has_values = !selection.parameters.is_empty() || !selection.references.is_empty();
            ensure!(
                !has_values,
                "`--param`, `--parameter-set` and `--set` need a whole `porter.yaml`, and `{name}` has no `mixins`"
            );
            steps.iter_mut().for_each(spelling::restore);
            for step in &steps {
                emptied::check_as_sent(step, action)?;
            }
            let values = if steps.iter().any(include::is_include) {
                earlier_outputs = running::earlier_outputs();
                running::values(action)?
            } else {
                TemplateValues::new(&Value::Null)?
            };
            (Config::from_environment()?, values)
        };
        let mut script = Self {
            action: ActionName(action.to_owned()),
            config,
            invocation,
            name: name.clone(),
            steps: Vec::new(),
            templates: StepTemplates {
                values,
                input: is_bundle.then(|| input.text.clone()),
            },
            earlier_outputs,
            folder: input.folder()?,
            bundle,
            target: selection.target.clone(),
            ready: BTreeMap::new(),
            named_providers: Vec::new(),
            relocation: None,
        };
        script.list(steps)?;
        Ok(script)
    }

    fn list(&mut self, steps: Vec<Value>) -> Result<()> {
        let includer = Includer {
            folder: &self.folder,
            action: &self.action,
            templates: &self.templates,
            skips_open: false,
        };
        let is_alone = steps.len() == 1 && !self.is_bundle();
        for (fields, number) in steps.into_iter().zip(1..) {
            let mut listed = includer.steps(Written {
                fields,
                file: None,
                number,
            });
            if !is_alone {
                listed = listed
                    .with_context(|| format!("{}: `{}` step {number}", self.name, self.action));
            }
            self.steps.extend(listed?);
        }
        Ok(())
    }

    fn check(&mut self) -> Result<()> {
        let (mut errors, mut missing) = (Vec::new(), BTreeSet::new());
        let (mut rendered, mut first_missing) = (Vec::new(), None);
        for index in 0..self.steps.len() {
            let mut open = BTreeSet::new();
            rendered.push(self.rendered(index, &Outputs::new(), &mut open));
            let templates = if open.is_empty() {
                Templates::Rendered
            } else {
                Templates::Unrendered
            };
            let is_ready = open.is_empty() && !awaits_a_file(&rendered);
            for name in self.promised(index) {
                open.remove(&format!("bundle.outputs.{name}"));
            }
            first_missing = first_missing.or(open.first().map(|_| index));
            missing.extend(open);

            errors.extend(
                self.check_aim(index, &Outputs::new())
                    .err()
                    .map(|error| error.to_string()),
            );
            let mut reader = self.reader(index, templates);
            reader.folder.take_if(|_| awaits_a_file(&rendered));
            let (read, mut findings) = check::read_step(&rendered[index], reader);
            if let Some(ReadStep { fields, step }) = read {
                self.named_providers
                    .extend(fields.providers.iter().flat_map(ProviderEntry::check));
                if is_ready {
                    self.ready.insert(index, Arc::new(step));
                }
            }
            findings
                .errors
                .extend(check::shared_set(&rendered.iter().collect::<Vec<_>>()));
            findings
                .warnings
                .iter()
                .for_each(|warning| event::warn(format_args!("{}{warning}", self.place(index))));
            errors.extend(
                findings
                    .errors
                    .iter()
                    .map(|error| format!("{}{error}", self.place(index))),
            );
        }
        if let Some(index) = first_missing {
            bail!(self.lacks_values(index, &missing));
        }
        ensure!(errors.is_empty(), "{}", errors.join("\n"));
        Ok(())
    }

    /// `index` is the first step that has one of `references`.
    fn lacks_values(&self, index: usize, references: &BTreeSet<String>) -> Problem {
        let first = references.first().map_or("", String::as_str);
        let hint = match first.strip_prefix("bundle.parameters.") {
            _ if !self.is_bundle() => running::advice(first, &self.action.0),
            Some(name) => format!("give each as in `--param {name}=VALUE`"),
            None => format!("give each as in `--set {first}=VALUE`"),
        };
        let file = self.steps[index].own.file.as_ref();
        let name = file.map_or(&self.name, |file| &file.name);
        let all = Vec::from_iter(references.iter().map(String::as_str)).join("`, `");
        Problem::new(format!("`{name}` has no value for `{all}`")).hint(hint)
    }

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
        let is_local = !lacks(step, "local") && step["local"] != false && step["local"] != "false";
        if !step.is_object() || !lacks(step, "kubeConfig") || is_local {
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

/// Whether the last of `steps` takes variables from a file that an earlier one is to write.
fn awaits_a_file(steps: &[Value]) -> bool {
    let Some((last, earlier)) = steps.split_last() else {
        return false;
    };
    let files = settings::entries(&last["variablesFrom"]);
    let mut outputs = earlier.iter().flat_map(|step| step.items("/outputs"));
    outputs.any(|output| {
        files.iter().any(|file| {
            file.is_string()
                && bundle::plain_path(file.text("")) == bundle::plain_path(output.text("/path"))
        })
    })
}

/// False for a step that has no status.
fn turn_into_status(step: &mut Value) -> bool {
    let Some(fields) = step.as_object_mut() else {
        return true;
    };
    if let Some(key) = RELOCATIONS
        .into_iter()
        .find(|key| fields.contains_key(*key))
    {
        event::note(format_args!(
            "passing over a step with `{key}`, which has no status"
        ));
        return false;
    }
    fields.insert("status".into(), true.into());
    true
}

fn actions(input: &Input) -> Vec<&str> {
    let entries = input.value.as_object().into_iter().flatten();
    entries
        .filter(|(key, value)| bundle::is_action(key, value))
        .map(|(key, _)| key.as_str())
        .collect()
}

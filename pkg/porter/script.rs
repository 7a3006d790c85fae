//! The steps of one action, from Porter's payload or from a whole `porter.yaml`.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;

use super::bundle::{self, Bundle, BundleEnvironment};
use super::check::{self, ReadStep};
use super::config::usable_config;
use super::fields::StepFields;
use super::input::Input;
use super::invocation::{Invocation, Selection};
use super::step::Step;
use super::version::NAME;
use super::{parameters, spelling};
use crate::capi::provider::{Provider, ProviderEntry};
use crate::error::Problem;
use crate::event;
use crate::kubectl::{Config, Target};
use crate::object::{Fields, secrets};
use crate::settings::Templates;
use crate::source::ActionName;

pub struct Script {
    pub(crate) action: ActionName,
    config: Config,
    pub(crate) invocation: Invocation,
    name: String,
    steps: Vec<Value>,
    bundle: Option<Bundle>,
    /// For the steps that name no cluster of their own.
    target: Target,
    /// By position, the steps that wait for no earlier one's output.
    ready: BTreeMap<usize, Arc<Step>>,
    /// The providers of all steps, as far as they can be read before any has run.
    pub(crate) named_providers: Vec<Provider>,
}

impl Script {
    /// Checks every step, as far as it does not wait for an earlier one's output, before any is run.
    pub fn load(input: &Input, selection: &Selection) -> Result<Self> {
        let mut script = Self::unchecked(input, selection)?;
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
        let (config, bundle) = if is_bundle {
            let config = usable_config(input.config())?.with_environment_overrides();
            (
                config,
                Some(Bundle::new(
                    input,
                    &selection.parameters,
                    &selection.references,
                )?),
            )
        } else {
            let has_values = !selection.parameters.is_empty() || !selection.references.is_empty();
            ensure!(
                !has_values,
                "`--param`, `--parameter-set` and `--set` need a whole `porter.yaml`, and `{name}` has no `mixins`"
            );
            steps.iter_mut().for_each(spelling::restore);
            (Config::from_environment()?, None)
        };
        let invocation = Invocation::new(&input.value, selection);
        // From here on, a message may quote a step's values.
        for value in &invocation.sensitive {
            secrets::known().learn(value);
        }
        Ok(Self {
            action: ActionName(action.to_owned()),
            config,
            invocation,
            name: name.clone(),
            steps,
            bundle,
            target: selection.target.clone(),
            ready: BTreeMap::new(),
            named_providers: Vec::new(),
        })
    }

    fn check(&mut self) -> Result<()> {
        let (mut errors, mut missing) = (Vec::new(), BTreeSet::new());
        let mut rendered = Vec::new();
        for (index, step) in self.steps.iter().enumerate() {
            let mut open = BTreeSet::new();
            rendered.push(self.rendered(step, &BTreeMap::new(), &mut open));
            let templates = if open.is_empty() {
                Templates::Rendered
            } else {
                Templates::Unrendered
            };
            let outputs = self.steps[..index]
                .iter()
                .flat_map(|earlier| earlier.items("/outputs"));
            let promised: BTreeSet<String> = outputs
                .map(|output| format!("bundle.outputs.{}", output.text("/name")))
                .collect();
            missing.extend(open.difference(&promised).cloned());

            let (read, mut findings) = check::read_step(&rendered[index], &self.action, templates);
            if let Some(ReadStep { fields, step }) = read {
                self.named_providers
                    .extend(fields.providers.iter().flat_map(ProviderEntry::check));
                if open.is_empty() {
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
        if let Some(first) = missing.first() {
            let flag = first
                .strip_prefix("bundle.parameters.")
                .map_or(format!("--set {first}"), |name| format!("--param {name}"));
            let all = missing
                .iter()
                .map(String::as_str)
                .collect::<Vec<_>>()
                .join("`, `");
            bail!(
                Problem::new(format!("`{}` has no value for `{all}`", self.name))
                    .hint(format!("give each as in `{flag}=VALUE`"))
            );
        }
        ensure!(errors.is_empty(), "{}", errors.join("\n"));
        Ok(())
    }

    /// Porter has just named its one step itself.
    fn place(&self, index: usize) -> String {
        if self.is_single_step() {
            String::new()
        } else {
            format!("{}: `{}` step {}: ", self.name, self.action, index + 1)
        }
    }

    fn rendered(
        &self,
        step: &Value,
        outputs: &BTreeMap<String, String>,
        open: &mut BTreeSet<String>,
    ) -> Value {
        let mut step = match &self.bundle {
            Some(bundle) => bundle.render(step, outputs, open),
            None => step.clone(),
        };
        self.aim(&mut step);
        step
    }

    /// A step with its own kubeconfig means another cluster, and gets no context either.
    fn aim(&self, step: &mut Value) {
        let lacks = |step: &Value, key: &str| step[key].is_null() || step[key] == "";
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
        self.steps.len() == 1 && !self.is_bundle()
    }

    /// A step's fields with the outputs of earlier steps filled in.
    pub(crate) fn fields(&self, index: usize, outputs: &BTreeMap<String, String>) -> Value {
        self.steps
            .get(index)
            .map(|step| self.rendered(step, outputs, &mut BTreeSet::new()))
            .unwrap_or_default()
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
        let (step, findings) = check::read_step(fields, &self.action, templates);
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

/// False for a step that has no status.
fn turn_into_status(step: &mut Value) -> bool {
    let Some(fields) = step.as_object_mut() else {
        return true;
    };
    if let Some(key) = ["move", "export", "import"]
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

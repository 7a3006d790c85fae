//! Choosing an action, and listing its steps.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;

use super::Script;
use crate::error::Problem;
use crate::event;
use crate::kubectl::Config;
use crate::object::{Fields, secrets};
use crate::porter::config::usable_config;
use crate::porter::include::{self, Includer};
use crate::porter::input::{self, Input};
use crate::porter::invocation::{Invocation, Selection};
use crate::porter::listed::{RELOCATIONS, StepTemplates, Written};
use crate::porter::template_values::{Outputs, TemplateValues};
use crate::porter::unbuilt::Bundle;
use crate::porter::version::NAME;
use crate::porter::{bundle, emptied, images, parameters, running, spelling};
use crate::source::ActionName;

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
        let (name, is_bundle, actions) =
            (&input.name, input::is_bundle(&input.value), actions(input));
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

//! `lint`: what is wrong with a bundle's steps, and the form in which Porter reads that.

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::bundle::{self, local_path};
use super::bundle_context::BundleContext;
use super::check::{self, StepReader};
use super::config::read_config;
use super::findings::Findings;
use super::include::{self, Includer};
use super::input::{Input, is_bundle};
use super::invocation::Selection;
use super::listed::{ListedStep, StepTemplates, Written};
use super::template_values::TemplateValues;
use super::unbuilt::Bundle;
use super::version::NAME;
use super::{parameters, variable_files};
use crate::error::Problem;
use crate::object::Fields;
use crate::settings::{self, Templates, has_template};
use crate::source::ActionName;

const ERROR: u8 = 0;
const WARNING: u8 = 2;

pub struct Lint {
    pub is_error: bool,
    pub problem: Problem,
    /// Absent for the mixin's configuration.
    pub step: Option<StepLocation>,
}

#[derive(Clone)]
pub struct StepLocation {
    pub action: String,
    /// From 1, among this mixin's steps.
    pub number: usize,
    pub description: String,
}

/// Takes Porter's `lint` payload, a whole `porter.yaml`, or steps by action. Of `selection`, the action counts, and
/// the values that name included files.
pub fn lint(input: &Input, selection: &Selection) -> Result<Vec<Lint>> {
    let actions = input.value.get("actions").unwrap_or(&input.value);
    let beside = manifest_of_payload(input);
    let whole = (input.is_file() && is_bundle(&input.value)).then_some(input);
    let manifest = whole.or(beside.as_ref());
    let values = match manifest {
        Some(manifest) => Bundle::new(manifest, &parameters::settle(manifest, selection)?)?.1,
        None => TemplateValues::new(&Value::Null)?,
    };
    let mut linter = Linter {
        manifest,
        checks_all_in_context: whole.is_some(),
        folder: input.folder()?,
        templates: StepTemplates {
            values,
            input: Some(input.text.clone()),
        },
        found: located(read_config(input.config()).1, None),
        said: BTreeSet::new(),
    };
    if let Some(action) = &selection.action {
        ensure!(
            actions[action].is_array(),
            "`{}` has no action `{action}`",
            input.name
        );
    }
    for (action, entries) in actions.as_object().into_iter().flatten() {
        let is_selected = selection.action.as_ref().is_none_or(|name| name == action);
        if is_selected && bundle::is_action(action, entries) {
            // The manifest has the other mixins' steps too.
            let entries = beside
                .as_ref()
                .map_or(entries, |whole| &whole.value[action]);
            linter.lint_action(&ActionName(action.clone()), entries.items(""));
        }
    }
    Ok(linter.found)
}

/// Porter sends no declarations, but runs `lint` in the bundle's folder. Its `porter.yaml` is the one that is being
/// built if it has the same steps. It is needed only for included files, which Porter itself does not check.
fn manifest_of_payload(input: &Input) -> Option<Input> {
    let actions = input.value.get("actions")?.as_object()?;
    let mut steps = actions.values().flat_map(own_steps);
    if !steps.any(include::is_include) {
        return None;
    }
    let manifest = Input::read(Some(Input::default_file()?)).ok()?;
    let is_same = |(action, sent): (&String, &Value)| {
        let outline = |step| {
            (
                Fields::text(step, "/description"),
                Fields::text(step, "/include"),
            )
        };
        own_steps(sent)
            .map(outline)
            .eq(own_steps(&manifest.value[action]).map(outline))
    };
    actions.iter().all(is_same).then_some(manifest)
}

fn own_steps(entries: &Value) -> impl Iterator<Item = &Value> {
    entries.items("").iter().filter_map(|entry| entry.get(NAME))
}

struct Linter<'a> {
    /// The whole `porter.yaml`, where it is known.
    manifest: Option<&'a Input>,
    /// Under Porter, only what `include` adds is held against the manifest.
    checks_all_in_context: bool,
    folder: PathBuf,
    templates: StepTemplates,
    found: Vec<Lint>,
    /// What is wrong with a file is told once, however many actions include it.
    said: BTreeSet<String>,
}

impl Linter<'_> {
    fn lint_action(&mut self, action: &ActionName, entries: &[Value]) {
        let (mut earlier, mut number) = (Vec::new(), 0);
        for entry in entries {
            let Some(fields) = entry.get(NAME) else {
                earlier.push(entry.clone());
                continue;
            };
            number += 1;
            let mut findings = Findings::default();
            let written = Written {
                fields: fields.clone(),
                file: None,
                number,
            };
            for step in self.expand(written, action, &earlier, &mut findings) {
                let Findings { errors, warnings } = self.lint_step(&step, action, &earlier);
                let place = step.own.place_in_file().unwrap_or_default();
                for (is_error, messages) in [(true, errors), (false, warnings)] {
                    for message in messages {
                        let message = format!("{place}{message}");
                        if !step.is_included() || self.said.insert(message.clone()) {
                            findings.add(is_error, message);
                        }
                    }
                }
                earlier.push(json!({NAME: step.unfilled()}));
            }
            let location = StepLocation {
                action: action.0.clone(),
                number,
                description: fields.text("/description").into(),
            };
            self.found.extend(located(findings, Some(&location)));
        }
    }

    fn context<'a>(
        &'a self,
        action: &'a ActionName,
        earlier: &'a [Value],
    ) -> Option<BundleContext<'a>> {
        Some(BundleContext {
            document: &self.manifest?.value,
            folder: &self.folder,
            action: &action.0,
            earlier,
        })
    }

    fn expand(
        &mut self,
        step: Written,
        action: &ActionName,
        earlier: &[Value],
        findings: &mut Findings,
    ) -> Vec<ListedStep> {
        if let Some(name) = step.fields["include"].as_str()
            && let Some(context) = self.context(action, earlier)
        {
            context.check(&json!({"include": name}), findings);
            // Whether something else may yet make the file is for the context to say.
            if !has_template(name) && !self.folder.join(local_path(name)).exists() {
                return Vec::new();
            }
        }
        let includer = Includer {
            folder: &self.folder,
            action,
            templates: &self.templates,
            skips_open: true,
        };
        includer.steps(step).unwrap_or_else(|error| {
            let message = Problem::of(&error).to_string();
            if self.said.insert(message.clone()) {
                findings.add(true, message);
            }
            Vec::new()
        })
    }

    fn lint_step(&self, step: &ListedStep, action: &ActionName, earlier: &[Value]) -> Findings {
        let fields = step.unfilled();
        let reader = StepReader {
            action,
            templates: Templates::Unrendered,
            is_included: step.is_included(),
            folder: None,
        };
        let (_, mut findings) = check::read_step(&fields, reader);
        let own = earlier.iter().filter_map(|entry| entry.get(NAME));
        findings
            .errors
            .extend(check::shared_set(&Vec::from_iter(own.chain([&fields]))));
        for entry in settings::entries(&fields["variablesFrom"]) {
            let path = local_path(entry.text(""));
            if self.folder.join(&path).is_file()
                && let Err(error) = variable_files::read(&self.folder, &path)
            {
                findings.add(true, Problem::of(&error).to_string());
            }
        }
        if let Some((context, manifest)) = self.context(action, earlier).zip(self.manifest) {
            if step.is_included() || self.checks_all_in_context {
                context.check(&fields, &mut findings);
            }
            if step.is_included() {
                context.check_included(&step.own.fields, &manifest.text, &mut findings);
            }
        }
        findings
    }
}

fn located(findings: Findings, step: Option<&StepLocation>) -> Vec<Lint> {
    let errors = findings.errors.into_iter().map(|it| (true, it));
    let warnings = findings.warnings.into_iter().map(|it| (false, it));
    let lint = |(is_error, problem)| Lint {
        is_error,
        problem: Problem::from(problem),
        step: step.cloned(),
    };
    errors.chain(warnings).map(lint).collect()
}

pub fn lint_json(found: &[Lint]) -> Value {
    found.iter().map(for_porter).collect()
}

fn for_porter(lint: &Lint) -> Value {
    let (subject, code, location) = match &lint.step {
        None => ("configuration", 100, json!({})),
        Some(step) => {
            let location = json!({
                "Action": step.action,
                "Mixin": NAME,
                "StepNumber": step.number,
                "StepDescription": step.description,
            });
            ("step", 200, location)
        }
    };
    let (level, code, adjective) = if lint.is_error {
        (ERROR, code, "Invalid")
    } else {
        (WARNING, code + 1, "Questionable")
    };
    json!({
        "Level": level,
        "Code": format!("{NAME}-{code}"),
        "Title": format!("{adjective} {NAME} {subject}"),
        "Message": lint.problem.to_string(),
        "URL": "",
        "Location": location,
    })
}

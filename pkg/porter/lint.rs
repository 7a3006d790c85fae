//! `lint`: what is wrong with a bundle's steps, and the form in which Porter reads that.

use serde_json::{Value, json};

use super::bundle_context::BundleContext;
use super::config::read_config;
use super::findings::Findings;
use super::input::{Input, is_bundle};
use super::version::NAME;
use super::{bundle, check};
use crate::error::Problem;
use crate::object::Fields;
use crate::settings::Templates;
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

/// Takes Porter's `lint` payload, a whole `porter.yaml`, or steps by action.
pub fn lint(input: &Input) -> Vec<Lint> {
    let actions = input.value.get("actions").unwrap_or(&input.value);
    let mut found = located(read_config(input.config()).1, None);
    for (action, entries) in actions.as_object().into_iter().flatten() {
        if bundle::is_action(action, entries) {
            found.extend(lint_action(input, action, entries.items("")));
        }
    }
    found
}

fn lint_action(input: &Input, action: &str, entries: &[Value]) -> Vec<Lint> {
    let (mut found, mut steps) = (Vec::new(), Vec::new());
    for (position, entry) in entries.iter().enumerate() {
        let Some(step) = entry.get(NAME) else {
            continue;
        };
        steps.push(step);
        let (_, mut findings) =
            check::read_step(step, &ActionName(action.into()), Templates::Unrendered);
        findings.errors.extend(check::shared_set(&steps));
        if let Some(file) = &input.file
            && is_bundle(&input.value)
        {
            let context = BundleContext {
                document: &input.value,
                file,
                action,
                earlier: &entries[..position],
            };
            context.check(step, &mut findings);
        }
        let location = StepLocation {
            action: action.into(),
            number: steps.len(),
            description: step.text("/description").into(),
        };
        found.extend(located(findings, Some(&location)));
    }
    found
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

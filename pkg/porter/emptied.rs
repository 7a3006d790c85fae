//! A `namespace`, `context` or `kubeConfig` that a template has left empty, which would send a step to the default.
//!
//! That stands where it is meant or promised: for a parameter whose own default is empty, for a template with no quotes
//! in `porter.yaml`, which Porter makes null, and for a step that the Go mixin could run.

use std::collections::BTreeSet;

use anyhow::{Result, bail};
use serde_json::{Value, json};

use super::input::Input;
use super::invocation::bundle_json;
use super::listed::{ListedStep, StepTemplates, Written};
use super::template_values::Outputs;
use super::version::NAME;
use super::{check, include, running};
use crate::error::Problem;
use crate::object::Fields;
use crate::settings::{has_template, is_unset};

const AIMING: [&str; 3] = ["namespace", "context", "kubeConfig"];

/// `filled` is what has become of `step`.
pub fn check(
    step: &ListedStep,
    filled: &Value,
    templates: &StepTemplates,
    outputs: &Outputs,
) -> Result<()> {
    let is_new = step.is_included() || include::is_include(filled);
    let has_empty = AIMING
        .iter()
        .any(|key| filled.get(key).is_some_and(is_unset));
    if !is_new && (!has_empty || check::has_only_old_fields(&step.own.fields)) {
        return Ok(());
    }
    for written in [&step.own].into_iter().chain(&step.beside) {
        for key in AIMING {
            let field = Written {
                fields: json!({key: written.fields[key]}),
                file: written.file.clone(),
                ..*written
            };
            let value = templates.fill(&field, outputs, &mut BTreeSet::new())[key].take();
            let is_emptied = value == "" || (is_new && value.is_null());
            let mut references = templates
                .values
                .template
                .captures_iter(field.fields[key].text(""));
            if is_emptied
                && is_unset(&filled[key])
                && let Some(found) =
                    references.find(|found| templates.values.must_be_given(&found[1]))
            {
                bail!(
                    Problem::new(format!("`{key}` is empty, since `{}` is", &found[1])).hint(
                        "give it a value; a parameter with `default: \"\"` may be empty, which means the kubeconfig's default"
                    )
                );
            }
        }
    }
    Ok(())
}

/// The same for a step that Porter has filled in, whose templates are still in the image's `porter.yaml`.
pub fn check_as_sent(sent: &Value, action: &str) -> Result<()> {
    let has_empty = AIMING.iter().any(|key| sent.get(key).is_some_and(is_unset));
    if !has_empty || check::has_only_old_fields(sent) || bundle_json().is_null() {
        return Ok(());
    }
    let Some(file) = Input::default_file() else {
        return Ok(());
    };
    let manifest = Input::read(Some(file))?;
    let templates = StepTemplates {
        values: running::values(action)?,
        input: Some(manifest.text),
    };
    let keys = |step: &Value| {
        step.as_object()
            .map(|fields| BTreeSet::from_iter(fields.keys().cloned()))
    };
    for entry in manifest.value[action].items("") {
        let (fields, description) = (&entry[NAME], entry[NAME].text("/description"));
        if keys(fields) == keys(sent)
            && (description == sent.text("/description") || has_template(description))
        {
            let own = Written {
                fields: fields.clone(),
                file: None,
                number: 1,
            };
            let beside = Vec::new();
            check(
                &ListedStep { own, beside },
                sent,
                &templates,
                &Outputs::new(),
            )?;
        }
    }
    Ok(())
}

//! Reads a step and finds what is wrong with it. `lint` and a real run go by the same rules.

#[cfg(test)]
mod tests;

use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::fields::StepFields;
use super::findings::Findings;
use super::meaning::Interpretation;
use super::stages;
use super::step::Step;
use super::{idle, variable_files};
use crate::error::Problem;
use crate::object::Fields;
use crate::settings::{self, Templates, UnknownKey};
use crate::source::ActionName;

/// The Go mixin's fields. It ignored every other key, so existing bundles have such keys.
const OLD_FIELDS: [&str; 15] = [
    "description",
    "namespace",
    "manifests",
    "selector",
    "context",
    "kubeConfig",
    "validate",
    "record",
    "wait",
    "force",
    "gracePeriod",
    "overwrite",
    "prune",
    "timeout",
    "outputs",
];
/// These choose the target or narrow the work, so a step that lacks one does harm elsewhere.
const AIMING_FIELDS: [&str; 6] = [
    "namespace",
    "context",
    "kubeConfig",
    "selector",
    "manifests",
    "dryRun",
];
const NEW_OUTPUT_FIELDS: [&str; 5] = ["base64Decode", "kubeConfigOf", "path", "report", "wait"];
const IGNORED_ON_INSTALL: [&str; 4] = ["force", "prune", "overwrite", "gracePeriod"];
const IGNORED_ON_UNINSTALL: &[&str] = &[
    "createNamespace",
    "record",
    "validate",
    "overwrite",
    "prune",
    "waitFor",
    "readyWhen",
];
const ONLY_ON_UNINSTALL: [&str; 3] = ["deleteCRDs", "deleteNamespaces", "ifUnreachable"];

/// Both of a step's types.
pub struct ReadStep {
    pub fields: StepFields,
    pub step: Step,
}

/// The circumstances in which a step is read.
#[derive(Clone, Copy)]
pub struct StepReader<'a> {
    pub action: &'a ActionName,
    pub templates: Templates,
    /// The mixin has filled in such a step itself, and has passed over what the action does not use.
    pub is_included: bool,
    /// Where the files of `variablesFrom` are, if they are to be read.
    pub folder: Option<&'a Path>,
}

/// The step is absent when it has errors of type, or when too much of it is templates.
pub fn read_step(value: &Value, reader: StepReader) -> (Option<ReadStep>, Findings) {
    let (action, templates) = (reader.action, reader.templates);
    let (mut value, mut findings) = (value.clone(), Findings::default());
    if !reader.is_included {
        if templates == Templates::Rendered
            && let Some(error) = unrendered(&value)
        {
            findings.errors.push(error.to_string());
            return (None, findings);
        }
        for unused in pass_over_unused(&mut value, action) {
            findings.add(false, format!("{unused} is ignored in `{action}`"));
        }
    }
    let reading = settings::read::<StepFields>(&value, templates);
    findings.errors.extend(reading.problems);

    let is_unknown = |key: &str| {
        reading
            .unknown
            .iter()
            .any(|unknown| unknown.parent.is_empty() && unknown.key == key)
    };
    let is_new = |(key, value): (&String, &Value)| {
        !OLD_FIELDS.contains(&key.as_str()) && !is_unknown(key) && !value.is_null()
    };
    let uses_new_field = value.as_object().into_iter().flatten().any(is_new)
        || value
            .items("/outputs")
            .iter()
            .any(|output| NEW_OUTPUT_FIELDS.iter().any(|key| !output[key].is_null()));
    for unknown in &reading.unknown {
        let suggestion = unknown
            .suggestion
            .clone()
            .or_else(|| aiming_field_in(unknown));
        let is_new = |meant: &str| unknown.parent.is_empty() && !OLD_FIELDS.contains(&meant);
        let matters = suggestion
            .as_deref()
            .is_some_and(|meant| AIMING_FIELDS.contains(&meant) || is_new(meant));
        findings.add(
            reader.is_included || uses_new_field || matters,
            UnknownKey {
                suggestion,
                ..unknown.clone()
            }
            .to_string(),
        );
    }
    if value
        .get("dryRun")
        .is_some_and(|given| given.is_null() || given == "")
    {
        findings.errors.push(
            "`dryRun` is empty; give `true` or `false`, and check the parameter that fills it"
                .into(),
        );
    }
    let prunes = reading
        .value
        .as_ref()
        .is_some_and(|step| step.prune == Some(true) || step.apply_set().is_some());
    for key in ["manifests", "kustomize"] {
        if prunes && !action.is_uninstall() && value.get(key).is_some_and(has_empty_entry) {
            findings.errors.push(format!(
                "`{key}` has an empty entry, whose objects would be pruned; check the parameter \
                 that fills it, or remove it"
            ));
        }
    }
    let Some(mut fields) = reading.value else {
        return (None, findings);
    };
    if let Some(folder) = reader.folder
        && let Err(error) = variable_files::merge(&mut fields, folder, templates)
    {
        findings.add(true, Problem::of(&error).to_string());
    }
    let mut meant = Interpretation {
        fields: &fields,
        written: &value,
        action,
        templates,
        findings: &mut findings,
    };
    let mut step = meant.step();
    stages::add(&mut step, meant);
    idle::check(&fields, &value, action, &mut findings);
    (Some(ReadStep { fields, step }), findings)
}

/// Whether the Go mixin could run the step.
pub fn has_only_old_fields(step: &Value) -> bool {
    let mut keys = step
        .as_object()
        .into_iter()
        .flat_map(|fields| fields.keys());
    let known = settings::schema_of::<StepFields>();
    keys.all(|key| OLD_FIELDS.contains(&key.as_str()) || known["properties"][key].is_null())
}

/// The field that a key such as `kubeContext` or `ns` is another word for.
fn aiming_field_in(unknown: &UnknownKey) -> Option<String> {
    let key = unknown.key.to_lowercase().replace(['-', '_'], "");
    let key = match key.as_str() {
        "ns" => "namespace",
        "ctx" | "kubectx" => "context",
        "kubecfg" | "kubeconf" => "kubeconfig",
        other => other,
    };
    let fields: &[&str] = if unknown.parent.is_empty() {
        &AIMING_FIELDS
    } else {
        &[]
    };
    let field = fields
        .iter()
        .find(|field| key.contains(field.to_lowercase().trim_end_matches('s')))?;
    Some((*field).to_owned())
}

/// The error for a template that Porter should have filled in.
fn unrendered(step: &Value) -> Option<Problem> {
    static TEMPLATE: LazyLock<Option<Regex>> = LazyLock::new(|| {
        let anywhere = r"(?:\$\{|\{\{)\s*(?:bundle|installation)\.[\w.-]+\s*\}\}?";
        // Other programs have `${env.NAME}` too, which a value may hold among other text.
        let alone = r#""\$\{\s*env\.\w+\s*\}""#;
        Regex::new(&format!("{anywhere}|{alone}")).ok()
    });
    step.as_object()?
        .iter()
        .filter(|(key, _)| *key != "description")
        .find_map(|(key, value)| {
            let text = value.to_string();
            let template = TEMPLATE.as_ref()?.find(&text)?.as_str().trim_matches('"');
            let problem = Problem::new(format!(
                "`{key}` holds `{template}`, which Porter has not filled in"
            ));
            Some(problem.hint(
                "Porter leaves the templates of an action that is a YAML alias, as in `upgrade: \
                 *install`, so write its steps out; and it takes `${ }` from `schemaVersion: \
                 1.0.0` on, `{{ }}` before",
            ))
        })
}

/// A list may come as one entry, or as JSON from a parameter.
fn has_empty_entry(entries: &Value) -> bool {
    match entries {
        Value::Array(entries) => entries.contains(&Value::Null),
        Value::String(text) => {
            text.is_empty()
                || serde_json::from_str::<Vec<Value>>(text)
                    .is_ok_and(|list| list.contains(&Value::Null))
        }
        other => other.is_null(),
    }
}

/// Removes what `action` does not use, and names it.
pub fn pass_over_unused(step: &mut Value, action: &ActionName) -> Vec<String> {
    let mut unused = Vec::new();
    let Value::Object(fields) = step else {
        return unused;
    };
    let ignored = match (action.is_install(), action.is_uninstall()) {
        (true, _) => [&IGNORED_ON_INSTALL[..], &ONLY_ON_UNINSTALL].concat(),
        (_, true) => IGNORED_ON_UNINSTALL.to_vec(),
        _ => ONLY_ON_UNINSTALL.to_vec(),
    };
    for key in ignored {
        if fields.remove(key).is_some_and(|value| !value.is_null()) {
            unused.push(format!("`{key}`"));
        }
    }
    if let (true, Some(Value::Array(outputs))) = (action.is_uninstall(), fields.get_mut("outputs"))
    {
        for output in outputs.extract_if(.., |output| {
            output["kubeConfigOf"].is_null() && output["report"].is_null()
        }) {
            unused.push(format!("the output `{}`", output.text("/name")));
        }
    }
    unused
}

/// The error for the last of `steps`, if an earlier one uses the same set: each would prune the other's objects.
pub fn shared_set(steps: &[&Value]) -> Option<String> {
    let (last, earlier) = steps.split_last().filter(|(last, _)| {
        !last["applySet"].is_null() && last["applySet"] != "" && last["status"] != true
    })?;
    let is_same = |step: &&Value| {
        [
            "applySet",
            "namespace",
            "context",
            "kubeConfig",
            "local",
            "dryRun",
            "status",
        ]
        .iter()
        .all(|key| step[key] == last[key])
    };
    let other = earlier.iter().position(is_same)? + 1;
    Some(format!(
        "step {other} has the same `applySet`, so each would remove the other's objects; give \
         each its own"
    ))
}

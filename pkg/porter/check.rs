//! Reads a step and finds what is wrong with it. `lint` and a real run go by the same rules.

use std::sync::LazyLock;

use anyhow::{Result, ensure};
use regex::Regex;
use serde_json::Value;

use super::idle;
use super::step::{ActionName, OutputSource, Step, WaitTarget};
use crate::capi::provider::ProviderEntry;
use crate::capi::template::ClusterEntry;
use crate::object::{Fields, Selector, names};
use crate::settings::{self, Templates, UnknownKey, given, has_template};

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
const IGNORED_ON_UNINSTALL: [&str; 5] = ["record", "validate", "overwrite", "prune", "waitFor"];
const ONLY_ON_UNINSTALL: [&str; 3] = ["deleteCRDs", "deleteNamespaces", "ifUnreachable"];

#[derive(Default)]
pub struct Findings {
    pub errors: Vec<String>,
    pub warnings: Vec<String>,
}

impl Findings {
    pub fn add(&mut self, is_error: bool, message: impl Into<String>) {
        if is_error {
            &mut self.errors
        } else {
            &mut self.warnings
        }
        .push(message.into());
    }
}

/// The step is absent when it has errors of type, or when too much of it is templates.
pub fn read_step(
    value: &Value,
    action: &ActionName,
    templates: Templates,
) -> (Option<Step>, Findings) {
    let mut findings = Findings::default();
    if templates == Templates::Rendered
        && let Some(error) = unrendered(value)
    {
        findings.errors.push(error);
        return (None, findings);
    }
    let value = without_ignored(value, action, &mut findings);
    let reading = settings::read::<Step>(&value, templates);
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
            uses_new_field || matters,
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
    for key in ["manifests", "kustomize"]
        .into_iter()
        .filter(|_| prunes && !action.is_uninstall())
    {
        if value.get(key).is_some_and(has_empty_entry) {
            findings.errors.push(format!("`{key}` has an empty entry, whose objects would be pruned; check the parameter that fills it, or remove it"));
        }
    }
    if let Some(step) = &reading.value {
        let is_open =
            |key: &str| templates == Templates::Unrendered && has_template(&value[key].to_string());
        check(step, action, is_open, &mut findings);
        idle::check(step, &value, action, &mut findings);
    }
    (reading.value, findings)
}

/// The field that a key such as `kubeContext` or `ns` is another word for.
fn aiming_field_in(unknown: &UnknownKey) -> Option<String> {
    let key = unknown.key.to_lowercase().replace(['-', '_'], "");
    let key = if key == "ns" { "namespace" } else { &key };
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
fn unrendered(step: &Value) -> Option<String> {
    static TEMPLATE: LazyLock<Option<Regex>> = LazyLock::new(|| {
        let anywhere = r"(?:\$\{|\{\{)\s*(?:bundle|installation)\.[\w.-]+\s*\}\}?";
        // Other programs have `${env.NAME}` too, which a value may hold among other text.
        let alone = r#""\$\{\s*env\.\w+\s*\}""#;
        Regex::new(&format!("{anywhere}|{alone}")).ok()
    });
    step.as_object()?.iter().filter(|(key, _)| *key != "description").find_map(|(key, value)| {
        let text = value.to_string();
        let template = TEMPLATE.as_ref()?.find(&text)?.as_str().trim_matches('"');
        Some(format!(
            "`{key}` holds `{template}`, which Porter has not filled in\n\
             hint: Porter leaves the templates of an action that is a YAML alias, as in `upgrade: *install`, so write \
             its steps out; and it takes `${{ }}` from `schemaVersion: 1.0.0` on, `{{{{ }}}}` before"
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

fn without_ignored(value: &Value, action: &ActionName, findings: &mut Findings) -> Value {
    let Value::Object(mut fields) = value.clone() else {
        return value.clone();
    };
    let ignored = match (action.is_install(), action.is_uninstall()) {
        (true, _) => [&IGNORED_ON_INSTALL[..], &ONLY_ON_UNINSTALL].concat(),
        (_, true) => IGNORED_ON_UNINSTALL.to_vec(),
        _ => ONLY_ON_UNINSTALL.to_vec(),
    };
    for key in ignored {
        if fields.remove(key).is_some_and(|value| !value.is_null()) {
            findings
                .warnings
                .push(format!("`{key}` is ignored in `{action}`"));
        }
    }
    if let (true, Some(Value::Array(outputs))) = (action.is_uninstall(), fields.get_mut("outputs"))
    {
        for output in outputs.extract_if(.., |output| {
            output["kubeConfigOf"].is_null() && output["report"].is_null()
        }) {
            findings.warnings.push(format!(
                "the output `{}` is ignored in `{action}`",
                output.text("/name")
            ));
        }
    }
    fields.into()
}

/// `is_open` tells a field whose value is not known yet.
fn check(
    step: &Step,
    action: &ActionName,
    is_open: impl Fn(&str) -> bool,
    findings: &mut Findings,
) {
    let prunes = step.prune == Some(true);
    let has_set = step.apply_set().is_some();
    let relocations = [
        step.move_clusters.is_some(),
        step.export.is_some(),
        step.import.is_some(),
    ];
    let has_sources =
        step.has_manifests() || has_set || !step.providers.is_empty() || !step.clusters.is_empty();
    let contradictions = [
        (
            step.force == Some(true) && step.grace_period.is_some_and(|seconds| seconds != 0),
            "`gracePeriod` must be 0 when `force` is true; remove one of them",
        ),
        (
            prunes && step.selector().is_none() && step.has_manifests(),
            "`prune` needs a `selector`; add one, or use `applySet`",
        ),
        (
            prunes && step.is_forced(),
            "`prune` cannot be used with `force` or `gracePeriod: 0`; use `applySet` to prune",
        ),
        (
            prunes && step.server_side == Some(true),
            "`prune` cannot be used with `serverSide`; use `applySet` to prune",
        ),
        (
            prunes && has_set,
            "`prune` and `applySet` both remove objects; keep one of them",
        ),
        (
            has_set
                && !step.has_manifests()
                && !action.is_uninstall()
                && !is_open("manifests")
                && !is_open("kustomize"),
            "`applySet` has no `manifests` or `kustomize`, which would remove the whole set; to do that, use it in `uninstall`",
        ),
        (
            relocations.iter().filter(|is_given| **is_given).count() + usize::from(has_sources) > 1,
            "`move`, `export` and `import` each stand alone; give each a step of its own",
        ),
    ];
    findings.errors.extend(
        contradictions
            .iter()
            .filter(|(applies, _)| *applies)
            .map(|(_, message)| (*message).to_owned()),
    );

    let fields: [(&str, Result<()>); 9] = [
        (
            "selector",
            step.selector()
                .map_or(Ok(()), |selector| Selector::parse(selector).map(drop)),
        ),
        (
            "namespace",
            step.namespace()
                .map_or(Ok(()), |name| names::check_label("`namespace`", name)),
        ),
        (
            "applySet",
            step.apply_set()
                .map_or(Ok(()), |name| names::check_subdomain("`applySet`", name)),
        ),
        (
            "providers",
            ProviderEntry::check_all(&step.providers).map(drop),
        ),
        (
            "certManager",
            step.cert_manager
                .as_ref()
                .map_or(Ok(()), |settings| settings.check()),
        ),
        ("images", step.images.check()),
        (
            "clusters",
            ClusterEntry::check_all(&step.clusters).map(drop),
        ),
        (
            "move",
            step.move_clusters
                .as_ref()
                .map_or(Ok(()), |settings| settings.check()),
        ),
        (
            "waitFor",
            step.wait_targets().into_iter().try_for_each(check_wait),
        ),
    ];
    for (key, result) in fields {
        findings.errors.extend(
            result
                .err()
                .filter(|_| !is_open(key))
                .map(|error| format!("{error:#}")),
        );
    }
    for (index, output) in step.outputs.iter().enumerate() {
        match output.source() {
            Err(_) if is_open("outputs") => {}
            Err(error) => findings.errors.push(format!("`outputs[{index}]`: {error}")),
            Ok(OutputSource::Object { json_path, .. }) if !json_path.contains('{') => findings.warnings.push(format!(
                "`outputs[{index}].jsonPath` has no braces, so kubectl prints it as it stands; write `{{.{}}}`",
                json_path.trim_start_matches(['$', '.'])
            )),
            Ok(_) => {}
        }
    }
}

fn check_wait(target: &WaitTarget) -> Result<()> {
    let resource = &target.resource;
    ensure!(
        resource
            .split_once('/')
            .is_some_and(|(kind, name)| !kind.is_empty()
                && !name.is_empty()
                && !name.contains('/')),
        "`waitFor`: `{resource}` is not `TYPE/NAME`, such as `deployment/web`"
    );
    let (condition, json_path) = (given(&target.condition), given(&target.json_path));
    ensure!(
        condition.is_none() || json_path.is_none(),
        "`waitFor`: `{resource}` has both `condition` and `jsonPath`; list it twice"
    );
    ensure!(
        target.value.is_none() || condition.or(json_path).is_some(),
        "`waitFor`: `{resource}` has a `value`, but no `jsonPath` or `condition` to compare it with"
    );
    ensure!(
        given(&target.value).is_none()
            || !condition.is_some_and(|condition| condition.contains('=')),
        "`waitFor`: `{resource}` has a status both after `=` and as `value`; keep one of them"
    );
    ensure!(
        json_path.is_none_or(|path| path.contains('{')),
        "`waitFor`: the `jsonPath` of `{resource}` needs braces, as in `{{.status.phase}}`"
    );
    Ok(())
}

/// The error for the last of `steps`, if an earlier one uses the same set: each would prune the other's objects.
pub fn shared_set(steps: &[&Value]) -> Option<String> {
    let (last, earlier) = steps
        .split_last()
        .filter(|(last, _)| !last["applySet"].is_null() && last["applySet"] != "")?;
    let is_same = |step: &&Value| {
        ["applySet", "namespace", "context", "kubeConfig", "dryRun"]
            .iter()
            .all(|key| step[key] == last[key])
    };
    let other = earlier.iter().position(is_same)? + 1;
    Some(format!(
        "step {other} has the same `applySet`, so each would remove the other's objects; give each its own"
    ))
}

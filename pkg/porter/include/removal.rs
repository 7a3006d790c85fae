//! Included steps on uninstall. They run in reverse, so the outputs that later ones use are read first, in the order
//! written, while their objects are still there.

use regex::Regex;
use serde_json::{Map, Value};

use crate::object::Fields;
use crate::porter::check;
use crate::porter::listed::{ListedStep, RELOCATIONS, switch};
use crate::source::ActionName;

/// Stands for an output whose object is gone, as when an uninstall is run again. Unlike empty text, which may mean the
/// default namespace, it names nothing that exists.
pub const UNAVAILABLE: &str = "output-not-available";

const SOURCES: [&str; 5] = [
    "manifests",
    "kustomize",
    "applySet",
    "providers",
    "clusters",
];
/// What says where outputs are read.
const AIMING: [&str; 7] = [
    "namespace",
    "context",
    "kubeConfig",
    "local",
    "timeout",
    "dryRun",
    "ifUnreachable",
];

pub fn reverse(steps: Vec<ListedStep>, action: &ActionName, template: &Regex) -> Vec<ListedStep> {
    let (mut readers, mut removals) = (Vec::new(), Vec::new());
    // What the steps after the current one refer to.
    let mut references = Vec::new();
    for mut step in steps.into_iter().rev() {
        let is_used = |output: &&Value| {
            let reference = format!("bundle.outputs.{}", output.text("/name"));
            let is_wanted = references.contains(&reference) || !output["path"].is_null();
            is_wanted && output["report"].is_null()
        };
        let reader = reader_of(&step, step.outputs().iter().filter(is_used));
        check::pass_over_unused(&mut step.own.fields, action);
        if let Some(Value::Array(outputs)) = step.own.fields.get_mut("outputs") {
            outputs.retain(|output| !output["report"].is_null());
        }
        let removal = has_work(&step).then_some(step);
        for kept in reader.iter().chain(&removal) {
            let text = kept.unfilled().to_string();
            let found = template.captures_iter(&text);
            references.extend(found.map(|found| found[1].to_owned()));
        }
        readers.extend(reader);
        removals.extend(removal);
    }
    readers.reverse();
    readers.extend(removals);
    readers
}

/// A step that only waits or checks has nothing to undo, and would hold up the uninstall of what is broken.
fn has_work(step: &ListedStep) -> bool {
    let fields = &step.own.fields;
    let mut keys = SOURCES.into_iter().chain(RELOCATIONS).chain(["local"]);
    let has_objects = keys.any(|key| fields.get(key).is_some());
    (has_objects || !step.outputs().is_empty()) && switch(&fields["status"]) != Some(true)
}

/// A step that gives these outputs of `step`, and does nothing else.
fn reader_of<'a>(
    step: &ListedStep,
    outputs: impl Iterator<Item = &'a Value>,
) -> Option<ListedStep> {
    let own = &step.own.fields;
    let outputs: Vec<Value> = outputs.map(|output| placed(output, own)).collect();
    let names: Vec<&str> = outputs.iter().map(|output| output.text("/name")).collect();
    if names.is_empty() {
        return None;
    }
    let mut fields = Map::new();
    let description = format!("Read `{}` for the steps that use it", names.join("`, `"));
    fields.insert("description".into(), description.into());
    fields.insert("outputs".into(), outputs.into());
    for key in AIMING {
        fields.extend(own.get(key).map(|value| (key.to_owned(), value.clone())));
    }
    let mut reader = step.clone();
    if let Some(kubeconfig) = step.self_managed_kubeconfig() {
        // The step's own cluster was only for the bootstrap, and this one goes before the uninstall ends.
        fields.retain(|key, _| key != "context" && key != "local");
        fields.insert("kubeConfig".into(), kubeconfig.into());
        fields.insert("ifUnreachable".into(), "skip".into());
        reader.keep_own_cluster();
    }
    reader.own.fields = fields.into();
    Some(reader)
}

/// A cluster's kubeconfig is in the namespace of its entry.
fn placed(output: &Value, step: &Value) -> Value {
    let mut clusters = step.items("/clusters").iter();
    let entry = clusters.find(|entry| entry.get("name") == output.get("kubeConfigOf"));
    let mut output = output.clone();
    if let (Some(fields), Some(entry)) = (output.as_object_mut(), entry) {
        fields
            .entry("namespace")
            .or_insert(entry["namespace"].clone());
    }
    output
}

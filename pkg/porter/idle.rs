//! Fields that their author counts on, in a step that has nothing for them to act on.

use serde_json::Value;

use super::fields::StepFields;
use super::findings::Findings;
use crate::source::ActionName;

const MANIFESTS: &[&str] = &["manifests", "kustomize"];
const APPLIED: &[&str] = &["manifests", "kustomize", "providers", "clusters"];
const PROVIDERS: &[&str] = &["providers"];
const OBJECTS: &[&str] = &[
    "manifests",
    "kustomize",
    "applySet",
    "providers",
    "clusters",
    "move",
    "export",
    "import",
];

/// When a field that has nothing to act on is an error.
#[derive(Clone, Copy, PartialEq)]
enum Refused {
    Always,
    /// An uninstall step is often a copy of the install step, and nothing depends on the field there.
    WhenApplying,
    /// The Go mixin has the field, and steps of outputs alone in which it does nothing.
    BesideObjects,
}

/// Each field, with the fields of which it needs one.
const NEEDS: &[(&str, &[&str], Refused)] = &[
    (
        "selector",
        &["manifests", "kustomize", "applySet"],
        Refused::BesideObjects,
    ),
    ("prune", MANIFESTS, Refused::BesideObjects),
    ("record", MANIFESTS, Refused::BesideObjects),
    (
        "force",
        &[
            "manifests",
            "kustomize",
            "applySet",
            "providers",
            "clusters",
        ],
        Refused::BesideObjects,
    ),
    ("recursive", &["manifests"], Refused::WhenApplying),
    ("variables", APPLIED, Refused::WhenApplying),
    ("variablesFrom", APPLIED, Refused::WhenApplying),
    ("createNamespace", &["namespace"], Refused::Always),
    ("serverSide", APPLIED, Refused::WhenApplying),
    ("restartOnChange", APPLIED, Refused::WhenApplying),
    ("extensionEndpoints", APPLIED, Refused::WhenApplying),
    ("images", APPLIED, Refused::WhenApplying),
    ("pullSecrets", APPLIED, Refused::WhenApplying),
    ("operator", PROVIDERS, Refused::WhenApplying),
    ("allow", PROVIDERS, Refused::WhenApplying),
    ("certManager", PROVIDERS, Refused::WhenApplying),
    (
        "clusterctlConfig",
        &["providers", "clusters", "outputs", "repository"],
        Refused::WhenApplying,
    ),
    ("deleteCRDs", PROVIDERS, Refused::Always),
    ("deleteNamespaces", PROVIDERS, Refused::Always),
];

/// `fields` is the step as written, where a template that is still open counts as a value.
pub fn check(step: &StepFields, fields: &Value, action: &ActionName, findings: &mut Findings) {
    let has_any = |keys: &[&str]| keys.iter().any(|key| says_something(&fields[key]));
    for (key, needs, refused) in NEEDS.iter().copied() {
        // A parameter may leave a list empty, which the author has allowed for.
        if !says_something(&fields[key]) || needs.iter().any(|need| fields.get(need).is_some()) {
            continue;
        }
        let is_error = match refused {
            Refused::Always => true,
            Refused::WhenApplying => !action.is_uninstall(),
            Refused::BesideObjects => has_any(OBJECTS),
        };
        let needs = needs.join("` or `");
        findings.add(
            is_error,
            format!("`{key}` does nothing in a step without `{needs}`; remove it, or move it to such a step"),
        );
    }
    if step.waits_for_ready() && !has_any(APPLIED) {
        findings.errors.push(
            "`waitFor: ready` has nothing to wait for, since the step applies no objects; \
             name them, as in `waitFor: [{resource: deployment/web}]`"
                .into(),
        );
    }
    if step.namespace().is_some()
        && has_any(PROVIDERS)
        && !has_any(&["manifests", "kustomize", "clusters", "outputs"])
        && step.wait_targets().is_empty()
    {
        findings
            .warnings
            .push("providers do not go to the step's `namespace`; give each entry its own".into());
    }
}

fn says_something(value: &Value) -> bool {
    match value {
        Value::Null | Value::Bool(false) => false,
        Value::String(text) => !["", "false", "[]", "{}"].contains(&text.trim()),
        Value::Array(items) => items.iter().any(says_something),
        Value::Object(map) => !map.is_empty(),
        _ => true,
    }
}

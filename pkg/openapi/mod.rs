//! Defaulting and validation against a structural schema, as the API server does for custom resources.

mod constraints;
mod node;
mod normalize;
mod rules;
#[cfg(test)]
mod tests;

use serde_json::Value;

use crate::object::{Crd, Fields, diff};
use node::SchemaNode;
pub use normalize::{apply_defaults, prune_unknown};

/// What the API server would make of a write to a custom resource.
pub struct Admission {
    /// Pruned and defaulted too, as the server reads it from storage, so that this alone is no change.
    pub before: Option<Value>,
    pub after: Value,
    /// The paths of the fields that were written and that the schema lacks.
    pub unknown_fields: Vec<String>,
    /// Each led by its field's path. A write that changes nothing has none.
    pub problems: Vec<String>,
}

/// Checks a write of `written`, which turns `live` into `merged`, against a CRD that no server has yet. `None` when
/// `crd` does not serve that version.
pub fn admit(crd: Crd, written: &Value, live: Option<&Value>, merged: Value) -> Option<Admission> {
    let version = crd
        .version(written.version())
        .filter(|version| version.is_served)?;
    let mut admission = Admission {
        before: live.cloned(),
        after: merged,
        unknown_fields: Vec::new(),
        problems: Vec::new(),
    };
    let Some(schema) = version.schema else {
        return Some(admission);
    };
    admission.unknown_fields = prune_unknown(schema, &mut written.clone(), true);
    for state in admission.before.iter_mut().chain([&mut admission.after]) {
        prune_unknown(schema, state, true);
        apply_defaults(schema, state);
    }
    let (before, after) = (admission.before.as_ref(), &admission.after);
    if !before.is_some_and(|before| diff::is_same(before, after)) {
        admission.problems = validate(schema, after, before);
    }
    Some(admission)
}

/// What the API server would hold against `value`, each problem led by its field path.
///
/// With `old`, transition rules run, and a field that has not changed is forgiven. A CEL rule or a pattern that
/// cannot be evaluated here is passed over with a warning. No message repeats a value, unless a rule's own
/// `messageExpression` does.
pub fn validate(schema: &Value, value: &Value, old: Option<&Value>) -> Vec<String> {
    let root = SchemaNode {
        schema,
        value,
        old,
        path: String::new(),
    };
    let mut problems = constraints::check(&root);
    // Rules take the types and required fields for granted.
    if problems.is_empty() {
        problems = rules::check(&root);
    }
    problems
}

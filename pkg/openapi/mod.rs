//! Defaulting and validation against a structural schema, as the API server does for custom resources.

mod constraints;
mod normalize;
mod rules;
#[cfg(test)]
mod tests;

use std::cell::RefCell;
use std::collections::HashSet;

use serde_json::Value;

use crate::event;
use crate::object::Fields;

pub use normalize::{apply_defaults, prune_unknown};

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

/// Says it once, however many objects `source` applies to.
fn warn_unchecked(what: &str, source: &str) {
    thread_local! {
        static WARNED: RefCell<HashSet<String>> = RefCell::default();
    }
    if WARNED.with_borrow_mut(|warned| warned.insert(source.into())) {
        let source = source.split_whitespace().collect::<Vec<_>>().join(" ");
        event::warn(format_args!(
            "the {what} `{source}` cannot be evaluated in a plan; a real run may fail on it"
        ));
    }
}

/// A value with its schema and what it was before.
struct SchemaNode<'a> {
    schema: &'a Value,
    value: &'a Value,
    old: Option<&'a Value>,
    path: String,
}

impl<'a> SchemaNode<'a> {
    fn is_unchanged(&self) -> bool {
        self.old == Some(self.value)
    }

    fn field(&self, key: &str) -> SchemaNode<'a> {
        SchemaNode {
            schema: field_schema(self.schema, key).unwrap_or(&Value::Null),
            value: &self.value[key],
            old: self.old.and_then(|old| old.get(key)),
            path: join(&self.path, key),
        }
    }

    /// Only the items of a keyed list have a past of their own.
    fn item(&self, index: usize) -> SchemaNode<'a> {
        let value = &self.value[index];
        let old = self
            .old
            .filter(|_| self.schema["x-kubernetes-list-type"] == "map")
            .and_then(|old| {
                let wanted = item_key(self.schema, value);
                old.items("")
                    .iter()
                    .find(|item| item_key(self.schema, item) == wanted)
            });
        SchemaNode {
            schema: &self.schema["items"],
            value,
            old,
            path: format!("{}[{index}]", self.path),
        }
    }

    fn visit(&self, visitor: &mut impl FnMut(&SchemaNode)) {
        if !self.schema.is_object() || self.value.is_null() {
            return;
        }
        visitor(self);
        match self.value {
            Value::Object(map) => map.keys().for_each(|key| self.field(key).visit(visitor)),
            Value::Array(items) => {
                (0..items.len()).for_each(|index| self.item(index).visit(visitor))
            }
            _ => {}
        }
    }
}

fn field_schema<'a>(schema: &'a Value, key: &str) -> Option<&'a Value> {
    schema["properties"].get(key).or_else(|| {
        schema
            .get("additionalProperties")
            .filter(|other| other.is_object())
    })
}

fn item_key<'a>(list_schema: &Value, item: &'a Value) -> Vec<&'a Value> {
    list_schema
        .items("/x-kubernetes-list-map-keys")
        .iter()
        .filter_map(Value::as_str)
        .map(|key| &item[key])
        .collect()
}

fn join(path: &str, key: &str) -> String {
    if path.is_empty() || key.is_empty() {
        format!("{path}{key}")
    } else {
        format!("{path}.{key}")
    }
}

fn problem(path: &str, message: impl std::fmt::Display) -> String {
    if path.is_empty() {
        message.to_string()
    } else {
        format!("{path}: {message}")
    }
}

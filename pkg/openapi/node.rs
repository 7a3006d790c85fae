//! A place in a value, with its schema.

use std::cell::RefCell;
use std::collections::HashSet;

use serde_json::Value;

use crate::event;
use crate::object::Fields;

/// Says it once, however many objects `source` applies to.
pub fn warn_unchecked(what: &str, source: &str) {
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
pub struct SchemaNode<'a> {
    pub schema: &'a Value,
    pub value: &'a Value,
    pub old: Option<&'a Value>,
    pub path: String,
}

impl<'a> SchemaNode<'a> {
    pub fn is_unchanged(&self) -> bool {
        self.old == Some(self.value)
    }

    pub fn field(&self, key: &str) -> SchemaNode<'a> {
        SchemaNode {
            schema: field_schema(self.schema, key).unwrap_or(&Value::Null),
            value: &self.value[key],
            old: self.old.and_then(|old| old.get(key)),
            path: join(&self.path, key),
        }
    }

    /// Only the items of a keyed list have a past of their own.
    pub fn item(&self, index: usize) -> SchemaNode<'a> {
        let value = &self.value[index];
        let mut old = None;
        if let Some(old_list) = self.old
            && self.schema["x-kubernetes-list-type"] == "map"
        {
            let wanted = item_key(self.schema, value);
            old = old_list
                .items("")
                .iter()
                .find(|item| item_key(self.schema, item) == wanted);
        }
        SchemaNode {
            schema: &self.schema["items"],
            value,
            old,
            path: format!("{}[{index}]", self.path),
        }
    }

    pub fn visit(&self, visitor: &mut impl FnMut(&SchemaNode)) {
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

pub fn field_schema<'a>(schema: &'a Value, key: &str) -> Option<&'a Value> {
    schema["properties"].get(key).or_else(|| {
        schema
            .get("additionalProperties")
            .filter(|other| other.is_object())
    })
}

pub fn item_key<'a>(list_schema: &Value, item: &'a Value) -> Vec<&'a Value> {
    list_schema
        .items("/x-kubernetes-list-map-keys")
        .iter()
        .filter_map(Value::as_str)
        .map(|key| &item[key])
        .collect()
}

pub fn join(path: &str, key: &str) -> String {
    if path.is_empty() || key.is_empty() {
        format!("{path}{key}")
    } else {
        format!("{path}.{key}")
    }
}

pub fn problem(path: &str, message: impl std::fmt::Display) -> String {
    if path.is_empty() {
        message.to_string()
    } else {
        format!("{path}: {message}")
    }
}

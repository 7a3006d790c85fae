//! A Kubernetes object, its identity, and where it was written.

use std::fmt;
use std::sync::Arc;

use serde_json::{Map, Value};

/// The fields of `metadata` that the server writes by itself.
pub(super) const SERVER_METADATA: [&str; 6] = [
    "creationTimestamp",
    "generation",
    "managedFields",
    "resourceVersion",
    "selfLink",
    "uid",
];

/// Where an object was written. `source` is safe to print: a URL has no credentials or query.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Origin {
    pub source: Arc<str>,
    /// Counted from 1; 0 where there are no lines, as for a generated object.
    pub line: usize,
}

impl Origin {
    pub fn generated(source: &str) -> Self {
        Self {
            source: source.into(),
            line: 0,
        }
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line {
            0 => f.write_str(&self.source),
            line => write!(f, "{}:{line}", self.source),
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Object {
    pub value: Value,
    pub origin: Origin,
}

impl Object {
    pub fn new(value: Value, origin: Origin) -> Self {
        Self { value, origin }
    }
}

impl std::ops::Deref for Object {
    type Target = Value;

    fn deref(&self) -> &Value {
        &self.value
    }
}

/// What makes two objects the same one, whatever their API version. Cluster scope is an empty namespace.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ObjectId {
    pub group: String,
    pub kind: String,
    pub namespace: String,
    pub name: String,
}

impl ObjectId {
    pub fn new(group: &str, kind: &str, namespace: &str, name: &str) -> Self {
        Self {
            group: group.into(),
            kind: kind.into(),
            namespace: namespace.into(),
            name: name.into(),
        }
    }

    /// kubectl's spelling, with the namespace where there is one: `deployment.apps/web in shop`.
    pub fn qualified(&self) -> String {
        if self.namespace.is_empty() {
            self.to_string()
        } else {
            format!("{self} in {}", self.namespace)
        }
    }
}

/// kubectl's spelling: `deployment.apps/web`.
impl fmt::Display for ObjectId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let dot = if self.group.is_empty() { "" } else { "." };
        write!(
            f,
            "{}{dot}{}/{}",
            self.kind.to_lowercase(),
            self.group,
            self.name
        )
    }
}

/// The group of an `apiVersion`: empty for `v1`.
pub fn group_of(api_version: &str) -> &str {
    api_version.split_once('/').map_or("", |(group, _)| group)
}

/// The fields that every object has. Reading never fails: what is absent, or of another type, is empty.
pub trait Fields {
    fn json(&self) -> &Value;

    /// The string at a JSON pointer.
    fn text(&self, pointer: &str) -> &str {
        self.json()
            .pointer(pointer)
            .and_then(Value::as_str)
            .unwrap_or_default()
    }

    /// The list at a JSON pointer.
    fn items(&self, pointer: &str) -> &[Value] {
        self.json()
            .pointer(pointer)
            .and_then(Value::as_array)
            .map_or(&[], Vec::as_slice)
    }

    fn api_version(&self) -> &str {
        self.json()["apiVersion"].as_str().unwrap_or_default()
    }

    fn group(&self) -> &str {
        group_of(self.api_version())
    }

    /// The `apiVersion` without its group.
    fn version(&self) -> &str {
        self.api_version().rsplit('/').next().unwrap_or_default()
    }

    fn kind(&self) -> &str {
        self.json()["kind"].as_str().unwrap_or_default()
    }

    fn is(&self, group: &str, kind: &str) -> bool {
        self.kind() == kind && self.group() == group
    }

    fn is_crd(&self) -> bool {
        self.is("apiextensions.k8s.io", "CustomResourceDefinition")
    }

    fn is_secret(&self) -> bool {
        self.is("", "Secret")
    }

    fn name(&self) -> &str {
        self.json()["metadata"]["name"].as_str().unwrap_or_default()
    }

    fn namespace(&self) -> &str {
        self.json()["metadata"]["namespace"]
            .as_str()
            .unwrap_or_default()
    }

    fn uid(&self) -> &str {
        self.json()["metadata"]["uid"].as_str().unwrap_or_default()
    }

    fn resource_version(&self) -> &str {
        self.json()["metadata"]["resourceVersion"]
            .as_str()
            .unwrap_or_default()
    }

    fn is_terminating(&self) -> bool {
        !self.json()["metadata"]["deletionTimestamp"].is_null()
    }

    fn label(&self, key: &str) -> Option<&str> {
        self.json()["metadata"]["labels"][key].as_str()
    }

    fn annotation(&self, key: &str) -> Option<&str> {
        self.json()["metadata"]["annotations"][key].as_str()
    }

    fn id(&self) -> ObjectId {
        ObjectId::new(self.group(), self.kind(), self.namespace(), self.name())
    }
}

impl Fields for Value {
    fn json(&self) -> &Value {
        self
    }
}

/// Writes that cannot panic, unlike assigning through `value[key]`.
pub trait FieldsMut {
    /// The map at `path`. Whatever is missing on the way, or is not a map, becomes one.
    fn map_at(&mut self, path: &[&str]) -> &mut Map<String, Value>;

    /// Removes and returns the value at `path`.
    fn remove_at(&mut self, path: &[&str]) -> Option<Value>;

    fn set_metadata(&mut self, field: &str, value: impl Into<Value>) {
        self.map_at(&["metadata"])
            .insert(field.into(), value.into());
    }

    fn set_label(&mut self, key: &str, value: &str) {
        self.map_at(&["metadata", "labels"])
            .insert(key.into(), value.into());
    }

    fn set_annotation(&mut self, key: &str, value: &str) {
        self.map_at(&["metadata", "annotations"])
            .insert(key.into(), value.into());
    }
}

impl FieldsMut for Value {
    fn map_at(&mut self, path: &[&str]) -> &mut Map<String, Value> {
        match (self, path) {
            (Value::Object(map), []) => map,
            (Value::Object(map), [key, rest @ ..]) => {
                map.entry(*key).or_insert(Value::Null).map_at(rest)
            }
            (other, _) => {
                *other = Value::Object(Map::new());
                other.map_at(path)
            }
        }
    }

    fn remove_at(&mut self, path: &[&str]) -> Option<Value> {
        let (last, parents) = path.split_last()?;
        parents
            .iter()
            .try_fold(self, |value, key| value.get_mut(*key))?
            .as_object_mut()?
            .remove(*last)
    }
}

//! What an object's spec refers to, under either contract and for any provider.

use serde_json::Value;

use crate::capi::topology;
use crate::manifest::{Fields, ObjectId, group_of};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Reference {
    /// Absent where the referring kind implies it, as for an identity.
    group: Option<String>,
    kind: String,
    namespace: String,
    name: String,
}

impl Reference {
    /// The reference that `value` is, if it is one. `namespace` is the referring object's.
    pub fn at(value: &Value, namespace: &str) -> Option<Self> {
        let group = value["apiGroup"].as_str().or(value["apiVersion"].as_str().map(group_of));
        Some(Self {
            group: group.map(Into::into),
            kind: value["kind"].as_str()?.into(),
            namespace: value["namespace"].as_str().filter(|own| !own.is_empty()).unwrap_or(namespace).into(),
            name: value["name"].as_str()?.into(),
        })
    }

    pub fn all_of(object: &Value) -> Vec<Self> {
        let mut found = Vec::from_iter(topology::class_of(object).map(Self::to));
        let mut open = vec![("spec", &object["spec"])];
        while let Some((key, value)) = open.pop() {
            match value {
                Value::Object(fields) => open.extend(fields.iter().map(|(key, field)| (key.as_str(), field))),
                Value::Array(items) => open.extend(items.iter().map(|item| (key, item))),
                _ => {}
            }
            // Such as `secretName: a`, `secretRef: a` and `clientSecret: {name: a}`.
            let secret = value.as_str().or(value["name"].as_str()).filter(|_| key.to_lowercase().contains("secret"));
            let secret = secret.map(|name| {
                let namespace = value["namespace"].as_str().unwrap_or(object.namespace());
                Self { group: None, kind: "Secret".into(), namespace: namespace.into(), name: name.into() }
            });
            found.extend(Self::at(value, object.namespace()).or(secret));
        }
        found
    }

    pub fn to(ObjectId { group, kind, namespace, name }: ObjectId) -> Self {
        Self { group: Some(group), kind, namespace, name }
    }

    /// Absent when the group is not told.
    pub fn id(&self) -> Option<ObjectId> {
        Some(ObjectId::new(self.group.as_ref()?, &self.kind, &self.namespace, &self.name))
    }

    /// What is not told matches anything.
    pub fn may_mean(&self, id: &ObjectId) -> bool {
        (self.kind == id.kind && self.name == id.name)
            && self.group.as_ref().is_none_or(|group| *group == id.group)
            && (self.namespace == id.namespace || self.namespace.is_empty() || id.namespace.is_empty())
    }
}

//! What an object refers to. Custom kinds share no schema for this, so it goes by the shapes that they use.

use serde_json::{Map, Value};

use super::{Fields, ObjectId, PodSpec, group_of};

/// The top-level fields that hold no references.
const OPAQUE_FIELDS: [&str; 7] = [
    "apiVersion",
    "kind",
    "metadata",
    "status",
    "data",
    "stringData",
    "binaryData",
];
/// The endings of fields whose texts describe an object, and name none.
const DESCRIPTIONS: [&str; 4] = ["labels", "annotations", "tags", "selector"];
const CORE_KINDS: [&str; 2] = ["Secret", "ConfigMap"];
/// The texts in a pod's spec that are names, with their kinds.
const POD_FIELDS: [(&str, &str); 3] = [
    ("secretName", "Secret"),
    ("serviceAccountName", "ServiceAccount"),
    ("claimName", "PersistentVolumeClaim"),
];
const CLUSTER_API: &str = "cluster.x-k8s.io";

/// The ClusterClass that `object` uses, if it is a Cluster with a topology.
pub fn class_of(object: &Value) -> Option<ObjectId> {
    class_from(object, object.namespace())
}

/// As [`class_of`], for a Cluster that is to go to `namespace`.
pub fn class_from(object: &Value, namespace: &str) -> Option<ObjectId> {
    let topology = &object["spec"]["topology"];
    if !object.is(CLUSTER_API, "Cluster") || !topology.is_object() {
        return None;
    }
    // The first spelling is v1beta2's, the second v1beta1's.
    let either = |pointers: [&str; 2]| {
        let texts = pointers.map(|pointer| topology.text(pointer));
        texts.into_iter().find(|text| !text.is_empty())
    };
    let namespace = either(["/classRef/namespace", "/classNamespace"]).unwrap_or(namespace);
    let name = either(["/classRef/name", "/class"]).unwrap_or_default();
    Some(ObjectId::new(CLUSTER_API, "ClusterClass", namespace, name))
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Reference {
    pub kind: Kind,
    pub namespace: String,
    pub name: String,
}

/// How much a reference says of its object's kind.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Qualified {
        group: String,
        kind: String,
    },
    /// The referring kind implies the group, as for an identity. Mostly it is that kind's own.
    Bare {
        kind: String,
        likely_group: String,
    },
    /// A field such as `credentialsRef`, with a name alone.
    Untold,
    /// Any other text, which may be a name or not.
    Mention,
}

impl Reference {
    pub fn to(
        ObjectId {
            group,
            kind,
            namespace,
            name,
        }: ObjectId,
    ) -> Self {
        Self {
            kind: Kind::Qualified { group, kind },
            namespace,
            name,
        }
    }

    /// The references of `object` that have the shape of one.
    pub fn all_of(object: &Value) -> Vec<Self> {
        let mut found = Self::possible_in(object);
        found.retain(|reference| reference.kind != Kind::Mention);
        found
    }

    /// With every other text that may be a name, for a caller that must not miss one.
    pub fn possible_in(object: &Value) -> Vec<Self> {
        let mut search = ReferenceWalk::new(object);
        search.found.extend(class_of(object).map(Self::to));
        for (key, value) in object.as_object().into_iter().flatten() {
            if !OPAQUE_FIELDS.contains(&key.as_str()) {
                search.visit(key, value, object.namespace());
            }
        }
        search.found
    }

    /// What the pods of `object` cannot start without.
    pub fn of_pods(object: &Value, pod: PodSpec) -> Vec<Self> {
        let mut search = ReferenceWalk {
            is_in_pod: true,
            ..ReferenceWalk::new(object)
        };
        search.visit("spec", pod.spec, object.namespace());
        search.found
    }

    /// The reference that a field of `object` is, such as `/spec/controlPlaneRef`.
    pub fn at(object: &Value, pointer: &str) -> Option<Self> {
        let mut search = ReferenceWalk::new(object);
        search.visit(pointer, object.pointer(pointer)?, object.namespace());
        search.found.into_iter().next()
    }

    pub fn kind_name(&self) -> Option<&str> {
        match &self.kind {
            Kind::Qualified { kind, .. } | Kind::Bare { kind, .. } => Some(kind),
            Kind::Untold | Kind::Mention => None,
        }
    }

    /// Absent when the group is not told.
    pub fn id(&self) -> Option<ObjectId> {
        let Kind::Qualified { group, kind } = &self.kind else {
            return None;
        };
        Some(ObjectId::new(group, kind, &self.namespace, &self.name))
    }

    /// Absent when the kind is not told.
    pub fn likely_id(&self) -> Option<ObjectId> {
        let Kind::Bare { kind, likely_group } = &self.kind else {
            return self.id();
        };
        Some(ObjectId::new(
            likely_group,
            kind,
            &self.namespace,
            &self.name,
        ))
    }

    /// What is not told matches anything.
    pub fn may_mean(&self, id: &ObjectId) -> bool {
        let is_of_kind = match &self.kind {
            Kind::Qualified { group, kind } => *group == id.group && *kind == id.kind,
            Kind::Bare { kind, .. } => *kind == id.kind,
            Kind::Untold | Kind::Mention => true,
        };
        let is_in_namespace =
            self.namespace == id.namespace || self.namespace.is_empty() || id.namespace.is_empty();
        self.name == id.name && is_of_kind && is_in_namespace
    }
}

struct ReferenceWalk<'a> {
    object: &'a Value,
    /// A pod's schema is known, so nothing in it is guessed at.
    is_in_pod: bool,
    found: Vec<Reference>,
}

impl<'a> ReferenceWalk<'a> {
    fn new(object: &'a Value) -> Self {
        Self {
            object,
            is_in_pod: false,
            found: Vec::new(),
        }
    }

    fn visit(&mut self, key: &str, value: &Value, namespace: &str) {
        // A Cluster's class is found with its kind.
        if key == "classRef" || DESCRIPTIONS.iter().any(|ending| ends_in(key, ending)) {
            return;
        }
        match value {
            Value::Array(items) => items
                .iter()
                .for_each(|item| self.visit(key, item, namespace)),
            Value::String(name) if self.is_in_pod => {
                if let Some((_, kind)) = POD_FIELDS.iter().find(|(field, _)| *field == key) {
                    self.add(core(kind), namespace, name);
                }
            }
            Value::String(text) => {
                let (namespace, name) = text.split_once('/').unwrap_or((namespace, text));
                self.add(kind_in(key), namespace, name);
            }
            Value::Object(fields) => self.visit_map(key, fields, namespace),
            _ => {}
        }
    }

    fn visit_map(&mut self, key: &str, fields: &Map<String, Value>, namespace: &str) {
        let given = |field: &str| fields.get(field)?.as_str().filter(|text| !text.is_empty());
        // A topology's variable or a pod's is a field by another spelling.
        if let (Some(name), Some(value)) = (given("name"), fields.get("value")) {
            return self.visit(name, value, namespace);
        }
        let mut spent: &[&str] = &[];
        if let Some(name) = given("name") {
            let group = given("apiGroup")
                .or(given("group"))
                .or(given("apiVersion").map(group_of));
            let kind = match (given("kind"), group) {
                (None, _) => kind_in(key),
                (Some(kind), Some(group)) => Kind::Qualified {
                    group: group.into(),
                    kind: kind.into(),
                },
                (Some(kind), None) if CORE_KINDS.contains(&kind) => core(kind),
                (Some(kind), None) => Kind::Bare {
                    kind: kind.into(),
                    likely_group: self.object.group().into(),
                },
            };
            self.add(kind, given("namespace").unwrap_or(namespace), name);
            spent = &[
                "name",
                "namespace",
                "kind",
                "apiGroup",
                "group",
                "apiVersion",
            ];
        }
        for (field, value) in fields {
            if spent.contains(&field.as_str()) {
                continue;
            }
            // `secretName` goes with `secretNamespace`, or with a `namespace` beside it.
            let stem = field
                .strip_suffix("Name")
                .or(field.strip_suffix("Ref"))
                .unwrap_or(field);
            let paired = given(&format!("{stem}Namespace"));
            self.visit(field, value, paired.unwrap_or(namespace));
            if let (None, Some(beside), Value::String(name)) = (paired, given("namespace"), value) {
                self.add(Kind::Mention, beside, name);
            }
        }
    }

    fn add(&mut self, kind: Kind, namespace: &str, name: &str) {
        let is_name = |text: &str| !text.contains(|c: char| c == '/' || c.is_whitespace());
        if self.is_in_pod && kind == Kind::Mention {
            return;
        }
        if !name.is_empty() && is_name(name) && is_name(namespace) {
            self.found.push(Reference {
                kind,
                namespace: namespace.into(),
                name: name.into(),
            });
        }
    }
}

/// Whatever the case.
fn ends_in(key: &str, ending: &str) -> bool {
    let tail = key.get(key.len().saturating_sub(ending.len())..);
    tail.is_some_and(|tail| tail.eq_ignore_ascii_case(ending))
}

fn core(kind: &str) -> Kind {
    Kind::Qualified {
        group: String::new(),
        kind: kind.into(),
    }
}

/// What a field's name, such as `clientSecret`, `configMapKeyRef` or `identityRef`, says of the kind.
fn kind_in(key: &str) -> Kind {
    let key = key.to_lowercase().replace('_', "");
    let singular = key.strip_suffix('s').unwrap_or(&key);
    let referent = ["keyref", "ref", "reference"]
        .iter()
        .find_map(|ending| singular.strip_suffix(ending));
    let stem = referent
        .or(singular.strip_suffix("name"))
        .unwrap_or(singular);
    match CORE_KINDS.iter().find(|kind| ends_in(stem, kind)) {
        Some(kind) => core(kind),
        None if referent.is_some() => Kind::Untold,
        None => Kind::Mention,
    }
}

#[cfg(test)]
mod tests;

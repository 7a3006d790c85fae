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
mod tests {
    use serde_json::json;

    use super::*;

    fn with_spec(spec: Value) -> Value {
        json!({"apiVersion": "infra.test/v1", "kind": "Box", "metadata": {"namespace": "own"}, "spec": spec})
    }

    #[test]
    fn the_shapes_that_providers_use_are_found_and_other_names_are_not() {
        let object = with_spec(json!({
            "clientSecret": {"name": "azure", "namespace": "other"},
            "configMapRef": {"name": "settings"},
            "extraArgs": [{"name": "v", "value": "2"}],
            "files": [{"contentFrom": {"secret": {"name": "file", "key": "a"}}}],
            "identityRef": {"kind": "Identity", "name": "default"},
            "infrastructureRef": {"apiGroup": "infra.test", "kind": "Box", "name": "box"},
            "secretName": "far", "secretNamespace": "other",
            "store": {"secretRef": "aws"},
            "selector": {"apiVersion": "infra.test/v1", "kind": "Box"},
            "variables": [{"name": "credsSecretName", "value": "vsphere"}],
        }));
        let ids = Reference::all_of(&object)
            .into_iter()
            .map(|reference| reference.likely_id().unwrap().qualified());
        let expected = [
            "secret/azure in other",
            "configmap/settings in own",
            "secret/file in own",
            "identity.infra.test/default in own",
            "box.infra.test/box in own",
            "secret/far in other",
            "secret/aws in own",
            "secret/vsphere in own",
        ];
        assert_eq!(ids.collect::<Vec<_>>(), expected);
    }

    #[test]
    fn a_pod_needs_what_its_spec_names_and_not_what_its_variables_say() {
        let object = with_spec(json!({"template": {"spec": {
            "containers": [{
                "name": "web",
                "env": [{"name": "TLS_SECRET", "value": "later"}, {"name": "A", "valueFrom": {"secretKeyRef": {"name": "key"}}}],
                "envFrom": [{"configMapRef": {"name": "env"}}],
            }],
            "imagePullSecrets": [{"name": "pull"}],
            "serviceAccountName": "web",
            "volumes": [{"name": "a", "secret": {"secretName": "tls"}}, {"name": "b", "persistentVolumeClaim": {"claimName": "data"}}],
        }}}));
        let references = Reference::of_pods(&object, PodSpec::of(&object).unwrap());
        let ids = references
            .iter()
            .map(|reference| reference.id().unwrap().to_string());
        let expected = [
            "secret/key",
            "configmap/env",
            "secret/pull",
            "serviceaccount/web",
            "secret/tls",
            "persistentvolumeclaim/data",
        ];
        assert_eq!(Vec::from_iter(ids), expected);
    }

    #[test]
    fn a_class_is_found_in_either_version_of_a_cluster() {
        let class = |topology: Value| {
            let cluster = json!({"apiVersion": "cluster.x-k8s.io/v1", "kind": "Cluster", "metadata": {"namespace": "own"}, "spec": {"topology": topology}});
            class_of(&cluster).map(|id| format!("{}/{}", id.namespace, id.name))
        };
        assert_eq!(class(json!({"class": "a"})).unwrap(), "own/a");
        assert_eq!(
            class(json!({"class": "a", "classNamespace": "b"})).unwrap(),
            "b/a"
        );
        assert_eq!(
            class(json!({"classRef": {"name": "a", "namespace": "b"}})).unwrap(),
            "b/a"
        );
        assert_eq!(class(Value::Null), None);
    }

    #[test]
    fn a_name_in_any_shape_may_mean_an_object_unless_it_says_otherwise() {
        let may_mean = |spec: Value| {
            let id = ObjectId::new("", "ConfigMap", "own", "it");
            Reference::possible_in(&with_spec(spec))
                .iter()
                .any(|reference| reference.may_mean(&id))
        };
        for spec in [
            json!({"configMapRefs": [{"name": "it"}]}),
            json!({"env": [{"name": "A", "valueFrom": {"configMapKeyRef": {"name": "it", "key": "a"}}}]}),
            json!({"customHAProxyConfigTemplateRef": {"name": "it"}}),
            json!({"trust": {"name": "it"}}),
            json!({"bundle": "it"}),
            json!({"bundle": "own/it"}),
        ] {
            assert!(may_mean(spec.clone()), "{spec}");
        }
        for spec in [
            json!({"secretRef": {"name": "it"}}),
            json!({"configMapRef": {"name": "it", "namespace": "other"}}),
            json!({"ref": {"kind": "Box", "name": "it"}}),
            json!({"additionalTags": {"team": "it"}}),
        ] {
            assert!(!may_mean(spec.clone()), "{spec}");
        }
    }
}

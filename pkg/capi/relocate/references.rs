//! What an object's `spec` names. Providers share no schema for this, so it goes by the shapes that they use.

use serde_json::Value;

use crate::manifest::{Fields, ObjectId, group_of};

#[derive(Debug, PartialEq, Eq)]
pub struct Reference<'a> {
    /// Absent where the reference does not say.
    pub group: Option<&'a str>,
    pub kind: &'a str,
    pub namespace: &'a str,
    pub name: &'a str,
}

impl Reference<'_> {
    pub fn id(&self) -> ObjectId {
        ObjectId::new(self.group.unwrap_or_default(), self.kind, self.namespace, self.name)
    }
}

pub fn of(object: &Value) -> Vec<Reference<'_>> {
    let mut found = Vec::new();
    collect("", &object["spec"], object.namespace(), &mut found);
    found.retain(|reference| !reference.name.is_empty());
    found
}

fn collect<'a>(key: &str, value: &'a Value, namespace: &'a str, found: &mut Vec<Reference<'a>>) {
    let given = |field: &str| value[field].as_str().filter(|text| !text.is_empty());
    match value {
        Value::Array(items) => items.iter().for_each(|item| collect(key, item, namespace, found)),
        Value::String(name) => {
            found.extend(kind_in(key).map(|kind| Reference { group: Some(""), kind, namespace, name }));
        }
        Value::Object(fields) => {
            if let (Some(kind), Some(name)) = (given("kind").or(kind_in(key)), given("name")) {
                let core = ["Secret", "ConfigMap"].contains(&kind).then_some("");
                let group = given("apiGroup").or(given("apiVersion").map(group_of)).or(core);
                found.push(Reference { group, kind, namespace: given("namespace").unwrap_or(namespace), name });
            }
            fields.iter().for_each(|(key, value)| collect(key, value, namespace, found));
        }
        _ => {}
    }
}

/// The kind that a field such as `clientSecret`, `secretRef` or `configMapName` refers to.
fn kind_in(key: &str) -> Option<&'static str> {
    let key = key.to_lowercase();
    let stem = ["keyref", "ref", "name", "s"].iter().find_map(|suffix| key.strip_suffix(suffix)).unwrap_or(&key);
    [("secret", "Secret"), ("configmap", "ConfigMap")].into_iter().find(|(word, _)| stem.ends_with(word)).map(|it| it.1)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_shapes_that_providers_use_are_found_and_other_names_are_not() {
        let object = json!({"metadata": {"namespace": "own"}, "spec": {
            "clientSecret": {"name": "azure", "namespace": "other"},
            "extraArgs": [{"name": "v", "value": "2"}],
            "files": [{"contentFrom": {"secret": {"name": "file", "key": "a"}}}],
            "identityRef": {"kind": "Identity", "name": "default"},
            "infrastructureRef": {"apiGroup": "infra.test", "kind": "Box", "name": "box"},
            "secretRef": "aws",
            "selector": {"apiVersion": "infra.test/v1", "kind": "Box"},
        }});
        let found: Vec<String> = of(&object).iter().map(|reference| reference.id().qualified()).collect();
        let expected = [
            "secret/azure in other",
            "secret/file in own",
            "identity/default in own",
            "box.infra.test/box in own",
            "secret/aws in own",
        ];
        assert_eq!(found, expected);
    }
}

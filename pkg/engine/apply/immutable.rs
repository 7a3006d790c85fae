//! Whether an update was refused for a field that can only be set at creation.

use serde_json::Value;

use crate::client::{ApiError, ApiResource, Client};
use crate::object::{Crd, Fields, builtin};

/// By the server's words, or else by the CEL rule that failed, whose message may be anything.
pub async fn is_the_cause(client: &Client, resource: &ApiResource, error: &ApiError) -> bool {
    if error.is_immutable() {
        return true;
    }
    if error.code != 422 || builtin::is_group(resource.group()) {
        return false;
    }
    let name = format!("{}.{}", resource.plural, resource.group());
    let Ok(Some(crd)) = client.get(&ApiResource::crds(), "", &name).await else {
        return false;
    };
    let version = Crd::new(&crd).version(resource.version());
    let Some(root) = version.and_then(|version| version.schema) else {
        return false;
    };
    let mut fields = error
        .causes()
        .iter()
        .filter_map(|cause| cause.field.as_deref());
    fields.any(|field| {
        let mut rules = schemas_along(root, field)
            .into_iter()
            .flat_map(|schema| schema.items("/x-kubernetes-validations"));
        rules.any(|rule| forbids_change(rule.text("/rule")) && has_failed(rule, &error.message))
    })
}

/// From the root to a field such as `spec.disks[0].size`, since a rule may report a field below its own.
fn schemas_along<'a>(root: &'a Value, field: &str) -> Vec<&'a Value> {
    let mut schemas = vec![root];
    let mut schema = root;
    for key in field.split(['.', '[']) {
        let inner = [
            &schema["properties"][key],
            &schema["items"],
            &schema["additionalProperties"],
        ];
        schema = inner
            .into_iter()
            .find(|it| it.is_object())
            .unwrap_or(&Value::Null);
        schemas.push(schema);
    }
    schemas
}

/// Whether the rule has `self == oldSelf`, of the whole value or of one field.
fn forbids_change(rule: &str) -> bool {
    rule.split(['&', '|', '?', ':']).any(|clause| {
        let clause = clause.replace(|c: char| c.is_whitespace() || "()".contains(c), "");
        let sides = clause.split_once("==");
        sides.is_some_and(|(one, other)| {
            one != other && one.replace("oldSelf", "self") == other.replace("oldSelf", "self")
        })
    })
}

/// apiextensions-apiserver, `pkg/apiserver/schema/cel/validation.go`.
fn has_failed(rule: &Value, message: &str) -> bool {
    match rule.text("/message").trim() {
        "" => message.contains(&format!("failed rule: {}", rule.text("/rule").trim())),
        own => message.contains(&format!(": {own}")),
    }
}

//! `createNamespace`. The Namespace is no object of the step: it joins no set, and nothing deletes it.

use anyhow::Result;
use serde_json::json;

use super::context::StepContext;
use crate::client::{ApiResource, ObjectRef};
use crate::engine::{self, Operation};
use crate::object::{Object, Origin};

/// Nothing where the Namespace exists, or is among the step's `manifests`.
pub async fn create<'a>(
    step: StepContext<'a>,
    manifests: &[ObjectRef],
) -> Result<Option<Operation<'a>>> {
    let Some(name) = step.namespace.or(step.view.default_namespace) else {
        return Ok(None);
    };
    let namespace = ObjectRef::new(ApiResource::namespaces(), "", name);
    let planned = step.view.planned;
    if manifests.iter().any(|object| object.id == namespace.id) || planned.creates(&namespace.id) {
        return Ok(None);
    }
    if let Some(client) = step.view.client
        && !planned.deletes(&namespace.id)
    {
        match client.get(&namespace.resource, "", name).await {
            Ok(None) => {}
            Ok(Some(_)) => return Ok(None),
            // An account that is confined to its namespace may not ask, and could not create it either.
            Err(error) if error.is_forbidden() => return Ok(None),
            Err(error) => return Err(error.into()),
        }
    }
    let value = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}});
    let objects = vec![Object::new(value, Origin::generated("createNamespace"))];
    let batch = engine::resolve(step.view, objects, None, step.options).await?;
    Ok(Some(Operation::apply(batch, step.options)))
}

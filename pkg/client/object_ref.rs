//! Where an object is.

use serde_json::Value;

use super::connection::Client;
use super::error::ApiError;
use super::resource::ApiResource;
use crate::object::ObjectId;

/// Enough to address an object.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ObjectRef {
    pub resource: ApiResource,
    pub id: ObjectId,
}

impl ObjectRef {
    pub fn new(resource: ApiResource, namespace: &str, name: &str) -> Self {
        let id = ObjectId::new(
            resource.group(),
            &resource.kind,
            if resource.namespaced { namespace } else { "" },
            name,
        );
        Self { resource, id }
    }

    pub fn path(&self) -> String {
        self.resource.path(&self.id.namespace, &self.id.name)
    }

    pub async fn read(&self, client: &Client) -> Result<Option<Value>, ApiError> {
        client
            .get(&self.resource, &self.id.namespace, &self.id.name)
            .await
    }
}

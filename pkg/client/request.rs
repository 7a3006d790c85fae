//! Requests as plain values.

use reqwest::Method;
use serde_json::{Value, json};

use super::ApiResource;
use crate::object::Fields;

#[derive(Clone, Debug)]
pub struct Request {
    pub(super) method: Method,
    pub(super) path: String,
    pub(super) query: Vec<(&'static str, String)>,
    pub(super) accept: &'static str,
    /// With its content type.
    pub(super) body: Option<(&'static str, Value)>,
}

impl Request {
    pub fn get(path: impl Into<String>) -> Self {
        Self {
            method: Method::GET,
            path: path.into(),
            query: Vec::new(),
            accept: "application/json",
            body: None,
        }
    }

    fn with_body(
        method: Method,
        path: impl Into<String>,
        content_type: &'static str,
        body: Value,
    ) -> Self {
        Self {
            method,
            body: Some((content_type, body)),
            ..Self::get(path)
        }
    }

    pub fn create(resource: &ApiResource, object: Value) -> Self {
        Self::with_body(
            Method::POST,
            resource.collection_path(object.namespace()),
            "application/json",
            object,
        )
    }

    /// Server-side apply. Fields that others own conflict unless the request is [`forced`](Self::forced).
    pub fn apply(resource: &ApiResource, object: Value, manager: &str) -> Self {
        let path = resource.path(object.namespace(), object.name());
        Self::with_body(Method::PATCH, path, "application/apply-patch+yaml", object)
            .manager(manager)
    }

    pub fn merge_patch(path: impl Into<String>, patch: Value) -> Self {
        Self::with_body(Method::PATCH, path, "application/merge-patch+json", patch)
    }

    pub fn json_patch(path: impl Into<String>, operations: Value) -> Self {
        Self::with_body(
            Method::PATCH,
            path,
            "application/json-patch+json",
            operations,
        )
    }

    pub fn strategic_merge_patch(path: impl Into<String>, patch: Value) -> Self {
        Self::with_body(
            Method::PATCH,
            path,
            "application/strategic-merge-patch+json",
            patch,
        )
    }

    /// With a `uid`, only that very object goes, and a namesake gives a conflict.
    pub fn delete(path: impl Into<String>, uid: Option<&str>) -> Self {
        let options = json!({"propagationPolicy": "Background", "preconditions": uid.map(|uid| json!({"uid": uid}))});
        Self::with_body(Method::DELETE, path, "application/json", options)
    }

    /// Makes a deletion conflict unless the object is still at this resource version.
    pub fn at_version(self, version: Option<&str>) -> Self {
        self.delete_option("preconditions", json!({"resourceVersion": version}))
    }

    /// Makes a deletion leave the object's dependents behind.
    pub fn orphaning(self, enabled: bool) -> Self {
        if enabled {
            self.delete_option("propagationPolicy", "Orphan".into())
        } else {
            self
        }
    }

    /// Asks a list for its items' metadata alone. A server that cannot do that gives them whole.
    pub fn metadata_only(self, enabled: bool) -> Self {
        const METADATA: &str =
            "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json";
        if enabled {
            Self {
                accept: METADATA,
                ..self
            }
        } else {
            self
        }
    }

    pub fn grace_period(self, seconds: Option<u64>) -> Self {
        self.delete_option("gracePeriodSeconds", seconds.into())
    }

    pub fn dry_run(self, enabled: bool) -> Self {
        // A DELETE with a body takes its options from there and ignores the query, which is what gets audited.
        if enabled {
            self.delete_option("dryRun", json!(["All"]))
                .param("dryRun", "All")
        } else {
            self
        }
    }

    pub fn manager(self, name: &str) -> Self {
        self.param("fieldManager", name)
    }

    pub fn forced(self, enabled: bool) -> Self {
        self.param("force", enabled)
    }

    /// Whether unknown fields are refused or dropped.
    pub fn strict(self, enabled: bool) -> Self {
        self.param("fieldValidation", if enabled { "Strict" } else { "Ignore" })
    }

    pub fn param(mut self, name: &'static str, value: impl ToString) -> Self {
        self.query.push((name, value.to_string()));
        self
    }

    fn delete_option(mut self, name: &str, value: Value) -> Self {
        if let (&Method::DELETE, Some((_, Value::Object(options)))) = (&self.method, &mut self.body)
        {
            options.insert(name.into(), value);
        }
        self
    }
}

//! As much of an API server as `kubectl apply` needs, made of what has already been read.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet, HashMap};

use bytes::Bytes;
use http::header::CONTENT_TYPE;
use http::{HeaderValue, Method, Response, StatusCode};
use percent_encoding::percent_decode_str;
use serde_json::{Value, json};

use super::input::MergeInput;
use super::schemas::{self, Schemas};
use crate::client::resource::api_path;
use crate::client::{ApiResource, Write};
use crate::object::Fields;

pub const MERGE_PATCH: &str = "application/merge-patch+json";
pub const STRATEGIC_MERGE_PATCH: &str = "application/strategic-merge-patch+json";

pub struct StandIn<'a> {
    objects: Vec<ServedObject<'a>>,
    /// Documents by path.
    discovery: HashMap<String, Value>,
    schemas: Option<&'a Schemas<'a>>,
}

struct ServedObject<'a> {
    input: MergeInput<'a>,
    /// Without escapes, which kubectl chooses differently.
    path: String,
    was_read: Cell<bool>,
    write: RefCell<Option<Write>>,
}

impl<'a> StandIn<'a> {
    /// Without `schemas`, nothing reaches the real server.
    pub fn new(objects: &[MergeInput<'a>], schemas: Option<&'a Schemas<'a>>) -> Self {
        let serve = |input: &MergeInput<'a>| ServedObject {
            input: *input,
            path: unescaped(&path_of(input)),
            was_read: Cell::default(),
            write: RefCell::default(),
        };
        Self {
            objects: objects.iter().map(serve).collect(),
            discovery: discovery(objects.iter().map(|object| object.resource)),
            schemas,
        }
    }

    pub async fn answer(&self, request: http::Request<Bytes>) -> Response<Bytes> {
        let path = unescaped(request.uri().path());
        let found = match *request.method() {
            Method::GET if schemas::is_schema(&path) => return self.pass_on(&path).await,
            Method::GET => self.read(&path),
            Method::POST => self.record_creation(&path, &request),
            Method::PATCH => self.record_patch(&path, &request),
            _ => None,
        };
        found.unwrap_or_else(not_found)
    }

    pub fn was_asked_for_all(&self) -> bool {
        self.objects.iter().all(|object| object.was_read.get())
    }

    /// What kubectl sent for each object, in order.
    pub fn into_writes(self) -> impl Iterator<Item = Option<Write>> {
        self.objects.into_iter().map(|object| object.write.take())
    }

    fn object_at(&self, path: &str) -> Option<&ServedObject<'a>> {
        self.objects.iter().find(|object| object.path == path)
    }

    fn read(&self, path: &str) -> Option<Response<Bytes>> {
        if let Some(document) = self.discovery.get(path) {
            return Some(json_reply(document));
        }
        let object = self.object_at(path)?;
        object.was_read.set(true);
        object.input.live.map(json_reply)
    }

    fn record_creation(
        &self,
        path: &str,
        request: &http::Request<Bytes>,
    ) -> Option<Response<Bytes>> {
        let created: Value = serde_json::from_slice(request.body()).ok()?;
        let object = self.object_at(&format!("{path}/{}", created.name()))?;
        let reply = json_reply(&created);
        object
            .write
            .replace(Some(Write::create(object.input.resource, created)));
        Some(reply)
    }

    /// Answers with the object as it was, since kubectl only prints its name.
    fn record_patch(&self, path: &str, request: &http::Request<Bytes>) -> Option<Response<Bytes>> {
        let object = self.object_at(path)?;
        let live = object.input.live?;
        let patch = serde_json::from_slice(request.body()).ok()?;
        let path = path_of(&object.input);
        let write = match request.headers().get(CONTENT_TYPE)?.to_str().ok()? {
            STRATEGIC_MERGE_PATCH => Write::strategic_merge_patch(path, patch),
            MERGE_PATCH => Write::merge_patch(path, patch),
            _ => return None,
        };
        object.write.replace(Some(write));
        Some(json_reply(live))
    }

    async fn pass_on(&self, path: &str) -> Response<Bytes> {
        let Some(schemas) = self.schemas else {
            return not_found();
        };
        match schemas.get(path).await {
            Ok(document) if path == schemas::OPENAPI_V2 => {
                reply("application/octet-stream", document)
            }
            Ok(document) => reply("application/json", document),
            Err(error) => {
                let code = StatusCode::from_u16(error.code).unwrap_or(StatusCode::BAD_GATEWAY);
                status_reply(code, &error.reason, &error.message)
            }
        }
    }
}

/// The documents of a server that has these kinds and no others.
fn discovery<'a>(resources: impl Iterator<Item = &'a ApiResource>) -> HashMap<String, Value> {
    let mut by_version: BTreeMap<(&str, &str), BTreeSet<&ApiResource>> = BTreeMap::new();
    for resource in resources {
        let key = (resource.group(), resource.version());
        by_version.entry(key).or_default().insert(resource);
    }

    let mut documents = HashMap::new();
    let mut core_versions = Vec::new();
    let mut groups: BTreeMap<&str, Vec<Value>> = BTreeMap::new();
    for ((group, version), resources) in by_version {
        let api_version = if group.is_empty() {
            core_versions.push(version);
            version.to_owned()
        } else {
            let api_version = format!("{group}/{version}");
            let entry = json!({"groupVersion": api_version, "version": version});
            groups.entry(group).or_default().push(entry);
            api_version
        };
        let describe = |resource: &ApiResource| json!({"name": resource.plural, "kind": resource.kind, "namespaced": resource.namespaced});
        let resources: Vec<Value> = resources.into_iter().map(describe).collect();
        let list =
            json!({"kind": "APIResourceList", "groupVersion": api_version, "resources": resources});
        documents.insert(api_path(&api_version), list);
    }
    let describe = |(name, versions): (&str, Vec<Value>)| json!({"name": name, "preferredVersion": versions.first(), "versions": versions});
    let groups: Vec<Value> = groups.into_iter().map(describe).collect();
    documents.insert(
        "/api".into(),
        json!({"kind": "APIVersions", "versions": core_versions}),
    );
    documents.insert(
        "/apis".into(),
        json!({"kind": "APIGroupList", "groups": groups}),
    );
    documents
}

fn path_of(object: &MergeInput) -> String {
    object
        .resource
        .path(object.desired.namespace(), object.desired.name())
}

fn unescaped(path: &str) -> String {
    percent_decode_str(path).decode_utf8_lossy().into_owned()
}

fn reply(content_type: &'static str, body: Bytes) -> Response<Bytes> {
    let mut response = Response::new(body);
    response
        .headers_mut()
        .insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
    response
}

fn json_reply(body: &Value) -> Response<Bytes> {
    reply("application/json", body.to_string().into())
}

fn status_reply(code: StatusCode, reason: &str, message: &str) -> Response<Bytes> {
    let mut response = json_reply(&json!({
        "apiVersion": "v1",
        "kind": "Status",
        "status": "Failure",
        "code": code.as_u16(),
        "reason": reason,
        "message": message,
    }));
    *response.status_mut() = code;
    response
}

fn not_found() -> Response<Bytes> {
    status_reply(
        StatusCode::NOT_FOUND,
        "NotFound",
        "the server could not find the requested resource",
    )
}

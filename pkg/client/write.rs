//! Writes as plain values, which become HTTP requests through kube's builders.

use http::HeaderValue;
use http::header::CONTENT_TYPE;
use kube::api::{
    DeleteParams, Patch, PatchParams, PostParams, Preconditions, PropagationPolicy,
    ValidationDirective,
};
use kube::core::request::Error as BuildError;
use percent_encoding::percent_decode_str;
use serde_json::Value;

use super::resource::ApiResource;
use super::transport::Unwarned;
use crate::object::Fields;

type HttpRequest = http::Request<Vec<u8>>;

/// Only a [`Writer`](super::Writer) can carry it out. A client can ask for its dry run.
#[derive(Clone, Debug)]
pub struct Write {
    path: String,
    verb: WriteVerb,
    /// A create takes its options from here too.
    options: PatchParams,
    deletion: DeleteParams,
    shows_warnings: bool,
}

#[derive(Clone, Debug)]
enum WriteVerb {
    Create(Value),
    Apply(Value),
    MergePatch(Value),
    StrategicMergePatch(Value),
    JsonPatch(Value),
    Delete,
}

impl Write {
    fn new(path: impl Into<String>, verb: WriteVerb) -> Self {
        Self {
            path: path.into(),
            verb,
            options: PatchParams::default(),
            deletion: DeleteParams::background(),
            shows_warnings: true,
        }
    }

    pub fn create(resource: &ApiResource, object: Value) -> Self {
        let path = resource.collection_path(object.namespace());
        Self::new(path, WriteVerb::Create(object))
    }

    /// Server-side apply. Fields that others own conflict unless the request is [`forced`](Self::forced).
    pub fn apply(resource: &ApiResource, object: Value, manager: &str) -> Self {
        let path = resource.path(object.namespace(), object.name());
        Self::new(path, WriteVerb::Apply(object)).manager(manager)
    }

    pub fn merge_patch(path: impl Into<String>, patch: Value) -> Self {
        Self::new(path, WriteVerb::MergePatch(patch))
    }

    pub fn json_patch(path: impl Into<String>, operations: Value) -> Self {
        Self::new(path, WriteVerb::JsonPatch(operations))
    }

    pub fn strategic_merge_patch(path: impl Into<String>, patch: Value) -> Self {
        Self::new(path, WriteVerb::StrategicMergePatch(patch))
    }

    /// With a `uid`, only that very object goes, and a namesake gives a conflict.
    pub fn delete(path: impl Into<String>, uid: Option<&str>) -> Self {
        let mut write = Self::new(path, WriteVerb::Delete);
        write.preconditions().uid = uid.map(Into::into);
        write
    }

    /// Makes a deletion conflict unless the object is still at this resource version.
    pub fn at_version(mut self, version: Option<&str>) -> Self {
        self.preconditions().resource_version = version.map(Into::into);
        self
    }

    /// Makes a deletion leave the object's dependents behind.
    pub fn orphaning(mut self, enabled: bool) -> Self {
        if enabled {
            self.deletion.propagation_policy = Some(PropagationPolicy::Orphan);
        }
        self
    }

    pub fn grace_period(mut self, seconds: Option<u64>) -> Self {
        self.deletion.grace_period_seconds = seconds.map(|it| it.try_into().unwrap_or(u32::MAX));
        self
    }

    pub fn manager(mut self, name: &str) -> Self {
        self.options.field_manager = Some(name.into());
        self
    }

    /// Makes an apply take the fields that others own.
    pub fn forced(mut self, enabled: bool) -> Self {
        self.options.force = enabled && matches!(self.verb, WriteVerb::Apply(_));
        self
    }

    /// Whether unknown fields are refused or dropped.
    pub fn strict(mut self, enabled: bool) -> Self {
        self.options.field_validation = Some(if enabled {
            ValidationDirective::Strict
        } else {
            ValidationDirective::Ignore
        });
        self
    }

    /// For an object that the user did not write, so that the server's advice on it is not for them.
    pub fn unwarned(mut self) -> Self {
        self.shows_warnings = false;
        self
    }

    fn preconditions(&mut self) -> &mut Preconditions {
        self.deletion.preconditions.get_or_insert_default()
    }

    pub(super) fn build(&self, is_dry_run: bool) -> Result<HttpRequest, BuildError> {
        let mut request = self.bare_request(is_dry_run)?;
        if !self.shows_warnings {
            request.extensions_mut().insert(Unwarned);
        }
        Ok(request)
    }

    fn bare_request(&self, is_dry_run: bool) -> Result<HttpRequest, BuildError> {
        let options = PatchParams {
            dry_run: is_dry_run,
            ..self.options.clone()
        };
        let (collection, name) = self.path.rsplit_once('/').unwrap_or_default();
        let name = percent_decode_str(name).decode_utf8_lossy();
        let requests = kube::core::Request::new(collection);
        let patch = |patch: Patch<&Value>| requests.patch(&name, &options, &patch);
        match &self.verb {
            WriteVerb::Create(object) => {
                create(&kube::core::Request::new(&self.path), object, options)
            }
            WriteVerb::Apply(object) => Ok(patch(Patch::Apply(object))?.map(yaml_safe)),
            WriteVerb::MergePatch(body) => patch(Patch::Merge(body)),
            WriteVerb::StrategicMergePatch(body) => patch(Patch::Strategic(body)),
            WriteVerb::JsonPatch(operations) => {
                // kube's own variant would have the operations parsed, only to write them again.
                let mut request = patch(Patch::Merge(operations))?;
                let content_type = HeaderValue::from_static("application/json-patch+json");
                request.headers_mut().insert(CONTENT_TYPE, content_type);
                Ok(request)
            }
            WriteVerb::Delete if options.dry_run => {
                let request = requests.delete(&name, &self.deletion.clone().dry_run())?;
                // The server takes a deletion's options from its body, but audits the query.
                with_parameter(request, "dryRun", "All")
            }
            WriteVerb::Delete => requests.delete(&name, &self.deletion),
        }
    }
}

fn create(
    requests: &kube::core::Request,
    object: &Value,
    options: PatchParams,
) -> Result<HttpRequest, BuildError> {
    let params = PostParams {
        dry_run: options.dry_run,
        field_manager: options.field_manager,
    };
    let request = requests.create(&params, object.to_string().into_bytes())?;
    match options.field_validation {
        // `PostParams` lacks it.
        Some(directive) => with_parameter(request, "fieldValidation", directive.as_str()),
        None => Ok(request),
    }
}

/// kube ends the target of every write with a query, if only an empty one.
fn with_parameter(
    mut request: HttpRequest,
    name: &str,
    value: &str,
) -> Result<HttpRequest, BuildError> {
    let target = http::Uri::try_from(format!("{}&{name}={value}", request.uri()));
    *request.uri_mut() = target.map_err(|error| BuildError::BuildRequest(error.into()))?;
    Ok(request)
}

/// JSON that also reads as YAML, which is how the server parses an apply. YAML forbids or folds some
/// characters that JSON lets stand raw.
fn yaml_safe(json: Vec<u8>) -> Vec<u8> {
    let is_unsafe = |c: char| {
        matches!(
            c,
            '\u{7f}'..='\u{9f}' | '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}'
        )
    };
    let text = String::from_utf8_lossy(&json);
    if !text.contains(is_unsafe) {
        return json;
    }
    let mut safe = String::new();
    for c in text.chars() {
        if is_unsafe(c) {
            safe += &format!("\\u{:04x}", u32::from(c));
        } else {
            safe.push(c);
        }
    }
    safe.into_bytes()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn config_map(name: &str, text: &str) -> Value {
        json!({"metadata": {"name": name, "namespace": "a"}, "data": {"text": text}})
    }

    fn body(request: &HttpRequest) -> Value {
        serde_json::from_slice(request.body()).unwrap()
    }

    #[test]
    fn every_write_has_a_dry_run() {
        let resource = ApiResource::config_maps();
        let path = resource.path("a", "b");
        let deletion = Write::delete(&path, Some("1"));
        assert_eq!(
            body(&deletion.build(true).unwrap())["dryRun"],
            json!(["All"])
        );
        for write in [
            Write::create(&resource, config_map("b", "")).strict(true),
            Write::apply(&resource, config_map("b", ""), "m").forced(true),
            Write::merge_patch(&path, json!({})),
            Write::strategic_merge_patch(&path, json!({})),
            Write::json_patch(&path, json!([])),
            deletion,
        ] {
            let query = |is_dry_run| write.build(is_dry_run).unwrap().uri().to_string();
            assert!(query(true).contains("&dryRun=All"), "{write:?}");
            assert!(!query(false).contains("dryRun"), "{write:?}");
        }
    }

    #[test]
    fn a_name_cannot_address_anything_but_one_object() {
        let resource = ApiResource::config_maps();
        let apply = |name| Write::apply(&resource, config_map(name, ""), "m").build(false);
        assert_eq!(
            apply("b:c?x#y").unwrap().uri().path(),
            "/api/v1/namespaces/a/configmaps/b:c%3Fx%23y"
        );
        for name in ["", ".", "..", "../b", "b/status", "b%2Fstatus"] {
            assert!(apply(name).is_err(), "{name}");
        }
    }

    #[test]
    fn an_apply_escapes_what_yaml_would_fold() {
        let object = config_map("b", "é\u{85}\u{2028}");
        let write = Write::apply(&ApiResource::config_maps(), object.clone(), "m");
        let request = write.build(false).unwrap();
        assert!(String::from_utf8_lossy(request.body()).contains(r"é\u0085\u2028"));
        assert_eq!(body(&request), object);
    }
}

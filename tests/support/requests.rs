//! Requests straight to a `Cluster`'s API server. They start no process and stay out of the audit log.

use super::{Cluster, Request, eventually_some};
use serde_json::{Value, json};

#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    /// A string when the answer is not JSON.
    pub body: Value,
}

impl Reply {
    /// The body, which must have come with a 2xx status.
    #[track_caller]
    pub fn success(self) -> Value {
        assert!(
            (200..300).contains(&self.status),
            "the API server answered {}: {}",
            self.status,
            self.body
        );
        self.body
    }
}

impl Cluster {
    /// A null `body` is none.
    #[track_caller]
    pub fn request(&self, method: &str, path: &str, content_type: &str, body: &Value) -> Reply {
        let authorization = format!("Bearer {}", self.read("unaudited.token"));
        let headers = [
            ("Authorization", &*authorization),
            ("Content-Type", content_type),
            ("User-Agent", "tests"),
        ];
        let request = Request {
            method: method.to_owned(),
            target: path.to_owned(),
            headers: headers
                .into_iter()
                .map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap()))
                .collect(),
            body: if body.is_null() {
                Vec::new()
            } else {
                body.to_string().into()
            },
        };
        let (status, body) = self
            .api
            .exchange(&request)
            .unwrap_or_else(|error| panic!("{method} {path}: {error:#}"));
        Reply {
            status,
            body: serde_json::from_slice(&body)
                .unwrap_or_else(|_| String::from_utf8_lossy(&body).into()),
        }
    }

    /// What the server has at `path`, or None for a 404.
    #[track_caller]
    pub fn get_path(&self, path: &str) -> Option<Value> {
        let reply = self.request("GET", path, "application/json", &Value::Null);
        if reply.status == 404 {
            None
        } else {
            Some(reply.success())
        }
    }

    pub fn post(&self, path: &str, body: &Value) -> Reply {
        self.request("POST", path, "application/json", body)
    }

    /// A JSON merge patch.
    pub fn patch(&self, path: &str, patch: &Value) -> Reply {
        self.request("PATCH", path, "application/merge-patch+json", patch)
    }

    pub fn delete(&self, path: &str) -> Reply {
        self.request("DELETE", path, "application/json", &Value::Null)
    }

    /// The object that kubectl calls `deployment/web` or `widgets.example.com/a`, if it and its kind exist.
    /// Objects outside namespaces ignore `namespace`.
    #[track_caller]
    pub fn get(&self, object: &str, namespace: &str) -> Option<Value> {
        let (kind, name) = object.split_once('/').expect("KIND/NAME");
        self.get_path(&format!("{}/{name}", self.collection(kind, namespace)?))
    }

    /// The objects of a kind in a namespace, or in all of them for "".
    #[track_caller]
    pub fn list(&self, kind: &str, namespace: &str) -> Vec<Value> {
        let list = self
            .collection(kind, namespace)
            .and_then(|path| self.get_path(&path));
        list.and_then(|list| list["items"].as_array().cloned())
            .unwrap_or_default()
    }

    /// The path of `KIND/NAME`, for `patch` and `delete`.
    #[track_caller]
    pub fn path(&self, object: &str, namespace: &str) -> String {
        let (kind, name) = object.split_once('/').expect("KIND/NAME");
        format!(
            "{}/{name}",
            self.collection(kind, namespace)
                .unwrap_or_else(|| panic!("no kind `{kind}` is served"))
        )
    }

    /// Merges `status` into an object's status, as its controller would.
    #[track_caller]
    pub fn set_status(&self, object: &str, namespace: &str, status: Value) -> Value {
        let (path, patch) = (self.path(object, namespace), json!({"status": status}));
        let reply = self.patch(&format!("{path}/status"), &patch);
        // A custom resource need not have the subresource.
        if reply.status == 404 {
            self.patch(&path, &patch).success()
        } else {
            reply.success()
        }
    }

    /// Creates an object and returns it as stored. It waits for the object's kind to be served.
    #[track_caller]
    pub fn create(&self, object: &Value) -> Value {
        let (version, kind) = (
            object["apiVersion"].as_str().unwrap(),
            object["kind"].as_str().unwrap(),
        );
        let namespace = object["metadata"]["namespace"]
            .as_str()
            .unwrap_or("default");
        let find = || self.collection_in(version, &kind.to_lowercase(), namespace);
        self.post(
            &eventually_some(&format!("{version} {kind} is served"), find),
            object,
        )
        .success()
    }

    fn collection(&self, kind: &str, namespace: &str) -> Option<String> {
        let kind = kind.to_lowercase();
        let (name, wanted) = kind
            .split_once('.')
            .map_or((&*kind, None), |(name, group)| (name, Some(group)));
        if let Some(path) = wanted
            .is_none()
            .then(|| self.collection_in("v1", name, namespace))
            .flatten()
        {
            return Some(path);
        }
        let discovery = self.get_path("/apis")?;
        let groups = discovery["groups"].as_array()?.iter();
        // A kind may be missing from its group's preferred version, which comes first.
        groups
            .filter(|group| wanted.is_none_or(|wanted| group["name"] == wanted))
            .flat_map(|group| group["versions"].as_array().into_iter().flatten())
            .find_map(|version| {
                self.collection_in(version["groupVersion"].as_str()?, name, namespace)
            })
    }

    fn collection_in(&self, api_version: &str, name: &str, namespace: &str) -> Option<String> {
        let root = if api_version == "v1" {
            "/api/v1".to_owned()
        } else {
            format!("/apis/{api_version}")
        };
        // Another test's APIService may be down, so any status will do.
        let discovery = self
            .request("GET", &root, "application/json", &Value::Null)
            .body;
        let resource = discovery["resources"].as_array()?.iter().find(|resource| {
            let short_names = resource["shortNames"].as_array().into_iter().flatten();
            let mut names = [&resource["name"], &resource["kind"]]
                .into_iter()
                .chain(short_names);
            resource["name"]
                .as_str()
                .is_some_and(|plural| !plural.contains('/'))
                && names.any(|known| {
                    known
                        .as_str()
                        .is_some_and(|known| known.eq_ignore_ascii_case(name))
                })
        })?;
        let plural = resource["name"].as_str()?;
        let scoped = resource["namespaced"] == true && !namespace.is_empty();
        Some(if scoped {
            format!("{root}/namespaces/{namespace}/{plural}")
        } else {
            format!("{root}/{plural}")
        })
    }
}

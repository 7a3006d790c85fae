//! The document `/apis`. From Kubernetes 1.27 on, it can tell each group's kinds too, which saves a request for each.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{APIGroup, APIResource, APIResourceList};
use kube::core::discovery::v2::{
    ACCEPT_AGGREGATED_DISCOVERY_V2, APIGroupDiscovery, APIResourceDiscovery,
};
use serde::Deserialize;

/// A server fills one of the two.
#[derive(Deserialize)]
pub struct Overview {
    #[serde(default)]
    groups: Option<Vec<APIGroup>>,
    #[serde(default)]
    items: Option<Vec<APIGroupDiscovery>>,
}

impl Overview {
    pub fn request() -> Result<http::Request<Vec<u8>>, kube::Error> {
        http::Request::get("/apis")
            .header(http::header::ACCEPT, ACCEPT_AGGREGATED_DISCOVERY_V2)
            .body(Vec::new())
            .map_err(kube::Error::HttpError)
    }

    /// Each API version, in order of preference, with its kinds where the server vouches for them.
    pub fn into_versions(self) -> Vec<(String, Option<APIResourceList>)> {
        let named = self.groups.into_iter().flatten().flat_map(|it| it.versions);
        let mut all: Vec<_> = named.map(|it| (it.group_version, None)).collect();
        for group in self.items.into_iter().flatten() {
            let name = group.metadata.and_then(|it| it.name).unwrap_or_default();
            for version in group.versions {
                let api_version = format!("{name}/{}", version.version.unwrap_or_default());
                let list = APIResourceList {
                    group_version: api_version.clone(),
                    resources: version.resources.into_iter().flat_map(entries).collect(),
                };
                let is_current = version.freshness.as_deref() == Some("Current");
                all.push((api_version, is_current.then_some(list)));
            }
        }
        all
    }
}

/// As the API version's own document has them. What only holds subresources has no kind.
fn entries(found: APIResourceDiscovery) -> Vec<APIResource> {
    let kind = found.response_kind.and_then(|it| it.kind);
    let (Some(name), Some(kind)) = (found.resource, kind) else {
        return Vec::new();
    };
    let parts = found.subresources.into_iter().flat_map(|it| it.subresource);
    let mut entries = Vec::from_iter(parts.map(|part| APIResource {
        name: format!("{name}/{part}"),
        ..APIResource::default()
    }));
    entries.push(APIResource {
        name,
        kind,
        singular_name: found.singular_resource.unwrap_or_default(),
        namespaced: found.scope.as_deref() == Some("Namespaced"),
        verbs: found.verbs,
        short_names: Some(found.short_names),
        ..APIResource::default()
    });
    entries
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_a_current_version_needs_no_request_of_its_own() {
        let told = |document| {
            let overview: Overview = serde_json::from_value(document).unwrap();
            let count = |list: APIResourceList| list.resources.len();
            let versions = overview.into_versions().into_iter();
            Vec::from_iter(versions.map(|(name, list)| (name, list.map(count))))
        };
        let resources = json!([
            {"resource": "as", "responseKind": {"kind": "A"}, "subresources": [{"subresource": "status"}]},
            {"resource": "bs", "subresources": [{"subresource": "console"}]},
        ]);
        let version = |name, freshness| json!({"version": name, "freshness": freshness, "resources": resources});
        let versions = [version("v2", "Current"), version("v1", "Stale")];
        assert_eq!(
            told(json!({"items": [{"metadata": {"name": "x.io"}, "versions": versions}]})),
            [("x.io/v2".into(), Some(2)), ("x.io/v1".into(), None)]
        );
        let versions = json!([{"groupVersion": "x.io/v1", "version": "v1"}]);
        assert_eq!(
            told(json!({"groups": [{"name": "x.io", "versions": versions}]})),
            [("x.io/v1".into(), None)]
        );
    }
}

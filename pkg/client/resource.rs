//! A kind as one version of an API serves it.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;

use crate::object::{Crd, builtin, group_of};

const SEGMENT: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'.')
    .remove(b'_')
    .remove(b':');

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ApiResource {
    pub api_version: String,
    pub kind: String,
    pub plural: String,
    /// Only where it is not the kind in lower case.
    pub singular: Option<String>,
    pub namespaced: bool,
    pub has_status: bool,
    pub short_names: Vec<String>,
}

impl ApiResource {
    /// For a kind whose names are known without asking.
    pub fn new(api_version: &str, kind: &str, plural: &str, namespaced: bool) -> Self {
        Self {
            api_version: api_version.into(),
            kind: kind.into(),
            plural: plural.into(),
            namespaced,
            ..Self::default()
        }
    }

    pub fn namespaces() -> Self {
        Self::new("v1", "Namespace", "namespaces", false)
    }

    pub fn secrets() -> Self {
        Self::new("v1", "Secret", "secrets", true)
    }

    pub fn config_maps() -> Self {
        Self::new("v1", "ConfigMap", "configmaps", true)
    }

    pub fn deployments() -> Self {
        Self::new("apps/v1", "Deployment", "deployments", true)
    }

    pub fn crds() -> Self {
        Self::new(
            "apiextensions.k8s.io/v1",
            "CustomResourceDefinition",
            "customresourcedefinitions",
            false,
        )
    }

    /// What `crd` serves, its storage version first.
    pub fn served_by(crd: &Value) -> Vec<Self> {
        let crd = Crd::new(crd);
        let mut versions: Vec<_> = crd.versions().filter(|version| version.is_served).collect();
        versions.sort_by_key(|version| !version.is_storage);
        let served = versions.iter().map(|version| Self {
            api_version: format!("{}/{}", crd.group(), version.name),
            kind: crd.kind().into(),
            plural: crd.plural().into(),
            singular: unusual_singular(crd.singular(), crd.kind()),
            namespaced: crd.is_namespaced(),
            has_status: version.has_status,
            short_names: crd.short_names().map(Into::into).collect(),
        });
        served.collect()
    }

    /// For a kind that no server has described, with its plural by the usual rules.
    pub fn guessed(api_version: &str, kind: &str, namespaced: bool) -> Self {
        let singular = kind.to_lowercase();
        let plural = match singular.strip_suffix('y') {
            Some(stem) if !stem.ends_with(['a', 'e', 'o']) => format!("{stem}ies"),
            _ if singular == "endpoints" => singular,
            _ if singular.ends_with(['s', 'x']) => format!("{singular}es"),
            _ => format!("{singular}s"),
        };
        let short_names = builtin::short_name(kind)
            .into_iter()
            .map(Into::into)
            .collect();
        Self {
            short_names,
            ..Self::new(api_version, kind, &plural, namespaced)
        }
    }

    pub fn group(&self) -> &str {
        group_of(&self.api_version)
    }

    pub fn version(&self) -> &str {
        self.api_version.rsplit('/').next().unwrap_or_default()
    }

    /// As in `deployments.apps`, which for a custom kind is its CRD's name.
    pub fn qualified_plural(&self) -> String {
        format!("{}.{}", self.plural, self.group())
            .trim_end_matches('.')
            .into()
    }

    /// Whether kubectl would take `name`, such as `deploy`, `Deployment` or `deployments.v1.apps`, for this.
    pub fn answers_to(&self, name: &str) -> bool {
        let name = name.to_lowercase();
        let (word, group) = name.split_once('.').unwrap_or((&name, ""));
        let group = group
            .strip_prefix(&format!("{}.", self.version()))
            .unwrap_or(group);
        (word == self.plural
            || self.singular.as_deref() == Some(word)
            || word == self.kind.to_lowercase()
            || self.short_names.iter().any(|short| short == word))
            && self.group().starts_with(group)
    }

    /// Of several that answer to `name`, kubectl takes the one for which this is lowest.
    pub(super) fn distance_from(&self, name: &str) -> u8 {
        let word = name.split('.').next().unwrap_or(name).to_lowercase();
        let singular = self.singular.clone();
        if word == self.plural || word == singular.unwrap_or_else(|| self.kind.to_lowercase()) {
            0
        } else if self.short_names.contains(&word) {
            1
        } else {
            2
        }
    }

    /// All objects of this kind in `namespace`, or in every namespace when that is empty.
    pub fn collection_path(&self, namespace: &str) -> String {
        let root = api_path(&self.api_version);
        if self.namespaced && !namespace.is_empty() {
            format!(
                "{root}/namespaces/{}/{}",
                segment(namespace),
                segment(&self.plural)
            )
        } else {
            format!("{root}/{}", segment(&self.plural))
        }
    }

    /// kube's builder of requests for that collection.
    pub(super) fn requests(&self, namespace: &str) -> kube::core::Request {
        kube::core::Request::new(self.collection_path(namespace))
    }

    pub fn path(&self, namespace: &str, name: &str) -> String {
        format!("{}/{}", self.collection_path(namespace), segment(name))
    }
}

pub(super) fn unusual_singular(singular: &str, kind: &str) -> Option<String> {
    if singular.is_empty() || singular.eq_ignore_ascii_case(kind) {
        return None;
    }
    Some(singular.into())
}

pub(super) fn api_path(api_version: &str) -> String {
    let root = if api_version.contains('/') {
        "apis"
    } else {
        "api"
    };
    format!("/{root}/{}", escaped_api_version(api_version))
}

pub(super) fn escaped_api_version(api_version: &str) -> String {
    match api_version.split_once('/') {
        Some((group, version)) => format!("{}/{}", segment(group), segment(version)),
        None => segment(api_version),
    }
}

pub(super) fn segment(text: &str) -> String {
    match text {
        // These would address the collection or its parent. `%` is in no valid name, so they find nothing.
        "" | "." | ".." => format!("%25{text}"),
        _ => utf8_percent_encode(text, SEGMENT).to_string(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_cannot_address_anything_but_one_object() {
        let path = |name| ApiResource::config_maps().path("a", name);
        assert_eq!(
            path("../b?x#y"),
            "/api/v1/namespaces/a/configmaps/..%2Fb%3Fx%23y"
        );
        assert_eq!(path(".."), "/api/v1/namespaces/a/configmaps/%25..");
        assert_eq!(path(""), "/api/v1/namespaces/a/configmaps/%25");
    }
}

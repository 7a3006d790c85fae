//! Points containers at other images.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, ensure};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::{CERT_MANAGER, Label};
use crate::error::Problem;
use crate::object::{Fields, Object, PodSpec};
use crate::settings::given;

/// Changes to container images, keyed by `all`, a provider's label, `cert-manager`, or `LABEL/IMAGE`.
/// The narrower key wins, field by field.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
pub struct Images(BTreeMap<String, ImageOverride>);

/// The parts of an image reference to replace.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ImageOverride {
    /// Everything before the image's name, such as `registry.example.com/cluster-api`.
    repository: Option<String>,
    /// The last part of the image's path.
    name: Option<String>,
    /// The tag. It drops a digest that the image had, which would otherwise win.
    #[schemars(pattern(r"^[\w.+-]*$"))]
    tag: Option<String>,
    /// The digest, as `sha256:…`.
    digest: Option<String>,
}

impl ImageOverride {
    fn or(&self, other: &Self) -> Self {
        let either = |own, other| given(own).or(given(other)).map(String::from);
        Self {
            repository: either(&self.repository, &other.repository),
            name: either(&self.name, &other.name),
            tag: either(&self.tag, &other.tag),
            digest: either(&self.digest, &other.digest),
        }
    }

    fn of(image: &str) -> Self {
        let (rest, digest) = image.split_once('@').unwrap_or((image, ""));
        let (repository, rest) = rest.rsplit_once('/').unwrap_or(("", rest));
        let (name, tag) = rest.split_once(':').unwrap_or((rest, ""));
        let [repository, name, tag, digest] =
            [repository, name, tag, digest].map(|part| Some(part.into()));
        Self {
            repository,
            name,
            tag,
            digest,
        }
    }

    fn reference(&self) -> String {
        let repository =
            given(&self.repository).map(|text| format!("{}/", text.trim_end_matches('/')));
        let name = given(&self.name).map(String::from);
        // A tag cannot hold the `+` of a version; registries have `_` in its place.
        let tag = given(&self.tag).map(|tag| format!(":{}", tag.replace('+', "_")));
        let digest = given(&self.digest).map(|digest| format!("@{digest}"));
        [repository, name, tag, digest]
            .into_iter()
            .flatten()
            .collect()
    }

    fn check(&self) -> Result<()> {
        let made_of = |field, signs: &str| {
            given(field).is_none_or(|text| {
                text.chars()
                    .all(|c| c.is_ascii_alphanumeric() || signs.contains(c))
            })
        };
        ensure!(
            made_of(&self.repository, "._-/:[]")
                && !given(&self.repository).is_some_and(|text| text.contains("://")),
            Problem::new("`repository` is not an image path")
                .hint("write a host and path only, as in `registry.example.com/capi`")
        );
        ensure!(
            made_of(&self.name, "._-/"),
            Problem::new("`name` is not an image name").hint("a tag goes in `tag`")
        );
        ensure!(
            made_of(&self.tag, "._-+"),
            Problem::new("`tag` is not an image tag").hint("a digest goes in `digest`")
        );
        ensure!(
            made_of(&self.digest, ":")
                && given(&self.digest).is_none_or(|digest| digest.contains(':')),
            Problem::new("`digest` is not a digest").hint("write it as `sha256:…`")
        );
        Ok(())
    }
}

impl Images {
    pub fn check(&self) -> Result<()> {
        for (key, change) in &self.0 {
            let owner = key.split_once('/').map_or(key.as_str(), |(owner, _)| owner);
            if key != "all" && owner != CERT_MANAGER {
                owner
                    .parse::<Label>()
                    .with_context(|| format!("`images.{key}`"))?;
            }
            change.check().with_context(|| format!("`images.{key}`"))?;
        }
        Ok(())
    }

    /// These changes, with `other`'s wherever the same key leaves a field open.
    pub fn or(&self, other: &Self) -> Self {
        let mut merged = other.clone();
        for (key, change) in &self.0 {
            let entry = merged.0.entry(key.clone()).or_default();
            *entry = change.or(entry);
        }
        merged
    }

    /// What `image` becomes in the components of `owner`.
    pub fn changed(&self, owner: &str, image: &str) -> String {
        let mut original = ImageOverride::of(image);
        let keys = [
            &format!("{owner}/{}", given(&original.name).unwrap_or_default()),
            owner,
            "all",
        ];
        let Some(change) = keys
            .iter()
            .filter_map(|key| self.0.get(*key).cloned())
            .reduce(|a, b| a.or(&b))
        else {
            return image.into();
        };
        if given(&change.tag).is_some() {
            original.digest = None;
        }
        change.or(&original).reference()
    }

    pub fn apply(&self, owner: &str, object: &mut Value) {
        if !is_workload(object) {
            return;
        }
        for container in PodSpec::containers_mut(object) {
            if let Some(Value::String(image)) = container.get_mut("image") {
                *image = self.changed(owner, image);
            }
        }
    }
}

fn is_workload(object: &Value) -> bool {
    matches!(
        object.kind(),
        "Deployment" | "DaemonSet" | "StatefulSet" | "ReplicaSet" | "Job"
    )
}

/// The images that the workloads and pods among `objects` run.
pub fn used_by(objects: &[Object]) -> BTreeSet<String> {
    let pods = objects.iter().filter_map(|object| PodSpec::run_by(object));
    pods.flat_map(PodSpec::containers)
        .filter_map(|container| container["image"].as_str().map(String::from))
        .collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn images(value: Value) -> Images {
        serde_json::from_value(value).unwrap()
    }

    #[test]
    fn the_narrower_key_wins_field_by_field() {
        let images = images(json!({
            "all": {"repository": "mirror:5000/capi/", "tag": "all"},
            "ipam-a": {"tag": "v1+b", "repository": ""},
            "ipam-a/proxy": {"name": "other", "digest": "sha256:2"},
        }));
        assert_eq!(
            images.changed("ipam-b", "host:1/x/manager:v0"),
            "mirror:5000/capi/manager:all"
        );
        assert_eq!(
            images.changed("ipam-a", "manager:v0@sha256:1"),
            "mirror:5000/capi/manager:v1_b"
        );
        assert_eq!(
            images.changed("ipam-a", "host/proxy"),
            "mirror:5000/capi/other:v1_b@sha256:2"
        );
    }

    #[test]
    fn a_mirror_keeps_the_digest() {
        let images = images(json!({"all": {"repository": "mirror"}}));
        assert_eq!(
            images.changed("ipam-a", "host/manager:v0@sha256:1"),
            "mirror/manager:v0@sha256:1"
        );
    }

    #[test]
    fn keys_and_fields_that_could_never_work_are_refused() {
        for bad in [
            json!({"aws": {}}),
            json!({"all": {"repository": "https://x"}}),
            json!({"all": {"digest": "1"}}),
        ] {
            assert!(images(bad).check().is_err());
        }
        images(json!({"cert-manager/cert-manager-webhook": {"tag": "v1"}}))
            .check()
            .unwrap();
    }
}

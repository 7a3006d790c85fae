//! A step's `images`: points references at other images.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use anyhow::{Context, Result, bail, ensure};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::finder;
use super::mention::{Certainty, Mention, starts_with_number};
use super::reference::ImageRef;
use crate::error::Problem;
use crate::event;
use crate::object::{Fields, PodSpec};
use crate::settings::given;
use crate::transform::stage::{Provenance, Transform, Transformed};

const EVERY_IMAGE: &str = "*";
const EVERY_PROVIDER: &str = "all";

/// Changes to container images, keyed by `*`, an image's name, `all`, a provider's label, `cert-manager`, or
/// `LABEL/IMAGE`. The narrower key wins, field by field.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct Images {
    changes: BTreeMap<String, ImageOverride>,
    /// Shared by the copies that a step's sources get.
    #[serde(skip)]
    effects: Arc<Mutex<OverrideEffects>>,
    /// In a stage that has only a part of its step, a key may be meant for another.
    #[serde(skip)]
    pub is_for_a_part: bool,
}

#[derive(Debug, Default)]
struct OverrideEffects {
    used_keys: BTreeSet<String>,
    /// By what `*` has made of them, the repositories that have no key of their own.
    merged: BTreeMap<String, BTreeSet<String>>,
}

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
    pub fn keys(&self) -> impl Iterator<Item = &str> {
        self.changes.keys().map(String::as_str)
    }

    pub fn check(&self, is_providers_key: fn(&str) -> bool) -> Result<()> {
        for (key, change) in &self.changes {
            ensure!(
                key == EVERY_IMAGE || is_providers_key(key) || ImageRef::parse(key).is_some(),
                Problem::new(format!("`images.{key}` names neither an image nor a provider")).hint(
                    "use `\"*\"`, a name such as `nginx` or `ghcr.io/acme/web`, `all`, or a provider's label"
                )
            );
            change.check().with_context(|| format!("`images.{key}`"))?;
        }
        Ok(())
    }

    /// Checks the changes that reach the components of `owner`. A step's own have been checked before.
    pub fn check_for(&self, owner: &str) -> Result<()> {
        for (key, change) in &self.changes {
            if [EVERY_PROVIDER, owner].contains(&key.split('/').next().unwrap_or_default()) {
                change
                    .check()
                    .with_context(|| format!("the `clusterctlConfig`: `images.{key}`"))?;
            }
        }
        Ok(())
    }

    /// These changes, with `other`'s wherever the same key leaves a field open.
    pub fn or(&self, other: &Self) -> Self {
        let mut merged = self.clone();
        for (key, change) in &other.changes {
            let entry = merged.changes.entry(key.clone()).or_default();
            *entry = entry.or(change);
        }
        merged
    }

    pub fn without(&self, is_dropped: impl Fn(&str) -> bool) -> Self {
        let mut rest = self.clone();
        rest.changes.retain(|key, _| !is_dropped(key));
        rest
    }

    /// What `image` becomes in a container among the components of `owner`.
    pub fn changed(&self, owner: &str, image: &str) -> String {
        self.changed_for(Some(owner), image)
    }

    /// For one of the components of `owner`. As with clusterctl, its own keys reach only its workloads' containers.
    pub fn apply(&self, owner: &str, object: &mut Value) {
        // Set aside, so that nothing is changed twice.
        let own: Vec<String> = containers_images(object).map(std::mem::take).collect();
        self.apply_to_all(vec![object]);
        for (field, image) in containers_images(object).zip(own) {
            *field = self.changed(owner, &image);
        }
    }

    /// For objects that are no provider's.
    pub fn apply_to_all(&self, objects: Vec<&mut Value>) {
        if self.keys().all(|key| key == EVERY_PROVIDER) {
            return;
        }
        let used = objects.iter().flat_map(|object| finder::used_by(object));
        let known: BTreeSet<String> = used
            .filter_map(|text| Some(ImageRef::parse(&text)?.identity()))
            .collect();
        for object in objects {
            finder::rewrite(object, &mut |mention| {
                self.is_image(mention, &known)
                    .then(|| self.changed_for(None, mention.text))
            });
        }
    }

    /// `postgres:16.4` is the image that a key names, and `postgres:5432` is not.
    fn is_image(&self, mention: &Mention, known: &BTreeSet<String>) -> bool {
        let Some(image) = &mention.image else {
            return false;
        };
        if mention.certainty >= Certainty::Likely {
            return true;
        }
        let Some(tag) = &image.tag else {
            return known.contains(&image.identity()) || !self.own_keys(image).is_empty();
        };
        let is_version = starts_with_number(tag) && tag.contains(['.', 'v']);
        let names_it = |key: &&str| is_version || key.ends_with(&format!(":{tag}"));
        known.contains(&image.identity()) || self.own_keys(image).iter().any(names_it)
    }

    /// The keys that name `image`: with its tag, by its repository, and by the last part of that.
    fn own_keys(&self, image: &ImageRef) -> Vec<&str> {
        let mut ranked = Vec::new();
        for key in self.keys().filter(|key| key.contains(image.short_name())) {
            if key == image.short_name() && key != EVERY_PROVIDER {
                ranked.push((2, key));
            } else if let Some(named) = ImageRef::parse(key).filter(|it| it.name == image.name) {
                match (&named.digest, &named.tag) {
                    (None, None) => ranked.push((1, key)),
                    (None, Some(tag)) if tag == image.tag_or_latest() => ranked.push((0, key)),
                    (Some(_), _) if named.digest == image.digest => ranked.push((0, key)),
                    _ => {}
                }
            }
        }
        ranked.sort_unstable();
        ranked.into_iter().map(|(_, key)| key).collect()
    }

    fn changed_for(&self, owner: Option<&str>, image: &str) -> String {
        let mut original = ImageOverride::of(image);
        let name = given(&original.name).unwrap_or_default().to_owned();
        // The first reference takes a while to parse, and most steps need none.
        let may_be_named = |key: &str| key == EVERY_IMAGE || key.contains(&name);
        let parsed = self
            .keys()
            .any(may_be_named)
            .then(|| ImageRef::parse(image));
        let parsed = parsed.flatten();
        let of_owner = owner.map(|owner| format!("{owner}/{name}"));
        let mut keys = Vec::from_iter(of_owner.as_deref());
        keys.extend(parsed.iter().flat_map(|image| self.own_keys(image)));
        keys.extend(owner.into_iter().flat_map(|owner| [owner, EVERY_PROVIDER]));
        keys.push(EVERY_IMAGE);
        keys.retain(|key| self.changes.contains_key(*key));
        let changes = keys.iter().map(|key| self.changes[*key].clone());
        let Some(change) = changes.reduce(|a, b| a.or(&b)) else {
            return image.into();
        };
        if given(&change.tag).is_some() {
            original.digest = None;
        }
        let changed = change.or(&original).reference();
        let mut effects = self.effects();
        effects
            .used_keys
            .extend(keys.iter().map(|key| (*key).into()));
        if let Some(image) = parsed
            && keys == [EVERY_IMAGE]
            && !changed.contains('@')
        {
            let sources = effects.merged.entry(changed.clone()).or_default();
            sources.insert(image.name);
        }
        changed
    }

    fn effects(&self) -> MutexGuard<'_, OverrideEffects> {
        self.effects.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Transform for Images {
    /// Providers' components have been changed as they were rendered, which tells whose they are.
    fn apply(&self, all: &mut Transformed) {
        if all.provenance != Provenance::Providers {
            let objects = all.objects.iter_mut();
            self.apply_to_all(objects.map(|object| &mut object.value).collect());
        }
    }

    fn conclude(&self) -> Result<()> {
        let OverrideEffects { used_keys, merged } = &*self.effects();
        if let Some((image, sources)) = merged.iter().find(|(_, sources)| sources.len() > 1) {
            let sources = Vec::from_iter(sources.clone()).join("` and `");
            bail!(
                Problem::new(format!(
                    "`images.*` would turn `{sources}` into the one `{image}`"
                ))
                .hint("give one of them a key of its own, with another `name` or `repository`")
            );
        }
        for key in self.keys() {
            if key != EVERY_IMAGE && !used_keys.contains(key) && !self.is_for_a_part {
                event::warn(
                    Problem::new(format!("`images.{key}` matches no image of this step"))
                        .hint("`kubernetes images` lists them"),
                );
            }
        }
        Ok(())
    }
}

fn containers_images(object: &mut Value) -> impl Iterator<Item = &mut String> {
    let workload = if is_workload(object) {
        Some(object)
    } else {
        None
    };
    let containers = workload.into_iter().flat_map(PodSpec::containers_mut);
    containers.filter_map(|container| match container.get_mut("image") {
        Some(Value::String(image)) => Some(image),
        _ => None,
    })
}

fn is_workload(object: &Value) -> bool {
    matches!(
        object.kind(),
        "Deployment" | "DaemonSet" | "StatefulSet" | "ReplicaSet" | "Job"
    )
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
            json!({"ghcr.io/*": {}}),
            json!({"all": {"repository": "https://x"}}),
            json!({"all": {"digest": "1"}}),
        ] {
            assert!(images(bad).check(|_| false).is_err());
        }
        images(json!({"cert-manager/cert-manager-webhook": {"tag": "v1"}}))
            .check(|_| false)
            .unwrap();
    }
}

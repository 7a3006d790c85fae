//! Reading a step's `manifests` and `kustomize`, which needs no cluster.

use anyhow::{Result, ensure};

use super::placeholders;
use crate::error::Problem;
use crate::event;
use crate::manifest::{self, Loaded, Sources, Unread};
use crate::object::{Fields, Object};
use crate::source::origins::Origins;
use crate::source::settings::Work;
use crate::transform::{Provenance, Transformed, Transforms};

#[derive(Default)]
pub struct LoadedManifests {
    pub objects: Vec<Object>,
    /// What `selector` leaves out.
    pub unselected: Vec<Object>,
    pub unread: Unread,
}

pub async fn load(
    work: &Work,
    origins: &Origins,
    transforms: &Transforms,
) -> Result<LoadedManifests> {
    let Some(settings) = work.manifests() else {
        return Ok(LoadedManifests::default());
    };
    let copies = origins.local_copies(&settings.entries).await?;
    let sources = Sources {
        manifests: &settings.entries,
        kustomize: &settings.kustomize,
        recursive: settings.recursive,
        variables: settings.variables.as_ref(),
        local_copy: &|url| Ok(copies.get(url).cloned()),
    };
    let Loaded {
        objects,
        empty,
        unread,
        usage,
    } = manifest::load(&sources).await?;
    let Transformed {
        objects,
        unselected,
        ..
    } = transforms.apply(Provenance::Manifests, objects);
    let names = settings
        .variables
        .iter()
        .filter(|_| !settings.is_partial)
        .flat_map(|variables| variables.keys());
    let deploy = match work {
        Work::Deploy(deploy) | Work::Status(deploy) => deploy,
        Work::Remove(remove) if remove.providers.is_none() && remove.clusters.is_empty() => {
            usage.check_spelling(names)?;
            return Ok(LoadedManifests {
                objects,
                unselected,
                unread,
            });
        }
        _ => {
            return Ok(LoadedManifests {
                objects,
                unselected,
                unread,
            });
        }
    };
    // An input that came out empty by mistake must not be taken as a wish to prune.
    ensure!(
        empty.is_empty(),
        Problem::new(format!("no objects in `{}`", empty.join("`, `")))
            .hint("remove the entry, or give it an object")
    );
    if let Some(selector) = &settings.selector {
        ensure!(
            !objects.is_empty() || settings.is_empty(),
            Problem::new(format!("no objects match the selector `{selector}`"))
                .hint("it is matched against the labels in the manifests")
        );
    }
    if !deploy.has_templates() {
        usage.check_spelling(names)?;
    }
    placeholders::check(&objects, &usage, settings.variables.is_some())?;
    if deploy.has_templates() {
        // Whether a variable is used shows only once the templates are rendered too.
        origins.catalog().await?.variables.usage().add(usage);
    }
    objects.iter().for_each(warn_of_keys_without_values);
    Ok(LoadedManifests {
        objects,
        unselected,
        unread,
    })
}

fn warn_of_keys_without_values(object: &Object) {
    if !object.group().is_empty() {
        return;
    }
    let entries = ["data", "stringData"]
        .into_iter()
        .filter_map(|field| object[field].as_object())
        .flatten();
    for (key, _) in entries.filter(|(_, value)| value.is_null()) {
        event::warn(format_args!(
            "{}: the key `{key}` has no value, so it is left out; write `\"\"` for an empty one",
            object.origin
        ));
    }
}

//! The `catalog` command: what could be installed. It asks no cluster, and shows no value.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail};
use futures::future::join_all;
use serde::Serialize;

use crate::capi::IDENTITY;
use crate::capi::provider::{Catalog, CatalogSettings, Provider, Release, Releases};
use crate::capi::template::{Template, default_counts};
use crate::capi::variables::{self, Text, Values, Variables};
use crate::error::Problem;
use crate::event;

/// Where a command with no step looks for releases.
#[derive(Clone, Default)]
pub struct Lookup {
    pub repository: Option<String>,
    pub clusterctl_config: Option<String>,
}

#[derive(Serialize)]
#[serde(untagged)]
pub enum CatalogPage {
    Providers { providers: Vec<KnownProvider> },
    Versions { name: String, versions: Vec<String> },
    Release(ReleaseContents),
}

#[derive(Serialize)]
pub struct KnownProvider {
    pub name: String,
    #[serde(rename = "type")]
    pub kind: &'static str,
    pub url: String,
}

#[derive(Serialize)]
pub struct ReleaseContents {
    pub name: String,
    pub version: String,
    pub contract: &'static str,
    /// Those of the provider itself.
    pub variables: Vec<NeededVariable>,
    pub flavors: Vec<Flavor>,
}

#[derive(Serialize)]
pub struct Flavor {
    /// The default template has none.
    pub name: Option<String>,
    /// With those of its ClusterClass, and without the cluster's name and namespace.
    pub variables: Vec<NeededVariable>,
}

#[derive(Serialize)]
pub struct NeededVariable {
    pub name: String,
    pub default: Option<String>,
    pub required: bool,
}

/// `subject` is `LABEL` or `LABEL:VERSION`.
pub async fn page(lookup: &Lookup, subject: Option<&str>) -> Result<CatalogPage> {
    Ok(match subject {
        None => CatalogPage::Providers {
            providers: providers(lookup).await?,
        },
        Some(subject) if subject.contains(':') => {
            CatalogPage::Release(release(lookup, subject).await?)
        }
        Some(subject) => CatalogPage::Versions {
            name: provider_named(subject)?.label.to_string(),
            versions: versions(lookup, subject).await?,
        },
    })
}

/// In install order.
pub async fn providers(lookup: &Lookup) -> Result<Vec<KnownProvider>> {
    let known = lookup.open().await?.known().await?;
    let described = known.into_iter().map(|(label, url)| KnownProvider {
        name: label.to_string(),
        kind: label.kind().as_str(),
        url,
    });
    Ok(described.collect())
}

/// Newest first, with pre-releases last.
pub async fn versions(lookup: &Lookup, name: &str) -> Result<Vec<String>> {
    let label = provider_named(name)?.label;
    let versions = lookup.releases(name).await?.versions().await?;
    let versions = versions.with_context(|| {
        Problem::new(format!(
            "the repository of {label} does not list its versions"
        ))
        .hint(format!("name one, as in `{label}:v1.2.3`"))
    })?;
    if versions.is_empty() {
        bail!(
            Problem::new(format!("there is no release of {label}"))
                .hint("`kubernetes catalog` lists the providers")
        );
    }
    Ok(versions.iter().map(ToString::to_string).collect())
}

/// With no version in `name`, the newest. Required variables come first.
pub async fn release(lookup: &Lookup, name: &str) -> Result<ReleaseContents> {
    let release = lookup.releases(name).await?.choose(None).await?;
    let components = release.components().await?;
    let names = Template::flavors(&release).await.unwrap_or_else(|| {
        event::warn(format_args!(
            "the files of {release} cannot be listed, so its flavors are not known"
        ));
        Default::default()
    });
    let mut flavors = Vec::new();
    for read in join_all(names.into_iter().map(|name| flavor(&release, name))).await {
        match read {
            Ok(flavor) => flavors.push(flavor),
            Err(error) => event::warn(Problem::of(&error).within("passing over a flavor")),
        }
    }
    Ok(ReleaseContents {
        name: release.provider.label.to_string(),
        version: release.version.to_string(),
        contract: release.contract.as_str(),
        variables: needed_by([&components.text], &Values::new()),
        flavors,
    })
}

impl Lookup {
    pub(crate) async fn open(&self) -> Result<Catalog> {
        let settings = CatalogSettings {
            repository: self.repository.clone(),
            clusterctl_config: self.clusterctl_config.clone(),
            ..CatalogSettings::default()
        };
        Catalog::open(&settings, &variables::environment()).await
    }

    async fn releases(&self, name: &str) -> Result<Releases> {
        self.open().await?.releases(&provider_named(name)?).await
    }
}

fn provider_named(name: &str) -> Result<Provider> {
    match &Provider::parse_short(name)?[..] {
        [only] => Ok(only.clone()),
        // Its error names them all.
        _ => Provider::parse(name),
    }
}

async fn flavor(release: &Release, name: Option<String>) -> Result<Flavor> {
    let template = Template::from_release(release, name.as_deref()).await?;
    let classes = template
        .classes(Some(release), &Variables::default(), "default")
        .await?;
    let files = classes.iter().filter_map(|(_, file)| file.as_ref());
    let texts = files.chain([&template]).map(|file| &file.text);
    let mut variables = needed_by(texts, &default_counts());
    variables.retain(|variable| !IDENTITY.contains(&variable.name.as_str()));
    Ok(Flavor { name, variables })
}

/// A variable is required if any of `texts` requires it.
fn needed_by<'a>(
    texts: impl IntoIterator<Item = &'a Text>,
    built_in: &Values,
) -> Vec<NeededVariable> {
    let mut defaults = BTreeMap::new();
    for variable in texts.into_iter().flat_map(Text::variables) {
        let default = built_in.get(&variable.name).cloned().or(variable.default);
        if default.is_none() || !defaults.contains_key(&variable.name) {
            defaults.insert(variable.name, default);
        }
    }
    let mut needed = Vec::from_iter(defaults.into_iter().map(|(name, default)| NeededVariable {
        name,
        required: default.is_none(),
        default,
    }));
    needed.sort_by_key(|variable| !variable.required);
    needed
}

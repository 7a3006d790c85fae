//! Where a cluster's template comes from.

use std::collections::BTreeSet;

use anyhow::{Context, Result, anyhow, bail};
use tokio::sync::OnceCell;

use super::present::Present;
use super::{CheckedEntry, Template, TemplateSource};
use crate::capi::provider::settings::ALL_NAMESPACES;
use crate::capi::provider::{Catalog, Label, Provider, ProviderType, Release};
use crate::client::{ApiError, ApiResource};
use crate::engine::ClusterView;
use crate::error::Problem;
use crate::event;

/// Finds templates for one step. It asks the management cluster only what the step leaves open.
pub struct TemplateFinder<'a> {
    pub catalog: &'a Catalog,
    /// Absent outside a run.
    pub view: Option<ClusterView<'a>>,
    /// The releases that the step installs, which are the installed ones by the time that its clusters are made.
    pub chosen: &'a [Release],
    /// The entries of all steps that are known, this one's first. They have the `url`s, and stand in for an
    /// inventory that has no infrastructure provider yet.
    pub named: Vec<Provider>,
    pub installed: OnceCell<Vec<Present>>,
}

impl TemplateFinder<'_> {
    /// With the release that it came from, if it did.
    pub async fn open(
        &self,
        cluster: &CheckedEntry,
        namespace: &str,
    ) -> Result<(Template, Option<Release>)> {
        match &cluster.source {
            TemplateSource::Flavor(flavor) => {
                let release = self.release(cluster, namespace).await?;
                Ok((
                    Template::from_release(&release, flavor.as_deref()).await?,
                    Some(release),
                ))
            }
            TemplateSource::Location(place) => Ok((
                Template::from_document(&self.catalog.fetch(place).await?)?,
                None,
            )),
            TemplateSource::ConfigMap { name, key } => {
                Ok((self.read_config_map(namespace, name, key).await?, None))
            }
        }
    }

    /// For a template of the user's own, which need not have a provider at all.
    pub async fn release_for_classes(
        &self,
        cluster: &CheckedEntry,
        namespace: &str,
    ) -> Result<Option<Release>> {
        match self.release(cluster, namespace).await {
            Err(error) if cluster.provider.is_none() => {
                event::debug(format_args!("no release to take classes from: {error:#}"));
                Ok(None)
            }
            release => release.map(Some),
        }
    }

    /// The version is the one that serves `namespace` once the step's providers are in, else the one that the entry or
    /// a step names, else the newest.
    async fn release(&self, cluster: &CheckedEntry, namespace: &str) -> Result<Release> {
        let Provider {
            label,
            version: pinned,
            ..
        } = match &cluster.provider {
            Some(provider) => provider.clone(),
            None => Provider::new(self.default_provider().await?, None),
        };
        let serves = |own: &Label, watched: &Option<String>| {
            *own == label
                && watched
                    .as_deref()
                    .is_none_or(|watched| [ALL_NAMESPACES, namespace].contains(&watched))
        };
        let chosen = self
            .chosen
            .iter()
            .filter(|it| serves(&it.provider.label, &it.provider.watch_namespace));
        let release =
            match chosen.max_by_key(|it| (Some(&it.version) == pinned.as_ref(), &it.version)) {
                Some(release) => release.clone(),
                None => {
                    let installed = match self.installed().await {
                        Err(error)
                            if pinned.is_some()
                                && error.downcast_ref().is_some_and(ApiError::is_forbidden) =>
                        {
                            &[]
                        }
                        installed => installed.map_err(needs_version)?,
                    };
                    let versions = installed
                        .iter()
                        .filter(|it| serves(&it.label, &it.watch_namespace))
                        .map(|it| &it.version);
                    let running = versions
                        .max_by_key(|version| (Some(*version) == pinned.as_ref(), *version));
                    let named = self
                        .named
                        .iter()
                        .find(|named| named.label == label)
                        .cloned();
                    let provider = named.unwrap_or_else(|| Provider::new(label.clone(), None));
                    let version = running
                        .or(pinned.as_ref())
                        .or(provider.version.as_ref())
                        .cloned();
                    self.catalog
                        .releases(&Provider {
                            version,
                            ..provider
                        })
                        .await?
                        .choose(None)
                        .await?
                }
            };
        if let Some(pinned) = pinned.filter(|pinned| *pinned != release.version) {
            event::warn(
                Problem::new(format!(
                    "cluster `{}` names {label} {pinned}, but gets its files from {release}, \
                     which will manage it",
                    cluster.name
                ))
                .hint("to keep another version's template, name its file or URL in `template`"),
            );
        }
        Ok(release)
    }

    async fn default_provider(&self) -> Result<Label> {
        let is_infrastructure = |label: &&Label| label.kind() == ProviderType::Infrastructure;
        let installed = self
            .installed()
            .await
            .map_err(needs_version)?
            .iter()
            .map(|installed| &installed.label);
        let chosen = self.chosen.iter().map(|release| &release.provider.label);
        let mut labels: BTreeSet<&Label> =
            installed.chain(chosen).filter(is_infrastructure).collect();
        if labels.is_empty() {
            labels.extend(
                self.named
                    .iter()
                    .map(|named| &named.label)
                    .filter(is_infrastructure),
            );
        }
        match Vec::from_iter(labels)[..] {
            [only] => Ok(only.clone()),
            [] => bail!(
                Problem::new(
                    "no infrastructure provider is installed or named in this step, so there is \
                     no template to use"
                )
                .hint("add one to `providers`, or give the cluster a `provider` or a `template`")
            ),
            ref several => bail!(
                Problem::new(format!(
                    "there are several infrastructure providers: `{}`",
                    several
                        .iter()
                        .map(ToString::to_string)
                        .collect::<Vec<_>>()
                        .join("`, `")
                ))
                .hint("name one as the cluster's `provider`")
            ),
        }
    }

    async fn installed(&self) -> Result<&[Present]> {
        let Some(view) = self.view else {
            return Ok(&[]);
        };
        Ok(self
            .installed
            .get_or_try_init(|| Present::read(view))
            .await?)
    }

    async fn read_config_map(&self, namespace: &str, name: &str, key: &str) -> Result<Template> {
        let source = format!("configmap/{name}");
        let management = self.view.and_then(|view| view.client).with_context(|| {
            Problem::new(format!(
                "the template `{source}` cannot be read with no cluster"
            ))
            .hint("name a file or URL in `template`")
        })?;
        let map = management
            .get(&ApiResource::config_maps(), namespace, name)
            .await?
            .with_context(|| {
                Problem::new(format!("there is no `{source}` in `{namespace}`"))
                    .hint("create it in an earlier step, in that namespace")
            })?;
        let Some(text) = map["data"][key].as_str() else {
            let keys: Vec<&str> = map["data"]
                .as_object()
                .into_iter()
                .flatten()
                .map(|(key, _)| key.as_str())
                .collect();
            bail!(
                Problem::new(format!("`{source}` has no key `{key}`")).hint(format!(
                    "write `{source}/KEY`, with one of `{}`",
                    keys.join("`, `")
                ))
            );
        };
        Template::from_text(&source, text)
    }
}

fn needs_version(error: anyhow::Error) -> anyhow::Error {
    anyhow!(Problem::new(format!("{error:#}")).hint(
        "an account that may not list providers must give the cluster a `provider` with a version"
    ))
}

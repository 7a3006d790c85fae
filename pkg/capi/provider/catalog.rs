//! Finds what a step names, given its `clusterctlConfig` and `repository`.

use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use futures::future::try_join_all;

use super::config::ClusterctlConfig;
use super::known_labels;
use super::release::absent_release;
use super::repository::index::{MANIFESTS_FOLDER, copy_name};
use super::repository::{self, Address, Fallback, Gaps, Hosts, Place, Repository, Tree};
use super::settings::CertManagerMode;
use super::{
    CertManager, Contract, Document, Images, Label, OperatorRelease, Provider, Release, Releases,
    Tool, ToolFile, Version, known,
};
use crate::capi::variables::{Values, Variables};
use crate::error::Problem;
use crate::event;
use crate::http;
use crate::settings::given;

/// The fields of a step that say where things come from.
#[derive(Clone, Default)]
pub struct CatalogSettings {
    pub clusterctl_config: Option<String>,
    pub repository: Option<String>,
    pub gaps: Gaps,
    pub cert_manager: Option<CertManager>,
    pub images: Images,
    pub variables: Values,
}

pub struct Catalog {
    /// The step's, the environment's and the configuration's.
    pub variables: Variables,
    /// The step's over the configuration's.
    pub images: Images,
    config: ClusterctlConfig,
    hosts: Rc<Hosts>,
    /// The step's `repository`.
    only_source: Option<Tree>,
    gaps: Gaps,
}

impl Catalog {
    pub async fn open(settings: &CatalogSettings, environment: &Values) -> Result<Self> {
        let (repository, gaps) = (given(&settings.repository), settings.gaps);
        let mut only_source = None;
        let mut config = match given(&settings.clusterctl_config) {
            Some(location) => {
                let hosts = Hosts::new(&Variables::new(
                    &settings.variables,
                    environment,
                    &Values::new(),
                ))?;
                let place = Place::parse(location).context("`clusterctlConfig`")?;
                let mut copy = None;
                if let (Place::Url(url), Some(repository)) = (&place, &repository) {
                    only_source = open_tree(repository, &hosts, gaps)
                        .await
                        .context("`repository`")?;
                    if let Some(tree) = &only_source {
                        copy = tree.join(MANIFESTS_FOLDER).read(&copy_name(url)).await?;
                    }
                }
                ClusterctlConfig::load(&place, copy, &hosts, environment)
                    .await
                    .context("`clusterctlConfig`")?
            }
            None => ClusterctlConfig::default(),
        };
        if let Some(setting) = &settings.cert_manager {
            config.cert_manager_is_external =
                matches!(setting, CertManager::Mode(CertManagerMode::External));
            if let CertManager::Release(release) = setting {
                config.cert_manager.version = given(&release.version)
                    .map(String::from)
                    .or(config.cert_manager.version);
                config.cert_manager.url = given(&release.url)
                    .map(String::from)
                    .or(config.cert_manager.url);
            }
        }
        let variables = Variables::new(&settings.variables, environment, &config.variables);
        let hosts = Rc::new(Hosts::new(&variables)?);
        if let (None, Some(location)) = (&only_source, &repository) {
            only_source = open_tree(location, &hosts, gaps)
                .await
                .context("`repository`")?;
        }
        Ok(Self {
            variables,
            images: settings.images.or(&config.images),
            config,
            hosts,
            only_source,
            gaps,
        })
    }

    /// The providers that need no `url`, with where their releases are. A `repository` has the only ones.
    pub async fn known(&self) -> Result<BTreeMap<Label, String>> {
        let Some(tree) = &self.only_source else {
            let built_in = known::labels().filter_map(|it| Some((it.clone(), known::url(&it)?)));
            let configured = self.config.urls.iter();
            let configured = configured.map(|(label, url)| (label.clone(), printable_place(url)));
            return Ok(built_in.chain(configured).collect());
        };
        let names = tree.list().await?.with_context(|| {
            Problem::new(format!("`{tree}` does not list its providers"))
                .hint("`kubernetes vendor` writes a repository that does")
        })?;
        let entry = |name: &String| Some((name.parse().ok()?, tree.join(name).to_string()));
        Ok(names.iter().filter_map(entry).collect())
    }

    pub async fn releases(&self, provider: &Provider) -> Result<Releases> {
        let label = &provider.label;
        let url = provider
            .url
            .clone()
            .or_else(|| self.config.urls.get(label).cloned())
            .or_else(|| known::url(label));
        if url.is_none() && self.only_source.is_none() {
            let guess = known_labels::suggestion(&label.to_string())
                .map(|guess| format!("{guess} If not, "));
            bail!(
                Problem::new(format!("`{label}` is not a known provider"))
                    .hint(format!("{}give it a `url`", guess.unwrap_or_default()))
            );
        }
        let (name, file) = (label.to_string(), known::components_file(label));
        let (repository, in_url) = self
            .repository(&name, url.as_deref(), file)
            .await
            .context(name)?;
        let provider = Provider {
            version: provider.version.clone().or(in_url),
            ..provider.clone()
        };
        Ok(Releases {
            provider,
            repository: Rc::new(repository),
            broken: Default::default(),
        })
    }

    /// A release for each of `providers`, in their order, fetched concurrently. One with no version gets the newest
    /// that fits the core provider: the one among them, or else one of the contract `installed_core`.
    pub async fn choose(
        &self,
        providers: &[Provider],
        installed_core: Option<Contract>,
    ) -> Result<Vec<Release>> {
        let all = try_join_all(providers.iter().map(|provider| self.releases(provider))).await?;
        let independent = try_join_all(all.iter().map(async |releases| {
            let needs_core = releases.pinned().is_none() && !releases.provider.label.is_core();
            if needs_core {
                Ok(None)
            } else {
                releases.choose(None).await.map(Some)
            }
        }))
        .await?;
        let core = independent
            .iter()
            .flatten()
            .find(|release| release.provider.label.is_core());
        let core = core.map(|release| release.contract).or(installed_core);
        try_join_all(
            all.iter()
                .zip(independent)
                .map(async |(releases, chosen)| match chosen {
                    Some(release) => Ok(release),
                    None => releases.choose(core).await,
                }),
        )
        .await
    }

    /// Whether cert-manager is someone else's to install.
    pub fn cert_manager_is_external(&self) -> bool {
        self.config.cert_manager_is_external
    }

    /// How long `clusterctlConfig` says to wait for cert-manager.
    pub fn cert_manager_timeout(&self) -> Option<Duration> {
        self.config.cert_manager_timeout
    }

    /// Whether the step or its configuration asks for a certain cert-manager.
    pub fn names_cert_manager(&self) -> bool {
        given(&self.config.cert_manager.url)
            .or(given(&self.config.cert_manager.version))
            .is_some()
    }

    pub async fn cert_manager(&self) -> Result<ToolFile> {
        let named = &self.config.cert_manager;
        self.tool(
            &Tool::CERT_MANAGER,
            given(&named.version),
            given(&named.url),
        )
        .await
    }

    pub async fn cert_manager_at(&self, version: &Version) -> Result<ToolFile> {
        let url = given(&self.config.cert_manager.url);
        self.tool(&Tool::CERT_MANAGER, Some(&version.to_string()), url)
            .await
    }

    pub async fn operator(&self, named: &OperatorRelease) -> Result<ToolFile> {
        self.tool(&Tool::OPERATOR, given(&named.version), given(&named.url))
            .await
    }

    /// With no version `named`, a repository that lacks the default one gives its newest.
    async fn tool(
        &self,
        tool: &'static Tool,
        named: Option<&str>,
        url: Option<&str>,
    ) -> Result<ToolFile> {
        let fetch = async {
            let url = url.unwrap_or(tool.default_url);
            let (repository, in_url) = self
                .repository(tool.name, Some(url), tool.usual_file.into())
                .await?;
            let name = repository.main_file().to_owned();
            let pinned = Version::pinned(named)?.or(in_url);
            let mut version = pinned
                .clone()
                .map_or_else(|| tool.default_version.parse(), Ok)?;
            let mut document = None;
            if pinned.is_some() || !repository.passes_over(&version).await? {
                document = repository.read(&version, &name).await?;
            }
            if pinned.is_none()
                && (document.is_none() || named.is_some())
                && let Some(newest) = repository.versions().await?.into_iter().flatten().next()
            {
                document = repository.read(&newest, &name).await?;
                version = newest;
            }
            let Some(document) = document else {
                bail!(absent_release(&repository, &version, &name).await);
            };
            anyhow::Ok(ToolFile {
                tool,
                version,
                name,
                document,
            })
        };
        fetch.await.context(tool.name)
    }

    /// A file or URL. With a `repository`, a URL comes from there.
    pub async fn fetch(&self, location: &str) -> Result<Document> {
        match self.local_copy(location).await? {
            Some(document) => Ok(document),
            None => repository::fetch(&Place::parse(location)?, &self.hosts).await,
        }
    }

    /// What `vendor` copied from a URL. It is nothing for a path or with no `repository`; a miss is an error, unless gaps
    /// are filled.
    async fn local_copy(&self, location: &str) -> Result<Option<Document>> {
        let Some(tree) = &self.only_source else {
            return Ok(None);
        };
        let Place::Url(url) = Place::parse(location)? else {
            return Ok(None);
        };
        let source = http::printable(&url);
        let copy = tree.join(MANIFESTS_FOLDER).read(&copy_name(&url)).await?;
        if copy.is_none() && self.gaps != Gaps::Refused {
            if self.gaps == Gaps::Filled {
                event::warn(format_args!(
                    "`{tree}` has no copy of `{source}`, so that is downloaded"
                ));
            }
            return Ok(None);
        }
        let copy = copy.ok_or_else(|| {
            anyhow!(
                Problem::new(format!("`{tree}` has no copy of `{source}`"))
                    .hint("run `vendor` again")
            )
        })?;
        Ok(Some(Document { source, ..copy }))
    }

    /// The copies of `urls`, fetched at once.
    pub async fn local_copies(&self, urls: &[String]) -> Result<HashMap<String, Vec<u8>>> {
        let copies = try_join_all(urls.iter().map(|url| self.local_copy(url))).await?;
        Ok(urls
            .iter()
            .cloned()
            .zip(copies)
            .filter_map(|(url, copy)| Some((url, copy?.bytes)))
            .collect())
    }

    /// Also gives the version that `url` names. That and its file name hold even in the step's `repository`.
    async fn repository(
        &self,
        name: &str,
        url: Option<&str>,
        file: String,
    ) -> Result<(Repository, Option<Version>)> {
        let address = url
            .map(|url| Address::parse(url, &self.hosts))
            .transpose()?;
        let version = address.as_ref().and_then(|address| address.version.clone());
        let file = address
            .as_ref()
            .and_then(|address| address.file.clone())
            .unwrap_or(file);
        let overrides = self
            .config
            .overrides_folder
            .as_ref()
            .map(|folder| Tree::folder(folder).join(name));
        let repository = match (&self.only_source, url) {
            (Some(tree), Some(url)) if self.gaps != Gaps::Refused => {
                let (hosts, opened) = (self.hosts.clone(), Default::default());
                let fallback = Fallback {
                    name: name.into(),
                    url: url.into(),
                    hosts,
                    overrides,
                    gaps: self.gaps,
                    opened,
                };
                Repository::in_tree(tree.join(name), file, Some(fallback))
            }
            (Some(tree), _) => Repository::in_tree(tree.join(name), file, None),
            (None, _) => {
                Repository::open(name, address.context("it has no `url`")?, file, overrides).await?
            }
        };
        Ok((repository, version))
    }
}

fn printable_place(location: &str) -> String {
    Place::parse(location).map_or_else(|_| http::printable(location), |place| place.to_string())
}

/// `None` for one that does not exist yet, where gaps are filled. One that cannot be read may have any file.
async fn open_tree(location: &str, hosts: &Hosts, gaps: Gaps) -> Result<Option<Tree>> {
    let place = Place::parse(location)?;
    let open = async {
        let tree = if place.is_archive() {
            Tree::unpack(&place).await?
        } else {
            Tree::at(&place, hosts)
        };
        ensure!(
            tree.local_path().is_none_or(|folder| folder.is_dir()),
            Problem::new(format!("`{place}` is not a folder or a `.tar.gz`"))
                .hint("`kubernetes vendor` writes one")
        );
        tree.verified().await
    };
    let is_absent = |error: &anyhow::Error| match &place {
        Place::Path(path) => matches!(path.try_exists(), Ok(false)),
        Place::Url(_) => error.downcast_ref().is_some_and(http::Error::is_not_found),
    };
    match (open.await, gaps) {
        (Err(error), Gaps::Extended) if is_absent(&error) => Ok(None),
        (Err(error), Gaps::Filled) if is_absent(&error) => {
            event::warn(format_args!(
                "`{place}` does not exist, so the step's files come from their own URLs"
            ));
            Ok(None)
        }
        (tree, Gaps::Extended) => Ok(Some(tree?.with_gaps())),
        (tree, _) => tree.map(Some),
    }
}

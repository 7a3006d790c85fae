//! Chooses one release of a provider.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::rc::Rc;

use anyhow::{Context, Result, anyhow, bail, ensure};

use super::document::sha256;
use super::metadata::{METADATA_FILE, Metadata};
use super::repository::Repository;
use super::{Components, Contract, Document, Provider, Version};
use crate::error::Problem;
use crate::event;

/// How many versions an error names.
const MOST_LISTED: usize = 20;

/// All the releases of one provider.
pub struct Releases {
    pub(super) provider: Provider,
    pub(super) repository: Rc<Repository>,
    /// Those that have been warned of.
    pub(super) broken: RefCell<BTreeSet<Version>>,
}

/// One release whose metadata is in order.
#[derive(Clone)]
pub struct Release {
    pub provider: Provider,
    pub version: Version,
    pub contract: Contract,
    pub(super) metadata: Document,
    pub(super) repository: Rc<Repository>,
}

impl Releases {
    /// The version that the entry or its `url` asks for.
    pub fn pinned(&self) -> Option<&Version> {
        self.provider.version.as_ref()
    }

    /// Newest first, with pre-releases last. Nothing where the repository cannot be listed.
    pub async fn versions(&self) -> Result<Option<Vec<Version>>> {
        self.repository
            .versions()
            .await
            .with_context(|| format!("cannot list the versions of {}", self.provider.label))
    }

    /// The pinned release, or else the newest that a core provider of that contract accepts.
    pub async fn choose(&self, core: Option<Contract>) -> Result<Release> {
        if let Some(version) = self.pinned() {
            return self.at(version).await;
        }
        let (label, repository) = (&self.provider.label, &self.repository);
        let Some(versions) = self.versions().await? else {
            bail!(
                Problem::new(format!(
                    "`{repository}` does not list the versions of {label}"
                ))
                .hint(format!("name one, as in `{label}:v1.2.3`"))
            );
        };
        let fitting = core
            .map(|core| format!(" that fits the core provider's contract {core}"))
            .unwrap_or_default();
        self.newest(&versions, |contract| {
            core.is_none_or(|core| core.accepts(contract))
        })
        .await?
        .ok_or_else(|| {
            anyhow!(
                Problem::new(format!("`{repository}` has no release of {label}{fitting}"))
                    .hint("check its `url` or the step's `repository`")
            )
        })
    }

    /// Reads that release only. If there is none, the error lists those that exist.
    pub async fn at(&self, version: &Version) -> Result<Release> {
        match self.find(version).await? {
            Some(release) => Ok(release),
            None => Err(absent_release(&self.repository, version, METADATA_FILE).await)
                .with_context(|| format!("{} {version}", self.provider.label)),
        }
    }

    /// A release that is not there is no error.
    pub async fn find(&self, version: &Version) -> Result<Option<Release>> {
        let read = async {
            let Some(document) = self.repository.read(version, METADATA_FILE).await? else {
                return Ok(None);
            };
            let contract = Metadata::parse(&document)?.contract(version)?;
            anyhow::Ok(Some(self.release(version, contract, document)))
        };
        read.await
            .with_context(|| format!("{} {version}", self.provider.label))
    }

    /// The first of `versions` whose contract `fits`. A broken release is passed over with a warning; a
    /// repository that cannot be read is an error, lest a network fault choose an older version.
    pub async fn newest(
        &self,
        versions: &[Version],
        fits: impl Fn(Contract) -> bool,
    ) -> Result<Option<Release>> {
        let label = &self.provider.label;
        let skip = |version: &Version, reason: &str| {
            if self.broken.borrow_mut().insert(version.clone()) {
                event::warn(format_args!("passing over {label} {version}: {reason}"));
            }
        };
        // Each release lists the older series too, which saves reading those that cannot fit.
        let mut newest_metadata: Option<Metadata> = None;
        for version in versions {
            let listed = newest_metadata
                .as_ref()
                .and_then(|metadata| metadata.listed(version));
            if listed.is_some_and(|name| !Contract::named(name).is_some_and(&fits)) {
                continue;
            }
            let Some(document) = self.repository.read(version, METADATA_FILE).await? else {
                skip(version, &format!("it has no `{METADATA_FILE}`"));
                continue;
            };
            let contract = Metadata::parse(&document).and_then(|metadata| {
                let contract = metadata.contract(version);
                newest_metadata.get_or_insert(metadata);
                contract
            });
            match contract {
                Ok(contract) if fits(contract) => {
                    return Ok(Some(self.release(version, contract, document)));
                }
                Ok(_) => {}
                Err(error) => skip(version, &Problem::of(&error).message),
            }
        }
        Ok(None)
    }

    fn release(&self, version: &Version, contract: Contract, metadata: Document) -> Release {
        let (provider, repository) = (self.provider.clone(), self.repository.clone());
        Release {
            provider,
            version: version.clone(),
            contract,
            metadata,
            repository,
        }
    }
}

impl Release {
    /// The contract of another version, if this one's metadata lists it.
    pub(super) fn contract_of(&self, version: &Version) -> Option<Contract> {
        Metadata::parse(&self.metadata).ok()?.contract(version).ok()
    }

    /// Fetches the components file, and holds it to the entry's `sha256`.
    pub async fn components(&self) -> Result<Components> {
        let document = self.components_file().await?;
        Components::parse(self.provider.clone(), &document).with_context(|| self.to_string())
    }

    pub(super) async fn components_file(&self) -> Result<Document> {
        let file = self.repository.main_file();
        let document = self
            .file(file)
            .await?
            .ok_or_else(|| absent(&self.repository, &self.version, file))?;
        if let Some(expected) = &self.provider.sha256 {
            let actual = sha256(&document.bytes);
            if actual != *expected {
                let source = &document.source;
                let message = format!(
                    "{self}: the SHA-256 of `{source}` is {actual}, but `sha256` says {expected}"
                );
                let hint = "check that the checksum is this version's; if it is, the file has \
                            changed since";
                anyhow::bail!(Problem::new(message).hint(hint));
            }
        }
        Ok(document)
    }

    /// A file that is not there is no error.
    pub async fn file(&self, name: &str) -> Result<Option<Document>> {
        self.repository
            .read(&self.version, name)
            .await
            .with_context(|| self.to_string())
    }

    /// The names of its files, where the repository can be listed.
    pub async fn file_names(&self) -> Option<Vec<String>> {
        let listed = self.repository.files(&self.version).await;
        listed
            .inspect_err(|error| event::debug(format_args!("cannot list {self}: {error:#}")))
            .ok()
            .flatten()
    }
}

/// `infrastructure-aws v2.11.1`.
impl std::fmt::Display for Release {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} {}", self.provider.label, self.version)
    }
}

/// For a release that lacks its first `file`, which most likely means that there is no such version.
pub(super) async fn absent_release(
    repository: &Repository,
    version: &Version,
    file: &str,
) -> Problem {
    let mut problem = absent(repository, version, file);
    let listed = repository.versions().await.unwrap_or_default();
    let mut others = listed.unwrap_or_default();
    others.retain(|other| other != version);
    if others.is_empty() {
        return problem;
    }
    let more = match others.len().saturating_sub(MOST_LISTED) {
        0 => String::new(),
        count => format!(" and {count} more"),
    };
    if !more.is_empty() {
        others.sort_by_key(|it| (it.major(), it.minor()) != (version.major(), version.minor()));
    }
    let named = Vec::from_iter(others.iter().take(MOST_LISTED).map(Version::to_string));
    let hint = format!("its versions are {}{more}", named.join(", "));
    problem.hints.insert(0, hint);
    problem
}

fn absent(repository: &Repository, version: &Version, file: &str) -> Problem {
    let hint = "check the version and `url`; a private repository needs its token, which goes only to \
                `GITHUB_SERVER_URL` or `GITLAB_SERVER_URL`, and a vendored one `vendor` run again";
    Problem::new(format!("`{repository}` has no `{file}` for {version}")).hint(hint)
}

/// Fails, naming them all, if a core provider of the contract `core` does not work with some of `releases`.
pub fn check_contracts(core: Contract, releases: &[Release]) -> Result<()> {
    let unfit = releases
        .iter()
        .filter(|release| !core.accepts(release.contract));
    let unfit: Vec<_> = unfit
        .map(|release| format!("{release} ({})", release.contract))
        .collect();
    ensure!(
        unfit.is_empty(),
        Problem::new(format!(
            "the core provider keeps the contract {core}, so it cannot work with {}",
            unfit.join(", ")
        ))
        .hint("choose a newer `cluster-api`, or older versions of those")
    );
    Ok(())
}

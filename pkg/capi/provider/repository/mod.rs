//! Where releases are kept, and how to read and list them.

mod address;
mod fallback;
mod github;
mod gitlab;
mod hosts;
pub mod index;
mod place;
#[cfg(test)]
mod tests;
mod tree;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

pub use address::Address;
use address::Location;
pub use fallback::{Fallback, Gaps};
pub use hosts::Hosts;
pub use place::Place;
pub use tree::Tree;

use super::metadata::METADATA_FILE;
use super::{Document, Version};
use crate::event;
use crate::manifest::kustomize;
use crate::object::names;

const KUSTOMIZATION_FILES: [&str; 3] = ["kustomization.yaml", "kustomization.yml", "Kustomization"];
/// A provider's source has its `metadata.yaml` at the root, two levels above `config/default`.
const METADATA_SEARCH_DEPTH: usize = 4;

/// The releases of one provider, or of cert-manager.
pub struct Repository {
    layout: RepositoryLayout,
    /// Holds `VERSION/FILE`, and wins over the repository without adding versions to it.
    overrides: Option<Tree>,
    fallback: Option<Box<Fallback>>,
    /// The name of each release's components file.
    pub main_file: String,
}

enum RepositoryLayout {
    Releases(github::Project),
    /// The same folder of a GitHub repository, at each version's tag.
    Tags(github::Project, Vec<String>),
    Packages(gitlab::Package),
    /// `VERSION/FILE`.
    Versioned(Tree),
    /// The files of one release, which do not say its version.
    Single(Tree),
    Kustomize(PathBuf),
}

impl Repository {
    /// `name` is the label, which a folder of several providers has as a subfolder.
    pub async fn open(
        name: &str,
        address: Address,
        main_file: String,
        overrides: Option<Tree>,
    ) -> Result<Self> {
        let layout = match address.location {
            Location::Releases(project) => RepositoryLayout::Releases(project),
            Location::Tags(project, path) => RepositoryLayout::Tags(project, path),
            Location::Packages(package) => RepositoryLayout::Packages(package),
            Location::Versioned(tree) => RepositoryLayout::Versioned(tree),
            Location::Single(tree) => RepositoryLayout::Single(tree),
            Location::Unknown(tree) => detect_layout(name, tree, &main_file).await?,
            Location::Archive(place) => {
                detect_layout(name, Tree::unpack(&place).await?, &main_file).await?
            }
        };
        Ok(Self {
            layout,
            overrides,
            fallback: None,
            main_file,
        })
    }

    pub fn in_tree(tree: Tree, main_file: String, fallback: Option<Fallback>) -> Self {
        Self {
            layout: RepositoryLayout::Versioned(tree),
            overrides: None,
            fallback: fallback.map(Box::new),
            main_file,
        }
    }

    /// In order of preference, or nothing where the repository cannot be listed.
    pub async fn versions(&self) -> Result<Option<Vec<Version>>> {
        let own = self.own_versions().await?;
        let has_some = own.as_ref().is_some_and(|own| !own.is_empty());
        let Some(fallback) = &self.fallback else {
            return Ok(own);
        };
        if has_some && fallback.gaps == Gaps::Filled {
            return Ok(own);
        }
        match async { fallback.open(&self.main_file).await?.own_versions().await }.await {
            Err(error) if has_some => {
                let reason = format!("{error:#}");
                let reason = reason.lines().next().unwrap_or_default();
                event::warn(format_args!(
                    "cannot tell whether there are newer releases than in `{self}`: {reason}"
                ));
                Ok(own)
            }
            Ok(Some(more)) => {
                let all: BTreeSet<String> = own
                    .iter()
                    .flatten()
                    .chain(&more)
                    .map(Version::to_string)
                    .collect();
                Ok(Some(Version::by_preference(Vec::from_iter(all))))
            }
            Ok(None) if has_some => Ok(own),
            nothing => nothing,
        }
    }

    /// Whether a version that is only preferred would have to come from the fallback, while the repository has others.
    pub async fn passes_over(&self, version: &Version) -> Result<bool> {
        if self
            .fallback
            .as_ref()
            .is_none_or(|fallback| fallback.gaps != Gaps::Filled)
        {
            return Ok(false);
        }
        Ok(self
            .own_versions()
            .await?
            .is_some_and(|own| !own.is_empty() && !own.contains(version)))
    }

    async fn own_versions(&self) -> Result<Option<Vec<Version>>> {
        let names = match &self.layout {
            RepositoryLayout::Releases(project) | RepositoryLayout::Tags(project, _) => {
                Some(project.tags().await?)
            }
            RepositoryLayout::Packages(package) => package.versions().await?,
            RepositoryLayout::Versioned(tree) => tree.list().await?,
            RepositoryLayout::Single(_) | RepositoryLayout::Kustomize(_) => None,
        };
        Ok(names.map(Version::by_preference))
    }

    /// Reads that release only. A file that is not there is no error.
    pub async fn read(&self, version: &Version, file: &str) -> Result<Option<Document>> {
        let own = self.read_own(version, file).await?;
        let (None, Some(fallback)) = (&own, &self.fallback) else {
            return Ok(own);
        };
        let document = fallback
            .open(&self.main_file)
            .await?
            .read_own(version, file)
            .await?;
        if let (Some(Document { source, .. }), Gaps::Filled) = (&document, fallback.gaps) {
            event::warn(format_args!(
                "`{self}` has no `{file}` for {version}, so it is taken from {source}"
            ));
        }
        Ok(document)
    }

    async fn read_own(&self, version: &Version, file: &str) -> Result<Option<Document>> {
        ensure!(
            names::is_file_name(file),
            "`{file}` is not the name of a release's file"
        );
        if let Some(overrides) = &self.overrides
            && let Some(document) = overrides.join(&version.to_string()).read(file).await?
        {
            event::note(format_args!("using the override {}", document.source));
            return Ok(Some(document));
        }
        if let RepositoryLayout::Kustomize(folder) = &self.layout {
            return self.read_kustomized(folder, file).await;
        }
        for tag in version.spellings() {
            let document = match (&self.layout, self.folder(&tag)) {
                (RepositoryLayout::Releases(project), _) => project.asset(&tag, file).await?,
                (_, Some(folder)) => folder.read(file).await?,
                (_, None) => None,
            };
            if document.is_some() {
                return Ok(document);
            }
        }
        Ok(None)
    }

    /// The names of a release's files, or nothing where it cannot be listed.
    pub async fn files(&self, version: &Version) -> Result<Option<Vec<String>>> {
        let own = self.own_files(version).await?;
        let Some(fallback) = &self.fallback else {
            return Ok(own);
        };
        if own.is_some() && fallback.gaps == Gaps::Filled {
            return Ok(own);
        }
        match (
            own,
            async {
                fallback
                    .open(&self.main_file)
                    .await?
                    .own_files(version)
                    .await
            }
            .await,
        ) {
            (Some(own), more) => Ok(Some(
                own.into_iter()
                    .chain(more.ok().flatten().unwrap_or_default())
                    .collect(),
            )),
            (None, more) => more,
        }
    }

    async fn own_files(&self, version: &Version) -> Result<Option<Vec<String>>> {
        for tag in version.spellings() {
            let names = match (&self.layout, self.folder(&tag)) {
                (RepositoryLayout::Releases(project), _) => project.asset_names(&tag).await?,
                (_, Some(folder)) => folder.list().await?,
                (_, None) => None,
            };
            if names.as_ref().is_some_and(|names| !names.is_empty()) {
                return Ok(names);
            }
        }
        Ok(None)
    }

    fn folder(&self, tag: &str) -> Option<Tree> {
        match &self.layout {
            RepositoryLayout::Releases(_) => None,
            RepositoryLayout::Tags(project, path) => Some(Tree::github(project.clone(), tag, path)),
            RepositoryLayout::Packages(package) => Some(package.files().join(tag)),
            RepositoryLayout::Versioned(tree) => Some(tree.join(tag)),
            RepositoryLayout::Single(tree) => Some(tree.clone()),
            RepositoryLayout::Kustomize(folder) => Some(Tree::folder(folder)),
        }
    }

    async fn read_kustomized(&self, folder: &Path, file: &str) -> Result<Option<Document>> {
        let source = folder.display().to_string();
        // An absolute path cannot be taken for a flag or a URL.
        let folder = folder
            .canonicalize()
            .with_context(|| format!("cannot read `{source}`"))?;
        if file == self.main_file {
            let built = kustomize::build(&folder.to_string_lossy()).await?;
            return Ok(Some(Document {
                source,
                bytes: built.into_bytes(),
            }));
        }
        for parent in folder.ancestors().take(METADATA_SEARCH_DEPTH) {
            if parent.join(METADATA_FILE).is_file() {
                let root = Tree::folder(parent);
                return match root.read(file).await? {
                    None => root.join("templates").read(file).await,
                    found => Ok(found),
                };
            }
        }
        Ok(None)
    }
}

impl std::fmt::Display for Repository {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match &self.layout {
            RepositoryLayout::Releases(project) | RepositoryLayout::Tags(project, _) => {
                project.fmt(f)
            }
            RepositoryLayout::Packages(package) => package.files().fmt(f),
            RepositoryLayout::Versioned(tree) | RepositoryLayout::Single(tree) => tree.fmt(f),
            RepositoryLayout::Kustomize(folder) => folder.display().fmt(f),
        }
    }
}

async fn detect_layout(name: &str, tree: Tree, main_file: &str) -> Result<RepositoryLayout> {
    let tree = tree.verified().await?;
    let entries = tree.list().await?.unwrap_or_default();
    let has = |name: &str| entries.iter().any(|entry| entry == name);
    Ok(match tree.local_path() {
        Some(folder) if KUSTOMIZATION_FILES.into_iter().any(has) => {
            RepositoryLayout::Kustomize(folder)
        }
        _ if has(name) => RepositoryLayout::Versioned(tree.join(name)),
        _ if has(main_file) => RepositoryLayout::Single(tree),
        _ => RepositoryLayout::Versioned(tree),
    })
}

/// One file that must be there. A link to a file on GitHub gives its content, with the token if need be.
pub async fn fetch(place: &Place, hosts: &Hosts) -> Result<Document> {
    let document = match place {
        Place::Path(path) => tree::read_file(path)?,
        Place::Url(url) => match hosts.github_project(url) {
            Some((project, path)) => match &path.iter().map(String::as_str).collect::<Vec<_>>()[..]
            {
                ["blob" | "raw", reference, path @ ..] => project.file(reference, path).await?,
                ["releases", "download", tag, file] => project.asset(tag, file).await?,
                _ => tree::download(url, None).await?,
            },
            None => tree::download(url, hosts.gitlab_token(url)).await?,
        },
    };
    let Some(document) = document else {
        bail!("`{place}` does not exist")
    };
    Ok(document)
}

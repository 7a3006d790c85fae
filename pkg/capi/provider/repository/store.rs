//! One place that keeps releases, in whichever layout.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::address::{Address, Location};
use super::{Tree, github, gitlab};
use crate::capi::provider::metadata::METADATA_FILE;
use crate::capi::provider::{Document, Version};
use crate::event;
use crate::manifest::kustomize;
use crate::object::names;

const KUSTOMIZATION_FILES: [&str; 3] = ["kustomization.yaml", "kustomization.yml", "Kustomization"];
/// A provider's source has its `metadata.yaml` at the root, two levels above `config/default`.
const METADATA_SEARCH_DEPTH: usize = 4;

pub struct ReleaseStore {
    layout: RepositoryLayout,
    /// Holds `VERSION/FILE`, and wins over the layout without adding versions to it.
    overrides: Option<Tree>,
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

impl ReleaseStore {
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

            main_file,
        })
    }

    pub fn in_tree(tree: Tree, main_file: String) -> Self {
        Self {
            layout: RepositoryLayout::Versioned(tree),
            overrides: None,
            main_file,
        }
    }

    pub async fn versions(&self) -> Result<Option<Vec<Version>>> {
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

    pub async fn read(&self, version: &Version, file: &str) -> Result<Option<Document>> {
        for name in names_of(file) {
            if let Some(document) = self.read_exactly(version, name).await? {
                return Ok(Some(document));
            }
        }
        Ok(None)
    }

    async fn read_exactly(&self, version: &Version, file: &str) -> Result<Option<Document>> {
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

    pub async fn files(&self, version: &Version) -> Result<Option<Vec<String>>> {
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

impl std::fmt::Display for ReleaseStore {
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

/// The first runtime extension that was released spells its file otherwise than the contract, and others follow it.
fn names_of(file: &str) -> Vec<&str> {
    match file {
        "runtime-extension-components.yaml" => vec![file, "runtime-extensions-components.yaml"],
        _ => vec![file],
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
        _ if names_of(main_file).into_iter().any(has) => RepositoryLayout::Single(tree),
        _ => RepositoryLayout::Versioned(tree),
    })
}

//! Where releases are kept, and how to read and list them.

mod address;
mod download;
mod fallback;
mod github;
mod gitlab;
mod hosts;
pub mod index;
mod place;
mod store;
#[cfg(test)]
mod tests;
mod tree;

use std::collections::BTreeSet;

use anyhow::{Result, bail};

pub use address::Address;
use download::download;
pub use fallback::{Fallback, Gaps};
pub use hosts::Hosts;
pub use place::Place;
use store::ReleaseStore;
pub use tree::Tree;

use crate::error::Problem;

use super::{Document, Version};
use crate::event;

/// The releases of one provider, or of cert-manager.
pub struct Repository {
    own: ReleaseStore,
    fallback: Option<Box<Fallback>>,
}

impl Repository {
    /// `name` is the label, which a folder of several providers has as a subfolder.
    pub async fn open(
        name: &str,
        address: Address,
        main_file: String,
        overrides: Option<Tree>,
    ) -> Result<Self> {
        let own = ReleaseStore::open(name, address, main_file, overrides).await?;
        Ok(Self {
            own,
            fallback: None,
        })
    }

    pub fn in_tree(tree: Tree, main_file: String, fallback: Option<Fallback>) -> Self {
        Self {
            own: ReleaseStore::in_tree(tree, main_file),
            fallback: fallback.map(Box::new),
        }
    }

    /// The name of each release's components file.
    pub fn main_file(&self) -> &str {
        &self.own.main_file
    }

    /// In order of preference, or nothing where the repository cannot be listed.
    pub async fn versions(&self) -> Result<Option<Vec<Version>>> {
        let own = self.own.versions().await?;
        let has_some = own.as_ref().is_some_and(|own| !own.is_empty());
        let Some(fallback) = &self.fallback else {
            return Ok(own);
        };
        if has_some && fallback.gaps == Gaps::Filled {
            return Ok(own);
        }
        match async { fallback.open(self.main_file()).await?.versions().await }.await {
            Err(error) if has_some => {
                let reason = Problem::of(&error).message;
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
            .own
            .versions()
            .await?
            .is_some_and(|own| !own.is_empty() && !own.contains(version)))
    }

    /// Reads that release only. A file that is not there is no error.
    pub async fn read(&self, version: &Version, file: &str) -> Result<Option<Document>> {
        let own = self.own.read(version, file).await?;
        let (None, Some(fallback)) = (&own, &self.fallback) else {
            return Ok(own);
        };
        let document = fallback
            .open(self.main_file())
            .await?
            .read(version, file)
            .await?;
        if let (Some(Document { source, .. }), Gaps::Filled) = (&document, fallback.gaps) {
            event::warn(format_args!(
                "`{self}` has no `{file}` for {version}, so it is taken from {source}"
            ));
        }
        Ok(document)
    }

    /// The names of a release's files, or nothing where it cannot be listed.
    pub async fn files(&self, version: &Version) -> Result<Option<Vec<String>>> {
        let own = self.own.files(version).await?;
        let Some(fallback) = &self.fallback else {
            return Ok(own);
        };
        if own.is_some() && fallback.gaps == Gaps::Filled {
            return Ok(own);
        }
        let more = async { fallback.open(self.main_file()).await?.files(version).await }.await;
        match (own, more) {
            (Some(own), more) => Ok(Some(
                own.into_iter()
                    .chain(more.ok().flatten().unwrap_or_default())
                    .collect(),
            )),
            (None, more) => more,
        }
    }
}

impl std::fmt::Display for Repository {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.own.fmt(f)
    }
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
                _ => download(url, None).await?,
            },
            None => download(url, hosts.gitlab_token(url)).await?,
        },
    };
    let Some(document) = document else {
        bail!("`{place}` does not exist")
    };
    Ok(document)
}

//! What a provider's `url` means. Nothing here does any I/O.

use anyhow::{Result, bail};

use super::github::Project;
use super::gitlab::Package;
use super::{Hosts, Place, Tree};
use crate::capi::provider::Version;
use crate::error::Problem;
use crate::object::names::is_manifest_file;

pub struct Address {
    pub(super) location: Location,
    /// The version that the URL names, unless that is `latest`.
    pub version: Option<Version>,
    /// The components file that it names.
    pub file: Option<String>,
}

pub(super) enum Location {
    Releases(Project),
    Tags(Project, Vec<String>),
    Packages(Package),
    Versioned(Tree),
    Single(Tree),
    /// A folder whose layout only its content can tell.
    Unknown(Tree),
    Archive(Place),
}

impl Address {
    pub fn parse(text: &str, hosts: &Hosts) -> Result<Self> {
        let place = Place::parse(text)?;
        if place.is_archive() {
            return Ok(Self {
                location: Location::Archive(place),
                version: None,
                file: None,
            });
        }
        if let Place::Url(url) = &place
            && let Some((project, path)) = hosts.github_project(url)
        {
            return Self::on_github(
                project,
                &path.iter().map(String::as_str).collect::<Vec<_>>(),
                &place,
            );
        }
        let (place, file) = match place.split() {
            Some((parent, name)) if is_manifest_file(&name) => (parent, Some(name)),
            _ => (place, None),
        };
        let versioned = place.split().filter(|(_, name)| is_version_folder(name));
        let (base, version) = versioned
            .clone()
            .map_or((place, None), |(base, name)| (base, name.parse().ok()));
        let package = match &base {
            Place::Url(url) => Package::at(url, hosts.gitlab_token(url)),
            Place::Path(_) => None,
        };
        let location = match package {
            Some(package) => Location::Packages(package),
            None => Location::of(Tree::at(&base, hosts), versioned.is_some(), file.is_some()),
        };
        Ok(Self {
            location,
            version,
            file,
        })
    }

    fn on_github(project: Project, path: &[&str], place: &Place) -> Result<Self> {
        let (path, file) = match path {
            [path @ .., file] if is_manifest_file(file) => (path, Some(file.to_string())),
            _ => (path, None),
        };
        let (location, version) = match path {
            [] | ["releases"] | ["releases", "latest"] | ["releases", "latest", "download"] => {
                (Location::Releases(project), None)
            }
            ["releases", tag] | ["releases", "download" | "tag", tag] => {
                (Location::Releases(project), Some(tag.parse()?))
            }
            [
                "tree" | "blob" | "raw",
                "refs",
                "tags",
                reference,
                path @ ..,
            ]
            | ["tree" | "blob" | "raw", reference, path @ ..] => match (path, reference.parse()) {
                ([base @ .., folder], _) if is_version_folder(folder) => (
                    Location::Versioned(Tree::github(project, reference, base)),
                    folder.parse().ok(),
                ),
                (_, Ok(version)) => (
                    Location::Tags(project, path.iter().map(ToString::to_string).collect()),
                    Some(version),
                ),
                _ => (
                    Location::of(
                        Tree::github(project, reference, path),
                        false,
                        file.is_some(),
                    ),
                    None,
                ),
            },
            _ => bail!(
                Problem::new(format!(
                    "`{place}` is no release, tree or blob of a GitHub repository"
                ))
                .hint(format!("write `{project}/releases/latest/FILE`"))
            ),
        };
        Ok(Self {
            location,
            version,
            file,
        })
    }
}

impl Location {
    fn of(tree: Tree, versioned: bool, names_file: bool) -> Self {
        match (versioned, names_file) {
            (true, _) => Self::Versioned(tree),
            (false, true) => Self::Single(tree),
            (false, false) => Self::Unknown(tree),
        }
    }
}

fn is_version_folder(name: &str) -> bool {
    name == "latest" || name.parse::<Version>().is_ok()
}

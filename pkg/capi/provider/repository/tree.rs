//! A folder of files, whether on disk, in an archive or on a server.

use std::collections::BTreeSet;
use std::fmt;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use anyhow::{Context, Result, ensure};
use url::Url;

use super::download::{FILE_LIMIT, download};
use super::github::Project;
use super::index::{INDEX_FILE, Index, MANIFESTS_FOLDER};
use super::place::{self, extended};
use super::{Hosts, Place};
use crate::capi::provider::{CERT_MANAGER, Document, Label, OPERATOR, Version};
use crate::http::{self, Request};
use crate::manifest::archive::{self, Files};
use crate::yaml::limits;

#[derive(Clone)]
pub struct Tree {
    store: Rc<Backend>,
    path: Vec<String>,
    /// The checksums that `vendor` left, and how much of `path` leads to them.
    index: Option<(Rc<Index>, usize)>,
    /// Whether a file that the index lists may be missing.
    may_have_gaps: bool,
}

enum Backend {
    Folder(PathBuf),
    Archive { source: String, files: Files },
    Web { url: Url, token: Option<String> },
    GitHub { project: Project, reference: String },
}

impl Tree {
    fn new(store: Backend) -> Self {
        Self {
            store: Rc::new(store),
            path: Vec::new(),
            index: None,
            may_have_gaps: false,
        }
    }

    pub fn folder(path: &Path) -> Self {
        Self::new(Backend::Folder(if path.as_os_str().is_empty() {
            ".".into()
        } else {
            path.into()
        }))
    }

    pub(super) fn web(url: &Url, token: Option<&str>) -> Self {
        Self::new(Backend::Web {
            url: url.clone(),
            token: token.map(String::from),
        })
    }

    pub(super) fn github(project: Project, reference: &str, path: &[impl AsRef<str>]) -> Self {
        let root = Self::new(Backend::GitHub {
            project,
            reference: reference.into(),
        });
        path.iter()
            .fold(root, |tree, name| tree.join(name.as_ref()))
    }

    /// The folder at `place`.
    pub fn at(place: &Place, hosts: &Hosts) -> Self {
        match place {
            Place::Path(path) => Self::folder(path),
            Place::Url(url) => match hosts
                .github_project(url)
                .as_ref()
                .map(|(project, path)| (project, &path[..]))
            {
                Some((project, [view, reference, path @ ..])) if view == "tree" => {
                    Self::github(project.clone(), reference, path)
                }
                _ => Self::web(url, hosts.gitlab_token(url)),
            },
        }
    }

    /// The content of a `.tar.gz`. It is held in memory, so that no entry can write anywhere.
    pub async fn unpack(place: &Place) -> Result<Self> {
        let source = place.to_string();
        let files = match place {
            Place::Path(path) => File::open(path)
                .map_err(Into::into)
                .and_then(archive::unpack),
            Place::Url(url) => {
                archive::unpack(&Request::new(url).get(archive::UNPACKED_LIMIT).await?[..])
            }
        };
        let files = files.with_context(|| format!("cannot read the archive `{source}`"))?;
        let wrapper = wrapping_folder(&files).map(String::from);
        Ok(Self {
            path: Vec::from_iter(wrapper),
            ..Self::new(Backend::Archive { source, files })
        })
    }

    /// This folder, with its files checked against the index that `vendor` wrote in it, if any.
    pub async fn verified(mut self) -> Result<Self> {
        if let Some(document) = absent_if_forbidden(self.read(INDEX_FILE).await)? {
            self.index = Some((Rc::new(Index::parse(&document)?), self.path.len()));
        }
        Ok(self)
    }

    /// For the repository that `vendor` writes, which an interrupted run leaves with its index alone.
    pub fn with_gaps(self) -> Self {
        Self {
            may_have_gaps: true,
            ..self
        }
    }

    pub fn join(&self, name: &str) -> Self {
        let mut tree = self.clone();
        tree.path.push(name.into());
        tree
    }

    pub fn local_path(&self) -> Option<PathBuf> {
        let Backend::Folder(root) = &*self.store else {
            return None;
        };
        Some(self.path_under(root))
    }

    fn path_under(&self, root: &Path) -> PathBuf {
        self.path
            .iter()
            .fold(root.into(), |path, name| path.join(name))
    }

    /// The index, and this folder's path in it.
    fn indexed(&self) -> Option<(&Index, String)> {
        let (index, depth) = self.index.as_ref()?;
        Some((index, self.path.get(*depth..)?.join("/")))
    }

    /// A file that is not there is no error, unless the index lists it.
    pub async fn read(&self, name: &str) -> Result<Option<Document>> {
        let file = self.join(name);
        let document = match &*self.store {
            Backend::Folder(root) => read_file(&file.path_under(root))?,
            Backend::Archive { files, .. } => {
                files.get(&file.path.join("/")).map(|bytes| Document {
                    source: file.to_string(),
                    bytes: bytes.clone(),
                })
            }
            Backend::Web { url, token } => {
                download(&extended(url, &file.path), token.as_deref()).await?
            }
            Backend::GitHub { project, reference } => project.file(reference, &file.path).await?,
        };
        if let Some((index, path)) = file.indexed()
            && (document.is_some() || !self.may_have_gaps)
        {
            index
                .verify(&path, document.as_ref())
                .with_context(|| format!("`{file}`"))?;
        }
        Ok(document)
    }

    /// The names in this folder, or nothing where it cannot be listed.
    pub async fn list(&self) -> Result<Option<Vec<String>>> {
        Ok(match (&*self.store, self.indexed()) {
            (Backend::Folder(root), _) => Some(
                list_folder(&self.path_under(root))
                    .with_context(|| format!("cannot list `{self}`"))?,
            ),
            (Backend::Archive { files, .. }, _) => {
                Some(children(files.keys(), &self.path.join("/")))
            }
            (_, Some((index, path))) => Some(children(index.files.keys(), &path)),
            (Backend::GitHub { project, reference }, _) => {
                project.folder(reference, &self.path).await?
            }
            (Backend::Web { url, token }, _) => {
                let url = extended(&extended(url, &self.path), [""]);
                let page = absent_if_forbidden(download(&url, token.as_deref()).await)?;
                page.map(|page| linked_children(&url, &String::from_utf8_lossy(&page.bytes)))
            }
        })
    }
}

impl fmt::Display for Tree {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let root = match &*self.store {
            Backend::Folder(root) => root.display().to_string(),
            Backend::Archive { source, .. } => source.clone(),
            Backend::Web { url, .. } => http::printable(url),
            Backend::GitHub { project, reference } => format!("{project}/tree/{reference}"),
        };
        f.write_str(root.trim_end_matches('/'))?;
        self.path.iter().try_for_each(|name| write!(f, "/{name}"))
    }
}

pub fn read_file(path: &Path) -> Result<Option<Document>> {
    let source = path.display().to_string();
    let mut bytes = Vec::new();
    match File::open(path).and_then(|file| file.take(FILE_LIMIT + 1).read_to_end(&mut bytes)) {
        Err(error) if is_absent(&error) => return Ok(None),
        result => result.with_context(|| format!("cannot read `{source}`"))?,
    };
    ensure!(
        bytes.len() <= limits::FILE_BYTES,
        "`{source}` is larger than the limit of {FILE_LIMIT} bytes"
    );
    Ok(Some(Document { source, bytes }))
}

/// Object stores answer 403 for a file that they lack, and many servers do for a folder.
fn absent_if_forbidden(result: Result<Option<Document>>) -> Result<Option<Document>> {
    result.or_else(|error| {
        match error
            .downcast_ref::<http::Error>()
            .and_then(http::Error::status)
        {
            Some(status) if status == 403 => Ok(None),
            _ => Err(error),
        }
    })
}

fn is_absent(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory)
}

fn list_folder(path: &Path) -> io::Result<Vec<String>> {
    match fs::read_dir(path) {
        Err(error) if is_absent(&error) => Ok(Vec::new()),
        entries => entries?
            .map(|entry| Ok(entry?.file_name().to_string_lossy().into()))
            .collect(),
    }
}

fn children<'a>(paths: impl Iterator<Item = &'a String>, folder: &str) -> Vec<String> {
    let prefix = if folder.is_empty() {
        String::new()
    } else {
        format!("{folder}/")
    };
    let names: BTreeSet<_> = paths
        .filter_map(|path| path.strip_prefix(&prefix)?.split('/').next())
        .collect();
    names.into_iter().map(String::from).collect()
}

/// The entries that a web server's page for a folder links to.
fn linked_children(folder: &Url, page: &str) -> Vec<String> {
    let own = place::segments(folder);
    let links = page
        .split("href=")
        .skip(1)
        .filter_map(|rest| rest.split(['"', '\'']).nth(1));
    let names = links.filter_map(|link| {
        match place::segments(&folder.join(link).ok()?).strip_prefix(&own[..])? {
            [name] => Some(name.clone()),
            _ => None,
        }
    });
    names.collect::<BTreeSet<_>>().into_iter().collect()
}

/// The folder that holds everything, as `tar czf x.tar.gz vendor/` makes, unless it is part of the layout.
fn wrapping_folder(files: &Files) -> Option<&str> {
    let (top, _) = files.keys().next()?.split_once('/')?;
    let is_layout = [CERT_MANAGER, OPERATOR, MANIFESTS_FOLDER].contains(&top)
        || top.parse::<Label>().is_ok()
        || top.parse::<Version>().is_ok();
    (!is_layout
        && files
            .keys()
            .all(|path| path.split_once('/').is_some_and(|(first, _)| first == top)))
    .then_some(top)
}

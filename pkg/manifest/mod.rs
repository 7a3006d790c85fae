//! Files, folders, globs, URLs and kustomizations to objects.

pub mod archive;
mod entry;
mod files;
pub mod kustomize;
mod staging;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail};
use futures::{StreamExt, stream};
use url::Url;

pub use entry::{is_url, urls};
pub use files::{matching, printable};

use crate::error::Problem;
use crate::http;
use crate::object::{Fields, Object};
use crate::yaml::{self, GivenVariables, Reader, Usage, limits};

/// Each download or kustomization under way may hold `limits::FILE_BYTES`.
const AT_ONCE: usize = 6;

/// Gives the vendored copy of a URL, if there is one.
pub type LocalCopy<'a> = &'a dyn Fn(&str) -> Result<Option<Vec<u8>>>;

pub struct Sources<'a> {
    pub manifests: &'a [String],
    pub kustomize: &'a [String],
    /// Whether folders are read with their subfolders, if the step says.
    pub recursive: Option<bool>,
    pub variables: Option<&'a GivenVariables>,
    pub local_copy: LocalCopy<'a>,
}

#[derive(Debug, Default)]
pub struct Loaded {
    /// In the order written, `manifests` before `kustomize`. Each has a name.
    pub objects: Vec<Object>,
    /// The entries that gave no object, safe to print. kubectl fails an apply of one, but not a delete.
    pub empty: Vec<String>,
    pub unread: Unread,
    pub usage: Usage,
}

/// Where objects may have gone missing by accident. All are safe to print.
#[derive(Debug, Default)]
pub struct Unread {
    /// Those with manifests that no entry reads. Empty when the step has `recursive: false`.
    pub subfolders: Vec<String>,
    /// Those with nothing in them, as a failed redirection leaves them. A comment shows that it is meant.
    pub blank_files: Vec<String>,
}

#[derive(Clone, Copy)]
enum ManifestEntry<'a> {
    Manifests(&'a str),
    Kustomization(&'a str),
}

enum ManifestText {
    /// Not read yet, since a folder may hold any number of them.
    StagedFile(PathBuf),
    Downloaded {
        name: String,
        text: String,
    },
    Kustomized {
        name: String,
        built: kustomize::Built,
    },
}

/// Reads every entry, and reports the problems of all of them together.
pub async fn load(sources: &Sources<'_>) -> Result<Loaded> {
    let manifests = sources
        .manifests
        .iter()
        .map(|entry| ManifestEntry::Manifests(entry));
    let entries = manifests.chain(
        sources
            .kustomize
            .iter()
            .map(|entry| ManifestEntry::Kustomization(entry)),
    );
    let mut gathered = stream::iter(entries)
        .map(|entry| async move { (entry, entry.gather(sources).await) })
        .buffered(AT_ONCE);
    let (mut reader, mut loaded, mut problems) = (
        Reader::new(sources.variables),
        Loaded::default(),
        Vec::new(),
    );
    while let Some((entry, inputs)) = gathered.next().await {
        let before = loaded.objects.len();
        for input in inputs {
            match input.and_then(|input| input.read(&mut reader, &mut loaded.unread.blank_files)) {
                Ok(objects) => loaded.objects.extend(objects),
                Err(problem) => problems.push(format!("{problem:#}")),
            }
            if reader.is_spent() {
                bail!(problems.join("\n"));
            }
        }
        if loaded.objects.len() == before {
            loaded.empty.push(entry.printable());
        }
    }
    if sources.recursive != Some(false) {
        let paths: Vec<String> = sources
            .manifests
            .iter()
            .flat_map(|entry| entry::parts(entry))
            .collect();
        let recursive = sources.recursive == Some(true);
        loaded.unread.subfolders = files::unread_subfolders(&paths, sources.kustomize, recursive);
    }
    match problems.as_slice() {
        [] => Ok(Loaded {
            usage: reader.usage,
            ..loaded
        }),
        [problem] => bail!("{problem}"),
        _ => bail!(
            "{} manifests cannot be read:\n{}",
            problems.len(),
            problems.join("\n")
        ),
    }
}

impl ManifestEntry<'_> {
    fn printable(self) -> String {
        let (Self::Manifests(text) | Self::Kustomization(text)) = self;
        files::printable(text)
    }

    async fn gather(self, sources: &Sources<'_>) -> Vec<Result<ManifestText>> {
        let parts = match self {
            Self::Manifests(text) => entry::parts(text),
            Self::Kustomization(path) => {
                let name = format!("kustomize {}", self.printable());
                let built = kustomize::build_for(path, sources.variables).await;
                return vec![built.map(|built| ManifestText::Kustomized { name, built })];
            }
        };
        let mut inputs = Vec::new();
        for part in parts {
            if is_url(&part) {
                inputs.push(download(&part, sources.local_copy).await);
                continue;
            }
            match files::expand(&part, sources.recursive == Some(true)) {
                Ok(paths) => inputs.extend(
                    paths
                        .into_iter()
                        .map(|path| Ok(ManifestText::StagedFile(path))),
                ),
                Err(problem) => inputs.push(Err(problem)),
            }
        }
        inputs
    }
}

async fn download(url: &str, local_copy: LocalCopy<'_>) -> Result<ManifestText> {
    let name = http::printable(url);
    let bytes = match local_copy(url)? {
        Some(bytes) => bytes,
        None => {
            let url = Url::parse(url).with_context(|| format!("`{name}` is not a valid URL"))?;
            http::Request::new(&url)
                .get(limits::FILE_BYTES as u64)
                .await?
        }
    };
    let text = yaml::decode(&bytes, &name)?;
    let start = text.trim_start().get(..5).unwrap_or_default();
    if start.eq_ignore_ascii_case("<!doc") || start.eq_ignore_ascii_case("<html") {
        bail!(
            Problem::new(format!("`{name}` is a web page, not a manifest"))
                .hint("use the address of the raw file")
        );
    }
    Ok(ManifestText::Downloaded { name, text })
}

impl ManifestText {
    fn read(self, reader: &mut Reader, blank_files: &mut Vec<String>) -> Result<Vec<Object>> {
        let mut note_if_blank = |name: &str, text: &str| {
            if text.trim().is_empty() {
                blank_files.push(name.into());
            }
        };
        let objects = match self {
            Self::StagedFile(path) => {
                let text = yaml::read_text(&path)?;
                note_if_blank(&path.display().to_string(), &text);
                read_file(&path, &text, reader)?
            }
            Self::Downloaded { name, text } => {
                note_if_blank(&name, &text);
                reader.read(&text, &name)?
            }
            Self::Kustomized { name, built } => {
                blank_files.extend(built.blank_files);
                reader.read_kustomized(&built.text, &name)?
            }
        };
        objects.iter().try_for_each(check_applicable)?;
        Ok(objects)
    }
}

fn read_file(path: &Path, text: &str, reader: &mut Reader) -> Result<Vec<Object>> {
    let name = path.display().to_string();
    // The name alone does not tell: Flux's Kustomization is a real object, often in a file of that name.
    reader.read(text, &name).map_err(|problem| {
        let has_no_kind =
            || yaml::parse_value(text, &name).is_ok_and(|value| value.api_version().is_empty());
        let is_named_so = path
            .file_stem()
            .is_some_and(|stem| stem.eq_ignore_ascii_case("kustomization"));
        if is_named_so && has_no_kind() {
            misplaced_kustomization(&name)
        } else {
            problem.into()
        }
    })
}

fn check_applicable(object: &Object) -> Result<()> {
    let Object { origin, .. } = object;
    if object.group() == "kustomize.config.k8s.io" {
        return Err(misplaced_kustomization(&origin.source));
    }
    if !object.name().is_empty() {
        return Ok(());
    }
    let kind = object.kind();
    if object.text("/metadata/generateName").is_empty() {
        bail!(
            Problem::new(format!("{origin}: the {kind} has no `metadata.name`"))
                .hint("give it a name")
        );
    }
    let message = format!(
        "{origin}: the {kind} has only `metadata.generateName`, so it could never be found again"
    );
    bail!(Problem::new(message).hint("give it a `metadata.name`"))
}

fn misplaced_kustomization(name: &str) -> anyhow::Error {
    anyhow!(
        Problem::new(format!("`{name}` is a kustomization, not a manifest"))
            .hint("list its folder under `kustomize` instead of `manifests`")
    )
}

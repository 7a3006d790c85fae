//! Writes a `repository` that serves a bundle with no network.

use std::fs::{self, File};
use std::path::Path;

use anyhow::{Context, Result, bail};

use super::document::sha256;
use super::image_list::ImageList;
use super::metadata::METADATA_FILE;
use super::repository::Place;
use super::repository::index::{INDEX_FILE, Index, MANIFESTS_FOLDER, copy_name};
use super::{Components, Document, Release, ToolFile};
use crate::capi::variables::Variables;
use crate::error::Problem;
use crate::manifest::archive::{self, Files};
use crate::object::names;
use crate::os;

/// A bundle runs as another user than the one who built it.
const FILE_MODE: u32 = 0o644;

/// Gathers files in memory; nothing is written before `write`.
#[derive(Default)]
pub struct Vendor {
    files: Files,
    /// The container images to mirror.
    pub images: ImageList,
}

impl Vendor {
    /// The release's metadata and components. `variables` only help to tell its images.
    pub async fn add_provider(&mut self, release: &Release, variables: &Variables) -> Result<()> {
        let document = release.components_file().await?;
        let components = Components::parse(release.provider.clone(), &document)?;
        let variables = variables.overridden_by(&release.provider.variables);
        let owner = release.provider.label.to_string();
        self.images
            .add_text(Some(&owner), &components.text, &variables);
        self.add_release_file(release, release.repository.main_file(), &document)
    }

    /// One file of a release, such as a template, with the metadata that makes the release readable.
    pub fn add_release_file(
        &mut self,
        release: &Release,
        name: &str,
        document: &Document,
    ) -> Result<()> {
        let (label, version) = (
            release.provider.label.to_string(),
            release.version.to_string(),
        );
        self.add(&[&label, &version, METADATA_FILE], &release.metadata)?;
        self.add(&[&label, &version, name], document)
    }

    pub fn add_tool(&mut self, file: &ToolFile) -> Result<()> {
        let objects = file.render(&Default::default())?;
        self.images.add(Some(file.tool.name), objects);
        self.add(
            &[file.tool.name, &file.version.to_string(), &file.name],
            &file.document,
        )
    }

    /// A manifest or template from `location`. A path is already in the bundle.
    pub fn add_manifest(&mut self, location: &str, document: &Document) -> Result<()> {
        match Place::parse(location)? {
            Place::Url(url) => self.add(&[MANIFESTS_FOLDER, &copy_name(&url)], document),
            Place::Path(_) => Ok(()),
        }
    }

    fn add(&mut self, path: &[&str], document: &Document) -> Result<()> {
        let joined = path.join("/");
        if !path.iter().all(|name| names::is_file_name(name)) {
            bail!("`{joined}` is not a path inside a repository");
        }
        if *self
            .files
            .entry(joined.clone())
            .or_insert_with(|| document.bytes.clone())
            != document.bytes
        {
            bail!(
                Problem::new(format!(
                    "`{}` differs from another file that would also become `{joined}`",
                    document.source
                ))
                .hint("give each step that uses this version the same `url`")
            );
        }
        Ok(())
    }

    /// Writes a folder or a `.tar.gz`. What is already there stays, unless a file of the same name replaces it.
    pub fn write(&self, to: &Path) -> Result<()> {
        let is_archive = Place::Path(to.into()).is_archive();
        let written = if is_archive {
            self.write_archive(to)
        } else {
            self.write_folder(to)
        };
        written.with_context(|| format!("cannot write `{}`", to.display()))
    }

    fn write_folder(&self, to: &Path) -> Result<()> {
        let path = to.join(INDEX_FILE);
        let earlier = path.exists().then(|| fs::read(&path)).transpose()?;
        // The index goes first, so that an interrupted run is noticed on use.
        os::write_file(&path, &self.index(earlier)?, FILE_MODE)?;
        Ok(self
            .files
            .iter()
            .try_for_each(|(path, bytes)| os::write_file(&to.join(path), bytes, FILE_MODE))?)
    }

    fn write_archive(&self, to: &Path) -> Result<()> {
        let mut files = if to.exists() {
            archive::unpack(File::open(to)?)?
        } else {
            Files::new()
        };
        if !files.is_empty() && !files.contains_key(INDEX_FILE) {
            bail!(
                Problem::new("it is an archive that `vendor` did not write")
                    .hint("remove it, or choose another name")
            );
        }
        let index = self.index(files.remove(INDEX_FILE))?;
        files.extend(self.files.clone());
        files.insert(INDEX_FILE.into(), index);
        let mut packed = Vec::new();
        archive::pack(&files, FILE_MODE, &mut packed)?;
        Ok(os::write_file(to, &packed, FILE_MODE)?)
    }

    fn index(&self, earlier: Option<Vec<u8>>) -> Result<Vec<u8>> {
        let earlier = earlier.map(|bytes| {
            Index::parse(&Document {
                source: INDEX_FILE.into(),
                bytes,
            })
        });
        let mut index = earlier.transpose()?.unwrap_or_default();
        index.files.extend(
            self.files
                .iter()
                .map(|(path, bytes)| (path.clone(), sha256(bytes))),
        );
        index.images.extend(self.images.found.clone());
        Ok(format!("{}\n", serde_json::to_string_pretty(&index)?).into_bytes())
    }
}

//! A copy of a local kustomization, for when kustomize would misread the original: it drops the quotes around
//! variables, and loses the documents that follow a `...` or a CR.

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, bail};
use serde_json::Value;
use tempfile::TempDir;

use crate::error::Problem;
use crate::os;
use crate::yaml::{self, BAD_BYTE, GivenVariables};

const FILE_NAMES: [&str; 3] = ["kustomization.yaml", "kustomization.yml", "Kustomization"];
/// The keys that list plugins' configurations, which name files in their turn.
const PLUGIN_KEYS: [&str; 3] = ["generators", "transformers", "validators"];
const BASE_KEYS: [&str; 3] = ["resources", "bases", "components"];

#[derive(Default)]
pub struct Staged {
    /// Absent when the original will do.
    pub copy: Option<StagedCopy>,
    /// What is wrong with the first file that `manifests` would refuse. kustomize may read a part of it and say nothing.
    pub problem: Option<anyhow::Error>,
    pub blank_files: Vec<String>,
}

pub struct StagedCopy {
    /// Stands for the root of the file system, so that `../base` leads where it did.
    pub root: TempDir,
    pub folder: PathBuf,
}

pub fn stage(folder: &Path, variables: Option<&GivenVariables>) -> Result<Staged> {
    let Ok(real) = folder.canonicalize() else {
        return Ok(Staged::default());
    };
    let top = Folder {
        copy: within_root(&real),
        real,
    };
    let mut survey = Staging {
        variables,
        files: BTreeMap::new(),
        ancestors: Vec::new(),
        problem: None,
        blank_files: Vec::new(),
    };
    survey.add_kustomization(&top)?;
    let Staging {
        files,
        problem,
        blank_files,
        ..
    } = survey;
    if files
        .values()
        .all(|file| matches!(file, StagedFile::Same(_)))
    {
        return Ok(Staged {
            copy: None,
            blank_files,
            problem,
        });
    }
    let failed = || format!("cannot copy the kustomization `{}`", folder.display());
    let root = tempfile::tempdir_in(os::private_folder()?).with_context(failed)?;
    for (path, file) in files {
        let bytes = match file {
            StagedFile::Same(original) => std::fs::read(original).with_context(failed)?,
            StagedFile::Changed(text) => text.into_bytes(),
        };
        os::write_file(&root.path().join(path), &bytes, 0o600).with_context(failed)?;
    }
    Ok(Staged {
        copy: Some(StagedCopy {
            folder: root.path().join(top.copy),
            root,
        }),
        problem,
        blank_files,
    })
}

enum StagedFile {
    Same(PathBuf),
    Changed(String),
}

struct Folder {
    real: PathBuf,
    /// Below the copy's root. It differs from `real` behind a link.
    copy: PathBuf,
}

struct Staging<'a> {
    variables: Option<&'a GivenVariables>,
    /// By their path in the copy.
    files: BTreeMap<PathBuf, StagedFile>,
    /// Real paths. A cycle is for kustomize to report.
    ancestors: Vec<PathBuf>,
    problem: Option<anyhow::Error>,
    blank_files: Vec<String>,
}

impl Staging<'_> {
    fn add_kustomization(&mut self, folder: &Folder) -> Result<()> {
        if !self.ancestors.contains(&folder.real) {
            self.ancestors.push(folder.real.clone());
            FILE_NAMES
                .iter()
                .try_for_each(|name| self.add_path(folder, name, "kustomization"))?;
            self.ancestors.pop();
        }
        Ok(())
    }

    /// Any text that names a file is taken for a reference to it, which spares a list of kustomize's fields.
    fn add_references(&mut self, folder: &Folder, value: &Value, key: &str) -> Result<()> {
        match value {
            Value::Array(items) => items
                .iter()
                .try_for_each(|item| self.add_references(folder, item, key)),
            Value::Object(map) => map
                .iter()
                .try_for_each(|(key, item)| self.add_references(folder, item, key)),
            Value::String(text) if text.contains('\n') && PLUGIN_KEYS.contains(&key) => {
                self.add_settings(folder, text)
            }
            Value::String(text) if key == "files" => self.add_path(
                folder,
                text.split_once('=').map_or(text, |(_, path)| path),
                key,
            ),
            Value::String(text) => self.add_path(folder, text, key),
            _ => Ok(()),
        }
    }

    /// What cannot be parsed is for kustomize to report.
    fn add_settings(&mut self, folder: &Folder, text: &str) -> Result<()> {
        let documents = yaml::parse_documents(text, "").unwrap_or_default();
        documents
            .iter()
            .try_for_each(|document| self.add_references(folder, document, ""))
    }

    fn add_path(&mut self, folder: &Folder, path: &str, key: &str) -> Result<()> {
        let Ok(real) = folder.real.join(path).canonicalize() else {
            return Ok(());
        };
        let copy = within_root(&folder.copy.join(path));
        if real.is_dir() && (BASE_KEYS.contains(&key) || PLUGIN_KEYS.contains(&key)) {
            return self.add_kustomization(&Folder { real, copy });
        }
        // kustomize reads no file outside the kustomization's folder.
        if !real.is_file() || !real.starts_with(&folder.real) || self.files.contains_key(&copy) {
            return Ok(());
        }
        let is_settings = key == "kustomization" || PLUGIN_KEYS.contains(&key);
        let is_yaml = is_settings
            || [
                "resources",
                "bases",
                "path",
                "patches",
                "patchesStrategicMerge",
            ]
            .contains(&key);
        if !is_yaml && !["envs", "env"].contains(&key) {
            self.files.insert(copy, StagedFile::Same(real));
            return Ok(());
        }
        let name = folder.real.join(path).display().to_string();
        let read = yaml::read_text(&real)?;
        if BASE_KEYS.contains(&key) && read.trim().is_empty() {
            self.blank_files.push(name.clone());
        }
        let text = if is_yaml {
            self.clean_yaml(&read, &name)
        } else {
            clean_lines(read, &name)?
        };
        let is_same = std::fs::read(&real).is_ok_and(|bytes| bytes == text.as_bytes());
        self.files.insert(
            copy,
            if is_same {
                StagedFile::Same(real)
            } else {
                StagedFile::Changed(text.clone())
            },
        );
        if is_settings {
            self.add_settings(folder, &text)
        } else {
            Ok(())
        }
    }

    fn clean_yaml(&mut self, text: &str, name: &str) -> String {
        if self.problem.is_none() {
            self.problem = yaml::parse_documents(text, name).err();
        }
        let lines = text.split_inclusive('\n').map(|line| {
            match line.split('#').next().map(str::trim_end) {
                Some("...") => "---\n",
                _ => line,
            }
        });
        let text = lines.collect::<String>().replace(BAD_BYTE, "?");
        match self.variables {
            Some(variables) => yaml::mark_quoted(&text, variables).into_owned(),
            None => text,
        }
    }
}

/// For a generator's file of `KEY=VALUE` lines.
fn clean_lines(text: String, name: &str) -> Result<String> {
    let is_damaged =
        |line: &str| line.contains([BAD_BYTE, '\0']) && !line.trim_start().starts_with('#');
    if let Some(index) = text.lines().position(is_damaged) {
        bail!(
            Problem::new(format!("{name}:{}: a byte here is not UTF-8", index + 1))
                .hint("save the file as UTF-8")
        );
    }
    Ok(text.replace(BAD_BYTE, "?"))
}

/// `path` as a relative one with no `..`, so that it cannot lead out of the copy.
fn within_root(path: &Path) -> PathBuf {
    let mut inside = PathBuf::new();
    for component in path.components() {
        match component {
            Component::Normal(name) => inside.push(name),
            Component::ParentDir => _ = inside.pop(),
            _ => {}
        }
    }
    inside
}

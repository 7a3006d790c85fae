//! Paths, folders and globs to files.

use std::cell::LazyCell;
use std::collections::BTreeSet;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use crate::error::Problem;
use crate::http;
use crate::object::names::is_manifest_file;

/// The files that `kubectl -f` would read for `path`, in its order. `recursive` is its `-R`.
pub fn expand(path: &str, recursive: bool) -> Result<Vec<PathBuf>> {
    ensure!(
        !path.is_empty(),
        Problem::new("an entry of `manifests` is empty")
            .hint("name a file, folder or URL; is a parameter unset?")
    );
    ensure!(
        path != "-",
        Problem::new("`-` cannot be a manifest: standard input carries the step")
            .hint("name a file, folder or URL")
    );
    let matches = match before_double_star(path) {
        Some(_) if recursive => glob::glob(path).into_iter().flatten().flatten().collect(),
        _ => matching(path),
    };
    if matches.is_empty() {
        return Err(not_found(path));
    }
    let mut files = Vec::new();
    for found in matches {
        if found.is_dir() {
            files.extend(list(&found, recursive, &mut BTreeSet::new())?);
        } else {
            files.push(found);
        }
    }
    if files.is_empty() {
        let hint = if recursive {
            "check the path"
        } else {
            "`recursive: true` reads its subfolders too"
        };
        bail!(
            Problem::new(format!("`{path}` holds no `.yaml`, `.yml` or `.json` file")).hint(hint)
        );
    }
    Ok(files)
}

/// The subfolders that hold a manifest which `paths` would read but for its depth, and which neither they nor
/// `kustomizations` cover.
pub fn unread_subfolders(
    paths: &[String],
    kustomizations: &[String],
    recursive: bool,
) -> Vec<String> {
    let real = |path: &Path| path.canonicalize().unwrap_or_else(|_| path.to_owned());
    let read: LazyCell<BTreeSet<PathBuf>, _> = LazyCell::new(|| {
        let files = paths
            .iter()
            .flat_map(|path| expand(path, recursive).unwrap_or_default());
        files.map(|file| real(&file)).collect()
    });
    let built: Vec<PathBuf> = kustomizations
        .iter()
        .map(|folder| real(folder.as_ref()))
        .collect();
    let is_covered =
        |file: &Path| read.contains(file) || built.iter().any(|folder| file.starts_with(folder));

    let mut unread = BTreeSet::new();
    for (folder, names) in paths.iter().flat_map(|path| searched(path)) {
        let is_missed = |file: &PathBuf| {
            names.matches(&file.file_name().unwrap_or_default().to_string_lossy())
                && !is_covered(&real(file))
        };
        for subfolder in entries(&folder)
            .unwrap_or_default()
            .into_iter()
            .filter(|entry| entry.is_dir())
        {
            let files = list(&subfolder, true, &mut BTreeSet::from([real(&folder)]));
            // What cannot be listed may hold manifests.
            if !files.is_ok_and(|files| !files.iter().any(is_missed)) {
                unread.insert(subfolder.display().to_string());
            }
        }
    }
    unread.into_iter().collect()
}

/// The folders in which `path` looks for files, each with the names that it takes there.
fn searched(path: &str) -> Vec<(PathBuf, glob::Pattern)> {
    let with = |folders: &str, names: &str| {
        let names = glob::Pattern::new(&from_go_pattern(names)).unwrap_or_default();
        let folders = matching(folders).into_iter();
        folders.map(move |folder| (folder, names.clone()))
    };
    let mut searched = Vec::from_iter(with(path, "*"));
    let (parent, names) = path.rsplit_once('/').unwrap_or((".", path));
    let top = before_double_star(path);
    if top.is_some() || (is_glob(names) && !Path::new(path).exists()) {
        let names = if names.is_empty() { "*" } else { names };
        searched.extend(with(top.unwrap_or(parent), names));
    }
    searched
}

/// The folder that a glob's `**` starts from. To kubectl that is one level, and to its author any number.
fn before_double_star(path: &str) -> Option<&str> {
    if path.starts_with("**/") {
        return Some(".");
    }
    Some(path.split_once("/**/")?.0)
}

/// `path` itself if there is such a file, else what it matches as a glob.
pub fn matching(path: &str) -> Vec<PathBuf> {
    match std::fs::metadata(path) {
        Err(error) if error.kind() != ErrorKind::PermissionDenied => {
            if !is_glob(path) {
                return Vec::new();
            }
            let matches = glob::glob(&from_go_pattern(path));
            // To the glob crate, `.*` also matches `.` and `..`.
            let is_entry = |found: &PathBuf| {
                !["/.", "/.."]
                    .iter()
                    .any(|end| format!("/{}", found.display()).ends_with(end))
            };
            matches
                .into_iter()
                .flatten()
                .flatten()
                .filter(is_entry)
                .collect()
        }
        _ => vec![path.into()],
    }
}

/// An entry without the credentials and query that a URL may have.
pub fn printable(entry: &str) -> String {
    let is_remote =
        entry.contains("://") || (entry.contains(['?', '@']) && matching(entry).is_empty());
    if is_remote {
        http::printable(entry)
    } else {
        entry.into()
    }
}

fn is_glob(path: &str) -> bool {
    path.contains(['*', '?', '[', '\\'])
}

fn not_found(path: &str) -> anyhow::Error {
    let shown = printable(path);
    if path.contains("://") {
        return anyhow::anyhow!(
            Problem::new(format!(
                "`{shown}` is neither a file nor a URL that can be read"
            ))
            .hint("a URL starts with `https://` or `http://`")
        );
    }
    let verdict = if is_glob(path) {
        "matches no file"
    } else {
        "does not exist"
    };
    let hint = match std::env::current_dir() {
        Ok(folder) if Path::new(path).is_relative() => {
            format!("relative paths start at `{}`", folder.display())
        }
        _ => "check the path, and that the file is part of the bundle".into(),
    };
    anyhow::anyhow!(Problem::new(format!("`{shown}` {verdict}")).hint(hint))
}

/// `seen` holds the real paths of the folders listed so far, since a link may lead back to one.
fn list(folder: &Path, recursive: bool, seen: &mut BTreeSet<PathBuf>) -> Result<Vec<PathBuf>> {
    let failed = || format!("cannot read the folder `{}`", folder.display());
    let mut files = Vec::new();
    if !seen.insert(folder.canonicalize().with_context(failed)?) {
        return Ok(files);
    }
    for entry in entries(folder).with_context(failed)? {
        if !entry.is_dir() {
            if is_manifest_file(&entry.to_string_lossy()) {
                files.push(entry);
            }
        } else if recursive {
            files.extend(list(&entry, true, seen)?);
        }
    }
    Ok(files)
}

fn entries(folder: &Path) -> std::io::Result<Vec<PathBuf>> {
    let mut paths = folder
        .read_dir()?
        .map(|entry| Ok(entry?.path()))
        .collect::<std::io::Result<Vec<_>>>()?;
    paths.sort();
    Ok(paths)
}

/// In Go's patterns `**` is `*`, a class is negated by `^`, and a backslash escapes.
fn from_go_pattern(pattern: &str) -> String {
    let mut out = String::new();
    let mut characters = pattern.chars().peekable();
    while let Some(character) = characters.next() {
        match character {
            '*' if out.ends_with('*') => {}
            '\\' if std::path::MAIN_SEPARATOR != '\\' => {
                out.push_str(&glob::Pattern::escape(
                    &characters.next().unwrap_or('\\').to_string(),
                ));
            }
            '[' => {
                let negated = characters.next_if_eq(&'^').is_some();
                let bang = if characters.next_if_eq(&'!').is_some() {
                    "!"
                } else {
                    ""
                };
                let members: String =
                    std::iter::from_fn(|| characters.next_if(|member| *member != ']')).collect();
                out.push_str(&format!(
                    "[{}{members}{bang}",
                    if negated { "!" } else { "" }
                ));
            }
            _ => out.push(character),
        }
    }
    out
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_subfolder_is_unread_until_an_entry_covers_all_its_manifests() {
        let root = tempfile::tempdir().unwrap();
        let at = |path: &str| root.path().join(path).display().to_string();
        for file in [
            "a.yaml",
            "db/b.yaml",
            "db/c.yaml",
            "deep/er/d.json",
            "docs/notes.md",
            "k/kustomization.yaml",
        ] {
            crate::os::write_file(at(file).as_ref(), b"", 0o600).unwrap();
        }
        assert_eq!(
            unread_subfolders(&[at("")], &[], false),
            ["db", "deep", "k"].map(at)
        );
        assert_eq!(
            unread_subfolders(&["", "db/b.yaml", "deep"].map(at), &[at("k")], false),
            ["db", "deep", "deep/er"].map(at)
        );
        assert_eq!(
            unread_subfolders(&["", "db/*.yaml", "deep/er"].map(at), &[at("k")], false),
            [""; 0]
        );
        assert_eq!(unread_subfolders(&[at("a.yaml")], &[], false), [""; 0]);
    }
}

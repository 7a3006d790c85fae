//! Paths, folders and globs to files.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use super::entry::printable;
use crate::manifest::names::is_manifest_file;

/// The files that `kubectl -f` would read for `path`, in its order.
pub fn expand(path: &str) -> Result<Vec<PathBuf>> {
    ensure!(
        !path.is_empty(),
        "an entry of `manifests` is empty\nhint: name a file, folder or URL; is a parameter unset?"
    );
    ensure!(path != "-", "`-` cannot be a manifest: standard input carries the step\nhint: name a file, folder or URL");
    let matches = matching(path);
    if matches.is_empty() {
        return Err(not_found(path));
    }
    let mut files = Vec::new();
    for found in matches {
        if found.is_dir() {
            files.extend(list(&found).with_context(|| format!("cannot read the folder `{}`", found.display()))?);
        } else {
            files.push(found);
        }
    }
    if files.is_empty() {
        bail!(
            "`{path}` holds no `.yaml`, `.yml` or `.json` file\nhint: subfolders are not read; list each, or use `FOLDER/*/`"
        );
    }
    Ok(files)
}

/// `path` itself if there is such a file, else what it matches as a glob.
pub fn matching(path: &str) -> Vec<PathBuf> {
    match std::fs::metadata(path) {
        Err(error) if error.kind() != ErrorKind::PermissionDenied => {
            let matches = is_glob(path).then(|| glob::glob(&from_go_pattern(path)).ok()).flatten();
            // To the glob crate, `.*` also matches `.` and `..`.
            let is_entry =
                |found: &PathBuf| !["/.", "/.."].iter().any(|end| format!("/{}", found.display()).ends_with(end));
            matches.into_iter().flatten().flatten().filter(is_entry).collect()
        }
        _ => vec![path.into()],
    }
}

fn is_glob(path: &str) -> bool {
    path.contains(['*', '?', '[', '\\'])
}

fn not_found(path: &str) -> anyhow::Error {
    let shown = printable(path);
    if path.contains("://") {
        return anyhow::anyhow!(
            "`{shown}` is neither a file nor a URL that can be read\nhint: a URL starts with `https://` or `http://`"
        );
    }
    let verdict = if is_glob(path) { "matches no file" } else { "does not exist" };
    let hint = match std::env::current_dir() {
        Ok(folder) if Path::new(path).is_relative() => format!("relative paths start at `{}`", folder.display()),
        _ => "check the path, and that the file is part of the bundle".into(),
    };
    anyhow::anyhow!("`{shown}` {verdict}\nhint: {hint}")
}

fn list(folder: &Path) -> std::io::Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in folder.read_dir()? {
        let entry = entry?;
        let name = entry.file_name();
        let counts = is_manifest_file(&name.to_string_lossy());
        if counts && !entry.file_type()?.is_dir() {
            files.push(entry.path());
        }
    }
    files.sort();
    Ok(files)
}

/// In Go's patterns `**` is `*`, a class is negated by `^`, and a backslash escapes.
fn from_go_pattern(pattern: &str) -> String {
    let mut out = String::new();
    let mut characters = pattern.chars().peekable();
    while let Some(character) = characters.next() {
        match character {
            '*' if out.ends_with('*') => {}
            '\\' if std::path::MAIN_SEPARATOR != '\\' => {
                out.push_str(&glob::Pattern::escape(&characters.next().unwrap_or('\\').to_string()));
            }
            '[' => {
                let negated = characters.next_if_eq(&'^').is_some();
                let bang = if characters.next_if_eq(&'!').is_some() { "!" } else { "" };
                let members: String = std::iter::from_fn(|| characters.next_if(|member| *member != ']')).collect();
                out.push_str(&format!("[{}{members}{bang}", if negated { "!" } else { "" }));
            }
            _ => out.push(character),
        }
    }
    out
}

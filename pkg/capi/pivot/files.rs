//! An export on disk: a JSON file for each object, named as clusterctl names it, in a folder or a `.tar.gz`.

use std::collections::HashMap;
use std::fs::{self, File};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;

use crate::error::Problem;
use crate::manifest::archive::{self, Files};
use crate::object::names::is_manifest_file;
use crate::object::{Fields, Object};
use crate::os;
use crate::yaml::{self, Reader};

/// An export holds Secrets in the clear.
const MODE: u32 = 0o600;

fn is_archive(path: &Path) -> bool {
    [".tar.gz", ".tgz"]
        .iter()
        .any(|suffix| path.to_string_lossy().ends_with(suffix))
}

fn file_name(object: &Value) -> String {
    format!(
        "{}_{}_{}.yaml",
        object.kind(),
        object.namespace(),
        object.name()
    )
}

/// For before the source is paused.
pub fn check_destination(path: &Path) -> Result<()> {
    ensure!(
        !path.as_os_str().is_empty(),
        Problem::new("`export.path` is empty").hint("name a folder, or a file ending in `.tar.gz`")
    );
    ensure!(
        !path.exists() || path.is_dir() != is_archive(path),
        Problem::new(format!("`export.path`: `{}` is in the way", path.display()))
            .hint("name a folder, or a file ending in `.tar.gz`")
    );
    Ok(())
}

pub fn write(path: &Path, objects: impl Iterator<Item = Value>) -> Result<()> {
    let mut files = Files::new();
    for object in objects {
        let mut name = file_name(&object);
        // Two groups may have a kind of one name.
        if files.contains_key(&name) {
            name = format!("{}.{name}", object.group());
        }
        files.insert(name, serde_json::to_vec(&object)?);
    }
    let written = if is_archive(path) {
        write_archive(path, &files)
    } else {
        write_folder(path, &files)
    };
    written.with_context(|| format!("cannot write the export to `{}`", path.display()))
}

fn write_archive(path: &Path, files: &Files) -> Result<()> {
    let mut packed = Vec::new();
    archive::pack(files, MODE, &mut packed)?;
    Ok(os::write_file(path, &packed, MODE)?)
}

fn write_folder(folder: &Path, files: &Files) -> Result<()> {
    if !folder.exists() {
        fs::create_dir_all(folder.parent().unwrap_or(folder))?;
        os::create_private_folder(folder)?;
    }
    // An import would bring back whatever an earlier export has beyond this one, such as replaced Machines.
    if let Some(stale) = names_in(folder)?
        .into_iter()
        .find(|name| !files.contains_key(name))
    {
        bail!(
            Problem::new(format!(
                "it holds `{stale}`, which is not part of this export"
            ))
            .hint("use an empty folder, or a `.tar.gz`")
        );
    }
    files
        .iter()
        .try_for_each(|(name, content)| Ok(os::write_file(&folder.join(name), content, MODE)?))
}

fn is_object_file(name: &str) -> bool {
    let name = name.rsplit('/').next().unwrap_or(name);
    !name.starts_with('.') && is_manifest_file(name)
}

fn names_in(folder: &Path) -> Result<Vec<String>> {
    let mut names = Vec::new();
    for entry in fs::read_dir(folder)? {
        names.push(entry?.file_name().to_string_lossy().into_owned());
    }
    names.retain(|name| is_object_file(name));
    names.sort();
    Ok(names)
}

pub fn read(path: &Path) -> Result<Vec<Object>> {
    let (mut reader, mut objects) = (Reader::new(None), Vec::new());
    let unreadable = || {
        format!(
            "cannot read `import.path`, `{}`, which must be a folder or `.tar.gz` that an export wrote",
            path.display()
        )
    };
    if path.is_dir() {
        for file in names_in(path)
            .with_context(unreadable)?
            .iter()
            .map(|name| path.join(name))
        {
            objects.extend(reader.read(&yaml::read_text(&file)?, &file.to_string_lossy())?);
        }
    } else {
        let files =
            archive::unpack(File::open(path).with_context(unreadable)?).with_context(unreadable)?;
        for (name, content) in files.iter().filter(|(name, _)| is_object_file(name)) {
            let name = format!("{}/{name}", path.display());
            objects.extend(reader.read(&yaml::decode(content, &name)?, &name)?);
        }
    }
    ensure!(
        !objects.is_empty(),
        Problem::new(format!("`{}` holds no objects", path.display()))
            .hint("`import.path` names what an export wrote")
    );
    let (mut ids, mut uids) = (HashMap::new(), HashMap::new());
    for object in &objects {
        ensure!(
            !object.name().is_empty() && !object.uid().is_empty(),
            Problem::new(format!(
                "{}: it lacks `metadata.name` or `metadata.uid`, so no export wrote it",
                object.origin
            ))
            .hint("apply it with `manifests`")
        );
        if let Some(other) = ids
            .insert(object.id(), &object.origin)
            .or(uids.insert(object.uid(), &object.origin))
        {
            bail!(
                Problem::new(format!("{}: the same object is at {other}", object.origin))
                    .hint("keep each export in a folder of its own")
            );
        }
    }
    Ok(objects)
}

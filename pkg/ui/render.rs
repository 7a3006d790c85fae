//! Writing out rendered objects.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::console::data;
use super::format::Format;
use crate::error::Problem;
use crate::event;
use crate::object::Fields;
use crate::object::names::is_manifest_file;
use crate::os;
use crate::words::counted;
use crate::yaml;

const LONGEST_STEM: usize = 200;

pub fn show_rendered(objects: &[Value], format: Format, folder: Option<&Path>) -> Result<()> {
    match (folder, format) {
        (Some(folder), _) => write_files(objects, format, folder)?,
        (None, Format::Json) => data(format!(
            "{:#}\n",
            json!({"apiVersion": "v1", "kind": "List", "items": objects})
        ))?,
        (None, Format::Text) => objects
            .iter()
            .try_for_each(|object| data(format!("---\n{}", yaml::to_yaml(object))))?,
    }
    let secrets = objects.iter().filter(|object| object.is_secret()).count();
    if secrets > 0 {
        event::warn(format_args!(
            "this output holds {} with the values in the clear",
            counted(secrets, "Secret")
        ));
    }
    Ok(())
}

/// Numbered, so that `kubectl apply -f FOLDER` keeps the order.
fn write_files(objects: &[Value], format: Format, folder: &Path) -> Result<()> {
    let width = objects.len().to_string().len().max(4);
    let name = |(index, object): (usize, &Value)| {
        let parts = [object.kind(), object.namespace(), object.name()]
            .into_iter()
            .filter(|part| !part.is_empty());
        let stem = parts.collect::<Vec<_>>().join("_").to_lowercase().replace(
            |c: char| !c.is_ascii_alphanumeric() && !"._".contains(c),
            "-",
        );
        format!(
            "{:0width$}_{stem:.LONGEST_STEM$}.{}",
            index + 1,
            if format == Format::Json {
                "json"
            } else {
                "yaml"
            }
        )
    };
    let names: Vec<String> = objects.iter().enumerate().map(name).collect();
    // Files of an earlier rendering would be applied along with these, and they are not ours to delete.
    let expected: std::collections::HashSet<&str> = names.iter().map(String::as_str).collect();
    let present = std::fs::read_dir(folder)
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.file_name().to_string_lossy().into_owned());
    let strangers = present
        .filter(|file| !expected.contains(file.as_str()) && is_manifest_file(file))
        .count();
    ensure!(
        !folder.is_file(),
        Problem::new(format!("`{}` is a file", folder.display())).hint("`--to` takes a folder")
    );
    if strangers > 0 {
        event::warn(format_args!(
            "`{}` also holds {} from before",
            folder.display(),
            counted(strangers, "manifest")
        ));
    }
    for (name, object) in names.iter().zip(objects) {
        let text = if format == Format::Json {
            format!("{object:#}\n")
        } else {
            yaml::to_yaml(object)
        };
        let (path, mode) = (
            folder.join(name),
            if object.is_secret() { 0o600 } else { 0o644 },
        );
        os::write_file(&path, text.as_bytes(), mode)
            .with_context(|| format!("cannot write `{}`", path.display()))?;
    }
    event::note(format_args!(
        "wrote {} to `{}`",
        counted(objects.len(), "file"),
        folder.display()
    ));
    Ok(())
}

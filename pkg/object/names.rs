//! The rules for names that end up in objects and in paths.

use anyhow::{Result, ensure};

use crate::error::Problem;

fn is_word(text: &str) -> bool {
    let allowed = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'-';
    !text.is_empty() && text.bytes().all(allowed) && !text.starts_with('-') && !text.ends_with('-')
}

/// A DNS label, as a namespace's name is.
pub fn is_label(text: &str) -> bool {
    text.len() <= 63 && is_word(text)
}

pub fn check_label(what: &str, text: &str) -> Result<()> {
    ensure!(
        is_label(text),
        Problem::new(format!("`{text}` is not a valid {what}"))
            .hint("use at most 63 lower-case letters and digits, with `-` between them")
    );
    Ok(())
}

/// A DNS subdomain, as most objects' names are.
pub fn check_subdomain(what: &str, text: &str) -> Result<()> {
    ensure!(
        text.len() <= 253 && text.split('.').all(is_word),
        Problem::new(format!("`{text}` is not a valid {what}"))
            .hint("use at most 253 lower-case letters and digits, with `-` or `.` between them")
    );
    Ok(())
}

/// Whether `text` names one entry of a folder, and so cannot lead out of it.
pub fn is_file_name(text: &str) -> bool {
    !matches!(text, "" | "." | "..") && !text.contains(['/', '\\', '\0'])
}

/// Whether kubectl reads a file of this name from a folder.
pub fn is_manifest_file(name: &str) -> bool {
    [".json", ".yaml", ".yml"]
        .iter()
        .any(|extension| name.ends_with(extension))
}

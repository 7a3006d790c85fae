//! Bytes to text.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, anyhow};

use super::limits::{FILE_BYTES, check_size};
use crate::error::Problem;

/// Stands for a byte that could not be decoded, so that the parser can tell one in a value from one in a comment.
/// U+FFFD would not do, since a sound file may hold it. Unicode sets this character aside for such use.
pub const BAD_BYTE: char = '\u{FDD0}';

/// Reads a file, or a pipe, of at most `limits::FILE_BYTES`.
pub fn read_text(path: &Path) -> Result<String> {
    let name = path.display().to_string();
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(FILE_BYTES as u64 + 1).read_to_end(&mut bytes))
        .with_context(|| format!("cannot read `{name}`"))?;
    decode(&bytes, &name)
}

/// Takes UTF-8, and UTF-16 with a byte order mark. Every line of the result ends in LF.
pub fn decode(bytes: &[u8], name: &str) -> Result<String> {
    check_size(bytes.len(), name)?;
    let (text, _, has_bad_bytes) = encoding_rs::UTF_8.decode(bytes);
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    Ok(if has_bad_bytes {
        text.replace(char::REPLACEMENT_CHARACTER, &BAD_BYTE.to_string())
    } else {
        text
    })
}

pub(super) fn bad_byte() -> anyhow::Error {
    anyhow!(Problem::new("a byte here is not UTF-8").hint("save the file as UTF-8"))
}

//! Bytes to text, as kubectl decodes a file.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, bail};

use super::limits::{FILE_BYTES, check_size};
use crate::console;

const SAVE_AS_UTF8: &str = "hint: save it as UTF-8";

/// Reads a file, or a pipe, of at most `limits::FILE_BYTES`.
pub fn read_text(path: &Path) -> Result<String> {
    let name = path.display().to_string();
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(FILE_BYTES as u64 + 1).read_to_end(&mut bytes))
        .with_context(|| format!("cannot read `{name}`"))?;
    decode(&bytes, &name)
}

/// Takes UTF-8, and UTF-16 with a byte order mark. Like kubectl it reads an invalid byte as U+FFFD, so that a
/// Latin-1 comment does no harm; unlike kubectl it warns.
pub fn decode(bytes: &[u8], name: &str) -> Result<String> {
    check_size(bytes.len(), name)?;
    let text = match bytes {
        [0xFF, 0xFE, 0, 0, ..] | [0, 0, 0xFE, 0xFF, ..] => bail!("`{name}` is UTF-32\n{SAVE_AS_UTF8}"),
        [0x1F, 0x8B, ..] | [b'P', b'K', 3, 4, ..] => bail!("`{name}` is compressed\nhint: unpack it first"),
        [0xFF, 0xFE, rest @ ..] => utf16(rest, u16::from_le_bytes, name)?,
        [0xFE, 0xFF, rest @ ..] => utf16(rest, u16::from_be_bytes, name)?,
        [0, 1..=255, ..] | [1..=255, 0, ..] => {
            bail!("`{name}` looks like UTF-16 without a byte order mark\n{SAVE_AS_UTF8}")
        }
        _ if bytes.contains(&0) => bail!("`{name}` is not text: it holds a NUL byte\n{SAVE_AS_UTF8}"),
        [0xEF, 0xBB, 0xBF, rest @ ..] | rest => utf8(rest, name),
    };
    Ok(text)
}

fn utf8(bytes: &[u8], name: &str) -> String {
    if let Some(chunk) = bytes.utf8_chunks().next().filter(|chunk| !chunk.invalid().is_empty()) {
        let line = chunk.valid().matches('\n').count() + 1;
        console::warn(format_args!(
            "{name}:{line}: not valid UTF-8; as in kubectl, each invalid byte is read as U+FFFD\n{SAVE_AS_UTF8}"
        ));
    }
    String::from_utf8_lossy(bytes).into_owned()
}

fn utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16, name: &str) -> Result<String> {
    let (pairs, odd) = bytes.as_chunks();
    match char::decode_utf16(pairs.iter().copied().map(unit)).collect() {
        Ok(text) if odd.is_empty() => Ok(text),
        _ => bail!("`{name}` starts as UTF-16, but is cut short or damaged\n{SAVE_AS_UTF8}"),
    }
}

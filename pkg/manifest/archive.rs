//! Packs and unpacks a `.tar.gz` in memory.

use std::collections::BTreeMap;
use std::io::{self, Read, Write};
use std::path::Component;

use anyhow::{Context, Result, bail, ensure};
use flate2::Compression;
use flate2::read::MultiGzDecoder;
use flate2::write::GzEncoder;

use crate::error::Problem;

pub const UNPACKED_LIMIT: u64 = 256 << 20;

/// Contents by path, with `/` between its parts.
pub type Files = BTreeMap<String, Vec<u8>>;

/// Gives the regular files. Links are passed over, never followed.
pub fn unpack(compressed: impl Read) -> Result<Files> {
    // Bounding the stream also bounds headers and long names.
    let mut stream = MultiGzDecoder::new(compressed).take(UNPACKED_LIMIT);
    let files = read_entries(&mut stream).and_then(|files| {
        // gzip's checksum comes after the last entry.
        io::copy(&mut stream, &mut io::sink())?;
        Ok(files)
    });
    ensure!(stream.limit() > 0, too_large());
    files
}

fn too_large() -> String {
    format!(
        "it unpacks to more than the limit of {} MiB",
        UNPACKED_LIMIT >> 20
    )
}

fn read_entries(stream: impl Read) -> Result<Files> {
    let mut files = Files::new();
    for entry in tar::Archive::new(stream).entries()? {
        let mut entry = entry?;
        ensure!(entry.size() < UNPACKED_LIMIT, too_large());
        let path = entry.path()?.into_owned();
        let mut names = Vec::new();
        for component in path.components() {
            match component {
                Component::Normal(name) => names.push(name.to_string_lossy()),
                Component::CurDir => {}
                _ => bail!(
                    Problem::new(format!("its entry `{}` leads outside it", path.display()))
                        .hint("pack it with relative paths")
                ),
            }
        }
        if entry.header().entry_type().is_file() {
            let mut bytes = Vec::new();
            entry.read_to_end(&mut bytes)?;
            files.insert(names.join("/"), bytes);
        }
    }
    Ok(files)
}

/// The same files always give the same bytes.
pub fn pack(files: &Files, mode: u32, output: impl Write) -> Result<()> {
    let mut archive = tar::Builder::new(GzEncoder::new(output, Compression::default()));
    for (path, bytes) in files {
        let mut header = tar::Header::new_gnu();
        header.set_size(bytes.len() as u64);
        header.set_mode(mode);
        archive
            .append_data(&mut header, path, &bytes[..])
            .with_context(|| format!("cannot pack `{path}`"))?;
    }
    archive.into_inner()?.finish()?;
    Ok(())
}

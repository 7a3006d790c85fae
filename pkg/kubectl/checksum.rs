//! The digests that mirrors publish beside each file.

use std::fs::File;
use std::io::{self, BufRead, BufReader};

use sha2::{Digest, Sha256, Sha512};

#[derive(Clone, Copy)]
pub enum Algorithm {
    Sha256,
    /// The only one that releases before v1.16 have.
    Sha512,
}

impl Algorithm {
    pub fn extension(self) -> &'static str {
        match self {
            Self::Sha256 => "sha256",
            Self::Sha512 => "sha512",
        }
    }

    /// The digest in a checksum file, which may go on with a file name.
    pub fn parse(self, published: &[u8]) -> Option<String> {
        let length = match self {
            Self::Sha256 => Sha256::output_size(),
            Self::Sha512 => Sha512::output_size(),
        };
        let text = String::from_utf8_lossy(published);
        let word = text
            .trim_start_matches('\u{feff}')
            .split_whitespace()
            .next()?;
        hex::decode(word)
            .ok()
            .filter(|digest| digest.len() == length)
            .map(hex::encode)
    }

    pub fn digest(self, path: &std::path::Path) -> io::Result<String> {
        match self {
            Self::Sha256 => digest::<Sha256>(File::open(path)?),
            Self::Sha512 => digest::<Sha512>(File::open(path)?),
        }
    }
}

fn digest<Hasher: Digest>(file: File) -> io::Result<String> {
    let mut reader = BufReader::with_capacity(1 << 18, file);
    let mut hasher = Hasher::new();
    while let chunk @ [_, ..] = reader.fill_buf()? {
        hasher.update(chunk);
        let length = chunk.len();
        reader.consume(length);
    }
    Ok(hex::encode(hasher.finalize()))
}

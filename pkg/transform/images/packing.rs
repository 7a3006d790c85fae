//! Text in base64, compressed or not, as Secrets and cloud-init's files hold it.

use std::io::{Read, Write};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;

const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];
/// What unpacks to more is data, not manifests.
const LARGEST: usize = 16 << 20;

pub struct Unpacked {
    pub text: String,
    is_compressed: bool,
}

impl Unpacked {
    pub fn from_base64(encoded: &str) -> Option<Self> {
        let joined: String = encoded.split_ascii_whitespace().collect();
        let mut bytes = BASE64_STANDARD.decode(joined).ok()?;
        let is_compressed = bytes.starts_with(&GZIP_MAGIC);
        if is_compressed {
            let mut plain = Vec::new();
            let mut decoder = GzDecoder::new(&bytes[..]).take(LARGEST as u64 + 1);
            decoder.read_to_end(&mut plain).ok()?;
            bytes = plain;
        }
        let text = String::from_utf8(bytes).ok()?;
        (text.len() <= LARGEST).then_some(Self {
            text,
            is_compressed,
        })
    }

    /// Another text, packed as this one was.
    pub fn repack(&self, text: &str) -> Option<String> {
        if !self.is_compressed {
            return Some(BASE64_STANDARD.encode(text));
        }
        let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
        encoder.write_all(text.as_bytes()).ok()?;
        Some(BASE64_STANDARD.encode(encoder.finish().ok()?))
    }
}

//! A file as it was fetched.

use anyhow::Result;
use sha2::{Digest, Sha256};

use crate::yaml;

#[derive(Clone)]
pub struct Document {
    /// Where it came from, safe to print.
    pub source: String,
    pub bytes: Vec<u8>,
}

impl Document {
    pub fn text(&self) -> Result<String> {
        yaml::decode(&self.bytes, &self.source)
    }
}

pub fn sha256(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}

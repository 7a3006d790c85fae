//! One file from a server.

use anyhow::Result;
use url::Url;

use crate::capi::provider::Document;
use crate::http::{self, Request};
use crate::yaml::limits;

pub const FILE_LIMIT: u64 = limits::FILE_BYTES as u64;

pub async fn download(url: &Url, token: Option<&str>) -> Result<Option<Document>> {
    match Request::new(url).bearer(token).get(FILE_LIMIT).await {
        Ok(bytes) => Ok(Some(Document {
            source: http::printable(url),
            bytes,
        })),
        Err(error) if error.is_not_found() => Ok(None),
        Err(error) => Err(error.into()),
    }
}

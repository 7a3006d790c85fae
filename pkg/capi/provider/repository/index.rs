//! The list of files and checksums that `vendor` leaves in a repository.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use url::Url;

use crate::capi::provider::document::{Document, sha256};
use crate::error::Problem;

pub const INDEX_FILE: &str = "vendor-index.json";
pub const MANIFESTS_FOLDER: &str = "manifests";
const FORMAT_VERSION: u64 = 1;

#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Index {
    format_version: u64,
    /// SHA-256 by path.
    pub files: BTreeMap<String, String>,
    pub images: BTreeSet<String>,
}

impl Default for Index {
    fn default() -> Self {
        Self {
            format_version: FORMAT_VERSION,
            files: BTreeMap::new(),
            images: BTreeSet::new(),
        }
    }
}

impl Index {
    pub fn parse(document: &Document) -> Result<Self> {
        let damaged = || {
            format!(
                "`{}` is damaged (remove it and run `vendor` again)",
                document.source
            )
        };
        let value: Value = serde_json::from_str(&document.text()?).with_context(damaged)?;
        ensure!(
            value["formatVersion"] == FORMAT_VERSION,
            Problem::new(format!(
                "`{}` has format version {}, and this mixin reads {FORMAT_VERSION}",
                document.source, value["formatVersion"]
            ))
            .hint("use the mixin that wrote it, or run `vendor` into a new place")
        );
        serde_json::from_value(value).with_context(damaged)
    }

    /// A file that was put there by hand is not listed, and passes.
    pub fn verify(&self, path: &str, found: Option<&Document>) -> Result<()> {
        match (
            self.files.get(path),
            found.map(|document| sha256(&document.bytes)),
        ) {
            (Some(_), None) => bail!(
                Problem::new(format!("it is listed in `{INDEX_FILE}` but missing"))
                    .hint("run `vendor` again")
            ),
            (Some(expected), Some(actual)) if *expected != actual => {
                let message =
                    format!("its SHA-256 is {actual}, but `{INDEX_FILE}` says {expected}");
                let remedy = "delete the file and run `vendor` again, or keep it by removing its line from the index";
                let in_git =
                    "if Git converts line ends, mark the folder `-text` in `.gitattributes`";
                bail!(Problem::new(message).hint(remedy).hint(in_git))
            }
            _ => Ok(()),
        }
    }
}

/// The name of a URL's copy in `manifests/`. It is a hash because a query may be secret, and leaves out
/// credentials because they may change.
pub fn copy_name(url: &Url) -> String {
    let query = url
        .query()
        .map(|query| format!("?{query}"))
        .unwrap_or_default();
    format!(
        "{}.yaml",
        sha256(format!("{}{query}", crate::http::printable(url)).as_bytes())
    )
}

//! Edits that are not saved to a cluster yet. They may hold secrets, so they are kept in a private folder.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::{Context as _, Result, bail, ensure};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::capi::lifecycle;
use crate::client::Context;
use crate::error::Problem;
use crate::object::{ObjectId, names};
use crate::os;

/// With the version of the format.
const FOLDER: &str = "drafts-v1";

/// The fields of a cluster's entry at one time, by path, with a digest for each secret. Empty for no cluster.
pub type Baseline = BTreeMap<String, String>;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Draft {
    /// The folder that it is in for as long as the cluster does not exist.
    pub provider: String,
    pub text: String,
    /// The cluster as it was when the edit began.
    pub baseline: Baseline,
    /// A `save` has begun, and may have changed the cluster.
    pub was_sent: bool,
}

/// The drafts of one context, as `NAMESPACE/NAME`.
#[derive(Clone)]
pub struct Drafts(PathBuf);

/// Where drafts and the history are. Unlike the cache, it is not for clearing.
pub fn state_folder() -> Result<PathBuf> {
    let parent = dirs::state_dir()
        .or_else(dirs::data_local_dir)
        .with_context(|| {
            Problem::new("there is no home folder to keep drafts in").hint("set `XDG_STATE_HOME`")
        })?;
    let folder = parent.join("porter-kubernetes-shell");
    if !os::is_private_folder(&folder) {
        let created = fs::create_dir_all(&parent).and_then(|()| os::create_private_folder(&folder));
        let shown = folder.display();
        if let Err(error) = created
            && error.kind() != io::ErrorKind::AlreadyExists
        {
            bail!(
                Problem::new(format!("cannot create `{shown}`: {error}"))
                    .hint("set `XDG_STATE_HOME` to a writable folder")
            );
        }
        ensure!(
            os::is_private_folder(&folder),
            Problem::new(format!(
                "`{shown}` is not a folder that only you can write to"
            ))
            .hint("make it yours, with the mode 700")
        );
    }
    Ok(folder)
}

impl Drafts {
    pub fn of(context: &Context) -> Result<Self> {
        let digest = Sha256::digest(context.describe());
        Ok(Self(
            state_folder()?
                .join(FOLDER)
                .join(hex::encode(&digest[..12])),
        ))
    }

    /// The clusters that have one.
    pub fn clusters(&self) -> Result<Vec<ObjectId>> {
        let mut ids = Vec::new();
        for namespace in names_in(&self.0)? {
            let names = names_in(&self.0.join(&namespace))?;
            ids.extend(
                names
                    .iter()
                    .map(|name| lifecycle::cluster_id(&namespace, name)),
            );
        }
        Ok(ids)
    }

    pub fn read(&self, cluster: &ObjectId) -> Result<Option<Draft>> {
        let path = self.path(cluster);
        let bytes = match fs::read(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            bytes => bytes.with_context(|| format!("cannot read `{}`", path.display()))?,
        };
        // The parser's words could quote a secret.
        serde_json::from_slice(&bytes).ok().with_context(|| {
            Problem::new(format!("the draft in `{}` is damaged", path.display()))
                .hint("delete that file")
        })
    }

    pub fn write(&self, cluster: &ObjectId, draft: &Draft) -> Result<()> {
        let path = self.path(cluster);
        os::write_file(&path, &serde_json::to_vec(draft)?, 0o600)
            .with_context(|| format!("cannot write `{}`", path.display()))
    }

    pub fn remove(&self, cluster: &ObjectId) -> Result<()> {
        let path = self.path(cluster);
        match fs::remove_file(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
            removal => removal.with_context(|| format!("cannot remove `{}`", path.display())),
        }
    }

    fn path(&self, cluster: &ObjectId) -> PathBuf {
        self.0.join(&cluster.namespace).join(&cluster.name)
    }
}

/// Without the files that are still being written, whose names no object could have.
fn names_in(folder: &Path) -> Result<Vec<String>> {
    let entries = match fs::read_dir(folder) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
        entries => entries.with_context(|| format!("cannot read `{}`", folder.display()))?,
    };
    let mut found = Vec::new();
    for entry in entries {
        found.extend(entry?.file_name().into_string());
    }
    found.retain(|name| names::check_subdomain("name", name).is_ok());
    Ok(found)
}

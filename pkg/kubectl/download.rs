//! Getting a kubectl from a mirror into the cache.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail};
use flate2::read::GzDecoder;
use reqwest::StatusCode;

use super::checksum::Algorithm;
use super::config::VersionMatch;
use super::mirror::Mirror;
use super::store::{self, CachedKubectl, KubectlStore, PROGRAM};
use super::{Kubectl, KubectlRelease, KubernetesVersion};
use crate::cache;
use crate::error::Problem;
use crate::event;
use crate::http::{self, Failure};
use crate::os;

/// kubectl has about 60 MB. Also the limit for an archive, packed and unpacked.
const LARGEST_FILE: u64 = 500_000_000;
const LARGEST_TEXT: u64 = 64_000;

enum Fault {
    /// The mirror lacks a file; another layout or version may be there.
    Missing(http::Error),
    /// The mirror takes time and gives nothing.
    Silent(http::Error),
    /// The cache cannot hold or run the file; another folder may.
    Cache(anyhow::Error),
    Other(anyhow::Error),
}

impl From<http::Error> for Fault {
    fn from(error: http::Error) -> Self {
        match error.failure {
            // Object stores answer 403 for what they lack, unless the caller may list the bucket.
            Failure::Status { status, .. } if matches!(status.as_u16(), 403 | 404 | 410) => {
                Self::Missing(error)
            }
            // A proxy that has waited for the mirror in vain.
            Failure::Status { status, .. } if status == StatusCode::GATEWAY_TIMEOUT => {
                Self::Silent(error)
            }
            Failure::Unreachable(_) | Failure::Stalled(_) => Self::Silent(error),
            Failure::Write(error) => error.into(),
            _ => Self::Other(error.problem().into()),
        }
    }
}

impl From<io::Error> for Fault {
    fn from(error: io::Error) -> Self {
        Self::Cache(error.into())
    }
}

pub struct Download {
    pub mirror: Mirror,
    pub version_match: VersionMatch,
    pub server: KubernetesVersion,
}

impl Download {
    /// A kubectl that matches the server, and whether this call is the one that downloaded it.
    pub async fn run(&self) -> Result<(CachedKubectl, bool)> {
        let mut outcome = match cache::root() {
            Ok(root) => self.save_in(&root).await,
            Err(error) => Err(Fault::Cache(error)),
        };
        if let Err(Fault::Cache(error)) = &outcome
            && let Some(other) = cache::overflow()
        {
            event::warn(format_args!(
                "{error:#}; using `{}` instead",
                other.display()
            ));
            outcome = self.save_in(&other).await;
        }
        outcome.map_err(|fault| match fault {
            Fault::Missing(error) | Fault::Silent(error) => error.problem().into(),
            Fault::Cache(error) => {
                anyhow!(
                    Problem::new(format!("{error:#}"))
                        .hint("set `KUBERNETES_MIXIN_CACHE` to a folder with room for it")
                )
            }
            Fault::Other(error) => error,
        })
    }

    async fn save_in(&self, root: &Path) -> Result<(CachedKubectl, bool), Fault> {
        self.find_or_fetch(&KubectlStore::in_cache(root))
            .await
            .map_err(|fault| match fault {
                Fault::Cache(error) => Fault::Cache(
                    error.context(format!("cannot keep kubectl in `{}`", root.display())),
                ),
                other => other,
            })
    }

    async fn find_or_fetch(&self, store: &KubectlStore) -> Result<(CachedKubectl, bool), Fault> {
        let locked = store.lock().await?;
        let matching = store
            .spares()
            .into_iter()
            .filter(|spare| self.matches(spare.version) && spare.is_intact());
        if let Some(spare) = matching.max_by_key(|spare| spare.version) {
            return Ok((spare, false));
        }
        let mirror = self.mirror.to_string();
        // Under `exact` a failure ends the run, so whoever comes next is trying again on purpose.
        if self.version_match == VersionMatch::Minor && locked.is_dead(&mirror) {
            return Err(Fault::Other(anyhow!(
                "`{mirror}` did not answer an earlier step"
            )));
        }
        let fetched = self.fetch_a_match(&locked.staging).await;
        if let Err(Fault::Silent(_)) = fetched {
            locked.remember_dead(&mirror);
        }
        fetched?;
        Ok((
            locked.keep(self.try_out(&locked.staging.join(PROGRAM)).await?)?,
            true,
        ))
    }

    fn matches(&self, client: KubernetesVersion) -> bool {
        self.version_match.holds(client, self.server)
    }

    async fn fetch_a_match(&self, folder: &Path) -> Result<(), Fault> {
        if let Some(newest) = self
            .newest_patch()
            .await?
            .filter(|newest| *newest != self.server)
        {
            match self.fetch(newest, folder).await {
                // A release is announced before every mirror has it.
                Err(Fault::Missing(error)) => event::debug(error),
                outcome => return outcome,
            }
        }
        self.fetch(self.server, folder).await
    }

    async fn newest_patch(&self) -> Result<Option<KubernetesVersion>, Fault> {
        if self.version_match == VersionMatch::Exact {
            return Ok(None);
        }
        let marker = KubectlRelease::NewestPatch {
            major: self.server.major,
            minor: self.server.minor,
        };
        match self
            .mirror
            .request(&format!("release/{marker}.txt"))
            .get(LARGEST_TEXT)
            .await
            .map_err(Fault::from)
        {
            Ok(answer) => Ok(KubernetesVersion::from_git_version(
                String::from_utf8_lossy(&answer).trim(),
            )
            .filter(|newest| self.matches(*newest))),
            Err(silent @ Fault::Silent(_)) => Err(silent),
            Err(_) => Ok(None),
        }
    }

    /// Leaves a verified `kubectl`, not yet executable, in `folder`.
    async fn fetch(&self, version: KubernetesVersion, folder: &Path) -> Result<(), Fault> {
        let (os, architecture) = store::platform();
        let program = folder.join(PROGRAM);
        let bare = format!("release/{version}/bin/{os}/{architecture}/{PROGRAM}");
        let missing = match self.fetch_verified(&bare, &program).await {
            Err(Fault::Missing(error)) => error,
            outcome => return outcome,
        };
        let archive = folder.join("client.tar.gz");
        for prefix in ["", "release/"] {
            let path = format!("{prefix}{version}/kubernetes-client-{os}-{architecture}.tar.gz");
            match self.fetch_verified(&path, &archive).await {
                Err(Fault::Missing(error)) => event::debug(error),
                Err(fault) => return Err(fault),
                Ok(()) => {
                    unpack(File::open(&archive)?, File::create(&program)?)
                        .with_context(|| format!("cannot unpack `{}/{path}`", self.mirror))
                        .map_err(|error| {
                            if is_out_of_room(&error) {
                                Fault::Cache(error)
                            } else {
                                Fault::Other(error)
                            }
                        })?;
                    return Ok(fs::remove_file(&archive)?);
                }
            }
        }
        Err(Fault::Missing(missing))
    }

    async fn fetch_verified(&self, path: &str, destination: &Path) -> Result<(), Fault> {
        let (algorithm, expected) = match self.published_digest(path, Algorithm::Sha256).await {
            Err(first @ Fault::Missing(_)) => {
                match self.published_digest(path, Algorithm::Sha512).await {
                    Err(Fault::Missing(_)) => return Err(first),
                    outcome => (Algorithm::Sha512, outcome?),
                }
            }
            outcome => (Algorithm::Sha256, outcome?),
        };
        self.mirror
            .request(path)
            .download(&File::create(destination)?, LARGEST_FILE)
            .await?;
        let actual = algorithm.digest(destination)?;
        if actual == expected {
            return Ok(());
        }
        let mirror = &self.mirror;
        Err(Fault::Other(anyhow!(
            "`{mirror}/{path}` has the checksum {actual}, but the mirror publishes {expected}"
        )))
    }

    async fn published_digest(&self, path: &str, algorithm: Algorithm) -> Result<String, Fault> {
        let path = format!("{path}.{}", algorithm.extension());
        let answer = self.mirror.request(&path).get(LARGEST_TEXT).await?;
        algorithm
            .parse(&answer)
            .ok_or_else(|| Fault::Other(anyhow!("`{}/{path}` holds no checksum", self.mirror)))
    }

    /// Makes a verified download executable, and asks it for its version.
    async fn try_out(&self, program: &Path) -> Result<KubernetesVersion, Fault> {
        os::set_mode(&File::open(program)?, 0o755)?;
        let mirror = &self.mirror;
        match Kubectl::at(program).version().await {
            Ok(version) if self.matches(version) => Ok(version),
            Ok(version) => Err(Fault::Other(anyhow!(
                "`{mirror}` served kubectl {version} instead"
            ))),
            // The file system is mounted `noexec`.
            Err(error)
                if error.downcast_ref().map(io::Error::kind)
                    == Some(io::ErrorKind::PermissionDenied) =>
            {
                Err(Fault::Cache(error))
            }
            Err(error) => Err(Fault::Other(
                error.context(format!("what `{mirror}` served is no working kubectl")),
            )),
        }
    }
}

/// Copies kubectl out of a client archive. The archive's own paths are never written to.
fn unpack(archive: File, mut destination: File) -> Result<()> {
    let mut archive = tar::Archive::new(GzDecoder::new(archive).take(LARGEST_FILE));
    for entry in archive.entries()? {
        let mut entry = entry?;
        if entry.header().entry_type().is_file()
            && entry.path()?.ends_with(format!("client/bin/{PROGRAM}"))
        {
            if io::copy(&mut entry, &mut destination)? == entry.size() {
                return Ok(());
            }
            break;
        }
    }
    bail!("it has no whole `kubernetes/client/bin/{PROGRAM}` within its first {LARGEST_FILE} bytes")
}

fn is_out_of_room(error: &anyhow::Error) -> bool {
    use io::ErrorKind::{QuotaExceeded, StorageFull};
    matches!(
        error.downcast_ref().map(io::Error::kind),
        Some(StorageFull | QuotaExceeded)
    )
}

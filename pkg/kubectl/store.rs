//! The kubectls at hand besides the one on `PATH`: those built into the image, and those downloaded before.
//!
//! In the cache, `kubectl-v1/OS-ARCH/` holds a folder for each version, with `kubectl` and its `sha256`.

use std::fs::{self, File, TryLockError};
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, io};

use super::checksum::Algorithm;
use super::{Kubectl, KubernetesVersion};
use crate::event::{self, Activity};
use crate::retry;
use crate::settings::Timeout;

pub const PROGRAM: &str = if cfg!(windows) {
    "kubectl.exe"
} else {
    "kubectl"
};
const DIGEST: &str = "sha256";
const WAITING: &str = "Waiting for another run's download of kubectl";
const LOCK_POLL: Duration = Duration::from_millis(100);
const LONGEST_LOCK_WAIT: Timeout = Timeout::minutes(10);
/// How long a mirror counts as dead where no `CNAB_REVISION` tells one bundle run from the next.
const SHORT_MEMORY: Duration = Duration::from_secs(60);

/// This machine's operating system and architecture, as Go spells them.
pub fn platform() -> (&'static str, &'static str) {
    let os = if cfg!(target_os = "macos") {
        "darwin"
    } else {
        env::consts::OS
    };
    let architecture = match env::consts::ARCH {
        "x86_64" => "amd64",
        "x86" => "386",
        "aarch64" => "arm64",
        "powerpc64" => "ppc64le",
        same => same,
    };
    (os, architecture)
}

#[derive(Clone)]
pub struct CachedKubectl {
    pub kubectl: Kubectl,
    pub version: KubernetesVersion,
    pub cached: bool,
}

impl CachedKubectl {
    /// Whether a cached kubectl is still what was downloaded. Reads all of it, so ask only of the one to be used.
    pub fn is_intact(&self) -> bool {
        let path = &self.kubectl.path;
        let recorded = || fs::read_to_string(path.with_file_name(DIGEST)).ok();
        which::which(path).is_ok()
            && (!self.cached
                || Algorithm::Sha256
                    .digest(path)
                    .is_ok_and(|digest| Some(digest) == recorded()))
    }
}

/// What `extraClientVersions` built in: `lib/kubectl/VERSION/kubectl` beside a folder on `PATH`.
pub fn extras() -> Vec<CachedKubectl> {
    let path = env::var_os("PATH").unwrap_or_default();
    let folders = env::split_paths(&path).filter(|folder| folder.is_absolute());
    folders
        .filter_map(|folder| Some(spares_in(&folder.parent()?.join("lib/kubectl"), false)))
        .flatten()
        .collect()
}

fn spares_in(folder: &Path, cached: bool) -> Vec<CachedKubectl> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries
        .filter_map(|entry| {
            let version = KubernetesVersion::from_git_version(entry.file_name().to_str()?)?;
            Some(CachedKubectl {
                kubectl: Kubectl::at(entry.path().join(PROGRAM)),
                version,
                cached,
            })
        })
        .collect()
}

pub struct KubectlStore {
    folder: PathBuf,
}

impl KubectlStore {
    pub fn in_cache(root: &Path) -> Self {
        let (os, architecture) = platform();
        Self {
            folder: root.join("kubectl-v1").join(format!("{os}-{architecture}")),
        }
    }

    pub fn spares(&self) -> Vec<CachedKubectl> {
        spares_in(&self.folder, true)
    }

    /// Waits for other runs' downloads to end, and clears away what a killed one left.
    pub async fn lock(&self) -> io::Result<Locked> {
        fs::create_dir_all(&self.folder)?;
        let lock = File::create(self.folder.join("lock"))?;
        let mut waiting = None;
        let take = async || match lock.try_lock() {
            Ok(()) => Ok(ControlFlow::Break(())),
            Err(TryLockError::Error(error)) => Err(error),
            Err(TryLockError::WouldBlock) => {
                waiting.get_or_insert_with(|| {
                    event::note(WAITING);
                    Activity::start(WAITING)
                });
                Ok(ControlFlow::Continue(
                    "another run does not let go of its lock",
                ))
            }
        };
        let taken = retry::poll_within(LONGEST_LOCK_WAIT.start(), retry::every(LOCK_POLL), take);
        taken.await?.map_err(io::Error::other)?;
        let locked = Locked {
            folder: self.folder.clone(),
            staging: self.folder.join("partial"),
            _lock: lock,
        };
        remove(&locked.staging)?;
        fs::create_dir(&locked.staging)?;
        Ok(locked)
    }
}

/// The right to change a store. The system takes it back however the process ends.
pub struct Locked {
    folder: PathBuf,
    /// An empty folder to download into, on the store's own file system.
    pub staging: PathBuf,
    _lock: File,
}

impl Locked {
    /// Makes the staged kubectl appear in the store all at once.
    pub fn keep(&self, version: KubernetesVersion) -> io::Result<CachedKubectl> {
        fs::write(
            self.staging.join(DIGEST),
            Algorithm::Sha256.digest(&self.staging.join(PROGRAM))?,
        )?;
        let home = self.folder.join(version.to_string());
        remove(&home)?;
        fs::rename(&self.staging, &home)?;
        Ok(CachedKubectl {
            kubectl: Kubectl::at(home.join(PROGRAM)),
            version,
            cached: true,
        })
    }

    /// Spares the later steps of this bundle run the wait for a mirror that does not answer.
    pub fn remember_dead(&self, mirror: &str) {
        if let Err(error) = fs::write(self.dead_mirror(), dead_mirror_note(mirror)) {
            event::debug(format_args!("cannot note that the mirror is dead: {error}"));
        }
    }

    pub fn is_dead(&self, mirror: &str) -> bool {
        let path = self.dead_mirror();
        let age = || fs::metadata(&path).ok()?.modified().ok()?.elapsed().ok();
        fs::read_to_string(&path).is_ok_and(|noted| noted == dead_mirror_note(mirror))
            && (!revision().is_empty() || age().is_some_and(|age| age < SHORT_MEMORY))
    }

    fn dead_mirror(&self) -> PathBuf {
        self.folder.join("dead-mirror")
    }
}

impl Drop for Locked {
    fn drop(&mut self) {
        // The next holder of the lock tries again.
        let _ = remove(&self.staging);
    }
}

fn dead_mirror_note(mirror: &str) -> String {
    format!("{mirror}\n{}\n", revision())
}

fn revision() -> String {
    env::var("CNAB_REVISION").unwrap_or_default()
}

fn remove(path: &Path) -> io::Result<()> {
    match fs::symlink_metadata(path) {
        Ok(found) if found.is_dir() => fs::remove_dir_all(path),
        Ok(_) => fs::remove_file(path),
        Err(_) => Ok(()),
    }
}

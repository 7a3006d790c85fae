//! The folder that keeps downloads and a dry run's state between steps.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

use anyhow::{Context, Result};
use sha2::{Digest, Sha256};

use crate::error::Problem;
use crate::os;

const VARIABLE: &str = "KUBERNETES_MIXIN_CACHE";
const NAME: &str = "porter-kubernetes";

/// The cache, created if need be. Every step of one user gets the same one.
///
/// A folder that the user named is taken even when it is read-only, since it may have been filled beforehand.
pub fn root() -> Result<PathBuf> {
    if let Some(named) = env::var_os(VARIABLE)
        .filter(|value| !value.is_empty())
        .map(PathBuf::from)
    {
        return fs::create_dir_all(&named)
            .and_then(|()| std::path::absolute(&named))
            .with_context(|| {
                format!(
                    "cannot create the cache `{}`, which `{VARIABLE}` names",
                    named.display()
                )
            });
    }
    let own = dirs::cache_dir()
        .filter(|parent| parent.is_absolute())
        .map(|parent| parent.join(NAME));
    own.filter(|folder| {
        folder
            .parent()
            .is_some_and(|parent| fs::create_dir_all(parent).is_ok())
            && claim(folder)
    })
    .or_else(temporary)
    .with_context(|| {
        Problem::new("no folder can hold the cache")
            .hint(format!("set `{VARIABLE}` to a writable folder"))
    })
}

/// A folder for what the cache turns out to have no room for. It may not exist yet.
pub fn overflow() -> Option<PathBuf> {
    Some(temporary()?.join(overflow_name()))
}

/// Everywhere that an earlier step may have left something: the cache, and its overflow if it has one.
pub fn folders() -> Vec<PathBuf> {
    let overflows = temporary_names().filter(|folder| os::is_private_folder(folder));
    root()
        .into_iter()
        .chain(overflows.map(|folder| folder.join(overflow_name())))
        .collect()
}

/// Separate caches stay separate when they overflow.
fn overflow_name() -> String {
    let digest = Sha256::digest(root().unwrap_or_default().as_os_str().as_encoded_bytes());
    format!("overflow-{}", hex::encode(&digest[..8]))
}

fn temporary() -> Option<PathBuf> {
    temporary_names().find(|folder| claim(folder))
}

fn temporary_names() -> impl Iterator<Item = PathBuf> {
    [env::temp_dir(), "/tmp".into(), "/cnab".into()]
        .into_iter()
        .filter(|parent| parent.is_absolute())
        .flat_map(names_in)
}

/// Anyone can take a name in a shared folder first, so there are several to try, always in the same order.
fn names_in(parent: PathBuf) -> impl Iterator<Item = PathBuf> {
    (0..8).map(move |attempt| parent.join(format!("{NAME}-{}-{attempt}", os::user_id())))
}

/// Whether `folder` now exists, can be written, and is this user's alone: what it holds gets run.
fn claim(folder: &Path) -> bool {
    let exists = os::create_private_folder(folder)
        .err()
        .is_none_or(|error| error.kind() == io::ErrorKind::AlreadyExists);
    exists && os::is_private_folder(folder) && tempfile::tempfile_in(folder).is_ok()
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    fn temporary_in(parent: &Path) -> Option<PathBuf> {
        names_in(parent.to_owned()).find(|folder| claim(folder))
    }

    #[test]
    fn the_temporary_cache_is_found_again() {
        let parent = tempfile::tempdir().unwrap();
        let first = temporary_in(parent.path()).unwrap();
        assert!(os::is_private_folder(&first));
        assert_eq!(temporary_in(parent.path()), Some(first));
    }

    #[test]
    fn a_folder_that_others_can_write_to_is_passed_over() {
        let parent = tempfile::tempdir().unwrap();
        let open = temporary_in(parent.path()).unwrap();
        os::set_mode(&fs::File::open(&open).unwrap(), 0o777).unwrap();
        let next = temporary_in(parent.path()).unwrap();
        assert_ne!(next, open);
        assert_eq!(temporary_in(parent.path()), Some(next));
    }
}

//! The folder for this process's sockets and secrets.

use std::fs::{self, DirBuilder};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use crate::error::Problem;

const PREFIX: &str = "kubernetes-mixin-";
/// A socket's path must fit in about 100 bytes.
const LONGEST_PARENT: usize = 55;

/// Where the folder may be. Fixed up front, so that the janitor knows them all.
pub(super) static CANDIDATES: LazyLock<Vec<PathBuf>> = LazyLock::new(|| {
    let name = format!("{PREFIX}{:016x}", fastrand::u64(..));
    [
        std::env::temp_dir(),
        "/tmp".into(),
        "/dev/shm".into(),
        "/cnab".into(),
    ]
    .into_iter()
    .filter(|parent| parent.is_absolute() && parent.as_os_str().len() <= LONGEST_PARENT)
    .map(|parent| parent.join(&name))
    .collect()
});

/// A folder that only this user can enter, removed when the process ends in any way.
pub fn private_folder() -> Result<PathBuf, Problem> {
    static CREATED: LazyLock<Option<&PathBuf>> = LazyLock::new(|| {
        CANDIDATES
            .iter()
            .find(|folder| create_private_folder(folder).is_ok())
    });
    CREATED.cloned().ok_or_else(|| {
        Problem::new("no temporary folder is writable").hint("set TMPDIR to a short, writable path")
    })
}

pub fn create_private_folder(path: &Path) -> io::Result<()> {
    let builder = &mut DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(builder, 0o700);
    builder.create(path)
}

/// Removes those of `folders` that are named as a candidate is. The janitor gets them from its command line.
pub(super) fn remove(folders: &[PathBuf]) {
    for folder in folders {
        let name = folder.file_name().unwrap_or_default().to_string_lossy();
        if name.starts_with(PREFIX) {
            let _ = fs::remove_dir_all(folder);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_private_folder_is_removed() {
        let parent = tempfile::tempdir().unwrap();
        let private = parent.path().join(CANDIDATES[0].file_name().unwrap());
        let other = parent.path().join("work");
        create_private_folder(&private).unwrap();
        create_private_folder(&other).unwrap();
        remove(&[private.clone(), other.clone()]);
        assert!(!private.exists());
        assert!(other.exists());
    }
}

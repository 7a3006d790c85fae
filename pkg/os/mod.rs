//! The one seam for code that differs between operating systems.

#[cfg(not(unix))]
mod other;
#[cfg(unix)]
mod unix;

use std::ffi::OsStr;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

#[cfg(not(unix))]
pub use other::*;
#[cfg(unix)]
pub use unix::*;

/// A socket's path must fit in about 100 bytes.
const LONGEST_PARENT: usize = 55;

/// Where this process's private folder may be. Fixed up front, so that the janitor knows them all.
static PRIVATE_FOLDERS: LazyLock<Vec<PathBuf>> = LazyLock::new(|| {
    let name = format!("kubernetes-mixin-{:016x}", fastrand::u64(..));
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
pub fn private_folder() -> io::Result<PathBuf> {
    static CREATED: LazyLock<Option<&PathBuf>> = LazyLock::new(|| {
        PRIVATE_FOLDERS
            .iter()
            .find(|folder| create_private_folder(folder).is_ok())
    });
    CREATED.cloned().ok_or_else(|| {
        io::Error::other(
            "no temporary folder is writable\nhint: set TMPDIR to a short, writable path",
        )
    })
}

/// Sets a variable for this process and its children. Must be called before any thread starts.
pub fn set_variable(name: &str, value: &OsStr) {
    if !name.is_empty() && !name.contains(['=', '\0']) && !value.as_encoded_bytes().contains(&0) {
        // SAFETY: there is no other thread to read the environment.
        unsafe { std::env::set_var(name, value) };
    }
}

/// Writes a file whole or not at all. Its folder is made if need be.
pub fn write_file(path: &Path, content: &[u8], mode: u32) -> io::Result<()> {
    let folder = path
        .parent()
        .filter(|folder| !folder.as_os_str().is_empty())
        .unwrap_or(Path::new("."));
    std::fs::create_dir_all(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(content)?;
    set_mode(file.as_file(), mode)?;
    file.persist(path).map(drop).map_err(|error| error.error)
}

fn remove_private_folder() {
    for folder in PRIVATE_FOLDERS.iter() {
        let _ = std::fs::remove_dir_all(folder);
    }
}

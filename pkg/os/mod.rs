//! The one seam for code that differs between operating systems.

#[cfg(unix)]
mod janitor;
#[cfg(not(unix))]
mod other;
#[cfg(target_os = "linux")]
mod parent_death;
mod private_folder;
#[cfg(unix)]
mod unix;

use std::io::{self, Write};
use std::path::Path;

#[cfg(unix)]
pub use janitor::*;
#[cfg(not(unix))]
pub use other::*;
pub use private_folder::{create_private_folder, private_folder};
#[cfg(unix)]
pub use unix::*;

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

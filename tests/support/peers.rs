//! Programs and data from other projects, which a bare clone lacks.

use super::project_path;
use std::path::PathBuf;

pub use harness::skipped;

/// The program `name` in the folder `TEST_PEERS`. Without it, says that the test is skipped.
pub fn peer(name: &str) -> Option<PathBuf> {
    let found = std::env::var_os("TEST_PEERS")
        .and_then(|folder| PathBuf::from(folder).join(name).canonicalize().ok());
    if found.is_none() {
        skipped(&format!("TEST_PEERS names no folder with `{name}`"));
    }
    found
}

/// The folder of real provider releases. Without it, says that the test is skipped.
pub fn shared_data() -> Option<PathBuf> {
    let found = project_path("../shared/data").canonicalize().ok();
    if found.is_none() {
        skipped("there is no `../shared/data`");
    }
    found
}

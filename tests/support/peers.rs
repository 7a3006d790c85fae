//! Programs and data from other projects, which a bare clone lacks.

use super::project_path;
use std::io::Write;
use std::path::PathBuf;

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

/// Says that the running test proves nothing here, and why.
pub fn skipped(reason: &str) {
    let line = format!(
        "skipped {}: {reason}\n",
        std::thread::current().name().unwrap_or("a test")
    );
    // The test runner hides what `eprintln!` prints in a test that passes.
    std::io::stderr().write_all(line.as_bytes()).unwrap();
}

//! The real programs that `build/tools` gets.

use super::Running;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Mutex, PoisonError};

/// The version of the API server, and of the kubectl that tests get unless they choose.
pub const SERVER_VERSION: &str = "1.34.3";

/// That of the API server and of the mixin's kubectl: `TEST_SERVER_VERSION`, or else the usual one.
pub(super) fn server_version() -> String {
    std::env::var("TEST_SERVER_VERSION").unwrap_or_else(|_| SERVER_VERSION.into())
}

/// The versions that `build/tools` gets ahead of the tests.
pub const KUBECTL_VERSIONS: [&str; 5] = ["1.20.3", "1.25.3", "1.31.4", "1.33.4", SERVER_VERSION];

/// A path in this repository.
pub fn project_path(relative: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(relative)
}

/// The real kubectl of a version such as `1.31.4`.
pub fn kubectl_path(version: &str) -> PathBuf {
    static KNOWN: Mutex<BTreeMap<String, PathBuf>> = Mutex::new(BTreeMap::new());
    let get = || {
        let tools = Running::start(
            Command::new(project_path("build/tools")).args(["kubectl", version]),
            "",
        );
        PathBuf::from(tools.wait().success().stdout.trim_end())
    };
    KNOWN
        .lock()
        .unwrap_or_else(PoisonError::into_inner)
        .entry(version.to_owned())
        .or_insert_with(get)
        .clone()
}

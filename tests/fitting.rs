//! Choosing and downloading kubectl.

mod caching;
mod choosing;
mod downloading;
mod network;
pub mod releases;

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use crate::support::{Cluster, Mixin, Outcome, Running, Server, unique};

/// The version of the shared cluster.
const SERVER: &str = "v1.34.3";
const OLD: &str = "1.31.4";
const EXACT: &str = r#"{"dynamicDownload": {"versionMatch": "exact"}}"#;
const DISABLED: &str = r#"{"dynamicDownload": {"disabled": true}}"#;
const DOWNLOADED: &str = "Using kubectl v1.34.3 for server v1.34.3: downloaded from";
const CACHED: &str = "Using kubectl v1.34.3 for server v1.34.3: the cached one matches";
const FELL_BACK: &str =
    "Using kubectl v1.31.4 for server v1.34.3: the one on PATH is the nearest at hand";

/// A bundle whose built-in kubectl is too old for the cluster.
fn outdated(mirror: &Server) -> Mixin {
    Mixin::on(Cluster::shared()).kubectl(OLD).mirror(mirror)
}

/// A step that creates a ConfigMap, and has the fitted kubectl read it back.
fn step(mixin: &Mixin) -> String {
    let name = unique("fitted");
    mixin.write(
        &name,
        format!("apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: {name}}}\ndata: {{a: read}}"),
    );
    format!(
        "manifests: [{name}]\noutputs: [{{name: a, resourceType: cm, resourceName: {name}, jsonPath: '{{.data.a}}'}}]"
    )
}

fn start(mixin: &Mixin) -> Running {
    mixin.spawn_step("install", step(mixin))
}

/// Runs a step, which must have done its work if it succeeds.
#[track_caller]
fn install(mixin: &Mixin) -> Outcome {
    let _ = fs::remove_file(mixin.folder("outputs").join("a"));
    let outcome = start(mixin).wait();
    assert_eq!(
        mixin.try_output("a").as_deref(),
        (outcome.code == Some(0)).then_some(&b"read"[..]),
        "{outcome}"
    );
    outcome
}

fn files(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder)
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path());
    paths
        .flat_map(|path| {
            if path.is_dir() {
                files(&path)
            } else {
                vec![path]
            }
        })
        .collect()
}

fn executables(folder: &Path) -> Vec<PathBuf> {
    files(folder)
        .into_iter()
        .filter(|path| path.metadata().unwrap().permissions().mode() & 0o111 != 0)
        .collect()
}

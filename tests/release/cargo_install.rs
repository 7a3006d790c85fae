//! `cargo install`. Each test builds the mixin again, so they run only with `--ignored`.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use tempfile::TempDir;

use super::run_demo;
use crate::support::{Running, project_path};

/// Shared by both tests, and by their next run.
fn target_folder() -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join("cargo-install")
}

fn cargo(arguments: &[&str], folder: &Path) {
    let mut command = Command::new(env!("CARGO"));
    command
        .args(arguments)
        .arg("--locked")
        .env("CARGO_TARGET_DIR", target_folder())
        .current_dir(folder);
    Running::start(&mut command, "")
        .wait_at_most(Duration::from_secs(3600))
        .success();
}

/// The sources are gone by the time that the result runs.
fn install_and_run(sources: TempDir, origin: &[&str]) {
    let root = TempDir::new().unwrap();
    cargo(
        &[
            &[
                "install",
                "--debug",
                "--root",
                root.path().to_str().unwrap(),
            ],
            origin,
        ]
        .concat(),
        sources.path(),
    );
    sources.close().unwrap();
    run_demo(&root.path().join("bin/kubernetes"));
}

#[test]
#[ignore = "builds the mixin again"]
fn what_cargo_installs_from_a_git_url_runs_the_demo() {
    let clone = TempDir::new().unwrap();
    let mut git = Command::new("git");
    Running::start(
        git.args(["clone", "--bare"])
            .arg(project_path(""))
            .arg(clone.path()),
        "",
    )
    .wait()
    .success();
    let url = format!("file://{}", clone.path().display());
    install_and_run(clone, &["--git", &url]);
}

#[test]
#[ignore = "builds the mixin again"]
fn what_cargo_installs_from_the_package_runs_the_demo() {
    cargo(
        &["package", "--no-verify", "--allow-dirty"],
        &project_path(""),
    );
    let name = concat!(env!("CARGO_PKG_NAME"), "-", env!("CARGO_PKG_VERSION"));
    let archive =
        std::fs::File::open(target_folder().join(format!("package/{name}.crate"))).unwrap();
    let unpacked = TempDir::new().unwrap();
    tar::Archive::new(flate2::read::GzDecoder::new(archive))
        .unpack(unpacked.path())
        .unwrap();
    install_and_run(unpacked, &["--path", name]);
}

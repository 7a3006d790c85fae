//! `self-install`.
#![cfg(all(target_os = "linux", target_arch = "x86_64"))]

use std::fs;
use std::path::Path;

use super::{MIXIN, VERSION};
use crate::support::Mixin;

const CLIENT: &str = "porter home/mixins/kubernetes/kubernetes";
const RUNTIME: &str = "porter home/mixins/kubernetes/runtimes/kubernetes-runtime";

fn sandbox() -> Mixin {
    Mixin::offline().env("PORTER_HOME", "porter home")
}

fn is_this_mixin(path: &Path) -> bool {
    fs::read(path).unwrap() == fs::read(MIXIN).unwrap()
}

#[test]
fn both_executables_go_into_the_default_home_and_run() {
    for mixin in [Mixin::offline(), Mixin::offline().env("PORTER_HOME", "")] {
        mixin
            .run(&["self-install"], "")
            .success()
            .logs("Installed")
            .never_says("Kept");
        let folder = mixin.folder("home").join(".porter/mixins/kubernetes");
        assert!(is_this_mixin(&folder.join("kubernetes")));
        mixin
            .program(folder.join("runtimes/kubernetes-runtime"))
            .run(&["version"], "")
            .success()
            .prints(VERSION);
    }
}

#[test]
fn each_mixin_that_is_replaced_is_kept_outside_the_mixins_folder() {
    let mixin = sandbox();
    for old in ["first", "second"] {
        mixin.write(CLIENT, format!("{old} client"));
        mixin.write(RUNTIME, format!("{old} runtime"));
        mixin
            .run(&["self-install"], "")
            .success()
            .logs("Kept the mixin that was there in `porter home/backups/");
    }
    assert!(is_this_mixin(&mixin.path(CLIENT)) && is_this_mixin(&mixin.path(RUNTIME)));
    let kept = |file: &str| {
        fs::read_to_string(mixin.path(&format!("porter home/backups/{file}"))).unwrap()
    };
    assert_eq!(kept("kubernetes-1/kubernetes"), "first client");
    assert_eq!(
        kept("kubernetes-1/runtimes/kubernetes-runtime"),
        "first runtime"
    );
    assert_eq!(kept("kubernetes-2/kubernetes"), "second client");
}

#[test]
fn the_installed_copy_can_install_itself_again_and_keeps_no_copy() {
    let mixin = sandbox();
    mixin.run(&["self-install"], "").success();
    let installed = mixin.path(CLIENT);
    let mixin = mixin.program(installed);
    mixin.run(&["self-install"], "").success();
    assert!(is_this_mixin(&mixin.path(CLIENT)) && !mixin.path("porter home/backups").exists());
}

#[test]
fn a_dynamically_linked_runtime_is_pointed_out_unless_another_is_given() {
    let mixin = sandbox();
    if !cfg!(target_feature = "crt-static") {
        mixin
            .run(&["self-install"], "")
            .success()
            .logs("dynamically linked")
            .logs("--runtime FILE");
    }
    let header = &fs::read(MIXIN).unwrap()[..64];
    mixin.write_bytes("other", header);
    mixin
        .run(&["self-install", "--runtime", "other"], "")
        .success()
        .never_says("warning");
    assert_eq!(fs::read(mixin.path(RUNTIME)).unwrap(), header);
    assert!(is_this_mixin(&mixin.path(CLIENT)));
}

#[test]
fn a_runtime_that_bundles_cannot_run_is_refused_before_anything_is_written() {
    let mixin = sandbox();
    let mut arm64 = fs::read(MIXIN).unwrap()[..64].to_vec();
    arm64[18] = 0xb7;
    mixin.write_bytes("arm64", arm64);
    mixin.write("page", "<html>Not Found</html>");
    mixin.write("empty", "");
    for (file, cause) in [
        ("arm64", "`arm64` is not a linux/amd64 executable"),
        ("page", "`page` is not a linux/amd64 executable"),
        ("empty", "`empty` is not a linux/amd64 executable"),
        ("absent", "there is no file `absent`"),
        (".", "`.` is not a file"),
    ] {
        mixin
            .run(&["self-install", "--runtime", file], "")
            .failure()
            .logs(cause);
    }
    assert!(!mixin.path("porter home").exists());
}

#[test]
fn a_mixin_that_cannot_be_kept_is_not_replaced() {
    let mixin = sandbox();
    mixin.write(CLIENT, "old");
    mixin.write("porter home/backups", "a file in the way");
    mixin
        .run(&["self-install"], "")
        .failure()
        .logs("cannot create `porter home/backups");
    assert_eq!(fs::read_to_string(mixin.path(CLIENT)).unwrap(), "old");
}

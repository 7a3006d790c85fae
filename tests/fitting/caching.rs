//! Where downloads are kept, and what happens when that goes wrong.

use std::process::Command;
use std::sync::{Arc, Barrier};

use super::network::flaky;
use super::releases::{Releases, binary_path, downloads, kubectl_claiming};
use super::*;
use crate::support::{Signal, eventually, payload, skipped};

#[test]
fn two_runs_at_once_download_once() {
    let gate = Arc::new(Barrier::new(2));
    let held = gate.clone();
    let mirror = flaky(move |attempt, whole| {
        if attempt == 0 {
            held.wait();
        }
        whole
    });
    let mixin = outdated(&mirror).config(EXACT);
    let runs = [start(&mixin), start(&mixin)];
    eventually("one run waits for the other", || {
        runs.iter()
            .any(|run| run.printed().contains("Waiting for another"))
    });
    gate.wait();
    let outcomes = runs.map(|run| run.wait().success().stderr).concat();
    assert!(
        outcomes.contains(DOWNLOADED) && outcomes.contains(CACHED),
        "{outcomes}"
    );
    assert_eq!(downloads(&mirror), 1);
}

#[test]
fn a_killed_download_leaves_nothing_that_runs_and_the_next_run_clears_it_away() {
    for signal in [Signal::KILL, Signal::TERM] {
        let mirror = flaky(|attempt, whole| {
            if attempt == 0 {
                whole.stall_after(40)
            } else {
                whole
            }
        });
        let mixin = outdated(&mirror).config(EXACT);
        let cache = mixin.folder("cache");
        let is_partial = |file: &PathBuf| file.metadata().is_ok_and(|found| found.len() == 40);
        let mut run = start(&mixin);
        eventually("a part is on disk", || files(&cache).iter().any(is_partial));
        run.signal(signal);
        run.wait();
        assert!(executables(&cache).is_empty());
        install(&mixin).success().logs(DOWNLOADED);
        assert!(!files(&cache).iter().any(is_partial));
    }
}

#[test]
fn a_damaged_kubectl_in_the_cache_is_replaced() {
    let mirror = Releases::of(&[SERVER]).serve();
    let mixin = outdated(&mirror);
    install(&mixin).success();
    let cached = executables(&mixin.folder("cache")).remove(0);
    let damages: [fn(&Path) -> std::io::Result<()>; 4] = [
        |path| fs::write(path, ""),
        |path| fs::write(path, [fs::read(path)?, b"\n".into()].concat()),
        |path| fs::set_permissions(path, fs::Permissions::from_mode(0o644)),
        |path| fs::remove_file(path),
    ];
    for damage in damages {
        damage(&cached).unwrap();
        install(&mixin)
            .success()
            .logs("is damaged")
            .logs(DOWNLOADED);
    }
    fs::write(&cached, "").unwrap();
    install(&mixin.config(DISABLED))
        .success()
        .logs("is damaged")
        .logs(FELL_BACK);
}

#[test]
fn the_cache_is_the_users_own_or_else_a_private_temporary_one() {
    let mirror = Releases::of(&[SERVER]).serve();
    let mixin = outdated(&mirror).without_env("KUBERNETES_MIXIN_CACHE");
    install(&mixin).success().logs(DOWNLOADED);
    assert_eq!(executables(&mixin.folder("home")).len(), 1);

    mixin.write("unusable/.cache", "not a folder");
    mixin.write("unusable/Library", "not a folder");
    let home = mixin.path("unusable");
    let mixin = mixin.env("HOME", home);
    install(&mixin)
        .success()
        .logs(DOWNLOADED)
        .never_says("warning");
    install(&mixin).success().logs(CACHED);
    assert_eq!(executables(&mixin.folder("tmp")).len(), 1);
}

#[test]
fn a_cache_that_cannot_be_created_gives_way_to_a_temporary_one() {
    let mirror = Releases::of(&[SERVER]).serve();
    let mixin = outdated(&mirror).config(EXACT);
    let not_a_folder = mixin.write("cache", "");
    let mixin = mixin.env("KUBERNETES_MIXIN_CACHE", not_a_folder);
    install(&mixin)
        .success()
        .logs("KUBERNETES_MIXIN_CACHE")
        .logs(DOWNLOADED);
    install(&mixin).success().logs(CACHED);
}

#[test]
fn a_full_read_only_or_noexec_cache_gives_way_to_a_temporary_one() {
    const UNSHARE: &str = "/usr/bin/unshare";
    if !Command::new(UNSHARE)
        .args(["-rm", "true"])
        .output()
        .is_ok_and(|output| output.status.success())
    {
        return skipped("`unshare -rm` cannot make a mount namespace here");
    }
    let padded = [kubectl_claiming(SERVER), vec![b'\n'; 200_000]].concat();
    for (options, cause) in [
        ("size=64k", "No space left"),
        ("ro", "Read-only"),
        ("noexec", "Permission denied"),
    ] {
        let mirror = Releases::default()
            .with_sha256(&binary_path(SERVER), padded.clone())
            .serve();
        let mixin = outdated(&mirror).config(EXACT);
        let script = format!(
            r#"/bin/mount -t tmpfs -o {options} tmpfs "$KUBERNETES_MIXIN_CACHE" && exec "$0" install"#
        );
        let run = || {
            let mut command = mixin.command(UNSHARE);
            command.args([
                "-rm",
                "/bin/sh",
                "-c",
                &script,
                env!("CARGO_BIN_EXE_kubernetes"),
            ]);
            Running::start(&mut command, payload("install", &[&step(&mixin)])).wait()
        };
        run().success().logs(cause).logs(DOWNLOADED);
        let asked = downloads(&mirror);
        run().success().logs(CACHED);
        assert_eq!(downloads(&mirror), asked);
    }
}

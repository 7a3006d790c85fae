//! What users install: the release files, `self-install`, completions and help.

mod bare_root;
mod cargo_install;
mod self_install;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use sha2::{Digest, Sha256};
use tempfile::TempDir;

use crate::support::{ClosedPort, Mixin, Outcome, Running, Signal, project_path};

pub const VERSION: &str = concat!("v", env!("CARGO_PKG_VERSION"));
const MIXIN: &str = env!("CARGO_BIN_EXE_kubernetes");

/// Has `build/release` write the checksums and the feed for `folder`.
pub fn index(folder: &Path, url: &str) -> Outcome {
    let mut command = Command::new(project_path("build/release"));
    Running::start(
        command
            .args(["--no-build", "--url", url, "--to"])
            .arg(folder),
        "",
    )
    .wait()
}

fn folder_with(executables: &[&str]) -> TempDir {
    let folder = TempDir::with_prefix("a release").unwrap();
    fs::create_dir(folder.path().join(VERSION)).unwrap();
    executables
        .iter()
        .for_each(|name| fs::write(folder.path().join(VERSION).join(name), name).unwrap());
    folder
}

#[test]
fn each_executable_gets_a_checksum_and_a_link_in_the_feed() {
    let names = [
        "kubernetes-darwin-arm64",
        "kubernetes-linux-amd64",
        "kubernetes-windows-amd64.exe",
    ];
    let folder = folder_with(&names);
    index(folder.path(), "http://127.0.0.1:1/old").success();
    index(folder.path(), "http://127.0.0.1:1/mixins/")
        .success()
        .never_says("warning");

    let sums = names.map(|name| format!("{}  {name}\n", hex::encode(Sha256::digest(name))));
    assert_eq!(
        fs::read_to_string(folder.path().join("latest/SHA256SUMS")).unwrap(),
        sums.concat()
    );
    let feed = fs::read_to_string(folder.path().join("atom.xml")).unwrap();
    let links: Vec<_> = feed
        .lines()
        .filter_map(|line| line.split("href=\"").nth(1)?.split('"').next())
        .collect();
    assert_eq!(
        links,
        names.map(|name| format!("http://127.0.0.1:1/mixins/{VERSION}/{name}"))
    );
    assert!(!feed.contains('{'), "{feed}");
}

#[test]
fn a_release_that_porter_could_not_install_is_pointed_out() {
    let url = "http://127.0.0.1:1";
    index(folder_with(&[]).path(), url)
        .failure()
        .logs("has no executable");
    index(folder_with(&["kubernetes-darwin-arm64"]).path(), url)
        .success()
        .logs("also needs kubernetes-linux-amd64");
    let complete = folder_with(&["kubernetes-linux-amd64"]);
    index(complete.path(), "http://me:hunter2@127.0.0.1:1/?a&b")
        .failure()
        .logs("--url")
        .never_says("hunter2");
}

#[test]
fn the_demo_runs_and_leaves_nothing_behind() {
    run_demo(Path::new(MIXIN));
}

fn run_demo(mixin: &Path) {
    let scratch = TempDir::new().unwrap();
    let mut demo = Command::new(project_path("build/demo"));
    Running::start(demo.arg(mixin).env("TMPDIR", scratch.path()), "")
        .wait()
        .success()
        .prints("== Done");
    assert_nothing_is_left_in(scratch.path());
}

#[test]
fn an_interrupted_demo_leaves_nothing_behind() {
    let scratch = TempDir::new().unwrap();
    let mut demo = Running::start(
        Command::new(project_path("build/demo"))
            .arg(MIXIN)
            .env("TMPDIR", scratch.path()),
        "",
    );
    demo.wait_until_it_says("== Install");
    demo.signal(Signal::TERM);
    demo.wait().never_says("== Done");
    assert_nothing_is_left_in(scratch.path());
}

/// No file, and no process that was given this temporary folder.
fn assert_nothing_is_left_in(scratch: &Path) {
    let variable = format!("TMPDIR={}\0", scratch.display());
    let has_it = |process: fs::DirEntry| {
        fs::read(process.path().join("environ"))
            .is_ok_and(|all| String::from_utf8_lossy(&all).contains(&variable))
    };
    crate::support::eventually("the demo's processes have ended", || {
        !fs::read_dir("/proc").unwrap().flatten().any(has_it)
    });
    let left: Vec<PathBuf> = fs::read_dir(scratch)
        .unwrap()
        .flatten()
        .map(|entry| entry.path())
        .collect();
    assert_eq!(left, [] as [PathBuf; 0]);
}

fn commands(mixin: &Mixin) -> Vec<String> {
    let help = mixin.run(&["--help"], "").success().stdout;
    let listed = help
        .lines()
        .skip_while(|line| *line != "Commands:")
        .skip(1)
        .take_while(|line| !line.is_empty());
    listed
        .filter_map(|line| line.split_whitespace().next())
        .filter(|name| *name != "help")
        .map(Into::into)
        .collect()
}

#[test]
fn every_example_in_the_help_is_a_valid_command_line() {
    let dead_end = ClosedPort::reserve();
    let proxy = format!("http://{}", dead_end.address());
    let mixin = Mixin::offline().without_kubectl().env("HTTPS_PROXY", proxy);
    let mut pages = vec![mixin.run(&["--help"], "").stdout];
    pages.extend(
        commands(&mixin)
            .iter()
            .map(|command| mixin.run(&["help", command], "").success().stdout),
    );
    let examples = pages.iter().flat_map(|page| {
        page.lines()
            .skip_while(|line| !line.starts_with("Example"))
            .skip(1)
    });
    let examples: Vec<&str> = examples
        .filter_map(|line| line.split_once("kubernetes "))
        .map(|(_, rest)| rest)
        .collect();
    assert!(examples.len() > 15, "{examples:?}");
    for example in examples {
        let words = shlex::split(example.trim_end_matches([')', '&'])).unwrap();
        let arguments: Vec<&str> = words.iter().map(String::as_str).collect();
        // The files that they name are not here, so most fail, but only once their arguments have been understood.
        mixin
            .run(&arguments, "")
            .never_says("For more information")
            .never_says("panicked");
    }
}

#[test]
fn each_shells_completions_know_every_command() {
    let mixin = Mixin::offline();
    let commands = commands(&mixin);
    assert!(commands.len() > 10, "{commands:?}");
    for shell in ["bash", "zsh", "fish", "powershell", "elvish"] {
        let script = mixin.run(&["completions", shell], "").success().stdout;
        commands
            .iter()
            .for_each(|command| assert!(script.contains(command), "{shell} lacks `{command}`"));
    }
}

#[test]
fn bash_completes_commands_and_their_flags() {
    let mixin = Mixin::offline();
    mixin.write_bytes(
        "completions",
        mixin.run(&["completions", "bash"], "").success().stdout,
    );
    let complete = |words: &str| {
        let script = format!(
            r#". ./completions; COMP_WORDS=(kubernetes {words}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
            _kubernetes kubernetes "${{COMP_WORDS[-1]}}" "${{COMP_WORDS[-2]}}"; echo "${{COMPREPLY[@]}}""#
        );
        Running::start(
            mixin
                .command(which::which("bash").unwrap())
                .args(["-c", &script]),
            "",
        )
        .wait()
        .success()
        .stdout
    };
    assert_eq!(complete("self"), "self-install\n");
    assert_eq!(complete("plan --ex"), "--exit-code\n");
    assert_eq!(complete("self-install --run"), "--runtime\n");
}

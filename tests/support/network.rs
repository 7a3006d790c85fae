//! A network with nothing but loopback, for programs that listen on every interface.

use super::{Running, project_path, skipped};
use std::process::Command;
use std::time::Duration;
use tempfile::TempDir;

const INSIDE: &str = "TEST_IN_PRIVATE_NETWORK";

/// Runs the calling test again, alone, in new network and process namespaces, and calls `body` only there.
/// Whatever `body` starts ends with it, and `Cluster::shared()` is its own. The test must do nothing else.
pub fn in_private_network(body: impl FnOnce()) {
    if is_private() {
        return body();
    }
    let probe = Running::start(unshare().arg("true"), "").wait();
    if probe.code != Some(0) {
        return skipped(&format!(
            "this machine gives no private network: {}",
            probe.stderr.trim()
        ));
    }
    // Nothing can be downloaded in there.
    Running::start(&mut Command::new(project_path("build/tools")), "")
        .wait()
        .success();

    let (test, scratch) = (std::thread::current(), TempDir::new().unwrap());
    let mut command = unshare();
    command
        .arg(std::env::current_exe().unwrap())
        .args(["--exact", "--include-ignored"]);
    command
        .arg(test.name().unwrap())
        .env(INSIDE, "1")
        .env("TMPDIR", scratch.path());
    let outcome = Running::start(&mut command, "").wait_at_most(Duration::from_secs(4 * 3600));
    let prefix = format!("skipped {}: ", test.name().unwrap());
    let mut total = "1 passed";
    for line in outcome.success().stderr.lines() {
        if let Some(reason) = line.strip_prefix(&prefix) {
            skipped(reason);
            total = "1 ignored";
        } else if line.starts_with("seed ") {
            eprintln!("{line}");
        }
    }
    outcome.prints(total);
}

pub(super) fn is_private() -> bool {
    std::env::var_os(INSIDE).is_some()
}

fn unshare() -> Command {
    let mut command = Command::new("unshare");
    command.args([
        "--map-root-user",
        "--net",
        "--pid",
        "--mount-proc",
        "--kill-child",
    ]);
    // The shell stays as process 1, to reap orphans.
    command.args([
        "sh",
        "-c",
        r#"PATH=$PATH:/usr/sbin:/sbin ip link set lo up && "$@"; exit $?"#,
        "sh",
    ]);
    command
}

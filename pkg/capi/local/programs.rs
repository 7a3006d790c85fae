//! Running `docker` and `kind`.

use std::process::Stdio;

use anyhow::{Context, Result, ensure};
use regex::regex;
use tokio::process::Command;

use crate::error::Problem;
use crate::{event, os};

pub const DOCKER_ACCESS: &str = "Docker must be running; under Porter, the bundle needs \
    `required: [docker]`, and the command line `--allow-docker-host-access`";
const BUILD_IN: &str = "install it; under Porter, `localCluster: true` beneath `kubernetes` in \
    `mixins` builds kind and Docker's client into the bundle";
const MOST_LINES: usize = 30;

pub async fn docker(arguments: &[&str]) -> Result<String> {
    run("docker", arguments).await
}

pub async fn kind(arguments: &[&str]) -> Result<String> {
    run("kind", arguments).await
}

pub fn check_installed() -> Result<()> {
    for program in ["docker", "kind"] {
        ensure!(
            which::which(program).is_ok(),
            Problem::new(format!("a local cluster needs `{program}` on PATH"))
                .hint(BUILD_IN)
                .hint(DOCKER_ACCESS)
        );
    }
    Ok(())
}

/// Gives its standard output.
async fn run(program: &str, arguments: &[&str]) -> Result<String> {
    let words = arguments.iter().take_while(|word| !word.starts_with('-'));
    let name = words.fold(program.to_owned(), |name, word| format!("{name} {word}"));
    event::debug(format_args!("running {name}"));
    let mut command = Command::new(program);
    os::tie_to_this_process(command.as_std_mut());
    command
        .args(arguments)
        // Otherwise kind may make its node where `docker` does not look for it.
        .env("KIND_EXPERIMENTAL_PROVIDER", "docker")
        .env_remove("KIND_EXPERIMENTAL_DOCKER_NETWORK")
        .stdin(Stdio::null())
        .kill_on_drop(true);
    let output = command.output().await;
    let output = output.with_context(|| format!("cannot run `{program}`"))?;
    ensure!(
        output.status.success(),
        "`{name}` failed: {}",
        reason_in(&String::from_utf8_lossy(&output.stderr))
    );
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

/// kind prints its progress, then its error, then all that kubeadm has printed, with a debug log and a stack trace.
fn reason_in(complaint: &str) -> String {
    let noise = regex!(r"(?m)^(I\d{4} [\d:.]+ .*|.*\n\t.*\.(go|s):\d+)$");
    let error = complaint.find("\nERROR: ").unwrap_or(0);
    let told = noise.replace_all(&complaint[error..], "");
    let mut lines = Vec::from_iter(told.lines().filter(|line| !line.trim().is_empty()));
    if lines.len() > MOST_LINES {
        lines.splice(1..=lines.len() - MOST_LINES + 1, ["..."]);
    }
    lines.join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failure_of_kubeadm_keeps_both_errors_and_no_stack_trace() {
        let phases = "[certs] Generating a key\nI1231 04:30:47.526880     148 certs.go:90] done\n";
        let frame = "main.main\n\tk8s.io/kubernetes/cmd/kubeadm/kubeadm.go:25\n";
        let complaint = format!(
            "Creating cluster \"a\" ...\nERROR: failed to init node\n\n{}error: no DNS\n{}",
            phases.repeat(100),
            frame.repeat(20)
        );
        let expected = format!(
            "ERROR: failed to init node\n...\n{}error: no DNS",
            "[certs] Generating a key\n".repeat(MOST_LINES - 3)
        );
        assert_eq!(reason_in(&complaint), expected);
        assert_eq!(reason_in("No such container: a\n"), "No such container: a");
    }
}

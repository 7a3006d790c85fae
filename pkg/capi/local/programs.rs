//! Running `docker` and `kind`.

use std::process::Stdio;

use anyhow::{Context, Result, ensure};
use tokio::process::Command;

use crate::error::Problem;
use crate::{event, os};

pub const DOCKER_ACCESS: &str = "Docker must be running; under Porter, the bundle needs \
    `required: [docker]`, and the command line `--allow-docker-host-access`";
const BUILD_IN: &str = "install it; under Porter, `localCluster: true` beneath `kubernetes` in \
    `mixins` builds kind and Docker's client into the bundle";
/// kind ends a failure with all that kubeadm has printed.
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
    let complaint = String::from_utf8_lossy(&output.stderr);
    let lines: Vec<&str> = complaint.trim().lines().collect();
    ensure!(
        output.status.success(),
        "`{name}` failed: {}",
        lines[lines.len().saturating_sub(MOST_LINES)..].join("\n")
    );
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

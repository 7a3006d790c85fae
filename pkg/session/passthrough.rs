//! `kubectl -- ARGS`: the fitted kubectl, for a bundle's own scripts.

use std::ffi::OsString;
use std::process::Command;

use anyhow::{Context, Result};

use crate::client::{self, ConnectError};
use crate::kubectl::{Config, Kubectl, Target};
use crate::os;

/// These need no server.
const LOCAL_VERBS: [&str; 6] = [
    "completion",
    "config",
    "help",
    "kustomize",
    "options",
    "plugin",
];
/// With these the probe would ask another server, or ask as another user.
const OVERRIDES: [&str; 6] = [
    "-s",
    "--server",
    "--cluster",
    "--user",
    "--token",
    "--client",
];

/// Becomes kubectl. Returns only when that cannot be done.
pub async fn kubectl(arguments: &[OsString]) -> Result<()> {
    // What follows a second `--` belongs to the command that `kubectl exec` runs.
    let own: Vec<&str> = arguments
        .iter()
        .filter_map(|argument| argument.to_str())
        .take_while(|argument| *argument != "--")
        .collect();
    let target = Target {
        context: flag(&own, "--context").map(Into::into),
        kubeconfig: flag(&own, "--kubeconfig").map(Into::into),
    };
    let is_unprobed = own.first().is_none_or(|verb| LOCAL_VERBS.contains(verb))
        || own
            .iter()
            .any(|argument| OVERRIDES.contains(&argument.split('=').next().unwrap_or_default()));
    let config = Config::from_environment()?;
    let kubectl = match if is_unprobed {
        None
    } else {
        Some(client::connect(&config, &target, None, client::Warming::CommonKinds).await)
    } {
        Some(Ok(cluster)) => Kubectl::at(cluster.kubectl_path()),
        Some(Err(ConnectError::NoKubectlFits(error))) => return Err(error),
        // kubectl says for itself what is wrong.
        _ => Kubectl::on_path()?,
    };
    Err(os::hand_over(Command::new(&kubectl.path).args(arguments)))
        .with_context(|| format!("cannot run `{}`", kubectl.path.display()))
}

/// The last value given, as `--name=value` or `--name value`.
fn flag<'a>(arguments: &[&'a str], name: &str) -> Option<&'a str> {
    arguments
        .iter()
        .enumerate()
        .rev()
        .find_map(|(index, argument)| match argument.strip_prefix(name)? {
            "" => arguments.get(index + 1).copied(),
            rest => rest.strip_prefix('='),
        })
}

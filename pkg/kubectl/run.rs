//! Running a kubectl binary.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Output, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use serde_json::Value;
use tokio::io::AsyncWriteExt;
use tokio::process::Command;

use super::KubernetesVersion;
use crate::error::Problem;
use crate::event;
use crate::os;

/// Only for a program that hangs. Under emulation, or from a cold network disk, kubectl can take minutes to start.
const VERSION_DEADLINE: Duration = Duration::from_secs(15 * 60);

/// Which cluster to use. Whatever is left out, kubectl decides.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Target {
    pub context: Option<String>,
    pub kubeconfig: Option<PathBuf>,
}

impl Target {
    /// Tells apart clusters that could not be reached.
    pub fn key(&self) -> String {
        format!("{self:?}")
    }

    /// Written as `--flag=value`, so that no value can be taken for a flag.
    pub fn arguments(&self) -> Vec<OsString> {
        let context = self
            .context
            .iter()
            .map(|context| format!("--context={context}").into());
        let kubeconfig = self.kubeconfig.iter().map(|path| {
            let mut argument = OsString::from("--kubeconfig=");
            argument.push(path);
            argument
        });
        context.chain(kubeconfig).collect()
    }
}

/// A kubectl binary.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Kubectl {
    pub path: PathBuf,
}

impl Kubectl {
    pub fn at(path: impl AsRef<Path>) -> Self {
        Self {
            path: path.as_ref().to_owned(),
        }
    }

    pub fn on_path() -> Result<Self> {
        which::which("kubectl").map(Self::at).map_err(|_| {
            anyhow!(Problem::new("no `kubectl` on PATH").hint(
                "`porter build` puts one in the image; elsewhere, install any kubectl from v1.20 on"
            ))
        })
    }

    /// A command that cannot outlive this process or its own handle, with its output captured.
    pub fn command(&self, target: &Target, arguments: &[&str]) -> Command {
        event::debug(format_args!(
            "running {} {}",
            self.path.display(),
            arguments.first().unwrap_or(&"")
        ));
        let mut command = Command::new(&self.path);
        os::tie_to_this_process(command.as_std_mut());
        command
            .args(arguments)
            .args(target.arguments())
            .kill_on_drop(true);
        // A user's kuberc gives commands other defaults, such as `--server-side`.
        command.env("KUBERC", "off").env("KUBECTL_KUBERC", "false");
        // A quarter of kubectl's start is garbage collection. These hold little memory, and every step waits for them.
        if matches!(arguments.first(), Some(&("proxy" | "version" | "config"))) {
            command.env("GOGC", "800");
        }
        command
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        command
    }

    /// Runs to the end with `input` on standard input. An exit code other than 0 is for the caller to judge,
    /// and its standard error may hold Secret values.
    pub async fn run(&self, target: &Target, arguments: &[&str], input: &[u8]) -> Result<Output> {
        let failed = || format!("cannot run `{}`", self.path.display());
        let mut child = self
            .command(target, arguments)
            .stdin(Stdio::piped())
            .spawn()
            .with_context(failed)?;
        let stdin = child.stdin.take();
        let feed = async move {
            if let Some(mut stdin) = stdin {
                // A kubectl that stops reading says why on its standard error.
                let _ = stdin.write_all(input).await;
            }
        };
        let ((), output) = tokio::join!(feed, child.wait_with_output());
        output.with_context(failed)
    }

    /// Asks the binary itself, since another mixin may have replaced the one that `build` installed.
    pub async fn version(&self) -> Result<KubernetesVersion> {
        let path = self.path.display();
        let target = Target::default();
        let asked = self.run(&target, &["version", "--client", "--output=json"], b"");
        let output = tokio::time::timeout(VERSION_DEADLINE, asked)
            .await
            .with_context(|| format!("`{path} version --client` did not finish"))??;
        serde_json::from_slice::<Value>(&output.stdout)
            .ok()
            .and_then(|report| {
                KubernetesVersion::from_git_version(report["clientVersion"]["gitVersion"].as_str()?)
            })
            .with_context(|| {
                format!(
                    "`{path}` did not tell its version: {}",
                    String::from_utf8_lossy(&output.stderr).trim()
                )
            })
    }
}

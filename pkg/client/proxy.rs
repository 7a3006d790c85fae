//! A running `kubectl proxy` and a client for its socket.

use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{Context, Result, bail};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, ChildStderr};

use super::kubeconfig;
use crate::http;
use crate::kubectl::{Kubectl, Target};
use crate::os;

const KEPT_LINES: usize = 10;

pub struct Proxy {
    pub client: reqwest::Client,
    /// What every request's path must start with.
    pub path_prefix: String,
    complaints: Arc<Mutex<Vec<String>>>,
    _process: Child,
}

impl Proxy {
    /// Fails with kubectl's words when it rejects the kubeconfig. The server need not be up.
    pub async fn start(kubectl: &Kubectl, target: &Target) -> Result<Self> {
        // Without this flag the proxy drops a path in the server's URL, as Rancher's has. Old ones lack it.
        match Self::start_with(kubectl, target, &["--append-server-path"]).await {
            Err(error) if error.to_string().contains("unknown flag") => {
                let (proxy, context) = tokio::join!(
                    Self::start_with(kubectl, target, &[]),
                    kubeconfig::Context::read(kubectl, target)
                );
                let path = context
                    .server
                    .as_ref()
                    .map_or("", |server| server.path().trim_end_matches('/'));
                Ok(Self {
                    path_prefix: path.to_owned(),
                    ..proxy?
                })
            }
            result => result,
        }
    }

    async fn start_with(kubectl: &Kubectl, target: &Target, flags: &[&str]) -> Result<Self> {
        static STARTED: AtomicU32 = AtomicU32::new(0);
        let socket =
            os::private_folder()?.join(format!("{}.sock", STARTED.fetch_add(1, Ordering::Relaxed)));
        let client = os::through_socket(http::client_builder(), &socket)?
            .no_proxy()
            .redirect(reqwest::redirect::Policy::none())
            .build()?;
        // The default filter would refuse an object named `exec…` in a namespace named `pods`.
        let arguments = [
            "proxy",
            &format!("--unix-socket={}", socket.display()),
            "--reject-paths=^$",
        ];
        let mut process = kubectl
            .command(target, &arguments)
            .args(flags)
            .spawn()
            .with_context(|| format!("cannot run `{}`", kubectl.path.display()))?;
        let complaints = Arc::default();
        let listener = process
            .stderr
            .take()
            .map(|stderr| tokio::spawn(collect(stderr, Arc::clone(&complaints))));

        let mut lines = BufReader::new(
            process
                .stdout
                .take()
                .context("kubectl has no standard output")?,
        )
        .lines();
        while let Some(line) = lines.next_line().await? {
            if line.starts_with("Starting to serve") {
                return Ok(Self {
                    client,
                    path_prefix: String::new(),
                    complaints,
                    _process: process,
                });
            }
        }
        if let Some(listener) = listener {
            listener.await?;
        }
        let complaints = complaints
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .join("\n");
        match complaints.trim_start_matches("error: ") {
            "" => bail!("`kubectl proxy` ended without a word"),
            "EOF" => bail!("the kubeconfig's user has no credentials"),
            words => bail!("{words}"),
        }
    }

    /// The last lines that kubectl or its auth plugin wrote to standard error.
    pub fn complaints(&self) -> Vec<String> {
        self.complaints
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .clone()
    }
}

/// Also keeps the pipe from filling up, which would stall the proxy.
async fn collect(stderr: ChildStderr, kept: Arc<Mutex<Vec<String>>>) {
    let mut lines = BufReader::new(stderr).split(b'\n');
    while let Ok(Some(line)) = lines.next_segment().await {
        let line = String::from_utf8_lossy(&line).trim_end().to_owned();
        // The proxy's own log lines repeat what its replies say.
        let is_log = line
            .split_whitespace()
            .nth(3)
            .is_some_and(|word| word.contains(".go:"));
        let mut kept = kept.lock().unwrap_or_else(PoisonError::into_inner);
        if !is_log && !line.is_empty() && !kept.contains(&line) {
            if kept.len() == KEPT_LINES {
                kept.remove(0);
            }
            kept.push(line);
        }
    }
}

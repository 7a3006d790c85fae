//! The real cluster-api-operator, as a process that runs for as long as its Deployment exists.

use super::{Cluster, Identity, Running, components, network, peer};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;
use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::Duration;
use tempfile::TempDir;

const RELEASE: &str = "cluster-api-operator/v0.28.0/operator-components.yaml";
const DEPLOYMENT: &str =
    "/apis/apps/v1/namespaces/capi-operator-system/deployments/capi-operator-controller-manager";
const WEBHOOK_PORT: u16 = 9543;

/// The path of its release in a repository, and that file with its webhooks pointed at the process.
pub fn operator_components(data: &Path) -> (&'static str, String) {
    let mut text = String::new();
    for mut object in components::read(&data.join(RELEASE)) {
        components::repoint_webhooks(&mut object, WEBHOOK_PORT);
        text += &format!("---\n{object}\n");
    }
    (RELEASE, text)
}

/// Ends with this value, and shows its log if the test fails.
pub struct OperatorPod(Option<(Sender<()>, JoinHandle<String>)>);

impl OperatorPod {
    /// None means that the test is skipped. Call it inside `in_private_network`.
    pub fn schedule(cluster: Arc<Cluster>) -> Option<Self> {
        Self::on_port(cluster, WEBHOOK_PORT)
    }

    /// For a second cluster. The webhooks keep no state, so the first pod answers them for both.
    pub fn schedule_another(cluster: Arc<Cluster>) -> Option<Self> {
        Self::on_port(cluster, WEBHOOK_PORT + 1)
    }

    fn on_port(cluster: Arc<Cluster>, port: u16) -> Option<Self> {
        assert!(
            network::is_private(),
            "the operator listens on every interface: use `in_private_network`"
        );
        let program = peer("capi-operator")?;
        let (stop, stopped) = mpsc::channel();
        let kubelet = thread::spawn(move || {
            let (folder, identity) = (TempDir::new().unwrap(), Identity::issue());
            std::fs::write(folder.path().join("tls.crt"), identity.certificate).unwrap();
            std::fs::write(folder.path().join("tls.key"), identity.key).unwrap();
            let mut command = Command::new(program);
            command
                // Its name in the image, which becomes the field manager of what it creates.
                .arg0("manager")
                .env_clear()
                .env("HOME", folder.path())
                .env("KUBECONFIG", cluster.file("unaudited.kubeconfig"))
                .env("GOGC", "400")
                .args([
                    "--health-addr=0",
                    "--diagnostics-address=0",
                    "--profiler-address=",
                ])
                .arg(format!("--webhook-port={port}"))
                .arg("--webhook-cert-dir")
                .arg(folder.path());
            let mut running: Option<Running> = None;
            while stopped.recv_timeout(Duration::from_millis(300)) == Err(RecvTimeoutError::Timeout)
            {
                if cluster.get_path(DEPLOYMENT).is_none() {
                    running = None;
                } else if !running.as_mut().is_some_and(Running::is_running) {
                    running = Some(Running::start(&mut command, ""));
                }
            }
            running.as_ref().map(Running::printed).unwrap_or_default()
        });
        Some(Self(Some((stop, kubelet))))
    }
}

impl Drop for OperatorPod {
    fn drop(&mut self) {
        let Some((stop, kubelet)) = self.0.take() else {
            return;
        };
        drop(stop);
        let log = kubelet.join().unwrap_or_default();
        if thread::panicking() {
            let lines: Vec<_> = log.lines().collect();
            let end = lines[lines.len().saturating_sub(25)..].join("\n");
            eprintln!("--- the end of the operator's log\n{end}");
        }
    }
}

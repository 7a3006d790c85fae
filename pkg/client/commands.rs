//! The kubectl commands that may be run against a client's cluster. None of them writes.

use std::io;
use std::path::Path;
use std::process::Output;

use tokio::process::Child;

use super::connection::Client;
use super::error::ApiError;
use super::transport::REPLY_DEADLINE;
use crate::kubectl::Target;

impl Client {
    /// The kubectl that fits this cluster, without the arguments that lead to it.
    pub fn kubectl_path(&self) -> &Path {
        &self.kubectl.path
    }

    /// Runs `kubectl get` once. An exit code other than 0 is for the caller to judge.
    pub async fn kubectl_get(
        &self,
        resource_type: &str,
        name: &str,
        namespace: &str,
        output_format: &str,
    ) -> Result<Output, ApiError> {
        let arguments = [
            "get",
            &format!("--output={output_format}"),
            &format!("--namespace={namespace}"),
        ];
        let mut command = self.kubectl.command(&self.target, &arguments);
        let asked = command.args(["--", resource_type, name]).output();
        match REPLY_DEADLINE.start().within(asked).await {
            Some(output) => output.map_err(|error| ApiError::refusal(error.to_string())),
            None => Err(ApiError::no_reply("`kubectl get` got no reply")),
        }
    }

    /// Runs `kubectl get --raw` against the cluster of another kubeconfig, with no deadline.
    pub async fn kubectl_get_raw(&self, kubeconfig: &Path, path: &str) -> anyhow::Result<Output> {
        let target = Target {
            context: None,
            kubeconfig: Some(kubeconfig.into()),
        };
        let raw = format!("--raw={path}");
        self.kubectl.run(&target, &["get", &raw], b"").await
    }

    /// Starts `kubectl port-forward` from a free port on loopback. It ends when it is dropped.
    pub fn port_forward(&self, namespace: &str, service: &str, port: u64) -> io::Result<Child> {
        let arguments = [
            "port-forward",
            "--address=127.0.0.1",
            "--pod-running-timeout=10s",
            &format!("--namespace={namespace}"),
            &format!("service/{service}"),
            &format!(":{port}"),
        ];
        self.kubectl.command(&self.target, &arguments).spawn()
    }
}

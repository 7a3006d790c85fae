//! A way to a Service from outside its cluster.

use std::net::SocketAddr;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use tokio::io::{self, AsyncBufReadExt, AsyncReadExt, BufReader};
use tokio::process::Child;

use crate::client::{ApiError, Client};

const START_DEADLINE: Duration = Duration::from_secs(60);

/// A running `kubectl port-forward`. It ends with this value, or with this process however that ends.
pub struct PortForward {
    pub address: SocketAddr,
    _kubectl: Child,
}

impl PortForward {
    pub async fn open(cluster: &Client, namespace: &str, service: &str, port: u64) -> Result<Self> {
        let failed = || format!("cannot forward a port to the Service `{namespace}/{service}`");
        let start = async || {
            let kubectl = cluster.port_forward(namespace, service, port)?;
            let started = tokio::time::timeout(START_DEADLINE, Self::once_listening(kubectl)).await;
            started.context("kubectl did not start listening")?
        };
        let started = match start().await {
            Err(error) if error.downcast_ref().is_some_and(ApiError::is_unauthorized) => {
                start().await
            }
            started => started,
        };
        started.with_context(failed)
    }

    async fn once_listening(mut kubectl: Child) -> Result<Self> {
        let (stdout, mut stderr) = kubectl
            .stdout
            .take()
            .zip(kubectl.stderr.take())
            .context("kubectl has no output")?;
        let mut lines = BufReader::new(stdout).lines();
        while let Some(line) = lines.next_line().await? {
            let listening = line
                .strip_prefix("Forwarding from ")
                .and_then(|rest| rest.split(' ').next()?.parse().ok());
            if let Some(address) = listening {
                // kubectl reports every connection, and would stall on a full pipe.
                tokio::spawn(
                    async move { io::copy(&mut lines.into_inner(), &mut io::sink()).await },
                );
                tokio::spawn(async move { io::copy(&mut stderr, &mut io::sink()).await });
                return Ok(Self {
                    address,
                    _kubectl: kubectl,
                });
            }
        }
        let mut complaint = String::new();
        stderr.read_to_string(&mut complaint).await?;
        bail!(ApiError::from_kubectl(&complaint))
    }
}

//! Finding, making and deleting an installation's kind cluster.

use std::fmt;
use std::ops::ControlFlow;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use serde_json::Value;
use sha2::{Digest, Sha256};

use super::programs::{self, DOCKER_ACCESS, docker, kind};
use super::settings::LocalNode;
use crate::error::Problem;
use crate::event::Activity;
use crate::kubectl::Target;
use crate::object::Fields;
use crate::settings::Timeout;
use crate::{os, retry};

const NETWORK: &str = "kind";
/// Leaves room for the prefix and a digest in the 50 characters that kind allows.
const LONGEST_STEM: usize = 34;
const REMOVAL_TIMEOUT: Timeout = Timeout::minutes(2);
const REMOVAL_PAUSE: Duration = Duration::from_secs(1);

pub struct LocalCluster {
    pub name: String,
    node: LocalNode,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum NodeState {
    Absent,
    /// It has never run, or its removal was cut short.
    Remnant,
    Stopped,
    Running,
}

impl fmt::Display for LocalCluster {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the local kind cluster `{}`", self.name)
    }
}

impl LocalCluster {
    pub fn of(installation: Option<&str>, node: LocalNode) -> Self {
        Self {
            name: installation.map_or("porter".into(), name_for),
            node,
        }
    }

    pub async fn state(&self) -> Result<NodeState> {
        programs::check_installed()?;
        let states = self.node_states().await;
        let states = states
            .with_context(|| Problem::new("a local cluster needs Docker").hint(DOCKER_ACCESS))?;
        if states.trim().is_empty() {
            Ok(NodeState::Absent)
        } else if states.lines().all(|it| matches!(it, "created" | "dead")) {
            Ok(NodeState::Remnant)
        } else if states.lines().all(|state| state == "running") {
            Ok(NodeState::Running)
        } else {
            Ok(NodeState::Stopped)
        }
    }

    /// A line for each node. Docker goes on with a removal that a killed run has asked for.
    async fn node_states(&self) -> Result<String> {
        let filter = format!("--filter=label=io.x-k8s.kind.cluster={}", self.name);
        let check = async || {
            let states = docker(&["ps", "--all", &filter, "--format={{.State}}"]).await?;
            Ok(match states.contains("removing") {
                true => ControlFlow::Continue(states),
                false => ControlFlow::Break(states),
            })
        };
        let polling =
            retry::poll_until(REMOVAL_TIMEOUT.start(), retry::every(REMOVAL_PAUSE), check);
        let (Ok(states) | Err(states)) = polling.await?;
        Ok(states)
    }

    /// Takes the place of what an interrupted run has left.
    pub async fn create(&self) -> Result<()> {
        let _activity = Activity::start(format_args!("creating {self}"));
        let config = self.private_file("yaml")?;
        os::write_file(
            &config,
            self.node.kind_config().to_string().as_bytes(),
            0o600,
        )?;
        // The mark stays meanwhile, so that no moment looks as if nothing had begun.
        if self.is_leftover().await? {
            self.change(&["delete", "cluster"]).await?;
        }
        self.unfinished().set().await?;
        let config = format!("--config={}", config.display());
        let arguments = ["create", "cluster", &config, "--wait=5m"];
        let made = self.change(&arguments).await;
        // kind removes its node when it fails. The mark would then doom a namesake that is made by hand.
        let has_no_node = |states: String| states.trim().is_empty();
        if made.is_ok() || self.node_states().await.is_ok_and(has_no_node) {
            self.unfinished().remove().await?;
        }
        made
    }

    /// Its one node.
    pub fn container(&self) -> String {
        format!("{}-control-plane", self.name)
    }

    pub async fn start(&self) -> Result<()> {
        docker(&["start", &self.container()]).await.map(drop)
    }

    /// Whether etcd has ever run on the node.
    pub async fn has_data(&self) -> Result<bool> {
        let test = "if [ -d /var/lib/etcd/member ]; then echo yes; fi";
        let answer = docker(&["exec", &self.container(), "sh", "-c", test]).await?;
        Ok(answer.trim() == "yes")
    }

    /// A starting server tells its version before it knows its roles and custom kinds. It is asked inside the node, so
    /// that nobody waits for one that is only out of reach.
    pub async fn check_ready(&self) -> Result<()> {
        let arguments = [
            "exec",
            &self.container(),
            "kubectl",
            "--kubeconfig=/etc/kubernetes/admin.conf",
            "--request-timeout=30s",
            "get",
            "--raw=/readyz",
        ];
        docker(&arguments).await.map(drop)
    }

    /// Whatever it holds.
    pub async fn delete(&self) -> Result<()> {
        let _activity = Activity::start(format_args!("deleting {self}"));
        self.change(&["delete", "cluster"]).await?;
        self.unfinished().remove().await
    }

    /// Deletes what an interrupted run has left, if anything.
    pub async fn sweep(&self) -> Result<()> {
        if self.is_leftover().await? {
            self.delete().await?;
        }
        Ok(())
    }

    async fn is_leftover(&self) -> Result<bool> {
        Ok(self.unfinished().is_set().await? || self.state().await? == NodeState::Remnant)
    }

    /// The way to one that runs.
    pub async fn target(&self) -> Result<Target> {
        let name = format!("--name={}", self.name);
        let internal = format!("--internal={}", join_network().await?);
        let kubeconfig = kind(&["get", "kubeconfig", &name, &internal]).await?;
        let file = self.private_file("kubeconfig")?;
        os::write_file(&file, kubeconfig.as_bytes(), 0o600)?;
        Ok(Target {
            context: None,
            kubeconfig: Some(file),
        })
    }

    /// Given no kubeconfig, kind would edit the user's.
    async fn change(&self, arguments: &[&str]) -> Result<()> {
        let name = format!("--name={}", self.name);
        let scratch = format!("--kubeconfig={}", self.private_file("scratch")?.display());
        kind(&[arguments, &[&name, &scratch]].concat())
            .await
            .map(drop)
    }

    fn private_file(&self, extension: &str) -> Result<PathBuf> {
        Ok(os::private_folder()?.join(format!("{}.{extension}", self.name)))
    }
}

/// A name that had to be changed gets a digest, so that no two installations share a cluster.
fn name_for(installation: &str) -> String {
    let plain = |c: char| match c.to_ascii_lowercase() {
        c @ ('a'..='z' | '0'..='9') => c,
        _ => '-',
    };
    let stem: String = installation.chars().map(plain).take(LONGEST_STEM).collect();
    if stem == installation {
        return format!("porter-{stem}");
    }
    let digest = hex::encode(&Sha256::digest(installation)[..4]);
    format!("porter-{stem}-{digest}")
}

/// The node's port is published on the host's loopback, which a container beside it reaches only over kind's network.
/// False where this is no such container: on the host itself, or in its network.
pub async fn join_network() -> Result<bool> {
    let hostname = std::env::var("HOSTNAME").unwrap_or_default();
    // Docker names a container's host by the start of its id.
    let containers = docker(&["ps", "--quiet"]).await?;
    if !containers.lines().any(|id| id == hostname) {
        return Ok(false);
    }
    let format = "--format={{json .NetworkSettings.Networks}}";
    let networks: Value = serde_json::from_str(&docker(&["inspect", format, &hostname]).await?)?;
    if networks.text(&format!("/{NETWORK}/NetworkID")).is_empty() {
        docker(&["network", "connect", NETWORK, &hostname]).await?;
    }
    Ok(true)
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    #[test]
    fn each_installation_has_a_name_of_its_own_that_kind_takes() {
        assert_eq!(name_for("shop"), "porter-shop");
        let mut seen = BTreeMap::new();
        for installation in crate::testing::samples("[aA/._é -]{1,3}|[ab]{30,60}", 500) {
            let name = name_for(&installation);
            let is_allowed = |c: char| matches!(c, 'a'..='z' | '0'..='9' | '-');
            assert!(name.len() <= 50 && name.chars().all(is_allowed), "{name}");
            assert_eq!(
                *seen.entry(name).or_insert(installation.clone()),
                installation
            );
        }
    }
}

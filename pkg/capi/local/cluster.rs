//! Finding, making and deleting an installation's kind cluster.
//!
//! What must be known when the node is not there, or does not answer, is kept as an empty Docker volume: a mark.

use std::fmt;
use std::path::PathBuf;

use anyhow::{Context, Result};
use serde_json::Value;
use sha2::{Digest, Sha256};

use super::programs::{self, DOCKER_ACCESS, docker, kind};
use super::settings::LocalNode;
use crate::error::Problem;
use crate::event::Activity;
use crate::kubectl::Target;
use crate::object::{Fields, ObjectId};
use crate::os;

const NETWORK: &str = "kind";
/// Leaves room for the prefix and a digest in the 50 characters that kind allows.
const LONGEST_STEM: usize = 34;
/// Part of each mark's name.
const MARK_FORMAT: &str = "v1";

pub struct LocalCluster {
    pub name: String,
    node: LocalNode,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum NodeState {
    Absent,
    /// Its creation was interrupted. It may work all the same.
    Unfinished,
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
        } else if self.was_interrupted().await? {
            Ok(NodeState::Unfinished)
        } else if states.lines().all(|state| state == "running") {
            Ok(NodeState::Running)
        } else {
            Ok(NodeState::Stopped)
        }
    }

    /// A line for each node.
    async fn node_states(&self) -> Result<String> {
        let filter = format!("--filter=label=io.x-k8s.kind.cluster={}", self.name);
        docker(&["ps", "--all", &filter, "--format={{.State}}"]).await
    }

    /// Takes the place of one that is unfinished.
    pub async fn create(&self) -> Result<()> {
        let _activity = Activity::start(format_args!("creating {self}"));
        let config = self.private_file("yaml")?;
        os::write_file(
            &config,
            self.node.kind_config().to_string().as_bytes(),
            0o600,
        )?;
        // The mark stays meanwhile, so that no moment looks as if nothing had begun.
        if self.was_interrupted().await? {
            self.change(&["delete", "cluster"]).await?;
        }
        docker(&["volume", "create", &self.unfinished_mark()]).await?;
        remove_mark(&self.cleared_mark()).await?;
        let config = format!("--config={}", config.display());
        let arguments = ["create", "cluster", &config, "--wait=5m"];
        let made = self.change(&arguments).await;
        // kind removes its node when it fails. The mark would then doom a namesake that is made by hand.
        let has_no_node = |states: String| states.trim().is_empty();
        if made.is_ok() || self.node_states().await.is_ok_and(has_no_node) {
            self.count_as_finished().await?;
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
        remove_mark(&self.unfinished_mark()).await
    }

    pub async fn was_interrupted(&self) -> Result<bool> {
        has_mark(&self.unfinished_mark()).await
    }

    pub async fn count_as_finished(&self) -> Result<()> {
        remove_mark(&self.unfinished_mark()).await
    }

    /// Deletes what an interrupted creation has left, if anything.
    pub async fn sweep(&self) -> Result<()> {
        if self.was_interrupted().await? {
            self.delete().await?;
        }
        Ok(())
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

    /// The volume that tells, once this cluster is gone, that `cluster` has left it to manage itself.
    pub fn departure_mark(&self, cluster: &ObjectId) -> String {
        let ObjectId {
            namespace, name, ..
        } = cluster;
        format!("{}.{MARK_FORMAT}.moved.{namespace}.{name}", self.name)
    }

    pub async fn has_departure(&self, cluster: &ObjectId) -> Result<bool> {
        has_mark(&self.departure_mark(cluster)).await
    }

    pub async fn note_departure(&self, cluster: &ObjectId) -> Result<()> {
        let mark = self.departure_mark(cluster);
        docker(&["volume", "create", &mark]).await.map(drop)
    }

    pub async fn forget_departure(&self, cluster: &ObjectId) -> Result<()> {
        remove_mark(&self.departure_mark(cluster)).await
    }

    /// Whether an uninstall has deleted a step's clusters here, or none can have been made.
    pub async fn was_cleared(&self) -> Result<bool> {
        Ok(has_mark(&self.cleared_mark()).await? || self.was_interrupted().await?)
    }

    pub async fn note_cleared(&self) -> Result<()> {
        docker(&["volume", "create", &self.cleared_mark()])
            .await
            .map(drop)
    }

    fn cleared_mark(&self) -> String {
        format!("{}.{MARK_FORMAT}.cleared", self.name)
    }

    fn unfinished_mark(&self) -> String {
        format!("{}.{MARK_FORMAT}.unfinished", self.name)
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

async fn has_mark(mark: &str) -> Result<bool> {
    let volumes = docker(&["volume", "ls", "--quiet"]).await?;
    Ok(volumes.lines().any(|volume| volume == mark))
}

async fn remove_mark(mark: &str) -> Result<()> {
    docker(&["volume", "rm", "--force", mark]).await.map(drop)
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

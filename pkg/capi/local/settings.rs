//! What a step says about its local cluster.

use anyhow::{Result, ensure};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::settings::given;

#[derive(Clone, Deserialize, JsonSchema)]
#[serde(untagged)]
pub enum Local {
    Switch(bool),
    Node(LocalNode),
}

/// How the node is made. One that exists stays as it is.
#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct LocalNode {
    /// The node's image. Default: kind's own `kindest/node`.
    node_image: Option<String>,
    /// Files and folders of the Docker host that the node gets.
    #[serde(default)]
    extra_mounts: Vec<NodeMount>,
}

#[derive(Clone, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct NodeMount {
    /// Its path on the Docker host.
    host_path: String,
    /// Its path in the node. Default: the same.
    container_path: Option<String>,
    /// Keep the node from writing to it.
    read_only: Option<bool>,
}

impl Local {
    /// `None` for `false`.
    pub fn node(&self) -> Option<LocalNode> {
        match self {
            Self::Switch(is_on) => is_on.then(LocalNode::default),
            Self::Node(node) => Some(node.clone()),
        }
    }
}

impl NodeMount {
    fn container_path(&self) -> &str {
        given(&self.container_path).unwrap_or(&self.host_path)
    }
}

impl LocalNode {
    /// kind hands these to Docker as they are, where they would be taken for an option or split at a colon.
    pub fn check(&self) -> Result<()> {
        if let Some(image) = given(&self.node_image) {
            ensure!(
                !image.starts_with('-') && !image.contains(char::is_whitespace),
                "`local.nodeImage` is not an image; write it as in `kindest/node:v1.34.3`"
            );
        }
        for (index, mount) in self.extra_mounts.iter().enumerate() {
            let path = mount.container_path();
            ensure!(
                !mount.host_path.is_empty() && path.starts_with('/') && !path.contains(':'),
                "`local.extraMounts[{index}]` needs a `hostPath`, and an absolute path with no \
                 colon for the node; write it as in `{{hostPath: /var/run/docker.sock}}`"
            );
        }
        Ok(())
    }

    pub(super) fn kind_config(&self) -> Value {
        let mounts = self.extra_mounts.iter().map(|mount| {
            json!({
                "hostPath": mount.host_path,
                "containerPath": mount.container_path(),
                "readOnly": mount.read_only == Some(true),
            })
        });
        let mut node = json!({"role": "control-plane", "extraMounts": Value::from_iter(mounts)});
        if let Some(image) = given(&self.node_image) {
            node["image"] = image.into();
        }
        json!({"apiVersion": "kind.x-k8s.io/v1alpha4", "kind": "Cluster", "nodes": [node]})
    }
}

//! What a step says about moving clusters.

use anyhow::{Result, ensure};
use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Clone, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Move {
    /// The management cluster to move to.
    pub to: Destination,
    /// The Clusters to move. Default: all in the namespace.
    #[schemars(length(min = 1))]
    pub clusters: Option<Vec<String>>,
}

#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Destination {
    /// The path of its kubeconfig.
    pub kube_config: Option<String>,
    /// Its context.
    pub context: Option<String>,
}

#[derive(Clone, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Export {
    /// A folder, or a file ending in `.tar.gz`.
    pub path: String,
    /// The Clusters to export. Default: all in the namespace.
    #[schemars(length(min = 1))]
    pub clusters: Option<Vec<String>>,
}

#[derive(Clone, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Import {
    /// A folder or `.tar.gz` that `export` or `clusterctl move --to-directory` wrote.
    pub path: String,
}

impl Move {
    pub fn check(&self) -> Result<()> {
        let is_named = [&self.to.kube_config, &self.to.context]
            .into_iter()
            .flatten()
            .any(|text| !text.is_empty());
        ensure!(
            is_named,
            "`move.to` names no cluster; give its `kubeConfig`, its `context`, or both"
        );
        Ok(())
    }
}

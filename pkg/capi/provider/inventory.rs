//! clusterctl's record of the providers on a cluster.

use anyhow::{Context, Result};
use serde_json::Value;

use super::{Label, Version};
use crate::cluster::{Cluster, Resource};
use crate::console;
use crate::manifest::Fields;

const API_VERSION: &str = "clusterctl.cluster.x-k8s.io/v1alpha3";

/// One instance of a provider. Its type is `label.kind()`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Installed {
    pub label: Label,
    pub namespace: String,
    pub version: Version,
    pub watch_namespace: Option<String>,
}

pub fn resource() -> Resource {
    Resource::new(API_VERSION, "Provider", "providers", true)
}

/// In install order. A cluster with no inventory has none.
pub async fn read(cluster: &Cluster) -> Result<Vec<Installed>> {
    let records = cluster.list(&resource(), "", "").await.context("cannot read the inventory of providers")?;
    Ok(Installed::all_of(&records))
}

impl Installed {
    /// In install order. A record that makes no sense is passed over with a warning.
    pub fn all_of<'a>(records: impl IntoIterator<Item = &'a Value>) -> Vec<Self> {
        let read = |record: &Value| {
            let skip = |error: &_| console::warn(format_args!("passing over {}: {error:#}", record.id().qualified()));
            Self::of(record).inspect_err(skip).ok()
        };
        let mut all: Vec<Self> = records.into_iter().filter_map(read).collect();
        all.sort();
        all
    }

    fn of(record: &Value) -> Result<Self> {
        Ok(Self {
            label: Label::new(record.text("/type").parse()?, record.text("/providerName"))?,
            namespace: record.namespace().into(),
            version: record.text("/version").parse()?,
            watch_namespace: Some(record.text("/watchedNamespace")).filter(|name| !name.is_empty()).map(Into::into),
        })
    }
}

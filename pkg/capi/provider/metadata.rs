//! A release's `metadata.yaml`, which says what contract each series of versions keeps.

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;

use super::document::Document;
use super::{Contract, Version};
use crate::error::Problem;
use crate::object::Fields;
use crate::yaml;

pub const METADATA_FILE: &str = "metadata.yaml";
const API_VERSION: &str = "clusterctl.cluster.x-k8s.io/v1alpha3";

#[derive(Debug, Deserialize)]
struct Series {
    #[serde(default)]
    major: u64,
    #[serde(default)]
    minor: u64,
    contract: String,
}

#[derive(Debug)]
pub struct Metadata {
    source: String,
    series: Vec<Series>,
}

impl Metadata {
    pub fn parse(document: &Document) -> Result<Self> {
        let source = document.source.clone();
        let value = yaml::parse_value(&document.text()?, &source)?;
        ensure!(
            value.api_version() == API_VERSION,
            "{source}: `apiVersion` must be `{API_VERSION}`"
        );
        ensure!(
            matches!(value.kind(), "" | "Metadata"),
            "{source}: `kind` must be `Metadata`"
        );
        ensure!(
            !value.items("/releaseSeries").is_empty(),
            "{source}: `releaseSeries` must list at least one series"
        );
        let series = serde_path_to_error::deserialize(&value["releaseSeries"])
            .with_context(|| format!("{source}: cannot read `releaseSeries`"))?;
        Ok(Self { source, series })
    }

    /// The contract that it lists for `version`'s series, which may be one that this program does not know.
    pub fn listed(&self, version: &Version) -> Option<&str> {
        let wanted = (version.major(), version.minor());
        self.series
            .iter()
            .find(|series| (series.major, series.minor) == wanted)
            .map(|series| &*series.contract)
    }

    pub fn contract(&self, version: &Version) -> Result<Contract> {
        let source = &self.source;
        let Some(name) = self.listed(version) else {
            bail!(
                "{source}: `releaseSeries` has no entry for {}.{}",
                version.major(),
                version.minor()
            );
        };
        Contract::named(name).with_context(|| {
            Problem::new(format!("{source}: {version} keeps the contract `{name}`"))
                .hint("choose a version of v1beta1 or v1beta2")
        })
    }
}

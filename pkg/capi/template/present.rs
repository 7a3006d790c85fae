//! The providers that a management cluster runs, whoever installed them.

use anyhow::{Context, Result};
use serde_json::Value;

use crate::capi::provider::{Label, ProviderType, Version, inventory};
use crate::engine::Engine;
use crate::manifest::Fields;

const OPERATOR_GROUP: &str = "operator.cluster.x-k8s.io";

pub struct Present {
    pub(super) label: Label,
    pub(super) version: Version,
    pub(super) watch_namespace: Option<String>,
}

impl Present {
    /// Those of the inventory, and the infrastructure providers of cluster-api-operator, which keeps none.
    pub(super) async fn read(engine: &Engine<'_>) -> Result<Vec<Self>> {
        let kind = ProviderType::Infrastructure;
        let operated = async {
            let Some(management) = engine.cluster else { return Ok(Vec::new()) };
            let resource = management.preferred_resource(OPERATOR_GROUP, kind.as_str()).await?;
            let Some(resource) = resource else { return Ok(Vec::new()) };
            management.list(&resource, "", "").await.context("cannot list the providers of cluster-api-operator")
        };
        let (installed, operated) = futures::try_join!(inventory::known(engine), operated)?;
        let describe = |object: &Value| {
            let version = ["/status/installedVersion", "/spec/version"].map(|at| object.text(at).parse().ok());
            let version = version.into_iter().flatten().next()?;
            Some(Self { label: Label::new(kind, object.name()).ok()?, version, watch_namespace: None })
        };
        let installed = installed.into_iter();
        let installed =
            installed.map(|it| Self { label: it.label, version: it.version, watch_namespace: it.watch_namespace });
        Ok(installed.chain(operated.iter().filter_map(describe)).collect())
    }
}

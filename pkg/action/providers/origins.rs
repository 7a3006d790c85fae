//! Where a step's files come from: its `repository` and `clusterctlConfig`.

use std::collections::HashMap;

use anyhow::Result;
use tokio::sync::OnceCell;

use crate::capi::provider::{Catalog, CatalogSettings, variables};
use crate::porter::{Step, given};
use crate::source;

pub struct Origins {
    settings: CatalogSettings,
    catalog: OnceCell<Catalog>,
    /// By manifest URL.
    copies: HashMap<String, Vec<u8>>,
}

impl Origins {
    /// Reads nothing, unless the step has manifest URLs for its `repository` to serve.
    pub async fn open(step: &Step) -> Result<Self> {
        let mut origins = Self { settings: settings_of(step), catalog: OnceCell::new(), copies: HashMap::new() };
        let urls = source::urls(&step.manifests);
        if given(&step.repository).is_some() && !urls.is_empty() {
            origins.copies = origins.catalog().await?.local_copies(&urls).await?;
        }
        Ok(origins)
    }

    /// Opened on first use.
    pub async fn catalog(&self) -> Result<&Catalog> {
        self.catalog.get_or_try_init(async || Catalog::open(&self.settings, &variables::environment()).await).await
    }

    /// The vendored copy of a manifest URL.
    pub fn local_copy(&self, url: &str) -> Result<Option<Vec<u8>>> {
        Ok(self.copies.get(url).cloned())
    }
}

pub fn settings_of(step: &Step) -> CatalogSettings {
    CatalogSettings {
        clusterctl_config: step.clusterctl_config.clone(),
        repository: step.repository.clone(),
        cert_manager: step.cert_manager.clone(),
        images: step.images.clone(),
        variables: step.variables.clone().unwrap_or_default(),
    }
}

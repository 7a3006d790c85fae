//! Where a step's files come from: its `repository` and `clusterctlConfig`.

use std::collections::HashMap;

use anyhow::Result;
use tokio::sync::OnceCell;

use crate::capi::provider::{Catalog, CatalogSettings};
use crate::capi::variables;
use crate::manifest;
use crate::settings::given;

pub struct Origins {
    settings: CatalogSettings,
    catalog: OnceCell<Catalog>,
}

impl Origins {
    pub fn new(settings: CatalogSettings) -> Self {
        Self {
            settings,
            catalog: OnceCell::new(),
        }
    }

    /// Opened on first use.
    pub async fn catalog(&self) -> Result<&Catalog> {
        self.catalog
            .get_or_try_init(async || {
                Catalog::open(&self.settings, &variables::environment()).await
            })
            .await
    }

    /// The vendored copies of the URLs among `manifests`, by URL.
    pub async fn local_copies(&self, manifests: &[String]) -> Result<HashMap<String, Vec<u8>>> {
        let urls = manifest::urls(manifests);
        if given(&self.settings.repository).is_none() || urls.is_empty() {
            return Ok(HashMap::new());
        }
        self.catalog().await?.local_copies(&urls).await
    }
}

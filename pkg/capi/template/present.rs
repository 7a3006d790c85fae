//! The providers that a management cluster runs, whoever installed them.

use anyhow::Result;

use crate::capi::provider::{Label, ProviderType, Version, inventory, operator};
use crate::engine::ClusterView;

pub struct Present {
    pub(super) label: Label,
    pub(super) version: Version,
    pub(super) watch_namespace: Option<String>,
}

impl Present {
    /// Those of the inventory, and the infrastructure providers of cluster-api-operator, which keeps none.
    pub(super) async fn read(view: ClusterView<'_>) -> Result<Vec<Self>> {
        let operated = operator::known(view, &[ProviderType::Infrastructure]);
        let (installed, operated) = futures::try_join!(inventory::known(view), operated)?;
        let describe = |it: operator::Operated| {
            Some(Self {
                watch_namespace: it.watch_namespace(),
                label: it.label,
                version: it.version?,
            })
        };
        let installed = installed.into_iter();
        let installed = installed.map(|it| Self {
            label: it.label,
            version: it.version,
            watch_namespace: it.watch_namespace,
        });
        Ok(installed
            .chain(operated.into_iter().filter_map(describe))
            .collect())
    }
}

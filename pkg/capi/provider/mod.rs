//! Providers: repositories, components and the inventory.

mod catalog;
mod components;
mod config;
mod document;
mod image_list;
pub mod images;
pub mod inventory;
mod known;
mod known_labels;
mod label;
mod loose;
mod management;
mod metadata;

mod release;
mod repository;
mod retarget;
pub mod settings;
mod shareable;
#[cfg(test)]
pub mod testing;
mod tool;
mod vendor;
mod version;

pub use super::contract::Contract;
pub use crate::transform::Images;
pub use catalog::{Catalog, CatalogSettings};
pub use components::Components;
pub use document::Document;
pub use image_list::ImageList;
pub use label::{Label, ProviderType};
pub use management::{
    ProviderInstall, ProviderRemoval, ProviderStatus, RemovalSettings, choose_with_implied,
    implied, is_variable_store, operator, statuses,
};
pub use release::{Release, Releases, check_contracts};
pub use repository::Gaps;
pub use retarget::retarget;
pub use settings::{
    Allow, CertManager, InstallSettings, OperatorRelease, OperatorSetting, Provider, ProviderEntry,
};
pub use shareable::check_has_no_credentials;
pub use tool::{Tool, ToolFile};
pub use vendor::Vendor;
pub use version::Version;

/// cert-manager's folder in a repository, its key in `images`, and the value of its `CORE_LABEL`.
pub const CERT_MANAGER: &str = "cert-manager";
/// The operator's folder in a repository, and its key in `images`.
pub const OPERATOR: &str = "cluster-api-operator";
/// On everything that clusterctl manages, with an empty value.
pub const CLUSTERCTL_LABEL: &str = "clusterctl.cluster.x-k8s.io";
/// On what clusterctl itself needs: `cert-manager` or `inventory`.
pub const CORE_LABEL: &str = "clusterctl.cluster.x-k8s.io/core";
/// On a provider's objects, with its label as the value.
pub const PROVIDER_LABEL: &str = "cluster.x-k8s.io/provider";

//! What a step means for its objects. Contradictions cannot be written in these types.

use std::fmt;

use crate::capi::pivot::{Export, Import, Move};
use crate::capi::provider::{InstallSettings, RemovalSettings};
use crate::capi::template::CheckedEntry;
use crate::yaml::GivenVariables;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ActionName(pub String);

impl ActionName {
    pub fn is_install(&self) -> bool {
        self.0 == "install"
    }

    pub fn is_uninstall(&self) -> bool {
        self.0 == "uninstall"
    }

    /// Porter suppresses nothing for these; it only keeps no record of them.
    pub fn is_dry_run(&self) -> bool {
        self.0 == "dry-run" || self.0 == "io.cnab.dry-run"
    }
}

impl fmt::Display for ActionName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

pub enum Work {
    /// The step has only outputs or waits, if anything.
    Nothing,
    Deploy(Deploy),
    Remove(Remove),
    /// What a deploy would apply is only looked at.
    Status(Deploy),
    Move(Move),
    Export(Export),
    Import(Import),
}

pub struct Deploy {
    pub creates_namespace: bool,
    pub providers: Option<InstallSettings>,
    pub manifests: ManifestSettings,
    pub pruning: PruneBy,
    pub clusters: Vec<CheckedEntry>,
    /// Of the step's `variables` and of its entries' own.
    pub variable_names: Vec<String>,
    /// Its manifests go to a `selfManaged` cluster as well.
    pub is_on_bootstrap: bool,
}

pub struct Remove {
    pub providers: Option<RemovalSettings>,
    pub manifests: ManifestSettings,
    pub set: Option<String>,
    pub clusters: Vec<CheckedEntry>,
}

pub enum PruneBy {
    Nothing,
    Selector(String),
    /// The name of an ApplySet.
    Set(String),
}

pub struct ManifestSettings {
    /// Files, folders, globs and URLs.
    pub entries: Vec<String>,
    pub kustomize: Vec<String>,
    pub recursive: Option<bool>,
    pub variables: Option<GivenVariables>,
    /// As written. It is applied as a transform.
    pub selector: Option<String>,
    /// Another stage has the rest of the step, which may use other variables, and removes its set.
    pub is_partial: bool,
}

impl Work {
    pub fn manifests(&self) -> Option<&ManifestSettings> {
        match self {
            Self::Deploy(Deploy { manifests, .. })
            | Self::Status(Deploy { manifests, .. })
            | Self::Remove(Remove { manifests, .. }) => Some(manifests),
            _ => None,
        }
    }

    pub fn clusters(&self) -> &[CheckedEntry] {
        match self {
            Self::Deploy(Deploy { clusters, .. })
            | Self::Status(Deploy { clusters, .. })
            | Self::Remove(Remove { clusters, .. }) => clusters,
            _ => &[],
        }
    }

    pub fn set(&self) -> Option<&str> {
        match self {
            Self::Deploy(Deploy {
                pruning: PruneBy::Set(name),
                ..
            }) => Some(name),
            Self::Remove(remove) => remove.set.as_deref(),
            _ => None,
        }
    }
}

impl Deploy {
    /// Providers and clusters take variables as clusterctl does.
    pub fn has_templates(&self) -> bool {
        self.providers.is_some() || !self.clusters.is_empty()
    }
}

impl ManifestSettings {
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty() && self.kustomize.is_empty()
    }
}

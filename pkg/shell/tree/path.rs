//! The places in the tree, and their names.

use std::fmt;

use anyhow::Result;

use crate::capi::lifecycle;
use crate::object::{ObjectId, names};
use crate::shell::live::{INFRASTRUCTURE_PREFIX, OTHER};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum TreePath {
    Root,
    Provider(String),
    Cluster(ClusterFolder, Inside),
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ClusterFolder {
    pub provider: String,
    /// `NAME` in the context's namespace, and else `NAME@NAMESPACE`.
    pub name: String,
    pub id: ObjectId,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Inside {
    Folder,
    Objects,
    Kind(String),
    Object { kind: String, name: String },
    Plan,
    Spec,
    Status,
}

impl ClusterFolder {
    /// `home` is the context's namespace.
    pub fn new(provider: &str, id: ObjectId, home: &str) -> Self {
        let name = if id.namespace == home {
            id.name.clone()
        } else {
            format!("{}@{}", id.name, id.namespace)
        };
        Self {
            provider: provider.into(),
            name,
            id,
        }
    }

    pub fn parse(provider: &str, written: &str, home: &str) -> Result<Self> {
        let (name, namespace) = written.split_once('@').unwrap_or((written, home));
        names::check_subdomain("cluster name", name)?;
        names::check_label("namespace", namespace)?;
        Ok(Self::new(
            provider,
            lifecycle::cluster_id(namespace, name),
            home,
        ))
    }

    pub fn at(&self, inside: Inside) -> TreePath {
        TreePath::Cluster(self.clone(), inside)
    }

    pub fn provider_label(&self) -> Option<String> {
        (self.provider != OTHER).then(|| format!("{INFRASTRUCTURE_PREFIX}{}", self.provider))
    }
}

impl TreePath {
    pub fn name(&self) -> String {
        match self {
            Self::Root => "/".into(),
            Self::Provider(name) | Self::Cluster(_, Inside::Kind(name)) => name.clone(),
            Self::Cluster(folder, Inside::Folder) => folder.name.clone(),
            Self::Cluster(_, Inside::Objects) => "objects".into(),
            Self::Cluster(_, Inside::Object { name, .. }) => format!("{name}.yaml"),
            Self::Cluster(_, Inside::Plan) => "plan".into(),
            Self::Cluster(_, Inside::Spec) => "spec".into(),
            Self::Cluster(_, Inside::Status) => "status".into(),
        }
    }

    /// The root is its own.
    pub fn parent(&self) -> Self {
        match self {
            Self::Root | Self::Provider(_) => Self::Root,
            Self::Cluster(folder, Inside::Folder) => Self::Provider(folder.provider.clone()),
            Self::Cluster(folder, Inside::Kind(_)) => folder.at(Inside::Objects),
            Self::Cluster(folder, Inside::Object { kind, .. }) => {
                folder.at(Inside::Kind(kind.clone()))
            }
            Self::Cluster(folder, _) => folder.at(Inside::Folder),
        }
    }

    pub fn is_folder(&self) -> bool {
        match self {
            Self::Root | Self::Provider(_) => true,
            Self::Cluster(_, inside) => {
                matches!(inside, Inside::Folder | Inside::Objects | Inside::Kind(_))
            }
        }
    }

    pub fn provider(&self) -> Option<&str> {
        match self {
            Self::Root => None,
            Self::Provider(provider) | Self::Cluster(ClusterFolder { provider, .. }, _) => {
                Some(provider)
            }
        }
    }

    pub fn cluster(&self) -> Option<&ClusterFolder> {
        match self {
            Self::Cluster(folder, _) => Some(folder),
            _ => None,
        }
    }
}

impl fmt::Display for TreePath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self, self.parent()) {
            (Self::Root, _) => f.write_str("/"),
            (_, Self::Root) => write!(f, "/{}", self.name()),
            (_, parent) => write!(f, "{parent}/{}", self.name()),
        }
    }
}

impl fmt::Display for ClusterFolder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.at(Inside::Folder).fmt(f)
    }
}

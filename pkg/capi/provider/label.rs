//! A provider's identity: its type and name, spelled as one label such as `infrastructure-aws`.

use std::fmt;
use std::str::FromStr;

use anyhow::{Error, Result, bail};

use super::known_labels;
use crate::error::Problem;
use crate::object::names;

const CORE: &str = "cluster-api";
const NONE: &str = "none";

/// Ordered as providers are installed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum ProviderType {
    Core,
    Bootstrap,
    ControlPlane,
    Infrastructure,
    Ipam,
    RuntimeExtension,
    Addon,
}

impl ProviderType {
    pub const ALL: [Self; 7] = [
        Self::Core,
        Self::Bootstrap,
        Self::ControlPlane,
        Self::Infrastructure,
        Self::Ipam,
        Self::RuntimeExtension,
        Self::Addon,
    ];

    /// As the inventory and `clusterctl.yaml` spell it.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Core => "CoreProvider",
            Self::Bootstrap => "BootstrapProvider",
            Self::ControlPlane => "ControlPlaneProvider",
            Self::Infrastructure => "InfrastructureProvider",
            Self::Ipam => "IPAMProvider",
            Self::RuntimeExtension => "RuntimeExtensionProvider",
            Self::Addon => "AddonProvider",
        }
    }

    pub const fn prefix(self) -> &'static str {
        match self {
            Self::Core => "",
            Self::Bootstrap => "bootstrap-",
            Self::ControlPlane => "control-plane-",
            Self::Infrastructure => "infrastructure-",
            Self::Ipam => "ipam-",
            Self::RuntimeExtension => "runtime-extension-",
            Self::Addon => "addon-",
        }
    }

    pub fn usual_components_file(self) -> String {
        match self {
            Self::Core => "core-components.yaml".into(),
            other => format!("{}components.yaml", other.prefix()),
        }
    }
}

impl FromStr for ProviderType {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match Self::ALL.into_iter().find(|kind| kind.as_str() == text) {
            Some(kind) => Ok(kind),
            None => bail!(
                Problem::new(format!("`{text}` is not a provider type"))
                    .hint(format!("use {}", Self::ALL.map(Self::as_str).join(", ")))
            ),
        }
    }
}

/// Sorts in install order.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Label {
    kind: ProviderType,
    name: String,
}

impl Label {
    pub fn new(kind: ProviderType, name: &str) -> Result<Self> {
        let name = name.to_lowercase();
        names::check_subdomain("provider name", &name)?;
        if (kind == ProviderType::Core) != (name == CORE) {
            bail!(
                "the core provider, and no other, is named `{CORE}`; found `{name}` of type {}",
                kind.as_str()
            );
        }
        let label = Self { kind, name };
        // It becomes the value of a Kubernetes label.
        if label.to_string().len() > 63 {
            bail!("the provider label `{label}` is longer than 63 characters");
        }
        Ok(label)
    }

    pub fn core() -> Self {
        Self {
            kind: ProviderType::Core,
            name: CORE.into(),
        }
    }

    /// Stands for no provider of that type, where one would be added otherwise.
    pub fn none_of(kind: ProviderType) -> Self {
        Self {
            kind,
            name: NONE.into(),
        }
    }

    pub fn is_none(&self) -> bool {
        self.name == NONE
            && matches!(
                self.kind,
                ProviderType::Bootstrap | ProviderType::ControlPlane
            )
    }

    pub fn kind(&self) -> ProviderType {
        self.kind
    }

    /// The label without its type: `aws`.
    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn is_core(&self) -> bool {
        self.kind == ProviderType::Core
    }
}

impl FromStr for Label {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let lower = text.to_lowercase();
        if lower == CORE {
            return Ok(Self::core());
        }
        let mut typed = ProviderType::ALL
            .into_iter()
            .filter(|kind| *kind != ProviderType::Core);
        if let Some((kind, name)) =
            typed.find_map(|kind| Some((kind, lower.strip_prefix(kind.prefix())?)))
        {
            return Self::new(kind, name);
        }
        let hint = known_labels::suggestion(&lower).unwrap_or_else(|| {
            "use `cluster-api`, or a name after `bootstrap-`, `control-plane-`, `infrastructure-`, `ipam-`, \
             `runtime-extension-` or `addon-`"
                .into()
        });
        bail!(Problem::new(format!("`{text}` is not a provider label")).hint(hint))
    }
}

impl fmt::Display for Label {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.kind.prefix(), self.name)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn labels_sort_in_install_order() {
        let order = [
            "cluster-api",
            "bootstrap-z",
            "control-plane-a",
            "infrastructure-aws",
            "ipam-a",
            "addon-helm",
        ];
        let mut labels: Vec<Label> = order
            .iter()
            .rev()
            .map(|text| text.parse().unwrap())
            .collect();
        labels.sort();
        assert_eq!(
            labels.iter().map(Label::to_string).collect::<Vec<_>>(),
            order
        );
    }

    #[test]
    fn a_bare_name_suggests_its_labels() {
        let error = "kubeadm".parse::<Label>().unwrap_err().to_string();
        assert!(
            error.contains("`bootstrap-kubeadm` or `control-plane-kubeadm`"),
            "{error}"
        );
    }

    #[test]
    fn a_label_is_never_a_path() {
        for text in [
            "infrastructure-../x",
            "infrastructure-",
            "addon-cluster-api",
            "ipam-a/b",
            "",
        ] {
            assert!(text.parse::<Label>().is_err(), "{text}");
        }
    }
}

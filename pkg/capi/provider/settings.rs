//! What a step says about providers.

use anyhow::{Context, Result, bail, ensure};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Label, ProviderType, Version, known};
use crate::capi::variables::Values;
use crate::error::Problem;
use crate::object::names;
use crate::settings::given;
use crate::yaml::{GivenVariables, as_texts};

/// As a `watchNamespace`, undoes an earlier one.
pub const ALL_NAMESPACES: &str = "*";

/// A Cluster API provider.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(untagged)]
pub enum ProviderEntry {
    /// `LABEL` or `LABEL:VERSION`, such as `infrastructure-aws:v2.11.1`.
    Short(String),
    /// A provider with its options.
    Full(ProviderSettings),
}

/// A provider with its options.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ProviderSettings {
    /// The provider's label, such as `cluster-api`, `bootstrap-kubeadm` or `infrastructure-aws`.
    name: String,
    /// The release to use, such as `v2.11.1`. Default: the newest that fits the core provider.
    version: Option<String>,
    /// Where its releases are: GitHub, GitLab, a web server, a folder, a `.tar.gz` or a kustomize folder.
    /// Default: the known URL.
    url: Option<String>,
    /// The namespace to install it in. Default: where it is installed, else the one in its components file.
    namespace: Option<String>,
    /// The only namespace that its controller watches, or `*` for all. Default: as installed, else all.
    watch_namespace: Option<String>,
    /// Values for the variables in its components file. They win over the step's.
    #[serde(default)]
    variables: GivenVariables,
    /// The SHA-256 checksum that its components file must have, in hexadecimal.
    sha256: Option<String>,
}

/// A provider entry that has been checked.
#[derive(Clone)]
pub struct Provider {
    pub label: Label,
    pub version: Option<Version>,
    pub url: Option<String>,
    pub namespace: Option<String>,
    pub watch_namespace: Option<String>,
    pub variables: Values,
    pub sha256: Option<String>,
}

impl Provider {
    /// A provider with no options.
    pub fn new(label: Label, version: Option<Version>) -> Self {
        Self {
            label,
            version,
            url: None,
            namespace: None,
            watch_namespace: None,
            variables: Values::new(),
            sha256: None,
        }
    }

    /// Reads `LABEL[:VERSION]`.
    pub fn parse(text: &str) -> Result<Self> {
        let (label, version) = text.split_once(':').unwrap_or((text, ""));
        Ok(Self::new(
            label.trim().parse()?,
            Version::pinned(Some(version.trim()))?,
        ))
    }

    /// As [`Self::parse`], where a name alone is that of an infrastructure provider, unless only other known
    /// providers have it.
    pub fn parse_short(text: &str) -> Result<Vec<Self>> {
        let (name, version) = text.split_once(':').unwrap_or((text, ""));
        let (name, version) = (name.trim(), Version::pinned(Some(version.trim()))?);
        if let Ok(label) = name.parse() {
            return Ok(vec![Self::new(label, version)]);
        }
        let usual = Label::new(ProviderType::Infrastructure, name)?;
        let mut labels = Vec::from_iter(known::labels().filter(|it| it.name() == usual.name()));
        if labels.is_empty() || labels.contains(&usual) {
            labels = vec![usual];
        }
        let providers = labels.into_iter().map(|it| Self::new(it, version.clone()));
        Ok(providers.collect())
    }
}

impl ProviderEntry {
    pub fn check(&self) -> Result<Provider> {
        let settings = match self {
            Self::Short(text) => return Provider::parse(text),
            Self::Full(settings) => settings,
        };
        let named = Provider::parse(&settings.name)?;
        let version = match (named.version, Version::pinned(settings.version.as_deref())?) {
            (Some(first), Some(second)) if first != second => {
                bail!(
                    Problem::new(format!("`name` says {first} and `version` says {second}"))
                        .hint("keep one of them")
                )
            }
            (first, second) => first.or(second),
        };
        let provider = Provider {
            label: named.label,
            version,
            url: given(&settings.url).map(String::from),
            namespace: given(&settings.namespace).map(String::from),
            watch_namespace: given(&settings.watch_namespace).map(String::from),
            variables: as_texts(&settings.variables),
            sha256: given(&settings.sha256)
                .map(|sum| sum.trim_start_matches("sha256:").to_lowercase()),
        };
        let watched = provider
            .watch_namespace
            .as_ref()
            .filter(|watched| *watched != ALL_NAMESPACES);
        for (field, namespace) in [
            ("`namespace`", provider.namespace.as_ref()),
            ("`watchNamespace`", watched),
        ] {
            namespace
                .iter()
                .try_for_each(|namespace| names::check_label(field, namespace))?;
        }
        ensure!(
            provider
                .sha256
                .as_ref()
                .is_none_or(|sum| hex::decode(sum).is_ok_and(|bytes| bytes.len() == 32)),
            Problem::new("`sha256` must be 64 hexadecimal digits")
                .hint("`sha256sum` prints them for the components file")
        );
        Ok(provider)
    }

    /// Checks a step's `providers` and puts them in install order.
    pub fn check_all(entries: &[Self]) -> Result<Vec<Provider>> {
        let mut providers: Vec<Provider> = Vec::new();
        for (index, entry) in entries.iter().enumerate() {
            let provider = entry
                .check()
                .with_context(|| format!("`providers[{index}]`"))?;
            let is_same = |other: &Provider| {
                other.label == provider.label && other.namespace == provider.namespace
            };
            if providers.iter().any(is_same) {
                let message = format!(
                    "`providers[{index}]`: `{}` is named twice for one namespace, where its \
                     objects would overwrite each other",
                    provider.label
                );
                anyhow::bail!(Problem::new(message).hint("remove one of the entries"));
            }
            providers.push(provider);
        }
        providers.sort_by_key(|provider| provider.label.kind());
        Ok(providers)
    }
}

/// What a step says about installing its providers.
#[derive(Clone)]
pub struct InstallSettings {
    pub providers: Vec<Provider>,
    pub allow: Vec<Allow>,
    pub waits_for_controllers: bool,
    /// Present if cluster-api-operator is to manage them.
    pub operator: Option<OperatorRelease>,
}

impl InstallSettings {
    pub fn names(&self, label: &Label) -> bool {
        self.providers.iter().any(|entry| entry.label == *label)
    }
}

/// How cert-manager, which providers need for their webhooks, gets onto the cluster.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(untagged)]
pub enum CertManager {
    /// `auto` installs it where there is none; `external` waits for someone else's.
    Mode(CertManagerMode),
    /// As `auto`, with this release.
    Release(CertManagerRelease),
}

/// `auto` installs cert-manager where there is none; `external` waits for someone else's.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum CertManagerMode {
    Auto,
    External,
}

/// The release of cert-manager to install where there is none.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct CertManagerRelease {
    /// Its version, such as `v1.21.1`.
    pub version: Option<String>,
    /// Where its `cert-manager.yaml` is, in any form that a provider's `url` takes.
    pub url: Option<String>,
}

impl CertManager {
    pub fn check(&self) -> Result<()> {
        if let Self::Release(release) = self {
            Version::pinned(release.version.as_deref()).context("`certManager.version`")?;
        }
        Ok(())
    }
}

/// Whether cluster-api-operator manages the providers.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(untagged)]
pub enum OperatorSetting {
    /// `true` installs the operator where there is none.
    Switch(bool),
    /// As `true`, with this release.
    Release(OperatorRelease),
}

/// The release of cluster-api-operator to install, or to upgrade to.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct OperatorRelease {
    /// Its version, such as `v0.28.0`.
    pub version: Option<String>,
    /// Where its `operator-components.yaml` is, in any form that a provider's `url` takes.
    pub url: Option<String>,
}

impl OperatorSetting {
    /// `None` if the operator is not wanted.
    pub fn check(setting: Option<&Self>) -> Result<Option<OperatorRelease>> {
        Ok(match setting {
            None | Some(Self::Switch(false)) => None,
            Some(Self::Switch(true)) => Some(OperatorRelease::default()),
            Some(Self::Release(release)) => {
                Version::pinned(release.version.as_deref()).context("`operator.version`")?;
                Some(release.clone())
            }
        })
    }
}

impl OperatorRelease {
    pub fn at(version: &Version) -> Self {
        Self {
            version: Some(version.to_string()),
            url: None,
        }
    }

    pub fn is_named(&self) -> bool {
        given(&self.version).or(given(&self.url)).is_some()
    }
}

/// A layout of providers that is refused unless named here: `multiple-instances` for one provider in several
/// namespaces, `shared-namespace` for several providers in one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Allow {
    MultipleInstances,
    SharedNamespace,
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::capi::provider::Images;

    fn check(entries: Value) -> Result<Vec<Provider>> {
        ProviderEntry::check_all(&serde_json::from_value::<Vec<ProviderEntry>>(entries).unwrap())
    }

    #[test]
    fn both_forms_are_read_and_put_in_install_order() {
        let providers =
            check(json!([{"name": "infrastructure-aws", "version": "2.11.1", "url": ""}, "cluster-api:latest"]))
                .unwrap();
        assert!(providers[0].label.is_core() && providers[0].version.is_none());
        assert_eq!(
            providers[1].version.as_ref().unwrap().to_string(),
            "v2.11.1"
        );
        assert_eq!(providers[1].url, None);
    }

    #[test]
    fn settings_are_read_as_porter_sends_them() {
        fn read<T: JsonSchema + serde::de::DeserializeOwned>(input: Value) -> Option<T> {
            crate::settings::read(&input, crate::settings::Templates::Rendered).value
        }
        let entry: ProviderEntry =
            read(json!({"name": "ipam-a", "url": null, "variables": {"ON": true}})).unwrap();
        assert_eq!(entry.check().unwrap().variables["ON"], "true");
        assert!(matches!(
            read(json!("external")),
            Some(CertManager::Mode(CertManagerMode::External))
        ));
        assert!(matches!(
            read(json!({"version": "v1.2.3"})),
            Some(CertManager::Release(_))
        ));
        assert!(read::<CertManager>(json!("extrenal")).is_none());
        assert_eq!(
            read(json!(["shared-namespace"])),
            Some(vec![Allow::SharedNamespace])
        );
        assert_eq!(
            read::<Images>(json!({"all": {"tag": 7}}))
                .unwrap()
                .changed("ipam-a", "x"),
            "x:7"
        );
        assert!(read::<Images>(json!({"all": {"tag": 1.10}})).is_none());
    }

    #[test]
    fn contradictions_name_the_entry() {
        for (entry, expected) in [
            (
                json!({"name": "ipam-a:v1.0.0", "version": "v2.0.0"}),
                "keep one",
            ),
            (json!({"name": "ipam-a", "sha256": "9f"}), "64 hexadecimal"),
            (
                json!({"name": "ipam-a", "watchNamespace": "A"}),
                "`watchNamespace`",
            ),
            (json!("ipam-a:v1.2"), "all three numbers"),
            (json!("cluster-api:v1.0.0"), "named twice"),
        ] {
            let error = format!("{:#}", check(json!(["cluster-api", entry])).err().unwrap());
            assert!(
                error.starts_with("`providers[1]`") && error.contains(expected),
                "{error}"
            );
        }
    }
}

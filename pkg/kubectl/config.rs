//! The mixin's configuration: which programs the image holds, and how a kubectl is chosen.

use anyhow::{Context, Result, anyhow, bail, ensure};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::mirror::Mirror;
use super::release::{self, KubectlRelease};
use super::version::KubernetesVersion;
use crate::error::Problem;
use crate::event;
use crate::settings::{self, Templates};

pub const CONFIG_VARIABLE: &str = "KUBERNETES_MIXIN_CONFIG";
pub(super) const MIRROR_VARIABLE: &str = "KUBERNETES_MIXIN_MIRROR";
const DEFAULT_CLIENT: KubernetesVersion = KubernetesVersion::new(1, 34, 3);
const DEFAULT_MIRROR: &str = "https://dl.k8s.io";
const KIND_RELEASES: &str = "https://github.com/kubernetes-sigs/kind/releases/download";

/// Which kubectl versions the image holds, and how one is fitted to each cluster.
#[derive(Clone, Default, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Config {
    /// The kubectl built into the image: `v1.34.3`, `"1.34"` for its newest patch, or `latest`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(regex(pattern = release::PATTERN))]
    pub client_version: Option<String>,
    /// More kubectl versions to build into the image, for clusters with no way out.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(inner(regex(pattern = release::PATTERN)))]
    pub extra_client_versions: Vec<String>,
    /// Where kubectl is downloaded from: a base URL with the layout of `https://dl.k8s.io`, the default.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mirror: Option<String>,
    /// How a kubectl is chosen, and downloaded if need be, when a step runs.
    pub dynamic_download: DynamicDownload,
    /// Build kind and Docker's client into the image, for a local cluster.
    #[serde(skip_serializing)]
    local_cluster: Option<LocalClusterTools>,
    /// A mirror given at run time, which may hold credentials, and the variable that gave it.
    #[serde(skip)]
    private_mirror: Option<(&'static str, String)>,
}

#[derive(Clone, Deserialize, JsonSchema)]
#[serde(untagged)]
enum LocalClusterTools {
    Switch(bool),
    From {
        /// Where kind is downloaded from: a base URL with `VERSION/kind-linux-ARCH`. Default: the folder `kind` of the
        /// mixin's `mirror` if that is given, else kind's releases on GitHub.
        mirror: Option<String>,
    },
}

/// Where `build` gets kind.
pub enum KindSource {
    Own(Mirror),
    BesideKubectl,
}

#[derive(Clone, Copy, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct DynamicDownload {
    /// How much of the server's version kubectl has to match.
    pub version_match: VersionMatch,
    /// Keep the kubectl on `PATH` when it is newer than the server.
    pub use_backwards_compatible: bool,
    /// Never download when a step runs; use the nearest kubectl at hand.
    pub disabled: bool,
}

impl Default for DynamicDownload {
    fn default() -> Self {
        Self {
            version_match: VersionMatch::Minor,
            use_backwards_compatible: true,
            disabled: false,
        }
    }
}

/// `minor` compares X.Y, and `exact` compares X.Y.Z.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum VersionMatch {
    Minor,
    Exact,
}

/// Leaves out the mirror, which may hold credentials.
impl std::fmt::Debug for Config {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Config")
            .field("dynamic_download", &self.dynamic_download)
            .finish_non_exhaustive()
    }
}

impl Config {
    /// The configuration that `build` left in the image, with the overrides of whoever runs the bundle.
    pub fn from_environment() -> Result<Self> {
        let config = variable(CONFIG_VARIABLE)
            .map(|json| Self::from_json(&json))
            .transpose();
        let config =
            config.with_context(|| format!("`{CONFIG_VARIABLE}` is not a valid configuration"))?;
        Ok(config.unwrap_or_default().with_environment_overrides())
    }

    fn from_json(json: &str) -> Result<Self> {
        let reading = settings::read::<Self>(&serde_json::from_str(json)?, Templates::Rendered);
        for unknown in &reading.unknown {
            event::warn(format_args!("`{CONFIG_VARIABLE}`: {unknown}"));
        }
        let mut config = reading.value.with_context(|| reading.problems.join("\n"))?;
        config.private_mirror =
            not_blank(&config.mirror.take()).map(|mirror| (CONFIG_VARIABLE, mirror.to_owned()));
        config.mirror()?;
        config.check()?;
        Ok(config)
    }

    pub fn with_environment_overrides(self) -> Self {
        let mirror = variable(MIRROR_VARIABLE).map(|mirror| (MIRROR_VARIABLE, mirror));
        Self {
            private_mirror: mirror.or(self.private_mirror),
            ..self
        }
    }

    /// Checks what an author wrote in `porter.yaml`.
    pub fn check(&self) -> Result<()> {
        self.client_release()?;
        self.extra_releases()?;
        self.kind_source()?;
        self.public_mirror().map(drop)
    }

    /// `None` when the image gets no kind.
    pub fn kind_source(&self) -> Result<Option<KindSource>> {
        let own = match &self.local_cluster {
            None | Some(LocalClusterTools::Switch(false)) => return Ok(None),
            Some(LocalClusterTools::Switch(true)) => None,
            Some(LocalClusterTools::From { mirror }) => not_blank(mirror),
        };
        if own.is_none() && not_blank(&self.mirror).is_some() {
            return Ok(Some(KindSource::BesideKubectl));
        }
        let text = own.unwrap_or(KIND_RELEASES);
        let mirror: Mirror = field("localCluster.mirror", text, str::parse)?;
        ensure!(
            !mirror.has_secrets(),
            Problem::new("credentials or a query in `localCluster.mirror` would be published")
                .hint("put kind in the folder `kind` of `mirror`, which takes a build secret")
        );
        Ok(Some(KindSource::Own(mirror)))
    }

    pub fn client_release(&self) -> Result<KubectlRelease> {
        match not_blank(&self.client_version) {
            Some(text) => field("clientVersion", text, str::parse),
            None => Ok(KubectlRelease::Exact {
                version: DEFAULT_CLIENT,
                pre_release: String::new(),
            }),
        }
    }

    pub fn extra_releases(&self) -> Result<Vec<KubectlRelease>> {
        let texts = self.extra_client_versions.iter().enumerate();
        texts
            .map(|(index, text)| field(&format!("extraClientVersions[{index}]"), text, str::parse))
            .collect()
    }

    /// The mirror that `porter.yaml` names, which anyone who can pull the bundle may read.
    pub fn public_mirror(&self) -> Result<Mirror> {
        field(
            "mirror",
            not_blank(&self.mirror).unwrap_or(DEFAULT_MIRROR),
            |text| {
                let mirror: Mirror = text.parse()?;
                ensure!(
                    !mirror.has_secrets(),
                    Problem::new(
                        "credentials or a query here would be published in the bundle's image and \
                         shown in build logs"
                    )
                    .hint(format!(
                        "write `{mirror}`, and give the whole URL as the build secret \
                         `{MIRROR_VARIABLE}` and, at run time, in the variable of that name"
                    ))
                );
                Ok(mirror)
            },
        )
    }

    pub(super) fn mirror(&self) -> Result<Mirror> {
        match &self.private_mirror {
            Some((variable, text)) => text
                .parse()
                .map_err(|error| anyhow!("the mirror in `{variable}`: {error}")),
            None => self.public_mirror(),
        }
    }
}

fn field<T>(name: &str, text: &str, parse: impl FnOnce(&str) -> Result<T>) -> Result<T> {
    if settings::has_template(text) {
        bail!(
            Problem::new(format!(
                "`{name}` holds a template, but Porter does not render templates under `mixins`"
            ))
            .hint("write the value itself")
        );
    }
    parse(text).map_err(|error| anyhow!("`{name}`: {error}"))
}

fn not_blank(text: &Option<String>) -> Option<&str> {
    text.as_deref().filter(|text| !text.trim().is_empty())
}

fn variable(name: &str) -> Option<String> {
    let value = std::env::var_os(name)?.to_string_lossy().into_owned();
    Some(value).filter(|value| !value.trim().is_empty())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_bad_value_is_reported_by_its_field() {
        for (config, expected) in [
            (
                json!({"clientVersion": "newest"}),
                "`clientVersion`: `newest` is not a version",
            ),
            (
                json!({"clientVersion": "${ bundle.custom.kubectl }"}),
                "Porter does not render templates",
            ),
            (
                json!({"mirror": "https://{{ bundle.custom.host }}"}),
                "`mirror` holds a template",
            ),
            (
                json!({"extraClientVersions": ["1.31", "1"]}),
                "`extraClientVersions[1]`: `1` is not a version",
            ),
            (
                json!({"mirror": "example.com"}),
                "`mirror`: `example.com` is not an HTTP or HTTPS URL",
            ),
            (
                json!({"mirror": "https://me:hunter2@example.com/k8s"}),
                "write `https://example.com/k8s`",
            ),
            (
                json!({"mirror": "https://example.com/k8s?key=hunter2"}),
                "write `https://example.com/k8s`",
            ),
        ] {
            let error = serde_json::from_value::<Config>(config)
                .unwrap()
                .check()
                .unwrap_err()
                .to_string();
            assert!(
                error.contains(expected)
                    && error.contains("\nhint: ")
                    && !error.contains("hunter2"),
                "{error}"
            );
        }
    }

    #[test]
    fn a_mirror_given_at_run_time_may_hold_credentials_and_is_never_written_out() {
        let config = Config::from_json(r#"{"mirror": "https://me:hunter2@example.com"}"#).unwrap();
        assert!(config.mirror().unwrap().has_secrets());
        assert!(!format!("{config:?} {}", json!(config)).contains("hunter2"));
    }
}

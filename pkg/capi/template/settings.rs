//! What a step says about clusters.

use anyhow::{Context, Result, bail, ensure};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::capi::api::IDENTITY;
use crate::capi::provider::{Provider, Version};
use crate::capi::variables::{Values, Variables};
use crate::error::Problem;
use crate::object::names;
use crate::object::secrets::MASK;
use crate::settings::given;
use crate::yaml::{GivenVariables, as_texts};

pub const KUBERNETES_VERSION: &str = "KUBERNETES_VERSION";
const CONTROL_PLANE_MACHINE_COUNT: &str = "CONTROL_PLANE_MACHINE_COUNT";
pub const WORKER_MACHINE_COUNT: &str = "WORKER_MACHINE_COUNT";
/// The variables that an entry has fields for, besides those of its identity.
pub const BUILT_IN: [&str; 3] = [
    KUBERNETES_VERSION,
    CONTROL_PLANE_MACHINE_COUNT,
    WORKER_MACHINE_COUNT,
];
/// Each count's variable, and its default, which is also its least value.
const COUNTS: [(&str, u32); 2] = [(CONTROL_PLANE_MACHINE_COUNT, 1), (WORKER_MACHINE_COUNT, 0)];

/// A workload cluster, made from a template.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ClusterEntry {
    /// The Cluster's name, which the template gets as `CLUSTER_NAME`.
    pub name: String,
    /// The namespace of its objects. Default: the step's.
    pub namespace: Option<String>,
    /// The provider whose release has the template and its ClusterClass, as `LABEL` or `LABEL:VERSION`.
    /// An installed version wins over that one.
    /// Default: the only infrastructure provider that is installed or named in this step.
    provider: Option<String>,
    /// Which of the provider's templates to use: `cluster-template-FLAVOR.yaml`. Default: `cluster-template.yaml`.
    flavor: Option<String>,
    /// A template of your own: a file, a URL, or `configmap/NAME`, with `/KEY` if the key is not `template`.
    template: Option<String>,
    /// The version of Kubernetes, such as `v1.34.3`. Left out, an existing cluster keeps its version.
    kubernetes_version: Option<String>,
    /// The number of control plane machines. Left out, a new cluster gets 1 and an existing one keeps its number.
    control_plane_machine_count: Option<u32>,
    /// The number of worker machines. Left out, a new cluster gets 0 and an existing one keeps its number.
    worker_machine_count: Option<u32>,
    /// Values for the template's variables. They win over the step's. `***` keeps the value that is stored.
    #[serde(default)]
    pub variables: GivenVariables,
    /// Files, folders, globs and URLs that go to this cluster as soon as it answers, such as its network plugin.
    #[serde(default)]
    pub manifests: Vec<String>,
    /// Move the cluster into itself. The step's own cluster is then only the bootstrap cluster.
    pub self_managed: Option<SelfManagedFields>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SelfManagedFields {
    /// The file that keeps the cluster's kubeconfig, which is the only way to it. A bundle must have it as `state`.
    pub kube_config: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum TemplateSource {
    /// From a provider's release; no flavor is its default template.
    Flavor(Option<String>),
    /// A file or URL.
    Location(String),
    ConfigMap {
        name: String,
        key: String,
    },
}

/// A cluster entry that has been checked.
#[derive(Clone)]
pub struct CheckedEntry {
    pub name: String,
    pub namespace: Option<String>,
    pub provider: Option<Provider>,
    pub source: TemplateSource,
    /// Its `variables`, with its fields over them.
    values: Values,
}

impl ClusterEntry {
    pub fn check(&self) -> Result<CheckedEntry> {
        names::check_subdomain("cluster name", &self.name)?;
        let namespace = given(&self.namespace).map(String::from);
        namespace
            .iter()
            .try_for_each(|namespace| names::check_label("`namespace`", namespace))?;
        let version = given(&self.kubernetes_version).map(String::from);
        version
            .as_deref()
            .map(str::parse::<Version>)
            .transpose()
            .context("`kubernetesVersion`")?;
        ensure!(
            self.control_plane_machine_count != Some(0),
            "`controlPlaneMachineCount` must be at least 1"
        );

        let mut values = as_texts(&self.variables);
        values.extend(version.map(|version| (KUBERNETES_VERSION.into(), version)));
        for ((name, _), count) in COUNTS
            .into_iter()
            .zip([self.control_plane_machine_count, self.worker_machine_count])
        {
            values.extend(count.map(|count| (name.into(), count.to_string())));
        }
        let provider = given(&self.provider)
            .map(Provider::parse)
            .transpose()
            .context("`provider`")?;
        Ok(CheckedEntry {
            name: self.name.clone(),
            namespace,
            provider,
            source: self.source()?,
            values,
        })
    }

    /// Checks a step's `clusters`.
    pub fn check_all(entries: &[Self]) -> Result<Vec<CheckedEntry>> {
        let mut clusters: Vec<CheckedEntry> = Vec::new();
        for (index, entry) in entries.iter().enumerate() {
            let cluster = entry
                .check()
                .with_context(|| format!("`clusters[{index}]`"))?;
            let is_same = |other: &CheckedEntry| {
                // One template may hold a cluster's class, and another the cluster.
                other.name == cluster.name
                    && other.namespace == cluster.namespace
                    && other.source == cluster.source
            };
            if clusters.iter().any(is_same) {
                let message = format!("`clusters[{index}]`: `{}` is named twice", cluster.name);
                anyhow::bail!(Problem::new(message).hint("give each cluster its own `name`"));
            }
            clusters.push(cluster);
        }
        Ok(clusters)
    }

    fn source(&self) -> Result<TemplateSource> {
        Ok(
            match (
                given(&self.flavor).map(String::from),
                given(&self.template).map(String::from),
            ) {
                (Some(_), Some(_)) => bail!(
                    Problem::new("`flavor` and `template` both name a template")
                        .hint("keep one of them")
                ),
                (Some(flavor), None) if !names::is_file_name(&flavor) => {
                    bail!(
                        Problem::new(format!("`{flavor}` is not a flavor"))
                            .hint("a file or URL goes in `template`")
                    )
                }
                (flavor, None) => TemplateSource::Flavor(flavor),
                (None, Some(template)) => match template.strip_prefix("configmap/") {
                    Some(rest) => {
                        let (name, key) = rest.split_once('/').unwrap_or((rest, "template"));
                        names::check_subdomain("ConfigMap name", name)?;
                        TemplateSource::ConfigMap {
                            name: name.into(),
                            key: key.into(),
                        }
                    }
                    None => TemplateSource::Location(template),
                },
            },
        )
    }
}

pub fn default_counts() -> Values {
    COUNTS
        .map(|(name, count)| (name.into(), count.to_string()))
        .into()
}

impl CheckedEntry {
    pub fn identity(&self, namespace: &str) -> Values {
        IDENTITY
            .into_iter()
            .zip([&self.name, namespace])
            .map(|(name, value)| (name.into(), value.into()))
            .collect()
    }

    /// With the `stored` value in place of each mask. Where none is stored, the step must give one.
    pub fn unmasked(&self, stored: &Values, step: &Variables) -> Result<Self> {
        let mut entry = self.clone();
        for (name, value) in &mut entry.values {
            if value == MASK {
                let kept = stored.get(name).map(String::as_str).or(step.get(name));
                let kept = kept.with_context(|| {
                    let message =
                        format!("the variable `{name}` is `{MASK}`, but no value is stored");
                    Problem::new(message).hint("give its value, here or in the environment")
                })?;
                *value = kept.into();
            }
        }
        Ok(entry)
    }

    /// Its own variables over the step's, with no defaults.
    pub fn given(&self, step: &Variables) -> Variables {
        step.overridden_by(&self.values)
    }

    /// The variables for its templates in `namespace`. Give `step` what an earlier run stored first, with
    /// `falling_back_to`, so that the default counts apply to a new cluster only.
    pub fn variables(&self, step: &Variables, namespace: &str) -> Result<Variables> {
        names::check_label("namespace", namespace)?;
        let variables = self
            .given(step)
            .overridden_by(&self.identity(namespace))
            .falling_back_to(&default_counts());
        for (name, least) in COUNTS {
            ensure!(
                variables
                    .get(name)
                    .and_then(|count| count.parse::<u32>().ok())
                    .is_some_and(|count| count >= least),
                "cluster `{}`: the variable `{name}` must be a whole number of at least {least}",
                self.name
            );
        }
        ensure!(
            variables
                .get(KUBERNETES_VERSION)
                .is_none_or(|version| version.parse::<Version>().is_ok()),
            Problem::new(format!(
                "cluster `{}`: the variable `{KUBERNETES_VERSION}` is not a version",
                self.name
            ))
            .hint("write it as in `v1.34.3`")
        );
        Ok(variables)
    }
}

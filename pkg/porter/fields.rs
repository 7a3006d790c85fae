//! A step as typed. The schema is generated from these types, comments included.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::capi::local::Local;
use crate::capi::pivot::{Export, Import, Move};
use crate::capi::provider::{Allow, CertManager, Images, OperatorSetting, ProviderEntry};
use crate::capi::provider::{CatalogSettings, Gaps};
use crate::capi::template::ClusterEntry;
use crate::engine::ReadyWhen;
use crate::settings::{Timeout, given};
use crate::yaml::{GivenVariables, as_texts};

/// Applies manifests, Cluster API providers and clusters; on uninstall, deletes them.
#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct StepFields {
    /// What Porter prints before the step.
    pub description: Option<String>,
    /// A file of steps to run in place of this one, in reverse on uninstall. `dryRun`, `status`, `context`,
    /// `kubeConfig` and `timeout` beside it hold for all of them.
    pub include: Option<String>,
    /// The namespace of the step's objects. Default: each object's own, else the kubeconfig's.
    pub namespace: Option<String>,
    /// Create the step's namespace if it does not exist. It is never deleted.
    pub create_namespace: Option<bool>,
    /// Files, folders, globs and URLs, as `kubectl -f` takes them.
    #[serde(default)]
    pub manifests: Vec<String>,
    /// Whether the folders in `manifests` are read with their subfolders. Default: they are not, and a step that
    /// prunes fails if a subfolder holds manifests.
    pub recursive: Option<bool>,
    /// Folders or URLs of kustomizations.
    #[serde(default)]
    pub kustomize: Vec<String>,
    /// Values for `${NAME}` in manifests, providers and cluster templates. One may be a map or a list where it is a
    /// whole value.
    pub variables: Option<GivenVariables>,
    /// YAML files of variables. Later files win, and `variables` wins over all.
    #[serde(default)]
    pub variables_from: Vec<String>,
    /// A label selector. Only the manifests that match it are used.
    pub selector: Option<String>,
    /// The kubeconfig's context to use.
    pub context: Option<String>,
    /// The path of the kubeconfig to use.
    pub kube_config: Option<String>,
    /// Use the installation's own kind cluster, which an install makes if need be. Uninstall removes it once it holds no Cluster.
    pub local: Option<Local>,
    /// Refuse unknown fields. Default: true.
    pub validate: Option<bool>,
    /// Record the command in each object's `kubernetes.io/change-cause` annotation.
    pub record: Option<bool>,
    /// Wait until deleted objects are gone, and until providers' controllers are ready. For other readiness, use
    /// `waitFor`. Default: true.
    pub wait: Option<bool>,
    /// Delete and recreate an object whose immutable fields change; on uninstall, delete with no grace period.
    pub force: Option<bool>,
    /// Seconds that deleted pods get to stop. 0 implies `force`.
    pub grace_period: Option<i64>,
    /// Take back fields that others have changed. Default: true.
    pub overwrite: Option<bool>,
    /// Delete objects that match `selector` and are no longer in the manifests.
    pub prune: Option<bool>,
    /// The bound on each wait: seconds, or a duration such as `10m`. 0 is no bound.
    pub timeout: Option<Timeout>,
    /// Use server-side apply.
    pub server_side: Option<bool>,
    /// Roll a workload when a ConfigMap or Secret of the step that its pods use changes.
    pub restart_on_change: Option<bool>,
    /// A name under which to remember what was applied, so that what a later version drops is removed.
    pub apply_set: Option<String>,
    /// What to wait for after applying: `ready` for every object of the step, or a list.
    pub wait_for: Option<WaitFor>,
    /// When the objects of a kind are ready, as CEL. It wins over the built-in rules.
    #[serde(default)]
    pub ready_when: Vec<ReadyWhen>,
    /// Show what would change, and write nothing. Default: true in a `dry-run` action, else false.
    pub dry_run: Option<bool>,
    /// Write nothing, and report whether what the step names is ready and as written. Fails if it is not ready.
    pub status: Option<bool>,
    /// On uninstall, what to do when the cluster is gone. Default: `fail`.
    pub if_unreachable: Option<IfUnreachable>,
    /// Values to hand to later steps and to Porter.
    #[serde(default)]
    pub outputs: Vec<OutputFields>,
    /// Cluster API providers.
    #[serde(default)]
    pub providers: Vec<ProviderEntry>,
    /// Have cluster-api-operator manage the providers, and install it if need be. On uninstall, it goes with its last
    /// provider.
    pub operator: Option<OperatorSetting>,
    /// The path or URL of a `clusterctl.yaml`.
    pub clusterctl_config: Option<String>,
    /// How cert-manager gets onto the cluster. Default: `auto`.
    pub cert_manager: Option<CertManager>,
    /// Image overrides, by `*` or an image's name; for providers also by `all`, `LABEL` or `LABEL/IMAGE`.
    #[serde(default)]
    pub images: Images,
    /// Names of Secrets to add to the `imagePullSecrets` of the step's pods and service accounts.
    #[serde(default)]
    pub pull_secrets: Vec<String>,
    /// Layouts of providers that are otherwise refused.
    #[serde(default)]
    pub allow: Vec<Allow>,
    /// A folder, URL or `.tar.gz`, as `vendor` writes it, that serves every provider, template and manifest URL.
    pub repository: Option<String>,
    /// On uninstall, also delete the providers' CRDs that have no instances.
    #[serde(rename = "deleteCRDs")]
    pub delete_crds: Option<bool>,
    /// On uninstall, also delete the providers' Namespaces.
    pub delete_namespaces: Option<bool>,
    /// Cluster API clusters.
    #[serde(default)]
    pub clusters: Vec<ClusterEntry>,
    /// For plans: the URL at which to call a runtime extension, by the name of its ExtensionConfig.
    #[serde(default)]
    pub extension_endpoints: BTreeMap<String, String>,
    /// Move clusters from the step's cluster to another.
    #[serde(rename = "move")]
    pub move_clusters: Option<Move>,
    /// Write clusters' objects to a folder or `.tar.gz`.
    pub export: Option<Export>,
    /// Create clusters' objects from an export.
    pub import: Option<Import>,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum IfUnreachable {
    Fail,
    Skip,
}

#[derive(Clone, Deserialize, JsonSchema)]
#[serde(untagged)]
pub enum WaitFor {
    Everything(Ready),
    List(Vec<Wait>),
}

#[derive(Clone, Deserialize, JsonSchema)]
#[serde(untagged)]
pub enum Wait {
    Everything(Ready),
    One(WaitFields),
}

/// Every object of the step is ready.
#[derive(Clone, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Ready {
    Ready,
}

/// One object to wait for. With neither `condition` nor `jsonPath`, until it is ready.
#[derive(Clone, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct WaitFields {
    /// `TYPE/NAME`, as kubectl takes it.
    pub resource: String,
    /// Default: where the step applied it, else the step's namespace.
    pub namespace: Option<String>,
    /// A condition that must be `True`, or have the status given as `value` or after `=`.
    pub condition: Option<String>,
    /// A kubectl JSONPath that must print something, or print `value`.
    pub json_path: Option<String>,
    /// What `jsonPath` must print, or the status that `condition` must have.
    pub value: Option<String>,
}

/// A value for later steps: part of an object, a cluster's kubeconfig, or a report.
#[derive(Clone, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct OutputFields {
    /// The name under which Porter gets it.
    pub name: String,
    /// The object's type, as kubectl takes it.
    pub resource_type: Option<String>,
    /// The object's name.
    pub resource_name: Option<String>,
    /// The object's namespace. Default: where the step applied it, else the step's, else the kubeconfig's.
    pub namespace: Option<String>,
    /// A kubectl JSONPath, such as `{.spec.clusterIP}`.
    pub json_path: Option<String>,
    /// Decode the value from base64, as Secret data needs.
    pub base64_decode: Option<bool>,
    /// Wait until the object exists and the value is not empty.
    pub wait: Option<bool>,
    /// The name of a Cluster whose kubeconfig this is.
    pub kube_config_of: Option<String>,
    /// A JSON report: the installed `providers`, or the step's `changes`.
    pub report: Option<Report>,
    /// A file to write the value to as well, readable by its owner alone.
    pub path: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Report {
    Providers,
    Changes,
}

impl StepFields {
    pub fn namespace(&self) -> Option<&str> {
        given(&self.namespace)
    }

    pub fn selector(&self) -> Option<&str> {
        given(&self.selector).filter(|selector| !selector.trim().is_empty())
    }

    pub fn apply_set(&self) -> Option<&str> {
        given(&self.apply_set)
    }

    pub fn catalog_settings(&self) -> CatalogSettings {
        CatalogSettings {
            clusterctl_config: self.clusterctl_config.clone(),
            repository: self.repository.clone(),
            gaps: Gaps::Refused,
            cert_manager: self.cert_manager.clone(),
            images: self.images.clone(),
            variables: self.variables.as_ref().map(as_texts).unwrap_or_default(),
        }
    }

    pub fn is_forced(&self) -> bool {
        self.force == Some(true) || self.grace_period == Some(0)
    }

    pub fn has_manifests(&self) -> bool {
        !self.manifests.is_empty() || !self.kustomize.is_empty()
    }

    pub fn waits_for_ready(&self) -> bool {
        match &self.wait_for {
            Some(WaitFor::List(waits)) => {
                waits.iter().any(|wait| matches!(wait, Wait::Everything(_)))
            }
            other => other.is_some(),
        }
    }

    pub fn wait_targets(&self) -> Vec<&WaitFields> {
        let Some(WaitFor::List(waits)) = &self.wait_for else {
            return Vec::new();
        };
        waits
            .iter()
            .filter_map(|wait| {
                if let Wait::One(target) = wait {
                    Some(target)
                } else {
                    None
                }
            })
            .collect()
    }
}

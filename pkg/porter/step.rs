//! A step as meant: checked once, with every default filled in.

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::fields::Report;
use crate::capi::local::LocalNode;
use crate::capi::provider::CatalogSettings;
use crate::client::ApiResource;
use crate::engine::{Options, ReadyRule};
use crate::kubectl::Target;
use crate::object::ObjectId;
use crate::source::Work;
use crate::transform::TransformSettings;

pub struct Step {
    pub description: Option<String>,
    pub target: Target,
    /// In place of `target`: how to make the local cluster.
    pub local: Option<LocalNode>,
    /// Whether the local cluster is used where there is no kubeconfig at all.
    pub may_go_local: bool,
    /// What its clusters get once they answer.
    pub setups: Vec<ClusterSetup>,
    /// What runs in its place.
    pub self_managed: Option<Box<SelfManaged>>,
    pub namespace: Option<String>,
    pub is_dry_run: bool,
    /// Whether the step is passed over when its cluster may be gone.
    pub skips_unreachable: bool,
    pub work: Work,
    pub options: Options,
    pub catalog: CatalogSettings,
    pub transforms: TransformSettings,
    /// Whether every object of the step is awaited.
    pub waits_for_ready: bool,
    pub waits: Vec<ObjectWait>,
    pub ready_when: Vec<ReadyRule>,
    pub outputs: Vec<StepOutput>,
    pub extension_endpoints: BTreeMap<String, String>,
}

pub struct ClusterSetup {
    pub name: String,
    pub namespace: Option<String>,
    pub manifests: Option<Step>,
    /// The file that keeps its kubeconfig.
    pub kubeconfig: Option<PathBuf>,
    /// It is the very cluster that the step runs on.
    pub is_management_cluster: bool,
}

/// The stages of a cluster that manages itself. Each is told at its turn which cluster it runs on.
pub struct SelfManaged {
    pub cluster: ObjectId,
    /// False where the cluster's namespace is only the default.
    pub names_namespace: bool,
    pub kubeconfig: PathBuf,
    /// The step without its waits and outputs.
    pub creation: Step,
    /// Installs them, in any action.
    pub providers: Step,
    pub moving: Step,
    /// The step without its cluster's `manifests`, for a run that has just applied them.
    pub adoption: Step,
    /// The whole step.
    pub management: Step,
    /// Creates what is absent of the step's own manifests, if it has any.
    pub supplies: Option<Step>,
    /// Deletes the ClusterClasses and templates among those manifests.
    pub class_removal: Option<Step>,
    /// The step without its providers.
    pub deletion: Step,
    pub provider_removal: Step,
}

/// An object as kubectl names it.
pub struct NamedObject {
    pub resource_type: String,
    pub name: String,
    pub namespace: Option<String>,
}

pub struct ObjectWait {
    pub object: NamedObject,
    pub goal: Goal,
}

pub enum Goal {
    Ready,
    Condition {
        name: String,
        status: String,
    },
    /// With no `value`, anything that it prints will do.
    JsonPath {
        template: String,
        value: Option<String>,
    },
}

pub struct StepOutput {
    pub name: String,
    pub source: OutputSource,
    /// A file that gets the value too.
    pub path: Option<PathBuf>,
}

pub enum OutputSource {
    Object(ObjectField),
    KubeConfigOf {
        cluster: String,
        namespace: Option<String>,
    },
    Report(Report),
}

pub struct ObjectField {
    pub object: NamedObject,
    pub json_path: String,
    pub is_base64: bool,
    /// Until the object exists and the value is not empty.
    pub waits: bool,
}

impl OutputSource {
    pub fn is_secret(&self) -> bool {
        match self {
            Self::Object(ObjectField {
                object, json_path, ..
            }) => {
                ApiResource::secrets().answers_to(&object.resource_type)
                    && !json_path.contains("metadata")
            }
            Self::KubeConfigOf { .. } => true,
            Self::Report(_) => false,
        }
    }
}

impl Step {
    /// Whether it is to change any.
    pub fn has_objects(&self) -> bool {
        !matches!(self.work, Work::Nothing | Work::Status(_))
    }

    pub fn is_status(&self) -> bool {
        matches!(self.work, Work::Status(_))
    }

    /// The JSONPaths of its outputs and waits.
    pub fn json_paths(&self) -> Vec<&str> {
        let mut templates = Vec::new();
        for output in &self.outputs {
            if let OutputSource::Object(field) = &output.source {
                templates.push(field.json_path.as_str());
            }
        }
        for wait in &self.waits {
            if let Goal::JsonPath { template, .. } = &wait.goal {
                templates.push(template);
            }
        }
        templates
    }
}

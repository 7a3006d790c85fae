//! What providers need on a cluster and is no provider: cert-manager and cluster-api-operator, each one file.

use anyhow::Result;

use super::{CERT_MANAGER, CLUSTERCTL_LABEL, CORE_LABEL, Document, Images, OPERATOR, Version};
use crate::object::{Fields, FieldsMut, Object};
use crate::yaml;

pub struct Tool {
    /// Its folder in a repository, and its key in `images`.
    pub(super) name: &'static str,
    pub(super) default_version: &'static str,
    pub(super) default_url: &'static str,
    pub(super) usual_file: &'static str,
    /// The value of its objects' `CORE_LABEL`.
    pub(super) mark: &'static str,
    version_annotation: &'static str,
    is_clusterctls: bool,
}

impl Tool {
    pub const CERT_MANAGER: Self = Self {
        name: CERT_MANAGER,
        default_version: "v1.21.1",
        default_url: "https://github.com/cert-manager/cert-manager",
        usual_file: "cert-manager.yaml",
        mark: CERT_MANAGER,
        version_annotation: "cert-manager.clusterctl.cluster.x-k8s.io/version",
        is_clusterctls: true,
    };

    pub const OPERATOR: Self = Self {
        name: OPERATOR,
        default_version: "v0.28.0",
        default_url: "https://github.com/kubernetes-sigs/cluster-api-operator",
        usual_file: "operator-components.yaml",
        mark: "capi-operator",
        version_annotation: "kubernetes.porter.sh/operator-version",
        is_clusterctls: false,
    };

    /// Matches its objects.
    pub(super) fn selector(&self) -> String {
        format!("{CORE_LABEL}={}", self.mark)
    }

    /// The version that an object was installed with, if it was marked.
    pub(super) fn version_of(&self, live: &serde_json::Value) -> Option<Version> {
        live.annotation(self.version_annotation)?.parse().ok()
    }
}

pub struct ToolFile {
    pub(super) tool: &'static Tool,
    pub version: Version,
    pub(super) name: String,
    pub(super) document: Document,
}

impl ToolFile {
    /// Marked as clusterctl marks them. The file may span namespaces, and takes no variables.
    pub fn render(&self, images: &Images) -> Result<Vec<Object>> {
        let tool = self.tool;
        images.check_for(tool.name)?;
        let mut objects = yaml::parse_objects(&self.document.text()?, &self.document.source)?;
        for Object { value, .. } in &mut objects {
            images.apply(tool.name, value);
            if tool.is_clusterctls {
                value.set_label(CLUSTERCTL_LABEL, "");
            }
            value.set_label(CORE_LABEL, tool.mark);
            value.set_annotation(tool.version_annotation, &self.version.to_string());
        }
        Ok(objects)
    }
}

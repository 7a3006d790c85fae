//! cert-manager's release file to the objects that install it.

use anyhow::Result;

use super::{CERT_MANAGER, CLUSTERCTL_LABEL, CORE_LABEL, Document, Images, Version};
use crate::object::{FieldsMut, Object};
use crate::yaml;

pub const CERT_MANAGER_VERSION_ANNOTATION: &str =
    "cert-manager.clusterctl.cluster.x-k8s.io/version";
pub(super) const DEFAULT_VERSION: &str = "v1.21.1";
pub(super) const DEFAULT_URL: &str = "https://github.com/cert-manager/cert-manager";
pub(super) const USUAL_FILE: &str = "cert-manager.yaml";

pub struct CertManagerFile {
    pub version: Version,
    pub(super) name: String,
    pub(super) document: Document,
}

impl CertManagerFile {
    /// Marked as clusterctl marks them. The file spans namespaces and takes no variables.
    pub fn render(&self, images: &Images) -> Result<Vec<Object>> {
        let mut objects = yaml::parse_objects(&self.document.text()?, &self.document.source)?;
        for Object { value, .. } in &mut objects {
            images.apply(CERT_MANAGER, value);
            value.set_label(CLUSTERCTL_LABEL, "");
            value.set_label(CORE_LABEL, CERT_MANAGER);
            value.set_annotation(CERT_MANAGER_VERSION_ANNOTATION, &self.version.to_string());
        }
        Ok(objects)
    }
}

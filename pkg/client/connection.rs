//! What is known of a cluster that has answered, and the way to it.

use std::sync::Arc;

use super::documents::Documents;
use super::kubeconfig::Context;
use super::notices::Notices;
use super::proxy::Proxy;
use crate::event;
use crate::kubectl::{Kubectl, KubernetesVersion, Target};
use crate::settings::Timeout;

/// A cluster that has answered. Dropping it closes the connection.
pub struct Client {
    pub context: Context,
    pub kubectl_version: KubernetesVersion,
    pub server_version: KubernetesVersion,
    /// How long a failure that passes by itself is retried.
    pub retry_timeout: Timeout,
    pub(super) target: Target,
    /// The kubectl that fits this cluster.
    pub(super) kubectl: Kubectl,
    pub(super) kube: kube::Client,
    pub(super) proxy: Arc<Proxy>,
    pub(super) documents: Documents,
    pub(super) notices: Arc<Notices>,
}

impl Client {
    /// The same for every step that reaches this server.
    pub fn key(&self) -> String {
        self.context
            .server
            .as_ref()
            .map_or_else(|| self.target.key(), ToString::to_string)
    }

    pub fn warn_once(&self, text: &str) {
        if self.notices.is_new(text) {
            event::warn(text);
        }
    }
}

//! The providers that come with the first one on a cluster.

use crate::capi::provider::{Label, Provider, ProviderType};

/// What a cluster with no core provider gets besides `named`: core, and kubeadm for each of its two types
/// of which no provider is named.
pub fn implied(named: &[Provider]) -> Vec<Label> {
    let kubeadm = [ProviderType::Bootstrap, ProviderType::ControlPlane]
        .map(|kind| Label::new(kind, "kubeadm").ok());
    let defaults = [Label::core()]
        .into_iter()
        .chain(kubeadm.into_iter().flatten());
    defaults
        .filter(|label| {
            !named
                .iter()
                .any(|provider| provider.label.kind() == label.kind())
        })
        .collect()
}

//! What all the sources of one step share.

use super::origins::Origins;
use super::settings::ActionName;
use crate::capi::provider::Provider;
use crate::client::Client;
use crate::engine::{ClusterView, Installation, Options, Planned};
use crate::transform::{Provenance, Resolver, Transforms};

#[derive(Clone, Copy)]
pub struct StepContext<'a> {
    pub view: ClusterView<'a>,
    pub action: &'a ActionName,
    pub installation: &'a Installation,
    /// The step's own.
    pub namespace: Option<&'a str>,
    pub options: Options,
    pub origins: &'a Origins,
    pub transforms: &'a Transforms,
    /// Those of all the action's steps, as far as they can be read yet.
    pub named_providers: &'a [Provider],
    /// For a move, unless a preview could not reach it.
    pub move_target: Option<MoveTargetView<'a>>,
}

#[derive(Clone, Copy)]
pub struct MoveTargetView<'a> {
    pub client: &'a Client,
    pub planned: &'a Planned,
}

impl<'a> StepContext<'a> {
    /// The step's namespace, else the kubeconfig's.
    pub fn namespace_or_default(&self) -> &'a str {
        self.namespace
            .or(self.view.default_namespace)
            .unwrap_or("default")
    }

    pub fn resolver(&self, provenance: Provenance) -> Resolver<'a> {
        Resolver {
            view: self.view,
            transforms: self.transforms,
            provenance,
            options: self.options,
        }
    }
}

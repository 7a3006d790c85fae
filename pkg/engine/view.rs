//! What a source may know. Nothing here can change a cluster.

use anyhow::{Context, Result};

use super::journal::Journal;
use super::planned::Planned;
use super::readiness::ReadyRule;
use super::rules::Rules;
use crate::client::Client;

/// Which interpreter the operations are for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    Execute,
    Preview,
    Inspect,
    Render,
}

/// A cluster as it is, or as the earlier steps of a preview would leave it.
#[derive(Clone, Copy)]
pub struct ClusterView<'a> {
    pub mode: Mode,
    /// Absent when rendering, and in a preview that reached no cluster.
    pub client: Option<&'a Client>,
    /// Where objects go that name no namespace. Absent when rendering.
    pub default_namespace: Option<&'a str>,
    pub rules: &'a dyn Rules,
    /// The step's own rules of readiness.
    pub ready_when: &'a [ReadyRule],
    pub planned: &'a Planned,
    /// What the step has done so far.
    pub journal: &'a Journal,
}

impl<'a> ClusterView<'a> {
    pub fn connected(&self) -> Result<&'a Client> {
        self.client
            .context("this needs a cluster, and none was reached")
    }
}

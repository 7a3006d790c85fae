//! Orders, applies, plans, waits for and deletes objects, whatever their source.
//!
//! [`Engine::resolve`] reads and checks; the batch that it gives is then applied or deleted. A plan is the same
//! code with [`Options::dry_run`].

mod apply;
mod apply_set;
mod attempt;
mod change;
mod claim_templates;
mod client_side;
mod delete;
mod guard;
mod membership;
mod merge;
mod node_ports;
mod order;
mod ownership;
mod planned;
mod preview;
mod prune;
mod readiness;
mod replace;
mod resolve;
mod server_side;
mod set_record;
mod wait;

use anyhow::{Context, Result};
use serde_json::Value;

pub use apply_set::ApplySet;
pub use change::{Action, Change, Journal, Kept};
pub use order::DEPENDS_ON;
pub use ownership::Installation;
pub use planned::Planned;
pub use prune::Unselected;
pub use readiness::{Readiness, condition_verdict, is_stale};
pub use resolve::Batch;

use crate::client::Client;
use crate::object::{KUBECTL_MANAGER, ObjectId, compare};
use crate::settings::Timeout;

/// How long readiness is awaited when the step has no `timeout`.
pub const READINESS_TIMEOUT: Timeout = Timeout::minutes(5);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    /// As `kubectl apply`.
    ClientSide,
    ServerSide {
        manager: &'static str,
        /// Managers whose plain updates count as this one's own, so that what they set can be dropped.
        takes_over: &'static [&'static str],
    },
}

impl Method {
    /// As `kubectl apply --server-side`. For this manager alone, the server keeps last-applied current.
    pub const KUBECTL_SERVER_SIDE: Self = Self::ServerSide {
        manager: KUBECTL_MANAGER,
        takes_over: &[compare::MANAGER],
    };
}

#[derive(Clone, Copy, Debug)]
pub struct Options {
    pub dry_run: bool,
    pub method: Method,
    /// Refuse unknown fields.
    pub validate: bool,
    /// Take fields back from other writers.
    pub overwrite: bool,
    /// Replace an object whose immutable fields change.
    pub force: bool,
    pub grace_period: Option<u64>,
    pub wait_for_deletion: bool,
    /// Wait until new CRDs are established. Otherwise their objects are retried until they are.
    pub wait_for_crds: bool,
    pub timeout: Option<Timeout>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            dry_run: false,
            method: Method::ClientSide,
            validate: true,
            overwrite: true,
            force: false,
            grace_period: None,
            wait_for_deletion: true,
            wait_for_crds: true,
            timeout: None,
        }
    }
}

/// What the engine is told about kinds that it does not know.
pub trait Rules {
    /// `None` leaves the object to the general rules.
    fn readiness(&self, _object: &Value) -> Option<Readiness> {
        None
    }

    /// Why neither `force` nor pruning may delete this object, as a clause such as "it owns machines".
    fn protection(&self, _object: &Value) -> Option<String> {
        None
    }

    /// Another object by which admission judges this one. That one is applied first, and a plan that changes it
    /// cannot ask the server about this one.
    fn judged_by(&self, _object: &Value) -> Option<ObjectId> {
        None
    }

    /// Whether the object must be gone before anything else is deleted.
    fn is_deleted_first(&self, _object: &Value) -> bool {
        false
    }
}

#[derive(Clone, Copy)]
pub struct Engine<'a> {
    /// Absent when rendering, and in a plan that reached no cluster.
    pub client: Option<&'a Client>,
    /// Where objects go that name no namespace. Absent when rendering.
    pub default_namespace: Option<&'a str>,
    pub options: Options,
    pub rules: &'a dyn Rules,
    pub planned: &'a Planned,
    pub journal: &'a Journal,
}

impl<'a> Engine<'a> {
    pub fn with(self, options: Options) -> Self {
        Self { options, ..self }
    }

    fn connected(&self) -> Result<&'a Client> {
        self.client
            .context("this needs a cluster, and none was reached")
    }
}

//! How objects are applied and deleted.

use crate::object::{CLIENT_SIDE_MANAGER, KUBECTL_MANAGER};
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
        takes_over: &[CLIENT_SIDE_MANAGER],
    };
}

#[derive(Clone, Copy, Debug)]
pub struct Options {
    pub method: Method,
    /// Refuse unknown fields.
    pub validate: bool,
    /// Who writes by a create or a merge patch what server-side apply cannot take. With none, that is an error.
    pub plain_manager: Option<&'static str>,
    /// Take fields back from other writers.
    pub overwrite: bool,
    /// Replace an object whose immutable fields change.
    pub force: bool,
    /// Roll a workload when a ConfigMap or Secret of its batch changes.
    pub restart_on_change: bool,
    pub grace_period: Option<u64>,
    pub wait_for_deletion: bool,
    /// Wait until new CRDs are established. Otherwise their objects are retried until they are.
    pub wait_for_crds: bool,
    pub timeout: Option<Timeout>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            method: Method::ClientSide,
            validate: true,
            plain_manager: None,
            overwrite: true,
            force: false,
            restart_on_change: false,
            grace_period: None,
            wait_for_deletion: true,
            wait_for_crds: true,
            timeout: None,
        }
    }
}

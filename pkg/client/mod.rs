//! The connection to a cluster: one `kubectl proxy` on a private socket, with discovery, retries and watches.

mod connect;
mod discovery;
mod error;
mod kubeconfig;
mod merge;
mod object_ref;
mod proxy;
mod read;
mod request;
mod resource;
mod scan;
mod send;
mod states;
mod watch;
mod writer;

use std::cell::RefCell;
use std::collections::HashSet;

use tokio::sync::Semaphore;

pub use connect::{ConnectError, connect};
pub use error::ApiError;
pub use kubeconfig::Context;
pub use merge::{MergeInput, MergeOptions};
pub use object_ref::ObjectRef;
pub use request::Request;
pub use resource::ApiResource;
pub use scan::Detail;
pub use send::REPLY_DEADLINE;
pub use states::{States, read_all, read_states};
pub use writer::Writer;

use crate::kubectl::{Kubectl, Target, Version};
use crate::settings::Timeout;

/// How many requests are under way at once.
pub const CONCURRENCY: usize = 32;

/// A cluster that has answered. Dropping it closes the connection.
pub struct Client {
    pub target: Target,
    pub context: Context,
    /// The kubectl that fits this cluster.
    pub kubectl: Kubectl,
    pub kubectl_version: Version,
    pub server_version: Version,
    /// How long a failure that passes by itself is retried.
    pub retry_timeout: Timeout,
    proxy: proxy::Proxy,
    permits: Semaphore,
    discovery: discovery::Discovery,
    shown: RefCell<HashSet<String>>,
}

impl Client {
    /// The same for every step that reaches this server.
    pub fn key(&self) -> String {
        self.context
            .server
            .as_ref()
            .map_or_else(|| self.target.key(), ToString::to_string)
    }
}

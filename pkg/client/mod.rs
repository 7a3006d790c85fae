//! The connection to a cluster: the `kube` crate over the private socket of one `kubectl proxy`.

mod classify;
mod commands;
mod connect;
mod connection;
mod discovery;
mod documents;
mod error;
mod kubeconfig;
mod kubectl_error;
mod merge;
mod notices;
mod object_ref;
mod own_words;
mod pages;
mod proxy;
mod proxy_process;
mod read;
mod resource;
mod retrying;
mod scan;
mod states;
mod transport;
mod watch;
mod write;
mod writer;

pub use connect::{ConnectError, connect};
pub use connection::Client;
pub use error::ApiError;
pub use kubeconfig::Context;
pub use merge::{MergeInput, MergeOptions};
pub use object_ref::ObjectRef;
pub use pages::Detail;
pub use resource::ApiResource;
pub use states::{States, read_all, read_states};
pub use write::Write;
pub use writer::Writer;

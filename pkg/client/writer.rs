//! The only way to change a cluster.

use std::ops::Deref;
use std::sync::Arc;

use serde_json::Value;

use super::connection::Client;
use super::error::ApiError;
use super::retrying::Tries;
use super::write::Write;

/// A [`Client`] that may write. Whatever is given only the client can read and dry-run, and no more.
pub struct Writer(pub(super) Client);

const _: () = {
    const fn can_be_shared<T: Send + Sync>() {}
    can_be_shared::<Client>();
    can_be_shared::<Writer>();
};

impl Deref for Writer {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.0
    }
}

/// An open connection, without the right to write.
#[derive(Clone)]
pub struct SharedClient(Arc<Writer>);

impl From<Arc<Writer>> for SharedClient {
    fn from(writer: Arc<Writer>) -> Self {
        Self(writer)
    }
}

impl Deref for SharedClient {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.0
    }
}

impl Writer {
    /// Retries transient failures. After a lost reply, a create may therefore find its own object.
    pub async fn write(&self, write: &Write) -> Result<Value, ApiError> {
        self.fetch(Tries::Many, &write.build(false)?).await
    }

    pub async fn write_once(&self, write: &Write) -> Result<Value, ApiError> {
        self.fetch(Tries::Once, &write.build(false)?).await
    }
}

impl Client {
    /// What the server would answer to a write. Retries transient failures.
    pub async fn dry_run(&self, write: &Write) -> Result<Value, ApiError> {
        self.fetch(Tries::Many, &write.build(true)?).await
    }

    pub async fn dry_run_once(&self, write: &Write) -> Result<Value, ApiError> {
        self.fetch(Tries::Once, &write.build(true)?).await
    }
}

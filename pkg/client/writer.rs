//! The only way to change a cluster.

use std::ops::Deref;

use serde_json::Value;

use super::{ApiError, Client, Request};

/// A [`Client`] that may write. Whatever is given only the client can read and dry-run, and no more.
pub struct Writer(pub(super) Client);

impl Deref for Writer {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.0
    }
}

impl Writer {
    /// Retries transient failures. After a lost reply, a create may therefore find its own object.
    pub async fn write(&self, request: &Request) -> Result<Value, ApiError> {
        self.0.send(request).await
    }

    pub async fn write_once(&self, request: &Request) -> Result<Value, ApiError> {
        self.0.send_once(request).await
    }
}

impl Client {
    /// What the server would answer to a write. Retries transient failures.
    pub async fn dry_run(&self, request: &Request) -> Result<Value, ApiError> {
        self.send(&request.clone().dry_run(true)).await
    }

    pub async fn dry_run_once(&self, request: &Request) -> Result<Value, ApiError> {
        self.send_once(&request.clone().dry_run(true)).await
    }
}

//! A file system that is being served.

use std::io;

use anyhow::Result;
use futures::future::LocalBoxFuture;
use tokio::sync::oneshot;

pub struct Mounted {
    /// Comes when someone else has unmounted it.
    pub ended: oneshot::Receiver<io::Result<()>>,
    pub unmount: LocalBoxFuture<'static, Result<()>>,
}

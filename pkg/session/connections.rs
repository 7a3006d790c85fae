//! The clusters that a session has reached.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::client::{self, ConnectError, Warming, Writer};
use crate::kubectl::{Config, Target};
use crate::settings::Timeout;

pub struct Connections {
    config: Config,
    open: Mutex<Vec<Connection>>,
}

struct Connection {
    target: Target,
    timeout: Option<Timeout>,
    writer: Arc<Writer>,
}

impl Connections {
    pub fn new(config: Config) -> Self {
        Self {
            config,
            open: Mutex::default(),
        }
    }

    /// `timeout` is the step's. An earlier step's connection serves as long as its cluster answers.
    pub async fn get(
        &self,
        target: &Target,
        timeout: Option<Timeout>,
    ) -> Result<Arc<Writer>, ConnectError> {
        self.get_warm(target, timeout, Warming::CommonKinds).await
    }

    pub async fn get_warm(
        &self,
        target: &Target,
        timeout: Option<Timeout>,
        warming: Warming,
    ) -> Result<Arc<Writer>, ConnectError> {
        let is_it = |connection: &mut Connection| {
            connection.target == *target && connection.timeout == timeout
        };
        let earlier = self.open().extract_if(.., is_it).next();
        let writer = match earlier {
            Some(Connection { writer, .. })
                if writer
                    .resource_if_answering("v1", "Namespace")
                    .await
                    .is_some() =>
            {
                writer.forget_discovery();
                writer
            }
            _ => Arc::new(client::connect(&self.config, target, timeout, warming).await?),
        };
        self.open().push(Connection {
            target: target.clone(),
            timeout,
            writer: writer.clone(),
        });
        Ok(writer)
    }

    /// For when a kubeconfig may have changed.
    pub fn forget(&self) {
        self.open().clear();
    }

    fn open(&self) -> MutexGuard<'_, Vec<Connection>> {
        self.open.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

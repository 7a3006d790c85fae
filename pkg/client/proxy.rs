//! A `kubectl proxy` that is started again when it has ended.

use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use bytes::Bytes;
use http::{Request, Response};
use hyper::body::Incoming;
use url::Url;

use super::error::ApiError;
use super::kubeconfig::Context;
use super::proxy_process::{ProxyProcess, StartError};
use crate::event;
use crate::kubectl::{Kubectl, Target};

const MOST_RESTARTS: u32 = 3;

pub struct Proxy {
    target: Target,
    /// The server that the kubeconfig named at first.
    server: OnceLock<Option<Url>>,
    process: Mutex<Arc<ProxyProcess>>,
    /// Held during a restart, so that requests that fail together share one.
    restarts: tokio::sync::Mutex<u32>,
}

impl Proxy {
    pub async fn start(kubectl: &Kubectl, target: &Target) -> Result<Self, StartError> {
        let process = ProxyProcess::start(kubectl, target).await?;
        Ok(Self {
            target: target.clone(),
            server: OnceLock::new(),
            process: Mutex::new(Arc::new(process)),
            restarts: Default::default(),
        })
    }

    /// A restart reads the kubeconfig anew, and must not follow it to another cluster.
    pub fn keep_to(&self, context: &Context) {
        self.server.get_or_init(|| context.server.clone());
    }

    /// On failure, the running process stays.
    pub async fn switch_to(&self, kubectl: &Kubectl) -> Result<(), StartError> {
        let process = ProxyProcess::start(kubectl, &self.target).await?;
        *self.process() = Arc::new(process);
        Ok(())
    }

    pub fn complaints(&self) -> Vec<String> {
        self.process().complaints()
    }

    pub async fn send(&self, request: Request<Bytes>) -> Result<Response<Incoming>, ApiError> {
        loop {
            let process = Arc::clone(&self.process());
            match process.send(request.clone()).await {
                // Nothing was sent, so even a write can go again.
                Err(error) if error.is_connect() => self.restart(&process).await?,
                result => return result.map_err(|_| ApiError::dropped()),
            }
        }
    }

    async fn restart(&self, ended: &Arc<ProxyProcess>) -> Result<(), ApiError> {
        let gone = |rest: String| {
            ApiError::refusal(format!("`kubectl proxy` has ended{rest}"))
                .with_hint("run the bundle again")
        };
        let mut restarts = self.restarts.lock().await;
        if !Arc::ptr_eq(ended, &self.process()) {
            return Ok(());
        }
        if *restarts == MOST_RESTARTS {
            return Err(gone(String::new()));
        }
        let (started, context) = tokio::join!(
            ProxyProcess::start(&ended.kubectl, &self.target),
            Context::read(&ended.kubectl, &self.target)
        );
        *restarts += 1;
        let process = started.map_err(|error| gone(format!(", and does not start: {error}")))?;
        if self.server.get().is_some_and(|it| *it != context.server) {
            return Err(gone(", and the kubeconfig now names another server".into()));
        }
        event::note("`kubectl proxy` has ended, and was started again");
        *self.process() = Arc::new(process);
        Ok(())
    }

    fn process(&self) -> MutexGuard<'_, Arc<ProxyProcess>> {
        self.process.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

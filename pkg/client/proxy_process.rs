//! One run of `kubectl proxy`, and hyper on its socket.

use std::path::Path;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::Context as _;
use bytes::Bytes;
use futures::TryFutureExt;
use http::{Request, Response, Uri};
use http_body_util::Full;
use hyper::body::Incoming;
use hyper_util::client::legacy;
use hyper_util::rt::{TokioExecutor, TokioIo};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, ChildStderr};
use tower::util::BoxCloneSyncService;
use tower::{ServiceBuilder, ServiceExt, service_fn};

use super::kubeconfig::Context;
use super::kubectl_error::is_log_line;
use super::own_words::OwnWords;
use crate::kubectl::{Kubectl, Target};
use crate::os;

const KEPT_LINES: usize = 10;

type SocketService = BoxCloneSyncService<Request<Bytes>, Response<Incoming>, legacy::Error>;

#[derive(Debug, thiserror::Error)]
pub enum StartError {
    /// With kubectl's words.
    #[error("{0}")]
    Rejected(String),
    #[error("the kubeconfig's user has no credentials")]
    NoCredentials,
    #[error("`kubectl proxy` ended without a word")]
    Silent,
    #[error(transparent)]
    Failed(#[from] anyhow::Error),
}

impl StartError {
    fn from_complaints(complaints: &[String]) -> Self {
        match complaints.join("\n").trim_start_matches("error: ") {
            "" => Self::Silent,
            // kubectl asked for a user name, and got no input: client-go, `tools/clientcmd/auth_loaders.go`.
            "EOF" => Self::NoCredentials,
            words => Self::Rejected(words.to_owned()),
        }
    }

    /// client-go, `client_config.go` and `validation.go` in `tools/clientcmd`.
    pub fn is_missing_context(&self) -> bool {
        self.has_any(&[
            "context \"\" does not exist",
            "context was not found",
            "was not found for context",
        ])
    }

    /// spf13/pflag, `flag.go`.
    fn is_unknown_flag(&self) -> bool {
        self.has_any(&["unknown flag"])
    }

    fn has_any(&self, phrases: &[&str]) -> bool {
        matches!(self, Self::Rejected(words) if OwnWords::of(words).has_any(phrases))
    }
}

pub struct ProxyProcess {
    pub kubectl: Kubectl,
    service: SocketService,
    complaints: Arc<Mutex<Vec<String>>>,
    _child: Child,
}

impl ProxyProcess {
    /// Fails when kubectl rejects the kubeconfig. The server need not be up.
    pub async fn start(kubectl: &Kubectl, target: &Target) -> Result<Self, StartError> {
        // Without this flag the proxy drops a path in the server's URL, as Rancher's has. Old ones lack it.
        match Self::start_with(kubectl, target, &["--append-server-path"]).await {
            Err(error) if error.is_unknown_flag() => {}
            result => return Ok(result?.under("")),
        }
        let (process, context) = tokio::join!(
            Self::start_with(kubectl, target, &[]),
            Context::read(kubectl, target)
        );
        let prefix = context.server.as_ref().map_or("", |server| server.path());
        Ok(process?.under(prefix.trim_end_matches('/')))
    }

    async fn start_with(
        kubectl: &Kubectl,
        target: &Target,
        flags: &[&str],
    ) -> Result<Self, StartError> {
        static STARTED: AtomicU32 = AtomicU32::new(0);
        let name = format!("{}.sock", STARTED.fetch_add(1, Ordering::Relaxed));
        let socket = os::private_folder()
            .map_err(anyhow::Error::from)?
            .join(name);
        let service = socket_service(&socket)?;
        // The default filter would refuse an object named `exec…` in a namespace named `pods`.
        let arguments = [
            "proxy",
            &format!("--unix-socket={}", socket.display()),
            "--reject-paths=^$",
        ];
        let spawned = kubectl.command(target, &arguments).args(flags).spawn();
        let mut child =
            spawned.with_context(|| format!("cannot run `{}`", kubectl.path.display()))?;
        let pipes = child.stdout.take().zip(child.stderr.take());
        let (stdout, stderr) = pipes.context("kubectl has no output")?;
        let complaints = Arc::default();
        let listener = tokio::spawn(collect(stderr, Arc::clone(&complaints)));
        let process = Self {
            kubectl: kubectl.clone(),
            service,
            complaints,
            _child: child,
        };

        let mut lines = BufReader::new(stdout).lines();
        while let Ok(Some(line)) = lines.next_line().await {
            if is_announcement(&line) {
                return Ok(process);
            }
        }
        listener.await.context("cannot read what kubectl said")?;
        Err(StartError::from_complaints(&process.complaints()))
    }

    /// Adds the layer that puts a host and `prefix` ahead of each path.
    fn under(self, prefix: &str) -> Self {
        let root = format!("http://localhost{prefix}");
        let locate = move |mut request: Request<Bytes>| {
            // hyper refuses one that stays without a host.
            if let Ok(uri) = format!("{root}{}", request.uri()).parse() {
                *request.uri_mut() = uri;
            }
            request
        };
        let service = ServiceBuilder::new()
            .map_request(locate)
            .service(self.service);
        Self {
            service: BoxCloneSyncService::new(service),
            ..self
        }
    }

    pub async fn send(&self, request: Request<Bytes>) -> Result<Response<Incoming>, legacy::Error> {
        self.service.clone().oneshot(request).await
    }

    /// The last lines that kubectl or its auth plugin wrote to standard error.
    pub fn complaints(&self) -> Vec<String> {
        let kept = self.complaints.lock();
        kept.unwrap_or_else(PoisonError::into_inner).clone()
    }
}

fn socket_service(socket: &Path) -> anyhow::Result<SocketService> {
    let connect = os::through_socket(socket.to_owned())?;
    let connector = service_fn(move |_: Uri| connect().map_ok(TokioIo::new));
    let hyper = legacy::Client::builder(TokioExecutor::new()).build(connector);
    let service = hyper.map_request(|request: Request<Bytes>| request.map(Full::new));
    Ok(BoxCloneSyncService::new(service))
}

/// kubectl, `RunProxy` in `pkg/cmd/proxy/proxy.go`.
fn is_announcement(line: &str) -> bool {
    line.starts_with("Starting to serve")
}

/// Also keeps the pipe from filling up, which would stall the proxy.
async fn collect(stderr: ChildStderr, kept: Arc<Mutex<Vec<String>>>) {
    let mut lines = BufReader::new(stderr).split(b'\n');
    while let Ok(Some(line)) = lines.next_segment().await {
        let line = String::from_utf8_lossy(&line).trim_end().to_owned();
        let mut kept = kept.lock().unwrap_or_else(PoisonError::into_inner);
        // The proxy's own log lines repeat what its replies say.
        if !is_log_line(&line) && !line.is_empty() && !kept.contains(&line) {
            if kept.len() == KEPT_LINES {
                kept.remove(0);
            }
            kept.push(line);
        }
    }
}

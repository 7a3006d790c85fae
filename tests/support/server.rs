//! A loopback HTTP or HTTPS server that stands in for a download host, a proxy or a webhook.

use super::response::{Answer, Response};
use super::wire::{Request, runtime};
use super::{authority_pem, tls};
use anyhow::Result;
use base64::prelude::*;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use rustls::ServerConfig;
use serde_json::{Value, json};
use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use tempfile::NamedTempFile;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::oneshot;
use tokio_rustls::TlsAcceptor;

/// Answers each request with what a closure returns. Each has its own thread, so the closure may block.
pub struct Server {
    address: SocketAddr,
    state: Arc<State>,
    authority: NamedTempFile,
    /// Dropping it ends the server and its connections.
    _running: oneshot::Sender<()>,
}

struct State {
    handler: Box<dyn Fn(&Request) -> Response + Send + Sync>,
    tls: Option<Arc<ServerConfig>>,
    log: Mutex<Vec<Request>>,
}

impl Server {
    pub fn http(handler: impl Fn(&Request) -> Response + Send + Sync + 'static) -> Self {
        Self::start(None, handler)
    }

    /// Clients must trust `ca_file`. The certificate also covers `*.example.test`, for use behind a proxy.
    pub fn https(handler: impl Fn(&Request) -> Response + Send + Sync + 'static) -> Self {
        Self::start(Some(tls::server_config()), handler)
    }

    /// An admission webhook. `judge` gets the review's `request`, and refuses it by returning a message.
    pub fn webhook(judge: impl Fn(&Value) -> Result<(), String> + Send + Sync + 'static) -> Self {
        Self::https(move |request| {
            let review = request.json();
            let refusal = judge(&review["request"]).err();
            let response = json!({"uid": review["request"]["uid"], "allowed": refusal.is_none(), "status": {"message": refusal}});
            Response::json(
                &json!({"apiVersion": review["apiVersion"], "kind": review["kind"], "response": response}),
            )
        })
    }

    fn start(
        tls: Option<Arc<ServerConfig>>,
        handler: impl Fn(&Request) -> Response + Send + Sync + 'static,
    ) -> Self {
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        let (running, dropped) = oneshot::channel();
        let state = Arc::new(State {
            handler: Box::new(handler),
            tls,
            log: Mutex::default(),
        });
        let authority = NamedTempFile::new().unwrap();
        std::fs::write(&authority, authority_pem()).unwrap();
        let server = Self {
            address: listener.local_addr().unwrap(),
            state: state.clone(),
            authority,
            _running: running,
        };
        std::thread::spawn(move || {
            runtime().block_on(async {
                tokio::spawn(state.accept(TcpListener::from_std(listener).unwrap()));
                dropped.await
            })
        });
        server
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// The base URL, with no slash at its end.
    pub fn url(&self) -> String {
        format!(
            "{}://{}",
            if self.state.tls.is_some() {
                "https"
            } else {
                "http"
            },
            self.address
        )
    }

    /// A file for `SSL_CERT_FILE`.
    pub fn ca_file(&self) -> PathBuf {
        self.authority.path().to_owned()
    }

    /// The `clientConfig` of a webhook that this server answers. It prints as JSON, which fits into YAML.
    pub fn client_config(&self) -> Value {
        json!({"url": self.url(), "caBundle": BASE64_STANDARD.encode(authority_pem())})
    }

    /// Every request so far, oldest first, including those still being answered.
    pub fn requests(&self) -> Vec<Request> {
        self.state.log.lock().unwrap().clone()
    }

    pub fn paths(&self) -> Vec<String> {
        self.requests()
            .iter()
            .map(|request| request.path().to_owned())
            .collect()
    }
}

impl State {
    async fn accept(self: Arc<Self>, listener: TcpListener) {
        loop {
            if let Ok((socket, _)) = listener.accept().await {
                tokio::spawn(self.clone().greet(socket));
            }
        }
    }

    async fn greet(self: Arc<Self>, socket: TcpStream) -> Result<()> {
        socket.set_nodelay(true)?;
        match self.tls.clone() {
            Some(tls) => {
                self.serve(TlsAcceptor::from(tls).accept(socket).await?)
                    .await
            }
            None => self.serve(socket).await,
        }
    }

    async fn serve(
        self: Arc<Self>,
        stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    ) -> Result<()> {
        // A task of its own, so that a request is carried out even if its client has gone.
        let service = service_fn(move |request| {
            let answering = tokio::spawn(self.clone().answer(request));
            async { answering.await? }
        });
        // Go's client hides a cut on a connection that it has used before.
        let connection = http1::Builder::new()
            .keep_alive(false)
            .serve_connection(TokioIo::new(stream), service);
        Ok(connection.with_upgrades().await?)
    }

    async fn answer(self: Arc<Self>, mut request: http::Request<Incoming>) -> Result<Answer> {
        let upgrade = hyper::upgrade::on(&mut request);
        let request = Request::read(request).await?;
        self.log.lock().unwrap().push(request.clone());
        let response = tokio::task::spawn_blocking(move || (self.handler)(&request)).await?;
        response.into_answer(upgrade).await
    }
}

/// A loopback port that refuses connections, and that nothing else can take while this value lives.
pub struct ClosedPort(tokio::net::TcpSocket);

impl ClosedPort {
    pub fn reserve() -> Self {
        let socket = tokio::net::TcpSocket::new_v4().unwrap();
        socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
        Self(socket)
    }

    pub fn address(&self) -> SocketAddr {
        self.0.local_addr().unwrap()
    }
}

//! A request as a test sees it, and the way to send one on. Each request has a connection of its own.

use super::waiting::PATIENCE;
use anyhow::Result;
use bytes::Bytes;
use http::HeaderMap;
use http::header::{CONNECTION, CONTENT_LENGTH, HOST, TRANSFER_ENCODING};
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper_util::rt::TokioIo;
use rustls::ClientConfig;
use serde_json::Value;
use std::net::SocketAddr;
use std::sync::Arc;
use tokio::net::TcpStream;
use tokio::runtime::Runtime;
use tokio_rustls::TlsConnector;

#[derive(Clone, Debug)]
pub struct Request {
    pub method: String,
    /// As sent: a path and query, or for a proxy a whole URL or `HOST:PORT`.
    pub target: String,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
}

impl Request {
    /// The target without its query.
    pub fn path(&self) -> &str {
        self.target
            .split_once('?')
            .map_or(&self.target, |(path, _)| path)
    }

    pub fn query(&self, name: &str) -> Option<String> {
        let (_, query) = self.target.split_once('?')?;
        url::form_urlencoded::parse(query.as_bytes())
            .find(|(key, _)| key == name)
            .map(|(_, value)| value.into())
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    /// The body, or null when it is not JSON.
    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap_or_default()
    }

    pub fn is_watch(&self) -> bool {
        self.query("watch")
            .is_some_and(|value| value == "true" || value == "1")
    }

    /// Whether an API server would change something for this request. A dry run is no write.
    pub fn is_write(&self) -> bool {
        matches!(self.method.as_str(), "POST" | "PUT" | "PATCH" | "DELETE")
            && self.query("dryRun").is_none()
            && self.json()["dryRun"].is_null()
    }

    pub(super) async fn read(request: http::Request<Incoming>) -> Result<Self> {
        let (head, body) = request.into_parts();
        Ok(Self {
            method: head.method.to_string(),
            target: head.uri.to_string(),
            headers: head.headers,
            body: body.collect().await?.to_bytes().into(),
        })
    }
}

/// A loopback HTTPS server, as its client sees it.
#[derive(Clone)]
pub(super) struct Upstream {
    pub address: SocketAddr,
    pub tls: Arc<ClientConfig>,
}

impl Upstream {
    /// Returns with the head of the answer. Its body follows as it arrives.
    pub async fn send(&self, request: &Request) -> Result<http::Response<Incoming>> {
        let mut outgoing = http::Request::builder()
            .method(request.method.as_str())
            .uri(&request.target)
            .header(HOST, self.address.to_string());
        for (name, value) in &request.headers {
            if ![HOST, CONNECTION, CONTENT_LENGTH, TRANSFER_ENCODING].contains(name) {
                outgoing = outgoing.header(name, value);
            }
        }
        let outgoing = outgoing.body(Full::<Bytes>::from(request.body.clone()))?;

        let socket = TcpStream::connect(self.address).await?;
        socket.set_nodelay(true)?;
        let connector = TlsConnector::from(self.tls.clone());
        let stream = connector.connect(self.address.ip().into(), socket).await?;
        let (mut sender, connection) =
            hyper::client::conn::http1::handshake(TokioIo::new(stream)).await?;
        tokio::spawn(connection);
        Ok(sender.send_request(outgoing).await?)
    }

    /// Blocks for the status and the whole body.
    pub fn exchange(&self, request: &Request) -> Result<(u16, Bytes)> {
        let whole = async {
            let (head, body) = self.send(request).await?.into_parts();
            Ok((head.status.as_u16(), body.collect().await?.to_bytes()))
        };
        runtime().block_on(async { tokio::time::timeout(PATIENCE, whole).await? })
    }
}

pub(super) fn runtime() -> Runtime {
    let mut builder = tokio::runtime::Builder::new_current_thread();
    builder.enable_all().build().unwrap()
}

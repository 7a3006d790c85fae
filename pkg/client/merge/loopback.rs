//! An HTTP server that only the holder of its kubeconfig can use.

use std::io;
use std::net::{Ipv4Addr, SocketAddr};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use bytes::Bytes;
use futures::StreamExt;
use futures::stream::FuturesUnordered;
use http::header::AUTHORIZATION;
use http::{HeaderMap, Request, Response, StatusCode};
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use serde_json::json;
use sha2::{Digest, Sha256};
use tokio::net::TcpListener;

/// kubectl cannot dial a Unix socket, and every local user can reach a port, hence the password.
pub struct Loopback {
    listener: TcpListener,
    address: SocketAddr,
    /// As `user:password`.
    credentials: String,
}

impl Loopback {
    pub async fn bind() -> io::Result<Self> {
        let mut password = [0; 32];
        getrandom::fill(&mut password).map_err(|error| io::Error::other(error.to_string()))?;
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        Ok(Self {
            address: listener.local_addr()?,
            listener,
            credentials: format!("kubectl:{}", hex::encode(password)),
        })
    }

    /// Holds the password, in the URL because kubectl sends a user's credentials over TLS only. Go's HTTP client
    /// leaves that password out of its errors, and applies no proxy variable to a loopback address.
    pub fn kubeconfig(&self) -> String {
        let server = format!("http://{}@{}", self.credentials, self.address);
        let config = json!({
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "stand-in", "cluster": {"server": server}}],
            "contexts": [{"name": "stand-in", "context": {"cluster": "stand-in", "namespace": "default"}}],
            "current-context": "stand-in",
        });
        config.to_string()
    }

    /// Serves until it is dropped, or no more connections can be taken.
    pub async fn serve(
        &self,
        answer: impl AsyncFn(Request<Bytes>) -> Response<Bytes>,
    ) -> io::Error {
        let service = service_fn(|request| self.admit(request, &answer));
        let mut connections = FuturesUnordered::new();
        loop {
            tokio::select! {
                accepted = self.listener.accept() => match accepted {
                    Ok((stream, _)) => {
                        connections.push(http1::Builder::new().serve_connection(TokioIo::new(stream), service));
                    }
                    Err(error) if error.kind() == io::ErrorKind::ConnectionAborted => {}
                    Err(error) => return error,
                },
                // A connection that breaks is for its other end to report.
                Some(_) = connections.next() => {}
            }
        }
    }

    async fn admit(
        &self,
        request: Request<Incoming>,
        answer: &impl AsyncFn(Request<Bytes>) -> Response<Bytes>,
    ) -> hyper::Result<Response<Full<Bytes>>> {
        if !self.has_password(request.headers()) {
            let mut refusal = Response::default();
            *refusal.status_mut() = StatusCode::UNAUTHORIZED;
            return Ok(refusal);
        }
        let (head, body) = request.into_parts();
        let body = body.collect().await?.to_bytes();
        Ok(answer(Request::from_parts(head, body)).await.map(Full::new))
    }

    /// Compares digests, so that the time it takes tells nothing about the password.
    fn has_password(&self, headers: &HeaderMap) -> bool {
        let expected = format!("Basic {}", BASE64_STANDARD.encode(&self.credentials));
        let given = headers.get(AUTHORIZATION);
        given.is_some_and(|given| Sha256::digest(given) == Sha256::digest(expected))
    }
}

#[cfg(test)]
mod tests {
    use tokio::io::{AsyncReadExt, AsyncWriteExt};
    use tokio::net::TcpStream;

    use super::*;

    async fn reply_to(server: &Loopback, credentials: Option<&str>) -> String {
        let mut request = "GET /api HTTP/1.1\r\nHost: a\r\nConnection: close\r\n".to_owned();
        if let Some(credentials) = credentials {
            request += &format!(
                "Authorization: Basic {}\r\n",
                BASE64_STANDARD.encode(credentials)
            );
        }
        request += "\r\n";
        let asking = async {
            let mut stream = TcpStream::connect(server.address).await.unwrap();
            stream.write_all(request.as_bytes()).await.unwrap();
            let mut reply = String::new();
            stream.read_to_string(&mut reply).await.unwrap();
            reply
        };
        tokio::select! {
            reply = asking => reply,
            error = server.serve(async |_| Response::new("a live object".into())) => panic!("{error}"),
        }
    }

    #[test]
    async fn only_its_own_password_gets_an_answer() {
        let server = Loopback::bind().await.unwrap();
        let other = Loopback::bind().await.unwrap();
        let reply = reply_to(&server, Some(&server.credentials)).await;
        assert!(reply.ends_with("a live object"), "{reply}");
        for credentials in [None, Some("kubectl:"), Some(other.credentials.as_str())] {
            let reply = reply_to(&server, credentials).await;
            assert!(reply.starts_with("HTTP/1.1 401"), "{reply}");
            assert!(reply.ends_with("\r\n\r\n"), "{reply}");
        }
    }
}

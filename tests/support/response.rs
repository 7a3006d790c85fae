//! What a `Server` answers, or does in place of a proper answer.

use anyhow::{Result, bail};
use bytes::Bytes;
use futures::future::{BoxFuture, pending};
use futures::{FutureExt, StreamExt, stream};
use http::HeaderMap;
use http::header::CONTENT_LENGTH;
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, StreamBody};
use hyper::body::Frame;
use hyper::upgrade::OnUpgrade;
use hyper_util::rt::TokioIo;
use serde_json::Value;
use std::net::SocketAddr;
use tokio::net::TcpStream;

pub(super) type Answer = http::Response<UnsyncBoxBody<Bytes, hyper::Error>>;

/// What a `Server` does about one request.
pub struct Response {
    status: u16,
    headers: HeaderMap,
    body: Vec<u8>,
    delivery: Delivery,
}

enum Delivery {
    Whole,
    CutAfter(usize),
    StallAfter(usize),
    Tunnel(SocketAddr),
    Instead(BoxFuture<'static, Result<Answer>>),
}

impl Response {
    pub fn status(status: u16) -> Self {
        Self {
            status,
            headers: HeaderMap::new(),
            body: Vec::new(),
            delivery: Delivery::Whole,
        }
    }

    pub fn ok(body: impl Into<Vec<u8>>) -> Self {
        Self::status(200).body(body)
    }

    pub fn json(value: &Value) -> Self {
        Self::ok(value.to_string()).header("Content-Type", "application/json")
    }

    pub fn not_found() -> Self {
        Self::status(404)
    }

    pub fn redirect(location: &str) -> Self {
        Self::status(302).header("Location", location)
    }

    /// Closes the connection without a word.
    pub fn hang_up() -> Self {
        Self::instead(async { bail!("hung up") })
    }

    /// Says nothing until the client gives up.
    pub fn stall() -> Self {
        Self::instead(pending())
    }

    /// Grants a `CONNECT` to a plain server, and leads it to `address` whichever host it named.
    pub fn tunnel(address: SocketAddr) -> Self {
        Self {
            delivery: Delivery::Tunnel(address),
            ..Self::status(200)
        }
    }

    /// An error closes the connection.
    pub(super) fn instead(answer: impl Future<Output = Result<Answer>> + Send + 'static) -> Self {
        Self {
            delivery: Delivery::Instead(answer.boxed()),
            ..Self::status(200)
        }
    }

    pub fn with_status(self, status: u16) -> Self {
        Self { status, ..self }
    }

    pub fn body(self, body: impl Into<Vec<u8>>) -> Self {
        Self {
            body: body.into(),
            ..self
        }
    }

    /// A `Content-Length` given here replaces the true one.
    pub fn header(mut self, name: &str, value: &str) -> Self {
        let name: http::HeaderName = name.parse().unwrap();
        self.headers.append(name, value.parse().unwrap());
        self
    }

    /// Announces the whole body, sends `bytes` of it and closes the connection.
    pub fn truncated(self, bytes: usize) -> Self {
        Self {
            delivery: Delivery::CutAfter(bytes),
            ..self
        }
    }

    /// Announces the whole body, sends `bytes` of it and says no more until the client gives up.
    pub fn stall_after(self, bytes: usize) -> Self {
        Self {
            delivery: Delivery::StallAfter(bytes),
            ..self
        }
    }

    pub(super) async fn into_answer(mut self, upgrade: OnUpgrade) -> Result<Answer> {
        let whole = self.body.len();
        let (sent, stalls) = match self.delivery {
            Delivery::Instead(answer) => return answer.await,
            Delivery::Tunnel(address) => {
                tokio::spawn(tunnel(upgrade, TcpStream::connect(address).await?));
                return Ok(Answer::default());
            }
            Delivery::Whole => (whole, false),
            Delivery::CutAfter(bytes) => (bytes, false),
            Delivery::StallAfter(bytes) => (bytes, true),
        };
        self.headers.entry(CONTENT_LENGTH).or_insert(whole.into());
        self.body.truncate(sent);
        let end = async move {
            if stalls {
                pending::<()>().await;
            }
            // Lets hyper send what it has, before it finds the body short and closes the connection.
            tokio::task::yield_now().await;
            Bytes::new()
        };
        let parts = stream::iter([self.body.into()]).chain(stream::once(end));
        let body = StreamBody::new(parts.map(|part| Ok(Frame::data(part))));
        let mut answer = Answer::new(body.boxed_unsync());
        (*answer.status_mut(), *answer.headers_mut()) = (self.status.try_into()?, self.headers);
        Ok(answer)
    }
}

async fn tunnel(client: OnUpgrade, mut far: TcpStream) -> Result<()> {
    tokio::io::copy_bidirectional(&mut TokioIo::new(client.await?), &mut far).await?;
    Ok(())
}

//! A loopback HTTP or HTTPS server that stands in for a download host, a proxy or a webhook.

use super::wire::Request;
use super::{authority_pem, tls};
use base64::prelude::*;
use rustls::{ServerConfig, ServerConnection, StreamOwned};
use serde_json::{Value, json};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::thread;
use tempfile::NamedTempFile;

/// Answers each request with what a closure returns. Each has its own thread, so the closure may block.
pub struct Server {
    address: SocketAddr,
    state: Arc<State>,
    authority: NamedTempFile,
}

struct State {
    handler: Box<dyn Fn(&Request) -> Response + Send + Sync>,
    tls: Option<Arc<ServerConfig>>,
    log: Mutex<Vec<Request>>,
    stopped: AtomicBool,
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
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let state = Arc::new(State {
            handler: Box::new(handler),
            tls,
            log: Mutex::default(),
            stopped: false.into(),
        });
        let authority = NamedTempFile::new().unwrap();
        std::fs::write(&authority, authority_pem()).unwrap();
        let server = Self {
            address: listener.local_addr().unwrap(),
            state: state.clone(),
            authority,
        };
        thread::spawn(move || {
            for socket in listener
                .incoming()
                .flatten()
                .take_while(|_| !state.stopped.load(Ordering::SeqCst))
            {
                let state = state.clone();
                thread::spawn(move || state.serve(socket));
            }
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

impl Drop for Server {
    fn drop(&mut self) {
        self.state.stopped.store(true, Ordering::SeqCst);
        // Wakes the accepting thread, so that it sees the flag.
        let _ = TcpStream::connect(self.address);
    }
}

pub(super) trait Duplex: Read + Write {}
impl<T: Read + Write> Duplex for T {}

impl State {
    fn serve(&self, socket: TcpStream) -> io::Result<()> {
        socket.set_nodelay(true)?;
        let Some(config) = &self.tls else {
            return self.answer(&mut &socket, &socket);
        };
        let mut stream = StreamOwned::new(ServerConnection::new(config.clone()).unwrap(), &socket);
        self.answer(&mut stream, &socket)
    }

    fn answer(&self, mut stream: &mut dyn Duplex, socket: &TcpStream) -> io::Result<()> {
        let mut reader = BufReader::new(&mut stream);
        // A TLS greeting on a plain server has no line to wait for.
        if !reader
            .fill_buf()?
            .first()
            .is_some_and(u8::is_ascii_uppercase)
        {
            return Ok(());
        }
        let request = Request::read(&mut reader)?;
        self.log.lock().unwrap().push(request.clone());
        (self.handler)(&request).send(&request, stream, socket)
    }
}

type Conversation = Box<dyn FnOnce(&mut dyn Duplex, &TcpStream) -> io::Result<()> + Send>;

/// What a `Server` does about one request.
pub struct Response {
    status: u16,
    headers: Vec<(String, String)>,
    body: Vec<u8>,
    delivery: Delivery,
}

enum Delivery {
    Whole,
    CutAfter(usize),
    StallAfter(usize),
    Instead(Conversation),
}

impl Response {
    pub fn status(status: u16) -> Self {
        Self {
            status,
            headers: Vec::new(),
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
        Self::instead(|_, _| Ok(()))
    }

    /// Says nothing until the client gives up.
    pub fn stall() -> Self {
        Self::instead(|stream, _| wait_for_close(stream))
    }

    /// Grants a `CONNECT` to a plain server, and leads it to `address` whichever host it named.
    pub fn tunnel(address: SocketAddr) -> Self {
        Self::instead(move |_, mut client| {
            let far = TcpStream::connect(address)?;
            client.write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
            let relay = |mut from: &TcpStream, mut to: &TcpStream| {
                let _ = io::copy(&mut from, &mut to);
                to.shutdown(Shutdown::Write)
            };
            thread::scope(|scope| {
                scope.spawn(|| relay(client, &far));
                relay(&far, client)
            })
        })
    }

    pub(super) fn instead(
        talk: impl FnOnce(&mut dyn Duplex, &TcpStream) -> io::Result<()> + Send + 'static,
    ) -> Self {
        Self {
            delivery: Delivery::Instead(Box::new(talk)),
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
        self.headers.push((name.to_owned(), value.to_owned()));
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

    fn send(
        self,
        request: &Request,
        stream: &mut dyn Duplex,
        socket: &TcpStream,
    ) -> io::Result<()> {
        let (length, stalls) = match self.delivery {
            Delivery::Instead(talk) => return talk(stream, socket),
            _ if request.method == "HEAD" => (0, false),
            Delivery::Whole => (self.body.len(), false),
            Delivery::CutAfter(bytes) => (bytes, false),
            Delivery::StallAfter(bytes) => (bytes, true),
        };
        let reason = reqwest::StatusCode::from_u16(self.status)
            .unwrap()
            .canonical_reason()
            .unwrap_or("Unknown");
        let mut head = format!("HTTP/1.1 {} {reason}\r\nConnection: close\r\n", self.status);
        head.extend(
            self.headers
                .iter()
                .map(|(name, value)| format!("{name}: {value}\r\n")),
        );
        if !self
            .headers
            .iter()
            .any(|(name, _)| name.eq_ignore_ascii_case("content-length"))
        {
            head += &format!("Content-Length: {}\r\n", self.body.len());
        }
        stream.write_all(format!("{head}\r\n").as_bytes())?;
        stream.write_all(&self.body[..length.min(self.body.len())])?;
        stream.flush()?;
        if stalls {
            wait_for_close(stream)
        } else {
            Ok(())
        }
    }
}

fn wait_for_close(stream: &mut dyn Duplex) -> io::Result<()> {
    io::copy(stream, &mut io::sink()).map(drop)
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

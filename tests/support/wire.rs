//! As much HTTP/1.1 as the tests need: one request to a connection.

use rustls::{ClientConfig, ClientConnection, StreamOwned};
use serde_json::Value;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::sync::Arc;

type Headers = Vec<(String, String)>;

#[derive(Clone, Debug)]
pub struct Request {
    pub method: String,
    /// As sent: a path and query, or for a proxy a whole URL or `HOST:PORT`.
    pub target: String,
    pub headers: Headers,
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
        header(&self.headers, name)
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

    pub(super) fn read(stream: &mut impl BufRead) -> io::Result<Self> {
        let (line, headers) = read_head(stream)?;
        let mut words = line.split(' ').map(String::from);
        let (method, target) = words
            .next()
            .zip(words.next())
            .ok_or(io::ErrorKind::InvalidData)?;
        Ok(Self {
            method,
            target,
            body: read_body(stream, &headers)?,
            headers,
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
    /// Sends `request` and returns the connection, on which the answer follows.
    pub fn send(&self, request: &Request) -> io::Result<StreamOwned<ClientConnection, TcpStream>> {
        let socket = TcpStream::connect(self.address)?;
        socket.set_nodelay(true)?;
        socket.set_read_timeout(Some(super::waiting::PATIENCE))?;
        let session = ClientConnection::new(self.tls.clone(), self.address.ip().into())
            .map_err(io::Error::other)?;
        let mut stream = StreamOwned::new(session, socket);
        let mut head = format!(
            "{} {} HTTP/1.1\r\nHost: {}\r\n",
            request.method, request.target, self.address
        );
        for (name, value) in &request.headers {
            if !["host", "connection", "content-length", "transfer-encoding"]
                .contains(&&*name.to_lowercase())
            {
                head += &format!("{name}: {value}\r\n");
            }
        }
        head += &format!(
            "Connection: close\r\nContent-Length: {}\r\n\r\n",
            request.body.len()
        );
        stream.write_all(&[head.as_bytes(), &request.body].concat())?;
        stream.flush()?;
        Ok(stream)
    }

    /// Sends `request` and returns the status and the whole body.
    pub fn exchange(&self, request: &Request) -> io::Result<(u16, Vec<u8>)> {
        let mut stream = BufReader::new(self.send(request)?);
        let (line, headers) = read_head(&mut stream)?;
        let status = line
            .split(' ')
            .nth(1)
            .and_then(|code| code.parse().ok())
            .ok_or(io::ErrorKind::InvalidData)?;
        Ok((status, read_body(&mut stream, &headers)?))
    }
}

fn header<'a>(headers: &'a Headers, name: &str) -> Option<&'a str> {
    headers
        .iter()
        .find(|(key, _)| key.eq_ignore_ascii_case(name))
        .map(|(_, value)| value.as_str())
}

fn read_line(stream: &mut impl BufRead) -> io::Result<String> {
    stream
        .lines()
        .next()
        .unwrap_or(Err(io::ErrorKind::UnexpectedEof.into()))
}

/// The first line and the headers.
fn read_head(stream: &mut impl BufRead) -> io::Result<(String, Headers)> {
    let line = read_line(stream)?;
    let mut block = String::new();
    while block != "\n" && !block.ends_with("\n\n") {
        block += &(read_line(stream)? + "\n");
    }
    let mut slots = [httparse::EMPTY_HEADER; 64];
    let (_, headers) = httparse::parse_headers(block.as_bytes(), &mut slots)
        .map_err(io::Error::other)?
        .unwrap();
    Ok((
        line,
        headers
            .iter()
            .map(|found| {
                (
                    found.name.into(),
                    String::from_utf8_lossy(found.value).into(),
                )
            })
            .collect(),
    ))
}

fn read_body(stream: &mut impl BufRead, headers: &Headers) -> io::Result<Vec<u8>> {
    if header(headers, "transfer-encoding") != Some("chunked") {
        let length = header(headers, "content-length")
            .unwrap_or("0")
            .parse()
            .map_err(io::Error::other)?;
        let mut body = vec![0; length];
        return stream.read_exact(&mut body).map(|()| body);
    }
    let mut body = Vec::new();
    loop {
        let length = u64::from_str_radix(&read_line(stream)?, 16).map_err(io::Error::other)?;
        stream.by_ref().take(length).read_to_end(&mut body)?;
        read_line(stream)?;
        if length == 0 {
            return Ok(body);
        }
    }
}

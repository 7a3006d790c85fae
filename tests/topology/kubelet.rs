//! A stand-in for a Pod and its kubelet. kubectl and the API server on the way to it are real.
//!
//! It speaks just enough SPDY for a port-forward: it accepts every stream, and serves those that carry data.

use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, ErrorKind, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::mpsc::{self, Sender};
use std::thread;
use std::time::Duration;

use rustls::pki_types::PrivateKeyDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ServerConfig, ServerConnection, StreamOwned};
use serde_json::{Value, json};

use super::toy_extension::answer;
use super::toys::Site;

const UPGRADE: &[u8] =
    b"HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: SPDY/3.1\r\n\
    X-Stream-Protocol-Version: portforward.k8s.io\r\n\r\n";
const SYN_STREAM: u8 = 1;
const SYN_REPLY: u8 = 2;

type Tls = StreamOwned<ServerConnection, TcpStream>;

/// Serves TLS on loopback with a certificate of its own making, which it returns as PEM.
fn listen(
    name: &str,
    is_authority: bool,
    serve: impl Fn(Tls) -> io::Result<()> + Send + Sync + 'static,
) -> (SocketAddr, String) {
    let key = rcgen::KeyPair::generate().unwrap();
    let mut parameters = rcgen::CertificateParams::new([name.to_owned()]).unwrap();
    if is_authority {
        parameters.is_ca = rcgen::IsCa::Ca(rcgen::BasicConstraints::Unconstrained);
    }
    let certificate = parameters.self_signed(&key).unwrap();
    #[allow(deprecated, reason = "the provider that the product uses")]
    let builder =
        ServerConfig::builder_with_provider(rustls::crypto::ring::default_provider().into());
    let key = PrivateKeyDer::from_pem_slice(key.serialize_pem().as_bytes()).unwrap();
    let builder = builder
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_no_client_auth();
    let config = Arc::new(
        builder
            .with_single_cert(vec![certificate.der().clone()], key)
            .unwrap(),
    );
    let (listener, serve) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::new(serve));
    let address = listener.local_addr().unwrap();
    thread::spawn(move || {
        for socket in listener.incoming().flatten() {
            let (stream, serve) = (
                StreamOwned::new(ServerConnection::new(config.clone()).unwrap(), socket),
                serve.clone(),
            );
            thread::spawn(move || serve(stream));
        }
    });
    (address, certificate.pem())
}

/// Reads a request's head, and returns the length of its body.
fn read_head(reader: &mut impl BufRead) -> io::Result<usize> {
    let mut length = 0;
    for line in reader.lines() {
        match line?.to_lowercase() {
            line if line.is_empty() => return Ok(length),
            line => {
                length = line
                    .strip_prefix("content-length: ")
                    .map_or(length, |value| value.parse().unwrap())
            }
        }
    }
    Err(ErrorKind::UnexpectedEof.into())
}

/// The toy extension with a self-signed certificate for `name` alone. It calls `before` with each request.
pub fn extension_named(
    name: &str,
    is_authority: bool,
    before: impl Fn(&Value) + Send + Sync + 'static,
) -> (SocketAddr, String) {
    listen(name, is_authority, move |stream| {
        let mut reader = BufReader::new(stream);
        loop {
            let mut body = vec![0; read_head(&mut reader)?];
            reader.read_exact(&mut body)?;
            let request = serde_json::from_slice(&body)?;
            before(&request);
            let reply = answer(&request, "Fail").to_string();
            write!(
                reader.get_mut(),
                "HTTP/1.1 200 OK\r\nContent-Length: {}\r\n\r\n{reply}",
                reply.len()
            )?;
        }
    })
}

/// Creates the Service `patches`, with a running Pod whose port leads to `backend`.
pub fn deploy(site: &Site, backend: SocketAddr) {
    let (kubelet, _) = listen("localhost", false, move |stream| forward(stream, backend));
    let node = &site.namespace;
    site.apply(&format!(
        "
        apiVersion: v1
        kind: Node
        metadata: {{name: {node}}}
        ---
        apiVersion: v1
        kind: Service
        metadata: {{name: patches}}
        spec: {{selector: {{app: patches}}, ports: [{{port: 443, targetPort: 9443}}]}}
        ---
        apiVersion: v1
        kind: Pod
        metadata: {{name: patches, labels: {{app: patches}}}}
        spec: {{nodeName: {node}, containers: [{{name: main, image: none}}]}}
        "
    ));
    let addresses = json!([{"type": "InternalIP", "address": "127.0.0.1"}]);
    let status = json!({"addresses": addresses, "daemonEndpoints": {"kubeletEndpoint": {"Port": kubelet.port()}}});
    site.cluster.set_status(&format!("node/{node}"), "", status);
    site.cluster
        .set_status("pod/patches", node, json!({"phase": "Running"}));
}

fn frame(head: [u8; 4], flags: u8, body: &[u8]) -> Vec<u8> {
    [
        &head[..],
        &[flags],
        &(body.len() as u32).to_be_bytes()[1..],
        body,
    ]
    .concat()
}

fn forward(mut stream: Tls, backend: SocketAddr) -> io::Result<()> {
    read_head(&mut BufReader::with_capacity(1, &mut stream))?;
    stream.write_all(UPGRADE)?;
    // One thread reads and writes, because a TLS stream cannot be split.
    stream
        .sock
        .set_read_timeout(Some(Duration::from_millis(10)))?;
    let (sender, outgoing) = mpsc::channel::<Vec<u8>>();
    let mut headers = flate2::write::ZlibEncoder::new(Vec::new(), flate2::Compression::none());
    let (mut received, mut connections) = (Vec::new(), HashMap::new());
    loop {
        outgoing
            .try_iter()
            .try_for_each(|frame| stream.write_all(&frame))?;
        let mut buffer = [0; 1 << 14];
        match stream.read(&mut buffer) {
            Ok(0) => return Ok(()),
            Ok(length) => received.extend(&buffer[..length]),
            Err(error) if error.kind() == ErrorKind::WouldBlock => {}
            Err(error) => return Err(error),
        }
        while let [a, b, c, d, _, x, y, z, ref rest @ ..] = received[..]
            && let Some(body) = rest.get(..u32::from_be_bytes([0, x, y, z]) as usize)
        {
            let head = [a, b, c, d];
            if head == [0x80, 3, 0, SYN_STREAM] {
                headers
                    .write_all(&0_u32.to_be_bytes())
                    .and_then(|()| headers.flush())?;
                let reply = [&body[..4], &std::mem::take(headers.get_mut())].concat();
                stream.write_all(&frame([0x80, 3, 0, SYN_REPLY], 0, &reply))?;
            } else if a < 0x80 && !body.is_empty() {
                connections
                    .entry(head)
                    .or_insert_with(|| connect(backend, head, sender.clone()))
                    .write_all(body)?;
            }
            received.drain(..8 + body.len());
        }
    }
}

fn connect(backend: SocketAddr, stream_id: [u8; 4], frames: Sender<Vec<u8>>) -> TcpStream {
    let connection = TcpStream::connect(backend).unwrap();
    let mut reader = connection.try_clone().unwrap();
    thread::spawn(move || {
        let mut buffer = [0; 1 << 14];
        while let Ok(length @ 1..) = reader.read(&mut buffer) {
            let _ = frames.send(frame(stream_id, 0, &buffer[..length]));
        }
        let _ = frames.send(frame(stream_id, 1, &[]));
    });
    connection
}

//! A proxy between kubectl and a real API server, to bring about what a sound server never does.

use super::server::Duplex;
use super::wire::Upstream;
use super::{Cluster, Request, Response, Server, authority_pem, kubeconfig_text, unique};
use serde_json::json;
use std::io::{self, ErrorKind, Read};
use std::net::TcpStream;
use std::path::PathBuf;
use std::time::Duration;
use tempfile::TempDir;

/// What becomes of one request.
pub enum Fault {
    /// It reaches the server, and the answer comes back as it arrives.
    Pass,
    /// It is refused with this code and a `Status`; a 429 has `Retry-After: 1`.
    Status(u16),
    /// The connection closes, and the server never sees the request.
    CutBefore,
    /// The server carries it out, and the connection closes in place of the answer.
    CutAfter,
    /// It is never forwarded or answered, which holds the client still for the test to kill.
    Stall,
    /// The server carries it out, and the client is never answered.
    StallAfter,
    /// The proxy answers by itself.
    Answer(Response),
}

pub struct FaultProxy {
    server: Server,
    prefix: String,
    token: String,
    folder: TempDir,
}

impl FaultProxy {
    /// `decide` sees each request first, on that request's own thread, and may block.
    pub fn start(
        cluster: &Cluster,
        decide: impl Fn(&Request) -> Fault + Send + Sync + 'static,
    ) -> Self {
        Self::under_prefix(cluster, "", decide)
    }

    /// Serves the cluster only under a path such as Rancher's `/k8s/clusters/c-1`. `decide` sees paths without it.
    pub fn under_prefix(
        cluster: &Cluster,
        prefix: &str,
        decide: impl Fn(&Request) -> Fault + Send + Sync + 'static,
    ) -> Self {
        let (api, root) = (cluster.api.clone(), prefix.to_owned());
        let server = Server::https(move |request| {
            let Some(target) = request
                .target
                .strip_prefix(&root)
                .filter(|rest| rest.starts_with('/'))
            else {
                return Response::not_found();
            };
            let request = Request {
                target: target.to_owned(),
                ..request.clone()
            };
            carry_out(decide(&request), request, api.clone())
        });
        Self {
            server,
            prefix: prefix.to_owned(),
            token: cluster.token(),
            folder: TempDir::new().unwrap(),
        }
    }

    /// Makes the cluster claim a `gitVersion` such as `v1.31.4-eks-2d5f260`.
    pub fn claiming_version(cluster: &Cluster, git_version: &str) -> Self {
        let git_version = git_version.to_owned();
        Self::start(cluster, move |request| {
            match request.path().trim_end_matches('/') {
                "/version" => Fault::version(&git_version),
                _ => Fault::Pass,
            }
        })
    }

    pub fn url(&self) -> String {
        self.server.url() + &self.prefix
    }

    /// The admin's way to the cluster through this proxy.
    pub fn kubeconfig(&self) -> PathBuf {
        self.kubeconfig_with_token(&self.token, "")
    }

    pub fn kubeconfig_with_token(&self, token: &str, namespace: &str) -> PathBuf {
        let path = self.folder.path().join(unique("kubeconfig"));
        std::fs::write(
            &path,
            kubeconfig_text(&self.url(), &authority_pem(), token, namespace),
        )
        .unwrap();
        path
    }

    /// Every request so far, as it arrived.
    pub fn requests(&self) -> Vec<Request> {
        self.server.requests()
    }
}

impl Fault {
    /// An answer for `/version`.
    pub fn version(git_version: &str) -> Self {
        let mut numbers = git_version.trim_start_matches('v').split('.');
        let version =
            json!({"major": numbers.next(), "minor": numbers.next(), "gitVersion": git_version});
        Self::Answer(Response::json(&version))
    }

    /// A refusal in the API server's form.
    pub fn refusal(code: u16, reason: &str, message: &str) -> Self {
        Self::Answer(refusal(code, reason, message))
    }
}

fn refusal(code: u16, reason: &str, message: &str) -> Response {
    let status = json!({
        "apiVersion": "v1", "kind": "Status", "status": "Failure", "code": code, "reason": reason, "message": message,
    });
    let response = Response::json(&status).with_status(code);
    if code == 429 {
        response.header("Retry-After", "1")
    } else {
        response
    }
}

fn carry_out(fault: Fault, request: Request, api: Upstream) -> Response {
    // The first byte of an answer shows that the server has acted, and a watch has no last one.
    let deliver = || {
        api.send(&request)
            .and_then(|mut answer| answer.read_exact(&mut [0]))
    };
    match fault {
        Fault::Pass => {
            Response::instead(move |client, socket| relay(&api, &request, client, socket))
        }
        Fault::Status(code) => refusal(code, reason(code), "a fault that the test brought about"),
        Fault::CutBefore => Response::hang_up(),
        Fault::CutAfter => {
            let _ = deliver();
            Response::hang_up()
        }
        Fault::Stall => Response::stall(),
        Fault::StallAfter => deliver().map_or_else(|_| Response::hang_up(), |()| Response::stall()),
        Fault::Answer(response) => response,
    }
}

fn reason(code: u16) -> &'static str {
    match code {
        401 => "Unauthorized",
        403 => "Forbidden",
        404 => "NotFound",
        409 => "Conflict",
        410 => "Expired",
        429 => "TooManyRequests",
        500 => "InternalError",
        503 => "ServiceUnavailable",
        504 => "Timeout",
        _ => "",
    }
}

fn relay(
    api: &Upstream,
    request: &Request,
    client: &mut dyn Duplex,
    socket: &TcpStream,
) -> io::Result<()> {
    let mut answer = api.send(request)?;
    answer.sock.set_read_timeout(Some(Duration::from_secs(1)))?;
    socket.set_read_timeout(Some(Duration::from_millis(1)))?;
    let mut buffer = vec![0; 64 * 1024];
    loop {
        match answer.read(&mut buffer) {
            Ok(0) => return Ok(()),
            Ok(length) => client
                .write_all(&buffer[..length])
                .and_then(|()| client.flush())?,
            Err(error)
                if !matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) =>
            {
                return Err(error);
            }
            // A quiet watch. All that its client can still send is a goodbye.
            Err(_) if socket.peek(&mut [0]).is_ok() => return Ok(()),
            Err(_) => {}
        }
    }
}

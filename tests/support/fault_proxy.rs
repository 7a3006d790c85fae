//! A proxy between kubectl and a real API server, to bring about what a sound server never does.

use super::wire::Upstream;
use super::{Cluster, Request, Response, Server, authority_pem, kubeconfig_text, unique};
use anyhow::bail;
use futures::future::pending;
use http_body_util::BodyExt;
use serde_json::json;
use std::path::PathBuf;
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
    // The head of an answer shows that the server has acted, and a watch's body has no end.
    let deliver = async move { api.send(&request).await };
    match fault {
        Fault::Pass => Response::instead(async { Ok(deliver.await?.map(BodyExt::boxed_unsync)) }),
        Fault::Status(code) => refusal(code, reason(code), "a fault that the test brought about"),
        Fault::CutBefore => Response::hang_up(),
        Fault::CutAfter => Response::instead(async {
            deliver.await?;
            bail!("hung up")
        }),
        Fault::Stall => Response::stall(),
        Fault::StallAfter => Response::instead(async {
            deliver.await?;
            pending().await
        }),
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

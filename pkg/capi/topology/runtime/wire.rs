//! The only code that talks to an extension. A request's path can come from a `Hook` or be Discovery's, and from
//! nothing else, so no lifecycle hook can be called whatever a class or an extension says.

use std::collections::HashSet;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use url::Url;

use super::forward::PortForward;
use crate::capi::topology::fields::Dotted;
use crate::client::Client;
use crate::error::Problem;
use crate::http;
use crate::object::Fields;
use crate::object::names::is_label;

const API_GROUP: &str = "hooks.runtime.cluster.x-k8s.io";
const API_VERSION: &str = "v1alpha1";
const DEFAULT_TIMEOUT: u64 = 10;
const LONGEST_TIMEOUT: u64 = 30;
const LARGEST_REPLY: usize = 20 << 20;
const INTERNAL_ENDINGS: [&str; 5] = [
    ".internal",
    ".svc",
    ".local",
    ".localdomain",
    ".svc.cluster.local.",
];

/// The hooks that a plan may call. They compute and change nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hook {
    DiscoverVariables,
    GeneratePatches,
    ValidateTopology,
}

impl Hook {
    pub const ALL: [Self; 3] = [
        Self::DiscoverVariables,
        Self::GeneratePatches,
        Self::ValidateTopology,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::DiscoverVariables => "DiscoverVariables",
            Self::GeneratePatches => "GeneratePatches",
            Self::ValidateTopology => "ValidateTopology",
        }
    }

    /// The field of a patch's `external` that names the handler.
    pub fn class_field(self) -> &'static str {
        match self {
            Self::DiscoverVariables => "discoverVariablesExtension",
            Self::GeneratePatches => "generatePatchesExtension",
            Self::ValidateTopology => "validateTopologyExtension",
        }
    }
}

pub enum CallFailure {
    /// What the policy `Ignore` forgives.
    NoAnswer(Problem),
    Refused(String),
}

impl From<CallFailure> for anyhow::Error {
    fn from(failure: CallFailure) -> Self {
        match failure {
            CallFailure::NoAnswer(problem) => problem.into(),
            CallFailure::Refused(message) => Self::msg(message),
        }
    }
}

pub struct ExtensionClient {
    client: reqwest::Client,
    base: Url,
    /// Said when the extension cannot be reached.
    advice: Problem,
    _forward: Option<PortForward>,
}

impl ExtensionClient {
    pub async fn open(
        config: &Value,
        authority: &[u8],
        redirect: Option<&str>,
        live: Option<&Client>,
    ) -> Result<Self> {
        let service = config.at("spec.clientConfig.service");
        let (name, namespace) = (service.text_at("name"), service.text_at("namespace"));
        let port = service["port"].as_u64().unwrap_or(443);
        let written = match config.at("spec.clientConfig.url").as_str() {
            Some(url) => https_url(url).context("`clientConfig.url`")?,
            None => {
                ensure!(
                    is_label(name) && is_label(namespace),
                    "`clientConfig` has neither a `url` nor a valid `service`"
                );
                let mut url = https_url(&format!("https://{name}.{namespace}.svc:{port}"))?;
                url.set_path(service.text_at("path"));
                url
            }
        };
        let host = written.host_str().unwrap_or_default();
        let way_out = format!(
            "say where it can be reached with `extensionEndpoints: {{{}: URL}}`",
            config.name()
        );
        let (mut base, mut forward, mut advice) = (written.clone(), None, Problem::new(""));
        if let Some(redirect) = redirect {
            base = https_url(redirect)
                .with_context(|| format!("`extensionEndpoints.{}`", config.name()))?;
            if base.path() == "/" {
                base.set_path(written.path());
            }
        } else if service.is_object() {
            let live = live.with_context(|| {
                Problem::new(format!(
                    "it is the Service `{namespace}/{name}`, and no cluster was reached"
                ))
                .hint(&way_out)
            })?;
            let opened = PortForward::open(live, namespace, name, port)
                .await
                .map_err(|error| Problem::of(&error).hint(&way_out))?;
            let _ = base.set_port(Some(opened.address.port()));
            forward = Some(opened);
        } else if is_internal(host) {
            advice = Problem::new(format!(
                "\n`{host}` names a machine only from inside the cluster"
            ))
            .hint(way_out);
        } else {
            advice = advice.hint(way_out);
        }
        let mut builder = http::client_builder(&base, authority, Some(host))?;
        if let Some(forward) = &forward {
            builder = builder.no_proxy().resolve(host, forward.address);
        }
        let client = builder.build()?;
        Ok(Self {
            client,
            base,
            advice,
            _forward: forward,
        })
    }

    /// The extension's handlers.
    pub async fn discover(&self) -> Result<Vec<Value>> {
        let reply = self
            .post("Discovery", None, DEFAULT_TIMEOUT, json!({}))
            .await?;
        let mut seen = HashSet::new();
        for handler in reply.list_at("handlers") {
            let name = handler.text_at("name");
            ensure!(
                is_label(name) && seen.insert(name),
                "its handler name `{name}` is not a DNS label, or not unique"
            );
            let timeout = &handler["timeoutSeconds"];
            let is_allowed = timeout.is_null()
                || timeout
                    .as_u64()
                    .is_some_and(|seconds| seconds <= LONGEST_TIMEOUT);
            ensure!(
                is_allowed,
                "the `timeoutSeconds` of its handler `{name}` is not between 0 and {LONGEST_TIMEOUT}"
            );
            let policy = handler.text_at("failurePolicy");
            ensure!(
                ["", "Fail", "Ignore"].contains(&policy),
                "its handler `{name}` has the unknown policy `{policy}`"
            );
        }
        Ok(reply.list_at("handlers").to_vec())
    }

    pub async fn call(
        &self,
        hook: Hook,
        handler: &str,
        timeout: Option<u64>,
        request: Value,
    ) -> Result<Value, CallFailure> {
        let seconds = timeout
            .filter(|seconds| *seconds > 0)
            .unwrap_or(DEFAULT_TIMEOUT)
            .min(LONGEST_TIMEOUT);
        self.post(hook.name(), Some(handler), seconds, request)
            .await
    }

    async fn post(
        &self,
        hook: &'static str,
        handler: Option<&str>,
        seconds: u64,
        mut request: Value,
    ) -> Result<Value, CallFailure> {
        let mut url = self.base.clone();
        if let Ok(mut path) = url.path_segments_mut() {
            path.pop_if_empty()
                .extend([API_GROUP, API_VERSION, &hook.to_lowercase()])
                .extend(handler);
        }
        url.query_pairs_mut()
            .append_pair("timeout", &format!("{seconds}s"));
        request.put("apiVersion", format!("{API_GROUP}/{API_VERSION}"));
        request.put("kind", format!("{hook}Request"));
        let place = http::printable(&self.base);
        let unreachable = |why: String| {
            let mut problem = self.advice.clone();
            problem
                .message
                .insert_str(0, &format!("no answer to {hook} from {place}: {why}"));
            CallFailure::NoAnswer(problem)
        };
        let body =
            match tokio::time::timeout(Duration::from_secs(seconds), self.exchange(url, &request))
                .await
            {
                Err(_) => return Err(unreachable(format!("timed out after {seconds}s"))),
                Ok(Err(error)) if error.is::<reqwest::Error>() => {
                    return Err(unreachable(error.root_cause().to_string()));
                }
                Ok(result) => result.map_err(|error| {
                    CallFailure::NoAnswer(format!("{hook} at {place}: {error}").into())
                })?,
            };
        let reply: Value = serde_json::from_slice(&body).map_err(|_| {
            CallFailure::NoAnswer(format!("{hook} at {place}: the reply is not JSON").into())
        })?;
        match reply.text_at("status") {
            "Success" => Ok(reply),
            "Failure" => Err(CallFailure::Refused(format!(
                "{hook} failed: {}",
                reply.text_at("message")
            ))),
            other => Err(CallFailure::Refused(format!(
                "{hook} answered with the unknown status `{other}`"
            ))),
        }
    }

    async fn exchange(&self, url: Url, request: &Value) -> Result<Vec<u8>> {
        let sent = self
            .client
            .post(url)
            .header("Content-Type", "application/json")
            .body(request.to_string())
            .send();
        let mut response = sent.await.map_err(reqwest::Error::without_url)?;
        ensure!(
            response.status() == 200,
            "HTTP status {}",
            response.status()
        );
        let mut body = Vec::new();
        while let Some(chunk) = response
            .chunk()
            .await
            .map_err(reqwest::Error::without_url)?
        {
            body.extend(chunk);
            ensure!(
                body.len() <= LARGEST_REPLY,
                "the reply is larger than 20 MiB"
            );
        }
        Ok(body)
    }
}

fn https_url(text: &str) -> Result<Url> {
    let url = Url::parse(text).ok().filter(|url| url.scheme() == "https");
    url.with_context(|| format!("`{}` is not an https URL", http::printable(text)))
}

fn is_internal(host: &str) -> bool {
    INTERNAL_ENDINGS.iter().any(|ending| host.ends_with(ending))
        || (is_label(host) && host != "localhost")
}

#[cfg(test)]
mod tests {
    use super::is_internal;

    #[test]
    fn names_that_only_a_cluster_knows_are_told_from_others() {
        for host in [
            "host.docker.internal",
            "host.minikube.internal",
            "a.b.svc",
            "a.b.svc.cluster.local",
            "patches",
        ] {
            assert!(is_internal(host), "{host}");
        }
        for host in ["example.com", "localhost", "127.0.0.1", "[::1]"] {
            assert!(!is_internal(host), "{host}");
        }
    }
}

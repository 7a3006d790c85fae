//! Reaching a cluster with the kubectl that fits it.

use std::path::Path;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use anyhow::anyhow;
use futures::future::{Either, select};

use super::connection::Client;
use super::discovery::Warming;
use super::error::ApiError;
use super::kubeconfig::{self, Context};
use super::proxy::Proxy;
use super::proxy_process::StartError;
use super::transport;
use super::writer::Writer;
use crate::error::Problem;
use crate::event::{self, Activity};
use crate::kubectl::{self, Config, Fit, Kubectl, KubernetesVersion, Target};
use crate::retry;
use crate::settings::Timeout;

/// Long enough for a slow auth plugin. kubectl's own `--request-timeout` would turn off in-cluster credentials.
const PROBE_DEADLINE: Timeout = Timeout::seconds(30);
const WARMING_GRACE: Timeout = Timeout::seconds(1);
const PROBE_RETRIES: usize = 5;
const FIRST_PROBE_PAUSE: Duration = Duration::from_millis(200);
const DEFAULT_RETRY_TIMEOUT: Timeout = Timeout::minutes(2);
const CHECK_TARGET: &str = "check the step's `kubeConfig` and `context`";

#[derive(Debug, thiserror::Error)]
pub enum ConnectError {
    /// No server answered.
    #[error("cannot reach the cluster: {problem}")]
    Unreachable {
        problem: Problem,
        /// Whether the cluster may have been deleted, as opposed to never having been named.
        may_be_gone: bool,
    },
    /// The server answered, but the kubectl that it calls for cannot be had.
    #[error(transparent)]
    NoKubectlFits(anyhow::Error),
    /// Anything else, rejected credentials among it.
    #[error(transparent)]
    Failed(#[from] anyhow::Error),
}

impl ConnectError {
    /// Without the hint.
    pub fn reason(&self) -> String {
        match self {
            Self::Unreachable { problem, .. } => problem.message.clone(),
            Self::NoKubectlFits(error) | Self::Failed(error) => Problem::of(error).message,
        }
    }

    fn bad_target(reason: String, may_be_gone: bool) -> Self {
        Self::Unreachable {
            problem: Problem::new(reason).hint(CHECK_TARGET),
            may_be_gone,
        }
    }
}

impl From<StartError> for ConnectError {
    fn from(error: StartError) -> Self {
        if error.is_missing_context() {
            return Self::bad_target(error.to_string(), false);
        }
        let problem = Problem::new(format!("kubectl rejects its configuration: {error}"));
        Self::Failed(problem.hint(CHECK_TARGET).into())
    }
}

/// Probes the server once, through the kubectl on `PATH`, and moves on to a better fit where there is one.
/// `timeout` is the step's.
pub async fn connect(
    config: &Config,
    target: &Target,
    timeout: Option<Timeout>,
    warming: Warming,
) -> Result<Writer, ConnectError> {
    let _activity = Activity::start("connecting to the cluster");
    if let Some(path) = &target.kubeconfig {
        check_kubeconfig(path)?;
    }
    let on_path = Kubectl::on_path().map_err(|error| ConnectError::Unreachable {
        problem: Problem::of(&error),
        may_be_gone: false,
    })?;
    let proxy = Arc::new(Proxy::start(&on_path, target).await?);
    let notices = Arc::default();
    let mut client = Client {
        target: target.clone(),
        context: Context::default(),
        kubectl: on_path,
        kubectl_version: KubernetesVersion::default(),
        server_version: KubernetesVersion::default(),
        retry_timeout: timeout.unwrap_or(DEFAULT_RETRY_TIMEOUT),
        kube: transport::kube_client(Arc::clone(&proxy), Arc::clone(&notices)),
        proxy,
        documents: Default::default(),
        notices,
    };
    let probing = async {
        let (probe, warming) = (pin!(client.probe()), pin!(client.warm_discovery(warming)));
        match select(probe, warming).await {
            Either::Left((Ok(version), warming)) => {
                WARMING_GRACE.start().within(warming).await;
                Ok(version)
            }
            Either::Left((failure, _)) => failure,
            Either::Right(((), probe)) => probe.await,
        }
    };
    // These cost a process each, which runs while the probe is on the wire.
    let (server, kubectl_version, context) = tokio::join!(
        probing,
        client.kubectl.version(),
        Context::read(&client.kubectl, target)
    );
    client.proxy.keep_to(&context);
    client.context = context;
    client.kubectl_version = kubectl_version?;
    match server.map_err(|error| client.explain(&error))? {
        Some(server) => client
            .use_fitting_kubectl(config, server)
            .await
            .map_err(ConnectError::NoKubectlFits)?,
        None => {
            client.server_version = client.kubectl_version;
            event::warn(format_args!(
                "using kubectl {} on PATH, since the server does not tell its version",
                client.kubectl_version
            ));
        }
    }
    Ok(Writer(client))
}

/// kubectl would go on to its default address when the file is empty.
fn check_kubeconfig(path: &Path) -> Result<(), ConnectError> {
    let shown = path.display();
    match std::fs::metadata(path) {
        Ok(found) if found.len() > 0 || !found.is_file() || kubeconfig::is_in_pod() => Ok(()),
        Ok(_) => Err(ConnectError::bad_target(
            format!("`{shown}` is empty"),
            true,
        )),
        Err(error) => {
            let is_missing = error.kind() == std::io::ErrorKind::NotFound;
            let reason = format!("cannot read `{shown}`: {error}");
            Err(ConnectError::bad_target(reason, is_missing))
        }
    }
}

impl Client {
    async fn probe(&self) -> Result<Option<KubernetesVersion>, ApiError> {
        let pauses = retry::backoff(FIRST_PROBE_PAUSE, Duration::MAX).with_max_times(PROBE_RETRIES);
        let attempt = async || Ok(self.kube.apiserver_version().await?);
        let pause = |error: &ApiError, proposed| {
            if error.is_transient() && !error.is_dial_failure() {
                Some(error.retry_after.unwrap_or(proposed))
            } else {
                None
            }
        };
        let asking = retry::retry(pauses, attempt, pause);
        match PROBE_DEADLINE.start().within(asking).await {
            Some(Ok(info)) => Ok(KubernetesVersion::from_git_version(&info.git_version)),
            Some(Err(error)) if error.is_forbidden() && error.is_from_api_server => Ok(None),
            Some(Err(error)) if error.is_not_found() && self.serves_core_kinds().await => Ok(None),
            Some(Err(error)) => Err(error),
            None => Err(ApiError::no_reply(format!(
                "no answer within {PROBE_DEADLINE}"
            ))),
        }
    }

    /// Tells an API server with no `/version` from a web server with nothing at all.
    async fn serves_core_kinds(&self) -> bool {
        let asking = self.resource_if_answering("v1", "ConfigMap");
        PROBE_DEADLINE
            .start()
            .within(asking)
            .await
            .flatten()
            .is_some()
    }

    fn explain(&self, error: &ApiError) -> ConnectError {
        let reason = [vec![error.message.clone()], self.proxy.complaints()]
            .concat()
            .join("\n");
        if error.is_unauthorized() || error.is_forbidden() || error.is_credentials_failure() {
            return anyhow!(
                Problem::new(format!("the cluster's credentials do not work: {reason}"))
                    .hint("renew the kubeconfig, or install the auth plugin that it names")
            )
            .into();
        }
        if !error.is_transient() || (error.is_from_api_server && error.code != 503) {
            return anyhow!(
                Problem::new(format!(
                    "the cluster's server does not tell its version: {reason}"
                ))
                .hint(CHECK_TARGET)
            )
            .into();
        }
        let is_named = self.context.names_a_cluster();
        let hint = if is_named {
            format!(
                "{CHECK_TARGET}, and that the server can be reached from inside the bundle's container"
            )
        } else {
            "no kubeconfig names a cluster, so kubectl tried its default address; a bundle's user reads \
             `/home/nonroot/.kube/config`, so put the credential there, or set the step's `kubeConfig`; \
             without Porter, set `KUBECONFIG` or pass `--kubeconfig`"
                .to_owned()
        };
        ConnectError::Unreachable {
            problem: Problem::new(reason).hint(hint),
            may_be_gone: is_named,
        }
    }

    async fn use_fitting_kubectl(
        &mut self,
        config: &Config,
        server: KubernetesVersion,
    ) -> anyhow::Result<()> {
        self.server_version = server;
        let mut fit = kubectl::fit(config, &self.kubectl, self.kubectl_version, server).await?;
        if fit.kubectl != self.kubectl
            && let Err(error) = self.proxy.switch_to(&fit.kubectl).await
        {
            event::warn(format_args!(
                "kubectl {} rejects this kubeconfig: {error}",
                fit.version
            ));
            fit = Fit {
                kubectl: self.kubectl.clone(),
                version: self.kubectl_version,
                reason: "the one on PATH accepts the kubeconfig".to_owned(),
            };
        }
        fit.announce(server);
        (self.kubectl, self.kubectl_version) = (fit.kubectl, fit.version);
        Ok(())
    }
}

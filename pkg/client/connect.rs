//! Reaching a cluster with the kubectl that fits it.

use std::pin::pin;
use std::time::Duration;

use anyhow::anyhow;
use futures::future::{Either, select};
use tokio::sync::Semaphore;

use super::kubeconfig::{self, Context};
use super::proxy::Proxy;
use super::{ApiError, CONCURRENCY, Client, Request, Writer};
use crate::error::Problem;
use crate::event::{self, Activity};
use crate::kubectl::{self, Config, Fit, Kubectl, Target, Version};
use crate::object::Fields;
use crate::settings::Timeout;

/// Long enough for a slow auth plugin. kubectl's own `--request-timeout` would turn off in-cluster credentials.
const PROBE_DEADLINE: Timeout = Timeout::seconds(30);
const WARMING_GRACE: Timeout = Timeout::seconds(1);
const PROBE_RETRIES: u32 = 5;
const PATIENCE: Timeout = Timeout::minutes(2);
const CHECK_TARGET: &str = "check the step's `kubeConfig` and `context`";

#[derive(Debug, thiserror::Error)]
pub enum ConnectError {
    /// No server answered.
    #[error("cannot reach the cluster: {reason}\nhint: {hint}")]
    Unreachable {
        reason: String,
        hint: String,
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
        if let Self::Unreachable { reason, .. } = self {
            reason.clone()
        } else {
            self.to_string()
        }
    }
}

/// Probes the server once, through the kubectl on `PATH`, and moves on to a better fit where there is one.
/// `timeout` is the step's.
pub async fn connect(
    config: &Config,
    target: &Target,
    timeout: Option<Timeout>,
) -> Result<Writer, ConnectError> {
    let _activity = Activity::start("connecting to the cluster");
    let unreachable = |reason: String, hint: &str, may_be_gone: bool| ConnectError::Unreachable {
        reason,
        hint: hint.to_owned(),
        may_be_gone,
    };
    // kubectl would go on to its default address when the file is empty.
    if let Some(path) = &target.kubeconfig {
        match std::fs::metadata(path) {
            Ok(found) if found.len() > 0 || !found.is_file() || kubeconfig::is_in_pod() => {}
            Ok(_) => {
                return Err(unreachable(
                    format!("`{}` is empty", path.display()),
                    CHECK_TARGET,
                    true,
                ));
            }
            Err(error) => {
                let is_missing = error.kind() == std::io::ErrorKind::NotFound;
                return Err(unreachable(
                    format!("cannot read `{}`: {error}", path.display()),
                    CHECK_TARGET,
                    is_missing,
                ));
            }
        }
    }
    let on_path = Kubectl::on_path().map_err(|error| {
        let text = error.to_string();
        let (reason, hint) = text.split_once("\nhint: ").unwrap_or((&text, ""));
        unreachable(reason.to_owned(), hint, false)
    })?;
    let proxy = Proxy::start(&on_path, target)
        .await
        .map_err(|error| match error.to_string() {
            reason
                if reason.contains("context")
                    && (reason.contains("not exist") || reason.contains("not found")) =>
            {
                unreachable(reason, CHECK_TARGET, false)
            }
            reason => anyhow!(
                Problem::new(format!("kubectl rejects its configuration: {reason}"))
                    .hint(CHECK_TARGET)
            )
            .into(),
        })?;
    let mut client = Client {
        target: target.clone(),
        context: Context::default(),
        kubectl: on_path,
        kubectl_version: Version::default(),
        server_version: Version::default(),
        retry_timeout: timeout.unwrap_or(PATIENCE),
        proxy,
        permits: Semaphore::new(CONCURRENCY),
        discovery: Default::default(),
        shown: Default::default(),
    };
    let probing = async {
        let (probe, warming) = (pin!(client.probe()), pin!(client.warm_discovery()));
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

impl Client {
    async fn probe(&self) -> Result<Option<Version>, ApiError> {
        let request = Request::get("/version");
        let asking = async {
            let mut retries = 0;
            loop {
                match self.send_once(&request).await {
                    Ok(report) => return Ok(Version::from_git_version(report.text("/gitVersion"))),
                    Err(error) if error.is_forbidden() && error.is_from_api_server() => {
                        return Ok(None);
                    }
                    Err(error)
                        if error.is_transient()
                            && !error.is_dial_failure()
                            && retries < PROBE_RETRIES =>
                    {
                        tokio::time::sleep(
                            error
                                .retry_after
                                .unwrap_or(Duration::from_millis(200 << retries)),
                        )
                        .await;
                        retries += 1;
                    }
                    Err(error) => return Err(error),
                }
            }
        };
        let silence = || ApiError::no_reply(format!("no answer within {PROBE_DEADLINE}"));
        PROBE_DEADLINE
            .start()
            .within(asking)
            .await
            .unwrap_or_else(|| Err(silence()))
    }

    fn explain(&self, error: &ApiError) -> ConnectError {
        let reason = [vec![error.to_string()], self.proxy.complaints()]
            .concat()
            .join("\n");
        if error.code == 401 || error.is_forbidden() || error.is_credentials_failure() {
            return anyhow!(
                Problem::new(format!("the cluster's credentials do not work: {reason}"))
                    .hint("renew the kubeconfig, or install the auth plugin that it names")
            )
            .into();
        }
        if !error.is_transient() || (error.is_from_api_server() && error.code != 503) {
            return anyhow!(
                Problem::new(format!(
                    "the cluster's server does not tell its version: {reason}"
                ))
                .hint(CHECK_TARGET)
            )
            .into();
        }
        let is_named = self.context.server.is_some() || kubeconfig::is_in_pod();
        let hint = if is_named {
            format!(
                "{CHECK_TARGET}, and that the server can be reached from inside the bundle's container"
            )
        } else {
            "no kubeconfig names a cluster, so kubectl tried its default address; a bundle's user reads \
             `/home/nonroot/.kube/config`, so put the credential there, or set the step's `kubeConfig`"
                .to_owned()
        };
        ConnectError::Unreachable {
            reason,
            hint,
            may_be_gone: is_named,
        }
    }

    async fn use_fitting_kubectl(
        &mut self,
        config: &Config,
        server: Version,
    ) -> anyhow::Result<()> {
        self.server_version = server;
        let mut fit = kubectl::fit(config, &self.kubectl, self.kubectl_version, server).await?;
        if fit.kubectl != self.kubectl {
            match Proxy::start(&fit.kubectl, &self.target).await {
                Ok(proxy) => self.proxy = proxy,
                Err(error) => {
                    event::warn(format_args!(
                        "kubectl {} rejects this kubeconfig: {error}",
                        fit.version
                    ));
                    let reason = "the one on PATH accepts the kubeconfig".to_owned();
                    fit = Fit {
                        kubectl: self.kubectl.clone(),
                        version: self.kubectl_version,
                        reason,
                    };
                }
            }
        }
        fit.announce(server);
        (self.kubectl, self.kubectl_version) = (fit.kubectl, fit.version);
        Ok(())
    }
}

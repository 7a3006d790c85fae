//! Brings cert-manager onto a cluster that has none, and waits for the one that is there.

use std::collections::BTreeSet;
use std::ops::ControlFlow;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use serde_json::{Value, json};

use super::installed_objects::{self, Found};
use super::{MANAGER, checks};
use crate::capi::provider::retarget::INJECT_CA;
use crate::capi::provider::{
    CERT_MANAGER, CERT_MANAGER_VERSION_ANNOTATION, CORE_LABEL, Catalog, Version,
};
use crate::client::{ApiError, ApiResource, Client, Write};
use crate::engine::Deletion;
use crate::engine::{Batch, ClusterView};
use crate::error::Problem;
use crate::event::{self, Activity};
use crate::object::{Fields, ManagedFields, Object};
use crate::retry;
use crate::settings::Timeout;
use crate::transform::Resolver;

pub const GROUP: &str = "cert-manager.io";
const PROBE_INTERVAL: Duration = Duration::from_millis(500);
const FIRST_PROBE: Timeout = Timeout::seconds(2);

pub enum Presence {
    Absent,
    /// Someone else's, or one that an earlier step of a dry run would install.
    Foreign,
    /// Installed by this mixin or by clusterctl.
    Managed {
        version: Option<Version>,
        is_whole: bool,
        is_by_mixin: bool,
    },
}

/// What a step applies of cert-manager.
pub struct CertManagerUpdate {
    pub batch: Batch,
    pub dropped: Deletion,
}

pub fn is_needed_by(object: &Value) -> bool {
    object.group() == GROUP || object.annotation(INJECT_CA).is_some()
}

fn own_selector() -> String {
    format!("{CORE_LABEL}={CERT_MANAGER}")
}

impl Presence {
    pub async fn find(view: ClusterView<'_>) -> Result<Self> {
        if view
            .planned
            .resources()
            .iter()
            .any(|resource| resource.group() == GROUP)
        {
            return Ok(Self::Foreign);
        }
        let Some(client) = view.client else {
            return Ok(Self::Absent);
        };
        let (crds, issuers, own) = (
            ApiResource::crds(),
            format!("issuers.{GROUP}"),
            own_selector(),
        );
        let deployments = ApiResource::new("apps/v1", "Deployment", "deployments", true);
        let webhooks = ApiResource::guessed(
            "admissionregistration.k8s.io/v1",
            "ValidatingWebhookConfiguration",
            false,
        );
        let (crd, controllers, own_deployments, own_webhooks) = futures::try_join!(
            client.get(&crds, "", &issuers),
            client.list(&deployments, "", "app.kubernetes.io/name=cert-manager"),
            client.list(&deployments, "", &own),
            client.list(&webhooks, "", &own),
        )
        .context("cannot tell whether the cluster has cert-manager")?;
        let signs: Vec<&Value> = crd
            .iter()
            .chain(&controllers)
            .chain(&own_deployments)
            .collect();
        if signs.is_empty() {
            return Ok(Self::Absent);
        }
        if signs
            .iter()
            .any(|sign| sign.label(CORE_LABEL) != Some(CERT_MANAGER))
        {
            return Ok(Self::Foreign);
        }
        let version_of = |sign: &&Value| {
            sign.annotation(CERT_MANAGER_VERSION_ANNOTATION)?
                .parse()
                .ok()
        };

        Ok(Self::Managed {
            version: signs.iter().filter_map(version_of).max(),
            // Webhooks are applied last.
            is_whole: crd.is_some() && !own_deployments.is_empty() && !own_webhooks.is_empty(),
            is_by_mixin: signs
                .iter()
                .any(|sign| ManagedFields::of(sign).has_manager(MANAGER)),
        })
    }

    /// The objects to apply, if any. One that is installed changes version only when the step names another, and is
    /// otherwise the concern of the step that has the core provider. `is_optional` turns a failure to fetch a first
    /// one into a warning.
    pub async fn objects(
        &self,
        catalog: &Catalog,
        has_core: bool,
        is_optional: bool,
    ) -> Result<Vec<Object>> {
        let hint = "cannot fetch cert-manager; with `certManager: external` it is yours to install";
        let (fetched, is_optional) = match self {
            _ if catalog.cert_manager_is_external() => return Ok(Vec::new()),
            Self::Absent => (catalog.cert_manager().await.context(hint), is_optional),
            Self::Managed { .. } if catalog.names_cert_manager() => {
                (catalog.cert_manager().await, false)
            }
            Self::Managed {
                version: Some(version),
                is_whole,
                is_by_mixin,
            } if !is_whole || (has_core && *is_by_mixin) => {
                (catalog.cert_manager_at(version).await, *is_whole)
            }
            Self::Foreign if catalog.names_cert_manager() => {
                event::note("leaving cert-manager alone: someone else installed it");
                return Ok(Vec::new());
            }
            Self::Managed { .. } | Self::Foreign => return Ok(Vec::new()),
        };
        let file = match fetched {
            Err(error) if is_optional => {
                let reason = Problem::of(&error).message;
                event::warn(format_args!("leaving out cert-manager: {}", reason));
                return Ok(Vec::new());
            }
            fetched => fetched?,
        };
        match self {
            Self::Managed {
                version: Some(version),
                ..
            } if *version > file.version => {
                event::note(format_args!(
                    "leaving cert-manager {version} alone: it is newer than {}",
                    file.version
                ));
                return Ok(Vec::new());
            }
            Self::Absent => event::note(format_args!(
                "adding cert-manager {}, as there is none",
                file.version
            )),
            _ => {}
        }
        file.render(&catalog.images)
    }

    pub async fn prepare(
        &self,
        resolver: Resolver<'_>,
        objects: Vec<Object>,
    ) -> Result<CertManagerUpdate> {
        let view = resolver.view;
        let batch = resolver.batch(objects).await?;
        let handles = batch.handles();
        let (Some(client), Self::Managed { .. }, false) = (view.client, self, handles.is_empty())
        else {
            return Ok(CertManagerUpdate {
                batch,
                dropped: Deletion::default(),
            });
        };
        let kinds: BTreeSet<ApiResource> = handles
            .iter()
            .map(|handle| handle.resource.clone())
            .collect();
        let found =
            installed_objects::labelled(client, kinds.into_iter().collect(), &own_selector())
                .await?;
        let (crds, mut dropped): (Vec<Found>, Vec<Found>) =
            found.into_iter().partition(|(_, live)| live.is_crd());
        checks::stored_versions(
            batch.objects(),
            &crds.into_iter().map(|(_, crd)| crd).collect::<Vec<_>>(),
        )?;
        dropped.retain(|(_, live)| {
            installed_objects::was_installed(live) && !live.is("", "Namespace")
        });
        dropped.retain(|(_, live)| !handles.iter().any(|handle| handle.id == live.id()));
        Ok(CertManagerUpdate {
            batch,
            dropped: Deletion::of_live(dropped, view.rules)?,
        })
    }
}

/// Asks by dry run whether cert-manager would accept an Issuer, and gives the reason if nobody answers.
async fn probe(client: &Client) -> Option<ApiError> {
    let resource = ApiResource::new(&format!("{GROUP}/v1"), "Issuer", "issuers", true);
    let issuer = json!({
        "apiVersion": resource.api_version,
        "kind": resource.kind,
        "metadata": {"name": "porter-probe", "namespace": "default"},
        "spec": {"selfSigned": {}},
    });
    // The API server holds back a plain create for two seconds while the kind's CRD is new.
    let request = Write::apply(&resource, issuer, MANAGER).forced(true);
    // Any verdict on the Issuer shows that those who judge it are there.
    client
        .dry_run_once(&request)
        .await
        .err()
        .filter(|error| error.is_transient() || error.is_not_found())
}

pub async fn answers_at_once(client: &Client) -> bool {
    matches!(FIRST_PROBE.start().within(probe(client)).await, Some(None))
}

pub async fn wait_until_answering(client: &Client, timeout: Timeout) -> Result<()> {
    let mut activity = None;
    let check = async || {
        let Some(error) = probe(client).await else {
            return Ok(ControlFlow::Break(()));
        };
        let reason = if error.is_not_found() {
            "its CRDs are not installed".into()
        } else {
            error.message
        };
        if activity.is_none() {
            event::note(format_args!("waiting for cert-manager: {reason}"));
            activity = Some(Activity::start("waiting for cert-manager"));
        }
        Ok(ControlFlow::Continue(reason))
    };
    let pauses = retry::backoff(PROBE_INTERVAL, PROBE_INTERVAL);
    if let Err(reason) = retry::poll_until(timeout.start(), pauses, check).await? {
        bail!(Problem::new(format!("cert-manager does not answer after {timeout}: {reason}")).hint(
            "check its pods; `certManager: auto` installs it only where neither its CRDs nor its controller exist, \
             and `timeout` sets how long to wait"
        ));
    }
    client.forget_discovery();
    Ok(())
}

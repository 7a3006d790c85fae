//! Brings cert-manager onto a cluster that has none, and waits for the one that is there.

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::MANAGER;
use super::prerequisite::{Prerequisite, WebhookProbe};
use crate::capi::provider::retarget::INJECT_CA;
use crate::capi::provider::{CERT_MANAGER, CORE_LABEL, Catalog, Tool, Version};
use crate::client::ApiResource;
use crate::engine::ClusterView;
use crate::error::Problem;
use crate::event;
use crate::object::{Fields, ManagedFields, Object};
use crate::transform::Resolver;

pub const GROUP: &str = "cert-manager.io";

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

pub fn is_needed_by(object: &Value) -> bool {
    object.group() == GROUP || object.annotation(INJECT_CA).is_some()
}

pub fn probe() -> WebhookProbe {
    WebhookProbe {
        tool: CERT_MANAGER,
        resource: ApiResource::new(&format!("{GROUP}/v1"), "Issuer", "issuers", true),
        spec: json!({"selfSigned": {}}),
        hint: "check its pods; `certManager: auto` installs it only where neither its CRDs nor \
               its controller exist, and `timeout` sets how long to wait",
    }
}

impl Presence {
    pub async fn find(view: ClusterView<'_>) -> Result<Self> {
        if view.planned.adds_kinds_to(GROUP) {
            return Ok(Self::Foreign);
        }
        let Some(client) = view.client else {
            return Ok(Self::Absent);
        };
        let (crds, issuers, own) = (
            ApiResource::crds(),
            format!("issuers.{GROUP}"),
            Tool::CERT_MANAGER.selector(),
        );
        let deployments = ApiResource::deployments();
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
        let version_of = |sign: &&Value| Tool::CERT_MANAGER.version_of(sign);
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
    ) -> Result<Prerequisite> {
        let installed = matches!(self, Self::Managed { .. }).then_some(&Tool::CERT_MANAGER);
        Prerequisite::prepare(resolver, objects, installed).await
    }
}

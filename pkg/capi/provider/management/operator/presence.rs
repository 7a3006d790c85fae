//! Brings the operator itself onto a cluster that has none.

use anyhow::{Context, Result, ensure};
use serde_json::json;

use super::operated::{self, GROUP, Operated};
use crate::capi::provider::management::prerequisite::{Prerequisite, WebhookProbe};
use crate::capi::provider::{Catalog, OPERATOR, OperatorRelease, ProviderType, Tool, Version};
use crate::client::ApiResource;
use crate::engine::ClusterView;
use crate::error::Problem;
use crate::event;
use crate::object::Object;
use crate::transform::Resolver;

/// The first series with `spec.patches`.
const OLDEST: (u64, u64) = (0, 25);

pub enum OperatorPresence {
    Absent,
    /// Someone else's, or one that an earlier step of a dry run would install.
    Foreign,
    Own {
        version: Version,
        has_controller: bool,
    },
}

pub fn probe() -> WebhookProbe {
    WebhookProbe {
        tool: OPERATOR,
        resource: operated::resource(ProviderType::Core),
        spec: json!({}),
        hint: "check its pods, and that cert-manager has issued its certificate; `timeout` sets \
               how long to wait",
    }
}

impl OperatorPresence {
    pub async fn find(view: ClusterView<'_>, operated: &[Operated]) -> Result<Self> {
        if view.planned.adds_kinds_to(GROUP) {
            return Ok(Self::Foreign);
        }
        let Some(client) = view.client else {
            return Ok(Self::Absent);
        };
        let (tool, crds, deployments) = (
            &Tool::OPERATOR,
            ApiResource::crds(),
            ApiResource::deployments(),
        );
        let (crd, selector) = (
            operated::resource(ProviderType::Core).qualified_plural(),
            tool.selector(),
        );
        let (crd, controllers) = futures::try_join!(
            client.get(&crds, "", &crd),
            client.list(&deployments, "", &selector),
        )
        .with_context(|| format!("cannot tell whether the cluster has {OPERATOR}"))?;
        // An uninstall leaves the CRDs behind, so they tell of an operator only while it has providers.
        let in_use = if operated.is_empty() {
            None
        } else {
            crd.as_ref()
        };
        let signs = controllers.iter().chain(in_use);
        let versions: Option<Vec<Version>> = signs.map(|sign| tool.version_of(sign)).collect();
        Ok(match versions.map(|versions| versions.into_iter().max()) {
            None => Self::Foreign,
            Some(None) => Self::Absent,
            Some(Some(version)) => Self::Own {
                version,
                has_controller: !controllers.is_empty(),
            },
        })
    }

    /// One that is installed changes version only when the step names another, and is otherwise the concern of the
    /// step that has the core provider.
    pub async fn objects(
        &self,
        catalog: &Catalog,
        wanted: &OperatorRelease,
        has_core: bool,
    ) -> Result<Vec<Object>> {
        let file = match self {
            Self::Foreign => {
                if wanted.is_named() {
                    event::note(format_args!(
                        "leaving {OPERATOR} alone: someone else installed it"
                    ));
                }
                return Ok(Vec::new());
            }
            Self::Own {
                has_controller: true,
                ..
            } if !wanted.is_named() && !has_core => return Ok(Vec::new()),
            Self::Own {
                version,
                has_controller,
            } if !wanted.is_named() => {
                match catalog.operator(&OperatorRelease::at(version)).await {
                    // A repository that was vendored since may only have another version.
                    Err(error) if *has_controller => {
                        let reason = Problem::of(&error).message;
                        event::warn(format_args!("leaving {OPERATOR} as it is: {reason}"));
                        return Ok(Vec::new());
                    }
                    file => file?,
                }
            }
            Self::Own { .. } | Self::Absent => catalog.operator(wanted).await?,
        };
        let version = &file.version;
        ensure!(
            (version.major(), version.minor()) >= OLDEST,
            Problem::new(format!("{OPERATOR} {version} is too old"))
                .hint(format!("use v{}.{}.0 or later", OLDEST.0, OLDEST.1))
        );
        match self {
            Self::Own {
                version: installed, ..
            } => ensure!(
                installed <= version,
                Problem::new(format!(
                    "{OPERATOR} {installed} cannot be downgraded to {version}"
                ))
                .hint(format!("name {installed} or a later version"))
            ),
            _ => event::note(format_args!(
                "adding {OPERATOR} {version}, as there is none"
            )),
        }
        file.render(&catalog.images)
    }

    pub async fn prepare(
        &self,
        resolver: Resolver<'_>,
        objects: Vec<Object>,
    ) -> Result<Prerequisite> {
        let installed = matches!(self, Self::Own { .. }).then_some(&Tool::OPERATOR);
        Prerequisite::prepare(resolver, objects, installed).await
    }
}

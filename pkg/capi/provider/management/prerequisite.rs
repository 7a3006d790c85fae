//! Applies cert-manager or cluster-api-operator, and waits until its webhook answers.

use std::collections::BTreeSet;
use std::ops::ControlFlow;
use std::time::Duration;

use anyhow::{Result, bail};
use serde_json::{Value, json};

use super::installed_objects::{self, Found};
use super::{MANAGER, checks};
use crate::capi::provider::Tool;
use crate::client::{ApiError, ApiResource, Client, ObjectRef, Write};
use crate::engine::{Batch, Deletion, Operation, Options};
use crate::error::Problem;
use crate::event::{self, Activity};
use crate::object::{Fields, Object};
use crate::retry;
use crate::settings::Timeout;
use crate::transform::Resolver;

const PROBE_INTERVAL: Duration = Duration::from_millis(500);
const FIRST_PROBE: Timeout = Timeout::seconds(2);

/// What a step applies of a tool, which may be nothing.
pub struct Prerequisite {
    pub batch: Batch,
    dropped: Deletion,
}

impl Prerequisite {
    /// `installed` is the tool, if the cluster has a version of it that `objects` replace.
    pub async fn prepare(
        resolver: Resolver<'_>,
        objects: Vec<Object>,
        installed: Option<&Tool>,
    ) -> Result<Self> {
        let view = resolver.view;
        let batch = resolver.batch(objects).await?;
        let handles = batch.handles();
        let (Some(client), Some(tool), false) = (view.client, installed, handles.is_empty()) else {
            return Ok(Self {
                batch,
                dropped: Deletion::default(),
            });
        };
        let kinds: BTreeSet<ApiResource> = handles
            .iter()
            .map(|handle| handle.resource.clone())
            .collect();
        let found =
            installed_objects::labelled(client, kinds.into_iter().collect(), &tool.selector())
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
        Ok(Self {
            batch,
            dropped: Deletion::of_live(dropped, view.rules)?,
        })
    }

    /// With a `timeout`, its controllers are awaited.
    pub fn operations<'a>(self, options: Options, timeout: Option<Timeout>) -> Vec<Operation<'a>> {
        if self.batch.is_empty() {
            return Vec::new();
        }
        let wait = timeout.map(|timeout| Operation::Wait(controllers(&self.batch), timeout));
        let mut operations = vec![
            Operation::apply(self.batch, options),
            Operation::Prune(self.dropped, options),
        ];
        operations.extend(wait);
        operations
    }
}

pub fn controllers(batch: &Batch) -> Vec<ObjectRef> {
    let mut handles = batch.handles();
    handles.retain(|handle| handle.id.group == "apps");
    handles
}

/// An object of a tool's own kind. Any verdict on a dry run of it shows that those who judge it are there.
pub struct WebhookProbe {
    pub tool: &'static str,
    pub resource: ApiResource,
    pub spec: Value,
    /// For when nobody answers.
    pub hint: &'static str,
}

impl WebhookProbe {
    /// Gives the reason if nobody answers.
    async fn ask(&self, client: &Client) -> Option<ApiError> {
        let object = json!({
            "apiVersion": self.resource.api_version,
            "kind": self.resource.kind,
            "metadata": {"name": "porter-probe", "namespace": "default"},
            "spec": self.spec,
        });
        // The API server holds back a plain create for two seconds while the kind's CRD is new.
        let request = Write::apply(&self.resource, object, MANAGER).forced(true);
        client
            .dry_run_once(&request)
            .await
            .err()
            .filter(|error| error.is_transient() || error.is_not_found())
    }

    pub async fn gets_answer_at_once(self, client: &Client) -> bool {
        let reply = FIRST_PROBE.start().within(self.ask(client)).await;
        matches!(reply, Some(None))
    }

    pub async fn wait_until_answered(self, client: &Client, timeout: Timeout) -> Result<()> {
        let (tool, mut activity) = (self.tool, None);
        let check = async || {
            let Some(error) = self.ask(client).await else {
                return Ok(ControlFlow::Break(()));
            };
            let reason = if error.is_not_found() {
                "its CRDs are not installed".into()
            } else {
                error.message
            };
            if activity.is_none() {
                event::note(format_args!("waiting for {tool}: {reason}"));
                activity = Some(Activity::start(format_args!("waiting for {tool}")));
            }
            Ok(ControlFlow::Continue(reason))
        };
        let pauses = retry::every(PROBE_INTERVAL);
        if let Err(reason) = retry::poll_until(timeout.start(), pauses, check).await? {
            let message = format!("{tool} does not answer after {timeout}: {reason}");
            bail!(Problem::new(message).hint(self.hint));
        }
        client.forget_discovery();
        Ok(())
    }
}

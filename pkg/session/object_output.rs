//! An output that is a field of an object.

use std::ops::ControlFlow;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use base64::prelude::*;

use super::json_path::{self, Printed};
use super::run::StepRun;
use crate::client::{Client, ObjectRef};
use crate::engine::READINESS_TIMEOUT;
use crate::error::Problem;
use crate::event::{self, Activity};
use crate::kubectl::Kubectl;
use crate::porter::{NamedObject, ObjectField};
use crate::retry;

const POLL_INTERVAL: Duration = Duration::from_secs(1);

/// In a preview: the live value, else the planned one, else nothing.
pub async fn read(run: &StepRun<'_>, output: &str, field: &ObjectField) -> Result<Vec<u8>> {
    let applied = run.find_applied(&field.object);
    let mut value = Vec::new();
    if let Some(client) = run.view.client {
        let named = match (&field.object.namespace, applied) {
            (None, Some(applied)) if applied.resource.namespaced => Some(&applied.id.namespace),
            (named, _) => named.as_ref(),
        };
        value = read_live(run, client, output, field, named.map(String::as_str)).await?;
    }
    if let Some(applied) = applied
        && value.is_empty()
        && !run.is_real()
    {
        value = read_planned(run, applied, &field.json_path).await?;
    }
    if !field.is_base64 {
        return Ok(value);
    }
    BASE64_STANDARD
        .decode(value.trim_ascii())
        .ok()
        .with_context(|| {
            Problem::new("its value is not base64")
                .hint("remove `base64Decode`, or make `jsonPath` print one Secret key")
        })
}

/// The step's namespace. Bundles for the Go mixin count on the kubeconfig's, so that serves an object which is only
/// there, unless one is planned in the step's.
async fn default_namespace<'a>(
    run: &StepRun<'a>,
    client: &'a Client,
    field: &ObjectField,
) -> Result<&'a str> {
    let NamedObject {
        resource_type,
        name,
        ..
    } = &field.object;
    let (own, other) = (run.namespace, client.context.namespace.as_str());
    let is_planned = run
        .view
        .planned
        .any_created(|id| id.namespace == own && id.name == *name);
    if own == other || is_planned {
        return Ok(own);
    }
    let exists = async |namespace: &str| {
        let printed = json_path::get(client, resource_type, name, namespace, "{.kind}").await?;
        anyhow::Ok(!matches!(printed, Printed::NotFound(_)))
    };
    // An account that may not read the other namespace should hear that the object is not in the step's.
    if exists(own).await? || !exists(other).await.unwrap_or(false) {
        return Ok(own);
    }
    Ok(other)
}

/// With no namespace `named`, each try looks anew where the object is.
async fn read_live(
    run: &StepRun<'_>,
    client: &Client,
    output: &str,
    field: &ObjectField,
    named: Option<&str>,
) -> Result<Vec<u8>> {
    let (
        NamedObject {
            resource_type,
            name,
            ..
        },
        template,
    ) = (&field.object, &field.json_path);
    // An uninstall must get on also where its last attempt deleted the object.
    let is_needed = run.is_real() && !run.action().is_uninstall();
    let waits = field.waits && is_needed;
    let expected = named.unwrap_or(run.namespace);
    let _activity = Activity::start(format_args!(
        "waiting for `{template}` of {resource_type}/{name} in {expected}"
    ));
    let check = async || {
        let namespace = match named {
            Some(namespace) => namespace,
            None => default_namespace(run, client, field).await?,
        };
        let reason = match json_path::get(client, resource_type, name, namespace, template).await? {
            Printed::Bytes(value) if !value.is_empty() || !waits => {
                if namespace != expected {
                    let message = format!(
                        "{resource_type}/{name} is not in `{expected}`, so the output `{output}` is \
                         read in the kubeconfig's namespace `{namespace}`"
                    );
                    event::warn(Problem::new(message).hint("give the output a `namespace`"));
                }
                return Ok(ControlFlow::Break(value));
            }
            Printed::Bytes(_) => format!("`{template}` of {resource_type}/{name} is empty"),
            Printed::Absent(reason) | Printed::NotFound(reason) => reason,
        };
        let reason = format!("{reason} (namespace `{namespace}`)");
        match (is_needed, waits) {
            (false, _) => Ok(ControlFlow::Break(Vec::new())),
            (true, true) => Ok(ControlFlow::Continue(reason)),
            (true, false) => bail!(
                Problem::new(reason)
                    .hint("check the output's `namespace`, or give it `wait: true`")
            ),
        }
    };
    let timeout = run.step.options.timeout.unwrap_or(READINESS_TIMEOUT);
    let pauses = retry::backoff(POLL_INTERVAL, POLL_INTERVAL);
    retry::poll_until(timeout.start(), pauses, check)
        .await?
        .map_err(|reason| {
            Problem::new(format!("timed out after {timeout}: {reason}"))
                .hint("check the output's `namespace`; `timeout` sets how long to wait")
                .into()
        })
}

async fn read_planned(run: &StepRun<'_>, applied: &ObjectRef, template: &str) -> Result<Vec<u8>> {
    let planned = run
        .view
        .journal
        .changes()
        .iter()
        .find(|change| change.id == applied.id)
        .cloned();
    let fitted = run
        .view
        .client
        .map(|client| Kubectl::at(client.kubectl_path()));
    let Some((planned, kubectl)) = planned.zip(fitted.or_else(|| Kubectl::on_path().ok())) else {
        return Ok(Vec::new());
    };
    Ok(
        match json_path::evaluate(&kubectl, &planned.object, template).await? {
            Printed::Bytes(value) => value,
            Printed::Absent(_) | Printed::NotFound(_) => Vec::new(),
        },
    )
}

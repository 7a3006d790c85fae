//! The whole judgement of one object, with the rules that need a second one.

use anyhow::Result;
use serde_json::Value;

use super::pods;
use crate::client::{ApiResource, Client, ObjectRef};
use crate::engine::readiness::{self, Readiness};
use crate::engine::view::ClusterView;
use crate::object::{Crd, Fields, builtin};

/// By the step's `readyWhen`, else Cluster API's rules, else the built-in ones with a look at a workload's pods.
pub async fn readiness_of(
    view: ClusterView<'_>,
    object: &ObjectRef,
    live: &Value,
) -> Result<Readiness> {
    let client = view.connected()?;
    if let Some(rule) = view.ready_when.iter().find(|rule| rule.covers(live)) {
        return readiness::by_rule(rule, live);
    }
    if let Some(verdict) = view.rules.readiness(live) {
        return Ok(verdict);
    }
    let resource = &object.resource;
    let lacks_status = resource.has_status
        && !builtin::is_group(resource.group())
        && readiness::has_no_status(live);
    Ok(match readiness::verdict(live) {
        verdict if live.is_terminating() => verdict,
        verdict if pods::runs_pods(live) => pods::with_pods(client, live, verdict).await,
        Readiness::Waiting(_) if is_idle_claim(client, live).await => Readiness::Ready,
        Readiness::Ready if lacks_status && reports_readiness(client, resource).await => {
            Readiness::Waiting("its controller has written no status yet".into())
        }
        Readiness::Ready if lacks_status => Readiness::Unknown,
        verdict => verdict,
    })
}

/// A claim that binds only once a pod uses it. That pod's own readiness covers the binding.
async fn is_idle_claim(client: &Client, live: &Value) -> bool {
    if !live.is("", "PersistentVolumeClaim") || live.is_terminating() {
        return false;
    }
    let classes = ApiResource::new("storage.k8s.io/v1", "StorageClass", "storageclasses", false);
    let class = client
        .get(&classes, "", live.text("/spec/storageClassName"))
        .await;
    class.is_ok_and(|class| {
        class.is_some_and(|class| class["volumeBindingMode"] == "WaitForFirstConsumer")
    })
}

/// Whether a custom kind's status is meant to tell readiness, so that having none means "not yet".
async fn reports_readiness(client: &Client, resource: &ApiResource) -> bool {
    let Ok(Some(crd)) = client
        .get(
            &ApiResource::crds(),
            "",
            &format!("{}.{}", resource.plural, resource.group()),
        )
        .await
    else {
        return true;
    };
    let version = Crd::new(&crd).version(resource.version());
    let fields =
        version.and_then(|version| version.schema?.pointer("/properties/status/properties"));
    fields.is_none_or(|fields| {
        [
            "conditions",
            "observedGeneration",
            "ready",
            "phase",
            "state",
            "health",
            "parents",
            "readyToUse",
        ]
        .iter()
        .any(|field| fields.get(field).is_some())
    })
}

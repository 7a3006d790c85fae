//! When the operator is done with a provider. Its `Ready` alone misleads, since it stays true from the old version.

use anyhow::Result;
use serde_json::Value;

use super::operated::{self, NOTE};
use crate::capi::provider::{OPERATOR, PROVIDER_LABEL};
use crate::client::{ApiResource, Client, ObjectRef};
use crate::engine::Readiness;
use crate::object::{Condition, Fields, OwnerReference};

const PREFLIGHT: &str = "PreflightCheckPassed";
/// In the order of the operator's work.
const STAGES: [&str; 3] = [PREFLIGHT, "ProviderUpgraded", "ProviderInstalled"];
/// The operator retries every failure, but these last until someone changes its objects.
const LASTING: [&str; 7] = [
    "CAPIVersionIncompatibility",
    "ComponentsPatchError",
    "FetchConfigValidationError",
    "IncorrectCoreProviderNameReason",
    "IncorrectVersionFormat",
    "MoreThanOneExists",
    "UnsupportedProviderDowngradeReason",
];

/// For one of the operator's provider objects. Its Deployments must have rolled out too.
pub fn verdict(object: &Value) -> Option<Readiness> {
    if !operated::is_provider(object) || object.is_terminating() {
        return None;
    }
    let (wanted, installed) = (
        object.text("/spec/version"),
        object.text("/status/installedVersion"),
    );
    // A pass that only waits for the core provider also counts as having observed the generation.
    let is_applied = object["status"]["observedGeneration"] == object["metadata"]["generation"]
        && !installed.is_empty()
        && installed == wanted
        && !Condition::find(object, PREFLIGHT).is_some_and(|it| it.is_false());
    if !is_applied {
        return Some(obstacle(object));
    }
    Some(match Condition::find(object, "Ready") {
        Some(ready) if ready.is_true() => Readiness::Ready,
        Some(ready) => Readiness::Waiting(told(&ready)),
        None if NOTE.read(object).is_ok_and(|note| note.lacks_deployment) => Readiness::Ready,
        None => Readiness::Waiting("its controller is not available yet".into()),
    })
}

fn obstacle(object: &Value) -> Readiness {
    let mut stages = STAGES.iter().filter_map(|it| Condition::find(object, it));
    match stages.find(|stage| stage.is_false() && !stage.is_stale(object)) {
        Some(failed) if LASTING.contains(&failed.reason) => Readiness::Failed(told(&failed)),
        Some(failed) => Readiness::Waiting(told(&failed)),
        None if object["status"].is_null() => {
            Readiness::Waiting(format!("{OPERATOR} has not seen it; check that it runs"))
        }
        None => Readiness::Waiting(format!(
            "{OPERATOR} has not finished applying {}",
            object["spec"]["version"].as_str().unwrap_or("it")
        )),
    }
}

fn told(condition: &Condition) -> String {
    format!(
        "{OPERATOR} says {}: {}",
        condition.reason, condition.message
    )
}

/// The Deployments that the operator has made for `provider`. `None` if it is to have some and has none.
pub async fn controllers_of(
    client: &Client,
    provider: &Value,
) -> Result<Option<Vec<(ObjectRef, Value)>>> {
    let resource = ApiResource::deployments();
    let listed = client.list(&resource, provider.namespace(), PROVIDER_LABEL);
    let mut owned = Vec::new();
    for live in listed.await? {
        if OwnerReference::all_of(&live).any(|owner| owner.uid == provider.uid()) {
            let handle = ObjectRef::new(resource.clone(), live.namespace(), live.name());
            owned.push((handle, live));
        }
    }
    let needs_none = NOTE.read(provider).is_ok_and(|note| note.lacks_deployment);
    Ok((needs_none || !owned.is_empty()).then_some(owned))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// Of a provider that is to have v2.0.0 in its second generation, and was ready before.
    fn judged(installed: &str, observed: u64, failure: Option<(&str, &str, u64)>) -> Readiness {
        let mut conditions = vec![json!({"type": "Ready", "status": "True"})];
        conditions.extend(failure.map(|(stage, reason, generation)| {
            json!({"type": stage, "status": "False", "reason": reason, "message": "why", "observedGeneration": generation})
        }));
        let status = json!({"installedVersion": installed, "observedGeneration": observed, "conditions": conditions});
        let object = json!({
            "apiVersion": "operator.cluster.x-k8s.io/v1alpha2", "kind": "IPAMProvider",
            "metadata": {"generation": 2}, "spec": {"version": "v2.0.0"}, "status": status,
        });
        verdict(&object).unwrap()
    }

    #[test]
    fn ready_counts_only_once_the_latest_spec_is_applied() {
        assert_eq!(judged("v2.0.0", 2, None), Readiness::Ready);
        let waits_for_core = Some((PREFLIGHT, "WaitingForCoreProviderReady", 2));
        for early in [
            judged("v1.0.0", 2, None),
            judged("v2.0.0", 1, None),
            judged("v2.0.0", 2, waits_for_core),
        ] {
            assert!(matches!(early, Readiness::Waiting(_)), "{early:?}");
        }
    }

    #[test]
    fn a_failure_counts_only_for_the_generation_that_had_it() {
        let failure = |generation| Some(("ProviderInstalled", "ComponentsPatchError", generation));
        assert_eq!(
            judged("v1.0.0", 1, failure(2)),
            Readiness::Failed("cluster-api-operator says ComponentsPatchError: why".into())
        );
        let retried = judged("v1.0.0", 1, failure(1));
        assert!(matches!(retried, Readiness::Waiting(_)));
        assert_eq!(judged("v2.0.0", 2, failure(2)), Readiness::Ready);
    }
}

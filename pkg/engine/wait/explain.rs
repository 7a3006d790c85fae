//! Why an object is not ready, or not gone.

use k8s_openapi::api::core::v1 as core;
use serde_json::Value;

use crate::client::{ApiResource, Client, ObjectRef};
use crate::engine::readiness::{self, Readiness};
use crate::object::{Condition, Fields, Selector};
use crate::settings::Timeout;

const MOST_READ: usize = 500;
const RECENT_EVENTS: usize = 3;

/// Looking for events must not hold up the error for long.
const EXPLAINING: Timeout = Timeout::seconds(5);

pub fn what_holds(live: &Value) -> String {
    let finalizers = live
        .items("/metadata/finalizers")
        .iter()
        .map(|name| format!("finalizer {}", name.text("")));
    let remaining = Condition::find(live, "NamespaceContentRemaining").filter(Condition::is_true);
    let holds: Vec<String> = finalizers
        .chain(remaining.map(|found| found.message.to_owned()))
        .collect();
    if holds.is_empty() {
        "it is being deleted".into()
    } else {
        holds.join(", ")
    }
}

/// The object's state, with its recent events and a pod that is stuck, as far as they may be read.
pub async fn explain(client: &Client, handle: &ObjectRef, state: &str) -> String {
    let details =
        async { futures::join!(recent_events(client, handle), stuck_pod(client, handle)) };
    let (events, pod) = EXPLAINING.start().within(details).await.unwrap_or_default();
    format!(
        "{} {state}{}{events}",
        handle.id.qualified(),
        pod.unwrap_or_default()
    )
}

async fn recent_events(client: &Client, ObjectRef { id, .. }: &ObjectRef) -> String {
    let resource = ApiResource::new("v1", "Event", "events", true);
    let about = format!(
        "involvedObject.kind={},involvedObject.name={}",
        id.kind, id.name
    );
    let listed = client
        .first_page(&resource, &id.namespace, &about, MOST_READ)
        .await;
    let typed = listed
        .into_iter()
        .flatten()
        .flat_map(serde_json::from_value::<core::Event>);
    let mut events: Vec<core::Event> = typed.collect();
    events.sort_by_key(|event| {
        event
            .last_timestamp
            .clone()
            .max(event.metadata.creation_timestamp.clone())
    });
    let line = |event: core::Event| {
        format!(
            "\n    event {}: {}",
            event.reason.unwrap_or_default(),
            event.message.unwrap_or_default()
        )
    };
    events
        .split_off(events.len().saturating_sub(RECENT_EVENTS))
        .into_iter()
        .map(line)
        .collect()
}

async fn stuck_pod(client: &Client, handle: &ObjectRef) -> Option<String> {
    if !["apps", "batch"].contains(&handle.id.group.as_str()) {
        return None;
    }
    let workload = handle.read(client).await.ok()??;
    let selector = Selector::from_label_selector(workload.pointer("/spec/selector")?).ok()?;
    let resource = ApiResource::new("v1", "Pod", "pods", true);
    let pods = client
        .first_page(&resource, &handle.id.namespace, "", MOST_READ)
        .await
        .ok()?;
    pods.iter()
        .filter(|pod| selector.matches(pod))
        .find_map(|pod| match readiness::pod(pod) {
            Readiness::Ready | Readiness::Unknown => None,
            Readiness::Waiting(reason) | Readiness::Failed(reason) => {
                Some(format!("\n    pod/{}: {reason}", pod.name()))
            }
        })
}

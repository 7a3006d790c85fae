//! Why an object is not ready, or not gone.

use futures::future::join_all;
use serde_json::Value;

use super::{events, pods};
use crate::client::{ApiResource, Client, ObjectRef};
use crate::engine::readiness::pod;
use crate::object::mask::Redactor;
use crate::object::references::Reference;
use crate::object::secrets;
use crate::object::{Condition, Fields};
use crate::settings::Timeout;

const RECENT_EVENTS: usize = 3;
const LOG_LINES: usize = 10;
const LONGEST_LOG_LINE: usize = 300;

/// Looking for events and logs must not hold up the error for long.
const EXPLAINING: Timeout = Timeout::seconds(15);

/// Its finalizers, and what its conditions say of its deletion.
pub fn what_holds(live: &Value) -> String {
    let finalizers = live.items("/metadata/finalizers").iter();
    let mut holds: Vec<String> = finalizers
        .map(|name| format!("finalizer {}", name.text("")))
        .collect();
    for condition in Condition::all_of(live).chain(Condition::all_in(&live["status"]["v1beta2"])) {
        let is_about_deletion = live.is("", "Namespace") || condition.type_ == "Deleting";
        let tells =
            (is_about_deletion && condition.is_true()) || condition.reason == "DeletionFailed";
        if tells && !condition.message.is_empty() {
            holds.push(condition.message.into());
        }
    }
    if holds.is_empty() {
        "it is being deleted".into()
    } else {
        holds.join(", ")
    }
}

/// The object's state, with its recent events, its stuck pod's warnings and a failed Job's log, as far as they
/// may be read.
pub async fn explain(client: &Client, handle: &ObjectRef, state: &str) -> String {
    let mut lines = vec![format!("{} {state}", handle.id.qualified())];
    EXPLAINING
        .start()
        .within(add_details(client, handle, &mut lines))
        .await;
    lines.join("\n    ")
}

async fn add_details(client: &Client, handle: &ObjectRef, lines: &mut Vec<String>) {
    let Ok(Some(live)) = handle.read(client).await else {
        return;
    };
    add_events("", &events::about(client, &live).await, lines);
    if !pods::runs_pods(&live) {
        return;
    }
    let pods = pods::pods_of(client, &live).await;
    let Some(stuck) = pods.iter().find(|pod| pod::verdict(pod).reason().is_some()) else {
        return;
    };
    if live.kind() != "Pod" {
        add_events(
            &format!("{}: ", stuck.id()),
            &events::warnings(client, stuck).await,
            lines,
        );
    }
    if ["Job", "Pod"].contains(&live.kind())
        && let Some(log) = pods.iter().find(|pod| pod::failed_container(pod).is_some())
    {
        lines.extend(last_log_lines(client, log).await.unwrap_or_default());
    }
}

fn add_events(lead: &str, events: &[Value], lines: &mut Vec<String>) {
    for event in &events[events.len().saturating_sub(RECENT_EVENTS)..] {
        let text = events::describe(event);
        if !lines.iter().any(|line| line.contains(&text)) {
            lines.push(format!("{lead}{text}"));
        }
    }
}

async fn last_log_lines(client: &Client, pod: &Value) -> Option<Vec<String>> {
    let (container, is_previous) = pod::failed_container(pod)?;
    let log = client
        .log_tail(&pod.id(), container, is_previous, LOG_LINES)
        .await
        .ok()?;
    if log.trim().is_empty() {
        return None;
    }
    let title = format!("the log of {}, container {container},", pod.id());
    let Some(used) = secrets_of(client, pod).await else {
        return Some(vec![format!(
            "{title} is not shown, since its Secrets could not be read to mask them"
        )]);
    };
    let log = secrets::mask(&Redactor::of(&used).redact(&log));
    let mut lines = vec![format!("{title} ends:")];
    for line in log.lines() {
        let mut shown: String = line
            .chars()
            .filter(|c| !c.is_control() || *c == '\t')
            .collect();
        if let Some((end, _)) = shown.char_indices().nth(LONGEST_LOG_LINE) {
            shown.replace_range(end.., "…");
        }
        lines.push(format!("  {shown}"));
    }
    Some(lines)
}

/// Those that the pod uses, which the step need not have applied. `None` if one cannot be read.
async fn secrets_of(client: &Client, pod: &Value) -> Option<Vec<Value>> {
    let resource = ApiResource::new("v1", "Secret", "secrets", true);
    let references = Reference::all_of(pod);
    let ids = references
        .iter()
        .filter_map(Reference::id)
        .filter(|id| id.kind == "Secret");
    let reads = ids.map(async |id| client.get(&resource, pod.namespace(), &id.name).await.ok());
    let found: Option<Vec<Option<Value>>> = join_all(reads).await.into_iter().collect();
    Some(found?.into_iter().flatten().collect())
}
